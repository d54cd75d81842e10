"""Finds the terms that fit some rows perfectly, and so have no finite coefficients."""

from typing import NamedTuple

import numpy as np

from termwise.contracts import Subset
from termwise.engine.glm.engine import Fit, GlmEngine, quietly
from termwise.engine.qr import upper


class Separation(NamedTuple):
    terms: Subset
    """Together they separate the rows, and none can be spared."""
    rows: int


def separation(engine: GlmEngine, subset: Subset) -> Separation:
    rows = _separated_rows(engine, engine.fit(subset))
    needed = subset if rows else ()
    for term in reversed(needed):
        others = tuple(t for t in needed if t != term)
        if _separated_rows(engine, engine.fit(others)) >= rows:
            needed = others
    return Separation(needed, rows)


@quietly
def _separated_rows(engine: GlmEngine, fit: Fit) -> int:
    """How many rows are fitted perfectly along directions that the other rows leave free.

    A probability next to 0 or 1 is not enough: a strong predictor gives those at a finite optimum.
    """
    likelihood = engine.likelihood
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
