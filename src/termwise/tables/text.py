"""Text columns become factors, unless they look like spoilt numbers or like IDs."""

from attrs import evolve

from termwise.core.design.table import Categories, Table, non_numbers, used_levels
from termwise.core.formula.parts import Part
from termwise.core.formula.terms import Formula, applied
from termwise.core.plugins import defaults
from termwise.core.syntax import Call
from termwise.errors import TermwiseError, listing
from termwise.tables.marks import DOUBTFUL

FEW = 10


def as_factors(formula: Formula, table: Table) -> tuple[Formula, list[str]]:
    """The formula with its bare text columns coded, and a note for each that is left out."""
    text = {name for name in table.columns if table.kind(name) == "labels"}
    coded: dict[Part, Part] = {}
    notes: dict[Part, str] = {}
    for slots in formula.products if text else ():
        for part in (part for slot in slots for part in slot):
            name = part.variables[0]
            if part.basis or name not in text or part in coded or part in notes:
                continue
            if doubt := _doubt(part, table, name in formula.dotted):
                notes[part] = doubt
            else:
                coded[part] = evolve(applied(Call(defaults.FACTOR), [part]), label=part.label)
    if not coded and not notes:
        return formula, []
    products = tuple(
        tuple(tuple(coded.get(part, part) for part in slot) for slot in slots)
        for slots in formula.products
        if not any(part in notes for slot in slots for part in slot)
    )
    return evolve(formula, products=products), list(notes.values())


def _doubt(part: Part, table: Table, dotted: bool) -> str | None:
    name = part.variables[0]
    column = table.labels(name)
    levels, words = used_levels(column), non_numbers(column)
    remedy = f"Write factor({part.label}) if its values are categories."
    numbers = len(levels) - len(words)
    only_marks = all(word.strip().lower() in DOUBTFUL for word in words)
    most = FEW if not words else 1 if only_marks else max(len(words), 2)
    if numbers > most and not isinstance(column, Categories):
        stray = f"but for {listing(words, 3)}" if words else f"such as {listing(levels[-2:])}"
        raise TermwiseError(
            f"Column {name!r} is text that looks like numbers, {stray}. "
            f"Convert it to numbers, with a missing value wherever there is none. {remedy}"
        )
    n = int((column.codes >= 0).sum())
    if len(levels) > max(n / 2, FEW) or len(levels) == n > 2:
        fact = f"Column {name!r} has {len(levels)} different labels in {n} rows, like an ID"
        if not dotted:
            raise TermwiseError(f"{fact}. {remedy}")
        return f"{fact}, and was left out. {remedy}"
    return None
