"""The checks of a search. Each runs it on a problem that watches what it does."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np
from attrs import define, field

from termwise.contracts import Floats, Move, Outcome, Problem, Search, Subset
from termwise.core.search.leaderboard import Leaderboard
from termwise.core.search.problem import SearchProblem
from termwise.core.search.ranking import IllegalModel, Ranking
from termwise.errors import TermwiseError
from termwise.testing.cases import CASES, PLAIN, WIDE, Case, brute_force, for_each
from termwise.testing.running import CheckFailed, require

_GRACE = 25
"""Calls that a search may make, to finish, once it has no budget left."""
_UNASKED = 2000
"""Calls that a search may make in a row without asking for budget."""
_PATIENCE = 100
"""Calls of `spend` after which a check stops a search, since some stop only when told."""
_STOP = "Loop on `while problem.spend():`, so that time_limit and the progress bar work."


@define
class _Watched:
    """Passes every call on to the problem, and records where the search looks."""

    problem: SearchProblem
    ranking: Ranking
    allowed: float
    """How many calls of `spend` are answered with True."""
    trace: list[Subset] = field(factory=list)
    spent: int = 0
    overdrawn: int = 0
    unasked: int = 0
    clash: TermwiseError | None = None
    """The last error from `smallest`, which must not pass for a refusal of the problem."""

    def __getattr__(self, name: str) -> Any:
        require(
            hasattr(Problem, name),
            f"It uses problem.{name}, which is not part of termwise.contracts.Problem.",
        )
        return getattr(self.problem, name)

    def step(self, *subsets: Subset) -> None:
        self.trace += subsets
        self.overdrawn += self.spent > self.allowed
        self.unasked += 1
        require(self.unasked <= _UNASKED, f"It goes on without calling problem.spend(). {_STOP}")
        require(self.overdrawn <= _GRACE, f"It goes on when it has no budget left. {_STOP}")

    def spend(self, work: int = 1, done: float | None = None) -> bool:
        require(done is None or 0 <= done <= 1, f"It gave spend() done={done}. Give 0 to 1.")
        self.step()
        self.spent, self.unasked = self.spent + 1, 0
        return self.problem.spend(work, done) and self.spent <= self.allowed

    def legal(self, subset: Subset) -> bool:
        return self.problem.legal(_indices(subset))

    def smallest(self, including: Iterable[int] = ()) -> Subset:
        try:
            return self.problem.smallest(including)
        except TermwiseError as error:
            self.clash = error
            raise

    def offer(self, subsets: Sequence[Subset]) -> Floats:
        plain = list(map(_indices, subsets))
        for subset in plain:
            self.insist(subset, "offered")
        self.step(*plain)
        return self.problem.offer(subsets)

    def cursor(self, start: Subset | None = None) -> "_WatchedCursor":
        cursor = self.problem.cursor(start)
        self.step(cursor.subset)
        return _WatchedCursor(cursor, self)

    def insist(self, subset: Subset, verb: str) -> None:
        require(
            self.problem.legal(subset),
            f"It {verb} {subset}, which is not legal. Sort the indices and ask problem.legal(), "
            "or walk a cursor, whose moves obey hierarchy, alternatives, keep and max_size.",
        )

    def run(self, search: Search) -> Outcome:
        try:
            outcome = search.run(cast(Problem, self))
            require(
                isinstance(outcome, Outcome), "run() must return an Outcome, such as Outcome()."
            )
            for subset in outcome.path:
                self.ranking.entry(subset)
        except IllegalModel as error:
            raise CheckFailed(f"It {error}.") from error
        except TermwiseError as error:
            if error is not self.clash:
                raise
            raise CheckFailed(
                f"It stopped when problem.smallest() said: {error} Catch that TermwiseError, and "
                "go on without one of the terms."
            ) from error
        if outcome.chosen is not None:
            self.insist(outcome.chosen, "chose")
        return outcome


def _indices(subset: Any) -> Subset:
    require(
        isinstance(subset, Iterable),
        f"It gave {subset!r:.80} as a model. A model is a tuple of indices, and offer() takes a "
        "list of them: problem.offer([subset]).",
    )
    require(
        not any(isinstance(term, bool | np.bool_) for term in subset),
        "It gave a mask as a model. Give the indices: tuple(np.flatnonzero(mask)).",
    )
    return tuple(map(int, subset))


@define
class _WatchedCursor:
    cursor: Any
    watcher: _Watched

    def __getattr__(self, name: str) -> Any:
        return getattr(self.cursor, name)

    def apply(self, move: Move) -> None:
        self.watcher.step(move.subset)
        self.cursor.apply(move)


def _watch(case: Case, budget: float = _PATIENCE, **options: Any) -> _Watched:
    posed = case.pose(criterion="aic", **options)
    return _Watched(posed.problem, posed.ranking, budget)


def the_budget_is_obeyed(search: Search, **_: Any) -> None:
    def test(case: Case) -> None:
        for budget in (0, 2):
            watched = _watch(case, budget)
            watched.run(search)
            require(watched.spent, f"It never calls problem.spend(). {_STOP}")

    for_each(test, [WIDE, *CASES[-2:]])


def models_are_legal(search: Search, **_: Any) -> None:
    def test(case: Case) -> None:
        _watch(case).run(search)

    for_each(test)


def claims_of_proof_are_true(search: Search, **_: Any) -> None:
    def test(case: Case) -> None:
        every = _watch(case)
        brute_force(every.problem)
        truth = every.ranking
        for budget in (_PATIENCE, 0, 1):
            watched = _watch(case, budget)
            outcome, found = watched.run(search), watched.ranking
            gap = found.gap() if outcome.gap is None else outcome.gap
            if gap is None:
                continue
            require(gap >= 0, f"It gave the gap {gap}. Give 0 or more, or None for no claim.")
            sizes = truth.by_size if truth.per_size else {}
            pairs = [(truth.by_size[size], found.by_size[size]) for size in sizes]
            miss = max(_missed(*pair) for pair in [(truth.overall, found.overall), *pairs])
            require(
                miss <= gap,
                f"It claims a gap of {gap:.4g}, and missed a model that is better by {miss:.4g}. "
                "A claim covers n_best and per_size too, and a search that was cut short has "
                "proved nothing. Return Outcome() unless every other model was ruled out.",
            )

    for_each(test)


def _missed(truth: Leaderboard, found: Leaderboard) -> float:
    """The most by which a true winner beats the model found at its rank, beyond a tie."""
    scores = [entry.score for entry in found.entries] + [math.inf] * len(truth.entries)
    pairs = zip(truth.entries, scores, strict=False)
    return max((s - e.score - 2 * e.slack for e, s in pairs if e.score < math.inf), default=0.0)


def the_seed_decides(search: Search, random: bool = False, **_: Any) -> None:
    def trace(case: Case, seed: int) -> list[Subset]:
        watched = _watch(case, seed=seed)
        watched.run(search)
        return watched.trace

    def test(case: Case) -> None:
        first = trace(case, 0)
        require(
            trace(case, 0) == first,
            "Two runs with one seed differ. Draw from problem.rng, and keep nothing on self.",
        )
        require(
            not random or case is not WIDE or any(trace(case, s) != first for s in (1, 2, 3)),
            "Every seed gives the same run. Draw from problem.rng, not a generator of your own.",
        )

    for_each(test, [WIDE, PLAIN, *CASES[-2:]])


CHECKS = (models_are_legal, the_budget_is_obeyed, claims_of_proof_are_true, the_seed_decides)
