"""The automatic mode: the shapes, cycles and products that are offered without being written.

Each is an ordinary formula term, and what is offered depends on the predictors alone.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from termwise.contracts import Alternatives, Offer, Predictors, Shape, hookimpl
from termwise_auto.curves import curves, known, margin
from termwise_auto.cycles import cycles
from termwise_auto.products import pairs

__all__ = ["Automatic"]

TERMWISE_CONTRACT = 1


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
        yield from pairs([margin(name, predictors) for name in predictors.crossed], predictors)


@hookimpl
def termwise_offers() -> dict[str, type]:
    return {"automatic": Automatic}
