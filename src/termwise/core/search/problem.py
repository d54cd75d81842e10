"""The `Problem` that a search is given. It shows only what the contract names."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from attrs import define

from termwise.contracts import Floats, Ints, LeastSquares, Rows, Subset
from termwise.core.design.design import Design
from termwise.core.options import Options
from termwise.core.search.cursor import Cursor
from termwise.core.search.ranking import Ranking, check


@define
class Clock:
    deadline: float | None
    models: int = 0
    """How many the search says it has looked at."""
    on_tick: Callable[[float | None], None] | None = None

    def seconds_left(self) -> float | None:
        return None if self.deadline is None else max(self.deadline - time.monotonic(), 0)


class SearchProblem:
    def __init__(
        self,
        design: Design,
        ranking: Ranking,
        clock: Clock,
        options: Options,
        plain_winner: Callable[[], Subset | None],
    ) -> None:
        constraints, solver = ranking.constraints, ranking.scorer.solver
        self._design, self._ranking, self._clock, self.solver = design, ranking, clock, solver
        self._constraints, self._most_work = constraints, math.inf
        self.terms, self.keep, self.max_size = design.terms, constraints.keep, constraints.max_size
        self.context, self.plain_winner = ranking.scorer.context, plain_winner
        self.per_size, self.n_best = ranking.per_size, ranking.n_best
        self.n_jobs, self.rng = options.n_jobs or 1, np.random.default_rng(options.seed)
        self.holds_out, self.updates = solver.holdout is not None, solver.updates

    @property
    def best(self) -> Subset:
        return self._ranking.best.subset

    def legal(self, subset: Subset) -> bool:
        return self._constraints.legal(subset)

    def smallest(self, including: Iterable[int] = ()) -> Subset:
        return self._constraints.smallest(including)

    def largest(self) -> Subset:
        return self._constraints.largest()

    def find(self, terms: str | Sequence[str]) -> Subset:
        return tuple(sorted({matches[0] for matches in self._design.find(terms)}))

    def cursor(self, start: Subset | None = None) -> Cursor:
        start = self.smallest() if start is None else tuple(map(int, start))
        check(start, self._constraints.coherent)
        return Cursor(start, self._ranking)

    def offer(self, subsets: Sequence[Subset]) -> Floats:
        return self._ranking.offer(subsets)

    def spend(self, work: int = 1, done: float | None = None) -> bool:
        self._clock.models += work
        if self._clock.on_tick:
            self._clock.on_tick(done)
        return self.solver.work <= self._most_work and self._clock.seconds_left() != 0

    @contextmanager
    def budget(self, work: float) -> Iterator[None]:
        outer = self._most_work
        self._most_work = min(outer, self.solver.work + work)
        try:
            yield
        finally:
            self._most_work = outer

    def least_squares(self) -> LeastSquares | None:
        return self.solver.least_squares()

    def rows(self) -> Rows | None:
        return self.solver.rows()

    def ranks(self, subsets: Sequence[Subset]) -> Ints:
        return self.solver.ranks(subsets)

    def deviance_floors(self, subsets: Sequence[Subset]) -> Floats:
        return self.solver.deviance_floors(subsets)

    def ceilings(self, *, held_out: bool = False, tolerance: float = 0.0) -> Floats:
        return self._ranking.ceilings(held_out, tolerance)

    def report(self, unexplored: Floats, *, held_out: bool = False) -> None:
        self._ranking.unexplored = np.array(unexplored, dtype=float), held_out
