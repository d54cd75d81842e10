"""How much work a search would be. It is counted in operations of about a nanosecond each."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from termwise.contracts import Floats, Problem, Term

SLICE = 1.5e7
"""The work in one task: little enough that the search can stop at short notice."""
FOLDS = 8
"""A held-out criterion costs about this many fits for each model."""


def fit_work(problem: Problem, most_columns: int | None = None) -> float:
    """For a typical model: it has half the columns that it might."""
    size, context = min(most_columns or problem.max_size, 200) / 2 + 1, problem.context
    if problem.updates:
        return 5000 + size**3
    return 2e4 + len(context.y) * (40 + size**2 / 4)


def floor_work(problem: Problem) -> float:
    """A floor is a fit to all of a node's terms, whatever `max_size` and the alternatives allow."""
    return fit_work(problem, problem.terms[-1].columns.stop if problem.terms else 0)


def can_prune(ceilings: Floats) -> bool:
    """A negative ceiling says nothing of the floor: it may be for a size that has no score."""
    return bool(((ceilings >= 0) & (ceilings < np.inf)).any() or (ceilings < 0).all())


def alternatives(terms: Sequence[Term]) -> Iterator[list[int]]:
    """Each group's terms. They come one at a time, since a caller may stop early."""
    group_of = [term.group for term in terms].__getitem__
    ordered = sorted(range(len(terms)), key=group_of)
    return (list(members) for _, members in groupby(ordered, group_of))


def has_alternatives(terms: Sequence[Term]) -> bool:
    return len({term.group for term in terms}) < len(terms)


def more_models_than(limit: float, problem: Problem) -> bool:
    """Counted by alternatives, `max_size` and kept terms: hierarchy may leave fewer."""
    by_width, total = np.zeros(problem.max_size + 1), 1.0
    by_width[0] = 1
    kept = {kept[0] for kept in problem.keep if len(kept) == 1}
    for group in alternatives(problem.terms):
        if not kept.isdisjoint(group):
            continue
        before = by_width.copy()
        for width in (len(problem.terms[t].columns) for t in group):
            by_width[width:] += before[: max(len(before) - width, 0)]
        if (total := by_width.sum()) > limit:
            break
    return total > limit
