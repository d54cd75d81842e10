"""The rows that every candidate is fitted to."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from attrs import evolve, frozen

from termwise.contracts import Bools, Floats, Ints, Labels
from termwise.core.design.copies import find_copies
from termwise.core.design.encoders import Encoder, learn
from termwise.core.design.missing import must_keep
from termwise.core.design.table import Column, Table, is_missing, refuse_infinite
from termwise.core.formula.parts import Part
from termwise.core.formula.terms import Formula
from termwise.core.options import Missing
from termwise.errors import TermwiseError

Meaning = Literal["frequency", "sampling", "precision", "exposure"]
"""An exposure is the trials behind a proportion, or the time behind a rate: its scale counts."""
MOST_CASES = 50_000_000
"""Folds and resamples of frequencies take a few numbers for each case."""
LEARNING_CASES = 200_000
"""Bases learn from at most about this many cases beyond the rows, evenly spaced."""
MISSING_PREDICTOR = "a missing predictor"


@frozen(eq=False)
class Data:
    """The caller's table, with what was said of each row."""

    table: Table
    weights: Floats | None = None
    groups: Column | None = None
    order: Column | None = None
    trials: Floats | None = None
    """If given, the response is the share of successes, and `weights` include the trials."""
    weighting: Meaning | None = None
    """What the caller's weights mean, if there are any."""

    def with_trials(self, trials: Floats | None) -> "Data":
        if trials is None:
            return self
        weights = trials if self.weights is None else trials * self.weights
        return evolve(self, weights=weights, trials=trials)

    def with_frequencies(self, frequencies: Floats) -> "Data":
        return evolve(self, weights=frequencies * (1 if self.trials is None else self.trials))

    @property
    def frequencies(self) -> Floats | None:
        return _frequencies(self.weighting, self.weights, self.trials)

    def take(self, rows: Ints | Bools) -> "Data":
        weights, trials = (None if v is None else v[rows] for v in (self.weights, self.trials))
        groups, order = (None if c is None else c[rows] for c in (self.groups, self.order))
        return Data(self.table.take(rows), weights, groups, order, trials, self.weighting)


@frozen(eq=False, slots=False, kw_only=True)
class Sample:
    table: Table
    response: Encoder
    y: Floats
    predictors: Sequence[str]
    offsets: tuple[Encoder, ...]
    offset: Floats | None
    weights: Floats | None
    weighting: Meaning | None
    trials: Floats | None
    groups: Ints | None
    order: Ints | None
    rows: Ints
    """Where each row stood in the caller's table."""
    n_given: int
    left_out: Mapping[str, int]
    marks_missing: bool
    """Whether rows that lack a predictor are here, to be marked by an indicator."""

    @property
    def n(self) -> int:
        return len(self.y)

    @cached_property
    def frequencies(self) -> Floats | None:
        """How many cases each row stands for, if the weights say so."""
        return _frequencies(self.weighting, self.weights, self.trials)

    @property
    def counts(self) -> Floats:
        return np.ones(self.n) if self.frequencies is None else self.frequencies

    @cached_property
    def n_cases(self) -> int:
        """The sample size of a likelihood or a test."""
        return self.n if self.frequencies is None else int(self.frequencies.sum())

    @property
    def total_weight(self) -> float:
        return float(self.n if self.weights is None else self.weights.sum())

    @property
    def weight_scale(self) -> float:
        """What brings the caller's weights to a mean of 1, where their scale means nothing."""
        if self.weighting not in ("sampling", "precision"):
            return 1.0
        return float(self.n if self.trials is None else self.trials.sum()) / self.total_weight

    @cached_property
    def copies(self) -> Ints | None:
        """A code that each row shares with its copies. Groups and times keep those together."""
        if self.groups is not None or self.order is not None:
            return None
        return find_copies(self.table, self.y, self.predictors, self.frequencies)

    @property
    def independent(self) -> bool:
        linked = self.groups is not None or self.order is not None or self.copies is not None
        return not linked and self.weighting != "sampling"

    def copy_notes(self) -> list[str]:
        """A note if the criterion or the folds looked for copies, and found some."""
        copies = vars(self).get("copies")
        if copies is None:
            return []
        return [
            f"{self.n_cases - copies.max() - 1} of {self.n_cases} rows are exact copies of others, "
            "as after a bad join. They share their rows' folds, and count as no new evidence."
        ]

    @cached_property
    def by_value(self) -> Ints:
        """The rows in an order that their values set, whatever their order or units."""
        order = np.argsort(self.y, kind="stable")
        if np.diff(self.y[order]).all():
            return _compact(order)
        mixture = np.zeros(self.n)
        for j, name in enumerate(sorted(self.predictors)):
            x = self.table[name]
            x = np.nan_to_num(x.codes if isinstance(x, Labels) else x.astype(float))
            mixture += np.sin(j + 1.0) * (x - x.min()) / (np.ptp(x) or 1.0)
        ties = () if self.weights is None or self.frequencies is not None else (self.weights,)
        return _compact(np.lexsort((*ties, mixture, self.y)))

    @cached_property
    def learning_table(self) -> Table:
        """The rows that knots, centres and levels are learned from: one for each case."""
        if self.frequencies is None:
            return self.table
        extra = self.frequencies - 1
        thinned = np.floor(np.cumsum(extra) * min(LEARNING_CASES / max(extra.sum(), 1), 1))
        times = 1 + np.diff(thinned, prepend=0).astype(np.intp)
        return self.table.repeated(np.repeat(np.arange(self.n), times))

    def row_of_each_case(self) -> Ints:
        if self.frequencies is not None and self.n_cases > MOST_CASES:
            raise TermwiseError(
                f"The weights count {self.n_cases:,} cases, and folds or resamples can be drawn "
                f"from at most {MOST_CASES:,}. Use a criterion that holds nothing out, such as bic."
            )
        return np.repeat(np.arange(self.n), self.counts.astype(np.intp))

    def cases(self) -> "Sample":
        """With a row for each case. A column of the table is repeated only while it is read."""
        if self.frequencies is None:
            return self
        rows = self.row_of_each_case()
        return self._at(rows, self.table.repeated(rows), None)

    def pieces(self, rows: Ints, frequencies: Floats) -> "Sample":
        """These rows, some of them several times, each time standing for so many cases."""
        return self._at(rows, self.table.take(rows), frequencies)

    def _at(self, rows: Ints, table: Table, frequencies: Floats | None) -> "Sample":
        names = ("y", "offset", "trials", "groups", "order", "rows")
        taken = {name: v[rows] for name in names if (v := getattr(self, name)) is not None}
        trials = taken.get("trials")
        if frequencies is None:
            return evolve(self, table=table, weights=trials, weighting=None, **taken)
        weights = frequencies * (1 if trials is None else trials)
        return evolve(self, table=table, weights=weights, **taken)


