"""The exact search for a handful of models: fit them all."""

from termwise.contracts import Outcome, Problem, Subset
from termwise_searches.exhaustive.cost_model import SLICE, alternatives, fit_work, more_models_than


def offer_all(problem: Problem) -> Outcome | None:
    """Fit every model if there are so few that no search would be quicker; else None."""
    few = 128 if problem.updates else 16
    if more_models_than(few, problem) and len({term.group for term in problem.terms}) > 1:
        return None
    kept = tuple({kept[0] for kept in problem.keep if len(kept) == 1})
    models: list[tuple[Subset, int]] = [(kept, 0)]
    for group in alternatives(problem.terms):
        if set(kept).isdisjoint(group):
            widths = [(t, len(problem.terms[t].columns)) for t in group]
            models += [
                ((*model, t), size + width)
                for model, size in models
                for t, width in widths
                if size + width <= problem.max_size
            ]
    legal = list(filter(problem.legal, (tuple(sorted(model)) for model, _ in models)))
    step = max(1, int(SLICE / fit_work(problem)))
    for first in range(0, len(legal), step):
        if first and not problem.spend(step, first / len(legal)):
            return Outcome()
        problem.offer(legal[first : first + step])
    problem.spend((len(legal) - 1) % step + 1, 1.0)
    return Outcome(gap=0.0)
