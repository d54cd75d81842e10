"""The exact search: branch and bound over whole terms. docs/exact-search.md has the mathematics.

    proof          the loop: hands out nodes, offers what is found and reports the gap
    tree           nodes, and the rules that make a model legal
    local_search   good models to prune against (with `swaps`)
    squares        least squares: each node is `factored`, and goes to one of two walks
      inverse/       the fast walk and its bounds
      rotations/     the careful walk, in the order that `ordering` gives
    batched        every other problem: branches many nodes at once, under any bound
      held_out       the bounds for cross-validation

Only the modules with kernels load Numba, and they are imported when first needed.
"""

from concurrent.futures import Executor

from attrs import field, frozen, validators

from termwise.contracts import Outcome, Problem, Search
from termwise_searches.exhaustive.enumeration import offer_all
from termwise_searches.exhaustive.proof import prove


@frozen(kw_only=True)
class Exhaustive(Search):
    """Find the best of all legal models, and prove it."""

    tolerance: float = field(default=0.0, validator=[validators.ge(0), validators.lt(float("inf"))])
    """Pass over models that could win by no more than this, in the criterion's units."""
    executor: Executor | None = field(
        default=None, validator=validators.optional(validators.instance_of(Executor))
    )
    """Runs the subtrees in place of threads; `n_jobs` says how many workers to keep busy."""

    def run(self, problem: Problem) -> Outcome:
        outcome = offer_all(problem)
        return outcome or prove(problem, tolerance=self.tolerance, executor=self.executor)
