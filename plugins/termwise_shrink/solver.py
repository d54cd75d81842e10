"""A model with fewer terms is the nearest to the full fit that they allow.

With m the full fit and Λ its penalty, the coefficients minimise (b - m)'(X'WX + Λ/3)(b - m), with
those of the other components held at 0. That is least squares, so any search can solve it.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from termwise.contracts import (
    Estimates,
    Floats,
    Ints,
    Measures,
    Solution,
    Solver,
    Steps,
    Subset,
    TermwiseError,
)
from termwise_shrink.components import Components
from termwise_shrink.posterior import Posterior, Rows, fixed, learned, residual

RESTRAINT = 1 / 3
"""The share of the penalty that holds a term back from standing in for those that are left out."""
MOST_COLUMNS = 6000


class ShrinkSolver(Solver):
    """Penalised fits for any smooth family. It is made from the family's own solver."""

    updates = has_bounds = penalises = True

    def __init__(self, base: Solver, penalty: float | None = None, seed: int = 0) -> None:
        super().__init__(base.design, base.family)
        if base.holdout is not None:
            raise TermwiseError(
                "shrink= learns its penalties from all the rows, so the criterion cannot hold any "
                "out. Leave out criterion=, and use nested=True or assess for held-out error."
            )
        width = len(base.design.columns_of(tuple(range(len(base.design.terms)))))
        if width > MOST_COLUMNS:
            raise TermwiseError(
                f"shrink= fits all {width:,} candidate columns at once, and the limit is "
                f'{MOST_COLUMNS:,}. Offer fewer terms, or use search="lasso" without shrink=.'
            )
        self._base, self._penalty, self._seed, self.scale = base, penalty, seed, base.scale
        self.notes = (
            "These figures, and any proof, judge a model by its distance from the full shrunk fit.",
        )

    @cached_property
    def components(self) -> Components:
        return Components(self.design, scaled=self._penalty is None)

    @cached_property
    def _rows(self) -> Rows:
        return Rows(self._base, self.components)

    @cached_property
    @np.errstate(over="ignore", invalid="ignore")
    def full(self) -> Posterior:
        if self._penalty is None:
            return learned(self._rows, self._seed)
        return fixed(self._rows, self._penalty)

    @cached_property
    def edf(self) -> Floats:
        """Each column's share of the full fit's effective df."""
        full = self.full
        factor = _inverse_factor(full.working.gram + np.diag(full.penalty))
        return np.asarray(1 - full.penalty * (factor**2).sum(axis=1)).clip(0)

    @cached_property
    def distances(self) -> Floats:
        """The cross-products of the least-squares problem, with the full fit as its last column."""
        full = self.full
        share = 1.0 if self._penalty else RESTRAINT  # so that a fixed penalty gives its own optimum
        metric = full.working.gram + np.diag(share * full.penalty)
        metric[np.diag_indices_from(metric)] *= 1 + 1e-11
        towards = metric @ full.mean
        return np.block([[metric, towards[:, None]], [towards, full.mean @ towards]])

    @cached_property
    def null_deviance(self) -> float:
        return self._base.deviance_at(self._rows.start)

    @cached_property
    def rounding(self) -> float:
        return max(1e-11 * self.null_deviance, 1e-280)

    def loglik(self, deviance: Floats, scale: float = 1.0) -> Floats:
        return self._base.loglik(deviance, scale)

    def deviance_at(self, eta: Floats) -> float:
        return self._base.deviance_at(eta)

    def derivatives_at(self, eta: Floats) -> tuple[Floats, Floats]:
        return self._base.derivatives_at(eta)

    def columns_of(self, subset: Subset) -> Ints:
        columns = {j for t in subset for j in self.components.columns_of(t)}
        return np.array(sorted(columns), dtype=np.intp)

    def measures(self, lost: Floats, columns: Floats, edf: Floats) -> Measures:
        """A model's deviance is the full fit's, plus the distance from it."""
        at, deviance = self.design.intercept, self.full.deviance + np.maximum(lost, 0)
        return Measures(deviance, at + columns.astype(np.intp), np.zeros(len(lost)), at + edf)

    def measure(self, subsets: Sequence[Subset]) -> Measures:
        found = np.empty((3, len(subsets)))
        for i, columns in enumerate(map(self.columns_of, subsets)):
            found[:, i] = self._nearest(columns)[1], len(columns), self.edf[columns].sum()
        return self.measures(*found)

    def measure_union(self) -> Measures:
        edf = np.array([self.edf.sum()])
        return self.measures(np.zeros(1), np.round(edf), edf)

    def ranks(self, subsets: Sequence[Subset]) -> Ints:
        return np.array([len(self.columns_of(subset)) for subset in subsets], dtype=np.intp)

    def updater(self) -> "Sweeper":
        return Sweeper(self)

    def _nearest(self, columns: Ints) -> tuple[Floats, float]:
        """The coefficients of these columns, and their distance from the full fit."""
        table = self.distances
        b = np.linalg.solve(table[np.ix_(columns, columns)], table[columns, -1])
        return b, float(table[-1, -1] - table[columns, -1] @ b)

    def solve(self, subset: Subset) -> Solution:
        full, columns, at = self.full, self.columns_of(subset), int(self.design.intercept)
        working, b = full.working, np.zeros(len(full.mean))
        b[columns] = self._nearest(columns)[0]
        gram, ridge = working.gram[np.ix_(columns, columns)], full.penalty[columns]
        factor = _inverse_factor(gram + np.diag(ridge))
        edf = float(len(columns) - ridge @ (factor**2).sum(axis=1))
        level, deviance = working.level - float(working.means @ b), residual(working, b)
        if not self._rows.linear:
            eta = self._rows.eta(level, b)
            shift = self._rows.shift(eta)
            level, deviance = level + shift, self._base.deviance_at(eta + shift)
        dispersion = self._dispersion(deviance, edf + at)

        both = np.zeros((len(b), 1 + len(columns)))  # the coefficients, then their factor
        both[:, 0], both[columns, 1:] = b, factor
        in_terms = self.components.in_terms(subset, both)
        if not at:
            return Solution(in_terms[:, 0], in_terms[:, 1:], deviance, edf, dispersion)
        constant = -self.components.means[self.design.columns_of(subset)] @ in_terms
        constant += np.append(level, -working.means[columns] @ factor)
        # What the terms left out might do is as uncertain as ever. On average over the rows, it
        # is their share of the posterior's variance, and the distance from the full fit.
        gone = b - full.mean
        doubt = max(self.edf.sum() - edf, 0) + gone @ working.gram @ gone / dispersion
        spread = np.zeros(1 + len(in_terms))
        spread[0] = np.sqrt((1 + doubt) / working.information)
        whole = np.vstack([constant, in_terms])
        return Solution(
            whole[:, 0], np.column_stack([spread, whole[:, 1:]]), deviance, at + edf, dispersion
        )

    def _dispersion(self, deviance: float, edf: float) -> float:
        if self._penalty is None:
            return self.full.dispersion
        if not self.family.extra_parameters:
            return 1 / self.scale
        return max(deviance, self.rounding) / max(self.design.sample.n_cases - edf, 1)


