"""Named columns in the three forms that termwise works with: numbers, dates and labels."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from termwise.contracts import Bools, Floats, Ints, Kind, Labels
from termwise.errors import TermwiseError, listing, unknown

Column = NDArray[Any] | Labels
"""Floats, datetime64[us] or labels. A missing value is NaN, NaT or the code -1."""

T = TypeVar("T")
TaskFor = Callable[[slice], Callable[["Table"], T]]
"""Given the rows that a part of a table holds, the function to run on that part."""

LARGEST = 1e100  # squares and their sums must stay finite


class Categories(Labels):
    """Labels that the caller declared to be categories, whatever they look like."""


class Table:
    """Read-only columns of one length.

    A column given as an integer is that column of `matrix`, so that a wide or a tall array is
    neither split nor copied.
    """

    in_memory = True
    index: Collection[str] = ()
    """The columns that hold what was the index of a pandas frame."""

    def __init__(
        self,
        columns: Mapping[str, Column | int],
        n: int,
        matrix: Floats | None = None,
        zones: Mapping[str, str] | None = None,
    ) -> None:
        self.columns, self.n = columns, n
        self.zones = {} if zones is None else zones
        """The time zone of each column that came with one."""
        self.matrix = np.empty((n, 0)) if matrix is None else matrix

    def __len__(self) -> int:
        return self.n

    def __getitem__(self, name: str) -> Column:
        if name not in self.columns:
            raise unknown("column", name, self.columns)
        column = self.columns[name]
        return self.matrix[:, column] if isinstance(column, int) else column

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def only(self, names: Collection[str]) -> "Table":
        return Table({name: self.columns[name] for name in names}, self.n, self.matrix, self.zones)

    def with_columns(self, columns: Mapping[str, Column]) -> "Table":
        return Table({**self.columns, **columns}, self.n, self.matrix, self.zones)

    def in_zones(self, zones: Mapping[str, str]) -> "Table":
        """Any times that are yet to be read will be read by the clocks of these zones."""
        return self

    def load(self, names: Collection[str]) -> "Table":
        """A table in memory that has at least these columns."""
        return self

    def scan(self, task_for: TaskFor[T], names: Collection[str]) -> Iterator[T]:
        """The answer of each part, which has at least these columns. In memory there is one."""
        yield task_for(slice(0, self.n))(self)

    def take(self, rows: Any) -> "Table":
        """The rows that a slice, a mask or an array of positions picks."""
        if isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all():
            return self
        if isinstance(rows, slice) and rows.indices(self.n) == (0, self.n, 1):
            return self
        matrix = self.matrix[rows]
        columns = {k: v if isinstance(v, int) else v[rows] for k, v in self.columns.items()}
        return Table(columns, len(matrix), matrix, self.zones)

    def repeated(self, rows: Ints) -> "Table":
        """As `take`, but a column is made only when it is read."""
        return Table(_Repeated(self, rows), len(rows), zones=self.zones)

    def kind(self, name: str) -> Kind:
        if isinstance(self.columns.get(name), int):
            return "number"
        column = self[name]
        if isinstance(column, Labels):
            return "labels"
        return "date" if column.dtype.kind == "M" else "number"

    def numbers(self, name: str, kind: Kind = "number") -> Floats:
        """A column that must be of the given kind, as floats. Dates are days since 1970."""
        column = self[name]
        if isinstance(column, Labels) and kind != "date" and are_padded(column.levels):
            return np.array([*map(float, column.levels), np.nan])[column.codes]
        if isinstance(column, Labels):
            words = non_numbers(column) or used_levels(column)
            wanted = "dates" if kind == "date" else "numbers"
            raise TermwiseError(
                f"Column {name!r} holds text ({listing(words, 3)}) where {wanted} are needed. "
                f"Convert it to {wanted}, with a missing value wherever there is none."
            )
        if self.kind(name) != kind:
            raise TermwiseError(
                f"Column {name!r} holds {self.kind(name)}s where {kind}s are needed. Convert it."
            )
        if kind == "date":
            days: Floats = (column - np.datetime64(0, "us")) / np.timedelta64(1, "D")
            return days
        return column

    def labels(self, name: str) -> Labels:
        """Any column as categories. Numbers and dates keep their order."""
        column = self[name]
        if isinstance(column, Labels):
            return column
        known = ~is_missing(column)
        values, inverse = np.unique(column[known], return_inverse=True)
        codes = np.full(self.n, -1)
        codes[known] = inverse
        if column.dtype.kind == "M":
            return Labels(codes, tuple(np.datetime_as_string(values, unit="auto").tolist()))
        refuse_rounded(values, f"Column {name!r}")
        return Labels(codes, tuple(map(level_name, values.tolist())))

    def lacking(self, names: Iterable[str]) -> Bools:
        """The rows without a value in any of these columns. An infinite value is refused."""
        out = np.zeros(self.n, dtype=bool)
        for name in names:
            at = self.columns.get(name)
            if isinstance(at, int) and self._clean[at]:
                continue
            column = self[name]
            out |= is_missing(column)
            if self.kind(name) == "number":
                refuse_infinite(self.numbers(name), f"Column {name!r}")
        return out

    @cached_property
    def _clean(self) -> list[bool]:
        """Which columns of the matrix are finite throughout, in one pass."""
        with np.errstate(all="ignore"):
            return list((np.abs(np.ones(self.n) @ self.matrix) < LARGEST).tolist())


class _Repeated(Mapping[str, Column]):
    def __init__(self, table: Table, rows: Ints) -> None:
        self.table, self.rows = table, rows

    def __getitem__(self, name: str) -> Column:
        return self.table[name][self.rows]

    def __contains__(self, name: object) -> bool:
        return name in self.table.columns

    def __iter__(self) -> Iterator[str]:
        return iter(self.table.columns)

    def __len__(self) -> int:
        return len(self.table.columns)


def is_missing(column: Column) -> Bools:
    return column.codes < 0 if isinstance(column, Labels) else np.isnan(column)


def refuse_infinite(values: Floats, what: str) -> None:
    huge = np.abs(values) > LARGEST
    if huge.any():
        row = int(huge.argmax())
        size = "an infinite value" if np.isinf(values[row]) else f"a value beyond {LARGEST:g}"
        raise TermwiseError(
            f"{what} has {size} in row {row} (counting from 0). Mend it, or make it missing."
        )


def refuse_rounded(codes: Floats, what: str) -> None:
    """Long integers, such as 64-bit IDs, are rounded as floats, which would merge some of them."""
    if ((np.abs(codes) >= 2.0**53) & (np.abs(codes) <= 2.0**64)).any():
        raise TermwiseError(
            f"{what} has numbers too long to tell apart as categories. Convert it to text."
        )


def level_name(value: object) -> str:
    """The same name for 4 and 4.0, and for True and 1."""
    if isinstance(value, int | float) and float(value).is_integer() and abs(value) < 1e16:
        return str(int(value))
    return str(value)


def are_padded(texts: Collection[str]) -> bool:
    """Whether these are digits with some leading zeros: codes, unless numbers are asked for."""
    digits = all(text.isascii() and text.isdigit() for text in texts)
    return digits and any(len(text) > 1 and text[0] == "0" for text in texts)


def used_levels(column: Labels) -> list[str]:
    counts = np.bincount(column.codes + 1, minlength=len(column.levels) + 1)[1:]
    return [level for level, count in zip(column.levels, counts, strict=True) if count]


def needs_memory(what: str) -> TermwiseError:
    return TermwiseError(f"{what} needs all rows at once. Read the table into memory first.")


def non_numbers(column: Labels) -> list[str]:
    """The levels in use that do not read as a number, with or without separators and units."""
    marks = str.maketrans("", "", ",' \u00a0\u202f$€£%")
    words = []
    for level in used_levels(column):
        try:
            float(level.translate(marks).replace(".", "", max(level.count(".") - 1, 0)))
        except ValueError:
            words.append(level)
    return words
