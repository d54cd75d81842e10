"""JSON and CSV, and the check that no output takes the place of an input."""

import csv
import io
import json
import math
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from termwise.contracts import Floats
from termwise.errors import TermwiseError
from termwise.tables.files.cells import NUMBER
from termwise.tables.files.columns import FileColumns
from termwise.tables.files.opening import source_path


def check_outputs(inputs: list[str], **outputs: Path | None) -> None:
    """Refuse, before any work, a path that cannot be written or that has another use."""
    taken: dict[object, str] = {}
    for file in inputs:
        with suppress(OSError):  # reading will say what is wrong with it
            source = source_path(file)
            status = source.stat() if source else os.fstat(sys.stdin.fileno())
            taken[status.st_dev, status.st_ino] = "an input"
    for option, path in outputs.items():
        if path is None:
            continue
        if path.is_dir() or not path.parent.is_dir():
            raise TermwiseError(f"--{option} {path}: give a file in a folder that exists.")
        place = (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()
        if place in taken:
            raise TermwiseError(f"--{option} {path} would overwrite {taken[place]}. Rename it.")
        taken[place] = f"the file of --{option}"


def as_json(value: object) -> str:
    """Strict JSON: a number that is not finite is null."""
    return json.dumps(_plain(value), indent=2, allow_nan=False)


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_csv(columns: FileColumns, added: Mapping[str, Floats]) -> str:
    """A file's rows with more columns, in the file's own delimiter and decimal mark."""
    sheet, decimal = columns.sheet, columns.notation.decimal or "."
    names = list(sheet.names)
    plain = [sheet.numbers(j, decimal) is not None for j in range(len(names))]
    for name in added:
        while name in names:
            name += "_"
        names.append(name)
    out = io.StringIO()
    writer = csv.writer(out, delimiter=sheet.delimiter or ",", lineterminator="\n")
    writer.writerow(map(_inert, names))
    for rows, text in sheet.batches():
        cells = [map(str.strip if ok else _inert, c) for ok, c in zip(plain, text, strict=True)]
        new = [
            [repr(v).replace(".", decimal) if v == v else "" for v in values[rows].tolist()]
            for values in added.values()
        ]
        writer.writerows(zip(*cells, *new, strict=True))
    return out.getvalue()


def _inert(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    cell = cell.strip().replace("\r", "\n")
    risky = cell.startswith(("=", "+", "-", "@")) and len(cell) > 1
    return f"'{cell}" if risky and not any(n.fullmatch(cell) for n in NUMBER.values()) else cell
