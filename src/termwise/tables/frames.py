"""Reads the caller's data frame, dict or array into a `Table`, and never changes it."""

import sys
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import count, filterfalse
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from termwise.contracts import Floats
from termwise.core.design.table import Table
from termwise.errors import TermwiseError, listing, unknown
from termwise.tables.labels import recoded
from termwise.tables.series import read_zoned

Zones = Mapping[str, str] | None

BORROW = 2_000_000
"""A matrix with more cells than this is used in place. Anything smaller is copied."""
MANY = 200
"""More numeric columns than this are read from a frame in one call."""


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
    elif _is_arrow(data):
        names = data.column_names
    elif (frame := _frame(data)) is not None:
        names = frame.columns if isinstance(frame, nw.DataFrame) else frame.collect_schema().names()
    else:
        return None
    names = [str(name) for name in names]
    if len(set(names)) < len(names):
        repeated = [name for name, times in Counter(names).items() if times > 1]
        raise TermwiseError(f"More than one column is called {listing(repeated)}. Rename them.")
    return names


def read(data: Any, names: Collection[str] | None = None, zones: Zones = None) -> Table:
    """The named columns, or all of them. Times with a zone are read in the one that `zones` has."""
    position = dict(zip(column_names(data), count()))
    names = position if names is None else names
    for name in filterfalse(position.__contains__, names):
        raise unknown("column", name, position)
    if isinstance(data, Table):
        return data.only(names).in_zones(zones) if zones else data.only(names)
    if _is_records(data):
        data = {key: [row.get(key) for row in data] for key in _keys(data)}
    if nw.dependencies.is_dask_dataframe(data):
        return read(data[[data.columns[position[name]] for name in names]].compute(), None, zones)
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if isinstance(data, Mapping):
        values = list(data.values())
        n = np.size(values[0]) if values and not names else None
        columns = {name: values[position[name]] for name in names}
        refuse_reordered(columns)
        return _gather(columns, n, zones)
    if nw.dependencies.is_pandas_dataframe(data):
        return _from_pandas(data, names, position, zones)
    if _is_arrow(data):
        return _from_arrow(data, names, zones)
    if isinstance(frame := _frame(data), nw.LazyFrame):
        return _from_query(frame, names, zones)
    if frame is not None:
        return _from_frame(frame, names, position, zones)
    array = _array(data)
    if array.dtype.kind in "biuf":
        return _from_matrix(array, names, position)
    return _gather({name: array[:, position[name]] for name in names}, len(array), zones)


def stored_index(data: Any) -> Collection[str]:
    """The columns that hold what was the index of a pandas frame."""
    if _is_arrow(data):
        from termwise.tables.arrow import index_columns

        return index_columns(data.schema)
    return data.index if isinstance(data, Table) else ()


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


def _is_arrow(data: Any) -> bool:
    pyarrow = sys.modules.get("pyarrow")
    return pyarrow is not None and isinstance(data, pyarrow.Table | pyarrow.RecordBatch)


def _frame(data: Any) -> nw.DataFrame[Any] | nw.LazyFrame[Any] | None:
    if isinstance(data, np.ndarray):
        return None
    frame = nw.from_native(data, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame | nw.LazyFrame) else None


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
    return Table({name: position[name] for name in names}, len(array), _floats(array))


def _from_pandas(
    data: Any, names: Collection[str], position: Mapping[str, int], zones: Zones
) -> Table:
    plain = [isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in data.dtypes]
    if all(plain) and (2 * len(names) >= len(position) or data.size <= 10_000):
        return _from_matrix(data.to_numpy(dtype=float), names, position)
    keys, bulk = data.columns.tolist(), _many([name for name in names if plain[position[name]]])
    rest = {name: data[keys[position[name]]] for name in names if name not in bulk}
    array = data.iloc[:, [position[name] for name in bulk]].to_numpy(float) if bulk else None
    return _joined(names, _gather(rest, len(data), zones), bulk, array)


def _from_frame(
    frame: nw.DataFrame[Any], names: Collection[str], position: Mapping[str, int], zones: Zones
) -> Table:
    types = frame.schema if len(names) > MANY else {}
    bulk = _many([n for n in names if types and (types[n].is_float() or types[n].is_integer())])
    rest = {name: frame.get_column(name).to_native() for name in names if name not in bulk}
    array = frame[:, [position[name] for name in bulk]].to_numpy() if bulk else None
    return _joined(names, _gather(rest, len(frame), zones), bulk, array)


def _from_arrow(data: Any, names: Collection[str], zones: Zones) -> Table:
    import pyarrow as pa

    from termwise.tables.arrow import is_number, restored

    table = pa.table(data)
    special = restored(table, names)
    types = dict(zip(table.column_names, table.schema.types, strict=True))
    bulk = _many([name for name in names if is_number(types[name]) and name not in special])
    rest = {name: special.get(name, table[name]) for name in names if name not in bulk}
    array = np.empty((len(table), len(bulk)), order="F")
    for name, j in bulk.items():
        array[:, j] = table[name].to_numpy()
    return _joined(names, _gather(rest, len(table), zones), bulk, array)


def _from_query(query: nw.LazyFrame[Any], names: Collection[str], zones: Zones) -> Table:
    """A lazy frame, such as a DuckDB relation, is run once for these columns."""
    schema = query.collect_schema()
    table = read(
        query.select(list(names) or schema.names()[:1]).collect().to_native(), names, zones
    )
    enums = {name: kind for name in names if isinstance(kind := schema[name], nw.Enum)}
    return table.with_columns(
        {name: recoded(table.labels(name), kind.categories) for name, kind in enums.items()}
    )


def _many(numeric: list[str]) -> dict[str, int]:
    """The columns to read together, and their places in the array."""
    return dict(zip(numeric, count())) if len(numeric) > MANY else {}


def _joined(names: Collection[str], rest: Table, bulk: Mapping[str, int], array: Any) -> Table:
    if not bulk:
        return rest
    columns = {**rest.columns, **bulk}
    return Table({name: columns[name] for name in names}, rest.n, _floats(array), rest.zones)


def _floats(array: Any) -> Floats:
    return np.array(array, dtype=float, copy=None if array.size > BORROW else True)


def _gather(given: Mapping[str, Any], n: int | None, zones: Zones) -> Table:
    columns, clocks = {}, {}
    for name, values in given.items():
        column, clock = read_zoned(values, name, (zones or {}).get(name))
        columns[name] = column
        if clock:
            clocks[name] = clock
        n = len(column) if n is None else n
        if len(column) != n:
            raise TermwiseError(f"Column {name!r} has {len(column)} rows; the others have {n}.")
    return Table(columns, n or 0, zones=clocks)
