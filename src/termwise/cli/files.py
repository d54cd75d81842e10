"""A file as named columns of cells. DuckDB parses text and Parquet, and calamine workbooks.

DuckDB sees only a private copy, so no name is ever taken for a pattern or an address.
"""

import csv
import io
import re
import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from itertools import repeat
from pathlib import Path
from statistics import median_high
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import duckdb
import numpy as np
from attrs import field, frozen

from termwise.cli.options import Reading
from termwise.contracts import Floats, Ints
from termwise.data import example_names
from termwise.errors import TermwiseError, TermwiseWarning, listing, unknown

FORMATS = dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel")
FORMATS |= dict.fromkeys([".parquet", ".pq"], "parquet")
HEAD = 50  # rows that are looked at for the header
BATCH = 100_000  # cells that one query fetches, unless a column has more

# Left to itself the sniffer also picks a quote, a comment mark and rows to skip: after one row
# that is too long, it skips all those before it. So it is asked for the delimiter alone.
_DIALECT = """header=false, all_varchar=true, quote='"', escape='"', comment='', parallel=false"""
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)


@frozen(eq=False)
class Sheet:
    """The table `cells` of a database, with columns c0, c1 and so on."""

    database: duckdb.DuckDBPyConnection
    names: list[str]
    rows: Ints
    """Which rows of `cells` hold data."""
    delimiter: str | None = None
    """None unless the file was text."""
    types: list[str] | None = None
    """Where the file declares them."""
    _fetched: dict[tuple[str, str], tuple[range, Any]] = field(factory=dict, init=False)

    def fetch(self, j: int, sql_type: str, expression: str = "cell") -> Any:
        """A masked array: the SQL `expression` of each `cell` in one column.

        The next few columns come with it, since each query to a wide table is slow.
        """
        batch, values = self._fetched.get((sql_type, expression), (range(0), None))
        if j not in batch:
            batch = range(j, max(len(self.names), j + 1))[: 1 + BATCH // (len(self.rows) + 1)]
            cells = ", ".join(f"try_cast(c{k} as {sql_type})" for k in batch)
            cells = f"unnest([{cells}])" if len(batch) > 1 else cells
            query = f"select {expression} as value from (select {cells} as cell from cells)"
            values = self.database.sql(query).fetchnumpy()["value"].reshape(-1, len(batch))
            self._fetched[sql_type, expression] = batch, values
        return np.ma.asarray(values[self.rows, j - batch.start])

    def text(self, j: int) -> list[str]:
        cells: list[str] = self.fetch(j, "varchar").filled("").tolist()
        return cells

    def numbers(self, j: int, decimal: str) -> Floats | None:
        """The column, if each cell is empty, NA, or a number with at most this decimal mark."""
        cell = "replace(cell, ',', '.')" if decimal == "," else "cell"
        marks = ["_", "+-", "("] + ["."] * (decimal != ".")  # DuckDB reads 1_0, +-1 and nan(1)
        odd = " or ".join(f"contains(cell, '{mark}')" for mark in marks)
        number = f"""case when coalesce(cell, '') in ('', 'NA') then 'nan'::double
            when not ({odd}) then try_cast({cell} as double) end"""
        numbers = self.fetch(j, "varchar", number)
        return None if np.ma.is_masked(numbers) else np.asarray(numbers)

    def batches(self) -> Iterator[tuple[slice, list[list[str]]]]:
        """Runs of rows, and the text in each of their columns."""
        step = 1 + 10 * BATCH // len(self.names)
        cells = ", ".join(f"c{j}::varchar" for j in range(len(self.names)))
        for start in range(0, len(self.rows), step):
            rows = self.rows[start : start + step]
            query = f"select rowid, {cells} from cells where rowid between {rows[0]} and {rows[-1]}"
            ids, *columns = self.database.sql(query).fetchnumpy().values()
            places = np.argsort(ids)[rows - rows[0]]
            text = [np.ma.filled(column, "")[places].tolist() for column in columns]
            yield slice(start, start + step), text


@contextmanager
def open_sheet(file: str, reading: Reading) -> Iterator[Sheet]:
    kind = reading.format or FORMATS.get(Path(file).suffix.lower(), "csv")
    with TemporaryDirectory() as folder, _database(folder) as database, _bytes(file) as source:
        copy = Path(folder) / "table"
        try:
            if kind == "parquet":
                sheet = _parquet(database, source, copy)
            elif kind == "excel":
                _copy_workbook(source, copy, reading)
                sheet = Sheet(database, *_body(database, _load(database, copy, ","), reading))
            else:
                _copy_text(source, copy, reading.encoding)
                delimiter = _delimiter(database, copy, reading.delimiter)
                width = _load(database, copy, delimiter)
                sheet = Sheet(database, *_body(database, width, reading), delimiter)
        except duckdb.Error as error:
            reason = str(error).replace(str(copy), file).split("Possible")[0].split("\n\n")[0]
            reason = " ".join(reason.split())[:300].rstrip(".")
            remedy = "Check its quotes, or set --delimiter or --format."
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


def _parquet(database: duckdb.DuckDBPyConnection, source: BinaryIO, copy: Path) -> Sheet:
    with copy.open("wb") as target:
        shutil.copyfileobj(source, target)
    table = database.read_parquet(str(copy))
    table.select(", ".join(f"#{j + 1} as c{j}" for j in range(len(table.columns)))).create("cells")
    types = [str(kind.id) for kind in table.types]
    # DuckDB renames columns that differ only in case. The schema lists nested fields depth first.
    schema = database.execute("select name, num_children from parquet_schema(?)", [str(copy)])
    names, nested = [], 0
    for name, children in schema.fetchall()[1:]:
        names += [] if nested else [name]
        nested = max(nested - 1, 0) + (children or 0)
    return Sheet(database, names, np.arange(len(table)), types=types)


def _copy_text(source: BinaryIO, copy: Path, encoding: str) -> None:
    try:
        with io.TextIOWrapper(source, encoding) as text, copy.open("w", encoding="utf-8") as target:
            shutil.copyfileobj(text, target)
    except (UnicodeError, LookupError) as error:
        raise TermwiseError(
            f"The file cannot be read as {encoding} text ({error}). Set --encoding, such as "
            "cp1252 or utf-16, or --format if it is Excel or Parquet."
        ) from None


def _copy_workbook(source: BinaryIO, copy: Path, reading: Reading) -> None:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(source)
        if reading.sheet is not None and reading.sheet not in book.sheet_names:
            raise unknown("sheet", reading.sheet, book.sheet_names)
        names = book.sheet_names if reading.sheet is None else [reading.sheet]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        sides = {name: min(sheet.height, sheet.width, 2) for name, sheet in sheets.items()}
        # A single row or column, such as a note, is no rival to a table.
        names = [name for name in names if sides[name] == max(1, *sides.values())]
        if len(names) > 1:
            raise TermwiseError(f"The workbook has sheets {listing(names)}. Name one with --sheet.")
        rows = sheets[names[0]].to_python() if names else []
    except CalamineError as error:
        raise TermwiseError(
            f"The file cannot be read as a workbook ({error}). If it is text, set --format csv."
        ) from None

    def written(value: object) -> object:
        if not isinstance(value, float):
            return value
        return repr(value).removesuffix(".0").replace(".", reading.decimal or ".")

    with copy.open("w", encoding="utf-8", newline="") as target:
        writer = csv.writer(target, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerows(map(written, row) for row in rows)


def _delimiter(database: duckdb.DuckDBPyConnection, copy: Path, given: str | None) -> str:
    if given in ("tab", r"\t"):
        return "\t"
    if given is not None and (len(given) != 1 or given in '"\r\n'):
        raise TermwiseError(f"--delimiter takes one character, or tab, not {given!r}.")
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
        "columns=?, null_padding=true, nullstr=chr(0))",
        [str(copy), delimiter, {f"c{j}": "varchar" for j in range(width)}],
    )
    return width


def _body(
    database: duckdb.DuckDBPyConnection, width: int, reading: Reading
) -> tuple[list[str], Ints]:
    """The header, and the rows below it that hold data."""
    every = ", ".join(f"c{j}" for j in range(width))
    survey = database.sql(
        rf"select regexp_matches(concat({every}), '[^\s\pZ]') as filled, "
        f"list_count([{every}]) as length, hash([{every}]) as digest from cells"
    ).fetchnumpy()

    def cells(rows: Ints) -> list[list[str]]:
        query = f"select rowid, * from cells where rowid in ({', '.join(map(str, rows))})"
        found = sorted(database.execute(query).fetchall())
        return [[cell.strip() for cell in row[1:] if cell is not None] for row in found]

    if min(reading.skip or 0, reading.skip_last or 0) < 0:
        raise TermwiseError("--skip and --skip-last count rows, so they cannot be negative.")
    rows = np.flatnonzero(survey["filled"])
    rows = rows[reading.skip or 0 : max(len(rows) - (reading.skip_last or 0), 0)]
    if not len(rows):
        raise TermwiseError("The file is empty: it has no header.")
    head = cells(rows[:HEAD])
    titles = _titles(head) if reading.skip is None else 0
    names, top, rows = head[titles], rows[titles], rows[titles + 1 :]
    if (again := survey["digest"][rows] == survey["digest"][top]).any():
        warn(f"Rows that repeat the header were left out: {again.sum()}.")
        rows = rows[~again]
    if not len(rows):
        return names, rows
    if width == 1:  # here a row of one empty cell is a missing value
        return names, np.union1d(rows, top + np.flatnonzero(~survey["filled"][top : rows[-1]]))

    # A delimiter may end the header alone, or each row alone.
    while len(names) > survey["length"][rows[0]] and not names[-1]:
        names.pop()
    ends = cells(rows[[0, -1]])
    first, last = ends[0], ends[-1]
    length = len(names) + (first[len(names) :] == [""])
    ragged = survey["length"][rows] != length
    sheet = Sheet(database, names, rows)
    if length > len(names):
        ragged |= [bool(cell.strip()) for cell in sheet.text(len(names))]
    for k in np.flatnonzero(ragged)[:1]:
        row = cells(rows[k : k + 1])[0]
        raise TermwiseError(
            f"Row {k + 1} below the header has {len(row)} cells ({listing(row, 3)}), and the "
            f"header has {len(names)} ({listing(names, 3)}). Mend the file, or set --delimiter, "
            "--skip for rows above the header, or --skip-last for notes at the end."
        )
    _check_last(sheet, last, reading)
    return names, rows


def _titles(head: list[list[str]]) -> int:
    """How many rows stand above the header: those that fill at most half of a usual row.

    The first cell always counts, as the header leaves it empty above row numbers.
    """
    filled = [1 + sum(map(bool, row[1:])) for row in head]
    usual = median_high(filled)
    count = next(k for k, cells in enumerate(filled) if 2 * cells > usual)
    if count:
        titles = listing((" ".join(filter(None, row))[:60] for row in head[:count]), 3)
        warn(f"Rows above the header were passed over: {titles}. --skip sets how many.")
    return count


def _check_last(sheet: Sheet, last: list[str], reading: Reading) -> None:
    j, word = next(((j, cell) for j, cell in enumerate(last) if cell), (0, ""))
    if reading.skip_last is None and _TOTAL.fullmatch(word) and sheet.text(j).count(word) <= 1:
        raise TermwiseError(
            f"The last row starts with {word!r}. Set --skip-last 1 if it sums the others, "
            "or --skip-last 0 if it is data."
        )


def warn(message: str) -> None:
    warnings.warn(message, TermwiseWarning, stacklevel=2)
