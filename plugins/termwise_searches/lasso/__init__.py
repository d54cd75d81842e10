"""The search along the path of the group lasso."""

from contextlib import suppress

import numpy as np
from attrs import field, frozen, validators

from termwise.contracts import Floats, Outcome, Problem, Search, Subset, TermwiseError
from termwise_searches.lasso.path import lasso_path


@frozen(kw_only=True)
class Lasso(Search):
    """Follow the lasso's path over whole terms, and score each model on it by its own fit."""

    steps: int = field(default=100, validator=[validators.instance_of(int), validators.ge(2)])
    ratio: float = field(default=1e-3, validator=[validators.gt(0), validators.lt(1)])
    """The last penalty, as a share of the least that keeps every term out."""

    def run(self, problem: Problem) -> Outcome:
        path = [problem.smallest()]
        for strengths in lasso_path(problem, np.geomspace(1, self.ratio, self.steps)):
            subset = _model(problem, strengths)
            if not problem.spend() or not problem.legal(subset):
                break
            if subset != path[-1]:
                problem.offer([subset])
                path.append(subset)
        return Outcome(path=tuple(path))


def _model(problem: Problem, strengths: Floats) -> Subset:
    """The active terms with their margins. Of a variable's shapes, the strongest is taken."""
    active = np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths)].tolist()
    model = problem.smallest()
    chosen: dict[int, int] = {}
    for t in active:
        if (group := problem.terms[t].group) not in chosen:
            with suppress(TermwiseError):  # its margins clash with a stronger term
                model = problem.smallest([*chosen.values(), t])
                chosen[group] = t
    return model
