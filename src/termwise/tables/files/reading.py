"""`tw.read`: a file as a dict of NumPy arrays."""

import datetime
import os
from collections.abc import Iterable
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from termwise.contracts import Labels
from termwise.core.design.table import Categories, Column
from termwise.errors import TermwiseError, check_choice, check_whole, warn
from termwise.tables.files.columns import FileColumns
from termwise.tables.files.opening import open_sheet
from termwise.tables.files.options import DecimalMark, Format, Reading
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
            table = FileColumns(opened, reading).table_of(
                None if columns is None else _texts(columns)
            )
            if opened.delimiter and " " in opened.names[0] and len(opened.names) == 1:
                warn(
                    "The file was read as one column. If spaces part its cells, set delimiter=' '."
                )
            return {name: _array(table[name], table.zones.get(name)) for name in table.names}
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise TermwiseError(f"{path}: {error.strerror}. Give a file that can be read.") from None


def _texts(given: object) -> tuple[str, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(map(str, given if several else [given]))  # type: ignore[call-overload]


def _array(column: Column, zone: str | None) -> NDArray[Any]:
    """In a form that pandas takes too, and that reads back as the same column."""
    if isinstance(column, Categories):
        return CategoryArray.of(column)
    if isinstance(column, Labels):
        return np.array([*column.levels, None], dtype=object)[column.codes]
    if zone is None:
        return np.require(column, requirements="W")
    rules = zone_rules(zone)
    times: list[datetime.datetime | None] = column.tolist()
    return np.array([time and time.replace(tzinfo=rules) for time in times], dtype=object)
