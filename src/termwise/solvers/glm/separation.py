"""Finds the terms that fit some rows perfectly, and so have no finite coefficients."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from termwise.contracts import Subset
from termwise.solvers.glm.likelihood import Likelihood, quietly
from termwise.solvers.glm.newton import Fit
from termwise.solvers.least_squares.qr import upper


class Separation(NamedTuple):
    terms: Subset
    """Together they separate the rows, and none can be spared."""
    rows: int


def separation(likelihood: Likelihood, fit: Callable[[Subset], Fit], subset: Subset) -> Separation:
    rows = separated_rows(likelihood, fit(subset))
    needed = subset if rows else ()
    for term in reversed(needed):
        others = tuple(t for t in needed if t != term)
        if separated_rows(likelihood, fit(others)) >= rows:
            needed = others
    return Separation(needed, rows)


@quietly
def separated_rows(likelihood: Likelihood, fit: Fit) -> int:
    """How many rows are fitted perfectly along directions that the other rows leave free.

    A probability next to 0 or 1 is not enough: a strong predictor gives those at a finite optimum.
    """
    if not len(fit.q) or fit.deviance == np.inf:
        return 0
    small = 10 * likelihood.tolerance(np.array(fit.deviance))
    perfect = likelihood.at_edge & (likelihood.losses(fit.b @ fit.q) <= small)
    if not perfect.any():
        return 0
    q = fit.q * np.sqrt(likelihood.weights)
    _, lengths, directions = np.linalg.svd(upper((q * ~perfect).T))
    free = directions[lengths < 1e-9]
    return int((np.abs(free @ q[:, perfect]) > 1e-7).any(axis=0).sum())
