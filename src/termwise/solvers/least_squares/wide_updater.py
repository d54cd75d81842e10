"""A updater's state for a wide table, from at most one read of it for each column that enters."""

import numpy as np

from termwise.contracts import Bools, Floats, Ints
from termwise.solvers.least_squares.updater import Split
from termwise.solvers.least_squares.wide_columns import ScaledColumns

AHEAD = 15
"""Reading the table for this many more directions costs about as much as for one more."""


class WideSplit(Split):
    """To score a step with one new column, the kernel needs only that column's coordinates in the
    model's span, its part along the residual, and the length of the rest. So `train` has just
    those k + 2 rows, and one more for each `joint` column, where their angles are kept too.
    """

    def __init__(self, columns: ScaledColumns, joint: Ints) -> None:
        count, n = len(columns.squares), len(columns.y)
        none = np.empty((count, 0))
        super().__init__(none, none, np.empty((1, 0)), columns.tolerance, n)
        self._columns, self._joint, self._xy = columns, joint, columns.times(columns.y)
        self._q, self._z = np.empty((0, n)), none.T  # the span, and the columns' coordinates in it
        self._ahead = self._q, self._z  # the same, for directions that may come next
        self._fill(0)

    def become(self, inside: Bools) -> None:
        pivots = [j for j in self.pivots[: self.rank].tolist() if inside[j]]
        if len(pivots) < self.rank:
            turn = np.linalg.qr(self._z[:, pivots])[0].T
            self._q, self._z = turn @ self._q, turn @ self._z
        aliased, waiting = [], np.setdiff1d(np.flatnonzero(inside), pivots)
        for j, column in zip(waiting.tolist(), self._columns.take(waiting), strict=False):
            left = self._left(column)
            if (length := np.linalg.norm(left)) <= self.tolerance:
                aliased.append(j)
                continue
            pivots.append(j)
            self._q = np.vstack([self._q, left / length])
            self._z = np.vstack([self._z, self._products(self._q[-1])])
        self.rank, self.aliased = len(pivots), np.array(aliased, dtype=np.intp)
        self.pivots[: self.rank] = pivots
        self._fill(self.rank)

    def _fill(self, k: int) -> None:
        self.train = np.zeros((len(self._xy), k + 2 + len(self._joint)))
        self.train[:, :k] = self._z.T
        self.train[:, k : k + 2] = self._beyond = self._beyond_span()
        if len(self._joint):  # the residual first, so that it keeps its one coordinate
            left = np.roll(self._left(self._columns.take(self._joint)), 1, axis=0)
            r = np.asarray(np.linalg.qr(left.T, mode="r"))
            self.train[self._joint, k:] = 0
            self.train[self._joint, k : k + len(r)] = r.T[1:] * np.copysign(1, r[0, 0])

    def _products(self, direction: Floats) -> Floats:
        """With every column. A read of the table is shared with the likeliest next directions."""
        within = self._ahead[0] @ direction
        if np.linalg.norm(direction - within @ self._ahead[0]) > 1e-14:
            left = self._left(self._columns.take(self._promising())[:-1])
            basis = np.linalg.qr(np.vstack([direction, left]).T)[0].T
            self._ahead, within = (basis, self._columns.times(basis)), basis @ direction
        return np.asarray(within @ self._ahead[1])

    def _promising(self) -> Ints:
        """The columns that would have gained most at the last step."""
        along, rest = self._beyond[:-1].T
        return np.argpartition(-np.abs(along) / (rest + self.tolerance), AHEAD)[:AHEAD]

    def _left(self, x: Floats) -> Floats:
        for _ in range(2):  # twice is enough
            x = x - (x @ self._q.T) @ self._q
        return x

    def _beyond_span(self) -> Floats:
        """Each column's part along the residual, and the length of the rest.

        They come by subtraction where that keeps enough digits, and afresh where it does not.
        """
        columns, squares = self._columns, self._columns.squares
        residual = self._left(columns.y)
        length = float(np.linalg.norm(residual))
        unit = residual / (length or 1)
        if length**2 > 1e-4 * squares[-1]:
            along = (self._xy - self._z[:, -1] @ self._z) / length
        else:
            along = columns.times(unit)
        rest = squares - np.einsum("ij,ij->j", self._z, self._z) - along**2
        close = np.flatnonzero(rest[:-1] < 1e-4 * squares[:-1])
        left, close = self._left(columns.take(close)), np.append(close, -1)
        along[close] = left @ unit
        rest[close] = ((left - along[close, None] * unit) ** 2).sum(axis=1)
        return np.column_stack([along, np.sqrt(rest)])
