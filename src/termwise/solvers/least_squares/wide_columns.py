"""A table's columns, weighted, centred and scaled as in `Factors`, but only on demand."""

from typing import NamedTuple

import numpy as np

from termwise.contracts import Floats, Ints, weights_of
from termwise.core.design.design import Design
from termwise.solvers.least_squares.aliasing import wide_tolerance
from termwise.solvers.least_squares.reduction import Factors, scales, target

OFF_CENTRE = 100
"""A squared mean up to this many variances can be subtracted later, for two digits at most."""


class ScaledColumns:
    def __init__(self, design: Design) -> None:
        chunk = design.chunk()
        self.root = np.sqrt(weights_of(chunk))
        self._x = x = _near_centre(chunk.x, chunk.weights, design.intercept)
        y = _near_centre(target(chunk)[:, None], chunk.weights, design.intercept)
        self.y: Floats = self.root * (y.values[:, 0] - y.means)
        self.means = np.append(x.shift + x.means, y.shift + y.means)
        self.scale, noise = scales(np.sqrt(np.append(x.squares, y.squares)), self.means, design)
        self.squares = np.append(np.isfinite(self.scale[:-1]), self.y @ self.y)
        """Of each column and then the response."""
        self.tolerance = wide_tolerance(noise)

    def take(self, columns: Ints) -> Floats:
        """Shaped (columns + 1, rows), with the response last."""
        out = np.empty((len(columns) + 1, len(self.y)))
        np.subtract(self._x.values[:, columns].T, self._x.means[columns, None], out=out[:-1])
        out[:-1] /= self.scale[columns, None]
        out[:-1] *= self.root
        out[-1] = self.y
        return out

    def times(self, v: Floats) -> Floats:
        """`v @ take(every column).T`, in one read of the table."""
        weighted = self.root * v
        products = weighted @ self._x.values
        products -= np.multiply.outer(weighted.sum(axis=-1), self._x.means)
        return np.concatenate([products / self.scale[:-1], v @ self.y[:, None]], axis=-1)

    def factors(self, columns: Ints) -> Factors:
        with_y = np.append(columns, -1)
        return Factors(
            self.take(columns)[None],
            np.empty((1, len(with_y), 0)),
            np.empty((1, 0)),
            self.means[with_y],
            self.scale[with_y],
            self.tolerance,
        )


class _NearCentre(NamedTuple):
    values: Floats
    """The columns less `shift`."""
    shift: Floats | float
    means: Floats
    squares: Floats
    """About those means."""


def _near_centre(x: Floats, weights: Floats | None, intercept: bool) -> _NearCentre:
    """The table itself if its means are small beside its spread; else a copy, less the means."""
    w = np.ones(len(x)) if weights is None else weights

    def moments(values: Floats, shift: Floats | float) -> _NearCentre:
        means = w @ values / w.sum() if intercept else np.zeros(values.shape[1])
        if weights is None:
            squares = np.einsum("ij,ij->j", values, values)
        else:
            squares = np.einsum("i,ij,ij->j", w, values, values)
        return _NearCentre(values, shift, means, np.maximum(squares - w.sum() * means**2, 0))

    first = moments(x, 0.0)
    if (w.sum() * first.means**2 <= OFF_CENTRE * first.squares).all():
        return first
    return moments(x - first.means, first.means)
