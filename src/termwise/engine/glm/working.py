"""The weighted least-squares problem that stands in for a likelihood near one fit."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeVar

from attrs import evolve

from termwise.contracts import Floats, Subset
from termwise.design.design import Chunk, Design
from termwise.engine.glm.likelihood import Anchor
from termwise.engine.holdout import Holdout
from termwise.engine.linear import LinearEngine
from termwise.engine.reduction import Factors, reduce, rough_triangle
from termwise.engine.wide import least_squares_engine

T = TypeVar("T")


def working_engine(
    design: Design, x: Floats, anchor: Anchor, holdout: Holdout | None
) -> LinearEngine:
    """`x` holds the design's columns, shaped (rows, columns). A wide table takes no holdout."""
    working = _WorkingDesign(design, x, anchor)
    if design.width < design.sample.n:
        return _RoughEngine(working, holdout)
    return least_squares_engine(working)


class _WorkingDesign(Design):
    """The same terms with the anchor's response and weights, and columns that are already made."""

    def __init__(self, design: Design, x: Floats, anchor: Anchor) -> None:
        vars(self).update(vars(design))
        curvature, pull = anchor
        self.sample = evolve(
            design.sample, y=pull / curvature, weights=curvature, weighting=None, offset=None
        )
        self._x = x

    def chunk(self, rows: slice = slice(None), subset: Subset | None = None) -> Chunk:
        columns = slice(None) if subset is None else self.columns_of(subset)
        return Chunk(self._x[rows, columns], *self._beside(rows, None))

    def map(
        self, function: Callable[[Chunk], T], subset: Subset | None = None, marks: Any = None
    ) -> Iterator[T]:
        for start in range(0, self.sample.n, self.step):
            rows = slice(start, start + self.step)
            yield function(Chunk(self.chunk(rows, subset).x, *self._beside(rows, marks)))


class _RoughEngine(LinearEngine):
    @cached_property
    def factors(self) -> Factors:
        return reduce(self.design, self.holdout, shrink=rough_triangle)
