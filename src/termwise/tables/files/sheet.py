"""A file's cells in a database, and the ways to fetch them."""

from collections.abc import Iterator
from typing import Any

import duckdb
import numpy as np
from attrs import field, frozen

from termwise.contracts import Floats, Ints

BATCH = 100_000  # cells that one query fetches, unless a column has more


@frozen(eq=False)
class Sheet:
    """The table `cells` of a database, with columns c0, c1 and so on."""

    database: duckdb.DuckDBPyConnection
    names: list[str]
    rows: Ints
    """Which rows of `cells` hold data."""
    delimiter: str | None = None
    """None unless the file was text."""
    typed: Any = None
    """The same cells as an Arrow table, if the file declares their types."""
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
        odd += " or ltrim(cell) between '00' and '0:'"  # a leading zero may mark a code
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
