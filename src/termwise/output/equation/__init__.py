"""The fitted equation as text."""

import json
from collections.abc import Mapping, Sequence
from typing import ClassVar

from termwise.contracts.expr import Expr
from termwise.core.syntax import quote
from termwise.fitted_model import Fitted
from termwise.output.equation.notation import (
    AND,
    ATOM,
    COMMON,
    OR,
    PRODUCT,
    TEST,
    Form,
    Notation,
    check_digits,
    functions,
    unsigned,
)
from termwise.output.equation.tree import ETA, build

WIDTH = 88

LEGEND = {
    "indicator": "[...] is 1 where it is true, and 0 elsewhere",
    "date": "days(...) counts days from 1970-01-01",
    "month": "month(...) runs from 1 for January to 12",
    "weekday": "weekday(...) runs from 1 for Monday to 7",
    "clamp": "clamp(x, a, b) is x, but no less than a and no more than b",
    "if": "if(test, a, b) is a where the test is true, and b elsewhere",
}


class Text(Notation):
    names_recurring = True
    forms: ClassVar[Mapping[str, Form]] = {
        **COMMON,
        **functions("{name}({x})", "exp", "log", "sqrt", "sin", "cos", "abs", "floor"),
        **functions("{name}({x})", "month", "weekday", "normal_cdf", "mean"),
        "probability": ("P({0})", ATOM),
        "statistic": ("{0}({1})", ATOM),
        "logistic": ("1/(1 + exp(-{0}))", PRODUCT, ATOM),
        "date": ("days({0})", ATOM),
        "pi": ("pi", ATOM),
        "max": ("max({0}, {1})", ATOM),
        "min": ("min({0}, {1})", ATOM),
        "clamp": ("clamp({0}, {1}, {2})", ATOM),
        "if": ("if({0}, {1}, {2})", ATOM),
        "indicator": ("[{0}]", ATOM),
        "among": ("{0} in ({1})", TEST),
        "and": ("{0} and {1}", AND, AND, AND),
        "or": ("{0} or {1}", OR, OR, OR),
        "missing": ("missing({0})", TEST),
    }

    def __init__(self) -> None:
        self.used: set[str] = set()

    def fill(self, op: str, parts: Sequence[str]) -> tuple[str, int]:
        self.used.add(op)
        return super().fill(op, parts)

    def variable(self, leaf: Expr) -> str:
        name = str(leaf.value)
        if leaf.op == "opaque":
            return name
        return f"`{name}`" if name in ("pi", "eta", "and", "or") else quote(name)

    def text(self, value: str) -> str:
        return json.dumps(value, ensure_ascii=False)


def equation(fitted: Fitted, digits: int | None = None) -> str:
    """All that it takes to predict by hand.

    `digits` rounds the coefficients, never a knot, break or centre. By default each has enough
    that the text gives the predictions to about a millionth of the spread of the response.
    """
    check_digits(digits)
    tree, notation = build(fitted), Text()
    left, lines = notation.write(tree.left), []
    if tree.mean != ETA:
        lines = [
            f"{left} = {'inverse_link(eta)' if tree.mean is None else notation.write(tree.mean)}"
        ]
    start = "eta = " if lines else f"{left} = "
    summands = unsigned(notation.summands(tree.summands, digits))
    line = start + " ".join(summands)
    lines.append(line if len(line) <= WIDTH else start + "\n    ".join(summands))
    remarks = [f"{d.value} = {notation.write(d.args[0])}" for d in tree.definitions]
    remarks += tree.notes
    remarks += [meaning for op, meaning in LEGEND.items() if op in notation.used]
    if remarks:
        lines += ["where", *(f"    {remark}" for remark in remarks)]
    return "\n".join(lines)
