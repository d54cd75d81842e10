"""Steps from one model of a family to its neighbours, each of which needs a fit of its own."""

from collections.abc import Sequence
from typing import Protocol

from termwise.contracts import Floats, Holdout, Subset
from termwise.contracts.solver import Estimates, Measures, Steps
from termwise.core.design.design import Design
from termwise.solvers.glm.likelihood import WorkingProblem
from termwise.solvers.glm.working import working_solver

MUCH_WORK = 1_000_000
"""Rows times fits: about a tenth of a second."""
SET_UP = 1_000
"""A fit costs this many rows more than it has."""
SHORTEST_LIST, LONGEST_LIST = 6, 40


class Fitter(Protocol):
    design: Design
    holdout: Holdout | None

    @property
    def columns(self) -> Floats: ...
    def working(self, eta: Floats) -> WorkingProblem: ...
    def measure(self, subsets: Sequence[Subset], working: WorkingProblem | None) -> Measures: ...
    def fit_batch(
        self, subsets: Sequence[Subset], working: WorkingProblem | None
    ) -> tuple[Floats, list[int], Floats]: ...


class IrlsUpdater:
    """Each fit starts from the Hessian of the model that the updater stands on."""

    def __init__(self, solver: Fitter) -> None:
        self._solver = solver
        self._terms: Subset = ()
        self._working: WorkingProblem | None = None

    def change(self, add: Subset, drop: Subset) -> Measures:
        self._terms = tuple(sorted({*self._terms}.difference(drop).union(add)))
        deviance, _, etas = self._solver.fit_batch([self._terms], self._working)
        if deviance[0] < float("inf"):
            self._working = self._solver.working(etas[0])
        return self._solver.measure([self._terms], self._working)

    def neighbours(self, steps: Steps) -> Measures:
        return self._solver.measure(steps.subsets(self._terms), self._working)

    def estimates(self, steps: Steps, always: bool = False) -> Estimates | None:
        """By the working least-squares problem: for an addition, that is Rao's score test."""
        solver, holdout = self._solver, self._solver.holdout
        n, p = solver.design.sample.n, solver.design.width
        work = (n + SET_UP) * (1 + (holdout.fits if holdout else 0))
        # With fewer rows the estimates are worse, and the fits that check them are cheaper.
        shortlist = max(LONGEST_LIST * SET_UP // work, SHORTEST_LIST)
        reducing = p / 20 + p * p / 3000 if p < n else 0  # as a number of fits
        worthwhile = always or len(steps.add) >= shortlist + max(MUCH_WORK / work, reducing)
        if self._working is None or not worthwhile:
            return None
        folds = holdout if holdout and not holdout.extra and p < n else None
        updater = working_solver(solver.design, solver.columns, self._working, folds).updater()
        start, near = updater.change(self._terms, ()), updater.neighbours(steps)
        here = solver.measure([self._terms], self._working)
        change, held_out = near.deviance - start.deviance, near.held_out - start.held_out
        if holdout and not folds:  # as AIC estimates it
            share = holdout.weight / solver.design.sample.total_weight
            held_out = share * (
                change + 2 * (near.df - start.df) / solver.design.sample.weight_scale
            )
        return Estimates(
            Measures(here.deviance + change, near.df, here.held_out + held_out), shortlist
        )
