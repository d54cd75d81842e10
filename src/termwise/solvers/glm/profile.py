"""The solver for a family with a shape, such as the negative binomial's θ, that each model has.

Deviances at different shapes cannot be compared. So a search is given twice the drop in
log-likelihood from the saturated model at its own best shape, which more terms never raise.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from termwise.contracts import (
    DesignEffects,
    Family,
    Floats,
    Holdout,
    Ints,
    Solver,
    Subset,
    weights_of,
)
from termwise.contracts.solver import Measures, Solution
from termwise.core.design.design import Design
from termwise.errors import TermwiseError
from termwise.solvers.glm.bfgs import CELLS
from termwise.solvers.glm.likelihood import WorkingProblem, quietly
from termwise.solvers.glm.solver import MOST_REMEMBERED, IrlsSolver
from termwise.solvers.glm.updater import IrlsUpdater

QUICK_ROUNDS, MOST_ROUNDS = 6, 200


class _Profile(NamedTuple):
    family: Family
    deviance: float
    """Infinite for a fit that did not converge."""
    df: int


class ProfileSolver(Solver):
    """Fits the coefficients and the shape by turns. They are orthogonal, so few are needed."""

    has_bounds = True
    design: Design

    @quietly
    def __init__(self, design: Design, family: Family, holdout: Holdout | None = None) -> None:
        super().__init__(design, family, holdout)
        self._near = IrlsSolver(design, family, holdout)
        """At the shape of the model that a search last stood on. Every fit starts from it."""
        self._rows = rows = self._near.likelihood
        self._ones = np.ones(design.sample.n)
        saturated = family.with_shape(rows.y, rows.link(rows.y), rows.weights)
        self._top = self._saturated(saturated)
        self._known: dict[Subset, _Profile] = {}
        self._held_out: dict[Subset, float] = {}
        self.rounding = self._near.rounding
        null = self._by_turns((), family, None)
        self._near = self._near.for_family(null.family)
        self.null_deviance = null.deviance

    def loglik(self, deviance: Floats, scale: float = 1.0) -> Floats:
        return np.asarray(scale * (self._top - deviance / 2))

    def measure(self, subsets: Sequence[Subset], working: WorkingProblem | None = None) -> Measures:
        subsets = list(map(tuple, subsets))
        profiles = self._profiles(subsets, working)
        held_out = np.zeros(len(subsets))
        for i, (subset, profile) in enumerate(zip(subsets, profiles, strict=True)):
            if profile.deviance == np.inf:
                self.failures.add(subset)
            elif self.holdout:
                held_out[i] = self._held_out_loss(subset, profile.family)
        deviance = np.array([profile.deviance for profile in profiles])
        return Measures(deviance, np.array([p.df for p in profiles], dtype=np.intp), held_out)

    def ranks(self, subsets: Sequence[Subset]) -> Ints:
        return self._near.ranks(subsets)

    def deviance_floors(self, subsets: Sequence[Subset]) -> Floats:
        profiles = self._profiles(list(map(tuple, subsets)), None)
        deviance = np.nan_to_num([profile.deviance for profile in profiles], posinf=0)
        return np.asarray(deviance * (1 - 1e-7) - 1e-6 * self._rows.weights.mean()).clip(0)

    def settled(self, subset: Subset | None = None) -> IrlsSolver:
        """Without a model, at the shape of the one with every term if it is small, or with none."""
        if subset is None:
            small = self.design.width <= self.design.sample.n / 4
            subset = tuple(range(len(self.design.terms))) if small else ()
        profile = self._by_turns(subset, self.family, None)
        if profile.deviance == np.inf:
            terms = " + ".join(self.design.terms[t].name for t in subset) or "no terms"
            raise TermwiseError(
                f"The fit of the model with {terms} did not converge. Look for extreme values "
                "in the offset and the predictors, or give the family's shape as an option."
            )
        return self._near.for_family(profile.family)

    def solve(self, subset: Subset) -> Solution:
        solver = self.settled(subset)
        solution = solver.solve(subset)
        return solution._replace(deviance=self._comparable(solver.family, solution.deviance))

    def fold_errors(self, subset: Subset) -> Floats:
        solver = self.settled(subset)
        return solver.fold_errors(subset) + self._held_out_gap(solver.family)

    def design_effects(self) -> DesignEffects | None:
        return self.settled().design_effects()

    def updater(self) -> IrlsUpdater:
        return IrlsUpdater(self)

    @property
    def columns(self) -> Floats:
        return self._near.columns

    def working(self, eta: Floats) -> WorkingProblem:
        """The updater asks on reaching a model, so its neighbours start from its shape."""
        self._near = self._near.for_family(self._reshaped(self._near.family, eta))
        return self._near.working(eta)

    def fit_batch(
        self, subsets: Sequence[Subset], working: WorkingProblem | None
    ) -> tuple[Floats, list[int], Floats]:
        """At one shape for all: a start for each model's own."""
        before = self._near.work
        fits = self._near.fit_batch(subsets, working)
        self.work += 3 * (self._near.work - before)  # refining each costs about two fits more
        return fits

    def _profiles(self, subsets: list[Subset], working: WorkingProblem | None) -> list[_Profile]:
        if len(self._known) > MOST_REMEMBERED:
            self._known, self._held_out = {}, {}
        new = [subset for subset in dict.fromkeys(subsets) if subset not in self._known]
        size = int(np.clip(CELLS // self.design.sample.n, 4, 128))
        for start in range(0, len(new), size):
            batch = new[start : start + size]
            for subset, deviance, df, eta in zip(
                batch, *self.fit_batch(batch, working), strict=True
            ):
                near = eta if deviance < np.inf else None
                quick = None if near is None else self._quickly(subset, df, near)
                self._known[subset] = quick or self._by_turns(subset, self._near.family, near)
        return [self._known[subset] for subset in subsets]

    @quietly
    def _quickly(self, subset: Subset, df: int, eta: Floats) -> _Profile | None:
        """Steps with one Hessian, from a fit at a nearby shape. None if they do not settle."""
        rows, family, x = self._rows, self._near.family, self._near.columns_of(subset)
        if len(x) != df:  # some columns are aliased
            return None
        inverse = None
        for _ in range(QUICK_ROUNDS):
            family = self._reshaped(family, eta)
            score, curvature = family.derivatives(rows.y, rows.shifted(eta))
            if inverse is None:
                rooted = x * np.sqrt(curvature * rows.weights)
                try:
                    inverse = np.linalg.inv(np.linalg.cholesky(rooted @ rooted.T))
                except np.linalg.LinAlgError:
                    return None
            along = inverse @ (x @ (score * rows.weights))
            gain = float(along @ along)
            if gain <= 1e-11 * self.null_deviance:
                deviance = float(rows.weights @ family.deviance(rows.y, rows.shifted(eta)))
                return _Profile(family, self._comparable(family, deviance - gain), df)
            eta = eta + along @ inverse @ x
        return None

    @quietly
    def _by_turns(self, subset: Subset, family: Family, eta: Floats | None) -> _Profile:
        """Each turn raises the likelihood. Without `eta`, the data alone set the start."""
        last, calm = np.inf, 0
        for _ in range(MOST_ROUNDS):
            solver = self._near.for_family(family)
            fit = solver.fit(subset, eta)
            self.work += solver.work
            if fit.deviance == np.inf:
                break
            deviance, eta = self._comparable(family, fit.deviance), fit.b @ fit.q
            # The likelihood is flat at its top, so a second calm turn gives the shape its digits.
            if last - deviance <= self._rows.tolerance(np.array(deviance)):
                calm += 1
            if calm == 2:
                return _Profile(family, deviance, len(fit.q))
            family, last = self._reshaped(family, eta), deviance
        return _Profile(family, np.inf, len(fit.q))

    def _reshaped(self, family: Family, eta: Floats) -> Family:
        return family.with_shape(self._rows.y, self._rows.shifted(eta), self._rows.weights)

    def _saturated(self, family: Family) -> float:
        return float(family.loglik(np.zeros(1), self._rows.y, self._rows.weights, self._ones)[0])

    def _comparable(self, family: Family, deviance: float) -> float:
        return max(deviance + 2 * (self._top - self._saturated(family)), 0.0)

    def _held_out_loss(self, subset: Subset, family: Family) -> float:
        """The folds refit the coefficients, and keep the model's shape."""
        assert self.holdout is not None
        if subset not in self._held_out:
            solver = self._near.for_family(family)
            loss = solver.measure([subset]).held_out[0]
            self._held_out[subset] = loss + self.holdout.weight * self._held_out_gap(family)
            self.failures |= solver.failures
            self.work += solver.work
        return self._held_out[subset]

    def _held_out_gap(self, family: Family) -> float:
        """What makes a mean held-out deviance at this shape comparable with those at others."""
        y, weights, top = self._scored
        own = family.loglik(np.zeros(1), y, weights, np.ones(len(y)))[0]
        return float(2 * (top - own) / weights.sum())

    @cached_property
    @quietly
    def _scored(self) -> tuple[Floats, Floats, float]:
        """The held-out responses, their weights in all repeats, and their greatest likelihood."""
        assert self.holdout is not None
        if test := self.holdout.extra:
            y, weights = test.y, weights_of(test)
        else:
            y, weights = self._rows.y, self._rows.weights * self.holdout.scored.sum(axis=0)
        best = self.family.with_shape(y, self.family.link(y), weights)
        return y, weights, float(best.loglik(np.zeros(1), y, weights, np.ones(len(y)))[0])
