"""Finds rows that are copies of others, as a bad join leaves them. A copy is no new evidence.

With few distinct values, independent rows repeat by chance. Those are not copies.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from termwise.contracts import Floats, Ints, Labels
from termwise.core.design.table import Column, Table

BEYOND_CHANCE = 10
"""Repeats must be this many times as common as chance would make them."""
FEWEST_DISTINCT = 20


def find_copies(
    table: Table, y: Floats, predictors: Sequence[str], frequencies: Floats | None
) -> Ints | None:
    """A code for each row, which its copies share. None if no row is a copy."""
    counts = np.ones(len(y)) if frequencies is None else frequencies
    counted = counts.max() > 1
    of_y, of_x = _mixed(np.zeros(len(y), np.uint64), y), np.zeros(len(y), np.uint64)
    for done, name in enumerate(predictors):
        # A column or two usually show that no row repeats.
        if done.bit_count() <= 1 and not counted and np.diff(np.sort(of_x + of_y)).all():
            return None
        of_x = _mixed(of_x + np.uint64(1), table[name])
    rows = _codes(of_x + of_y)
    if not predictors or rows.max() + 1 == counts.sum():
        return None
    columns = (_codes(_mixed(np.uint64(0), table[name])) for name in predictors)
    responses = _codes(of_y)
    copied = _response_marks_each_row(rows, responses, counts) or _too_varied_to_repeat(
        rows, responses, _codes(of_x), columns, counts
    )
    return rows if copied else None


def _response_marks_each_row(rows: Ints, responses: Ints, counts: Floats) -> bool:
    """A continuous response that ties only within whole rows, most of which are repeated."""
    sizes = np.bincount(rows, counts)
    continuous = len(sizes) >= FEWEST_DISTINCT and responses.max() + 1 >= 0.95 * len(sizes)
    return bool(continuous and np.median(sizes) > 1)


def _too_varied_to_repeat(
    rows: Ints, responses: Ints, patterns: Ints, columns: Iterable[Ints], counts: Floats
) -> bool:
    """Rows repeat far more than independent columns would, and are not mere replicates.

    Replicates share their predictors, but each has a response of its own.
    """
    same_y = _match(responses, counts)
    same_x, same_row = _match(patterns, counts), _match(rows, counts)
    if BEYOND_CHANCE * (same_x - same_row) > (1 - same_y) * same_x:
        return False
    by_chance = same_y * np.prod([_match(codes, counts) for codes in columns])
    return bool(same_row > BEYOND_CHANCE * by_chance and by_chance * counts.sum() < 0.1)


def _match(codes: Ints, counts: Floats) -> float:
    """The chance that two different cases have the same code."""
    sizes, total = np.bincount(codes, counts), counts.sum()
    return float(sizes @ (sizes - 1) / (total * (total - 1)))


def _mixed(digest: NDArray[np.uint64] | np.uint64, column: Column) -> NDArray[np.uint64]:
    """A hash of each row, with one more column in it."""
    values = column.codes if isinstance(column, Labels) else column
    mixed = (digest ^ (values.astype(float) + 0.0).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray((mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93))


def _codes(digest: NDArray[np.uint64]) -> Ints:
    return np.unique(digest, return_inverse=True)[1]
