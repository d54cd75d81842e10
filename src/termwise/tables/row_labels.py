"""Columns that only name or number the rows. `.` leaves them out, however the table arrived."""

import re
from collections.abc import Collection

import numpy as np

from termwise.core.design.table import Column, Table
from termwise.core.formula.terms import Formula
from termwise.errors import warn

UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.\d+|__index_level_\d+__")
"""What pandas, R and Arrow call an index that had no name."""
_ID = re.compile(r"#|id|row[ _.]?(id|names?|no|num|number)", re.IGNORECASE)
_COUNTER = re.compile(r"X|(?i:index|no\.?|nr\.?|obs|row)")  # these may name a measurement too
_ANY = re.compile(f"{UNNAMED.pattern}|(?i:{_ID.pattern})|{_COUNTER.pattern}")


def row_labels(
    formula: Formula, table: Table, index: Collection[str], named: Collection[str]
) -> dict[str, str]:
    """A note for each that `.` brought in and no option `named`. `index` is what pandas stored."""
    offered = [name for name in formula.predictors if name in formula.dotted and name not in named]
    facts = {name: "is the index of a pandas frame" for name in index if name in offered}
    for name in filter(_ANY.fullmatch, offered):
        if UNNAMED.fullmatch(name):
            facts[name] = "has no name of its own, like an index,"
        elif len(formula.predictors) > 1 and _numbers_rows(name, table[name]):
            facts[name] = "numbers the rows"
    remedy = "Name it to use it."
    return {
        name: f"Column {name!r} {fact} and was left out. {remedy}" for name, fact in facts.items()
    }


def warn_of_counter(name: str, column: Column) -> None:
    """A column that counts up under a name of its own, such as week, may be a trend."""
    if _counts_up(column) and not _ANY.fullmatch(name):
        warn(f"Column {name!r} counts up like row numbers, and '.' takes it in.")


def _counts_up(column: Column) -> bool:
    if not _is_numeric(column):
        return False
    values = np.asarray(column)
    return values[0] in (0, 1) and np.array_equal(values, values[0] + np.arange(len(values)))


def _numbers_rows(name: str, column: Column) -> bool:
    """An ID is still one after the rows are filtered or shuffled."""
    if not _ID.fullmatch(name) or not _is_numeric(column):
        return _counts_up(column)
    values = np.sort(np.asarray(column))
    return bool((values == np.floor(values)).all() and np.diff(values).all())


def _is_numeric(column: Column) -> bool:
    return isinstance(column, np.ndarray) and column.dtype.kind == "f" and len(column) >= 3
