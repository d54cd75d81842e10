"""The loop of an exact search: hand out nodes, offer what is found, and report what is left."""

import math
from collections import deque
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait

import numpy as np

from termwise.contracts import Floats, Outcome, Problem, Subset, TermwiseError
from termwise_searches.exhaustive import batched, local_search
from termwise_searches.exhaustive.cost_model import (
    FOLDS,
    SLICE,
    can_prune,
    fit_work,
    more_models_than,
)
from termwise_searches.exhaustive.tree import (
    Candidates,
    Nodes,
    Progress,
    Rules,
    Walker,
    subsets,
)

TOO_MANY = 1e9
"""Models, to be fitted one by one."""
MANY = 24
"""Candidates, beyond which it pays to offer them in two rounds."""
OVERRUN = 4
"""The solver's own work may be this many times the budget, since separation makes fits slow."""
MOST_TIES = 5000
"""Exact fits that are offered only so that formula order can choose among them."""


def prove(
    problem: Problem,
    *,
    tolerance: float = 0.0,
    executor: Executor | None = None,
    budget: float = math.inf,
) -> Outcome:
    """Branch and bound, to the end or until `budget` work is done."""
    return Proof(problem, tolerance, budget).run(executor)


class Stack:
    """The open nodes. Last in, first out, so that their number is bounded by the tree's depth."""

    def __init__(self) -> None:
        self.parts: list[Nodes] = []

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def push(self, nodes: Nodes) -> None:
        if len(nodes):
            self.parts.append(nodes)

    def pop(self, count: int) -> Nodes:
        taken: list[Nodes] = []
        while count > 0 and self.parts:
            part = self.parts.pop()
            if len(part) > count:
                self.push(part[:-count])
                part = part[-count:]
            taken.insert(0, part)
            count -= len(part)
        return Nodes.join(taken)


