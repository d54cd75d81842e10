"""`tw.read`: a file as a dict of NumPy arrays."""

import datetime
import os
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from termwise.contracts import Labels
from termwise.core.design.table import Categories, Column
from termwise.errors import TermwiseError, check_choice, check_whole, warn, without_warnings
from termwise.tables.files.columns import FileColumns
from termwise.tables.files.opening import open_sheet
from termwise.tables.files.options import DecimalMark, Format, Reading
from termwise.tables.files.sheet import Sheet
from termwise.tables.labels import CategoryArray
from termwise.tables.zones import zone_rules


def read(
    path: str | os.PathLike[str],
    *,
    columns: str | Iterable[str] | None = None,
    format: Format | None = None,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    decimal: DecimalMark | None = None,
    date_format: str | None = None,
    time_zone: str | None = None,
    na: str | float | Iterable[str | float] = (),
    text: str | Iterable[str] = (),
    sheet: str | None = None,
    skip: int | None = None,
    skip_last: int | None = None,
) -> dict[str, NDArray[Any]]:
    """A CSV, TSV, Excel or Parquet file as a dict of columns, read as the command line reads it.

    `columns` names those to read, so that a fault in another does no harm. `na` gives marks for a
    missing value, and `text` the columns that are categories whatever they look like. `skip` and
    `skip_last` count rows above the header and at the end. What could be read in two ways is
    refused, with the option that settles it.
    """
    if not isinstance(path, str | os.PathLike):
        raise TermwiseError(f"read takes the path of a file, not {type(path).__name__}.")
    for option, value, choices in (("format", format, Format), ("decimal", decimal, DecimalMark)):
        if value is not None:
            check_choice(option, value, get_args(choices))
    for option, count in (("skip", skip), ("skip_last", skip_last)):
        if count is not None:
            check_whole(option, count, 0)
    words = {"encoding": encoding, "delimiter": delimiter, "date_format": date_format}
    for option, word in (words | {"time_zone": time_zone, "sheet": sheet}).items():
        if not isinstance(word, str | None):
            raise TermwiseError(f"{option}= takes text, not {word!r}.")
    reading = Reading(
        format=format,
        encoding=encoding,
        delimiter=delimiter,
        decimal=decimal,
        date_format=date_format,
        time_zone=time_zone,
        na=_texts(na),
        text=_texts(text),
        sheet=sheet,
        skip=skip,
        skip_last=skip_last,
    )
    try:
        with open_sheet(os.fspath(path), reading) as opened:
            return _arrays(opened, reading, None if columns is None else _texts(columns))
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise TermwiseError(f"{path}: {error.strerror}. Give a file that can be read.") from None


def _texts(given: object) -> tuple[str, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(map(str, given if several else [given]))  # type: ignore[call-overload]


def _arrays(
    sheet: Sheet, reading: Reading, names: Collection[str] | None
) -> dict[str, NDArray[Any]]:
    """In forms that pandas takes too, and that read back as the same columns."""
    table = FileColumns(sheet, reading).table_of(names)
    if sheet.delimiter and len(sheet.names) == 1 and " " in sheet.names[0]:
        warn("The file has one column. For cells between spaces, set delimiter=' '.")
    arrays = {name: _array(table[name]) for name in table.names}
    if table.zones:
        # The local clock shows an hour twice when it goes back, so the instants are read too.
        with without_warnings():
            in_utc = FileColumns(sheet, replace(reading, time_zone="UTC")).table_of(table.zones)
        arrays |= {name: _zoned(in_utc[name], zone) for name, zone in table.zones.items()}
    return arrays


def _array(column: Column) -> NDArray[Any]:
    if isinstance(column, Labels):
        array = CategoryArray.of(column)
        return array if isinstance(column, Categories) else np.asarray(array)
    return np.require(column, requirements="W")


def _zoned(instants: Column, zone: str) -> NDArray[Any]:
    rules, times = zone_rules(zone), np.asarray(instants).tolist()
    return np.array([t and t.replace(tzinfo=datetime.UTC).astimezone(rules) for t in times], object)
