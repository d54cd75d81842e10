"""Text columns become factors, unless they look like spoilt numbers or like IDs."""

from collections.abc import Collection, Iterable, Iterator

from attrs import evolve

from termwise.contracts import Labels
from termwise.core.design.table import (
    Categories,
    Table,
    are_padded,
    needs_memory,
    non_numbers,
    used_levels,
)
from termwise.core.formula.parts import Part
from termwise.core.formula.terms import Formula, applied
from termwise.core.plugins import defaults
from termwise.core.syntax import Call
from termwise.errors import TermwiseError, listing
from termwise.tables.marks import DOUBTFUL
from termwise.tables.times import ISO_DATE

FEW = 10


def with_codes_as_numbers(formula: Formula, table: Table, numeric: Iterable[str]) -> Table:
    """Digits with leading zeros are numbers where nothing else would do, as in `log(x)`."""
    parts = (part for slots in formula.products for slot in slots for part in slot)
    calls = [part for part in parts if part.basis] + [formula.response, *formula.offsets]
    needed = {*numeric, *(name for part in calls for name in _as_numbers(part))}
    text = [name for name in needed if table.kind(name) == "labels"]
    padded = [name for name in text if are_padded(table.labels(name).levels)]
    if padded and not table.in_memory:
        raise needs_memory(f"Reading the text in {listing(padded)} as numbers")
    return table.with_columns({name: table.numbers(name) for name in padded}) if padded else table


def _as_numbers(part: Part) -> Iterator[str]:
    if part.basis is None:
        yield from part.variables
    for inner in part.inputs:
        if inner.basis or (part.basis and part.basis.takes != "labels"):
            yield from _as_numbers(inner)


def as_factors(formula: Formula, table: Table) -> tuple[Formula, list[str]]:
    """The formula with its bare text columns coded, and notes on what was done unasked."""
    text = {name for name in table.columns if table.kind(name) == "labels"}
    coded: dict[Part, Part] = {}
    doubts: dict[str, str] = {}
    notes = []
    for slots in formula.products if text else ():
        for part in (part for slot in slots for part in slot):
            name = part.variables[0]
            if part.basis or name not in text or part in coded or name in doubts:
                continue
            column = table.labels(name)
            if doubt := _doubt(part, column, name in formula.dotted):
                doubts[name] = doubt
                continue
            coded[part] = evolve(applied(Call(defaults.FACTOR), [part]), label=part.label)
            if not isinstance(column, Categories) and are_padded(column.levels):
                notes.append(
                    f"Column {name!r} has leading zeros, as in {column.levels[0]!r}, so its values "
                    f"are taken as categories. Write poly({part.label}, 1) for a slope."
                )
    formula = without(formula, doubts)
    if coded:
        products = tuple(
            tuple(tuple(coded.get(part, part) for part in slot) for slot in slots)
            for slots in formula.products
        )
        formula = evolve(formula, products=products)
    return formula, [*doubts.values(), *notes]


def without(formula: Formula, names: Collection[str]) -> Formula:
    """Less the terms that read these columns."""
    if not names:
        return formula
    products = tuple(
        slots
        for slots in formula.products
        if not any(v in names for slot in slots for part in slot for v in part.variables)
    )
    return evolve(formula, products=products)


def _doubt(part: Part, column: Labels, dotted: bool) -> str | None:
    name = part.variables[0]
    levels, words = used_levels(column), non_numbers(column)
    remedy = f"Write factor({part.label}) if its values are categories."
    numbers = len(levels) - len(words)
    only_marks = all(word.strip().lower() in DOUBTFUL for word in words)
    most = FEW if not words else 1 if only_marks else max(len(words), 2)
    declared = isinstance(column, Categories)
    if numbers > most and not declared and not are_padded(levels):
        stray = f"but for {listing(words, 3)}" if words else f"such as {listing(levels[-2:])}"
        raise TermwiseError(
            f"Column {name!r} is text that looks like numbers, {stray}. "
            f"Convert it to numbers, with a missing value wherever there is none. {remedy}"
        )
    strays = [level for level in levels if not ISO_DATE.fullmatch(level)]
    marked = strays and all(stray.strip().lower() in DOUBTFUL for stray in strays)
    if marked and len(levels) - len(strays) > FEW and not declared:
        raise TermwiseError(
            f"Column {name!r} is text that looks like dates, but for {listing(strays, 3)}. "
            f"Convert it to dates, with a missing value wherever there is none. {remedy}"
        )
    n = int((column.codes >= 0).sum())
    if len(levels) > max(n / 2, FEW) or len(levels) == n > 2:
        fact = f"Column {name!r} has {len(levels)} different labels in {n} rows, like an ID"
        if not dotted:
            raise TermwiseError(f"{fact}. {remedy}")
        return f"{fact}, and was left out. {remedy}"
    return None
