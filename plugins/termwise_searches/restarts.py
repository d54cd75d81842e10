"""Further starts for the default search, where it has no proof that its first answer is best."""

from itertools import pairwise

import numpy as np
from attrs import evolve

from termwise.contracts import Cursor, Move, Problem, Subset
from termwise_searches.exhaustive.cost_model import fit_work
from termwise_searches.exhaustive.local_search import descend
from termwise_searches.stepwise import follow

ONE_AT_A_TIME = 3e8
"""The most work, in operations, for a backward elimination that drops one term in each step."""


def restart(problem: Problem, path: tuple[Subset, ...]) -> None:
    """Offer what forward, hybrid and backward would find, and the winner without added shapes.

    `path` is the first descent. Its opening steps are those of the stepwise searches.
    """
    before = problem.best
    for drop in (False, True):
        shared = _shared_steps(problem, path, drop)
        if shared < len(path) - 1:
            descend(problem, problem.cursor(path[shared]), add=True, drop=drop, swap=False)
    plain = problem.plain_winner()
    if plain is not None and problem.legal(plain) and plain not in path and problem.spend(0):
        descend(problem, problem.cursor(plain), margins=True)
    # The plain search had its own such start, and a shrunk fit has already seen all the terms.
    _from_the_full_model(problem, only_if_quick=plain is not None or problem.solver.penalises)
    if problem.best != before and problem.spend(0):
        descend(problem, problem.cursor(problem.best), margins=True)


def _shared_steps(problem: Problem, path: tuple[Subset, ...], drop: bool) -> int:
    """How many steps, from the start, add one term or widen one; with `drop`, or the reverse."""
    for count, (before, after) in enumerate(pairwise(path)):
        new, old = (
            [problem.terms[t] for t in {*a} - {*b}] for a, b in [(after, before), (before, after)]
        )
        if len(new) == len(old) == 1:
            widens = len(new[0].columns) >= len(old[0].columns)
            shared = new[0].group == old[0].group and (drop or widens)
        else:
            shared = len(new) + len(old) == 1 and (drop or bool(new))
        if not shared:
            return count
    return len(path) - 1


def _from_the_full_model(problem: Problem, only_if_quick: bool) -> None:
    """Effects that are many, or that hide one another, show only once all the others are in."""
    n, terms = len(problem.context.y), problem.terms
    if len({term.group for term in terms}) >= n or not problem.spend(0):
        return
    full = problem.largest()
    size = sum(len(terms[t].columns) for t in full)
    if size >= 2 * n or (only_if_quick and _work(problem, len(terms), size) > ONE_AT_A_TIME):
        return
    # Backward makes about this many fits. Under separation, the first shows how slow they are.
    with problem.budget(ONE_AT_A_TIME / (1 + len(terms) ** 2 / 6)):
        cursor = problem.cursor(full)
        quick = problem.spend(0)
    if cursor.df >= problem.context.n + (not problem.context.extra_parameters):
        return
    if quick:
        with problem.budget(ONE_AT_A_TIME):
            _eliminate(problem, cursor, ONE_AT_A_TIME)
            quick = problem.spend(0)
    if not (quick or only_if_quick):
        _eliminate(problem, cursor, 0)
    if (quick or cursor.subset == problem.best) and problem.legal(cursor.subset):
        descend(problem, cursor, margins=True)


def _eliminate(problem: Problem, cursor: Cursor, budget: float) -> None:
    """Drop terms while that helps: one at a time, once the rest of the way is within the budget."""
    follow(problem, cursor, lambda: _drop(problem, cursor, budget))


def _work(problem: Problem, steps: int, size: int) -> float:
    """Of backward elimination. Least squares updates one fit; other families make many a step."""
    if problem.updates:
        return steps * (size**3 / 8 + 3e5)
    return steps**2 * fit_work(problem, 2 * size) / 3


def _drop(problem: Problem, cursor: Cursor, budget: float) -> Move | None:
    """Drop the weakest term or, past the budget, the weaker half of those not worth keeping."""
    many = _work(problem, len(cursor.subset), cursor.df) > budget
    moves = cursor.moves(drop=True, estimated=many)
    best = moves.best()
    if best is None or not (best.improves or not problem.legal(cursor.subset)):
        return None
    if many:
        subset, weak = set(best.subset), np.flatnonzero(moves.score < cursor.score)
        for move in (moves[i] for i in weak[np.argsort(moves.score[weak])][: len(weak) // 2]):
            if move.drop in subset:
                subset.remove(move.drop)
                subset.update(() if move.add is None else (move.add,))
        # Two terms may each be spared, and not both: `smallest` brings back what is needed.
        best = evolve(best, subset=problem.smallest(subset))
    return None if best.subset in cursor.path else best
