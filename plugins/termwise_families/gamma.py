"""Positive amounts, such as the sizes of claims."""

import numpy as np
from attrs import frozen

from termwise.contracts import Floats, OutOfRange
from termwise_families.log_link import LogLinked


@frozen
class Gamma(LogLinked):
    """A positive response whose standard deviation is in proportion to its mean, exp(eta)."""

    extra_parameters = 1

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        u = np.log(y) - eta
        return np.asarray(2 * (np.expm1(u) - u))

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        ratio = y * np.exp(-eta)
        return ratio - 1, ratio

    def loglik(self, deviance: Floats, y: Floats, weights: Floats, trials: Floats) -> Floats:
        """At the dispersion D/n, as in R."""
        from scipy.special import gammaln

        total = weights.sum()
        shape = total / deviance
        exact = shape * (np.log(shape) - 1) - gammaln(shape)
        # In a close fit those terms cancel, and Stirling's series keeps the digits.
        stirling = np.log(shape / (2 * np.pi)) / 2 - 1 / (12 * shape)
        each = np.where(shape > 1e4, stirling, exact) - 0.5
        return np.asarray(total * each - weights @ np.log(y))

    def check(self, y: Floats, weights: Floats) -> None:
        if (y <= 0).any():
            raise OutOfRange(
                y <= 0,
                "gamma needs numbers above zero. Leave out the other rows or, for amounts with "
                'exact zeros, give family="tweedie".',
            )
