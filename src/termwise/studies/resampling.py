"""Resamples that keep together the rows that depend on one another."""

from functools import cached_property

import numpy as np
from attrs import evolve, frozen

from termwise.contracts import Ints
from termwise.core.design.design import Design
from termwise.core.search.pose import strata
from termwise.core.search.request import Request
from termwise.errors import TermwiseError, check_share
from termwise.studies.procedure import Procedure

SHARE = 0.632
"""As many distinct rows as a bootstrap resample has."""


@frozen(eq=False, slots=False)
class Resampler:
    """Draws units: groups, runs of consecutive times, rows with their copies, or else cases."""

    units: Ints
    """The unit of each case of the sample."""
    rows: Ints
    """The row of each case."""
    classes: Ints
    """The stratum of each unit."""
    share: float | None
    """Of the units, drawn without replacement. None is the bootstrap."""
    seed: int

    @classmethod
    def of(cls, request: Request, design: Design, share: float | None = None) -> "Resampler":
        if share is not None:
            check_share("share", share, 0.5)
        sample, classes = design.sample.cases(), None
        if sample.groups is not None:
            units = sample.groups
        elif sample.order is not None:
            units = sample.order // round((sample.order.max() + 1) ** (1 / 3))
        else:
            units = np.argsort(sample.by_value)
            firsts = sample.by_value
            if sample.copies is not None:
                places = np.unique(sample.copies[sample.by_value], return_index=True)[1]
                units, firsts = (
                    np.argsort(np.argsort(places))[sample.copies],
                    firsts[np.sort(places)],
                )
            classes = strata(request.family, sample.y[firsts])
        if not units.any():
            raise TermwiseError("Resampling needs at least two rows, groups or times.")
        classes = np.zeros(units.max() + 1, dtype=np.intp) if classes is None else classes
        return cls(units, design.sample.row_of_each_case(), classes, share, request.options.seed)

    @cached_property
    def _strata(self) -> list[Ints]:
        return [np.flatnonzero(self.classes == c) for c in range(self.classes.max() + 1)]

    def counts(self, repeat: int) -> Ints:
        """How many times each row, or any of its cases, is drawn."""
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(repeat,)))
        drawn = [
            rng.choice(units, max(round(len(units) * (self.share or 1)), 1), self.share is None)
            for units in self._strata
        ]
        by_case = np.bincount(np.concatenate(drawn), minlength=len(self.classes))[self.units]
        return np.bincount(self.rows, by_case).astype(np.intp)


def resampled(procedure: Procedure, rows: Ints, counts: Ints) -> Procedure:
    """The procedure on `counts` copies of each of `rows`.

    Copies become a weight. As rows of their own they would be predicted by their twins across inner
    folds, and a criterion would take them for fresh evidence.
    """
    data = procedure.request.data
    if data.frequencies is not None:
        drawn = data.with_frequencies(np.bincount(rows, counts, len(data.table)).astype(float))
        procedure = evolve(procedure, request=evolve(procedure.request, data=drawn))
    elif counts.max() > 1:
        weights = np.ones(len(data.table)) if data.weights is None else data.weights.copy()
        weights[rows] *= counts
        request = evolve(procedure.request, data=evolve(data, weights=weights))
        procedure = evolve(procedure, request=request)
    return procedure.on(rows[counts > 0])
