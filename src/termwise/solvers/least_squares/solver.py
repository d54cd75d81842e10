"""The solver for least squares. Numba is loaded only once a search needs it."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from termwise.contracts import (
    Chunk,
    DesignEffects,
    Family,
    Floats,
    Folds,
    Holdout,
    Ints,
    LeastSquares,
    Rows,
    Solver,
    Subset,
    weights_of,
)
from termwise.contracts.solver import Measures, Ragged, Solution, Updater
from termwise.core.design.design import Design
from termwise.errors import TermwiseError
from termwise.solvers.design_effects import design_effects
from termwise.solvers.gaussian import normal_loglik
from termwise.solvers.least_squares.aliasing import EPS
from termwise.solvers.least_squares.qr import pivoted, upper
from termwise.solvers.least_squares.reduction import Factors, augmented, measures_of, reduce, target

EXTENDED = 200_000
"""Up to this many cells, a fit is refined in extended precision."""


class LeastSquaresSolver(Solver):
    """Least squares, by orthogonal updates of a triangular factor."""

    updates = has_bounds = True
    design: Design

    def __init__(self, design: Design, family: Family, holdout: Holdout | None = None) -> None:
        super().__init__(design, family, holdout)
        self.scale = 1.0  # the likelihood estimates the variance, which takes up any scale
        self._parts: dict[Subset, Factors] = {}
        sample = design.sample
        y = sample.y if sample.offset is None else sample.y - sample.offset
        weights = weights_of(sample)
        mean = design.intercept * float(weights @ y) / sample.total_weight
        self.null_deviance = float(weights @ (y - mean) ** 2)
        of_mean = (8 * EPS * mean) ** 2 * sample.total_weight
        self.rounding = max(1e-24 * self.null_deviance, of_mean, 1e-280)
        precisions = sample.weights is not None and sample.frequencies is None
        self._log_weights = float(np.log(weights).sum()) if precisions else 0.0
        if 0 < self.null_deviance < 1e-250:
            raise TermwiseError("The response varies too little to compute with. Rescale it.")

    @cached_property
    def factors(self) -> Factors:
        return reduce(self.design, self.holdout)

    def loglik(self, deviance: Floats, scale: float = 1.0) -> Floats:
        rss = np.maximum(deviance, self.rounding)
        return normal_loglik(rss, self.design.sample.n_cases, self._log_weights)

    def design_effects(self) -> DesignEffects | None:
        return design_effects(self.design, self)

    @property
    def _one_by_one(self) -> bool:
        """Alternatives never meet, so if there is nothing else, each is best reduced alone."""
        terms = self.design.terms
        rivals = len(terms) > 2 and terms[0].group == terms[-1].group
        return rivals and self.design.sample.table.in_memory and "factors" not in vars(self)

    def measure(self, subsets: Sequence[Subset], splits: slice = slice(None)) -> Measures:
        if not subsets or not self._one_by_one or max(map(len, subsets)) > 1:
            return self._measure(*self._among(self._lists(subsets)), splits)
        parts = map(self._part, subsets)
        each = [self._measure(f, Ragged.of([columns]), splits) for f, columns in parts]
        deviance, df, held_out = (np.concatenate([m[j] for m in each]) for j in range(3))
        return Measures(deviance, df, held_out)

    def measure_union(self) -> Measures:
        # Alternative splines are so alike that, in formula order, rounding would pass for rank.
        _, order = pivoted(self.factors.train[0, :-1])
        return self._measure(self.factors, Ragged.of([order]))

    def ranks(self, subsets: Sequence[Subset]) -> Ints:
        return self.measure(subsets, slice(0, 1)).df - self.design.intercept

    def _lists(self, subsets: Sequence[Subset]) -> Ragged:
        return Ragged.of(subsets).columns(self.design.starts)

    def _among(self, lists: Ragged) -> tuple[Factors, Ragged]:
        """Factors that hold these lists of columns, and where they are."""
        return self.factors, lists

    def _part(self, subset: Subset) -> tuple[Factors, Ints]:
        """Factors that hold these terms, and where their columns are."""
        columns = self.design.columns_of(subset)
        if not self._one_by_one:
            return self.factors, columns
        if subset not in self._parts:
            self._parts[subset] = reduce(self.design, self.holdout, subset)
        return self._parts[subset], np.arange(len(columns))

    def deviance_floors(self, subsets: Sequence[Subset]) -> Floats:
        return self.measure(subsets).deviance

    def _measure(self, f: Factors, lists: Ragged, splits: slice = slice(None)) -> Measures:
        from termwise.solvers.least_squares import kernels

        out = np.zeros((3, len(lists.bounds) - 1))
        widest = int((lists.bounds[1:] - lists.bounds[:-1]).max(initial=0))
        arrays = f.train[splits], f.test[splits], f.leverage[splits]
        kernels.measure(*arrays, f.tolerance, lists.items, lists.bounds, widest, out)
        return measures_of(out, self.design.intercept)

    def updater(self) -> Updater:
        from termwise.solvers.least_squares.updater import LeastSquaresUpdater, Split

        return LeastSquaresUpdater(Split.each_of(self.factors), self.design)

    def solve(self, subset: Subset) -> Solution:
        return solve(*self._part(subset), self.design)

    def solve_precisely(self, subset: Subset) -> Solution:
        """A step of iterative refinement: fit the residuals, and add what that finds."""
        b, root, *_ = self.solve(subset)
        factors, columns = self._part(subset)
        at, means = int(self.design.intercept), factors.means[columns]
        wide: Any = np.longdouble if self.design.sample.n * len(b) <= EXTENDED else np.float64

        moments = partial(_moments, b=b, at=at, precision=wide)
        *sums, rss = np.sum(list(self.design.map(moments, subset)), axis=0)
        slope = np.array(sums, dtype=wide)
        centred = root.copy()
        if at:  # work about the means, where nothing cancels
            slope[1:] -= slope[0] * means
            centred[0, 1:] = 0
        along = slope @ centred
        return Solution((b + root @ along).astype(float), root, max(float(rss - along @ along), 0))

    def fold_errors(self, subset: Subset) -> Floats:
        holdout, sample = self.holdout, self.design.sample
        assert holdout is not None
        weights = weights_of(sample)
        if isinstance(holdout.splits, Folds):
            lists = self._lists([subset])
            return np.array(
                [
                    self._measure(self.factors, lists, slice(s, s + 1)).held_out[0]
                    / weights[(holdout.splits.labels[r] == fold) & holdout.scored[r]].sum()
                    for s, (r, fold) in enumerate(holdout.folds, start=1)
                ]
            )
        b, root, *_ = self.solve(subset)
        chunk = self.design.chunk(subset=subset)
        x = np.column_stack([np.ones((sample.n, int(self.design.intercept))), chunk.x])
        rows = holdout.scored[0]
        leverage = weights[rows] * ((x[rows] @ root) ** 2).sum(axis=1)
        residuals = (target(chunk) - x @ b)[rows] / (1 - leverage)
        return np.asarray(residuals**2 * weights[rows] / weights[rows].mean())

    def least_squares(self) -> LeastSquares:
        f = self.factors
        x, y = f.train[0, :-1].T, f.train[0, -1]
        if self.design.sample.n > x.shape[1] + self.design.intercept + 1:
            # The factor is triangular: the intercept's row is now zero, and the last is y's own.
            rows = slice(int(self.design.intercept), x.shape[1] + self.design.intercept)
            x, y, rss = x[rows], y[rows], float(y[rows.stop] ** 2)
        else:
            rss = 0.0
        x.flags.writeable = y.flags.writeable = False
        return LeastSquares(x, y, rss, f.tolerance, self.rounding)

    def rows(self) -> Rows | None:
        if self.holdout is None or not self.design.sample.table.in_memory:
            return None
        z = augmented(self.design.chunk(), self.factors.means, self.design.intercept)
        at = int(self.design.intercept)
        constant = z[:, 0] / np.linalg.norm(z[:, 0]) if at else None
        x, y = z[:, at:-1] / self.factors.scale[:-1], z[:, -1].copy()
        return Rows(x, y, constant, self.holdout.splits, self.holdout.scored)


def solve(factors: Factors, columns: Ints, design: Design) -> Solution:
    """The fit to all rows. A column within the span of earlier ones gets the coefficient 0."""
    r = _square(factors.train[0][np.append(columns, -1)].T)
    kept = np.arange(len(columns))
    while len(weak := np.flatnonzero(np.abs(r.diagonal()[:-1]) <= factors.tolerance)):
        j = weak[0]
        kept, r = np.delete(kept, j), np.delete(r, j, axis=1)
        r[j:-1, j:] = _square(r[j:, j:])
        r = r[:-1]
    k, at = len(kept), int(design.intercept)
    solved = np.linalg.solve(r[:k, :k], np.column_stack([np.eye(k), r[:k, k]]))
    both = np.zeros((at + len(columns), at + k + 1))  # the root, then the coefficients
    both[at + kept, at:] = solved / factors.scale[columns[kept], None]
    if at:
        both[0] = -factors.means[columns] @ both[1:]
        both[0, 0] = design.sample.total_weight**-0.5
        both[0, -1] += factors.means[-1]
    return Solution(both[:, -1].copy(), both[:, :-1].copy(), float(r[k, k] ** 2))


def _moments(chunk: Chunk, b: Floats, at: int, precision: Any) -> Floats:
    """X'We, with the intercept's entry if `at`, and then e'We, for the residuals e."""
    x = chunk.x.astype(precision, copy=False)
    residuals = target(chunk) - x @ b[at:] - b[:at].sum()
    weighted = residuals if chunk.weights is None else residuals * chunk.weights
    return np.hstack([[weighted.sum()] * at, weighted @ x, weighted @ residuals])


def _square(z: Floats) -> Floats:
    """The square triangle of a QR factorisation."""
    r = np.zeros((z.shape[1], z.shape[1]))
    r[: min(z.shape)] = upper(z)
    return r
