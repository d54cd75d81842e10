"""Finds a table among a file's rows: below any title, and above any totals."""

import re
from statistics import median_high

import duckdb
import numpy as np

from termwise.contracts import Ints
from termwise.errors import TermwiseError, listing, warn
from termwise.tables.files.options import Reading
from termwise.tables.files.sheet import Sheet

HEAD = 50  # rows that are looked at for the header
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)


def header_and_rows(
    database: duckdb.DuckDBPyConnection, width: int, reading: Reading, delimiter: str | None = None
) -> tuple[list[str], Ints]:
    """The names in the header of the table `cells`, and the rows below it that hold data."""
    every = ", ".join(f"c{j}" for j in range(width))
    survey = database.sql(
        rf"select regexp_matches(concat({every}), '[^\s\pZ]') as filled, "
        f"list_count([{every}]) as length, hash([{every}]) as digest from cells"
    ).fetchnumpy()

    def cells(rows: Ints) -> list[list[str]]:
        query = f"select rowid, * from cells where rowid in ({', '.join(map(str, rows))})"
        found = sorted(database.execute(query).fetchall())
        return [[cell.strip() for cell in row[1:] if cell is not None] for row in found]

    if min(reading.skip or 0, reading.skip_last or 0) < 0:
        raise TermwiseError("skip= and skip_last= count rows, so they cannot be negative.")
    rows = np.flatnonzero(survey["filled"])
    rows = rows[reading.skip or 0 : max(len(rows) - (reading.skip_last or 0), 0)]
    if not len(rows):
        raise TermwiseError("The file is empty: it has no header.")
    head = cells(rows[:HEAD])
    titles = _titles(head) if reading.skip is None else 0
    names, top, rows = head[titles], rows[titles], rows[titles + 1 :]
    if (again := survey["digest"][rows] == survey["digest"][top]).any():
        warn(f"Rows that repeat the header were left out: {again.sum()}.")
        rows = rows[~again]
    if not len(rows):
        return names, rows
    if width == 1:  # here a row of one empty cell is a missing value
        return names, np.union1d(rows, top + np.flatnonzero(~survey["filled"][top : rows[-1]]))

    # A delimiter may end the header alone, or each row alone.
    while len(names) > survey["length"][rows[0]] and not names[-1]:
        names.pop()
    ends = cells(rows[[0, -1]])
    first, last = ends[0], ends[-1]
    if delimiter in (" ", "\t") and len(first) == len(names) + 1 and first[-1]:
        names.insert(0, "")  # R's write.table gives its row names no header
    length = len(names) + (first[len(names) :] == [""])
    ragged = survey["length"][rows] != length
    sheet = Sheet(database, names, rows)
    if length > len(names):
        ragged |= [bool(cell.strip()) for cell in sheet.text(len(names))]
    for k in np.flatnonzero(ragged)[:1]:
        row = cells(rows[k : k + 1])[0]
        raise TermwiseError(
            f"Row {k + 1} below the header has {len(row)} cells ({listing(row, 3)}), and the "
            f"header has {len(names)} ({listing(names, 3)}). Mend the file, or set delimiter=, "
            "skip= for rows above the header, or skip_last= for notes at the end."
        )
    _check_last(sheet, last, reading)
    return names, rows


def _titles(head: list[list[str]]) -> int:
    """How many rows stand above the header: those that fill at most half of a usual row.

    The first cell always counts, as the header leaves it empty above row numbers.
    """
    filled = [1 + sum(map(bool, row[1:])) for row in head]
    usual = median_high(filled)
    count = next(k for k, cells in enumerate(filled) if 2 * cells > usual)
    if count:
        titles = listing((" ".join(filter(None, row))[:60] for row in head[:count]), 3)
        warn(f"Rows above the header were passed over: {titles}. skip= sets how many.")
    return count


def _check_last(sheet: Sheet, last: list[str], reading: Reading) -> None:
    j, word = next(((j, cell) for j, cell in enumerate(last) if cell), (0, ""))
    if reading.skip_last is None and _TOTAL.fullmatch(word) and sheet.text(j).count(word) <= 1:
        raise TermwiseError(
            f"The last row starts with {word!r}. Set skip_last=1 if it sums the others, "
            "or skip_last=0 if it is data."
        )
