"""A response with normal noise about its mean."""

import math

import numpy as np
from attrs import frozen

from termwise.contracts import Expr, Family, Floats


@frozen
class Gaussian(Family):
    """Any number, fitted by least squares."""

    extra_parameters = 1
    squared_error = True
    explosive = False
    solver = "least_squares"

    def link(self, mean: Floats) -> Floats:
        return mean

    def mean(self, eta: Floats) -> Floats:
        return eta

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        return (y - eta) ** 2

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return y - eta, np.ones_like(eta)

    def loglik(self, deviance: Floats, y: Floats, weights: Floats, trials: Floats) -> Floats:
        return normal_loglik(deviance, len(y), float(np.log(weights).sum()))

    def expression(self, eta: Expr) -> Expr:
        return eta


def normal_loglik(rss: Floats, n: int, log_precisions: float) -> Floats:
    """At the variance RSS / n, which is where it is greatest."""
    at_one = (log_precisions - n * (math.log(2 * math.pi / n) + 1)) / 2
    return np.asarray(at_one - n / 2 * np.log(rss))
