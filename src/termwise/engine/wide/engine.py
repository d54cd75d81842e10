"""The least-squares engine, making only the columns that each fit needs."""

from functools import cached_property

import numpy as np

from termwise.contracts import Ints, Subset
from termwise.design.design import Design
from termwise.engine.base import Ragged, Walker
from termwise.engine.linear import LinearEngine
from termwise.engine.reduction import Factors
from termwise.engine.wide.columns import Columns

WIDE = 500
"""Columns, past which a table with fewer rows is worth reading without updating it."""
MOST_JOINT = 100


def least_squares_engine(design: Design) -> LinearEngine:
    wide = design.width > max(design.sample.n, WIDE) and design.sample.table.in_memory
    return WideEngine(design) if wide and len(joint(design)) <= MOST_JOINT else LinearEngine(design)


def joint(design: Design) -> Ints:
    """The columns that may enter beside others: those of wider terms, products and margins."""
    terms = set(np.flatnonzero(np.diff(design.starts) > 1).tolist())
    for t, term in enumerate(design.terms):
        if term.needs:
            terms.update([t], *term.needs)
    return design.columns_of(tuple(sorted(terms)))


class WideEngine(LinearEngine):
    @cached_property
    def _columns(self) -> Columns:
        return Columns(self.design)

    @cached_property
    def factors(self) -> Factors:
        return self._columns.factors(np.arange(self.design.width))

    def _among(self, lists: Ragged) -> tuple[Factors, Ragged]:
        used, places = np.unique(lists.items, return_inverse=True)
        return self._columns.factors(used), Ragged(places, lists.bounds)

    def _part(self, subset: Subset) -> tuple[Factors, Ints]:
        columns = self.design.columns_of(subset)
        return self._columns.factors(columns), np.arange(len(columns))

    def walker(self) -> Walker:
        from termwise.engine.walker import LinearWalker
        from termwise.engine.wide.split import WideSplit

        return LinearWalker([WideSplit(self._columns, joint(self.design))], self.design)
