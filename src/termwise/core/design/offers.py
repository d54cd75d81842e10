"""Asks the plugins for the terms that `curves=` and `interactions=` add to a formula."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from attrs import evolve, frozen

from termwise.contracts import Family, Floats, Kind, Labels, Offer, Shape
from termwise.core.design.encoders import learn
from termwise.core.design.table import Table
from termwise.core.formula.parts import Part
from termwise.core.formula.terms import MAX_TERMS, Formula, Product, applied
from termwise.core.options import Names, Options
from termwise.core.plugins.registry import blaming, installed
from termwise.core.syntax import Call
from termwise.errors import TermwiseError, unknown


@frozen(eq=False)
class _Predictors:
    """As `contracts.Predictors` describes."""

    _table: Table
    _bare: Mapping[str, Part]
    _order: str | None
    curved: Sequence[str]
    crossed: Sequence[str]
    explosive: bool
    shrinking: bool
    _parts: dict[Shape, Part]

    def kind(self, name: str) -> Kind:
        return "labels" if self._bare[name].basis else self._table.kind(name)

    def is_time(self, name: str) -> bool:
        return name == self._order or self.kind(name) == "date"

    def numbers(self, name: str) -> Floats:
        return self._table.numbers(name, self.kind(name))

    def labels(self, name: str) -> Labels:
        return self._table.labels(name)

    def columns(self, shape: Shape) -> Floats:
        known = ~self._table.lacking([shape.variable])
        rows = self._table.take(known)
        values = learn(self.part(shape), rows, constant_in_model=False).columns(rows)
        out = np.full((len(known), values.shape[1]), np.nan)
        out[known] = values
        return out

    def part(self, shape: Shape) -> Part:
        if shape not in self._parts:
            part = self._bare[shape.of] if isinstance(shape.of, str) else self.part(shape.of)
            if shape.basis is not None:
                part = applied(Call(shape.basis, shape.args, shape.options), [part], shape.clamp)
            self._parts[shape] = part
        return self._parts[shape]


def with_offers(
    formula: Formula,
    table: Table,
    options: Options,
    family: Family,
    order: str | None,
    offers: Sequence[Offer] = (),
) -> Formula:
    """The formula with alternatives for its bare columns, and further terms made from them."""
    lone = [slots[0][0] for slots in formula.products if len(slots) == len(slots[0]) == 1]
    bare = {
        part.variables[0]: part
        for part in lone
        if part.basis is None or (part.basis.takes == "labels" and not part.inputs[0].basis)
    }
    curved = [name for name in _pick(options.curves, bare, "curves") if not bare[name].basis]
    crossed = _pick(options.interactions, bare, "interactions")
    if math.comb(len(crossed), 2) > MAX_TERMS:
        raise TermwiseError(
            f"interactions= gives more than {MAX_TERMS:,} terms, which is the limit. "
            "List fewer columns to cross."
        )
    offers = offers or [plugin.cls() for plugin in installed().every("offer")]
    if not offers:
        raise TermwiseError("No plugin offers curves or products. See TERMWISE_DISABLE.")

    shrinking = options.shrink is not False
    predictors = _Predictors(table, bare, order, curved, crossed, family.explosive, shrinking, {})
    lines = {name: part for name, part in bare.items() if not part.basis}
    shapes: dict[str, list[Part]] = {name: [] for name in lines}
    added: list[Product] = []
    for offer in offers:
        with blaming(offer):
            for name in shapes:
                if line := offer.line(name, predictors):
                    lines[name] = predictors.part(line)
            for name in curved:
                shapes[name] += map(predictors.part, offer.shapes(name, predictors))
            for term in offer.terms(predictors):
                added.append(tuple(tuple(map(predictors.part, slot)) for slot in term))

    replaced: dict[Any, Product] = {((bare[v],),): ((lines[v], *shapes[v]),) for v in lines}
    written = {_variables(slots) for slots in formula.products if len(slots) > 1}
    products = [replaced.get(slots, slots) for slots in formula.products]
    products += [slots for slots in added if _variables(slots) not in written]
    return evolve(formula, products=tuple(sorted(products, key=len)), as_written=formula)


def _pick(which: bool | Names, bare: Iterable[str], option: str) -> list[str]:
    if isinstance(which, bool):
        return list(bare) if which else []
    names = [which] if isinstance(which, str) else which
    for name in names:
        if name not in bare:
            where = f" in {option}=, which takes the formula's bare ones"
            raise unknown("column", name, bare, where)
    return [name for name in bare if name in names]


def _variables(slots: Product) -> frozenset[str]:
    return frozenset(v for slot in slots for part in slot for v in part.variables)
