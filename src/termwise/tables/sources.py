"""Where a table too large for memory may be: Parquet files, or a Dask data frame."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import narwhals.stable.v2 as nw

from termwise.core.design.table import Table, TaskFor
from termwise.errors import TermwiseError
from termwise.tables.frames import Zones, read
from termwise.tables.stored import StoredTable

T = TypeVar("T")

BATCH_CELLS = 2_000_000
SUFFIXES = (".parquet", ".parq", ".pq")


def parquet(files: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]) -> Table:
    """Parquet files as data for `fit` or `select`, which then read them in a few passes.

    Give a file, a folder, a pattern such as "data/*.parquet", or a list of these.
    """
    paths: list[Path] = []
    for given in map(Path, [files] if isinstance(files, str | os.PathLike) else files):
        matches = [given] if given.exists() else _matches(given)
        found = sorted(
            {file.absolute() for match in matches for file in _files(match)}, key=_natural
        )
        if not found:
            raise TermwiseError(f"There is no Parquet file at {given}.")
        paths += [path.resolve() for path in found]
    if not paths:
        raise TermwiseError("The list of Parquet files is empty.")
    return StoredTable(ParquetFiles(paths))


def _matches(pattern: Path) -> list[Path]:
    """As in a data set, a wildcard matches no name that starts with an underscore or a dot."""
    matches = map(Path, glob.glob(str(pattern), recursive=True))
    asked = [part for part in pattern.parts if part.startswith("_")]

    def is_hidden(part: str) -> bool:
        return part.startswith("_") and not any(part == own or fnmatch(part, own) for own in asked)

    return [match for match in matches if not any(map(is_hidden, match.parts))]


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    import pyarrow as pa
    import pyarrow.dataset as ds

    # With a schema, no file is opened yet.
    files = list(map(Path, ds.dataset(path.absolute(), schema=pa.schema([])).files))
    # Hive's parts have no suffix, and a folder may hold other files too.
    return [file for file in files if file.suffix in SUFFIXES] or [f for f in files if not f.suffix]


def _natural(path: Path) -> list[Any]:
    """part.2 comes before part.10, as the rows were written."""
    pieces = re.split(r"([0-9]+)", str(path))
    return [(int(piece), piece) if j % 2 else piece for j, piece in enumerate(pieces)]


def stored_if_lazy(data: Any) -> Any:
    return StoredTable(DaskFrame(data)) if nw.dependencies.is_dask_dataframe(data) else data


class ParquetFiles:
    def __init__(self, paths: Sequence[Path]) -> None:
        from termwise.tables.arrow import index_columns

        self.paths = paths
        with _open(paths[0]) as file:
            schema = file.schema_arrow
        self.names, self.index = schema.names, index_columns(schema)

    def scan(
        self, task_for: TaskFor[T], names: list[str], zones: Zones, stop: int | None = None
    ) -> Iterator[T]:
        start, size = 0, min(max(BATCH_CELLS // max(len(names), 1), 8192), 2**18)
        for path in self.paths:
            with _open(path) as file:
                if absent := set(names).difference(file.schema_arrow.names):
                    raise TermwiseError(f"{path} has no column {min(absent)!r}.")
                for batch in file.iter_batches(size, columns=names or self.names[:1]):
                    task = task_for(slice(start, start + len(batch)))
                    yield task(read(batch, names, zones))
                    start += len(batch)
                    if stop is not None and start >= stop:
                        return


def _open(path: Path) -> Any:
    import pyarrow.parquet as pq

    try:
        return pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False)
    except (OSError, ValueError) as error:
        raise TermwiseError(f"{path} cannot be read as Parquet: {error}") from None


class DaskFrame:
    """Each task runs where its partition is, on Dask's current scheduler or client."""

    index = ()

    def __init__(self, frame: Any) -> None:
        self.names = [str(name) for name in frame.columns]
        # Once: Dask's optimiser may cut a frame differently for each choice of columns.
        self.partitions = frame.to_delayed()

    @cached_property
    def lengths(self) -> list[int]:
        import dask

        return list(dask.compute(*map(dask.delayed(len), self.partitions)))

    def scan(
        self, task_for: TaskFor[T], names: list[str], zones: Zones, stop: int | None = None
    ) -> Iterator[T]:
        import dask

        tasks, start = [], 0
        for partition, length in zip(self.partitions, self.lengths, strict=True):
            if length and (stop is None or start < stop):
                task = dask.delayed(task_for(slice(start, start + length)), traverse=False)
                tasks.append(dask.delayed(_run)(task, partition, names, zones))
            start += length
        yield from dask.compute(*tasks)


def _run(task: Callable[[Table], T], partition: Any, names: list[str], zones: Zones) -> T:
    return task(read(partition, names, zones))
