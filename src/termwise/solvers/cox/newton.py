"""One Cox model by Newton's method with step halving."""

from typing import NamedTuple

import numpy as np

from termwise.contracts import Floats, Ints
from termwise.solvers.cox.risk_sets import RiskSets

MOST_STEPS, MOST_HALVINGS = 100, 40
ALIASED = 1e-11
"""A column adds nothing if no more than this share of its information is its own."""


class Fit(NamedTuple):
    coefficients: Floats
    deviance: float
    """Infinite for a fit that did not converge."""
    kept: Ints
    """The columns that are not aliased."""
    last_step: Floats
    """Next to nothing at a maximum. Where there is none, it stays large."""


def independent(information: Floats, squares: Floats) -> Ints:
    """The columns that vary within the risk sets beyond those before them, by Cholesky's method."""
    left, kept = information.copy(), []
    for j in range(len(left)):
        if left[j, j] > ALIASED * squares[j]:
            left -= np.outer(left[j], left[j] / left[j, j])
            kept.append(j)
    return np.array(kept, dtype=np.intp)


@np.errstate(all="ignore")
def newton(sets: RiskSets, columns: Floats, offset: Floats) -> Fit:
    """From the model with no terms. `columns` is shaped (columns, rows)."""
    eta = offset
    risk, denominators = sets.risks(eta)
    deviance = float(sets.deviance(eta, denominators))
    information = sets.information(columns, risk, denominators)
    kept = independent(information, columns**2 @ sets.expected(risk, denominators))
    x, information = columns[kept], information[np.ix_(kept, kept)]
    b, step = np.zeros((2, len(columns)))
    enough = 1e-13 * (deviance + float(sets.shares.sum()))
    for _ in range(MOST_STEPS):
        gradient = x @ (sets.observed - sets.expected(risk, denominators))
        try:
            step[kept] = np.linalg.solve(information, gradient)
        except np.linalg.LinAlgError:
            break
        gain = abs(step[kept] @ gradient)
        for _ in range(MOST_HALVINGS):
            eta = offset + (b + step)[kept] @ x
            risk, denominators = sets.risks(eta)
            tried = float(sets.deviance(eta, denominators))
            if tried <= deviance + 100 * enough:
                break
            step /= 2
        else:
            break
        b, deviance = b + step, tried
        if gain <= enough:
            return Fit(b, max(deviance, 0.0), kept, step)
        information = sets.information(x, risk, denominators)
    return Fit(b, np.inf, kept, step)
