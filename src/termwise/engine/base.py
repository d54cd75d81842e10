"""What the rest of the core asks of a way to fit models."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple, Protocol

import numpy as np

from termwise.contracts import Floats, Ints, LeastSquares, Rows, Subset
from termwise.design.design import Design
from termwise.engine.holdout import Holdout


class Measures(NamedTuple):
    """One entry for each model. `held_out` is a weighted sum of losses, not yet a mean."""

    deviance: Floats
    df: Ints
    held_out: Floats
    charge: Floats | None = None

    @classmethod
    def of(cls, rows: Floats, intercept: bool) -> "Measures":
        """From a kernel's three rows: the rank beside the intercept, the RSS and the loss."""
        return cls(rows[1], rows[0].astype(np.intp) + intercept, rows[2])

    def pick(self, which: Any) -> "Measures":
        charge = None if self.charge is None else self.charge[which]
        return Measures(self.deviance[which], self.df[which], self.held_out[which], charge)


class Solution(NamedTuple):
    """As in `Fitted`."""

    coefficients: Floats
    root: Floats
    deviance: float


class Ragged(NamedTuple):
    """Lists of integers, end to end: list i is `items[bounds[i] : bounds[i + 1]]`."""

    items: Ints
    bounds: Ints

    @classmethod
    def of(cls, lists: Sequence[Collection[int]]) -> "Ragged":
        bounds = np.zeros(len(lists) + 1, dtype=np.intp)
        np.cumsum(np.fromiter(map(len, lists), np.intp, len(lists)), out=bounds[1:])
        return cls(np.fromiter(chain.from_iterable(lists), np.intp, bounds[-1]), bounds)

    def columns(self, starts: Ints) -> "Ragged":
        """From lists of terms to lists of their columns."""
        first = starts[self.items]
        widths = starts[self.items + 1] - first
        ends = np.concatenate(([0], np.cumsum(widths)))
        return Ragged(np.repeat(first - ends[:-1], widths) + np.arange(ends[-1]), ends[self.bounds])


class Steps(NamedTuple):
    """Changes to one model, sorted by `add`: each adds a term, drops one, or both; -1 is none."""

    add: Ints
    drop: Ints
    margins: dict[int, Subset]
    """For a term that brings others in, all that it adds."""

    def pick(self, which: Any) -> "Steps":
        return Steps(self.add[which], self.drop[which], self.margins)

    def subset(self, origin: Iterable[int], index: int) -> Subset:
        """The model that one of the steps leads to."""
        add, drop = int(self.add[index]), int(self.drop[index])
        return tuple(sorted({*origin, *self.margins.get(add, (add,))} - {drop, -1}))


class Estimates(NamedTuple):
    """Rough measures of some steps."""

    measures: Measures
    rivals: int
    """How many of the best to measure exactly."""


class Walker(Protocol):
    """A fit that is updated as terms come and go."""

    def change(self, add: Subset, drop: Subset) -> Measures: ...
    def neighbours(self, steps: Steps) -> Measures: ...

    def estimates(self, steps: Steps, always: bool = False) -> Estimates | None:
        """None unless they would save much work or, with `always`, any."""


class Engine(Protocol):
    """Fits subsets of one design's terms."""

    design: Design
    holdout: Holdout | None
    null_deviance: float
    rounding: float
    """A deviance that cannot be told from zero."""
    scale: float
    """What a criterion's deviances are multiplied by, so that the weights' scale has no say."""

    @property
    def iterating(self) -> float: ...
    def holding_out(self, holdout: Holdout) -> "Engine": ...
    def loglik(self, deviance: Floats, scale: float = 1.0) -> Floats: ...
    def measure(self, subsets: Sequence[Subset]) -> Measures: ...
    def ranks(self, subsets: Sequence[Subset]) -> Ints: ...
    def deviance_floors(self, subsets: Sequence[Subset]) -> Floats: ...
    def walker(self) -> Walker: ...
    def solve(self, subset: Subset, *, refine: bool = False) -> Solution: ...

    def measure_union(self) -> Measures:
        """The fit to every column, those of rival alternatives too."""

    def fold_errors(self, subset: Subset) -> Floats:
        """The mean held-out loss in each of several folds, or of each row left out alone."""

    def least_squares(self) -> LeastSquares | None: ...
    def rows(self) -> Rows | None: ...
