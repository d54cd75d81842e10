"""Arrow's columns, and what pandas wrote about them in a table's schema."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from termwise.contracts import Labels
from termwise.core.design.table import Categories, level_name
from termwise.errors import TermwiseError
from termwise.tables.labels import joined, recoded
from termwise.tables.marks import is_absent
from termwise.tables.zones import Zoned, local_clock


def read_arrow(
    values: Any, name: str, zone: str | None, read: Callable[[Any, str, str | None], Zoned]
) -> Zoned:
    """An Arrow array, or a pandas series that holds one. `read` takes a list or a NumPy array."""
    column = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
    column = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
    kind = column.type
    if column.null_count == len(column):
        return np.full(len(column), np.nan), None
    if types.is_dictionary(kind):
        return _categories(column, kind.ordered), None
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        text = _categories(column.cast(pa.large_string()).dictionary_encode(), ordered=False)
        return Labels(text.codes, text.levels), None
    if types.is_decimal(kind):  # through text, which gives the nearest float
        return read(column.cast(pa.string()).cast(pa.float64()).to_numpy(), name, None)
    if is_number(kind) or types.is_boolean(kind):
        return read(column.cast(pa.float64(), safe=False).to_numpy(), name, None)
    if types.is_timestamp(kind) and kind.tz:
        instants = column.to_numpy().astype("datetime64[us]")
        return local_clock(instants, zone or kind.tz), zone or kind.tz
    if types.is_timestamp(kind) or types.is_date(kind) or types.is_duration(kind):
        return read(column.to_numpy(), name, None)
    return read(_objects(column), name, zone)


def is_number(kind: Any) -> bool:
    return bool(types.is_integer(kind) or types.is_floating(kind))


def index_columns(schema: Any) -> list[str]:
    """The columns in which pandas stored a frame's index."""
    stored = (schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in stored if name in schema.names]


def restored(table: Any, names: Collection[str]) -> dict[str, Any]:
    """Those of these columns to which pandas gave a type that Arrow or Parquet does not keep."""
    found = {}
    for written in (table.schema.pandas_metadata or {}).get("columns", []):
        name, dtype = written.get("field_name"), str(written.get("numpy_type"))
        categorical = written.get("pandas_type") == "categorical"
        if not (categorical or dtype.startswith(("period[", "interval["))) or name not in names:
            continue
        column = table[name]
        if column.null_count == len(column):
            continue
        if not categorical:
            found[name] = _pandas_series(column, dtype, name)
        elif types.is_dictionary(column.type):
            found[name] = _categories(column, ordered=True)
        else:
            found[name] = _categories(column.dictionary_encode(), ordered=False)
    return found


def _pandas_series(column: Any, dtype: str, name: str) -> Any:
    try:
        import pandas as pd
    except ImportError:
        raise TermwiseError(f"Column {name!r} is pandas' {dtype}. Install pandas.") from None
    return pd.Series(pd.api.types.pandas_dtype(dtype).__from_arrow__(column))


def _objects(column: Any) -> list[Any]:
    """pandas' periods and intervals come back as its own objects."""
    of_pandas = getattr(column.type, "extension_name", "").startswith("pandas.")
    return list(column.to_pandas() if of_pandas else column.to_pylist())


def _categories(column: Any, ordered: bool) -> Labels:
    """A dictionary that is not `ordered` lists its values as they were met, so they are sorted."""
    pieces = []
    distinct: dict[str, Any] = {}
    for chunk in column.unify_dictionaries().chunks if not ordered else column.chunks:
        values = _objects(chunk.dictionary)
        names = [None if is_absent(value) else level_name(value) for value in values]
        known = {name: value for name, value in zip(names, values, strict=True) if name is not None}
        code = {name: j for j, name in enumerate(known)}
        places = np.array([*(code.get(name, -1) for name in names), -1])  # type: ignore[arg-type]
        indices = chunk.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        pieces.append(Categories(places[indices], tuple(known)))
        distinct |= known
    whole = joined(pieces)
    return whole if ordered else recoded(whole, sorted(distinct, key=distinct.__getitem__))
