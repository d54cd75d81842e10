"""Cells of text as numbers, dates or labels. What could be read in two ways is refused."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache, partial
from itertools import count, repeat
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from termwise.contracts import Floats, Labels
from termwise.core.design.table import Column, are_padded
from termwise.errors import TermwiseError, listing, warn
from termwise.tables.files.options import Reading
from termwise.tables.files.sheet import Sheet
from termwise.tables.labels import labels_of
from termwise.tables.marks import ABSENT
from termwise.tables.series import read_zoned
from termwise.tables.times import spelt_times

_TRUTH = {"true": 1.0, "false": 0.0}
_SPACERS = "'’ \u00a0\u2009\u202f"


def _number(decimal: str, spacers: str) -> re.Pattern[str]:
    grouped = (
        rf"[1-9]\d{{0,2}}(?:[{spacers}]\d{{3}})+|[1-9]\d?(?:[{spacers}]\d\d)+[{spacers}]\d{{3}}"
    )
    digits = rf"(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[-+−]?(?:(?:{digits})(?:e[-+]?\d+)?|inf|infinity)", re.ASCII | re.I)


NUMBER = {".": _number(".", "," + _SPACERS), ",": _number(",", "." + _SPACERS)}
_PLAIN = {
    ".": str.maketrans("−", "-", "," + _SPACERS),
    ",": str.maketrans("−,", "-.", "." + _SPACERS),
}
_AMOUNT = re.compile(rf"[-+−($€£¥\s]*[.,]?\d[\d.,{_SPACERS}]*(?:[eE][-+]?\d+)?[-)%$€£¥\s]*")
_DATE = re.compile(
    r"(?:\d{1,4}([-/.])\d\d?\1\d{1,4}|\d\d?[- ][a-z]{3,9}[- ]\d{2,4}|[a-z]{3,9} \d\d?,? \d{4})"
    r"(?:[ T]\d.*)?",
    re.IGNORECASE,
)
_DAYS = [
    *(order.replace("/", mark) for order in ("%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y") for mark in "/-."),
    *(
        spelling.replace("%b", month)
        for spelling in ("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y")
        for month in ("%b", "%B")
    ),
]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The one mark without which some of these cells would not be numbers, if there is one."""
    fits = {tuple(m for m in NUMBER if NUMBER[m].fullmatch(cell.strip())) for cell in cells}
    needed = [marks[0] for marks in fits if len(marks) == 1]
    return needed[0] if len(needed) == 1 else None


