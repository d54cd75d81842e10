"""Rows that a search never saw: set aside before it, or checked against those that it did see."""

from collections import Counter
from typing import NamedTuple, cast

import numpy as np
from attrs import evolve

from termwise.contracts import Criterion, Floats, Ints, Labels
from termwise.core.design.sample import Data
from termwise.core.design.table import Table
from termwise.core.plugins import defaults, registry
from termwise.core.syntax import Call
from termwise.errors import TermwiseError, check_share, listing
from termwise.studies.folds import split
from termwise.studies.procedure import Procedure

DIGITS = 1e10
"""Rows are compared to about ten digits, so that a trip through a text file does not hide them."""


class HeldRows(NamedTuple):
    rows: Ints
    """Their positions in the caller's table."""
    data: Data


def set_aside(procedure: Procedure, share: float) -> tuple[Procedure, HeldRows]:
    """The procedure on the other rows, and those held: whole groups, or the latest in time."""
    check_share("holdout", share, 0.3)
    request = procedure.request
    sample = request.draw(request.data)
    cut = cast(Criterion, registry.build("criterion", Call(defaults.HOLDOUT, (share,))))
    splitting = split(request, sample, cut)
    pieces, train, test = splitting.sample, splitting.train(0), splitting.test(0)
    rows = procedure.rows_of(pieces, test)
    held = HeldRows(rows, procedure.counting(pieces, test).request.data.take(rows))
    left_out = {**sample.left_out, "the holdout": int(pieces.counts[test].sum())}
    rest = procedure.counting(pieces, train)
    return evolve(rest, rows=procedure.rows_of(pieces, train), left_out=left_out), held


def refuse_seen(fresh: Table, seen: Table) -> None:
    """Refuse rows that equal the search's in every shared column, unless chance explains them.

    With few distinct values, honest new rows repeat old ones. They do so about as often as old rows
    repeat one another, and at least as often as independent columns would make them.
    """
    names = [name for name in seen.names if name in fresh.columns]
    codes = np.column_stack([_codes(seen, fresh, name) for name in names])
    rows = np.unique(codes, axis=0, return_inverse=True)[1].ravel()
    old, new, n = rows[: len(seen)], rows[len(seen) :], len(seen)
    again = np.flatnonzero(np.isin(new, old))
    by_column = [(np.bincount(c) @ (np.bincount(c) - 1) + 1) / n**2 for c in codes[:n].T]
    chance = max(float(np.mean(np.bincount(old)[old] > 1)), n * float(np.prod(by_column)))
    expected = len(new) * chance
    whole = Counter(old.tolist()) == Counter(new.tolist())
    if whole or len(again) > 2 * expected + 6 * np.sqrt(expected):
        raise TermwiseError(
            f"The search saw {len(again)} of these {len(new)} rows (row {listing(again.tolist())}, "
            "counting from 0), so tests on them would be too kind. Give rows that it never saw, "
            "or set some aside with select(..., holdout=0.3)."
        )


def shared_groups(fresh: Table, seen: Table, name: str) -> int:
    """How many of the fresh rows' groups the search saw."""
    codes = _codes(seen, fresh, name)
    return len(np.intersect1d(codes[: len(seen)], codes[len(seen) :]))


def _codes(first: Table, second: Table, name: str) -> Ints:
    """A column of both tables, end to end, with one code for each value."""
    tables = (first, second)
    if first.kind(name) == second.kind(name) == "number":
        values = np.concatenate([_rounded(table.numbers(name)) for table in tables])
    else:
        values = np.concatenate([_text(table.labels(name)) for table in tables])
    return np.unique(values, return_inverse=True)[1]


def _rounded(x: Floats) -> Floats:
    fraction, exponent = np.frexp(x)
    return np.where(x == np.round(x), x, np.ldexp(np.round(fraction * DIGITS) / DIGITS, exponent))


def _text(column: Labels) -> Floats:
    return np.array([*column.levels, ""])[column.codes]
