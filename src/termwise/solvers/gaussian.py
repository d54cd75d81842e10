"""A response with normal noise about its mean."""

import math

import numpy as np
from attrs import field, frozen, validators

from termwise.contracts import Expr, Family, Floats, TermwiseError, expr

LINKS = ("identity", "log")


@frozen
class Gaussian(Family):
    """Any number, fitted by least squares. With the log link, its mean is exp(eta)."""

    link_name: str = field(
        default="identity", alias="link", kw_only=True, validator=validators.in_(LINKS)
    )

    extra_parameters = 1

    @property
    def _logged(self) -> bool:
        return self.link_name == "log"

    @property
    def squared_error(self) -> bool:
        return not self._logged

    @property
    def convex(self) -> bool:
        return not self._logged

    @property
    def solver(self) -> str | None:
        return None if self._logged else "least_squares"

    def link(self, mean: Floats) -> Floats:
        if not self._logged:
            return mean
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(mean)

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta) if self._logged else eta

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        return (y - self.mean(eta)) ** 2

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        if not self._logged:
            return y - eta, np.ones_like(eta)
        mean = np.exp(eta)
        return mean * (y - mean), mean * (2 * mean - y)

    def check(self, y: Floats, weights: Floats) -> None:
        if self._logged and weights @ y <= 0:
            raise TermwiseError("the log link needs a mean above zero. Leave out link=.")

    def loglik(self, deviance: Floats, y: Floats, weights: Floats, trials: Floats) -> Floats:
        return normal_loglik(deviance, len(y), float(np.log(weights).sum()))

    def expression(self, eta: Expr) -> Expr:
        return expr.exp(eta) if self._logged else eta


def normal_loglik(rss: Floats, n: int, log_precisions: float) -> Floats:
    """At the variance RSS / n, which is where it is greatest."""
    at_one = (log_precisions - n * (math.log(2 * math.pi / n) + 1)) / 2
    return np.asarray(at_one - n / 2 * np.log(rss))
