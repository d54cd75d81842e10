"""The simplest way to write a solver: say how to fit one matrix."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from termwise.contracts.arrays import Bools, Floats, Ints
from termwise.contracts.criterion import LeaveOneOut
from termwise.contracts.data import Chunk, weights_of
from termwise.contracts.solver import Measures, Solution, Solver
from termwise.contracts.terms import Subset
from termwise.errors import TermwiseError

ALIASED = 1e-7
"""A column adds nothing if no more than this share of its length lies outside those before it."""


class RefitSolver(Solver):
    """Define `coefficients`. The intercept, aliased columns, folds and losses are taken care of."""

    @abstractmethod
    def coefficients(self, x: Floats, y: Floats, weights: Floats, offset: Floats) -> Floats:
        """The fit of y by x @ b + offset. The columns of x are independent, and there are some."""

    def solve(self, subset: Subset) -> Solution:
        x = self._columns(self._rows, subset)
        b, kept = self._fit(x, np.ones(len(x), dtype=bool))
        triangle = np.linalg.qr(x[:, kept] * np.sqrt(weights_of(self._rows))[:, None], mode="r")
        factor = np.zeros((len(b), len(kept)))
        factor[kept] = np.linalg.inv(triangle)
        return Solution(b, factor, float(self._losses(self._rows, x, b).sum()), dispersion=np.nan)

    def measure(self, subsets: Sequence[Subset]) -> Measures:
        for subset in map(tuple, subsets):
            if subset not in self._measured:
                fit = self.solve(subset)
                held_out = self._fold_losses(subset, fit)[0].sum() if self.holdout else 0.0
                self._measured[subset] = fit.deviance, fit.covariance_factor.shape[1], held_out
        found = [self._measured[tuple(subset)] for subset in subsets]
        deviance, df, held = np.array(found, dtype=float).reshape(-1, 3).T
        return Measures(deviance, df.astype(np.intp), held)

    def derivatives_at(self, eta: Floats) -> tuple[Floats, Floats]:
        raise TermwiseError("This family's loss may not be smooth, so it cannot be penalised.")

    def fold_errors(self, subset: Subset) -> Floats:
        losses, weights = self._fold_losses(subset, self.solve(subset))
        one_out = self.holdout is not None and isinstance(self.holdout.splits, LeaveOneOut)
        return np.asarray(losses / (weights.mean() if one_out else weights))

    @cached_property
    def _rows(self) -> Chunk:
        return self.design.chunk()

    @cached_property
    def _measured(self) -> dict[Subset, tuple[float, int, float]]:
        return {}

    def _columns(self, rows: Chunk, subset: Subset) -> Floats:
        ones = np.ones((len(rows.y), int(self.design.intercept)))
        return np.column_stack([ones, rows.x[:, self.design.columns_of(subset)]])

    def _fit(self, x: Floats, used: Bools) -> tuple[Floats, Ints]:
        """The coefficients from some rows, and which columns are not aliased there."""
        rows, b, kept = self._rows, np.zeros(x.shape[1]), independent_columns(x[used])
        offset = np.zeros(len(x)) if rows.offset is None else rows.offset
        if len(kept):
            arguments = x[used][:, kept], rows.y[used], weights_of(rows)[used], offset[used]
            b[kept] = self.coefficients(*arguments)
            self.work += 1e6 + 100 * used.sum() * len(kept) ** 2
        return b, kept

    def _losses(self, rows: Chunk, x: Floats, b: Floats) -> Floats:
        eta = x @ b if rows.offset is None else x @ b + rows.offset
        return np.nan_to_num(weights_of(rows) * self.family.deviance(rows.y, eta), nan=np.inf)

    def _fold_losses(self, subset: Subset, whole: Solution) -> Floats:
        """Two rows: each fold's held-out loss, and its weight."""
        assert self.holdout is not None
        if test := self.holdout.extra:
            loss = self._losses(test, self._columns(test, subset), whole.coefficients).sum()
            return np.array([[loss], [self.holdout.weight]])
        x, found = self._columns(self._rows, subset), []
        for used, scored in zip(*self.holdout.masks(), strict=True):
            b, kept = self._fit(x, used)
            predictable = len(kept) == len(independent_columns(x[used | scored]))
            loss = self._losses(self._rows, x, b)[scored].sum() if predictable else np.inf
            found.append((loss, weights_of(self._rows)[scored].sum()))
        return np.array(found).T


def independent_columns(x: Floats) -> Ints:
    """The columns that are not within the span of those before them."""
    basis, kept = np.empty((len(x), 0)), []
    for j, column in enumerate(x.T):
        left = column - basis @ (basis.T @ column)
        left -= basis @ (basis.T @ left)  # a second pass removes the rounding of the first
        if (length := np.linalg.norm(left)) > ALIASED * np.linalg.norm(column):
            basis = np.column_stack([basis, left / length])
            kept.append(j)
    return np.array(kept, dtype=np.intp)
