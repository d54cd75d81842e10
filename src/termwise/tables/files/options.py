"""How to read a file. Each field's docstring is its line in `--help`, so imports stay light."""

from dataclasses import dataclass
from typing import Literal

Format = Literal["csv", "excel", "parquet"]
DecimalMark = Literal[".", ","]


@dataclass(frozen=True, kw_only=True)
class Reading:
    format: Format | None = None
    """By default, what the file's name says. csv includes TSV."""
    encoding: str = "utf-8"
    """Of a text file, such as cp1252 or utf-16."""
    delimiter: str | None = None
    """The character between cells, or tab. A space stands for any run of spaces."""
    decimal: DecimalMark | None = None
    """The decimal mark, where the numbers leave it in doubt."""
    date_format: str | None = None
    """Such as %d/%m/%Y, where the dates leave it in doubt."""
    time_zone: str | None = None
    """The clock for times that are written with offsets, such as Europe/Paris."""
    na: tuple[str, ...] = ()
    """A mark for a missing value, such as '?'. Repeat it for more."""
    text: tuple[str, ...] = ()
    """A column of categories, whatever it looks like. Repeat it for more."""
    sheet: str | None = None
    """The name of a workbook's sheet."""
    skip: int | None = None
    """How many rows stand above the header, not counting empty ones."""
    skip_last: int | None = None
    """How many rows of totals or notes end the file, not counting empty ones."""
