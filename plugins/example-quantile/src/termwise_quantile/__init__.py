"""Median and quantile regression, by linear programming."""

import numpy as np
from attrs import field, frozen
from attrs.validators import gt, lt

from termwise.contracts import Expr, Family, Floats, RefitSolver, TermwiseError, hookimpl

TERMWISE_CONTRACT = 1


class LinearProgram(RefitSolver):
    """Minimises the check loss, by its dual problem, which has a constraint for each column."""

    has_bounds = True  # more columns never raise the least loss, so exact search can prune

    def coefficients(self, x: Floats, y: Floats, weights: Floats, offset: Floats) -> Floats:
        from scipy.optimize import linprog

        assert isinstance(self.family, Quantile)
        tau, weights = self.family.tau, weights / weights.mean()
        # The solver's tolerances are absolute, so it is given columns and a response of size 1.
        lengths, spread = np.abs(x).max(axis=0), np.abs(y - offset).max() or 1.0
        bounds = np.column_stack([(tau - 1) * weights, tau * weights]).tolist()
        dual = linprog((offset - y) / spread, A_eq=(x / lengths).T, b_eq=0 * lengths, bounds=bounds)
        if not dual.success:
            raise TermwiseError(f"The quantile fit failed: {dual.message}")
        return np.asarray(-dual.eqlin.marginals * spread / lengths)


@frozen
class Quantile(Family):
    """`quantile(tau=0.5)`: the prediction is the quantile tau of the response, not its mean."""

    tau: float = field(default=0.5, validator=[gt(0), lt(1)])

    solver = LinearProgram
    extra_parameters = 1  # the scale of the noise

    @property
    def statistic(self) -> str:
        return "median" if self.tau == 0.5 else f"quantile_{self.tau:g}"

    def link(self, mean: Floats) -> Floats:
        return mean

    def mean(self, eta: Floats) -> Floats:
        return eta

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        """Twice the check loss. At the median, that is the absolute error."""
        return np.asarray(2 * (y - eta) * (self.tau - (y < eta)))

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """The loss has no curvature. Only the plots ask, and they get the plain residuals."""
        return y - eta, np.ones_like(eta)

    def loglik(self, deviance: Floats, y: Floats, weights: Floats, trials: Floats) -> Floats:
        """Of the asymmetric Laplace distribution, at its best scale."""
        n = weights.sum()
        return np.asarray(n * (np.log(self.tau * (1 - self.tau) * 2 * n / deviance) - 1))

    def expression(self, eta: Expr) -> Expr:
        return eta


@hookimpl
def termwise_families() -> dict[str, type[Family]]:
    return {"quantile": Quantile}
