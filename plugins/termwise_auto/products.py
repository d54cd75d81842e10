"""The products that the rows can determine, so that none runs wild at a new combination."""

from collections.abc import Sequence

import numpy as np

from termwise.contracts import Floats, Predictors, Shape

MOST_LEVELS = 8
LEAST_SUPPORT = 0.05
"""How much of a product its margins must leave unexplained: see `_support`."""


def pairs(margins: Sequence[Shape], predictors: Predictors) -> list[tuple[Shape, Shape]]:
    shapes, blocks, marks = [], [], []
    for shape in margins:
        if (x := _columns(shape, predictors)) is None:
            continue
        lacking = np.isnan(x[:, 0])
        block = np.nan_to_num(x - x[~lacking].mean(axis=0))
        marks += [False] * x.shape[1]
        if lacking.any():
            block = np.column_stack([block, lacking])
            marks.append(True)
        shapes.append(shape)
        blocks.append(block)
    if len(shapes) < 2:
        return []
    support = _support(np.hstack(blocks))
    # A mark of missing values may give a column that adds nothing at all: the fit leaves it out.
    weak = (support < LEAST_SUPPORT) & ~(np.logical_or.outer(marks, marks) & (support < 1e-11))
    starts = np.cumsum([0] + [block.shape[1] for block in blocks[:-1]])
    weak = np.logical_or.reduceat(np.logical_or.reduceat(weak, starts), starts, axis=1)
    return [(shapes[i], shapes[j]) for i, j in np.argwhere(np.triu(~weak, 1))]


def _columns(margin: Shape, predictors: Predictors) -> Floats | None:
    """A margin's column, or one for each level or value. None if it is not to be crossed."""
    if margin.basis is None:
        codes = predictors.labels(margin.variable).codes[:, None]
        levels = np.unique(codes[codes >= 0])
        few = 1 < len(levels) <= MOST_LEVELS
        return np.where(codes < 0, np.nan, codes == levels) if few else None
    x = predictors.columns(margin)
    width = np.nanmax(x) - np.nanmin(x)
    return x / width if width else None


def _support(x: Floats) -> Floats:
    """For each two columns, standardised as u and v, the variance of uv that 1, u and v leave.

    It is 1 if u and v are independent, and 0 if they are indicators with an empty cell.
    """
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    squares = z * z
    r, uuv, uuvv = z.T @ z / len(z), squares.T @ z / len(z), squares.T @ squares / len(z)
    apart = 1 - r * r
    explained = (uuv**2 - 2 * r * uuv * uuv.T + uuv.T**2) / np.maximum(apart, 1e-9)
    return np.where(apart > 1e-9, uuvv - r * r - explained, 0)
