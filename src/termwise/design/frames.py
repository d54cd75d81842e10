"""Reads the caller's data frame, dict or array into a `Table`, and never changes it."""

import datetime
import sys
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from itertools import count, filterfalse
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from termwise.contracts import Labels
from termwise.design.table import Categories, Column, Table, level_name
from termwise.errors import TermwiseError, listing, unknown

_HASHABLE = {str, float, type(None)}  # text and its gaps

BORROW = 2_000_000
"""A matrix with more cells than this is used in place. Anything smaller is copied."""


def column_names(data: Any) -> list[str]:
    names = _own_names(data)
    return [f"x{j}" for j in range(_array(data).shape[1])] if names is None else names


def array_width(data: Any) -> int | None:
    """How many columns an array has; None for a table, whose columns have names."""
    return _array(data).shape[1] if _own_names(data) is None else None


def _own_names(data: Any) -> list[str] | None:
    if isinstance(data, Table):
        return data.names
    if _is_records(data):
        names = _keys(data)
    elif isinstance(data, Mapping):
        names = list(data)
    elif nw.dependencies.is_pandas_dataframe(data) or nw.dependencies.is_dask_dataframe(data):
        names = data.columns.tolist()
    elif isinstance(data, np.ndarray) and data.dtype.names:
        names = list(data.dtype.names)
    elif nw.dependencies.is_pyarrow_table(data):
        names = data.column_names
    elif (frame := _frame(data)) is not None:
        names = frame.columns
    else:
        return None
    names = [str(name) for name in names]
    if len(set(names)) < len(names):
        repeated = [name for name, times in Counter(names).items() if times > 1]
        raise TermwiseError(f"More than one column is called {listing(repeated)}. Rename them.")
    return names


def read(data: Any, names: Collection[str] | None = None) -> Table:
    """The named columns, or all of them."""
    position = dict(zip(column_names(data), count()))
    names = position if names is None else names
    for name in filterfalse(position.__contains__, names):
        raise unknown("column", name, position)
    if isinstance(data, Table):
        return data.only(names)
    if _is_records(data):
        data = {key: [row.get(key) for row in data] for key in _keys(data)}
    if nw.dependencies.is_dask_dataframe(data):
        return read(data[[data.columns[position[name]] for name in names]].compute())
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if isinstance(data, Mapping):
        values = list(data.values())
        n = np.size(values[0]) if values and not names else None
        columns = {name: values[position[name]] for name in names}
        refuse_reordered(columns)
        return _gather(columns, n)
    if nw.dependencies.is_pandas_dataframe(data):
        mostly = 2 * len(names) >= len(position) or data.size <= 10_000
        if mostly and all(isinstance(t, np.dtype) and t.kind in "biuf" for t in data.dtypes):
            return _from_matrix(data.to_numpy(dtype=float), names, position)
        keys = data.columns.tolist()
        return _gather({name: data[keys[position[name]]] for name in names}, len(data))
    if (frame := _frame(data)) is not None:
        return _gather({name: frame.get_column(name) for name in names}, len(frame))
    array = _array(data)
    if array.dtype.kind in "biuf":
        return _from_matrix(array, names, position)
    return _gather({name: array[:, position[name]] for name in names}, len(array))


def read_column(values: Any, name: str) -> Column:
    """A series, an array or a list as one column."""
    if isinstance(values, Labels):
        return values
    if isinstance(values, nw.Series):
        return _from_series(values, name)
    plain = nw.dependencies.is_pandas_series(values) and isinstance(values.dtype, np.dtype)
    if not plain and not isinstance(values, np.ndarray | list | tuple):
        series = nw.from_native(values, series_only=True, pass_through=True)
        if isinstance(series, nw.Series):
            return _from_series(series, name)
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
        return _from_objects(array.tolist())
    except (ValueError, TypeError, OverflowError) as error:
        raise TermwiseError(
            f"{name!r} must hold one number, date or label a row: {error}"
        ) from None


def refuse_reordered(given: Mapping[str, Any]) -> None:
    """Rows are paired by position, and pandas pairs them by index. The two must not disagree."""
    pandas = sys.modules.get("pandas")
    if pandas is None:
        return
    indexes = []
    for name, value in given.items():
        for piece in value.values() if isinstance(value, dict) else [value]:
            if isinstance(piece, pandas.Series | pandas.DataFrame):
                indexes.append((name, piece.index))
                break
    for name, index in indexes[1:]:
        first, labels = indexes[0]
        if len(index) == len(labels) and not index.equals(labels) and set(index) == set(labels):
            raise TermwiseError(
                f"The index of {name} has the rows of {first} in another order. Pair them by "
                "index with .reindex(), or by position with .to_numpy()."
            )


def _is_records(data: Any) -> bool:
    return isinstance(data, list) and bool(data) and isinstance(data[0], Mapping)


def _keys(records: list[Any]) -> list[Any]:
    """Of every record, since one that lacks a value may lack its key."""
    if not all(isinstance(row, Mapping) for row in records):
        raise TermwiseError("Some rows of the list are dicts and some are not. Make each a dict.")
    return list(dict.fromkeys(key for row in records for key in row))


def _frame(data: Any) -> nw.DataFrame[Any] | None:
    if isinstance(data, np.ndarray):
        return None
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def _array(data: Any) -> Any:
    if np.ma.isMaskedArray(data):
        data = data.tolist()
    array = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    if array.ndim not in (1, 2):
        raise TermwiseError(
            "The data must be a data frame, a dict of columns or a dense array with one row for "
            f"each case, not {type(data).__name__}."
        )
    return array[:, None] if array.ndim == 1 else array


def _from_matrix(array: Any, names: Collection[str], position: Mapping[str, int]) -> Table:
    matrix = np.array(array, dtype=float, copy=None if array.size > BORROW else True)
    return Table({name: position[name] for name in names}, len(matrix), matrix)


def _gather(given: Mapping[str, Any], n: int | None) -> Table:
    columns = {name: read_column(values, name) for name, values in given.items()}
    for name, column in columns.items():
        n = len(column) if n is None else n
        if len(column) != n:
            raise TermwiseError(f"Column {name!r} has {len(column)} rows; the others have {n}.")
    return Table(columns, n or 0)


def _from_series(series: nw.Series[Any], name: str) -> Column:
    dtype = series.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        return read_column(np.asarray(series.cast(nw.Float64).to_numpy(), dtype=float), name)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        series = series.dt.replace_time_zone(None)  # months and weekdays go by the local clock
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


def _from_objects(values: list[Any]) -> Column:
    distinct = set(values) if str in set(map(type, values)) <= _HASHABLE else values
    kinds = {type(value) for value in distinct if not _is_absent(value)}
    if kinds == {str}:
        return _labels(values)
    if all(issubclass(kind, Real | Decimal | np.bool_) for kind in kinds):
        return np.array([np.nan if _is_absent(v) else float(v) for v in values])
    if all(issubclass(kind, datetime.date | np.datetime64) for kind in kinds):
        local = [v.replace(tzinfo=None) if getattr(v, "tzinfo", None) else v for v in values]
        return np.array([None if _is_absent(v) else v for v in local], dtype="datetime64[us]")
    return _labels([v if _is_absent(v) else level_name(v) for v in values])


def _labels(values: list[Any], order: Sequence[Any] | None = None) -> Labels:
    kind = Labels if order is None else Categories
    if order is None:
        order = sorted(value for value in set(values) if not _is_absent(value))
    code = {value: j for j, value in enumerate(order)}
    codes = np.fromiter((code.get(value, -1) for value in values), np.intp, len(values))
    return kind(codes, tuple(map(level_name, order)))
