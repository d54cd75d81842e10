"""The least-squares solver, making only the columns that each fit needs."""

from functools import cached_property

import numpy as np

from termwise.contracts import Ints, Subset
from termwise.contracts.solver import Ragged, Updater
from termwise.core.design.design import Design
from termwise.solvers.least_squares.reduction import Factors, reduce
from termwise.solvers.least_squares.solver import LeastSquaresSolver
from termwise.solvers.least_squares.wide_columns import ScaledColumns

WIDE = 500
"""ScaledColumns, past which a table with fewer rows is worth reading without updating it."""
MOST_JOINT = 100


def joint(design: Design) -> Ints:
    """The columns that may enter beside others: those of wider terms, products and margins."""
    terms = set(np.flatnonzero(np.diff(design.starts) > 1).tolist())
    for t, term in enumerate(design.terms):
        if term.needs:
            terms.update([t], *term.needs)
    return design.columns_of(tuple(sorted(terms)))


class WideSolver(LeastSquaresSolver):
    """Least squares. A table with far more columns than rows is read where it lies."""

    @cached_property
    def _columns(self) -> ScaledColumns | None:
        """None if the table is better reduced to a factor."""
        design = self.design
        wide = design.width > max(design.sample.n, WIDE) and design.sample.table.in_memory
        suits = wide and self.holdout is None and len(joint(design)) <= MOST_JOINT
        return ScaledColumns(design) if suits else None

    @cached_property
    def factors(self) -> Factors:
        if self._columns is None:
            return reduce(self.design, self.holdout)
        return self._columns.factors(np.arange(self.design.width))

    def _among(self, lists: Ragged) -> tuple[Factors, Ragged]:
        if self._columns is None:
            return super()._among(lists)
        used, places = np.unique(lists.items, return_inverse=True)
        return self._columns.factors(used), Ragged(places, lists.bounds)

    def _part(self, subset: Subset) -> tuple[Factors, Ints]:
        if self._columns is None:
            return super()._part(subset)
        columns = self.design.columns_of(subset)
        return self._columns.factors(columns), np.arange(len(columns))

    def updater(self) -> Updater:
        from termwise.solvers.least_squares.updater import LeastSquaresUpdater
        from termwise.solvers.least_squares.wide_updater import WideSplit

        if self._columns is None:
            return super().updater()
        return LeastSquaresUpdater([WideSplit(self._columns, joint(self.design))], self.design)
