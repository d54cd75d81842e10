"""The grammar of formulas and of calls such as `cv(folds=5)`. Text is parsed, never evaluated."""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from attrs import frozen

from termwise.errors import TermwiseError

MAX_LENGTH = 2_000_000
MAX_DEPTH = 40

_NAME = r"[^\W\d][\w.]*|\.[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<name>{_NAME})
    |(?P<quoted>`(?:[^`\\]|\\.)*+`)
    |(?P<text>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
    |(?P<sign>\*\*|[-~+*:^.(),=\[\]])
    |(?P<end>\Z)
    |(?P<other>.))""",
    re.VERBOSE | re.DOTALL,
)
_CONSTANTS = {"True": True, "TRUE": True, "False": False, "FALSE": False, "None": None}
_PLAIN = re.compile(_NAME)


@frozen
class Name:
    text: str


@frozen
class Value:
    value: Any


@frozen
class Apply:
    name: str
    args: tuple["Node", ...]
    options: tuple[tuple[str, "Node"], ...]


@frozen
class Operation:
    """`+`, `*`, `:` or `**` over its operands. `-` marks an operand of a sum; `.` has none."""

    sign: str
    operands: tuple["Node", ...] = ()


Node = Name | Value | Apply | Operation


@frozen
class Call:
    """A plugin's name, and literal values for its options."""

    name: str
    args: tuple[Any, ...] = ()
    options: tuple[tuple[str, Any], ...] = ()

    def written(self, *variables: str) -> str:
        options = [f"{key}={literal(value)}" for key, value in self.options]
        return f"{self.name}({', '.join([*variables, *map(literal, self.args), *options])})"


def quote(name: str) -> str:
    """A column's name as a formula spells it."""
    plain = (name.isascii() and name.isidentifier()) or _PLAIN.fullmatch(name)  # the quicker first
    return name if plain and name not in _CONSTANTS else _escape(name, "`")


def literal(value: Any) -> str:
    """A value as a formula spells it."""
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(literal, value))}]"
    return _escape(value, '"') if isinstance(value, str) else repr(value)


def _escape(text: str, mark: str) -> str:
    return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark) + mark


def parse_formula(text: str) -> tuple[Node, Node]:
    """The two sides of `left ~ right`."""
    parser = _Parser(text)
    if parser.at("~"):
        raise parser.error("the response")
    left = parser.sum()
    parser.expect("~", "'~', as in 'y ~ x'")
    return left, parser.finish(parser.sum())


def parse_terms(text: str) -> Node:
    """The right side of a formula, alone."""
    parser = _Parser(text)
    return parser.finish(parser.sum())


def parse_call(text: str) -> Call:
    """A name, or a call whose arguments are all literals."""
    match parse_terms(text):
        case Name(name):
            return Call(name)
        case Apply(name, args, options):
            values = tuple(constant(arg, name) for arg in args)
            return Call(name, values, tuple((k, constant(v, name)) for k, v in options))
    raise TermwiseError(f"Cannot read {text!r}: give a name, or a call such as 'cv(folds=5)'.")


def names_in(node: Node) -> list[str]:
    """The columns that it mentions."""
    if isinstance(node, Apply | Operation):
        inner = node.args if isinstance(node, Apply) else node.operands
        return [name for operand in inner for name in names_in(operand)]
    return [node.text] if isinstance(node, Name) else []


def constant(node: Node, caller: str) -> Any:
    if isinstance(node, Value):
        return node.value
    hint = f' Did you mean "{node.text}", in quotes?' if isinstance(node, Name) else ""
    raise TermwiseError(f"The options of {caller} must be numbers, quoted text or lists.{hint}")


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