def _inverse_factor(precision: Floats) -> Floats:
    """W, with WW' the inverse."""
    from scipy.linalg import lapack

    if not len(precision):
        return precision
    lower = np.linalg.cholesky(precision + np.diag(1e-12 * precision.diagonal()))
    return np.asarray(lapack.dtrtri(lower.T, lower=False)[0])


class Sweeper:
    """Scores a cursor's steps by the sweep operator."""

    def __init__(self, solver: ShrinkSolver) -> None:
        self._solver, self._table = solver, solver.distances.copy()
        self._inside = np.zeros(len(self._table) - 1, dtype=bool)
        self._terms: Subset = ()
        self._columns = [solver.components.columns_of(t) for t in range(len(solver.design.terms))]

    def change(self, add: Subset, drop: Subset) -> Measures:
        from termwise_shrink.kernels import toggle

        self._terms = tuple({*self._terms}.difference(drop).union(add))
        wanted = np.zeros(len(self._inside), dtype=bool)
        wanted[self._solver.columns_of(self._terms)] = True
        toggle(self._table, self._inside, np.flatnonzero(wanted != self._inside))
        return self._measures(np.array([[self._table[-1, -1]], [0], [0]]))

    def neighbours(self, steps: Steps) -> Measures:
        from termwise_shrink.kernels import neighbours

        lists = [*self._columns, []]  # the last is for a step that adds or drops nothing
        add, drop = steps.add % len(lists), steps.drop % len(lists)
        for term, bundle in steps.margins.items():
            lists[term] = [j for t in bundle for j in self._columns[t]]
        bounds = np.cumsum([0, *map(len, lists)])
        items = np.fromiter(chain.from_iterable(lists), np.intp, bounds[-1])
        out = np.zeros((3, len(add)))
        neighbours(self._table, self._inside, self._solver.edf, items, bounds, add, drop, out)
        return self._measures(out)

    def estimates(self, steps: Steps, always: bool = False) -> Estimates | None:
        return None

    def _measures(self, changes: Floats) -> Measures:
        lost, columns, edf = changes
        held = self._solver.edf[self._inside]
        return self._solver.measures(lost, len(held) + columns, held.sum() + edf)
