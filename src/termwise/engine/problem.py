"""The `Problem` that a search is given."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from termwise.contracts import Bools, Floats, Ints, LeastSquares, Rows, Subset
from termwise.design.design import Design
from termwise.engine.base import Measures
from termwise.engine.board import Entry, Shelf
from termwise.engine.cursor import Cursor
from termwise.engine.judge import Judge
from termwise.engine.space import Space
from termwise.errors import TermwiseError

MANY_TERMS = 15


class IllegalModel(TermwiseError):
    """A search offered a model that `legal` refuses."""


class SearchProblem:
    def __init__(
        self,
        design: Design,
        space: Space,
        judge: Judge,
        *,
        per_size: bool,
        n_best: int,
        n_jobs: int,
        seed: int,
        deadline: float | None,
        plain_winner: Callable[[], Subset | None],
    ) -> None:
        self.design, self._space, self.judge, self._engine = design, space, judge, judge.engine
        self.terms, self.keep, self.max_size = design.terms, space.keep, space.max_size
        self.context, self.per_size, self.n_best = judge.context, per_size, n_best
        self.n_jobs, self.rng = n_jobs, np.random.default_rng(seed)
        self.overall = Shelf(n_best)
        self.by_size: dict[int, Shelf] = defaultdict(partial(Shelf, n_best if per_size else 1))
        self.visited: dict[Subset, Entry] = {}
        self.deadline, self.work, self.plain_winner = deadline, 0, plain_winner
        self.on_spend: Callable[[float | None], None] | None = None
        self._unexplored: tuple[Floats, bool] | None = None

    @property
    def best(self) -> Subset:
        return self.overall.entries[0].subset

    @property
    def iterating(self) -> float:
        return self._engine.iterating

    def legal(self, subset: Subset) -> bool:
        return self._space.legal(subset)

    def smallest(self, including: Iterable[int] = ()) -> Subset:
        return self._space.smallest(including)

    def largest(self) -> Subset:
        return self._space.largest()

    def find(self, terms: str | Sequence[str]) -> Subset:
        return tuple(sorted({matches[0] for matches in self.design.find(terms)}))

    def cursor(self, start: Subset | None = None) -> Cursor:
        start = self.smallest() if start is None else tuple(map(int, start))
        self._check(start, self._space.coherent)
        runners_up = self.n_best if self.n_best > 1 else 0
        return Cursor(start, self._space, self.judge, self._visit, runners_up, self.per_size)

    def offer(self, subsets: Sequence[Subset]) -> Floats:
        measures = self.judge.charged(self._engine.measure(subsets), subsets)
        scores = self.judge.scores(measures)
        sizes = measures.df - self.context.intercept
        # Best first, and in rounds: the limits fall, so few models cost any time in Python.
        order = np.lexsort((measures.df, scores))
        while len(order) and len(order := order[self._may_place(scores[order], sizes[order])]):
            firsts = np.unique(sizes[order], return_index=True)[1]
            taken = np.union1d(firsts, np.arange(min(len(order), 4 * self.n_best)))
            now, order = order[taken], np.delete(order, taken)
            chosen = [tuple(map(int, subsets[i])) for i in now]
            for subset in chosen:
                self._check(subset, self.legal)
            self._shelve(self._entries(chosen, measures.pick(now)))
        return scores

    def entry(self, subset: Subset) -> Entry:
        if subset not in self.visited:
            self._check(subset, self._space.coherent)
            self._visit([subset], self._engine.measure([subset]))
        return self.visited[subset]

    def spend(self, work: int = 1, done: float | None = None) -> bool:
        self.work += work
        if self.on_spend:
            self.on_spend(done)
        return self.deadline is None or time.monotonic() < self.deadline

    def least_squares(self) -> LeastSquares | None:
        return self._engine.least_squares()

    def rows(self) -> Rows | None:
        return self._engine.rows()

    def ranks(self, subsets: Sequence[Subset]) -> Ints:
        return self._engine.ranks(subsets)

    def deviance_floors(self, subsets: Sequence[Subset]) -> Floats:
        return self._engine.deviance_floors(subsets)

    def ceilings(self, *, held_out: bool = False, tolerance: float = 0.0) -> Floats:
        return self.judge.ceilings(self._limits() - tolerance, held_out)

    def report(self, unexplored: Floats, *, held_out: bool = False) -> None:
        self._unexplored = np.array(unexplored, dtype=float), held_out

    def gap(self) -> float | None:
        """The most by which a model that is not ruled out could beat one that placed."""
        if self._unexplored is None:
            return None
        loss, held_out = self._unexplored
        sizes = np.flatnonzero(loss[: self.max_size + 1] < np.inf)
        floors = self.judge.floors(loss[sizes], sizes + self.context.intercept, held_out)
        limits = self._limits()[sizes]
        return float((limits[floors < limits] - floors[floors < limits]).max(initial=0))

    def _limits(self) -> Floats:
        """By size, the highest score that could still place or tie."""
        if not self.per_size:
            return np.full(self.max_size + 1, self.overall.limit)
        return np.array([self.by_size[size].limit for size in range(self.max_size + 1)])

    def _may_place(self, scores: Floats, sizes: Ints) -> Bools:
        limits = np.array([self.by_size[size].limit for size in range(sizes.max(initial=0) + 1)])
        placing = (scores <= limits[sizes]) | (scores <= self.overall.limit)
        return np.asarray(placing & ((scores < np.inf) | (not self.overall.entries)))

    def _visit(self, subsets: Sequence[Subset], measures: Measures) -> list[Entry]:
        entries = self._entries(subsets, self.judge.charged(measures, subsets))
        self.visited |= {entry.subset: entry for entry in entries}
        self._shelve([entry for entry in entries if entry.width <= self.max_size])
        return entries

    def _entries(self, subsets: Sequence[Subset], m: Measures) -> list[Entry]:
        fields = (*self.judge.with_slack(m), m.deviance, m.df)
        widths = map(self._space.size, subsets)
        return list(map(Entry, subsets, *(f.tolist() for f in fields), widths))

    def _shelve(self, entries: list[Entry]) -> None:
        by_size = defaultdict(list)
        for entry in entries:
            if (
                entry.score < np.inf
                and not self._not_worth_checking(entry)
                and not self._redundant(entry)
            ):
                by_size[entry.df - self.context.intercept].append(entry)
        for size, same_size in by_size.items():
            self.by_size[size].add(same_size)
        placed = [entry for same_size in by_size.values() for entry in same_size]
        self.overall.add(placed if self.overall.entries else placed or entries[:1])

    def _not_worth_checking(self, entry: Entry) -> bool:
        """A large, aliased model that does not place. `_redundant` would refit it many times."""
        aliased = entry.df - self.context.intercept < entry.width
        placing = self.per_size or entry.score <= self.overall.limit
        return aliased and not placing and len(entry.subset) > MANY_TERMS

    def _redundant(self, entry: Entry) -> bool:
        """Whether some term can go with no loss of rank. If so, offer the model without it."""
        if entry.df - self.context.intercept == entry.width:
            return False
        subset = entry.subset
        lighter = [subset[:j] + subset[j + 1 :] for j in reversed(range(len(subset)))]
        lighter = [other for other in lighter if self.legal(other)]
        same = np.flatnonzero(self.ranks(lighter) + self.context.intercept == entry.df)
        if len(same):
            self.offer([lighter[same[0]]])
        return bool(len(same))

    def _check(self, subset: Subset, test: Callable[[Subset], bool]) -> None:
        if not test(subset):
            raise IllegalModel(
                f"offered {subset}, which is not legal. Sort it, and ask problem.legal()"
            )
