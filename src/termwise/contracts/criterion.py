"""What a criterion is: a score for fitted candidates."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from attrs import Factory, field, frozen

from termwise.contracts.arrays import Floats, Ints
from termwise.contracts.terms import Subset, Term

TRAIN = -1
"""The fold label of a row that is always fitted and never held out."""
UNUSED = -2
"""The fold label of a row that is neither fitted nor held out."""


@frozen(eq=False)
class Folds:
    """Fold labels 0, 1, ... shaped (repeats, rows); a single row of labels will do.

    Each fold is predicted from the other folds or, if `forward`, from those with lower labels.
    """

    labels: Ints = field(converter=np.atleast_2d)
    forward: bool = False


@frozen
class LeaveOneOut:
    """Each row is predicted from all the others."""


@frozen(eq=False)
class HeldOutTable:
    """The rows of another table are predicted from all the training rows."""

    data: Any


Splits = Folds | LeaveOneOut | HeldOutTable


@frozen(eq=False)
class DesignEffects:
    """How many times more a useless column gains by luck than the likelihood assumes.

    Overdispersion, unequal weights, unequal spread, outliers and dependent rows all raise it.
    """

    overall: float
    """What holds for the table as a whole: 1 or more."""
    by_term: Floats
    widths: Ints
    """How many columns each term has."""


@frozen(eq=False, kw_only=True)
class Context:
    """What stays fixed during one search. Arrays have one entry for each row in use."""

    n: int
    """The rows in use, or the sum of their frequencies. `splits` is given a row for each case."""
    n_candidates: int
    """Terms on offer, with a set of alternatives counted once."""
    intercept: bool
    family: str
    squared_error: bool = False
    """Whether the deviance is a residual sum of squares."""
    extra_parameters: int
    """Estimated beside the coefficients: 1 for the Gaussian's σ, 0 for the binomial."""
    null_deviance: float
    total_weight: float
    rows: Ints
    """Where each row stood among the `n_given` rows of the caller's table."""
    n_given: int
    y: Floats
    groups: Ints | None
    """Codes 0, 1, ... from `groups=`."""
    order: Ints | None
    """Ranks 0, 1, ... from `order=`; equal times share a rank."""
    strata: Ints | None
    """Classes that folds should keep in proportion."""
    shuffled: Callable[[int], Ints]
    """A permutation for each repeat number: set by the seed and the rows' values, not order."""
    dispersion: Callable[[], float | None]
    """Deviance per residual degree of freedom with every column in; None if none is left."""
    terms: Sequence[Term] = ()
    coefficients: Callable[[Subset], Floats] | None = None
    """Fits one model, and gives the intercept and then each column's coefficient."""
    copies: Callable[[], Ints | None] = lambda: None
    """Codes 0, 1, ... that rows share with their copies; None if no row is a copy."""
    design_effects: Callable[[], DesignEffects | None] = lambda: None
    """None where the likelihood is sure to be right, as for independent yes-or-no rows."""


@frozen(eq=False)
class Fits:
    """A batch of candidates: each array has one entry for each."""

    deviance: Floats
    """The weighted residual sum of squares, for least squares."""
    loglik: Floats
    df: Ints
    """The rank, intercept included."""
    held_out: Floats
    """The pooled mean deviance of held-out rows; infinite where one cannot be predicted.

    It is zero for a criterion without `splits`.
    """
    charge: Floats = field(default=Factory(lambda self: np.zeros(len(self.df)), takes_self=True))
    """The sum of the criterion's `charges` over the model's terms. `floor` is given zero."""
    edf: Floats = field(default=Factory(lambda self: self.df, takes_self=True))
    """The effective df. It is `df` unless the solver penalises the coefficients."""
    subsets: Callable[[], Sequence[Subset]] | None = None
    """Gives each model's terms. None where the fits are only supposed, as they are for `floor`."""


class Criterion(ABC):
    """A way to rank models. Subclass it as a frozen attrs class whose fields are its options."""

    def prepare(self, context: Context) -> "Criterion":
        """The criterion to use here. Raise `TermwiseError` if this one does not suit."""
        return self

    @property
    def holds_out(self) -> bool:
        """Whether `splits` may give any."""
        return type(self).splits is not Criterion.splits

    def is_information(self, context: Context) -> bool:
        """Whether the score is -2 log L plus a penalty, so that exp(-score / 2) is a weight.

        Declare it if you can. By default, as for a plain function, two supposed fits are compared.
        """
        deviance, df = np.full(2, context.null_deviance), np.full(2, int(context.intercept))
        scores = self.score(Fits(deviance, np.array([0.0, 1.0]), df, np.zeros(2)), context)
        return not self.holds_out and bool(np.isclose(scores[0] - scores[1], 2))

    def max_size(self, context: Context) -> int | None:
        """The size past which the score is not to be trusted. The caller's `max_size` wins."""
        return None

    def splits(self, context: Context) -> Splits | None:
        """The rows to hold out. The core does the fitting, and fills `Fits.held_out`."""
        return None

    def charges(self, context: Context) -> Floats | None:
        """What each term costs beyond its df: zero or more. The core sums them in `Fits.charge`."""
        return None

    @abstractmethod
    def score(self, fits: Fits, context: Context) -> Floats:
        """Lower wins. Infinity where the score is undefined; never NaN."""

    def floor(self, fits: Fits, context: Context) -> Floats:
        """The least score at this df of any model that fits no better than this.

        It lets an exact search prune. If the score never falls as the deviance or the held-out
        loss rises, write `floor = score`.
        """
        return np.full(len(fits.df), -np.inf)
