"""Firth's estimates, which are finite under separation: they maximise log L + log det(I) / 2."""

import numpy as np

from termwise.contracts import Floats
from termwise.solvers.glm.likelihood import Likelihood
from termwise.solvers.glm.newton import MOST_HALVINGS, level_guess, triangles

MOST_STEPS = 500
NUDGE = 1e-5


def firth(likelihood: Likelihood, q: Floats, intercept: bool, scale: float) -> Floats:
    """The coefficients of the orthonormal columns q, with the weights times `scale`.

    The penalty adds h w' / 2w to a row's score, for its leverage h and its information w(eta).
    """

    def penalised(b: Floats) -> tuple[float, Floats]:
        r = triangles(q, likelihood.information(b @ q)[None])[0]
        log_det = 2 * np.log(np.abs(r.diagonal())).sum()
        return float(scale * likelihood.losses(b @ q).sum() - log_det), r

    b = level_guess(likelihood, q, intercept)
    value, r = penalised(b)
    for _ in range(MOST_STEPS):
        eta, whitened = b @ q, np.linalg.solve(r.T, q)
        slope = (likelihood.information(eta + NUDGE) - likelihood.information(eta - NUDGE)) / NUDGE
        score = scale * likelihood.derivatives(eta)[0] + (whitened**2).sum(axis=0) * slope / 4
        along = whitened @ score
        if not along @ along / scale > 1e-16:
            break
        step = np.linalg.solve(r, along) / scale
        for _ in range(MOST_HALVINGS):
            tried, factor = penalised(b + step)
            # Scoring ignores the penalty's curvature, so a full step can swing past the optimum.
            if tried <= value - 0.5 * (r @ step) @ along + 1e-13 * abs(value):
                break
            step /= 2
        else:
            break
        b, value, r = b + step, tried, factor
    return b