def _frequencies(
    weighting: Meaning | None, weights: Floats | None, trials: Floats | None
) -> Floats | None:
    if weighting != "frequency" or weights is None:
        return None
    return np.round(weights if trials is None else weights / np.maximum(trials, 1))


def draw(formula: Formula, data: Data, missing: Missing) -> Sample:
    """Leave out the rows that cannot be used, and count them."""
    usable, left_out = _with_response(formula, data)
    lacking = usable & data.table.lacking(formula.predictors)
    marks_missing = bool(lacking.any()) and _keeps_missing(formula, data, usable, missing)
    if marks_missing:
        lacking = usable & data.table.lacking(v for part in formula.offsets for v in part.variables)
    left_out[MISSING_PREDICTOR] = int(lacking.sum())
    usable &= ~lacking
    if not usable.any():
        remedy = ' Leave out the columns with most gaps, or pass missing="indicator".'
        raise TermwiseError(
            "No row is left once those with a gap or a zero weight are left out."
            + (remedy if lacking.any() and not marks_missing else "")
        )
    n_given = len(usable)
    data = data if usable.all() else data.take(usable)
    response, y = _single(formula.response, data.table)
    offsets = [_single(part, data.table) for part in formula.offsets]
    return Sample(
        table=data.table,
        response=response,
        y=y,
        predictors=formula.predictors,
        offsets=tuple(encoder for encoder, _ in offsets),
        offset=np.sum([values for _, values in offsets], axis=0) if offsets else None,
        weights=data.weights,
        weighting=data.weighting,
        trials=data.trials,
        groups=_ranks(data.groups),
        order=_ranks(data.order),
        rows=_compact(np.flatnonzero(usable)),
        n_given=n_given,
        left_out={reason: count for reason, count in left_out.items() if count},
        marks_missing=marks_missing,
    )


def _with_response(formula: Formula, data: Data) -> tuple[Bools, dict[str, int]]:
    """The rows that have a response and some weight, and how many others there are of each kind."""
    table = data.table
    if not len(table):
        raise TermwiseError("The table is empty: it has no rows.")
    usable = ~table.lacking(formula.response.variables)
    if not usable.any():
        raise TermwiseError(f"The response {formula.response.label} is missing in every row.")
    left_out = {"no response": int((~usable).sum())}
    if data.weights is not None:
        _check_weights(data.weights, usable)
        reason = "zero weight" if data.trials is None else "no trials or zero weight"
        left_out[reason] = int((usable & (data.weights == 0)).sum())
        usable &= data.weights != 0
    for option, column in (("groups", data.groups), ("order", data.order)):
        if column is not None and (gaps := usable & is_missing(column)).any():
            raise TermwiseError(f"{option}= is missing in row {gaps.argmax()} (counting from 0).")
    return usable, left_out


def _keeps_missing(formula: Formula, data: Data, usable: Bools, missing: Missing) -> bool:
    if missing != "auto":
        return missing == "indicator"
    responses = data.table.load(formula.response.variables)
    columns = {name: responses[name][usable] for name in formula.response.variables}
    _, y = _single(formula.response, Table(columns, int(usable.sum())))
    counts = np.ones(len(y)) if data.frequencies is None else data.frequencies[usable]
    return must_keep(data.table, formula.predictors, usable, y, counts)


def _check_weights(weights: Floats, usable: Bools) -> None:
    refuse_infinite(weights, "weights=")
    for fault, rows in (("negative", weights < 0), ("missing", usable & np.isnan(weights))):
        if rows.any():
            raise TermwiseError(
                f"weights= has a {fault} weight in row {rows.argmax()} (counting from 0). "
                "Weights must be zero or more."
            )


def _single(part: Part, table: Table) -> tuple[Encoder, Floats]:
    encoder = learn(part, table, constant_in_model=False)
    if len(encoder.names) != 1:
        raise TermwiseError(f"{part.label} must give one column, not {len(encoder.names)}.")
    return encoder, np.ascontiguousarray(encoder.columns(table)[:, 0])


def _compact(rows: Ints) -> Ints:
    """Row numbers in half the memory, which matters beside a table that is not loaded."""
    return rows.astype(np.int32) if rows.max(initial=0) < 2**31 - 1 else rows


def _ranks(column: Column | None) -> Ints | None:
    if column is None:
        return None
    return np.unique(column.codes if isinstance(column, Labels) else column, return_inverse=True)[1]
