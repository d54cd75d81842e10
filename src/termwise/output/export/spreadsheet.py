"""A formula for row 2 of a sheet with a header row. It is #N/A where there is no prediction."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from termwise.contracts.expr import Expr, apply
from termwise.errors import TermwiseError, unknown
from termwise.output.equation.notation import (
    ATOM,
    COMMON,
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
from termwise.output.export.levels import Spellings

# Excel's limits.
MAX_FORMULA = 8192
MAX_TEXT = 255
MAX_ARGUMENTS = 255


class Spreadsheet(Notation):
    forms: ClassVar[Mapping[str, Form]] = {
        **COMMON,
        **functions("{NAME}({x})", "exp", "sqrt", "sin", "cos", "abs"),
        "variable": ("N({0})", ATOM),  # TRUE is 1
        "date": ("{0} - DATE(1970,1,1)", SUM),
        "month": ("MONTH({0} + DATE(1970,1,1))", ATOM),
        "weekday": ("WEEKDAY({0} + DATE(1970,1,1),2)", ATOM),
        "log": ("LN({0})", ATOM),
        "floor": ("INT({0})", ATOM),
        "logistic": ("1/(1 + EXP(MIN(-{0},700)))", PRODUCT, ATOM),
        "normal_cdf": ("NORMSDIST({0})", ATOM),
        "pi": ("PI()", ATOM),
        "max": ("MAX({0},{1})", ATOM),
        "min": ("MIN({0},{1})", ATOM),
        "clamp": ("MIN(MAX({0},{1}),{2})", ATOM),
        "if": ("IF({0},{1},{2})", ATOM),
        "indicator": ("IF({0},1,0)", ATOM),
        "and": ("IF({0},{1},FALSE)", TEST),  # AND and OR would evaluate both sides
        "or": ("IF({0},TRUE,{1})", TEST),
        "missing": ("LEN({0}) = 0", TEST),
        "present variable": ("OR(ISNUMBER({0}),ISLOGICAL({0}))", TEST),
        "present date": ("ISNUMBER({0})", TEST),
        "present label": ("LEN({0}) > 0", TEST),
    }

    def __init__(self, tree: Equation, header: Sequence[str]) -> None:
        self.spellings = Spellings(tree, {"0": "FALSE", "1": "TRUE"})
        self.header = list(header)

    def column(self, name: str) -> str:
        if name not in self.header:
            raise unknown("column", name, map(str, self.header), " among the sheet's columns")
        letters, position = "", self.header.index(name) + 1
        while position:
            position, letter = divmod(position - 1, 26)
            letters = chr(ord("A") + letter) + letters
        return letters

    def variable(self, leaf: Expr) -> str:
        return f"${self.column(str(leaf.value))}2"

    def text(self, value: str) -> str:
        pieces = [value[i : i + MAX_TEXT // 2] for i in range(0, len(value) or 1, MAX_TEXT // 2)]
        return "&".join('"' + piece.replace('"', '""') + '"' for piece in pieces)

    def number(self, value: float, digits: int = 17) -> tuple[str, int]:
        return plain(value, digits).upper(), ATOM

    def spell(self, expr: Expr) -> tuple[str, int]:
        expr = self.spellings.widened(expr)
        if expr.op not in ("=", "among"):
            return super().spell(expr)
        tests = [self._equality(expr.args[0], level) for level in expr.args[1:]]
        return _joined("OR", tests) if expr.op == "among" else tests[0], TEST

    def _equality(self, cell: Expr, level: Expr) -> str:
        if level.op == "text":
            return f"EXACT({self.write(cell)},{self.write(level)})"  # = would ignore case
        return super().spell(cell.equals(level))[0]


def spreadsheet(
    tree: Equation, mean: Expr, header: Sequence[str], read_as: Mapping[str, str]
) -> str:
    notation = Spreadsheet(tree, [read_as.get(own, own) for own in header])
    spelt = dict(zip(notation.header, header, strict=True))
    names = [str(leaf.value) for leaf in tree.inputs]
    # Checking the header tells the reader which column is which, and catches a wrong order.
    tests = [f"EXACT(${notation.column(name)}$1,{notation.text(spelt[name])})" for name in names]
    tests += [notation.test(apply("present", leaf)) for leaf in tree.required]
    tests += [notation.test(domain) for _, domain in tree.domains]
    total = notation.mean(mean, " ".join(unsigned(notation.summands(tree.summands, 17))))
    formula = f"=IF({_joined('AND', tests)},{total},NA())" if tests else f"={total}"
    if len(formula) > MAX_FORMULA:
        raise TermwiseError(
            f"The formula has {len(formula):,} characters, and a spreadsheet takes {MAX_FORMULA:,}."
            " Choose a smaller model, or export to SQL or Python."
        )
    return formula


def _joined(function: str, tests: Sequence[str]) -> str:
    if len(tests) > MAX_ARGUMENTS:
        tests = [*tests[: MAX_ARGUMENTS - 1], _joined(function, tests[MAX_ARGUMENTS - 1 :])]
    return f"{function}({','.join(tests)})"
