"""Counts that vary more than the Poisson allows."""

import math

import numpy as np
from attrs import converters, field, frozen

from termwise.contracts import Floats, OutOfRange, TermwiseError
from termwise_families.log_link import LogLinked
from termwise_families.poisson import fractional

LEAST_THETA = 1e-8
LEAST_EXCESS = 1e-5
"""θ is held where an average count's variance is this share above the Poisson's."""
MOST_STEPS = 100


@frozen
class NegativeBinomial(LogLinked):
    """A count with the variance mean + mean² / theta. Each model estimates theta unless given."""

    theta: float | None = field(default=None, converter=converters.optional(float))
    estimated: bool = False
    """Whether `theta` came from a fit. A new fit then only starts from it."""

    def __attrs_post_init__(self) -> None:
        if self.theta is not None and not 0 < self.theta < math.inf:
            raise TermwiseError("theta must be a number above zero")

    @property
    def shape_parameters(self) -> int:
        return int(self.estimated or self.theta is None)

    @property
    def _theta(self) -> float:
        return self.theta or 1.0

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        theta, mean = self._theta, np.exp(eta)
        own = y * (np.log(np.maximum(y, 1e-300)) - eta)
        # log((mean + θ) / (y + θ)), in a form that keeps its digits when θ is large.
        shared = np.log1p((mean - y) / (y + theta))
        return np.asarray(2 * (own + (y + theta) * shared))

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        theta, mean = self._theta, np.exp(eta)
        share = theta / (theta + mean)
        return (y - mean) * share, (1 + y / theta) * mean * share * share

    def loglik(self, deviance: Floats, y: Floats, weights: Floats, trials: Floats) -> Floats:
        from scipy.special import betaln, xlogy

        theta = self._theta
        counts, totals = _tally(y, weights)
        ways = -betaln(theta, counts + 1) - np.log(theta + counts)
        chance = xlogy(counts, counts / (counts + theta)) - theta * np.log1p(counts / theta)
        return float(totals @ (ways + chance)) - deviance / 2

    def with_shape(self, y: Floats, eta: Floats, weights: Floats) -> "NegativeBinomial":
        return NegativeBinomial(_best_theta(y, np.exp(eta), weights, self._theta), estimated=True)

    def check(self, y: Floats, weights: Floats) -> None:
        odd = (y < 0) | fractional(y)
        if odd.any():
            raise OutOfRange(
                odd,
                "negative_binomial needs counts 0, 1, 2, ... For a rate, give the count, and add "
                "offset(log(exposure)) to the formula.",
            )


def _tally(y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The distinct counts and the weight of each, so that Γ is taken once for each."""
    if y.max() > 10 * len(y):
        return y, weights
    totals = np.bincount(np.rint(y).astype(np.intp), weights)
    counts = np.flatnonzero(totals)
    return counts.astype(float), totals[counts].astype(float)


def _best_theta(y: Floats, mean: Floats, weights: Floats, start: float) -> float:
    """By Newton's method in log θ, within a bracket that the sign of the score narrows."""
    from scipy.special import digamma, zeta

    counts, totals = _tally(y, weights)
    most = math.log(max(float(totals @ counts / totals.sum()), 1) / LEAST_EXCESS)
    low, high, at = math.log(LEAST_THETA), math.inf, min(math.log(start), most)
    excess = mean - y
    for _ in range(MOST_STEPS):
        theta = math.exp(at)
        inverse = 1 / (theta + mean)
        score = totals @ (digamma(counts + theta) - digamma(theta))
        score += weights @ (excess * inverse - np.log1p(mean / theta))
        bend = totals @ (zeta(2, theta) - zeta(2, counts + theta))
        bend -= weights @ (inverse * (mean / theta - excess * inverse))
        curvature = theta * bend - score
        if score > 0:
            low = at
        else:
            high = at
        step = score / curvature if curvature > 0 else math.copysign(2, score)
        following = min(at + max(min(step, 2), -2), most)
        if not low <= following <= high:
            following = (low + high) / 2
        # Newton's step leaves an error of about its square.
        settled, at = abs(following - at) < 1e-4, following
        if settled:
            break
    return math.exp(at)
