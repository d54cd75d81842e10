"""A file's columns as a table. Each is converted on first use, so an unused one does no harm."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from termwise.cli.cells import Notation, decimal_mark
from termwise.cli.options import Reading
from termwise.cli.sheet import Sheet
from termwise.core.design.encoders import Encoder
from termwise.core.design.table import Column, Table, level_name
from termwise.core.formula.parts import Part
from termwise.core.formula.terms import read_formula
from termwise.core.syntax import names_in, parse_formula
from termwise.errors import TermwiseError, unknown, warn
from termwise.tables.series import read_column
from termwise.tables.zones import local_clock

SAMPLE = 20_000  # cells, about, that are looked at for the decimal mark

_UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.\d+|__index_level_\d+__")
_COUNTER = re.compile(r"X|(?i:#|id|index|no\.?|nr\.?|obs|row[ _.]?(id|names?|no|num|number)?)")
_NUMERIC = re.compile(r"u?(tiny|small|big|huge)int|u?integer|float|double|decimal|boolean")


class FileColumns(Mapping[str, Column]):
    def __init__(self, sheet: Sheet, reading: Reading) -> None:
        self.sheet, self.reading = sheet, reading
        self._at = {name: j for j, name in enumerate(sheet.names) if not _UNNAMED.fullmatch(name)}
        self._counts = Counter(sheet.names)
        self._categorical: set[str] = set()
        self._made: dict[str, Column] = {}
        self.zones: dict[str, str] = {}
        self.read_as: dict[str, str] = {}
        """From a header's name to the same in the letter case that was asked for."""

    def __iter__(self) -> Iterator[str]:
        return iter(self._at)

    def __len__(self) -> int:
        return len(self._at)

    def __contains__(self, name: object) -> bool:
        return name in self._at

    def __getitem__(self, name: str) -> Column:
        if self._counts[self.sheet.names[self._at[name]]] > 1:
            raise TermwiseError(f"More than one column is called {name!r}. Rename them.")
        if name not in self._made:
            self._made[name] = self._unmarked(self._convert(name, self._at[name]))
        return self._made[name]

    @cached_property
    def notation(self) -> Notation:
        sheet, decimal = self.sheet, self.reading.decimal
        if decimal is None and sheet.delimiter and len(sheet.rows):
            last = sheet.rows[: SAMPLE // len(sheet.names) + 10][-1]
            rows = sheet.database.sql(f"from cells where rowid between {sheet.rows[0]} and {last}")
            found = decimal_mark({cell for row in rows.fetchall() for cell in row if cell})
            return Notation(
                self.reading,
                found,
                "" if found else ",." if sheet.delimiter == ";" else ",",
                self.zones,
            )
        return Notation(self.reading, decimal, "" if decimal else ",", self.zones)

    def _convert(self, name: str, j: int) -> Column:
        kind = self.sheet.types[j] if self.sheet.types and name not in self.reading.text else None
        if kind and _NUMERIC.fullmatch(kind):
            return np.asarray(self.sheet.fetch(j, "double").filled(np.nan))
        if kind and kind.startswith(("date", "timestamp")):
            times = self.sheet.fetch(j, "timestamp").filled(np.datetime64("NaT"))
            if "time zone" in kind:  # DuckDB gives these in UTC
                times = local_clock(times, self.zones.setdefault(name, "UTC"))
            return read_column(times, name)
        if kind == "interval":
            return read_column(self.sheet.fetch(j, kind).filled(np.timedelta64("NaT")), name)
        if kind and not (self.reading.decimal or self.reading.date_format):  # declared as text
            absent = {"", *self.reading.na}
            return read_column([None if c in absent else c for c in self.sheet.text(j)], name)
        return self.notation.column(name, self.sheet, j, name in self._categorical)

    def _unmarked(self, column: Column) -> Column:
        """`--na -999` also means -999.0."""
        marks = [float(mark) for mark in self.reading.na if re.fullmatch(r"-?\d+(\.\d*)?", mark)]
        if marks and isinstance(column, np.ndarray) and column.dtype.kind == "f":
            return np.where(np.isin(column, marks), np.nan, column)
        return column

    def _expect(self, names: Iterable[str]) -> None:
        """A name that the header lacks finds the one column that has it in another letter case."""
        wanted, spellings = dict.fromkeys([*names, *self.reading.text]), defaultdict(list)
        for own in self._at:
            spellings[own.casefold()].append(own)
        for name in (name for name in wanted if name not in self._at):
            alike = spellings[name.casefold()]
            if len(alike) == 1 and alike[0] not in wanted:
                self.read_as[alike[0]] = name
                warn(f"Column {alike[0]!r} was read as {name!r}.")
            elif name in self.reading.text:
                raise unknown("column", name, self._at, " in --text")
        self._at = {self.read_as.get(own, own): j for own, j in self._at.items()}

    def _table(self, parts: Iterable[Part], labels: Collection[str] = ()) -> Table:
        """For a model with these parts, and other columns that may hold any `labels`."""
        self._categorical = {*labels, *_as_labels(parts)}
        return Table(self, len(self.sheet.rows), zones=self.zones)

    def table_to_predict(self, encoders: Sequence[Encoder]) -> Table:
        """A file may have only those of a model's levels that look like numbers, such as 01."""
        self._expect(name for encoder in encoders for name in encoder.part.variables)
        leaves = (leaf for encoder in encoders for leaf in encoder.leaves())
        self.zones.update({leaf.part.variables[0]: leaf.zone for leaf in leaves if leaf.zone})
        table = self._table(encoder.part for encoder in encoders)
        for encoder in encoders:
            for name in _as_labels([encoder.part]):
                if name not in self or table.kind(name) != "number":
                    continue
                cells = [cell.strip() for cell in self.sheet.text(self._at[name])]
                read_as = dict(zip(cells, table.numbers(name).tolist(), strict=True))
                respelt = (cell for cell, value in read_as.items() if cell != level_name(value))
                if any(_is_level(cell, name, encoder) for cell in respelt):
                    absent = {"", *self.reading.na}
                    self._made[name] = read_column(
                        [None if c in absent else c for c in cells], name
                    )
        return table

    def table_for(self, text: str, reserved: Collection[str], labels: Collection[str]) -> Table:
        """For a formula, whose dot takes neither row numbers nor the `reserved` columns."""
        left, right = map(names_in, parse_formula(text))
        self._expect([*left, *right, *reserved])
        try:
            formula = read_formula(text, list(self), reserved)
        except TermwiseError as error:
            if not str(error).startswith("Unknown column") or self.sheet.types:
                raise
            hint = f"If the row that starts with {self.sheet.names[0]!r} is no header, set --skip."
            if len(self.sheet.names) == 1:
                hint = "The file was read as one column: check its quotes, or set --delimiter."
            raise TermwiseError(f"{error} {hint}") from None
        parts = (part for slots in formula.products for slot in slots for part in slot)
        table = self._table(parts, labels)
        dotted = formula.dotted.intersection(formula.predictors)
        for j, name in enumerate(self.sheet.names if dotted else ()):
            if _UNNAMED.fullmatch(name) and any(map(str.strip, self.sheet.text(j))):
                warn(f"Column {j + 1} has no name, like row numbers, and was left out.")
            elif name in dotted and _counts_rows(self[name]):
                if _COUNTER.fullmatch(name):
                    del self._at[name]
                    warn(f"Column {name!r} numbers the rows and was left out. Name it to use it.")
                else:
                    warn(f"Column {name!r} counts up like row numbers, and '.' takes it in.")
        return table


def _as_labels(parts: Iterable[Part]) -> Iterator[str]:
    for part in parts:
        if part.basis and part.basis.takes == "labels" and not part.inputs[0].basis:
            yield from part.variables


def _is_level(cell: str, name: str, encoder: Encoder) -> bool:
    try:
        encoder.columns(Table({name: read_column([cell], name)}, 1))
    except TermwiseError:
        return False
    return True


def _counts_rows(column: Column) -> bool:
    if not isinstance(column, np.ndarray) or column.dtype.kind != "f" or len(column) < 3:
        return False
    return column[0] in (0, 1) and np.array_equal(column, column[0] + np.arange(len(column)))
