"""Fits one model again without each fold.

Each fold is warm-started from the full fit. Under separation that would leak the held-out rows into
the answer, so such a fold starts from the model with no terms.
"""

from functools import partial

import numpy as np

from termwise.contracts import Floats, Holdout, Ints
from termwise.solvers.glm.bfgs import CELLS, MOST_INFLATION, Settle, bfgs, times
from termwise.solvers.glm.likelihood import Likelihood
from termwise.solvers.glm.newton import level_guess, newton

MOST_STEPS = 12


class Refits:
    def __init__(self, likelihood: Likelihood, holdout: Holdout, intercept: bool) -> None:
        self.likelihood, self._intercept = likelihood, intercept
        self._usual = likelihood.first_working.curvature.sum() / likelihood.weights.sum()
        """The curvature along an orthonormal column that separates no rows."""
        self._used, scored = holdout.masks()
        self._left_out = [np.flatnonzero(~used) for used in self._used]
        self._fold, self._row = np.nonzero(scored)
        self.weights = np.bincount(self._fold, likelihood.weights[self._row])
        """Of each fold's scored rows."""

    def losses(self, q: Floats, b: Floats, deviance: float) -> tuple[Floats, bool]:
        """Each fold's held-out deviance, and whether all converged, given the fit b @ q."""
        found = self._quickly(q, b, deviance)
        doubtful = np.flatnonzero(np.isnan(found).any(axis=1))
        failed = np.zeros(len(found), dtype=bool)
        for folds in _batches(doubtful, 20 * CELLS // max(q.size, 1)):
            found[folds], reached = newton(self.likelihood, q, self._start(q, b), self._used[folds])
            failed[folds] = reached == np.inf
        eta = np.zeros(len(self._row))
        for coefficients, column in zip(found.T, q, strict=True):
            eta += coefficients[self._fold] * column[self._row]
        losses = np.bincount(self._fold, self.likelihood.losses_at(self._row, eta))
        return np.where(failed | np.isnan(losses), np.inf, losses), not failed.any()

    def _start(self, q: Floats, b: Floats) -> Floats:
        """Without an intercept, a link may give the model without terms no valid mean."""
        level = level_guess(self.likelihood, q, self._intercept)
        return level if np.isfinite(self.likelihood.losses(level @ q).sum()) else b

    def _quickly(self, q: Floats, b: Floats, deviance: float) -> Floats:
        """Each fold's coefficients by BFGS, with the test that `quasi_newton` uses; or NaN.

        A fold's gradient and Hessian at b are those of all the rows, less its own rows' share.
        """
        found = np.full((len(self._used), len(q)), np.nan)
        if not len(q) or not deviance:
            return found
        score, curvature = self.likelihood.derivatives(b @ q)
        rooted = q * np.sqrt(curvature)
        whole, slope, flatness = rooted @ rooted.T, q @ score, 1 / curvature
        if not np.isfinite(whole).all():
            return found
        enough = self.likelihood.tolerance(np.array(deviance)) / 100
        flat = max(whole.trace(), self._usual) / MOST_INFLATION
        for folds in _batches(np.arange(len(found)), CELLS // max(q.shape[1], len(q) ** 2)):
            left_out = [self._left_out[fold] for fold in folds]
            hessians = whole - [part @ part.T for part in (rooted[:, rows] for rows in left_out)]
            gradient = slope - [q[:, rows] @ score[rows] for rows in left_out]
            sound = np.linalg.eigvalsh(hessians)[:, 0] > flat
            folds, gradient, inverse = folds[sound], gradient[sound], np.linalg.inv(hessians[sound])
            evaluate = partial(self._evaluate, q, folds, flatness, enough, found)
            step = times(inverse, gradient)
            bfgs(b + step, inverse, evaluate, MOST_STEPS, came_by=(step, gradient))
        return found

    def _evaluate(
        self,
        q: Floats,
        folds: Ints,
        flatness: Floats,
        enough: Floats,
        found: Floats,
        active: Ints,
        b: Floats,
    ) -> tuple[Floats, Settle]:
        """The gradients of some folds. A fold that has converged is written in `found`."""
        scores, curvatures = self.likelihood.derivatives(b @ q)

        def settle(gain: Floats, nearer: Floats) -> Ints:
            done = np.flatnonzero(gain <= enough)
            done = done[gain[done] <= enough * (curvatures[done] * flatness).min(axis=1)]
            found[folds[active[done]]] = nearer[done]
            return np.asarray(done)

        return (scores * self._used[folds[active]]) @ q.T, settle


def _batches(folds: Ints, size: int) -> list[Ints]:
    size = max(size, 1)
    return [folds[start : start + size] for start in range(0, len(folds), size)]
