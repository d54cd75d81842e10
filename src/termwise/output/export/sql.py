"""One SQL expression, for the list after SELECT. It is NULL where there is no prediction."""

from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar

from termwise.contracts.expr import Expr, apply
from termwise.errors import TermwiseError
from termwise.output.equation.notation import (
    AND,
    ATOM,
    COMMON,
    OR,
    PRODUCT,
    SUM,
    TEST,
    Form,
    Notation,
    functions,
    plain,
    unsigned,
)
from termwise.output.equation.tree import Equation
from termwise.output.export.levels import Spellings, levels_of

GROUP = 100
"""Longer chains are bracketed in groups, since databases limit the depth of an expression."""

DAY = "DATE '1970-01-01' + CAST(FLOOR({0}) AS INTEGER)"
TEXT = "CAST({0} AS VARCHAR)"


class SQL(Notation):
    """Standard SQL. It avoids GREATEST and LEAST, which SQLite lacks and others let skip a NULL."""

    forms: ClassVar[Mapping[str, Form]] = {
        **COMMON,
        **functions("{NAME}({x})", "sqrt", "sin", "cos", "abs", "floor"),
        "variable": ("CAST({0} AS DOUBLE PRECISION)", ATOM),  # integers overflow, and divide whole
        "label": (TEXT, ATOM),
        "date": (
            "(CAST(EXTRACT(EPOCH FROM CAST({0} AS TIMESTAMP)) AS DOUBLE PRECISION)/86400)",
            ATOM,
        ),
        "month": (f"EXTRACT(MONTH FROM {DAY})", ATOM),
        "weekday": (f"EXTRACT(ISODOW FROM {DAY})", ATOM),
        "^": ("POWER({0}, {1})", ATOM),
        "log": ("LN({0})", ATOM),
        # In PostgreSQL, an EXP that underflows is an error.
        "exp": ("CASE WHEN {0} < -700 THEN 0e0 ELSE EXP({0}) END", ATOM),
        "logistic": (
            "1/(1 + EXP(CASE WHEN {0} < -700 THEN 700 WHEN {0} > 700 THEN -700 ELSE -{0} END))",
            PRODUCT,
            ATOM,
        ),
        "pi": ("PI()", ATOM),
        "max": ("CASE WHEN {0} > {1} THEN {0} ELSE {1} END", ATOM),
        "min": ("CASE WHEN {0} < {1} THEN {0} ELSE {1} END", ATOM),
        "clamp": ("CASE WHEN {0} < {1} THEN {1} WHEN {0} > {2} THEN {2} ELSE {0} END", ATOM),
        "if": ("CASE WHEN {0} THEN {1} ELSE {2} END", ATOM),
        "indicator": ("CASE WHEN {0} THEN 1e0 ELSE 0e0 END", ATOM),
        "among": ("{0} IN ({1})", TEST),
        "and": ("{0} AND {1}", AND, AND, AND),
        "or": ("{0} OR {1}", OR, OR, OR),
        "missing": ("{0} IS NULL", TEST),
        "present": ("{0} IS NOT NULL", TEST),
        # SQLite casts stray text, and the name of a column that is not there, to 0.
        # The product by 0 is not 0 for NaN, which others rank above every number.
        "present variable": (
            "CAST({0} AS DOUBLE PRECISION) = {0} AND CAST({0} AS DOUBLE PRECISION)*0 = 0",
            AND,
        ),
        # PostgreSQL casts no boolean to a number, so a column that may be one goes through text.
        "flag": (
            f"CAST(CASE {TEXT} WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE {TEXT} END"
            " AS DOUBLE PRECISION)",
            ATOM,
        ),
        "present flag": (
            f"({TEXT} IN ('true', 'false') OR RTRIM({TEXT}, '0123456789') <> {TEXT}"
            f" AND RTRIM({TEXT}, '0123456789.e+-') = '')",
            TEST,
        ),
    }

    def __init__(self, tree: Equation, flags: Collection[object]) -> None:
        """`flags` names the variables that may be stored as booleans."""
        self.flags = flags
        self.spellings = Spellings(tree, {"0": "false", "1": "true"}, whole="{}.0")

    def spell(self, expr: Expr) -> tuple[str, int]:
        leaf = expr.args[0] if expr.op == "present" else expr
        if leaf.op == "variable" and leaf.value in self.flags:
            return self.fill("flag" if leaf is expr else "present flag", [self.variable(leaf)])
        return super().spell(self.spellings.widened(expr))

    def variable(self, leaf: Expr) -> str:
        return _quoted(str(leaf.value), '"')

    def text(self, value: str) -> str:
        return _quoted(value, "'")

    def number(self, value: float, digits: int = 17) -> tuple[str, int]:
        text = plain(value, digits)
        return text if "e" in text else f"{text}e0", ATOM  # an exponent makes it floating point


class SQLite(SQL):
    """SQLite keeps dates as ISO text, and reads them to the millisecond."""

    forms: ClassVar[Mapping[str, Form]] = {
        **SQL.forms,
        "date": ("(ROUND((julianday({0}) - 2440587.5)*86400e3)/86400e3)", ATOM),
        "month": ("CAST(strftime('%m', {0} + 2440587.5) AS REAL)", ATOM, SUM),
        "weekday": ("((strftime('%w', {0} + 2440587.5) + 6) % 7 + 1)", ATOM, SUM),
        "present date": ("typeof({0}) = 'text' AND julianday({0}) IS NOT NULL", AND),
    }


def dialect(to: str, tree: Equation, ranges: Mapping[str, tuple[float, float]]) -> SQL:
    if to == "sqlite":
        return SQLite(tree, ())
    if to == "postgresql":  # its numbers keep every digit as text, so any column may be a flag
        return SQL(tree, {leaf.value for leaf in tree.inputs})
    seen = {leaf.value: levels for leaf, levels in levels_of(tree).items()}
    seen |= {name: set(ends) for name, ends in ranges.items()}
    return SQL(tree, {name for name, values in seen.items() if values <= {0.0, 1.0}})


def sql(tree: Equation, mean: Expr, notation: SQL) -> str:
    seen: dict[str, object] = {}
    for leaf in tree.inputs:
        other = seen.setdefault(str(leaf.value).lower(), leaf.value)
        if other != leaf.value:
            raise TermwiseError(f"SQL cannot tell {other!r} from {leaf.value!r}. Rename one.")
    terms = notation.summands(tree.summands, 17)
    while len(terms) > GROUP:
        terms = ["+ (" + "\n    ".join(unsigned(group)) + ")" for group in _groups(terms)]
    total = notation.mean(mean, "\n    ".join(unsigned(terms)))
    checks = [apply("present", leaf) for leaf in tree.required] + [d for _, d in tree.domains]
    tests = [notation.test(check, AND) for check in checks]
    while len(tests) > GROUP:
        tests = ["(" + "\n    AND ".join(group) + ")" for group in _groups(tests)]
    if not tests:
        return total
    return "CASE WHEN " + "\n    AND ".join(tests) + f"\nTHEN {total}\nEND"


def _groups(items: Sequence[str]) -> list[Sequence[str]]:
    return [items[i : i + GROUP] for i in range(0, len(items), GROUP)]


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise TermwiseError(f"SQL cannot hold the null character in {text!r}. Remove it.")
    return mark + text.replace(mark, mark * 2) + mark
