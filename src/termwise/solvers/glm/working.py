"""The weighted least-squares problem that stands in for a likelihood near one fit."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeVar

from attrs import evolve

from termwise.contracts import Chunk, Floats, Holdout, Subset
from termwise.core.design.design import Design
from termwise.solvers.gaussian import Gaussian
from termwise.solvers.glm.likelihood import WorkingProblem
from termwise.solvers.least_squares.reduction import Factors, reduce, rough_triangle
from termwise.solvers.least_squares.solver import LeastSquaresSolver
from termwise.solvers.least_squares.wide_solver import WideSolver

T = TypeVar("T")


def working_solver(
    design: Design, x: Floats, working: WorkingProblem, holdout: Holdout | None
) -> LeastSquaresSolver:
    """`x` holds the design's columns, shaped (rows, columns). A wide table takes no holdout."""
    weighted = _WorkingDesign(design, x, working)
    if design.width < design.sample.n:
        return _RoughSolver(weighted, Gaussian(), holdout)
    return WideSolver(weighted, Gaussian())


class _WorkingDesign(Design):
    """The same terms with the working response and weights, and columns that are already made."""

    def __init__(self, design: Design, x: Floats, working: WorkingProblem) -> None:
        vars(self).update(vars(design))
        curvature, weighted_response = working
        self.sample = evolve(
            design.sample,
            y=weighted_response / curvature,
            weights=curvature,
            weighting=None,
            offset=None,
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


class _RoughSolver(LeastSquaresSolver):
    @cached_property
    def factors(self) -> Factors:
        return reduce(self.design, self.holdout, shrink=rough_triangle)
