"""Reads a series, an array or a list as one column of numbers, dates or labels."""

import datetime
import sys
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from termwise.contracts import Labels
from termwise.core.design.table import Categories, Column, level_name
from termwise.errors import TermwiseError
from termwise.tables.zones import local_clock, zone_of

_HASHABLE = {str, float, type(None)}  # text and its gaps


def read_column(values: Any, name: str, zone: str | None = None) -> Column:
    """Times that have a zone are read by the clock of `zone`, or else by their own."""
    if isinstance(values, Labels):
        return values
    if isinstance(values, nw.Series):
        return _from_series(values, name, zone)
    plain = nw.dependencies.is_pandas_series(values) and isinstance(values.dtype, np.dtype)
    if not plain and not isinstance(values, np.ndarray | list | tuple):
        series = nw.from_native(values, series_only=True, pass_through=True)
        if isinstance(series, nw.Series):
            return _from_series(series, name, zone)
    if np.ma.isMaskedArray(values):
        values = values.tolist()
    array = np.array(values, dtype=object if isinstance(values, list | tuple) else None, ndmin=1)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 or array.dtype.kind == "c":
        raise TermwiseError(f"{name!r} must be one column of real numbers, dates or text.")
    if array.dtype.kind in "biuf":
        return array.astype(float, copy=False)
    if array.dtype.kind == "U":
        return _labels(array.tolist())
    if array.dtype.kind == "M":
        return array.astype("datetime64[us]")
    if array.dtype.kind == "m":
        return np.asarray(array / np.timedelta64(1, "D"))
    try:
        return _from_objects(array.tolist(), zone)
    except (ValueError, TypeError, OverflowError) as error:
        raise TermwiseError(
            f"{name!r} must hold one number, date or label a row: {error}"
        ) from None


def _from_series(series: nw.Series[Any], name: str, zone: str | None = None) -> Column:
    dtype = series.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        return read_column(np.asarray(series.cast(nw.Float64).to_numpy(), dtype=float), name)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        if zone not in (None, dtype.time_zone):
            instants = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
            return local_clock(instants.astype("datetime64[us]"), str(zone))
        series = series.dt.replace_time_zone(None)
    if dtype in (nw.Datetime, nw.Duration):
        return read_column(series.to_numpy(), name)
    # Only a declared order of levels counts: Polars and Arrow list theirs as first met.
    if dtype == nw.Enum or (dtype == nw.Categorical and series.implementation.is_pandas_like()):
        return _labels(series.to_list(), series.cat.get_categories().to_list())
    if dtype == nw.Categorical:
        text = _from_series(series.cast(nw.String), name)
        return Categories(text.codes, text.levels) if isinstance(text, Labels) else text
    if dtype == nw.String and len(series) > 5_000 and not series.implementation.is_pandas_like():
        levels = sorted(series.drop_nulls().unique().to_list())
        codes = series.replace_strict([*levels, None], [*range(len(levels)), -1])
        return Labels(np.asarray(codes.to_numpy(), dtype=np.intp), tuple(levels))
    return _from_objects(series.to_list())


def _is_absent(value: Any) -> bool:
    pandas_na = getattr(sys.modules.get("pandas"), "NA", None)
    return value is None or value is pandas_na or bool(value != value)


def _from_objects(values: list[Any], zone: str | None = None) -> Column:
    distinct = set(values) if str in set(map(type, values)) <= _HASHABLE else values
    kinds = {type(value) for value in distinct if not _is_absent(value)}
    if kinds == {str}:
        return _labels(values)
    if all(issubclass(kind, Real | Decimal | np.bool_) for kind in kinds):
        return np.array([np.nan if _is_absent(v) else float(v) for v in values])
    if all(issubclass(kind, datetime.date | np.datetime64) for kind in kinds):
        return _times([None if _is_absent(v) else v for v in values], zone)
    return _labels([v if _is_absent(v) else level_name(v) for v in values])


def _times(values: list[Any], zone: str | None) -> Column:
    zoned = np.array([getattr(v, "tzinfo", None) is not None for v in values])
    shown = [v.replace(tzinfo=None) if has else v for v, has in zip(values, zoned, strict=True)]
    times = np.array(shown, dtype="datetime64[us]")
    if (zone and zone != zone_of(values)) or zone == "UTC":
        ahead = [v.utcoffset() for v, has in zip(values, zoned, strict=True) if has]
        times[zoned] = local_clock(times[zoned] - np.array(ahead, dtype="timedelta64[us]"), zone)
    return times


def _labels(values: list[Any], order: Sequence[Any] | None = None) -> Labels:
    kind = Labels if order is None else Categories
    if order is None:
        order = sorted(value for value in set(values) if not _is_absent(value))
    code = {value: j for j, value in enumerate(order)}
    codes = np.fromiter((code.get(value, -1) for value in values), np.intp, len(values))
    return kind(codes, tuple(map(level_name, order)))
