"""How little may be left of a column, beside others, for it to add nothing to the rank.

One limit serves all the models of a design, so that searches and fits agree on each df. It is as
low as the data allow, and never so low that rounding error passes for a column.
"""

import numpy as np

from termwise.contracts import Floats
from termwise.core.design.design import Design
from termwise.solvers.least_squares.qr import pivoted

EPS = float(np.finfo(float).eps)
FINEST = 1e-11
COARSEST = 1e-7
"""As in R's lm. A pivot of this length magnifies rounding error to less than itself."""
WIDE_TABLE = 1e-9


def aliasing_tolerance(x: Floats, noise: float, design: Design) -> float:
    """`x` has a column of length 1 or 0 in each row, and `noise` is the rounding in the data."""
    at = int(design.intercept)
    spare_rows = design.sample.n - len(x) - at
    if spare_rows < 0:
        return wide_tolerance(noise)
    if spare_rows <= 1 or _least_pivot(x, at) < 10 * COARSEST:  # x is a triangle from 2 on
        noise = max(noise, _magnified(x, max(noise, 64 * EPS)))
    return float(np.clip(noise, FINEST, COARSEST))


def wide_tolerance(noise: float) -> float:
    """With more columns than rows all are dependent, so exact dependencies cannot be picked out."""
    return float(np.clip(noise, WIDE_TABLE, COARSEST))


def _least_pivot(x: Floats, at: int) -> float:
    return float(np.abs(x.diagonal(at))[x.any(axis=1)].min(initial=1))


def _magnified(x: Floats, noise: float) -> float:
    """The most that rounding can leave of a dependent column, in any order of the columns.

    If end = start + b · duration to within e, then e / b is left of duration when it comes last.
    Either that must count as nothing, or else b, which is all that parts end from start.
    """
    r, _ = pivoted(x)
    rank = int((np.abs(r.diagonal()) > noise).sum())
    inverse = np.linalg.inv(r[:rank, :rank])
    b = np.abs(inverse @ r[:rank, rank:])
    error = 16 * np.maximum(np.linalg.norm(r[rank:, rank:], axis=0), EPS)
    real = b > np.outer(np.linalg.norm(inverse, axis=1), error)  # the others are rounding too
    return float(np.minimum(error / np.where(real, b, np.inf), 4 * b).max(initial=0))
