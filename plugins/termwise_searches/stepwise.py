"""What the stepwise searches share: where to start, which step to take and when to stop."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from attrs import field, frozen, validators

from termwise.contracts import Cursor, Move, Outcome, Problem, Search, Subset, TermwiseError

_POSITIVE = validators.optional(validators.ge(0))


def _terms(search: object, attribute: object, value: str | Sequence[str] | None) -> None:
    names = value if isinstance(value, Sequence) else [value]
    if value is not None and not all(isinstance(name, str) for name in names):
        raise TermwiseError(f"start takes terms in quotes, such as 'a + b', not {value!r}")


def follow(problem: Problem, cursor: Cursor, next_move: Callable[[], Move | None]) -> None:
    """The loop of every stepwise search: step until there is no move, or no budget."""
    while problem.spend() and (move := next_move()):
        cursor.apply(move)


def is_progress(move: Move | None, cursor: Cursor) -> bool:
    return move is not None and move.improves and move.subset not in cursor.path


@frozen(kw_only=True)
class Stepwise(Search):
    start: str | Sequence[str] | None = field(default=None, validator=_terms)
    """The terms to start from."""
    min_gain: float = field(default=0.0, validator=validators.ge(0))
    """Stop when a step would lower the score by less than this."""
    target: float | None = field(
        default=None, validator=validators.optional(validators.gt(-math.inf))
    )
    """Stop once the score is this low."""
    f_enter: float | None = field(default=None, validator=_POSITIVE)
    f_remove: float | None = field(default=None, validator=_POSITIVE)
    """With either, F statistics decide the steps in place of the criterion."""

    def walk(self, problem: Problem, default: Subset, *, add: bool, drop: bool) -> Outcome:
        start = default if self.start is None else problem.smallest(problem.find(self.start))
        cursor = problem.cursor(start)
        by_f = self.f_enter is not None or self.f_remove is not None
        too_large = not problem.legal(start)

        def next_move() -> Move | None:
            if too_large and not problem.legal(cursor.subset):
                return cursor.moves(drop=True).best()
            if self.target is not None and cursor.score <= self.target:
                return None
            if by_f:
                cycling = cursor.subset in cursor.path[:-1]
                return None if cycling else self._by_f(problem, cursor, add, drop)
            return self._by_score(problem, cursor, add, drop)

        follow(problem, cursor, next_move)
        own_rule = by_f or self.min_gain or self.target is not None
        ended = (own_rule or not problem.per_size) and cursor.score < math.inf
        chosen = cursor.subset if ended and problem.legal(cursor.subset) else None
        return Outcome(path=cursor.path, chosen=chosen)

    def _by_score(self, problem: Problem, cursor: Cursor, add: bool, drop: bool) -> Move | None:
        moves = cursor.moves(add=add, drop=drop)
        move = moves.best()
        if move is None:
            return None
        enough = not (self.min_gain and cursor.score - move.score < self.min_gain)
        if is_progress(move, cursor) and enough:
            return move
        if not problem.per_size or self.min_gain:
            return None
        # On to the end of the path, through models that are no better.
        return moves.best(
            (moves.df > cursor.df) & (moves.score < np.inf) if add else moves.df < cursor.df
        )

    def _by_f(self, problem: Problem, cursor: Cursor, add: bool, drop: bool) -> Move | None:
        """Efroymson's rule: remove the weakest term if it is too weak, else enter the strongest."""
        if not problem.context.squared_error:
            raise TermwiseError("f_enter and f_remove are for least squares. Use aic or bic.")
        enter = self.f_remove if self.f_enter is None else self.f_enter
        remove = self.f_enter if self.f_remove is None else self.f_remove
        assert enter is not None and remove is not None
        if remove > enter:
            raise TermwiseError("f_remove must not pass f_enter, or a term could come and go.")
        moves = cursor.moves(add=add, drop=drop)
        change = moves.df - cursor.df
        spare = problem.context.n - np.maximum(moves.df, cursor.df)
        with np.errstate(all="ignore"):
            variance = np.minimum(moves.deviance, cursor.deviance) / spare
            f = np.nan_to_num((cursor.deviance - moves.deviance) / change / variance)
        f[
            (spare <= 0)
            | (np.abs(cursor.deviance - moves.deviance) <= 1e-20 * problem.context.null_deviance)
        ] = 0
        weak, strong = (change < 0) & (f < remove), (change > 0) & (f > enter)
        if weak.any():
            return moves[int(np.where(weak, f, np.inf).argmin())]
        return moves[int(np.where(strong, f, -np.inf).argmax())] if strong.any() else None
