"""Columns of labels: how they are coded, and the order of their levels."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from itertools import pairwise
from typing import Any

import numpy as np

from termwise.contracts import Labels
from termwise.core.design.table import Categories, level_name
from termwise.tables.marks import is_absent


def labels_of(values: Sequence[Any], order: Sequence[Any] | None = None) -> Labels:
    """With an `order` of levels they are declared categories. Otherwise the levels are sorted."""
    kind = Labels if order is None else Categories
    if order is None:
        order = sorted(value for value in set(values) if not is_absent(value))
    code = {value: j for j, value in enumerate(order)}
    codes = np.fromiter((code.get(value, -1) for value in values), np.intp, len(values))
    return kind(codes, tuple(map(level_name, order)))


def recoded(column: Labels, levels: Sequence[str]) -> Labels:
    """The same labels, with these levels. Any other becomes missing."""
    code = {level: j for j, level in enumerate(levels)}
    places: Any = np.array([*(code.get(level, -1) for level in column.levels), -1], dtype=np.int32)
    return type(column)(places[column.codes], tuple(levels))


def joined(pieces: Sequence[Labels]) -> Labels:
    """One column from its parts, each of which has its own levels."""
    orders = {piece.levels for piece in pieces}
    declared = any(isinstance(piece, Categories) for piece in pieces)
    if len(orders) == 1:
        levels = orders.pop()
    else:
        levels = _merged(orders) if declared else tuple(sorted(set().union(*orders)))
    codes = np.concatenate([recoded(piece, levels).codes for piece in pieces])
    return (Categories if declared else Labels)(codes, levels)


def _merged(orders: Collection[tuple[str, ...]]) -> tuple[str, ...]:
    """An order that agrees with each part's. Levels are sorted where those leave it open."""
    levels = sorted(set().union(*orders))
    with suppress(ValueError):  # categories of numbers sort by value
        levels = sorted(levels, key=float)
    rank = {level: j for j, level in enumerate(levels)}
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(rank.values(), ()))
    for before, after in (pair for order in orders for pair in pairwise(order)):
        sorter.add(rank[after], rank[before])
    try:
        sorter.prepare()
    except CycleError:  # the parts list their levels as they met them
        return tuple(levels)
    ready: list[int] = []
    merged = []
    while sorter.is_active():
        for j in sorter.get_ready():
            heappush(ready, j)
        first = heappop(ready)
        sorter.done(first)
        merged.append(levels[first])
    return tuple(merged)


class CategoryArray(np.ndarray[Any, Any]):
    """An array of text that remembers that it holds categories, and their order."""

    levels: tuple[str, ...] = ()

    @classmethod
    def of(cls, column: Labels) -> "CategoryArray":
        return cls._with(np.array([*column.levels, None], object)[column.codes], column.levels)

    @classmethod
    def _with(cls, values: Any, levels: tuple[str, ...]) -> "CategoryArray":
        array: CategoryArray = values.view(cls)
        array.levels = levels
        return array

    def __array_finalize__(self, source: Any) -> None:
        self.levels = getattr(source, "levels", ())

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What is computed from it, such as a comparison, is a plain array."""
        return array[()] if return_scalar else np.asarray(array)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._with, (np.asarray(self), self.levels)

    def labels(self) -> Labels:
        """Any value that was put in later follows the declared levels."""
        values = [None if is_absent(value) else level_name(value) for value in self.tolist()]
        return labels_of(values, list(dict.fromkeys([*self.levels, *labels_of(values).levels])))
