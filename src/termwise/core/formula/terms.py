"""What a parsed formula means: its response, and its terms with their alternatives."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import combinations, product
from math import comb, prod
from typing import Any

from attrs import frozen

from termwise.core.formula.collector import paused_collector
from termwise.core.formula.parts import Part
from termwise.core.plugins import registry
from termwise.core.syntax import (
    Apply,
    Call,
    Name,
    Node,
    Operation,
    Value,
    constant,
    parse_formula,
    parse_terms,
    quote,
)
from termwise.errors import TermwiseError, unknown

MAX_TERMS = 200_000
MAX_ALTERNATIVES = 1_000
MAX_ORDER = 10

Slot = tuple[Part, ...]
"""Alternatives, of which a model has at most one."""
Product = tuple[Slot, ...]
_Products = dict[object, Product]  # in formula order, each once under its `_key`


@frozen(slots=False)
class Formula:
    response: Part
    products: tuple[Product, ...]
    intercept: bool = True
    offsets: tuple[Part, ...] = ()
    dotted: frozenset[str] = frozenset()
    """The columns that only `.` brought in."""
    as_written: "Formula | None" = None
    """What the caller wrote, if shapes or products were added to it."""

    @cached_property
    def predictors(self) -> list[str]:
        parts = [part for slots in self.products for slot in slots for part in slot]
        return list({v: None for part in (*parts, *self.offsets) for v in part.variables})


def variable(name: str) -> Part:
    return Part(quote(name), (name,))


def applied(call: Call, inputs: Sequence[Part], clamp: bool = False) -> Part:
    """A basis, found by name, applied to parts."""
    basis = registry.build("basis", call)
    shown = Call(call.name, call.args, call.options + (("clamp", True),) * clamp)
    label = shown.written(*(part.label for part in inputs))
    if not 1 <= len(inputs) <= basis.most_variables:
        most = "one column" if basis.most_variables == 1 else f"1 to {basis.most_variables} columns"
        raise TermwiseError(f"{label}: {call.name} takes {most}, then its options.")
    variables = tuple({v: None for part in inputs for v in part.variables})
    return Part(label, variables, basis, tuple(inputs), call, clamp)


@paused_collector()
def read_formula(text: str, columns: Sequence[str], reserved: Iterable[str] = ()) -> Formula:
    """`.` stands for all `columns` but the response, the offsets and those `reserved`."""
    left, right = parse_formula(text)
    reader = _Reader(columns)
    responses = reader.slot(left) if isinstance(left, Name | Apply) else ()
    if len(responses) != 1:
        raise TermwiseError("The left of '~' must be one column, or a call such as log(y).")
    response = responses[0]
    operands = right.operands if isinstance(right, Operation) and right.sign == "+" else (right,)
    offsets = [reader.offset(node) for node in operands if _is_offset(node)]
    if any(response.variables[0] in offset.variables for offset in offsets):
        raise TermwiseError(f"{response.variables[0]!r} is the response, so no offset may read it.")
    taken = {*reserved, *(v for part in (response, *offsets) for v in part.variables)}
    reader.dot = [name for name in columns if name not in taken]
    reader.named.clear()
    found = reader.sum([node for node in operands if not _is_offset(node)])
    products = tuple(sorted(found.values(), key=len))
    _check_count(sum([prod(map(len, slots)) for slots in products]))
    for name in reader.named.intersection(response.variables):
        if any(name in part.variables for slots in products for slot in slots for part in slot):
            raise TermwiseError(f"{name!r} is the response, so it cannot be a predictor too.")
    dotted = frozenset(reader.dot) - reader.named
    return Formula(response, products, reader.intercept, tuple(offsets), dotted)


def read_terms(text: str, columns: Sequence[str]) -> list[Product]:
    """Terms written as on the right of a formula. A left side is passed over."""
    node = parse_formula(text)[1] if "~" in text.split("`")[0] else parse_terms(text)
    return list(_Reader(columns).sum([node]).values())


def _is_offset(node: Node) -> bool:
    return isinstance(node, Apply) and node.name == "offset"


def _check_count(count: int, most: int = MAX_TERMS, what: str = "terms") -> None:
    if count > most:
        raise TermwiseError(f"The formula gives more than {most:,} {what}, which is the limit.")


class _Reader:
    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = dict.fromkeys(columns)
        self.dot: list[str] = []
        self.named: set[str] = set()
        self.intercept = True
        self.made = 0

    def spend(self, count: int) -> None:
        """Count terms before they are made, so that a huge formula is refused at once."""
        self.made += count
        _check_count(max(count, self.made // 5))

    def sum(self, operands: Sequence[Node]) -> _Products:
        found: _Products = {}
        for operand in operands:
            match operand:
                case Value(0) | Operation("-", (Value(1),)):
                    self.intercept = False
                case Value(1) | Operation("-", (Value(0),)):
                    self.intercept = True
                case Operation("-", (removed,)):
                    for key in self.products(removed):
                        found.pop(key, None)
                case _:
                    _extend(found, self.products(operand))
        return found

    def products(self, node: Node) -> _Products:
        match node:
            case Operation("."):
                self.spend(len(self.dot))
                return {name: ((variable(name),),) for name in self.dot}
            case Operation("+", operands):
                return self.sum(operands)
            case Operation("*" | ":" as sign, operands):
                found = self.products(operands[0])
                for other in map(self.products, operands[1:]):
                    self.spend(len(found) * len(other))
                    crossed = _join(product(found.values(), other.values()))
                    found = crossed if sign == ":" else _extend(_extend(found, other), crossed)
                return found
            case Operation("**", (base, exponent)):
                return self.power(list(self.products(base).values()), exponent)
        slot = self.slot(node)
        self.spend(len(slot))
        return {_key((slot,)): (slot,)}

    def power(self, base: list[Product], exponent: Node) -> _Products:
        order = exponent.value if isinstance(exponent, Value) else None
        if type(order) is not int or not 1 <= order <= MAX_ORDER:
            raise TermwiseError(f"'**' takes a whole number from 1 to {MAX_ORDER}, the limit.")
        if len(base) == 1:
            name = base[0][0][0].label
            raise TermwiseError(
                f"'**' crosses the terms of a sum, so {name}**{order} is no power of {name}. "
                f"Write poly({name}, {order})."
            )
        self.spend(sum(comb(len(base), k) for k in range(1, order + 1)))
        return _join(group for k in range(1, order + 1) for group in combinations(base, k))

    def offset(self, node: Node) -> Part:
        match node:
            case Apply(_, (inner,), ()) if len(slot := self.slot(inner)) == 1:
                return slot[0]
        raise TermwiseError("offset takes one column, or a call such as log(exposure).")

    def slot(self, node: Node) -> Slot:
        match node:
            case Name(name):
                if name not in self.columns:
                    raise unknown("column", name, self.columns)
                self.named.add(name)
                return (variable(name),)
            case Apply("oneof", args, ()) if args:
                parts: dict[str, Part] = {}
                for arg in args:
                    parts |= {part.label: part for part in self.slot(arg)}
                    _check_count(len(parts), MAX_ALTERNATIVES, "alternatives for one term")
                return tuple(parts.values())
            case Apply("offset"):
                raise TermwiseError("offset(...) must be added to the formula on its own.")
            case Apply():
                return self.call(node)
            case Value(value):
                raise TermwiseError(
                    f"{value!r:.40} is not a term. A column's name goes in back-quotes."
                )
        raise TermwiseError("A call takes columns and literal options, and does no arithmetic.")

    def call(self, node: Apply) -> Slot:
        registry.installed().find("basis", node.name)
        count = next((j for j, arg in enumerate(node.args) if _is_option(arg)), len(node.args))
        named = dict(node.options)
        clamp = constant(named.pop("clamp", Value(False)), node.name)
        inputs = [self.slot(arg) for arg in node.args[:count]]
        args = [_choices(arg, node.name) for arg in node.args[count:]]
        options = [_choices(value, node.name) for value in named.values()]
        total = prod(len(choices) for choices in (*inputs, *args, *options))
        _check_count(total, MAX_ALTERNATIVES, "alternatives for one term")
        self.spend(total)
        parts = [
            applied(Call(node.name, a, tuple(zip(named, o, strict=True))), i, bool(clamp))
            for i, a, o in product(product(*inputs), product(*args), product(*options))
        ]
        return tuple({part.label: part for part in parts}.values())


def _is_option(node: Node) -> bool:
    if isinstance(node, Apply) and node.name == "oneof":
        return all(map(_is_option, node.args))
    return isinstance(node, Value) or (isinstance(node, Apply) and node.name == "range")


def _choices(node: Node, caller: str) -> list[Any]:
    """The values that an argument stands for: one, or those of `range` or `oneof`."""
    match node:
        case Apply("oneof", args, ()) if args:
            found: list[Any] = []
            for arg in args:
                found += _choices(arg, caller)
                _check_count(len(found), MAX_ALTERNATIVES, "alternatives for one term")
            return found
        case Apply("range", args, ()):
            try:
                values = range(*(constant(arg, "range") for arg in args))[: MAX_ALTERNATIVES + 1]
            except (TypeError, ValueError):
                values = range(0)
            if not values:
                raise TermwiseError(
                    f"range in {caller} needs whole numbers, written out, that give some value: "
                    f"range(1, 4) is 1, 2, 3. The limit is {MAX_ALTERNATIVES:,} alternatives."
                )
            return list(values)
    return [constant(node, caller)]


def _key(slots: Product) -> object:
    """The same for `a:b` and `b:a`. A bare column has its name, which is the quickest to hash."""
    bare = len(slots) == len(slots[0]) == 1 and not slots[0][0].basis
    return slots[0][0].variables[0] if bare else frozenset(slots)


def _extend(found: _Products, more: _Products) -> _Products:
    """Add the products that are new. One that is there keeps its place and its spelling."""
    for key, slots in more.items():
        found.setdefault(key, slots)
    return found


def _join(groups: Iterable[Sequence[Product]]) -> _Products:
    found: _Products = {}
    for group in groups:
        slots = tuple({slot: None for member in group for slot in member})
        _check_count(len(slots), MAX_ORDER, "variables in one product")
        found.setdefault(_key(slots), slots)
    return found
