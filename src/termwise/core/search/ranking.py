"""The best models so far, overall and at each size, and how much better another could be."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from termwise.contracts import Bools, Floats, Ints, Measures, Subset
from termwise.core.search.constraints import Constraints
from termwise.core.search.leaderboard import Entry, Leaderboard
from termwise.core.search.scorer import Scorer
from termwise.errors import TermwiseError

MANY_TERMS = 15


class IllegalModel(TermwiseError):
    """A search offered a model that `legal` refuses."""


def check(subset: Subset, test: Callable[[Subset], bool]) -> None:
    if not test(subset):
        raise IllegalModel(
            f"offered {subset}, which is not legal. Sort it, and ask problem.legal()"
        )


class Ranking:
    def __init__(self, constraints: Constraints, scorer: Scorer, n_best: int, per_size: bool):
        self.constraints, self.scorer = constraints, scorer
        self.n_best, self.per_size, self._intercept = n_best, per_size, scorer.context.intercept
        self.overall = Leaderboard(n_best)
        of_one_size = partial(Leaderboard, n_best if per_size else 1)
        self.by_size: dict[int, Leaderboard] = defaultdict(of_one_size)
        self.visited: dict[Subset, Entry] = {}
        self.unexplored: tuple[Floats, bool] | None = None
        """By size, the least loss of a model that is not ruled out; and whether it is held out."""

    @property
    def best(self) -> Entry:
        return self.overall.entries[0]

    def offer(self, subsets: Sequence[Subset]) -> Floats:
        measures = self.scorer.described(self.scorer.solver.measure(subsets), subsets)
        scores = self.scorer.scores(measures)
        sizes = measures.df - self._intercept
        # The best are placed first. That lowers the limits, so most models never reach Python.
        order = np.lexsort((measures.df, scores))
        while len(order) and len(order := order[self._may_place(scores[order], sizes[order])]):
            firsts = np.unique(sizes[order], return_index=True)[1]
            taken = np.union1d(firsts, np.arange(min(len(order), 4 * self.n_best)))
            now, order = order[taken], np.delete(order, taken)
            chosen = [tuple(map(int, subsets[i])) for i in now]
            for subset in chosen:
                check(subset, self.constraints.legal)
            self._place(self._entries(chosen, measures.pick(now)))
        return scores

    def entry(self, subset: Subset) -> Entry:
        if subset not in self.visited:
            check(subset, self.constraints.coherent)
            self.visit([subset], self.scorer.solver.measure([subset]))
        return self.visited[subset]

    def ceilings(self, held_out: bool, tolerance: float) -> Floats:
        return self.scorer.ceilings(self._limits() - tolerance, held_out)

    def gap(self) -> float | None:
        """The most by which a model that is not ruled out could beat one that placed."""
        if self.unexplored is None or not self.scorer.solver.has_bounds:
            return None
        loss, held_out = self.unexplored
        sizes = np.flatnonzero(loss[: self.constraints.max_size + 1] < np.inf)
        floors = self.scorer.floors(loss[sizes], sizes + self._intercept, held_out)
        limits = self._limits()[sizes]
        return float((limits[floors < limits] - floors[floors < limits]).max(initial=0))

    def _limits(self) -> Floats:
        """By size, the highest score that could still place or tie."""
        if not self.per_size:
            return np.full(self.constraints.max_size + 1, self.overall.limit)
        return np.array([self.by_size[size].limit for size in range(self.constraints.max_size + 1)])

    def _may_place(self, scores: Floats, sizes: Ints) -> Bools:
        limits = np.array([self.by_size[size].limit for size in range(sizes.max(initial=0) + 1)])
        placing = (scores <= limits[sizes]) | (scores <= self.overall.limit)
        return np.asarray(placing & ((scores < np.inf) | (not self.overall.entries)))

    def visit(self, subsets: Sequence[Subset], measures: Measures) -> list[Entry]:
        entries = self._entries(subsets, self.scorer.described(measures, subsets))
        self.visited |= {entry.subset: entry for entry in entries}
        self._place([entry for entry in entries if entry.width <= self.constraints.max_size])
        return entries

    def _entries(self, subsets: Sequence[Subset], m: Measures) -> list[Entry]:
        fields = (*self.scorer.with_slack(m), m.deviance, m.df)
        widths = map(self.constraints.size, subsets)
        return list(map(Entry, subsets, *(f.tolist() for f in fields), widths))

    def _place(self, entries: list[Entry]) -> None:
        by_size = defaultdict(list)
        for entry in entries:
            if (
                entry.score < np.inf
                and not self._not_worth_checking(entry)
                and not self._redundant(entry)
            ):
                by_size[entry.df - self._intercept].append(entry)
        for size, same_size in by_size.items():
            self.by_size[size].add(same_size)
        placed = [entry for same_size in by_size.values() for entry in same_size]
        self.overall.add(placed if self.overall.entries else placed or entries[:1])

    def _not_worth_checking(self, entry: Entry) -> bool:
        """A large, aliased model that does not place. `_redundant` would refit it many times."""
        aliased = entry.df - self._intercept < entry.width
        placing = self.per_size or entry.score <= self.overall.limit
        return aliased and not placing and len(entry.subset) > MANY_TERMS

    def _redundant(self, entry: Entry) -> bool:
        """Whether some term can go with no loss of rank. If so, offer the model without it."""
        if entry.df - self._intercept == entry.width:
            return False
        subset = entry.subset
        lighter = [subset[:j] + subset[j + 1 :] for j in reversed(range(len(subset)))]
        lighter = [other for other in lighter if self.constraints.legal(other)]
        same = np.flatnonzero(self.scorer.solver.ranks(lighter) + self._intercept == entry.df)
        if len(same):
            self.offer([lighter[same[0]]])
        return bool(len(same))