class _Parser:
    """Recursive descent. From loosest to tightest: `+` and `-`, `*`, `:`, `**`."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise TermwiseError(f"The formula is longer than {MAX_LENGTH:,} characters.")
        self.text, self.position, self.depth = text, 0, 0
        self.token = _Token("start", "", 0)
        self.advance()

    def advance(self) -> _Token:
        found = _TOKEN.match(self.text, self.position)
        assert found and found.lastgroup
        kind, passed = found.lastgroup, self.token
        self.token, self.position = _Token(kind, found[kind], found.start(kind)), found.end()
        return passed

    def at(self, *signs: str) -> bool:
        return self.token.kind == "sign" and self.token.text in signs

    def expect(self, sign: str, wanted: str = "") -> None:
        if not self.at(sign):
            raise self.error(wanted or repr(sign))
        self.advance()

    def finish(self, node: Node) -> Node:
        if self.token.kind != "end":
            raise self.error("'+' or the end")
        return node

    def error(self, wanted: str) -> TermwiseError:
        at = self.token.start
        found = "the end" if self.token.kind == "end" else repr(self.token.text[:40])
        odd_name = self.token.kind not in ("sign", "end")
        return TermwiseError(
            f"Cannot read {self.text[max(0, at - 40) : at + 40]!r}: expected {wanted} at character "
            f"{at + 1}, found {found}."
            + " A name with spaces or signs goes in back-quotes: `like this`."
            * odd_name
        )

    def sum(self) -> Node:
        self.depth += 1
        if self.depth > MAX_DEPTH + 1:  # the whole side is a sum too
            raise TermwiseError(f"The formula nests brackets more than {MAX_DEPTH} deep.")
        operands: list[Node] = []
        while not operands or self.at("+", "-"):
            minus = self.at("+", "-") and self.advance().text == "-"
            operand = self.chain("*", lambda: self.chain(":", self.power))
            operands.append(Operation("-", (operand,)) if minus else operand)
        self.depth -= 1
        return operands[0] if len(operands) == 1 and not minus else Operation("+", tuple(operands))

    def chain(self, sign: str, operand: Callable[[], Node]) -> Node:
        operands = [operand()]
        while self.at(sign):
            self.advance()
            operands.append(operand())
        return operands[0] if len(operands) == 1 else Operation(sign, tuple(operands))

    def power(self) -> Node:
        base = self.atom()
        if not self.at("**", "^"):
            return base
        self.advance()
        return Operation("**", (base, self.atom()))

    def atom(self) -> Node:
        if self.at("("):
            self.advance()
            inner = self.sum()
            self.expect(")")
            return inner
        if self.at("["):
            return _list(self.arguments("list", "]"))
        if self.token.kind in ("end", "other") or (self.token.kind == "sign" and not self.at(".")):
            raise self.error("a name or a value")
        kind, text, _ = self.advance()
        if kind == "sign":
            return Operation(".")
        if kind == "number":
            if not math.isfinite(float(text)) or len(text) > 400:
                raise TermwiseError(f"The number {text[:40]} is too large.")
            return Value(int(text) if text.isdigit() else float(text))
        if kind != "name":
            inside = re.sub(r"\\(.)", r"\1", text[1:-1], flags=re.DOTALL)
            return Name(inside) if kind == "quoted" else Value(inside)
        if self.at("("):
            call = self.arguments(text, ")")
            return _list(call) if text == "c" else call  # R's way to write a list
        return Value(_CONSTANTS[text]) if text in _CONSTANTS else Name(text)

    def arguments(self, name: str, closer: str) -> Apply:
        self.advance()
        args: list[Node] = []
        options: dict[str, Node] = {}
        while not self.at(closer):
            node = self.argument()
            if self.at("=") and isinstance(node, Name) and node.text not in options:
                self.advance()
                options[node.text] = self.argument()
            elif options:
                raise self.error("each option once, as name=value after the other arguments,")
            else:
                args.append(node)
            if not self.at(closer):
                self.expect(",", f"',' or {closer!r}")
        self.advance()
        return Apply(name, tuple(args), tuple(options.items()))

    def argument(self) -> Node:
        match node := self.sum():
            case Operation("+", (Operation("-", (Value(int() | float() as number),)),)):
                return Value(-number)
        return node


def _list(call: Apply) -> Value:
    if call.options:
        raise TermwiseError("The items of a list have no names.")
    return Value(tuple(constant(arg, "a list") for arg in call.args))
