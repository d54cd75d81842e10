"""A file's columns as a table. Each is converted on first use, so an unused one does no harm."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from termwise.contracts import Labels
from termwise.core.design.encoders import Encoder
from termwise.core.design.table import Categories, Column, Table, level_name
from termwise.core.formula.parts import Part
from termwise.core.formula.terms import read_formula
from termwise.core.syntax import names_in, parse_formula
from termwise.errors import TermwiseError, unknown, warn
from termwise.tables.files.cells import Notation, decimal_mark
from termwise.tables.files.options import Reading
from termwise.tables.files.sheet import Sheet
from termwise.tables.frames import read, stored_index
from termwise.tables.labels import labels_of, recoded
from termwise.tables.row_labels import UNNAMED, warn_of_counter

SAMPLE = 20_000  # cells, about, that are looked at for the decimal mark


class FileColumns(Mapping[str, Column]):
    def __init__(self, sheet: Sheet, reading: Reading) -> None:
        self.sheet, self.reading = sheet, reading
        self._at = {name: j for j, name in enumerate(sheet.names) if not UNNAMED.fullmatch(name)}
        self._absent = {"", *reading.na}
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
        if self.sheet.typed is not None and (column := self._typed(name, j)) is not None:
            return column
        return self.notation.column(name, self.sheet, j, name in self._categorical)

    def _typed(self, name: str, j: int) -> Column | None:
        """The column as its file declares it. None if an option says how to read its text."""
        reading, own = self.reading, self.sheet.names[j]
        zone = self.zones.get(name, reading.time_zone)
        table = read(self.sheet.typed.select([j]), None, {own: zone} if zone else None)
        column = table[own]
        if isinstance(column, Labels):
            if not isinstance(column, Categories) and (reading.decimal or reading.date_format):
                return None
            column = recoded(
                column, [level for level in column.levels if level not in self._absent]
            )
        if name in reading.text and not isinstance(column, Categories):
            return None
        if own in table.zones:
            self.zones[name] = table.zones[own]
        return column

    def _unmarked(self, column: Column) -> Column:
        """The mark -999 also means -999.0."""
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
                raise unknown("column", name, self._at, " in text=")
        self._at = {self.read_as.get(own, own): j for own, j in self._at.items()}

    def _table(self, parts: Iterable[Part], labels: Collection[str] = ()) -> Table:
        """For a model with these parts, and other columns that may hold any `labels`."""
        self._categorical = {*labels, *_as_labels(parts)}
        table = Table(self, len(self.sheet.rows), zones=self.zones)
        table.index = [self.read_as.get(name, name) for name in stored_index(self.sheet.typed)]
        return table

    def table_of(self, names: Collection[str] | None) -> Table:
        """These columns, or all but those that stand for an index."""
        self._expect(names or ())
        table = self._table(())
        if names is None:
            self._warn_of_unnamed()
            for name in filter(self.__contains__, table.index):
                warn(f"Column {name!r} is the index of a pandas frame, and was left out.")
            names = [name for name in self if name not in table.index]
        return read(table, names)

    def _warn_of_unnamed(self) -> None:
        for j, name in enumerate(self.sheet.names):
            if UNNAMED.fullmatch(name) and any(map(str.strip, self.sheet.text(j))):
                warn(f"Column {j + 1} has no name, like row numbers, and was left out.")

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
                    self._made[name] = labels_of([None if c in self._absent else c for c in cells])
        return table

    def table_for(self, text: str, reserved: Collection[str], labels: Collection[str]) -> Table:
        """For a formula, whose dot does not take the `reserved` columns."""
        left, right = map(names_in, parse_formula(text))
        self._expect([*left, *right, *reserved])
        try:
            formula = read_formula(text, list(self), reserved)
        except TermwiseError as error:
            if not str(error).startswith("Unknown column") or self.sheet.typed is not None:
                raise
            hint = f"If the row that starts with {self.sheet.names[0]!r} is no header, set skip=."
            if len(self.sheet.names) == 1:
                hint = (
                    "The file was read as one column: check its quotes, or set the character "
                    "between its cells, such as delimiter=' '."
                )
            raise TermwiseError(f"{error} {hint}") from None
        parts = (part for slots in formula.products for slot in slots for part in slot)
        table = self._table(parts, labels)
        dotted = formula.dotted.intersection(formula.predictors)
        if dotted:
            self._warn_of_unnamed()
        for name in (name for name in self if name in dotted and name not in table.index):
            warn_of_counter(name, self[name])
        return table


def _as_labels(parts: Iterable[Part]) -> Iterator[str]:
    for part in parts:
        if part.basis and part.basis.takes == "labels" and not part.inputs[0].basis:
            yield from part.variables


def _is_level(cell: str, name: str, encoder: Encoder) -> bool:
    try:
        encoder.columns(Table({name: labels_of([cell])}, 1))
    except TermwiseError:
        return False
    return True
