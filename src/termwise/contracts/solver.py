"""What a solver is: a way to fit subsets of the candidate terms."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import numpy as np

from termwise.contracts.arrays import Floats, Ints
from termwise.contracts.criterion import DesignEffects
from termwise.contracts.data import Chunk, Design, Holdout, weights_of
from termwise.contracts.search import LeastSquares, Rows
from termwise.contracts.terms import Subset
from termwise.errors import TermwiseError

if TYPE_CHECKING:
    from termwise.contracts.family import Family


class Measures(NamedTuple):
    """What a solver says of some models, with one entry for each."""

    deviance: Floats
    """Infinite for a fit that failed."""
    df: Ints
    """The rank, intercept included."""
    held_out: Floats
    """The weighted sum of the held-out losses; 0 if no rows are held out."""
    edf: Floats | None = None
    """The effective df, if a penalty makes it less than the rank."""
    charge: Floats | None = None
    subsets: Callable[[], Sequence[Subset]] | None = None
    """The core fills this and `charge`, for the criterion."""

    def pick(self, which: Any) -> "Measures":
        """Those of the models that an array of positions, or a mask, picks."""
        edf, charge = (None if v is None else v[which] for v in (self.edf, self.charge))
        every = self.subsets

        def subsets() -> Sequence[Subset]:
            assert every is not None
            models = every()
            return [models[i] for i in np.arange(len(models))[which]]

        known = self.deviance[which], self.df[which], self.held_out[which]
        return Measures(*known, edf, charge, None if every is None else subsets)


class Solution(NamedTuple):
    """One model, fitted to all the rows."""

    coefficients: Floats
    """Of the intercept, if there is one, and then of the terms' columns. An aliased one is 0."""
    covariance_factor: Floats
    """W, shaped (coefficients, rank). Their covariance is WW' times the dispersion."""
    deviance: float
    edf: float | None = None
    dispersion: float | None = None
    """NaN if there are no standard errors. With None, it follows from the family's derivatives."""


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

    def subsets(self, origin: Subset) -> list[Subset]:
        return [self.subset(origin, index) for index in range(len(self.add))]


class Estimates(NamedTuple):
    """Rough measures of some steps."""

    measures: Measures
    shortlist: int
    """How many of the best by estimate should be measured exactly."""


class Updater(Protocol):
    """A fit that is updated as terms come and go."""

    def change(self, add: Subset, drop: Subset) -> Measures:
        """Move to another model, starting from the one with no terms, and measure it."""

    def neighbours(self, steps: Steps) -> Measures:
        """Measure the model that each step leads to, and stay where it is."""

    def estimates(self, steps: Steps, always: bool = False) -> Estimates | None:
        """None unless they would save much work or, with `always`, any."""


class Solver(ABC):
    """Only `measure` and `solve` are required. A family names the solver that fits it."""

    updates: ClassVar[bool] = False
    """Whether `updater` scores a step for far less than the cost of a fit."""
    has_bounds: ClassVar[bool] = False
    """Whether no model has a lower deviance than `deviance_floors` of any that holds it."""
    penalises: ClassVar[bool] = False
    """Whether it shrinks the coefficients. Intervals are then those of a posterior."""
    uncounted: ClassVar[int] = 0
    """By how much each model's `edf` is under its rank, as when the intercept is no parameter."""
    notes: Sequence[str] = ()
    """What a reader of any search's result should know."""
    work = 0.0
    """The operations done so far, of about a nanosecond each, if the solver counts them."""

    def __init__(self, design: Design, family: "Family", holdout: Holdout | None = None) -> None:
        self.design, self.family, self.holdout = design, family, holdout
        self.failures: set[Subset] = set()
        """The models that could not be fitted. With any, nothing is proved."""
        self.scale = design.sample.weight_scale
        """A criterion sees deviances times this, so that the scale of the weights has no say."""

    @abstractmethod
    def measure(self, subsets: Sequence[Subset]) -> Measures:
        """Fit each set of terms, to all the rows and to each fold of `holdout`."""

    @abstractmethod
    def solve(self, subset: Subset) -> Solution: ...

    def solve_precisely(self, subset: Subset) -> Solution:
        """For `fit`, which can afford more digits than a search can."""
        return self.solve(subset)

    def settled(self, subset: Subset | None = None) -> "Solver":
        """A solver whose family has this model's shape or, with None, one that suits them all."""
        return self

    @cached_property
    def null_deviance(self) -> float:
        return self.solve(()).deviance

    @cached_property
    def rounding(self) -> float:
        """A deviance that cannot be told from zero."""
        return max(1e-18 * self.null_deviance, 1e-280)

    def loglik(self, deviance: Floats, scale: float = 1.0) -> Floats:
        """Of models with these deviances, once the weights are multiplied by `scale`."""
        sample = self.design.sample
        trials = np.ones(sample.n) if sample.trials is None else sample.trials
        scaled = scale * np.maximum(deviance, self.rounding)
        return self.family.loglik(scaled, sample.y, scale * weights_of(sample), trials)

    def deviance_at(self, eta: Floats) -> float:
        """Of the training rows, at a linear predictor that leaves out the offset."""
        rows = self._rows_alone
        eta = eta if rows.offset is None else eta + rows.offset
        return float(weights_of(rows) @ self.family.deviance(rows.y, eta))

    def derivatives_at(self, eta: Floats) -> tuple[Floats, Floats]:
        """Each row's weighted score and information. A penalised fit is made from these."""
        rows = self._rows_alone
        eta = eta if rows.offset is None else eta + rows.offset
        score, information = self.family.score_and_information(rows.y, eta)
        return weights_of(rows) * score, weights_of(rows) * information

    @cached_property
    def _rows_alone(self) -> Chunk:
        return self.design.chunk(slice(0, self.design.sample.n), ())

    def fold_errors(self, subset: Subset) -> Floats:
        """The mean held-out loss in each fold, for the one-standard-error rule."""
        raise TermwiseError("This family's solver gives no loss for each fold. Leave out one_se=.")

    def updater(self) -> Updater | None:
        """With None, a cursor measures each neighbouring model afresh."""
        return None

    def ranks(self, subsets: Sequence[Subset]) -> Ints:
        """How many independent columns each has, beside the intercept."""
        return self.measure(subsets).df - self.design.intercept

    def deviance_floors(self, subsets: Sequence[Subset]) -> Floats:
        """For each set of terms, a deviance that no model within it goes under."""
        if not self.has_bounds:
            return np.zeros(len(subsets))
        return np.nan_to_num(self.measure(subsets).deviance, posinf=0) * (1 - 1e-7)

    def measure_union(self) -> Measures:
        """The fit to every column, those of all the alternatives too."""
        return self.measure([tuple(range(len(self.design.terms)))])

    def design_effects(self) -> DesignEffects | None:
        """None takes the likelihood at its word."""
        return None

    def separated(self, subset: Subset) -> Subset:
        """The terms that fit some rows perfectly."""
        return ()

    def cautions(self, subset: Subset) -> Sequence[str]:
        """What the user should be warned of in this model's fit."""
        return ()

    def least_squares(self) -> LeastSquares | None:
        return None

    def rows(self) -> Rows | None:
        return None
