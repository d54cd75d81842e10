"""The equation for a paper. It needs the amsmath package."""

from collections.abc import Mapping
from typing import ClassVar

from termwise.contracts.expr import Expr
from termwise.output.equation.notation import (
    AND,
    ANY,
    ATOM,
    COMMON,
    OR,
    POWER,
    PRODUCT,
    TEST,
    Form,
    Notation,
    functions,
    plain,
    unsigned,
)
from termwise.output.equation.tree import ETA, Equation

ESCAPES = {
    **{ord(mark): f"\\{mark}" for mark in "#$%&_{}"},
    **dict.fromkeys(range(32), " "),
    ord("\\"): r"\textbackslash{}",
    ord("^"): r"\textasciicircum{}",
    ord("~"): r"\textasciitilde{}",
    ord("<"): r"\textless{}",
    ord(">"): r"\textgreater{}",
    ord("|"): r"\textbar{}",
}


class Latex(Notation):
    names_recurring = True
    eta = r"\eta"
    brackets = r"\left({}\right)"
    forms: ClassVar[Mapping[str, Form]] = {
        **COMMON,
        **functions(r"\{name}\left({x}\right)", "exp", "log", "sin", "cos"),
        "month": (r"\operatorname{{month}}({0})", ATOM),
        "weekday": (r"\operatorname{{weekday}}({0})", ATOM),
        "date": (r"\operatorname{{days}}({0})", ATOM),
        "*": (r"{0} \cdot {1}", PRODUCT, PRODUCT, PRODUCT),
        "/": (r"\frac{{{0}}}{{{1}}}", POWER),
        "^": ("{0}^{{{1}}}", POWER, ATOM, ANY),
        "<=": (r"{0} \le {1}", TEST),
        ">=": (r"{0} \ge {1}", TEST),
        "sqrt": (r"\sqrt{{{0}}}", POWER),
        "abs": (r"\left|{0}\right|", ATOM),
        "floor": (r"\left\lfloor {0}\right\rfloor", ATOM),
        "logistic": (r"\frac{{1}}{{1 + \exp\left(-{0}\right)}}", POWER, ATOM),
        "normal_cdf": (r"\Phi\left({0}\right)", ATOM),
        "probability": (r"\Pr\left({0}\right)", ATOM),
        "mean": (r"\operatorname{{E}}\left({0}\right)", ATOM),
        "statistic": (r"{0}\left({1}\right)", ATOM),
        "pi": (r"\pi", ATOM),
        "max": (r"\max\left({0}, {1}\right)", ATOM),
        "min": (r"\min\left({0}, {1}\right)", ATOM),
        "clamp": (r"\min\left(\max\left({0}, {1}\right), {2}\right)", ATOM),
        "if": (
            r"\begin{{cases}} {1} & \text{{if }} {0} \\ {2} & \text{{otherwise}} \end{{cases}}",
            ATOM,
        ),
        "indicator": (r"\mathbf{{1}}\left[{0}\right]", ATOM),
        "among": (r"{0} \in \{{{1}\}}", TEST),
        "and": (r"{0} \land {1}", AND, AND, AND),
        "or": (r"{0} \lor {1}", OR, OR, OR),
        "missing": (r"{0}\text{{ is missing}}", TEST),
    }

    def variable(self, leaf: Expr) -> str:
        name = str(leaf.value)
        return f"u_{{{name[1:]}}}" if leaf.op == "named" else self.text(name)

    def text(self, value: str) -> str:
        return rf"\text{{{value.translate(ESCAPES)}}}"

    def number(self, value: float, digits: int = 17) -> tuple[str, int]:
        mantissa, _, exponent = plain(value, digits).partition("e")
        if not exponent:
            return mantissa, ATOM
        return rf"{mantissa} \times 10^{{{int(exponent)}}}", PRODUCT


def latex(tree: Equation, mean: Expr, digits: int | None) -> str:
    notation = Latex()
    first, *rest = unsigned(notation.summands(tree.summands, digits))
    lines = [] if mean == ETA else [f"{notation.write(tree.left)} &= {notation.write(mean)}"]
    lines += [
        f"{notation.write(tree.left if tree.mean == ETA else ETA)} &= {first}",
        *(rf"&\quad {term}" for term in rest),
    ]
    lines += [f"{notation.write(d)} &= {notation.write(d.args[0])}" for d in tree.definitions]
    return "\\begin{align*}\n" + " \\\\\n".join(lines) + "\n\\end{align*}"
