"""Backward elimination."""

import math

from attrs import frozen

from termwise.contracts import Outcome, Problem, TermwiseError
from termwise_searches.stepwise import Stepwise


@frozen(kw_only=True)
class Backward(Stepwise):
    """Start with every term, and drop the weakest while that improves the score."""

    def run(self, problem: Problem) -> Outcome:
        full, n = problem.largest(), problem.context.n
        size = sum(len(problem.terms[t].columns) for t in full)
        if self.start is None and size >= n and problem.cursor(full).score == math.inf:
            raise TermwiseError(
                f"backward starts from the full model, whose {size} columns fit {n} rows exactly. "
                "Use forward or hybrid, or give backward(start=...)."
            )
        return self.walk(problem, full, add=False, drop=True)
