"""Many models at once by BFGS, from one Hessian that they share.

A step costs two matrix products for the whole batch, where Newton's would cost a Hessian for each
model. Only an answer that passes a test of convergence is used, so no line search is needed.
"""

import numpy as np

from termwise.contracts import Bools, Floats, Ints
from termwise.engine.base import Ragged
from termwise.engine.glm.likelihood import Anchor, Likelihood

CELLS = 50_000
"""Fits times rows in one batch, so that it stays in the processor's cache."""
MOST_STEPS = 30
MOST_INFLATION = 1e7
"""Columns with a larger variance inflation factor are left to Newton's method."""


def quasi_newton(
    likelihood: Likelihood, x: Floats, models: Ragged, anchor: Anchor
) -> tuple[Floats, Floats]:
    """Each model's deviance, or NaN, and its linear predictor. `x` is shaped (columns, rows).

    If no row's curvature has fallen below the share r of the anchor's, the Hessian is at least r
    times the anchor's H. Newton's step would then gain at most g' inv(H) g / r, for the gradient g.
    """
    x, places, inverse, sound = _share(x, models, anchor)
    deviance, etas = np.full(len(places), np.nan), np.empty((len(places), x.shape[1]))
    active = np.flatnonzero(sound)
    places, inverse = places[active], inverse[active]
    b = times(inverse, (x @ anchor.pull)[places])
    updated, flatness = inverse.copy(), 1 / anchor.curvature
    enough = np.full(len(active), np.nan)
    step = before = np.zeros_like(b)

    for turn in range(MOST_STEPS if len(active) else 0):
        each = np.arange(len(active))[:, None]
        spread = np.zeros((len(active), len(x)))
        spread[each, places] = b
        eta = spread @ x
        score, curvature = likelihood.derivatives(eta)
        gradient = (score @ x.T)[each, places]
        gain = np.einsum("ij,ij->i", gradient, times(inverse, gradient))
        if turn == 0:  # no model's deviance is likely to be far under the best first guess
            first = likelihood.losses(eta[np.nan_to_num(gain, nan=np.inf).argmin()]).sum()
            enough = likelihood.tolerance(np.full(len(active), first))
        going = np.isfinite(gain)
        if len(near := np.flatnonzero(gain <= enough)):
            most = gain[near] / (curvature[near] * flatness).min(axis=1).clip(0)
            near, most = near[most <= enough[near]], most[most <= enough[near]]
            value = likelihood.losses(eta[near]).sum(axis=1)
            enough[near] = likelihood.tolerance(value)
            done = near[most <= enough[near]]
            deviance[active[done]], etas[active[done]] = value[most <= enough[near]], eta[done]
            going[done] = False
        if not going.all():
            if not going.any():
                break
            state = active, places, inverse, updated, enough, b, step, before, gradient
            active, places, inverse, updated, enough, b, step, before, gradient = (
                array[going] for array in state
            )
        if turn:
            update(updated, step, before - gradient)
        step, before = times(updated, gradient), gradient
        b = b + step
    return deviance, etas


def _share(x: Floats, models: Ragged, anchor: Anchor) -> tuple[Floats, Ints, Floats, Bools]:
    """The columns in use, each model's places among them, its inverse Hessian, and if it is sound.

    Narrower models are padded with a last column of zeros.
    """
    union, items = np.unique(models.items, return_inverse=True)
    widths = np.diff(models.bounds)
    real = np.arange(max(widths.max(), 1)) < widths[:, None]
    places = np.full(real.shape, len(union))
    places[real] = items
    used = np.zeros((len(union) + 1, x.shape[1]))
    used[:-1] = x[union]
    rooted = used * np.sqrt(anchor.curvature)
    hessian = rooted @ rooted.T
    length = np.sqrt(hessian.diagonal())
    scale = 1 / np.where(length > 0, length, 1)
    used *= scale[:, None]
    hessians = (hessian * scale * scale[:, None])[places[:, :, None], places[:, None, :]]
    diagonal = np.arange(real.shape[1])
    hessians[:, diagonal, diagonal] += np.where(real, 1e-12, 1)
    inverse = np.linalg.inv(hessians)
    sound = np.abs(inverse[:, diagonal, diagonal]).max(axis=1) < MOST_INFLATION
    return used, places, inverse, sound


def times(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray((matrices @ vectors[:, :, None])[:, :, 0])


def update(inverse: Floats, step: Floats, change: Floats) -> None:
    """BFGS: amend each inverse Hessian, in place, so that it maps `change` to `step`."""
    bend = np.einsum("ij,ij->i", step, change)[:, None]
    rho = np.where(bend > 0, 1 / bend, 0)
    mapped = times(inverse, change)
    half = (1 + rho * np.einsum("ij,ij->i", change, mapped)[:, None]) / 2
    other = rho * (half * step - mapped)
    inverse += np.stack([step, other], axis=2) @ np.stack([other, step], axis=1)
