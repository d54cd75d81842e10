"""The automatic mode: the shapes, cycles and products that are offered without being written.

Each is an ordinary formula term, and what is offered depends on the predictors alone.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from attrs import evolve

from termwise.contracts import Alternatives, Offer, Predictors, Shape, hookimpl
from termwise_auto.curves import curves, known, margin, smooths
from termwise_auto.cycles import cycles
from termwise_auto.products import pairs

__all__ = ["Automatic"]

TERMWISE_CONTRACT = 1

MOST_CROSSED = 45
"""With `shrink=`, all that is offered is fitted at once, which limits the variables in products."""
MOST_IN_SURFACES = 12
ROWS_PER_SURFACE = 15
"""With fewer, a surface finds a stray row more often than a shape."""


class Automatic(Offer):
    """Logs, splines and trends of each number, cycles of each date, and products of pairs."""

    def line(self, name: str, predictors: Predictors) -> Shape | None:
        """Under a log link, only a time may extrapolate."""
        if not predictors.explosive or predictors.is_time(name):
            return None
        return Shape(name, "clamp") if len(np.unique(known(name, predictors))) > 2 else None

    def shapes(self, name: str, predictors: Predictors) -> Alternatives:
        return curves(name, predictors)

    def terms(self, predictors: Predictors) -> Iterator[Sequence[Alternatives]]:
        for name in predictors.curved:
            if predictors.kind(name) == "date":
                yield from cycles(name, predictors)
        if predictors.shrinking and len(predictors.crossed) > MOST_CROSSED:
            return
        margins = [margin(name, predictors) for name in predictors.crossed]
        surfaces = predictors.shrinking and _affords_surfaces(margins, predictors)
        slots = {m: _with_curve(m, predictors) if surfaces else [m] for m in margins}
        for one, other in pairs(margins, predictors):
            yield [slots[one], slots[other]]


def _affords_surfaces(margins: Sequence[Shape], predictors: Predictors) -> bool:
    numbers = [margin.variable for margin in margins if margin.basis]
    if not numbers or len(margins) > MOST_IN_SURFACES:
        return False
    return len(predictors.numbers(numbers[0])) >= ROWS_PER_SURFACE * math.comb(len(margins), 2)


def _with_curve(margin: Shape, predictors: Predictors) -> list[Shape]:
    """A number may enter a product as its line or as its gentlest curve."""
    name = margin.variable
    if margin.basis is None or name not in predictors.curved or predictors.is_time(name):
        return [margin]
    return [margin, evolve(smooths(name, predictors)[0], clamp=margin.clamp)]


@hookimpl
def termwise_offers() -> dict[str, type]:
    return {"automatic": Automatic}
