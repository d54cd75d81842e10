"""A family at the rows of one table."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from termwise.contracts import Bools, Chunk, Family, Floats, Ints, weights_of
from termwise.core.plugins.registry import blaming, broken

quietly = np.errstate(all="ignore")


class WorkingProblem(NamedTuple):
    """The deviance as a quadratic about one linear predictor: a weighted least-squares problem."""

    curvature: Floats
    """Of each row, times its weight."""
    weighted_response: Floats
    """The curvature times the working response."""


class Likelihood:
    """`eta` here leaves out the offset. Overflow is expected: callers check what is finite."""

    def __init__(self, family: Family, rows: Chunk) -> None:
        self.family, self.y, self._offset = family, rows.y, rows.offset
        self._weighted = rows.weights is not None
        self.weights = weights_of(rows)
        self.average = float(self.weights @ self.y / self.weights.sum())
        self.work = 0.0
        """About the nanoseconds that all fits have taken, from a count of calls and rows."""

    def ask(self, method: str, like: Floats, *arguments: Floats) -> Any:
        """Call the family, and hold it to an answer shaped `like`."""
        self.work += 5e4 + 15 * like.size
        with blaming(self.family, f"in {method}()"):
            answer = getattr(self.family, method)(*arguments)
            shapes = list(map(np.shape, answer if method == "derivatives" else [answer]))
        if shapes != [like.shape] * (1 + (method == "derivatives")):
            raise broken(self.family, f"gave the shapes {shapes} from {method}(), not {like.shape}")
        return answer

    def link(self, mean: Floats) -> Floats:
        return np.asarray(self.ask("link", mean, mean))

    def mean(self, eta: Floats) -> Floats:
        return np.asarray(self.ask("mean", eta, self.shifted(eta)))

    def information(self, eta: Floats) -> Floats:
        """Fisher's, of each row: the curvature that is expected, and not that observed."""
        _, curvature = self.ask("derivatives", eta, self.mean(eta), self.shifted(eta))
        return self.raised(curvature * self.weights)

    def shifted(self, eta: Floats) -> Floats:
        return eta if self._offset is None else eta + self._offset

    def losses(self, eta: Floats) -> Floats:
        """Each row's deviance, times its weight."""
        losses: Floats = self.ask("deviance", eta, self.y, self.shifted(eta))
        return losses * self.weights if self._weighted else losses

    def losses_at(self, rows: Ints, eta: Floats) -> Floats:
        """As `losses`, where `eta` is for these rows alone."""
        eta = eta if self._offset is None else eta + self._offset[rows]
        return np.asarray(self.ask("deviance", eta, self.y[rows], eta) * self.weights[rows])

    def derivatives(self, eta: Floats) -> tuple[Floats, Floats]:
        score, curvature = self.ask("derivatives", eta, self.y, self.shifted(eta))
        if not self.family.convex:  # Fisher's scoring, whose curvature is never negative
            _, curvature = self.ask("derivatives", eta, self.mean(eta), self.shifted(eta))
        if self._weighted:
            return score * self.weights, curvature * self.weights
        return score, curvature

    def working(self, eta: Floats) -> WorkingProblem:
        score, curvature = self.derivatives(eta)
        curvature = self.raised(curvature)
        return WorkingProblem(curvature, curvature * eta + score)

    def raised(self, curvature: Floats) -> Floats:
        """Rows that are fitted perfectly keep a trace of curvature, so that a step is defined."""
        most = (curvature / self.weights).max(axis=-1, keepdims=True)
        return np.asarray(np.maximum(curvature, 1e-22 * np.clip(most, 1e-100, 1) * self.weights))

    @cached_property
    def first_working(self) -> WorkingProblem:
        """About means halfway between each response and the average, if those are valid."""
        eta = self.link((self.y + self.average) / 2)
        if not (valid := np.isfinite(eta)).all():
            eta = np.where(valid, eta, self.link(np.array([self.average])))
        return self.working(eta if self._offset is None else eta - self._offset)

    @cached_property
    def level(self) -> float:
        """A first guess at the intercept of the model without terms."""
        eta = float(self.link(np.array([self.average]))[0])
        return eta - (0.0 if self._offset is None else float(np.median(self._offset)))

    @cached_property
    def at_edge(self) -> Bools:
        """The rows that only an infinite linear predictor fits exactly."""
        return np.isinf(self.link(self.y))

    @cached_property
    def spread(self) -> float:
        """The deviance about the average."""
        eta = self.link(np.full(len(self.y), self.average))
        losses = self.ask("deviance", eta, self.y, eta)
        if not (sound := np.isfinite(losses)).all():
            value = self.y[sound.argmin()]
            raise broken(self.family, f"gave no finite deviance() for the response {value:g}")
        return float(self.weights @ losses)

    @cached_property
    def negligible(self) -> float:
        """A deviance that cannot be told from zero."""
        unit = 1.0
        if self.family.extra_parameters:  # the deviance may then shrink with the response's units
            mean = np.array([self.average])
            unit = min(unit, float(self.ask("derivatives", mean, mean, self.link(mean))[1][0]))
        return 1e-13 * max(self.spread, 1e-2 * unit * float(self.weights.sum()))

    def tolerance(self, deviance: Floats) -> Floats:
        """A fit has converged once it can gain no more than this."""
        return 1e-11 * deviance + 0.1 * self.negligible
