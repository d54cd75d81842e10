"""Good models to start from. The better they are, the more of the tree is pruned."""

import numpy as np

from termwise.contracts import Cursor, Ints, LeastSquares, Move, Problem, Subset
from termwise_searches.exhaustive.tree import Candidates, Rules
from termwise_searches.stepwise import follow, is_progress

MOST_GUESSED = 200
"""Columns: `guesses` needs their Gram matrix."""


def climb(problem: Problem) -> tuple[Subset, ...]:
    """Add, drop or swap terms while that improves the score, and return the path.

    With `per_size` it then goes on adding, so that each size has a model.
    """
    cursor = problem.cursor()
    descend(problem, cursor, margins=True)
    path = cursor.path

    def next_larger() -> Move | None:
        moves = cursor.moves(add=True, shortlist=True)
        return moves.best((moves.df > cursor.df) & (moves.score < np.inf))

    if problem.per_size:
        follow(problem, cursor, next_larger)
    return path


def descend(
    problem: Problem,
    cursor: Cursor,
    *,
    add: bool = True,
    drop: bool = True,
    swap: bool = True,
    margins: bool = False,
) -> None:
    """Take the best step while one improves the score. Swaps are many, so they come last."""

    def next_move() -> Move | None:
        move = cursor.moves(add=add, drop=drop, margins=margins, shortlist=True).best()
        if swap and not is_progress(move, cursor):
            move = cursor.moves(swap=True, margins=margins, shortlist=True).best()
        return move if is_progress(move, cursor) else None

    follow(problem, cursor, next_move)


def by_importance(problem: Problem) -> Ints:
    """The terms of the best model, most missed first; then the others, most wanted first."""
    cursor = problem.cursor(problem.best)
    moves = cursor.moves(add=True, drop=True, margins=True)
    change = np.zeros(len(problem.terms))
    for i in np.flatnonzero(np.isfinite(moves.score) & np.isfinite(cursor.score)).tolist():
        move = moves[i]
        if move.add is not None:
            change[move.add] = move.score - cursor.score
        elif move.drop is not None:
            change[move.drop] = cursor.score - move.score
    outside = np.ones(len(change), dtype=bool)
    outside[list(problem.best)] = False
    return np.lexsort((change, outside))


def guesses(squares: LeastSquares, rules: Rules) -> Candidates | None:
    """A model of each size with a low RSS, if the terms are single columns with no rules."""
    if not rules.plain or len(rules.widths) > MOST_GUESSED:
        return None
    from termwise_searches.exhaustive.swaps import swap_path

    both = np.column_stack([squares.x, squares.y])
    chosen = np.zeros((rules.max_size + 1, len(rules.widths)), dtype=bool)
    rss = np.full(rules.max_size + 1, np.inf)
    swap_path(both.T @ both, chosen[0].copy(), chosen, rss)
    return Candidates(chosen, np.arange(len(rss)), rss + squares.rss).pick(rss < np.inf)
