"""A model that a search changes a term at a time, and the steps open to it."""

from collections.abc import Iterator

import numpy as np

from termwise.contracts import Bools, Estimates, Floats, Ints, Move, Solver, Subset
from termwise.contracts.solver import Measures, Steps, Updater
from termwise.core.search.constraints import Constraints
from termwise.core.search.leaderboard import Entry
from termwise.core.search.ranking import Ranking
from termwise.core.search.scorer import Scorer


class Refitter:
    """The updater for a solver that has none: it measures each model afresh."""

    def __init__(self, solver: Solver) -> None:
        self._solver = solver
        self._terms: Subset = ()

    def change(self, add: Subset, drop: Subset) -> Measures:
        self._terms = tuple(sorted({*self._terms}.difference(drop).union(add)))
        return self._solver.measure([self._terms])

    def neighbours(self, steps: Steps) -> Measures:
        return self._solver.measure(steps.subsets(self._terms))

    def estimates(self, steps: Steps, always: bool = False) -> Estimates | None:
        return None


def updater_of(solver: Solver) -> Updater:
    return solver.updater() or Refitter(solver)


class Cursor:
    def __init__(self, start: Subset, ranking: Ranking) -> None:
        self.constraints, self.scorer = ranking.constraints, ranking.scorer
        self._record, self._per_size = ranking.visit, ranking.per_size
        self._runners_up = ranking.n_best if ranking.n_best > 1 else 0
        self._updater = updater_of(self.scorer.solver)
        self.entry = self._record([start], self._updater.change(start, ()))[0]
        self.path: tuple[Subset, ...] = (start,)

    @property
    def subset(self) -> Subset:
        return self.entry.subset

    @property
    def score(self) -> float:
        return self.entry.score

    @property
    def deviance(self) -> float:
        return self.entry.deviance

    @property
    def df(self) -> int:
        return self.entry.df

    def moves(
        self,
        *,
        add: bool = False,
        drop: bool = False,
        swap: bool = False,
        margins: bool = False,
        shortlist: bool = False,
        estimated: bool = False,
    ) -> "Moves":
        steps = self.constraints.steps(self.subset, add, drop, swap, margins)
        if estimated and (estimates := self._updater.estimates(steps, always=True)):
            rough = self.scorer.described_steps(estimates.measures, self.subset, steps)
            return Moves(self.entry, steps, rough, self.constraints, self.scorer)
        if shortlist:
            steps = self._shortlist(steps)
        measures = self._neighbours(steps)
        useful = (steps.drop >= 0) | (measures.df > self.df)  # an aliased term is no addition
        if not useful.all():
            steps, measures = steps.pick(useful), measures.pick(useful)
        moves = Moves(self.entry, steps, measures, self.constraints, self.scorer)
        if self._runners_up:
            # A better neighbour is left for the search to take, so its own rule decides.
            order = np.argsort(moves.score, kind="stable")
            order = order[moves.score[order] > self.score][: self._runners_up]
            self._record([moves.subset(i) for i in order], measures.pick(order))
        if self._per_size and self.constraints.uneven:  # the sizes that a wide step will pass over
            order = _best_of_each(moves.df, moves.score)
            self._record([moves.subset(i) for i in order], measures.pick(order))
        return moves

    def _neighbours(self, steps: Steps) -> Measures:
        return self.scorer.described_steps(self._updater.neighbours(steps), self.subset, steps)

    def _shortlist(self, steps: Steps) -> Steps:
        """The best by estimate, and then more for as long as one promises to beat those fitted.

        An estimate can be far too hopeful, as for a column that marks one rare event.
        """
        if self.score == np.inf or not (estimates := self._updater.estimates(steps)):
            return steps
        rough = self.scorer.described_steps(estimates.measures, self.subset, steps)
        hoped, df = self.scorer.scores(rough), rough.df
        order = np.argsort(hoped, kind="stable")
        count = estimates.shortlist + self._runners_up
        while count < len(order):
            fitted = self._neighbours(steps.pick(np.sort(order[:count])))
            hopeful = int((hoped < self.scorer.scores(fitted).min()).sum())
            if hopeful <= count:
                break
            count = min(hopeful, 2 * count)
        best = order[:count]
        return steps.pick(np.union1d(best, _best_of_each(df, hoped) if self._per_size else best))

    def apply(self, move: Move) -> None:
        subset = move.subset
        add = tuple(sorted(set(subset).difference(self.subset)))
        drop = tuple(set(self.subset).difference(subset))
        self.entry = self._record([subset], self._updater.change(add, drop))[0]
        self.path += (subset,)


def _best_of_each(df: Ints, score: Floats) -> Ints:
    order = np.lexsort((score, df))
    return np.asarray(order[np.unique(df[order], return_index=True)[1]])


class Moves:
    def __init__(
        self,
        origin: Entry,
        steps: Steps,
        measures: Measures,
        constraints: Constraints,
        scorer: Scorer,
    ) -> None:
        self._origin, self._steps, self._measures = origin, steps, measures
        self._constraints, self._scorer = constraints, scorer
        self.score: Floats = scorer.scores(measures)
        self.deviance: Floats = measures.deviance
        self.df: Ints = measures.df

    def __len__(self) -> int:
        return len(self.score)

    def __iter__(self) -> Iterator[Move]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Move:
        add, drop = int(self._steps.add[index]), int(self._steps.drop[index])
        score, df, origin = float(self.score[index]), int(self.df[index]), self._origin
        subset = self.subset(index)
        improves = score < origin.score - origin.slack
        if not improves and score <= origin.score + origin.slack:
            improves = (df, self._constraints.size(subset)) < (origin.df, origin.width)
        new, old = (None if term < 0 else term for term in (add, drop))
        return Move(new, old, subset, score, float(self.deviance[index]), df, improves)

    def subset(self, index: int) -> Subset:
        return self._steps.subset(self._origin.subset, index)

    def best(self, among: Bools | None = None) -> Move | None:
        open_ = np.arange(len(self)) if among is None else np.flatnonzero(among)
        if not len(open_):
            return None
        first = open_[[self.score[open_].argmin()]]
        if self.score[first] == np.inf:  # head for a model that can be scored
            return self[
                open_[np.lexsort((self.deviance[open_], self.df[open_] >= self._origin.df))[0]]
            ]
        slack = self._scorer.with_slack(self._measures.pick(first))[1]
        tied = open_[self.score[open_] <= self.score[first] + slack]
        if len(tied) == 1:
            return self[int(tied[0])]
        subsets = {int(i): self.subset(i) for i in tied[self.df[tied] == self.df[tied].min()]}
        return self[min(subsets, key=lambda i: (self._constraints.size(subsets[i]), subsets[i]))]
