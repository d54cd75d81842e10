"""A line that bends."""

from collections.abc import Sequence

import numpy as np
from attrs import field, frozen

from termwise.contracts import Basis, Floats, State
from termwise.contracts.expr import Expr, maximum
from termwise_bases.options import cut_points


def _knots(value: float | Sequence[float]) -> tuple[float, ...]:
    return cut_points("knots", value)


@frozen
class Hinge(Basis):
    """`hinge(x, knots)`: x, and max(x - knot, 0) for each knot, where the slope changes."""

    knots: tuple[float, ...] = field(converter=_knots)

    def columns(self, x: Floats, state: State) -> Floats:
        return np.column_stack([x, np.maximum(x[:, None] - self.knots, 0)])

    def names(self, variables: Sequence[str], state: State) -> Sequence[str]:
        (x,) = variables
        return [x, *(f"max({x} {'+' if k < 0 else '-'} {abs(k):.15g}, 0)" for k in self.knots)]

    def expressions(self, x: Expr, state: State) -> list[Expr]:
        return [x, *(maximum(x - knot, 0) for knot in self.knots)]
