"""Decides whether the rows that lack a predictor can be left out without harm."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from termwise.contracts import Bools, Floats
from termwise.core.design.table import Table
from termwise.errors import TermwiseError

MOST_DROPPED = 0.1
LEVEL = 0.02
"""The chance that lacking which fell at random are taken to matter."""


def must_keep(
    table: Table, predictors: Sequence[str], usable: Bools, y: Floats, counts: Floats
) -> bool:
    """Whether the rows with gaps are many, or their response differs from that of the others.

    `y` and `counts` have an entry for each usable row.
    """
    lacking = {name: rows for name in predictors if (rows := table.lacking([name])[usable]).any()}
    for name, rows in lacking.items():
        if rows.all():
            raise TermwiseError(f"Column {name!r} is missing in every row. Leave it out.")
    anywhere = np.logical_or.reduce(list(lacking.values()))
    if counts @ anywhere > MOST_DROPPED * counts.sum():
        return True
    # Two columns' gaps may pull opposite ways, so each is tested too, with half the level in all.
    tests = [
        (anywhere, LEVEL / 2),
        *((rows, LEVEL / 2 / len(lacking)) for rows in lacking.values()),
    ]
    return any(_differs(rows, y, counts, level) for rows, level in tests)


def _differs(rows: Bools, y: Floats, counts: Floats, level: float) -> bool:
    """Whether the mean response of these rows is further from that of all than chance allows."""
    total, size = counts.sum(), counts @ rows
    centred = y - counts @ y / total
    variance = counts @ centred**2 / total * size * (1 - size / total)
    return bool(
        abs(counts[rows] @ centred[rows]) > -NormalDist().inv_cdf(level / 2) * variance**0.5
    )
