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


def is_wide(design: Design) -> bool:
    """Each term must be one column, with no margins."""
    if design.width <= max(design.sample.n, WIDE) or not design.sample.table.in_memory:
        return False
    return bool((np.diff(design.starts) == 1).all()) and not any(t.needs for t in design.terms)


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
        return self._columns.factors(self.design.columns_of(subset)), np.arange(len(subset))

    def walker(self) -> Walker:
        from termwise.engine.walker import LinearWalker
        from termwise.engine.wide.split import WideSplit

        return LinearWalker([WideSplit(self._columns)], self.design)
