"""Reads a series, an array or a list as one column of numbers, dates or labels."""

import datetime
import sys
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from termwise.contracts import Labels
from termwise.core.design.table import Categories, Column, level_name
from termwise.errors import TermwiseError
from termwise.tables.labels import CategoryArray, labels_of
from termwise.tables.marks import is_absent
from termwise.tables.times import clock_times, days, spelt_times
from termwise.tables.zones import Zoned, local_clock, zone_of

_HASHABLE = {str, float, type(None)}  # text and its gaps


def read_column(values: Any, name: str) -> Column:
    return read_zoned(values, name)[0]


def read_zoned(values: Any, name: str, zone: str | None = None) -> Zoned:
    """Times that have a zone are read by the clock of `zone`, or else by their own."""
    column, clock = _read(values, name, zone)
    return with_times_read(column, zone) if type(column) is Labels else (column, clock)


def with_times_read(column: Labels, zone: str | None) -> Zoned:
    """Text as dates or durations, if it spells those throughout."""
    times = spelt_times(column.levels)
    if times is None:
        return column, None
    values, clock = _from_objects([*times, None], zone)
    return values[column.codes], clock


def _read(values: Any, name: str, zone: str | None) -> Zoned:
    if isinstance(values, Labels):
        return values, None
    if isinstance(values, CategoryArray) and values.dtype == np.object_ and values.ndim == 1:
        return values.labels(), None
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(values, pandas.Index | pandas.api.extensions.ExtensionArray):
        values = pandas.Series(values)
    plain = nw.dependencies.is_pandas_series(values) and isinstance(values.dtype, np.dtype)
    if not plain and not isinstance(values, np.ndarray | list | tuple):
        if _is_arrow(values):
            from termwise.tables.arrow import read_arrow

            return read_arrow(values, name, zone, _read)
        if isinstance(getattr(values, "dtype", None), _pandas("PeriodDtype")):
            return _read(values.array.to_timestamp().to_numpy(), name, zone)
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
        return array.astype(float, copy=False), None
    if array.dtype.kind == "U":
        return labels_of(array.tolist()), None
    if array.dtype.kind == "M":
        return array.astype("datetime64[us]"), None
    if array.dtype.kind == "m":
        return days(array), None
    try:
        return _from_objects(array.tolist(), zone)
    except TermwiseError:
        raise
    except (ValueError, TypeError, OverflowError) as error:
        raise TermwiseError(
            f"{name!r} must hold one number, date or label a row: {error}"
        ) from None


def _pandas(name: str) -> Any:
    """A class of pandas, for `isinstance`. If pandas is not loaded, nothing is of that class."""
    return getattr(sys.modules.get("pandas"), name, ())


def _is_arrow(values: Any) -> bool:
    pyarrow = sys.modules.get("pyarrow")
    if pyarrow and isinstance(values, pyarrow.Array | pyarrow.ChunkedArray):
        return True
    return isinstance(getattr(values, "dtype", None), _pandas("ArrowDtype"))


def _from_series(series: nw.Series[Any], name: str, zone: str | None) -> Zoned:
    dtype = series.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        return _read(np.asarray(series.cast(nw.Float64).to_numpy(), dtype=float), name, None)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        own = str(dtype.time_zone)
        if zone in (None, own):
            return series.dt.replace_time_zone(None).to_numpy().astype("datetime64[us]"), own
        instants = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return local_clock(instants.astype("datetime64[us]"), str(zone)), zone
    if dtype in (nw.Datetime, nw.Duration):
        return _read(series.to_numpy(), name, None)
    # Only a declared order of levels counts: Polars lists a categorical's as first met.
    if dtype == nw.Enum or (dtype == nw.Categorical and series.implementation.is_pandas_like()):
        return labels_of(series.to_list(), series.cat.get_categories().to_list()), None
    if dtype == nw.Categorical:
        text, _ = _from_series(series.cast(nw.String), name, None)
        return Categories(text.codes, text.levels) if isinstance(text, Labels) else text, None
    long_text = dtype == nw.String and len(series) > 5_000 and series.implementation.is_polars()
    if long_text and (levels := sorted(series.drop_nulls().unique().to_list())):
        codes = series.replace_strict([*levels, None], [*range(len(levels)), -1])
        return Labels(np.asarray(codes.to_numpy(), dtype=np.intp), tuple(levels)), None
    return _read(series.to_list(), name, zone)


def _from_objects(values: list[Any], zone: str | None) -> Zoned:
    distinct = set(values) if str in set(map(type, values)) <= _HASHABLE else values
    kinds = {type(value) for value in distinct if not is_absent(value)}
    if kinds == {str}:
        return labels_of(values), None
    if kinds and all(issubclass(kind, datetime.timedelta | np.timedelta64) for kind in kinds):
        return days(values), None
    if all(issubclass(kind, Real | Decimal | np.bool_) for kind in kinds):
        return np.array([np.nan if is_absent(v) else float(v) for v in values]), None
    if kinds == {_pandas("Period")}:
        return clock_times([None if is_absent(v) else v.start_time for v in values], None), None
    if all(issubclass(kind, datetime.date | np.datetime64) for kind in kinds):
        times = [None if is_absent(v) else v for v in values]
        own = zone_of(times)
        clock = own and (zone or own)
        return clock_times(times, clock), clock
    return labels_of([v if is_absent(v) else level_name(v) for v in values]), None