class Proof:
    """Results are merged in the order that their tasks began, so timing changes nothing."""

    def __init__(self, problem: Problem, tolerance: float, budget: float) -> None:
        self.problem, self.tolerance, self.budget = problem, tolerance, budget
        self.rules = Rules(problem)
        self.stack = Stack()
        self.running: deque[tuple[Nodes, Future[Progress]]] = deque()
        self.work, self.offered, self.ties = 0.0, 0, 0
        self.held_out, self.bounded, self.exact_fit = False, True, -1.0
        self.offer_work = fit_work(problem)
        self.guessed: set[Subset] = set()  # the first few offers, which a walk will find again
        self._ceilings: Floats | None = None
        self.walker = self._prepare()

    def _prepare(self) -> Walker:
        """Choose the walker that suits the problem, and offer some good models."""
        problem, rules = self.problem, self.rules
        rows, squares = problem.rows(), problem.least_squares()
        if squares:
            self.exact_fit = 1.1 * squares.rounding
        if squares and not rows:
            from termwise_searches.exhaustive.squares import Squares

            if guesses := local_search.guesses(squares, rules):
                self._offer_guesses(guesses)
            elif self.budget == math.inf:  # a search with a budget has climbed already
                local_search.climb(problem)
            return Squares(rules, squares, problem.context.n, problem.best)

        if self.budget == math.inf:
            local_search.climb(problem)
        order = local_search.by_importance(problem)
        bound: batched.Bound | None = batched.Deviance(problem)
        if rows and squares:
            from termwise_searches.exhaustive.held_out import held_out_bound

            bound, self.held_out = held_out_bound(rows, rules, squares.tolerance), True
        if bound is None or self._has_no_floor():
            bound, self.bounded = None, False
        if problem.holds_out:
            self.offer_work *= FOLDS
        return batched.Batched(rules, order, bound, self.offer_work)

    def _offer_guesses(self, guesses: Candidates) -> None:
        """Those of every size up to a little past the best, and a few of the costly larger ones."""
        few = guesses.size % 6 == 0
        if self.problem.per_size or len(few) <= MANY:
            self._fit(guesses)
        else:
            self._fit(guesses.pick(few))
            self._fit(guesses.pick(~few & (guesses.size < len(self.problem.best) + 6)))

    def _has_no_floor(self) -> bool:
        """Whether there is still no ceiling, though enough models have been offered to set one."""
        n_best = self.problem.n_best
        enough = n_best == 1 or self.offered > 4 * n_best * (self.problem.max_size + 1)
        return enough and not can_prune(self.ceilings)

    @property
    def ceilings(self) -> Floats:
        if self._ceilings is None:
            ceilings = self.problem.ceilings(held_out=self.held_out, tolerance=self.tolerance)
            self._ceilings = self._without_ties(ceilings) if self.ties > MOST_TIES else ceilings
        return self._ceilings

    def _without_ties(self, ceilings: Floats) -> Floats:
        """Nothing beats an exact fit, and all the 2^p models that hold it tie with it."""
        problem, settled = self.problem, ceilings <= self.exact_fit
        if not problem.per_size:  # a smaller exact fit would win the tie
            settled[: self.rules.widths[list(problem.best)].sum() + problem.n_best] = False
        return np.where(settled, -1.0, ceilings)

    def run(self, executor: Executor | None) -> Outcome:
        self.stack.push(self.rules.root())
        jobs = self.problem.n_jobs
        threads = ThreadPoolExecutor(jobs) if jobs > 1 and not executor else None
        try:
            with self.problem.budget(OVERRUN * self.budget):
                finished = self._explore(executor or threads, SLICE * (8 if executor else 1))
        finally:
            for _, task in self.running:
                task.cancel()
            if threads:
                threads.shutdown(wait=False)
        if finished:
            return Outcome(gap=self.tolerance)
        self._report()
        return Outcome()

    def _explore(self, executor: Executor | None, work: float) -> bool:
        # Under a budget the path matters to the answer, so `n_jobs` must not change it.
        abreast = 4 if self.budget < math.inf else max(4, 2 * self.problem.n_jobs)
        steps = 0
        while self.stack.parts or self.running:
            if self.work >= self.budget or self._is_endless():
                return False
            if not self.problem.spend(steps, self._report()):
                return False
            steps = 0
            if self.work < SLICE or not self.walker.portable:  # most searches end here
                nodes = self.stack.pop(self.walker.batch).under(self.ceilings)
                steps = self._merge(self.walker.explore(nodes, self.ceilings, SLICE))
            elif self.stack.parts and (idle := abreast - len(self.running)):
                self._start(min(self.walker.batch, -(-len(self.stack) // idle)), executor, work)
            elif wait([self.running[0][1]], timeout=0.05).done:
                steps = self._merge(self.running.popleft()[1].result())
        self.problem.spend(steps, 1.0)
        return True

    def _start(self, count: int, executor: Executor | None, work: float) -> None:
        nodes = self.stack.pop(count).under(self.ceilings)
        if executor:
            task = executor.submit(self.walker.explore, nodes, self.ceilings, work)
        else:
            task = Future()
            task.set_result(self.walker.explore(nodes, self.ceilings, work))
        self.running.append((nodes, task))

    def _merge(self, progress: Progress) -> int:
        self.work += progress.work
        self._offer(progress.found)
        self.stack.push(progress.open)
        return progress.steps

    def _offer(self, found: Candidates) -> None:
        """Offer the candidates that still might place. The best of each size rule out the rest."""
        if len(found.loss) > MANY and found.loss.max() > -np.inf:
            found = found.pick(np.lexsort((found.loss, found.size)))
            first = np.diff(found.size, prepend=-1) > 0
            self._fit(found.pick(first))
            found = found.pick(~first & (found.loss <= self.ceilings[found.size]))
        self._fit(found)

    def _fit(self, found: Candidates) -> None:
        if new := [subset for subset in subsets(found.chosen) if subset not in self.guessed]:
            self.problem.offer(new)
            if self.offered <= self.rules.max_size:
                self.guessed.update(new)
            self.offered += len(new)
            self.ties += int((found.loss <= self.exact_fit).sum())
            self.work += len(new) * self.offer_work
            if self.bounded:
                self._ceilings = None

    def _report(self) -> float:
        """Tell the core what is left, and return the share that is done."""
        parts = [*self.stack.parts, *(nodes for nodes, _ in self.running)]
        floors = [part.lowest for part in parts]
        if self.tolerance:
            floors.append(np.maximum(self.ceilings, 0))
        self.problem.report(np.min(floors, axis=0), held_out=self.held_out)
        return max(0.0, 1 - sum(float(part.share.sum()) for part in parts))

    def _is_endless(self) -> bool:
        """Whether nothing can be pruned, and there are more models than the budget can fit.

        Without a budget that is an error.
        """
        if self.bounded and not self._has_no_floor():
            return False
        affordable = min(TOO_MANY, self.budget / self.offer_work)
        if not more_models_than(affordable, self.problem):
            return False
        if self.budget < math.inf:
            return True
        raise TermwiseError(
            "An exhaustive search would have to fit every model, since this criterion gives no "
            f"floor to rule any out, and these {len(self.problem.terms)} terms make more than "
            f'{TOO_MANY:,.0f}. Use search="auto" or "hybrid", set max_size, or offer fewer terms.'
        )
