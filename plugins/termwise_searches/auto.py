"""The default search."""

from attrs import evolve, field, frozen, validators

from termwise.contracts import Outcome, Problem, Search
from termwise_searches.exhaustive.cost_model import (
    fit_work,
    floor_work,
    has_alternatives,
    more_models_than,
)
from termwise_searches.exhaustive.enumeration import offer_all
from termwise_searches.exhaustive.local_search import climb
from termwise_searches.exhaustive.proof import prove
from termwise_searches.restarts import restart

WORK = 1e8
"""Operations, scaled to be about a nanosecond each."""


@frozen(kw_only=True)
class Auto(Search):
    """Add, drop and swap terms; then try to prove the best, within a fixed amount of work.

    The work is counted, not timed, so the answer is the same on any machine and for any `n_jobs`.
    """

    effort: float = field(default=1.0, validator=[validators.ge(0), validators.lt(float("inf"))])
    """Multiplies the work allowed for a proof."""

    def run(self, problem: Problem) -> Outcome:
        if outcome := offer_all(problem):
            return outcome
        path, budget = climb(problem), WORK * self.effort
        outcome = Outcome()
        if not _is_hopeless(problem, budget) and problem.spend(0):
            if any(term.needs for term in problem.terms) and has_alternatives(problem.terms):
                budget /= 5  # the bounds are weak here: a proof comes quickly or not at all
            outcome = prove(problem, budget=budget)
        if outcome.gap is None and problem.spend(0):
            restart(problem, path)
        return evolve(outcome, path=path)


def _is_hopeless(problem: Problem, budget: float) -> bool:
    """Whether a proof is so far out of reach that even preparing for it would be a waste."""
    columns = sum(len(term.columns) for term in problem.terms)
    each = fit_work(problem) if problem.updates else floor_work(problem)
    if columns**3 > budget or len(problem.terms) * each > 2 * budget:
        return True
    if columns**3 > budget / 50 and more_models_than(5 * budget, problem):
        return True
    # The bounds for held-out loss read all the rows.
    return len(problem.context.y) * columns**2 > budget and problem.holds_out
