"""Newton's method with step halving, for one model on several sets of rows at once."""

from typing import NamedTuple

import numpy as np

from termwise.contracts import Bools, Floats
from termwise.solvers.glm.likelihood import Likelihood

MOST_STEPS = 150
MOST_HALVINGS = 60


class Fit(NamedTuple):
    """One model, in orthonormal columns: q = (columns @ root).T."""

    q: Floats
    root: Floats
    b: Floats
    deviance: float


class Optima(NamedTuple):
    coefficients: Floats
    """Shaped (fits, columns)."""
    deviance: Floats
    """Infinite for a fit that did not converge."""


def level_guess(likelihood: Likelihood, q: Floats, intercept: bool) -> Floats:
    """The model without terms."""
    b = np.zeros(len(q))
    if intercept:
        b[0] = likelihood.level / q[0, 0]
    return b


def first_guess(likelihood: Likelihood, q: Floats, intercept: bool) -> Floats:
    """The better of a step from the response itself and the model without terms."""
    working = likelihood.first_working
    guesses = np.zeros((2, len(q)))
    if len(q):
        guesses[0] = _solve(q, working.curvature[None], (q @ working.weighted_response)[None])[0]
    guesses[1] = level_guess(likelihood, q, intercept)
    deviance = np.nan_to_num(likelihood.losses(guesses @ q).sum(axis=1), nan=np.inf)
    return np.asarray(guesses[deviance.argmin()])


def newton(likelihood: Likelihood, q: Floats, start: Floats, used: Bools | None = None) -> Optima:
    """Fit the orthonormal columns q, shaped (columns, rows), to each row of the mask `used`.

    Under separation there is no optimum, but the deviance still converges to its infimum: what
    is left to gain shrinks by a factor of e with each step.
    """

    def only(values: Floats, which: Bools | slice, others: Floats | float = 0.0) -> Floats:
        return values if used is None else np.where(used[active[which]], values, others)

    everyone = slice(None)
    active = np.arange(1 if used is None else len(used))
    b = np.tile(start, (len(active), 1))
    eta = b @ q
    deviance = only(likelihood.losses(eta), everyone).sum(axis=1)
    if not len(q):
        return Optima(b, np.where(np.isnan(deviance), np.inf, deviance))
    found = Optima(b.copy(), np.full(len(active), np.inf))
    for _ in range(MOST_STEPS):
        score, curvature = likelihood.derivatives(eta)
        gradient = only(score, everyone) @ q.T
        # A column that only unused rows have stays put, since they keep a little curvature.
        idle = 1e-9 * np.fmin(curvature, likelihood.first_working.curvature)
        step = _solve(q, likelihood.raised(only(curvature, everyone, idle)), gradient)
        done = (step * gradient).sum(axis=1) <= likelihood.tolerance(deviance)

        allowed = deviance + 100 * likelihood.tolerance(deviance)
        worse = np.ones(len(active), dtype=bool)
        for _ in range(MOST_HALVINGS):
            eta[worse] = (b[worse] + step[worse]) @ q
            deviance[worse] = only(likelihood.losses(eta[worse]), worse).sum(axis=1)
            worse = ~(deviance <= allowed)
            if not worse.any():
                break
            step[worse] /= 2
        b += step
        done &= ~worse
        found.coefficients[active[done]], found.deviance[active[done]] = b[done], deviance[done]
        going = ~done & ~worse
        if not going.any():
            break
        active, b, eta, deviance = active[going], b[going], eta[going], deviance[going]
    return found


def triangles(q: Floats, curvature: Floats) -> Floats:
    """R with R'R = the Hessian, for each row of curvatures."""
    return np.asarray(np.linalg.qr(np.sqrt(curvature)[:, :, None] * q.T, mode="r"))


def _solve(q: Floats, curvature: Floats, gradient: Floats) -> Floats:
    """Newton's steps; NaN where the derivatives overflowed, or rounding left no Hessian."""
    sound = np.isfinite(curvature.sum(axis=1))
    curvature = curvature if sound.all() else np.where(sound[:, None], curvature, 1)
    try:
        if (curvature.min(axis=1) > 1e-12 * curvature.max(axis=1)).all():
            step = np.linalg.solve((curvature[:, None] * q) @ q.T, gradient[:, :, None])
        else:  # forming the Hessian would lose its weakest directions
            r = triangles(q, curvature)
            step = np.linalg.solve(r, np.linalg.solve(r.mT, gradient[:, :, None]))
    except np.linalg.LinAlgError:
        return np.full_like(gradient, np.nan)
    return np.where(sound[:, None], step[:, :, 0], np.nan)
