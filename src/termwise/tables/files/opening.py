"""Opens a file as a `Sheet`. DuckDB parses text, calamine workbooks and pyarrow Parquet.

DuckDB sees only a private copy, so no name is ever taken for a pattern or an address.
"""

import csv
import io
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib.resources import files
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import duckdb
import numpy as np

from termwise.data import example_names
from termwise.errors import TermwiseError, listing, unknown
from termwise.tables.files.header import header_and_rows
from termwise.tables.files.options import Reading
from termwise.tables.files.sheet import Sheet
from termwise.tables.sources import SUFFIXES

FORMATS = dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel")
FORMATS |= dict.fromkeys(SUFFIXES, "parquet")

# Left to itself the sniffer also picks a quote, a comment mark and rows to skip: after one row
# that is too long, it skips all those before it. So it is asked for the delimiter alone.
_DIALECT = """header=false, all_varchar=true, quote='"', escape='"', comment='', parallel=false"""


@contextmanager
def open_sheet(file: str, reading: Reading) -> Iterator[Sheet]:
    kind = reading.format or FORMATS.get(Path(file).suffix.lower(), "csv")
    with TemporaryDirectory() as folder, _database(folder) as database, _bytes(file) as source:
        copy = Path(folder) / "table"
        try:
            if kind == "parquet":
                sheet = _parquet(database, source, file)
            elif kind == "excel":
                _copy_workbook(source, copy, reading)
                width = _load(database, copy, ",")
                sheet = Sheet(database, *header_and_rows(database, width, reading))
            else:
                _copy_text(source, copy, reading.encoding)
                delimiter = _delimiter(database, copy, reading.delimiter)
                if delimiter == " ":
                    _close_up(copy)
                width = _load(database, copy, delimiter)
                names, rows = header_and_rows(database, width, reading, delimiter)
                sheet = Sheet(database, names, rows, delimiter)
        except (duckdb.Error, csv.Error) as error:
            reason = str(error).replace(str(copy), file).split("Possible")[0].split("\n\n")[0]
            reason = " ".join(reason.split())[:300].rstrip(".")
            remedy = "Check its quotes, or set format= or its delimiter, such as delimiter=' '."
            raise TermwiseError(
                f"{file} cannot be read as {kind}. {reason}. {remedy * (kind == 'csv')}".strip()
            ) from None
        yield sheet


def source_path(file: str) -> Path | None:
    """Where a FILE argument lies; None for standard input."""
    if not file.startswith("example:"):
        return None if file == "-" else Path(file)
    name = file.removeprefix("example:")
    if name not in example_names():
        raise unknown("example", name, example_names())
    return Path(str(files("termwise.data") / f"{name}.csv"))


def _bytes(file: str) -> BinaryIO:
    path = source_path(file)
    return path.open("rb") if path else io.BytesIO(sys.stdin.buffer.read())


def _database(folder: str) -> duckdb.DuckDBPyConnection:
    off = ("autoinstall_known_extensions", "autoload_known_extensions")
    database = duckdb.connect(config={**dict.fromkeys(off, False), "temp_directory": folder})
    database.execute("set allowed_directories = [?]", [folder])
    database.execute("set enable_external_access = false; set enable_progress_bar = false")
    database.execute("set TimeZone = 'UTC'")
    return database


def _parquet(database: duckdb.DuckDBPyConnection, source: BinaryIO, file: str) -> Sheet:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(pa.BufferReader(source.read())).read()
    except (pa.ArrowException, OSError) as error:
        raise TermwiseError(f"{file} cannot be read as parquet. {error}") from None
    unknown_to_duckdb = (pa.types.is_float16, pa.types.is_decimal256)
    cells = [
        column.cast(pa.string()) if any(test(column.type) for test in unknown_to_duckdb) else column
        for column in table.columns
    ]
    database.from_arrow(pa.table(cells, [f"c{j}" for j in range(len(cells))])).create("cells")
    return Sheet(database, table.column_names, np.arange(len(table)), typed=table)


def _close_up(copy: Path) -> None:
    """Leave one space between cells, so that aligned columns can be read."""
    with copy.open(encoding="utf-8-sig") as text:
        lines = text.readlines()
    header, *rows = [row for row in csv.reader(lines, delimiter=" ") if row] or [[]]
    if all(header) and all(len(row) == len(header) for row in rows):
        return  # it has single spaces already, so two in a row enclose an empty cell
    cells = csv.reader(
        (line.strip() + "\n" for line in lines), delimiter=" ", skipinitialspace=True
    )
    _write(copy, cells, " ")


def _write(copy: Path, rows: Iterable[Iterable[object]], delimiter: str) -> None:
    with copy.open("w", encoding="utf-8", newline="") as target:
        writer = csv.writer(target, delimiter=delimiter, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerows(rows)


def _copy_text(source: BinaryIO, copy: Path, encoding: str) -> None:
    try:
        with io.TextIOWrapper(source, encoding) as text, copy.open("w", encoding="utf-8") as target:
            shutil.copyfileobj(text, target)
    except (UnicodeError, LookupError) as error:
        raise TermwiseError(
            f"The file cannot be read as {encoding} text ({error}). Set encoding=, such as "
            "cp1252 or utf-16, or format= if it is Excel or Parquet."
        ) from None


def _copy_workbook(source: BinaryIO, copy: Path, reading: Reading) -> None:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(source)
        if reading.sheet is not None and reading.sheet not in book.sheet_names:
            raise unknown("sheet", reading.sheet, book.sheet_names)
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        names = names if reading.sheet is None else [reading.sheet]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        sides = {name: min(sheet.height, sheet.width, 2) for name, sheet in sheets.items()}
        # A single row or column, such as a note, is no rival to a table.
        names = [name for name in names if sides[name] == max(1, *sides.values())]
        if len(names) > 1:
            raise TermwiseError(f"The workbook has sheets {listing(names)}. Name one with sheet=.")
        rows = sheets[names[0]].to_python() if names else []
    except CalamineError as error:
        raise TermwiseError(
            f'The file cannot be read as a workbook ({error}). If it is text, set format="csv".'
        ) from None

    def written(value: object) -> object:
        if isinstance(value, timedelta):
            value = value / timedelta(days=1)
        if not isinstance(value, float):
            return value
        return repr(value).removesuffix(".0").replace(".", reading.decimal or ".")

    _write(copy, (map(written, row) for row in rows), ",")


def _delimiter(database: duckdb.DuckDBPyConnection, copy: Path, given: str | None) -> str:
    if given in ("tab", r"\t"):
        return "\t"
    if given is not None and (len(given) != 1 or given in '"\r\n'):
        raise TermwiseError(f"delimiter= takes one character, or tab, not {given!r}.")
    if given or not copy.stat().st_size:
        return given or ","
    query = f"select Delimiter from sniff_csv(?, {_DIALECT}, ignore_errors=true)"
    return str(database.execute(query, [str(copy)]).fetchall()[0][0])


def _load(database: duckdb.DuckDBPyConnection, copy: Path, delimiter: str) -> int:
    """Make the table `cells`, wide enough for any row. An empty cell is '', an absent one null."""
    with copy.open("rb") as lines:
        width = 1 + max(map(bytes.count, lines, repeat(delimiter.encode())), default=0)
    database.execute(
        f"create table cells as from read_csv(?, {_DIALECT}, auto_detect=false, delim=?, "
        "columns=?, null_padding=true, nullstr=chr(0), hive_partitioning=false)",
        [str(copy), delimiter, {f"c{j}": "varchar" for j in range(width)}],
    )
    return width
