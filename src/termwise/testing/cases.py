"""Problems for the checks, small enough for brute force."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from termwise.arguments import SearchArguments, prepare
from termwise.contracts import Outcome, Problem, Subset
from termwise.core.search.pose import Posed, pose
from termwise.core.search.problem import SearchProblem
from termwise.core.search.run import plain_winner
from termwise.errors import PluginError, TermwiseError
from termwise.testing.running import CheckFailed

MOST_MODELS = 1_000_000
_BATCH = 4096


def make_problem(formula: str, data: Any, **options: Any) -> SearchProblem:
    """The `Problem` that `select` would give its search."""
    return make_posed(formula, data, **options).problem


def make_posed(formula: str, data: Any, **options: Any) -> Posed:
    """The problem, with its ranking and its solver."""
    return pose(prepare(SearchArguments(formula, data, **options)), plain_winner=plain_winner)


def legal_models(problem: Problem) -> list[Subset]:
    groups: dict[int, list[Subset]] = defaultdict(lambda: [()])
    for index, term in enumerate(problem.terms):
        groups[term.group].append((index,))
    if prod(map(len, groups.values())) > MOST_MODELS:
        raise TermwiseError(f"Brute force is limited to {MOST_MODELS:,} models. Offer fewer terms.")
    subsets = (tuple(sorted(sum(choice, ()))) for choice in product(*groups.values()))
    return list(filter(problem.legal, subsets))


def brute_force(problem: Problem) -> Outcome:
    """The search that offers every legal model: pass it as `search=` for the true answer."""
    models = legal_models(problem)
    for start in range(0, len(models), _BATCH):
        if not problem.spend(len(batch := models[start : start + _BATCH]), start / len(models)):
            return Outcome()
        problem.offer(batch)
    return Outcome(gap=0)


class Case(NamedTuple):
    about: str
    formula: str
    options: Mapping[str, Any]
    rows: int = 48

    def pose(self, **options: Any) -> Posed:
        data = {name: column[: self.rows] for name, column in _table().items()}
        return make_posed(self.formula, data, **{"n_jobs": 1, **self.options, **options})


def _table() -> dict[str, Any]:
    rng = np.random.default_rng(0)
    noise = {f"n{j}": column for j, column in enumerate(rng.normal(size=(12, 48)))}
    a, b, c, d, e, f = rng.normal(size=(6, 48))
    g = np.array(["p", "q", "r"] * 16)
    eta = 0.8 * a - 0.5 * c
    return noise | {
        "a": a,
        "b": b,
        "c": c,
        "g": g,
        "ab": a + b,
        "twin": a + 0.05 * d,
        "proxy": a + b + 0.4 * c,
        "w": rng.uniform(0.5, 2, 48),
        "y": a + 0.7 * b**2 + 1.5 * a * (g == "q") + 0.5 * e,
        "hidden": d + 0.3 * f,  # a and twin explain it together, and neither does alone
        "total": a + b + 0.01 * f,  # proxy is the best single term, and not in the best pair
        "exact": 1 + 2 * a,
        "event": (rng.random(48) < 1 / (1 + np.exp(-eta))).astype(float),
        "count": rng.poisson(np.exp(1 + eta / 2)).astype(float),
    }


_SHAPES = "y ~ a * g + poly(b, range(1, 4)) + c"
PLAIN = Case("plain columns", "y ~ a + b + c + n0 + n1 + n2", {})
WIDE = Case("many columns", "y ~ a + b + c + " + " + ".join(f"n{j}" for j in range(12)), {})
CASES = (
    PLAIN,
    Case("terms that only work as a pair", "hidden ~ a + twin + b + c + n0", {}),
    Case("a misleading proxy", "total ~ a + b + proxy + n0 + n1", {"per_size": True}),
    Case("a product, alternatives and weights", _SHAPES, {"weights": "w", "n_best": 3}),
    Case("keep and max_size", _SHAPES, {"keep": "c", "max_size": 4}),
    Case("dependent columns", "y ~ a + b + ab + c", {"per_size": True, "n_best": 2}),
    Case("an exact fit", "exact ~ poly(a, range(1, 4)) + b", {}),
    Case("no intercept", "y ~ 0 + a + b + c", {}),
    Case("more columns than rows", "y ~ a + b + c + n0 + n1 + n2 + n3 + n4", {}, rows=8),
    Case("nothing to choose", "y ~ a", {"keep": "a"}),
    Case("a binomial response", "event ~ a + b + c + n0", {"family": "binomial"}),
    Case("a Poisson response", "count ~ a + b + c + g", {"family": "poisson"}),
)


def for_each(test: Callable[[Case], None], cases: Sequence[Case] = CASES) -> None:
    """Run a test on each case. A plugin may refuse some, with a reason, but not all."""
    refusals = []
    for case in cases:
        try:
            test(case)
        except (CheckFailed, PluginError) as error:
            raise CheckFailed(f"{error} (The problem had {case.about}.)") from error.__cause__
        except TermwiseError as error:
            refusals.append(error)
        except Exception as error:
            raise CheckFailed(f"It raised {error!r}. (The problem had {case.about}.)") from error
    if len(refusals) == len(cases):
        raise CheckFailed(f"It refused every problem: {refusals[0]}") from refusals[0]
