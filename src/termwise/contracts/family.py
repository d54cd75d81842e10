"""What a response family is: a distribution, and its link to the linear predictor."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from termwise.contracts.arrays import Bools, Floats
from termwise.contracts.expr import Expr
from termwise.contracts.solver import Solver
from termwise.errors import TermwiseError


class OutOfRange(TermwiseError):
    """Raised by `Family.check`, with a mask of the rows at fault. The core names the first."""

    def __init__(self, rows: Bools, remedy: str) -> None:
        super().__init__(remedy)
        self.rows = rows


class Family(ABC):
    """Subclass it as a frozen attrs class whose fields are its options.

    `eta` is the linear predictor, shaped (rows,) or (models, rows), and `y` is shaped (rows,).
    Answers have the shape of `eta`, and leave the weights out. Do not write to the arguments.
    """

    @abstractmethod
    def link(self, mean: Floats) -> Floats:
        """The linear predictor that gives this mean: infinite at the edge of its range."""

    @abstractmethod
    def mean(self, eta: Floats) -> Floats:
        """The inverse of `link`."""

    @abstractmethod
    def deviance(self, y: Floats, eta: Floats) -> Floats:
        """Each row's deviance: 0 where the mean is y, and NaN where `eta` gives no valid mean.

        Exact search trusts a fit that has converged, so the deviance should be convex in `eta`.
        """

    @abstractmethod
    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """The score and the curvature: -D'/2 and D''/2, for the deviance D as `eta` varies.

        Standard errors come from the curvature at y = mean, which is the Fisher information.
        """

    @abstractmethod
    def loglik(self, deviance: Floats, y: Floats, weights: Floats, trials: Floats) -> Floats:
        """The log-likelihood of models with these total deviances.

        `weights` are the caller's times `trials`. Each is 1 unless it was given.
        """

    @property
    def extra_parameters(self) -> int:
        """1 if the dispersion is estimated: criteria then count it, and tests use t, not z."""
        return 0

    @property
    def shape_parameters(self) -> int:
        """How many each model estimates that change the deviance itself, by `with_shape`."""
        return 0

    def with_shape(self, y: Floats, eta: Floats, weights: Floats) -> "Family":
        """This family, with the shape that is most likely at one linear predictor."""
        return self

    def reported_loglik(
        self, y: Floats, eta: Floats, weights: Floats, dispersion: float
    ) -> float | None:
        """A fitted model's, where `loglik` only stands in for it. NaN if there is none."""
        return None

    def check_criterion(self, name: str) -> None:
        """Raise `TermwiseError` if the criterion of this name makes no sense for the family."""
        return

    @property
    def solver(self) -> str | type[Solver] | None:
        """What fits it: a solver's name or class. None is maximum likelihood by Newton's method."""
        return "profile" if self.shape_parameters else None

    @property
    def convex(self) -> bool:
        """Whether the deviance is convex in `eta`. If not, an exact search does not prune."""
        return True

    @property
    def statistic(self) -> str:
        """What `mean` gives of the response, as the equation names it."""
        return "mean"

    @property
    def squared_error(self) -> bool:
        """Whether the response is `eta` plus normal noise, so that the deviance is the RSS."""
        return False

    @property
    def explosive(self) -> bool:
        """Whether the mean can grow much faster than `eta`, as under a log link."""
        with np.errstate(all="ignore"):
            near, far = np.abs(self.mean(np.array([10.0, 20.0])))
        return bool(far > 100 * near)

    def score_and_information(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """Of each row, unweighted. The information is Fisher's: the curvature that is expected."""
        return self.derivatives(y, eta)[0], self.derivatives(self.mean(eta), eta)[1]

    def check(self, y: Floats, weights: Floats) -> None:
        """Raise `OutOfRange` for a response that the family cannot have."""
        return

    def expression(self, eta: Expr) -> Expr | None:
        """`mean` again, for the equation and the exports. With None, there is no export."""
        return None

    @property
    def binary(self) -> bool:
        """Whether the mean is the probability of an event. Folds are then stratified."""
        return False

    def classes(self, levels: Sequence[str], numeric: bool) -> tuple[str, str] | None:
        """For a binary family, the levels to read as 0 and 1; None takes numbers as they are."""
        return None

    @property
    def censored(self) -> bool:
        """Whether y is a time, negative where it is censored, and exp(eta) a relative hazard."""
        return False

    @property
    def strata_column(self) -> str | None:
        """For a censored response, a column whose levels each have their own baseline hazard."""
        return None

    @property
    def trials_column(self) -> str | None:
        """A column of trials. The core divides the response by it, and multiplies the weights."""
        return None
