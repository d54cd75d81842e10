"""Many models at once by BFGS, from one Hessian that they share.

A step costs two matrix products for the whole batch, where Newton's would cost a Hessian for each
model. Only an answer that passes a test of convergence is used, so no line search is needed.
"""

from collections.abc import Callable

import numpy as np

from termwise.contracts import Bools, Floats, Ints
from termwise.contracts.solver import Ragged
from termwise.solvers.glm.likelihood import Likelihood, WorkingProblem

CELLS = 50_000
"""Fits times rows in one batch, so that it stays in the processor's cache."""
MOST_STEPS = 30
MOST_INFLATION = 1e7
"""Columns with a larger variance inflation factor are left to Newton's method."""
Settle = Callable[[Floats, Floats], Ints]
"""Given what Newton's step would gain and the next coefficients, it keeps and names those done."""


def quasi_newton(
    likelihood: Likelihood, x: Floats, models: Ragged, working: WorkingProblem
) -> tuple[Floats, Floats]:
    """Each model's deviance, or NaN, and its linear predictor. `x` is shaped (columns, rows).

    If no row's curvature has fallen below the share r of the working problem's, the Hessian is at
    least r times that problem's H. Newton's step then gains at most g' inv(H) g / r.
    """
    x, places, inverse, sound = _share(x, models, working)
    deviance, etas = np.full(len(places), np.nan), np.empty((len(places), x.shape[1]))
    chosen = np.flatnonzero(sound)
    places, inverse = places[chosen], inverse[chosen]
    flatness, enough = 1 / working.curvature, np.full(len(chosen), np.nan)

    def evaluate(active: Ints, b: Floats) -> tuple[Floats, Settle]:
        at = np.arange(len(active))[:, None], places[active]
        spread = np.zeros((len(active), len(x)))
        spread[at] = b
        eta = spread @ x
        score, curvature = likelihood.derivatives(eta)

        def settle(gain: Floats, _: Floats) -> Ints:
            if np.isnan(enough).all():  # no deviance is likely to be far under the best first one
                first = likelihood.losses(eta[np.nan_to_num(gain, nan=np.inf).argmin()]).sum()
                enough[:] = likelihood.tolerance(first)
            near = np.flatnonzero(gain <= enough[active])
            if not len(near):
                return near
            most = gain[near] / (curvature[near] * flatness).min(axis=1).clip(0)
            near, most = near[most <= enough[active[near]]], most[most <= enough[active[near]]]
            value = likelihood.losses(eta[near]).sum(axis=1)
            enough[active[near]] = likelihood.tolerance(value)
            passed = most <= enough[active[near]]
            done = chosen[active[near[passed]]]
            deviance[done], etas[done] = value[passed], eta[near[passed]]
            return np.asarray(near[passed])

        return (score @ x.T)[at], settle

    bfgs(times(inverse, (x @ working.weighted_response)[places]), inverse, evaluate, MOST_STEPS)
    return deviance, etas


def bfgs(
    b: Floats,
    inverse: Floats,
    evaluate: Callable[[Ints, Floats], tuple[Floats, Settle]],
    most_steps: int,
    came_by: tuple[Floats, Floats] | None = None,
) -> None:
    """Climb from each row of b, with its first inverse Hessian, until it settles or overflows.

    `evaluate` is given the numbers of the rows still climbing and their coefficients. `came_by`
    is the step that led to b, and the gradient before it.
    """
    active, updated = np.arange(len(b)), inverse.copy()
    step, before = came_by or (b, b)
    for turn in range(most_steps if len(b) else 0):
        gradient, settle = evaluate(active, b)
        gain = np.einsum("ij,ij->i", gradient, times(inverse, gradient))
        if turn or came_by:
            _update(updated, step, before - gradient)
        step, before = times(updated, gradient), gradient
        b = b + step
        going = np.isfinite(gain)
        going[settle(gain, b)] = False
        if not going.any():
            return
        if not going.all():
            state = active, inverse, updated, b, step, before
            active, inverse, updated, b, step, before = (array[going] for array in state)


def _share(
    x: Floats, models: Ragged, working: WorkingProblem
) -> tuple[Floats, Ints, Floats, Bools]:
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
    rooted = used * np.sqrt(working.curvature)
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


def _update(inverse: Floats, step: Floats, change: Floats) -> None:
    """BFGS: amend each inverse Hessian, in place, so that it maps `change` to `step`."""
    bend = np.einsum("ij,ij->i", step, change)[:, None]
    rho = np.where(bend > 0, 1 / bend, 0)
    mapped = times(inverse, change)
    half = (1 + rho * np.einsum("ij,ij->i", change, mapped)[:, None]) / 2
    other = rho * (half * step - mapped)
    inverse += np.stack([step, other], axis=2) @ np.stack([other, step], axis=1)
