"""Many Cox models at once by BFGS, from the information at one fit that they are near."""

import numpy as np

from termwise.contracts import Floats, Ints
from termwise.solvers.cox.risk_sets import RiskSets
from termwise.solvers.glm.bfgs import MOST_INFLATION, Settle, bfgs, times

MOST_STEPS = 12
"""A fit with no maximum takes more, and so is left to Newton's method."""
ENOUGH = 1e-7
"""What a step may still gain, with weights of mean 1, in a fit that has converged."""


@np.errstate(all="ignore")
def quasi_newton(
    sets: RiskSets, columns: Floats, offset: Floats, models: list[Ints], near: Floats
) -> tuple[Floats, Floats]:
    """Each model's deviance, or NaN, and its linear predictor less the offset, as `near` is."""
    union = np.unique(np.concatenate(models))
    widths = np.array([len(model) for model in models])
    real = np.arange(max(widths.max(), 1)) < widths[:, None]
    places = np.full(real.shape, len(union))  # narrower models are padded with a column of zeros
    places[real] = np.searchsorted(union, np.concatenate(models))
    x = np.vstack([columns[union], np.zeros(len(near)), near])

    risk, denominators = sets.risks(near + offset)
    information = sets.information(x, risk, denominators)
    target = information[-1] + x @ (sets.observed - sets.expected(risk, denominators))
    hessians = information[places[:, :, None], places[:, None, :]]
    diagonal, events = np.arange(real.shape[1]), float(sets.shares.sum())
    hessians[:, diagonal, diagonal] += events * np.where(real, 1e-12, 1)
    inverse = np.linalg.inv(hessians)
    # The columns have a variance of 1, so each event gives about one unit of information.
    inflation = events * np.abs(inverse[:, diagonal, diagonal]).max(axis=1)
    sound = np.flatnonzero(inflation < MOST_INFLATION)
    places, inverse, enough = places[sound], inverse[sound], ENOUGH * sets.weights.mean()
    deviance, etas = np.full(len(models), np.nan), np.empty((len(models), len(near)))

    def evaluate(active: Ints, b: Floats) -> tuple[Floats, Settle]:
        at = np.arange(len(active))[:, None], places[active]
        spread = np.zeros((len(active), len(x)))
        spread[at] = b
        eta = spread @ x
        eta += offset
        risk, denominators = sets.risks(eta)

        def settle(gain: Floats, _: Floats) -> Ints:
            done = np.flatnonzero(gain <= enough)
            reached = sets.deviance(eta[done], denominators[done]) - gain[done]
            deviance[sound[active[done]]], etas[sound[active[done]]] = reached, eta[done] - offset
            return done

        return ((sets.observed - sets.expected(risk, denominators)) @ x.T)[at], settle

    bfgs(times(inverse, target[places]), inverse, evaluate, MOST_STEPS)
    return deviance, etas