@frozen
class Notation:
    """How one file writes its values."""

    reading: Reading
    decimal: str | None
    doubtful: str
    """The marks that are refused, since nothing tells whether they part decimals or thousands."""
    zones: dict[str, str]
    """The clock for each column of times that have offsets: a model's, or else the file's own."""

    def column(self, name: str, sheet: Sheet, j: int, categorical: bool) -> Column:
        """`categorical` says that the formula takes the column as labels, so any mix will do."""
        text = cache(partial(sheet.text, j))
        as_text = name in self.reading.text
        numeric = not as_text and not (self.reading.date_format and self._starts_as_date(text()))
        if numeric and (numbers := self._plain_numbers(sheet, j)) is not None:
            return numbers
        cells = list(map(str.strip, text()))
        given = [cell for cell in dict.fromkeys(cells) if cell not in self.reading.na]
        values = [cell for cell in given if cell.lower() not in ABSENT]
        if not as_text:
            if {cell.lower() for cell in values} <= set(_TRUTH):
                return _spread(cells, {cell: _TRUTH[cell.lower()] for cell in values}, float)
            if numeric and are_padded(values):
                return _among(cells, set(values))
            if numeric and (numbers := self._numbers(name, cells, values, categorical)) is not None:
                return numbers
            if (dates := self._dates(name, cells, values, categorical)) is not None:
                return dates
            for mark in (cell for cell in given if cell and cell.lower() in ABSENT):
                warn(f"{mark!r} is a level of {name!r}. Set na={mark!r} if it means missing.")
            if not categorical and 2 * len(given) <= len(cells):  # categories, not names
                _refuse_twins(name, cells, given)
        levels = set(given) - {""}
        return labels_of(cells, sorted(levels)) if as_text else _among(cells, levels)

    def _starts_as_date(self, cells: list[str]) -> bool:
        """Whether the first value is spelt just as `date_format` says, as 20240131 can be."""
        if spelling := self.reading.date_format:
            first = next((cell for cell in map(str.strip, cells) if cell[:1].isdigit()), "")
            dates = _while_valid(partial(_parse, spelling), [first])
            return bool(dates) and dates[0].strftime(spelling) == first
        return False

    def _plain_numbers(self, sheet: Sheet, j: int) -> Floats | None:
        """The usual case, at DuckDB's speed."""
        numbers = sheet.numbers(j, "" if "." in self.doubtful else self.decimal or ".")
        if numbers is None or (np.abs(numbers) >= 2**53).any():
            return None
        na = set(self.reading.na)
        return None if na and not na.isdisjoint(map(str.strip, sheet.text(j))) else numbers

    def _numbers(
        self, name: str, cells: list[str], values: list[str], categorical: bool
    ) -> Floats | None:
        mark = self.decimal or "."
        found = {v: float(v.translate(_PLAIN[mark])) for v in values if NUMBER[mark].fullmatch(v)}
        if len(found) < len(values):
            if categorical or not _mostly(_AMOUNT, cells, values):
                return None
            stray = next(value for value in values if value not in found)
            if any(pattern.fullmatch(stray) for pattern in NUMBER.values()):
                remedy = "Set decimal= if the file has one decimal mark throughout"
            elif _AMOUNT.fullmatch(stray):
                if _DATE.fullmatch(stray):
                    return None
                remedy = "Save it as plain numbers, without units"
            elif re.search(r"\d\d", stray):
                remedy = "Mend it"
            else:
                remedy = f"Mend it, set na={stray!r} if it means missing"
            raise _refusal(name, cells, stray, "is not a plain number", remedy)
        if all(map(str.isdigit, values)) and len(set(found.values())) < len(set(map(int, values))):
            return None  # identifiers too long for a float to tell apart
        for value in values if self.doubtful else ():
            if NUMBER[","].fullmatch(value) and any(mark in value for mark in self.doubtful):
                fault = "may have decimals or thousands"
                raise _refusal(name, cells, value, fault, 'Set decimal="." or decimal=","')
        return _spread(cells, found, float)

    def _dates(
        self, name: str, cells: list[str], values: list[str], categorical: bool
    ) -> NDArray[Any] | None:
        given = self.reading.date_format
        if not given and (times := spelt_times(values)):
            return self._spread_times(name, cells, values, times)
        dated = self._starts_as_date(cells) or _mostly(_DATE, cells, values)
        if not dated and not given:
            return None
        spellings = [given] if given else _DAYS
        attempts = [_while_valid(partial(_parse, spelling), values) for spelling in spellings]
        if dated and all(len(dates) < len(values) for dates in attempts):
            attempts.append(_while_valid(datetime.fromisoformat, values))
        whole = {tuple(dates) for dates in attempts if len(dates) == len(values)}
        if len(whole) == 1:
            return self._spread_times(name, cells, values, list(whole.pop()))
        if not dated or (categorical and not given):
            return None
        if whole:
            value = next(v for v, *ways in zip(values, *whole, strict=True) if len(set(ways)) > 1)
            mark = re.sub(r"\d", "", value)[0]
            remedy = 'Set date_format="%d/%m/%Y" or %m/%d/%Y'.replace("/", mark)
            raise _refusal(name, cells, value, "may have the day or the month first", remedy)
        value = values[max(map(len, attempts))]
        remedy = "Set date_format=, such as %d/%m/%y, or na= if that means missing"
        raise _refusal(name, cells, value, "is not a date in a known spelling", remedy)

    def _spread_times(
        self, name: str, cells: list[str], values: list[str], times: list[Any]
    ) -> NDArray[Any]:
        asked = self.zones.get(name, self.reading.time_zone)
        column, clock = read_zoned(times, name, asked)
        if clock:
            self.zones[name] = clock
        if clock and not asked and len({time.utcoffset() for time in times}) > 1:
            warn(
                f"The times in {name!r} have several offsets, and were read in UTC. For local "
                'days and hours, set their zone, such as time_zone="Europe/Paris".'
            )
        local = np.asarray(column)
        return _spread(cells, dict(zip(values, local, strict=True)), local.dtype)


def _among(cells: list[str], levels: set[str]) -> Labels:
    return labels_of([cell if cell in levels else None for cell in cells])


def _refuse_twins(name: str, cells: list[str], levels: list[str]) -> None:
    """`White` and `white` may be one level typed twice, or two, as genotypes are."""
    seen: dict[str, str] = {}
    for level in filter(None, levels):
        key = unicodedata.normalize("NFKC", level).casefold().rstrip(".")
        if (first := seen.setdefault(key, level)) != level:
            fault = f"is {listing([first[:60]])} spelt another way"
            raise _refusal(name, cells, level, fault, "Spell them alike")


def _parse(day: str, cell: str) -> datetime:
    for time in _TIMES[:-1]:
        with suppress(ValueError):
            return datetime.strptime(cell, day + time)
    return datetime.strptime(cell, day + _TIMES[-1])


def _while_valid(reader: Callable[[str], datetime], values: list[str]) -> list[datetime]:
    dates = []
    with suppress(ValueError, re.error):
        for value in values:
            dates.append(reader(value))
    return dates


def _mostly(pattern: re.Pattern[str], cells: list[str], values: list[str]) -> bool:
    """Whether most of the cells with a value match, or most of the different values."""
    votes = {value: 1 if pattern.fullmatch(value) else -1 for value in values}
    if len(set(votes.values())) < 2:
        return 1 in votes.values()
    return sum(votes.values()) > 0 or sum(map(votes.get, cells, repeat(0))) > 0


def _spread(cells: Sequence[str], found: dict[str, Any], dtype: Any) -> NDArray[Any]:
    """Each cell's value, or a missing one if it was not found."""
    place = dict(zip(found, count()))
    places = np.fromiter(map(place.get, cells, repeat(-1)), np.intp, len(cells))
    return np.array([*found.values(), None], dtype=dtype)[places]


def _refusal(name: str, cells: list[str], value: str, fault: str, remedy: str) -> TermwiseError:
    return TermwiseError(
        f"Column {name!r} has {listing([value[:60]])} in row {cells.index(value) + 1} below the "
        f"header, which {fault}. {remedy}, or text={name!r} if the values are categories."
    )
