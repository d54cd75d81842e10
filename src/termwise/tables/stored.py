"""A table that stays where it is stored, and is read a part or a column at a time.

Memory holds a few whole columns and never the table. A basis learns from all of its own column,
so knots and levels are exactly those of the same table in memory.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from termwise.contracts import Bools, Kind, Labels
from termwise.core.design.table import Column, Table, TaskFor, needs_memory
from termwise.errors import TermwiseError, unknown
from termwise.tables.frames import Zones
from termwise.tables.labels import joined

T = TypeVar("T")


class Source(Protocol):
    @property
    def names(self) -> list[str]: ...
    @property
    def index(self) -> Collection[str]: ...

    def scan(
        self, task_for: TaskFor[T], names: list[str], zones: Zones, stop: int | None = None
    ) -> Iterator[T]:
        """Each part's answer to its task, in order, for the parts that begin before `stop`."""


class Survey(NamedTuple):
    """What one pass learns of the stored rows."""

    n: int
    kinds: dict[str, Kind]
    gaps: dict[str, Any]
    """For each column that lacks values, where, as packed bits."""
    zones: Mapping[str, str]


class StoredTable(Table):
    in_memory = False

    def __init__(
        self,
        source: Source,
        names: Collection[str] | None = None,
        kept: Bools | None = None,
        clocks: Zones = None,
    ) -> None:
        self.source, self.kept, self.clocks = source, kept, clocks
        self.index = source.index
        self.columns = _Columns(self, source.names if names is None else names)

    @cached_property
    def survey(self) -> Survey:
        parts = list(self.source.scan(lambda rows: partial(_survey, rows.start), self.names, None))
        kinds: dict[str, Kind] = {}
        for name in self.columns:
            found = {part.kinds[name] for part in parts if name in part.kinds}
            if len(found) > 1:
                raise TermwiseError(f"Column {name!r} differs in type between parts of the table.")
            kinds[name] = found.pop() if found else "number"
        gaps = {
            name: np.packbits(np.concatenate([_lacking(part, name) for part in parts]))
            for name in {name for part in parts for name in part.gaps}
        }
        zones = {name: zone for part in parts for name, zone in part.zones.items()}
        return Survey(sum(part.n for part in parts), kinds, gaps, zones)

    @cached_property
    def zones(self) -> Mapping[str, str]:  # type: ignore[override]
        return {**self.survey.zones, **(self.clocks or {})}

    def in_zones(self, zones: Mapping[str, str]) -> Table:
        return StoredTable(self.source, self.names, self.kept, zones)

    @cached_property
    def n(self) -> int:  # type: ignore[override]
        return self.survey.n if self.kept is None else int(self.kept.sum())

    def only(self, names: Collection[str]) -> Table:
        return self._like(names, self.kept)

    def kind(self, name: str) -> Kind:
        if name not in self.columns:
            raise unknown("column", name, self.columns)
        return self.survey.kinds[name]

    def lacking(self, names: Iterable[str]) -> Bools:
        out = np.zeros(self.survey.n, dtype=bool)
        for name in self.survey.gaps.keys() & names:
            out |= _lacking(self.survey, name)
        return out if self.kept is None else out[self.kept]

    def take(self, rows: Any) -> Table:
        if not isinstance(rows, slice) and rows.dtype != bool and (np.diff(rows) <= 0).any():
            raise needs_memory("Resampling")
        picked = np.zeros(self.n, dtype=bool)
        picked[rows] = True
        if picked.all():
            return self
        kept = np.ones(self.survey.n, dtype=bool) if self.kept is None else self.kept.copy()
        kept[kept] = picked
        return self._like(self.names, kept)

    def load(self, names: Collection[str]) -> Table:
        parts = list(self.scan(lambda rows: _whole, names))
        columns = {name: _join([p[name] for p in parts], self.kind(name)) for name in names}
        return Table(columns, self.n, zones=self.zones)

    def scan(self, task_for: TaskFor[T], names: Collection[str]) -> Iterator[T]:
        done = 0

        def task_of_kept(stored: slice) -> Callable[[Table], T]:
            nonlocal done
            kept = None if self.kept is None else self.kept[stored]
            count = stored.stop - stored.start if kept is None else int(kept.sum())
            if stored.stop > self.survey.n:
                raise TermwiseError("The stored table changed while it was being read.")
            done += count
            return partial(_on_kept, task_for(slice(done - count, done)), kept)

        stop = None if self.kept is None else len(self.kept) - int(self.kept[::-1].argmax())
        yield from self.source.scan(task_of_kept, list(names), self.zones, stop)
        if done != self.n:
            raise TermwiseError("The stored table changed while it was being read.")

    def _like(self, names: Collection[str], kept: Bools | None) -> "StoredTable":
        table = StoredTable(self.source, names, kept, self.clocks)
        if "survey" in vars(self):
            table.survey = self.survey
        return table


class _Columns(Mapping[str, Column]):
    """Reads a column when asked, and remembers the last: its alternatives will ask again."""

    def __init__(self, table: StoredTable, names: Collection[str]) -> None:
        self.table, self.names = table, dict.fromkeys(names)
        self.last: dict[str, Column] = {}

    def __getitem__(self, name: str) -> Column:
        if name not in self.last:
            self.last = {}
            self.last = {name: self.table.load([name])[name]}
        return self.last[name]

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def _survey(start: int, part: Table) -> Survey:
    try:
        gaps = {name: part.lacking([name]) for name in part.columns}
    except TermwiseError as error:
        raise TermwiseError(f"In the part that begins at row {start}: {error}") from None
    kinds = {name: part.kind(name) for name, rows in gaps.items() if not rows.all()}
    packed = {name: np.packbits(rows) for name, rows in gaps.items() if rows.any()}
    return Survey(part.n, kinds, packed, part.zones)


def _lacking(survey: Survey, name: str) -> Bools:
    if name not in survey.gaps:
        return np.zeros(survey.n, dtype=bool)
    return np.unpackbits(survey.gaps[name], count=survey.n).view(bool)


def _whole(part: Table) -> Table:
    return part


def _on_kept(task: Callable[[Table], T], kept: Bools | None, part: Table) -> T:
    return task(part if kept is None else part.take(kept))


def _typed(piece: Column, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A part that has no value at all may have been given another type."""
    if isinstance(piece, np.ndarray) and piece.dtype == dtype:
        return piece
    return np.full(len(piece), None, dtype)


def _join(pieces: list[Column], kind: Kind) -> Column:
    """One column from its parts, each of which has its own levels."""
    if kind != "labels":
        dtype = np.dtype("datetime64[us]" if kind == "date" else "float64")
        return np.concatenate([_typed(piece, dtype) for piece in pieces])
    absent = partial(np.full, fill_value=-1, dtype=np.int32)
    return joined([p if isinstance(p, Labels) else Labels(absent(len(p)), ()) for p in pieces])
