"""A module with one function, `predict(row)`, that needs only the standard library."""

import keyword
import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

from termwise.contracts.expr import Expr
from termwise.output.equation import Text
from termwise.output.equation.notation import (
    AND,
    ATOM,
    COMMON,
    OR,
    POWER,
    PRODUCT,
    TEST,
    Form,
    Notation,
    functions,
)
from termwise.output.equation.tree import Equation

READERS = {
    "variable": """
def _variable(value):
    return None if _missing(value) else float(value)
""",
    "label": """
def _label(value):
    if _missing(value):
        return None
    if isinstance(value, str):
        return value
    return {"True": "1", "False": "0"}.get(str(value), str(value).removesuffix(".0"))
""",
    "date": '''
def _date(value):
    """Days since 1970-01-01, from a date, a datetime, a period or ISO text."""
    if _missing(value):
        return None
    text = str(getattr(value, "start_time", value))
    text += "-01" if len(text) == 7 else ""  # a month
    moment = datetime.datetime.fromisoformat(text).replace(tzinfo=None)
    return (moment - _EPOCH) / datetime.timedelta(days=1)
''',
}
MISSING = """
def _missing(value):
    return not isinstance(value, str) and str(value) in ("None", "nan", "NaT", "<NA>")
"""
RESERVED = {"abs", "datetime", "float", "math", "max", "min", "row", "total", "ValueError"}


class Python(Notation):
    eta = "total"
    forms: ClassVar[Mapping[str, Form]] = {
        **COMMON,
        **functions("math.{name}({x})", "exp", "log", "sqrt", "sin", "cos", "floor"),
        "*": ("{0} * {1}", PRODUCT, PRODUCT, PRODUCT),
        "/": ("{0} / {1}", PRODUCT, PRODUCT, POWER),
        "^": ("math.pow({0}, {1})", ATOM),  # ** would give complex roots of negative numbers
        "=": ("{0} == {1}", TEST),
        "abs": ("abs({0})", ATOM),
        "logistic": ("1 / (1 + math.exp(min(-{0}, 700)))", PRODUCT, ATOM),
        "normal_cdf": ("math.erfc(-{0} / math.sqrt(2)) / 2", PRODUCT, ATOM),
        "pi": ("math.pi", ATOM),
        "max": ("max({0}, {1})", ATOM),
        "min": ("min({0}, {1})", ATOM),
        "clamp": ("min(max({0}, {1}), {2})", ATOM),
        "if": ("({1} if {0} else {2})", ATOM),
        "month": ("(_EPOCH + datetime.timedelta(days={0})).month", ATOM),
        "weekday": ("(_EPOCH + datetime.timedelta(days={0})).isoweekday()", ATOM),
        "indicator": ("({0})", ATOM),
        "among": ("{0} in [{1}]", TEST),
        "and": ("{0} and {1}", AND, AND, AND),
        "or": ("{0} or {1}", OR, OR, OR),
        "missing": ("{0} is None", TEST),
        "present": ("{0} is not None", TEST),
    }

    def __init__(self, inputs: Sequence[Expr]) -> None:
        self.locals = {leaf.value: _local(str(leaf.value), i) for i, leaf in enumerate(inputs)}

    def variable(self, leaf: Expr) -> str:
        return self.locals[leaf.value]

    def text(self, value: str) -> str:
        return repr(value)


def _local(name: str, position: int) -> str:
    """The column's own name where that is safe. Those never start with an underscore."""
    plain = re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) and not keyword.iskeyword(name)
    return name if plain and name not in RESERVED else f"_x{position + 1}"


def python(tree: Equation, mean: Expr) -> str:
    notation = Python(tree.inputs)
    predicted = Text().write(tree.left) if mean == tree.mean else "The linear predictor"
    body = [repr(f"{predicted}, for a mapping from column name to value.")]
    body += [f"{notation.variable(x)} = _{x.op}(row[{x.value!r}])" for x in tree.inputs]
    if tree.required:
        required = ", ".join(map(notation.variable, tree.required))
        body += [f"if None in [{required}]:", "    return math.nan"]
    for label, domain in tree.domains:
        message = f"{label} is not defined for this row: a level is new, or a value out of range."
        body += [f"if not ({notation.test(domain)}):", f"    raise ValueError({message!r})"]
    body += [
        "total = 0.0",
        *(f"total {s[0]}= {s[2:]}" for s in notation.summands(tree.summands, 17)),
    ]
    body += [f"return {notation.write(mean)}"]

    kinds = dict.fromkeys(x.op for x in tree.inputs)
    head = "import math\n"
    if "date" in kinds:
        head = "import datetime\nimport math\n\n_EPOCH = datetime.datetime(1970, 1, 1)\n"
    function = "\ndef predict(row):\n" + "".join(f"    {line}\n" for line in body)
    return "\n".join([head, function, *(READERS[kind] for kind in kinds), *[MISSING] * bool(kinds)])
