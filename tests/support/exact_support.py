"""Brute force, and inputs, for the tests of the exact search."""

from itertools import combinations, product

import numpy as np
from attrs import field, frozen

import termwise as tw
from draws import generator
from termwise.contracts import Outcome, Search
from termwise_searches import Exhaustive


@frozen
class Brute(Search):
    def run(self, problem):
        groups = {}
        for t, term in enumerate(problem.terms):
            groups.setdefault(term.group, [()]).append((t,))
        if len(groups) > 20:
            everything = range(len(problem.terms))
            models = (m for k in range(problem.max_size + 1) for m in combinations(everything, k))
        else:
            models = (tuple(sorted(sum(choice, ()))) for choice in product(*groups.values()))
        problem.offer(list(filter(problem.legal, models)))
        return Outcome(gap=0.0)


class Spy:
    def __init__(self, problem, search):
        self.problem, self.search = problem, search

    def __getattr__(self, name):
        return getattr(self.problem, name)

    def spend(self, work=1, done=None):
        if done is not None:
            self.search.steps.append(work)
        going = len(self.search.steps) <= self.search.turns
        if self.search.interrupt and not going:
            raise KeyboardInterrupt
        return going


@frozen
class Watched(Search):
    """Counts the steps of a proof, and stops or interrupts it after some turns of its loop."""

    turns: float = np.inf
    interrupt: bool = False
    tolerance: float = 0.0
    steps: list = field(factory=list, repr=False, eq=False)

    def run(self, problem):
        return Exhaustive(tolerance=self.tolerance).run(Spy(problem, self))


def agree(*data, search=None, **options):
    found = tw.select(*data, search=search or Exhaustive(), **options)
    truth = tw.select(*data, search=Brute(), **options)
    assert found.optimal
    assert [m.terms for m in found.ranked] == [m.terms for m in truth.ranked]
    if options.get("per_size"):
        assert {k: m.terms for k, m in found.by_size.items()} == {
            k: m.terms for k, m in truth.by_size.items()
        }
    return found


def columns(seed, n, p, rho=0.6, noise=1.0):
    rng = generator(seed)
    X = rng.normal(size=(n, p)) + rho * rng.normal(size=(n, 2)) @ rng.normal(size=(2, p))
    return X, X @ (rng.normal(size=p) * (rng.random(p) < 0.4)) + noise * rng.normal(size=n)
