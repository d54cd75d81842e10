"""What it takes to repeat a search: its options, its software and a fingerprint of its data."""

import hashlib
import json
import platform
from collections.abc import Mapping
from dataclasses import fields
from importlib.metadata import version

import numpy as np

from termwise.contracts import Basis, Criterion, Family, Labels, Search
from termwise.core.design.sample import Data
from termwise.core.design.table import Column, is_missing, used_levels
from termwise.core.formula.parts import Part
from termwise.core.options import Options
from termwise.core.plugins.registry import describe, origin
from termwise.core.search.request import Request
from termwise.core.search.run import Found
from termwise.output.grid import Grid

LIBRARIES = ("termwise", "numpy", "scipy", "numba", "matplotlib")


def options(request: Request, others: Mapping[str, object]) -> Grid:
    given = {field.name: getattr(request.options, field.name) for field in fields(Options)}
    given["family"] = request.family
    given["weights"] = "one for each row" if request.weights_name == "" else request.weights_name
    for name in ("groups", "order"):
        given[name] = None if getattr(request.data, name) is None else "given"
    given |= {name: value for name, value in others.items() if value or name not in given}
    return Grid([{"Option": name, "Value": _written(value)} for name, value in given.items()])


def _written(value: object) -> str:
    if isinstance(value, Criterion | Search | Family):
        return describe(value)
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value)) or "None"
    return str(value)


def versions(found: Found) -> Grid:
    """Python, the libraries that compute, and each other package that gave a plugin."""
    named = [f"Python {platform.python_version()}", *(f"{n} {version(n)}" for n in LIBRARIES)]
    parts = [encoder.part for block in found.design.blocks for encoder in block.encoders]
    plugins = [
        found.criterion,
        found.request.search,
        found.request.family,
        *_bases(parts),
    ]
    one_of_each = {type(plugin): plugin for plugin in plugins}
    named += map(origin, one_of_each.values())
    return Grid([{"Software": name} for name in dict.fromkeys(named)])


def _bases(parts: list[Part]) -> list[Basis]:
    return [b for part in parts if part.basis for b in (part.basis, *_bases([*part.inputs]))]


def fingerprint(data: Data) -> str:
    """SHA-256 of the columns that were read, whatever their order or the kind of table."""
    digest = hashlib.sha256()
    columns = [(["column", name], data.table[name]) for name in sorted(data.table.columns)]
    beside = {"weights": data.weights, "groups": data.groups, "order": data.order}
    for role, column in columns + [([k], v) for k, v in beside.items() if v is not None]:
        form, values = _canonical(column)
        digest.update(json.dumps([role, form, len(column)]).encode() + values)
    return digest.hexdigest()


def _canonical(column: Column) -> tuple[object, bytes]:
    """Equal values give equal bytes, however labels are coded and whatever the machine."""
    if isinstance(column, Labels):
        levels = sorted(used_levels(column))
        rank = {level: at for at, level in enumerate(levels)}
        codes = np.array([rank.get(level, -1) for level in column.levels] + [-1], dtype="<i8")
        return levels, codes[column.codes].tobytes()
    if column.dtype.kind == "M":
        return "dates", column.astype("<i8").tobytes()
    return "numbers", np.where(is_missing(column), np.nan, column + 0.0).astype("<f8").tobytes()
