"""Counts, and rates with their exposures as weights."""

import numpy as np
from attrs import frozen

from termwise.contracts import Bools, Floats, OutOfRange
from termwise_families.log_link import LogLinked
from termwise_families.quasi import Quasi


@frozen
class Poisson(LogLinked):
    """A count whose mean is exp(eta), or a rate whose weight is its exposure."""

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        # With u = log(mean / y) it is 2y(e^u - 1 - u), in which large counts do not cancel.
        seen = y > 0
        u = eta - np.log(np.where(seen, y, 1))
        out: Floats = 2 * np.where(seen, y * (np.expm1(u) - u), np.exp(u))
        return out

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        mean = np.exp(eta)
        return y - mean, mean

    def loglik(self, deviance: Floats, y: Floats, weights: Floats, trials: Floats) -> Floats:
        from scipy.special import gammaln, xlogy

        if fractional(y).any():  # a rate has the likelihood of the count behind it
            y, weights = y * weights, np.ones(len(y))
        return float(weights @ (xlogy(y, y) - y - gammaln(y + 1))) - deviance / 2

    def check(self, y: Floats, weights: Floats) -> None:
        odd = y < 0
        if fractional(y).any():
            odd |= fractional(y * weights)
        if odd.any():
            raise OutOfRange(
                odd,
                "poisson needs counts 0, 1, 2, ..., or rates that give counts when multiplied by "
                "their weights. For a rate, give its exposure as weights=. For other numbers of "
                'zero or more, give family="quasipoisson".',
            )


@frozen
class QuasiPoisson(Quasi):
    """A count or a rate whose variance is some multiple of its mean."""

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        return Poisson().deviance(y, eta)

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return Poisson().derivatives(y, eta)

    def reported_loglik(self, y: Floats, eta: Floats, weights: Floats, dispersion: float) -> float:
        return np.nan

    def check(self, y: Floats, weights: Floats) -> None:
        if (y < 0).any():
            raise OutOfRange(
                y < 0,
                "quasipoisson needs numbers of zero or more. Leave out the negative ones, or give "
                "family=\"gaussian(link='log')\".",
            )


def fractional(values: Floats) -> Bools:
    """Which are not whole numbers, beyond rounding error."""
    return np.asarray(np.abs(values - np.round(values)) > 1e-7 * np.maximum(values, 1))
