"""The solver for a `Family`. Ranks and orthonormal columns come from the least-squares solver."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property

import numpy as np

from termwise.contracts import (
    DesignEffects,
    Family,
    Floats,
    Holdout,
    Ints,
    LeaveOneOut,
    Solver,
    Subset,
)
from termwise.contracts.solver import Measures, Ragged, Solution
from termwise.core.design.design import Design
from termwise.core.design.table import needs_memory
from termwise.core.plugins.registry import broken, describe
from termwise.errors import TermwiseError, listing
from termwise.solvers.design_effects import design_effects
from termwise.solvers.gaussian import Gaussian
from termwise.solvers.glm.bfgs import CELLS, quasi_newton
from termwise.solvers.glm.firth import firth
from termwise.solvers.glm.folds import Refits
from termwise.solvers.glm.likelihood import Likelihood, WorkingProblem, quietly
from termwise.solvers.glm.newton import Fit, first_guess, newton, triangles
from termwise.solvers.glm.separation import Separation, separated_rows, separation
from termwise.solvers.glm.updater import IrlsUpdater
from termwise.solvers.least_squares.solver import LeastSquaresSolver

MOST_REMEMBERED = 200_000
MOST_LEFT_OUT = 2_000
MOST_POLISHES = 50


class IrlsSolver(Solver):
    """Maximum likelihood by Newton's method. A fit that does not converge is among `failures`."""

    has_bounds = True
    design: Design

    @quietly
    def __init__(self, design: Design, family: Family, holdout: Holdout | None = None) -> None:
        super().__init__(design, family, holdout)
        if not design.sample.table.in_memory:
            raise needs_memory(f"The family {describe(family)}")
        if holdout and isinstance(holdout.splits, LeaveOneOut) and design.sample.n > MOST_LEFT_OUT:
            raise TermwiseError(
                f"Outside least squares, loo fits every model again for each row, and the limit "
                f"is {MOST_LEFT_OUT:,} rows. Use cv, or aic, which is close to loo."
            )
        self._linear = LeastSquaresSolver(design, Gaussian(), holdout)
        self._begin(family)
        if not np.isfinite(self.likelihood.level):
            raise TermwiseError(
                f"The response {design.sample.response.part.label} has the same outcome in every "
                "row that is used, so there is nothing to fit. Give rows with other outcomes."
            )
        self.rounding = 1e-7 * self.likelihood.negligible

    def _begin(self, family: Family) -> None:
        """Set all that depends on the family."""
        self.family, self.failures = family, set()
        self.likelihood = Likelihood(family, self._rows_alone)
        self._known: dict[Subset, tuple[float, int]] = {}
        self._held_out: dict[Subset, float] = {}
        self._saturated: dict[float, float] = {}
        self._separations: dict[Subset, Separation] = {}
        self._best: tuple[float, WorkingProblem | None] = np.inf, None
        for name in ("null_deviance", "_refits"):
            vars(self).pop(name, None)

    def for_family(self, family: Family) -> "IrlsSolver":
        """A solver that shares this one's columns and their factors."""
        other = copy(self)
        other._x = self._x
        other._begin(family)
        return other

    @cached_property
    @quietly
    def null_deviance(self) -> float:
        null = self.fit(()).deviance  # without an intercept, a link may give it no valid mean
        return null if null < np.inf else self.likelihood.spread

    @property
    def work(self) -> float:  # type: ignore[override]
        return self.likelihood.work

    def loglik(self, deviance: Floats, scale: float = 1.0) -> Floats:
        """With the weights times `scale`."""
        if self.family.extra_parameters:
            return self._loglik(scale * deviance.clip(self.rounding), scale)
        if scale not in self._saturated:
            self._saturated[scale] = float(self._loglik(np.zeros(1), scale)[0])
        return np.asarray(self._saturated[scale] - scale * deviance / 2)

    def _loglik(self, deviance: Floats, scale: float) -> Floats:
        sample = self.design.sample
        trials = np.ones(sample.n) if sample.trials is None else sample.trials
        arguments = deviance, sample.y, scale * self.likelihood.weights, trials
        loglik: Floats = self.likelihood.ask("loglik", deviance, *arguments)
        if np.isnan(loglik[np.isfinite(deviance)]).any():
            raise broken(self.family, "gave NaN from loglik()")
        return loglik

    def measure(self, subsets: Sequence[Subset], working: WorkingProblem | None = None) -> Measures:
        subsets = list(map(tuple, subsets))
        deviance, df = self._training(subsets, working, self.holdout is not None)
        self.failures.update(subsets[i] for i in np.flatnonzero(deviance == np.inf).tolist())
        held_out = [self._held_out_loss(s) if self.holdout else 0.0 for s in subsets]
        return Measures(deviance, df.astype(np.intp), np.array(held_out))

    def ranks(self, subsets: Sequence[Subset]) -> Ints:
        return self._linear.ranks(subsets)

    def deviance_floors(self, subsets: Sequence[Subset]) -> Floats:
        """Short of each deviance by far more than its fit could still gain."""
        if not self.family.convex:  # a fit may have stopped at a local minimum
            return np.zeros(len(subsets))
        deviance, _ = self._training(list(map(tuple, subsets)), None, False)
        deviance[deviance == np.inf] = 0
        return np.asarray(deviance - 100 * self.likelihood.tolerance(deviance)).clip(0)

    def _training(
        self, subsets: list[Subset], working: WorkingProblem | None, folds: bool
    ) -> Floats:
        """The deviances and the ranks. With `folds`, those are fitted while each fit is at hand."""
        if len(self._known) > MOST_REMEMBERED:
            self._known, self._held_out = {}, {}
        known = self._known
        new = [subset for subset in dict.fromkeys(subsets) if subset not in known]
        size = int(np.clip(CELLS // self.design.sample.n, 4, 128))
        for start in range(0, len(new), size):
            batch = new[start : start + size]
            deviance, df, etas = self.fit_batch(batch, working)
            known.update(zip(batch, zip(deviance.tolist(), df, strict=True), strict=True))
            for i in np.flatnonzero(deviance < np.inf).tolist() if folds else ():
                self._held_out_loss(batch[i], etas[i])
            # Searches dwell near the best model, so it is the best place to start from.
            merit = self.scale * deviance + 2 * np.array(df)
            if merit.min() < self._best[0]:
                self._best = merit.min(), self.working(etas[merit.argmin()])
        return np.array([known[subset] for subset in subsets], dtype=float).reshape(-1, 2).T

    @quietly
    def working(self, eta: Floats) -> WorkingProblem:
        return self.likelihood.working(eta)

    @quietly
    def fit_batch(
        self, subsets: Sequence[Subset], working: WorkingProblem | None
    ) -> tuple[Floats, list[int], Floats]:
        """The deviances, ranks and linear predictors."""
        models = self._columns(subsets)
        working = working or self._best[1] or self.likelihood.first_working
        deviance, etas = quasi_newton(self.likelihood, self._x, models, working)
        df = np.diff(models.bounds).tolist()
        vouched = (deviance > self.likelihood.negligible) & (deviance < np.inf)
        for i in np.flatnonzero(~vouched).tolist():
            fit = self.fit(subsets[i])
            deviance[i], df[i], etas[i] = fit.deviance, len(fit.q), fit.b @ fit.q
        return deviance, df, etas

    def _columns(self, subsets: Sequence[Subset]) -> Ragged:
        """Each model's rows of `_x`."""
        items, bounds = Ragged.of(subsets).columns(self.design.starts)
        if not self.design.intercept:
            return Ragged(items, bounds)
        return Ragged(np.insert(items + 1, bounds[:-1], 0), bounds + np.arange(len(bounds)))

    @property
    def columns(self) -> Floats:
        """The design's, centred, and shaped (rows, columns)."""
        return self._x[int(self.design.intercept) :].T

    def columns_of(self, subset: Subset) -> Floats:
        """One model's, centred, and shaped (columns, rows) with the intercept first."""
        return self._x[self._columns([subset]).items]

    @cached_property
    def _x(self) -> Floats:
        return self._centred(self.design.chunk().x)

    def _centred(self, columns: Floats) -> Floats:
        """Shaped (columns, rows), the intercept first. A constant column becomes zero."""
        factors, at = self._linear.factors, int(self.design.intercept)
        x = np.ones((at + columns.shape[1], len(columns)))
        np.subtract(columns.T, factors.means[:-1, None], out=x[at:])
        x[at:][np.isinf(factors.scale[:-1])] = 0
        return x

    def _orthonormal(self, x: Floats, subset: Subset, root: Floats) -> Floats:
        about_means = root.copy()
        if self.design.intercept:
            about_means[0, 1:] = 0
        return about_means.T @ x[self._columns([subset]).items]

    @quietly
    def fit(self, subset: Subset, eta: Floats | None = None) -> Fit:
        """Without `eta`, from a start that the data alone set, so that the answer is repeatable."""
        # Rounding can pass for rank once the columns span all the rows.
        root = self._linear.solve(subset).covariance_factor[:, : self.design.sample.n]
        q = self._orthonormal(self._x, subset, root)
        if eta is None:
            start = first_guess(self.likelihood, q, self.design.intercept)
        else:
            start = q @ (self.likelihood.weights * eta)
        (b,), (deviance,) = newton(self.likelihood, q, start)
        return Fit(q, root, b, float(deviance) if deviance > self.likelihood.negligible else 0.0)

    @quietly
    def solve(self, subset: Subset) -> Solution:
        """By maximum likelihood or, where separation leaves no maximum, by Firth's method."""
        q, root, b, deviance = fit = self.fit(subset)
        if separated_rows(self.likelihood, fit):
            scale, spare = self.scale, self.design.sample.n_cases - len(q)
            if self.family.extra_parameters and deviance > 0 and spare > 0:
                scale = spare / deviance  # so that the response's units have no say
            b = firth(self.likelihood, q, self.design.intercept, scale)
            deviance = float(self.likelihood.losses(b @ q).sum())
        elif not self.family.convex and deviance < np.inf:
            b = self._polished(q, b)
        if deviance == np.inf:
            terms = " + ".join(self.design.terms[t].name for t in subset) or "no terms"
            raise TermwiseError(
                f"The fit of the model with {terms} did not converge. Look for extreme values "
                "in the offset and the predictors, or use another link."
            )
        information = self.likelihood.information(b @ q)
        spread = np.linalg.inv(triangles(q, information[None])[0]) if len(q) else np.eye(0)
        return Solution(root @ b, root @ spread, deviance)

    def _polished(self, q: Floats, b: Floats) -> Floats:
        """Scoring converges only linearly, so the coefficients lag behind the deviance."""
        for _ in range(MOST_POLISHES):
            (nearer,), (deviance,) = newton(self.likelihood, q, b)
            if deviance == np.inf or np.abs((nearer - b) @ q).max() < 1e-11:
                break
            b = nearer
        return b

    def _held_out_loss(self, subset: Subset, eta: Floats | None = None) -> float:
        if subset not in self._held_out:
            predictable = np.isfinite(self._linear.measure([subset]).held_out[0])
            loss = self._fold_losses(subset, eta)[0].sum() if predictable else np.inf
            self._held_out[subset] = loss
        return self._held_out[subset]

    @quietly
    def _fold_losses(self, subset: Subset, near: Floats | None = None) -> Floats:
        """Each fold's held-out deviance, and its weight."""
        assert self.holdout is not None
        # Under separation the start would show in a test table's loss, though in no fold's.
        q, root, b, deviance = self.fit(subset, None if self.holdout.extra else near)
        if deviance == np.inf:
            return np.array([[np.inf], [1.0]])
        if self.holdout.extra:
            eta = b @ self._orthonormal(self._centred(self.holdout.extra.x), subset, root)
            loss = Likelihood(self.family, self.holdout.extra).losses(eta).sum()
            return np.array([[np.inf if np.isnan(loss) else loss], [self.holdout.weight]])
        losses, converged = self._refits.losses(q, b, deviance)
        if not converged:
            self.failures.add(subset)
        return np.array([losses, self._refits.weights])

    @cached_property
    def _refits(self) -> Refits:
        assert self.holdout is not None
        return Refits(self.likelihood, self.holdout, self.design.intercept)

    def fold_errors(self, subset: Subset) -> Floats:
        assert self.holdout is not None
        losses, weights = self._fold_losses(subset)
        one_out = isinstance(self.holdout.splits, LeaveOneOut)
        return np.asarray(losses / (weights.mean() if one_out else weights))

    def design_effects(self) -> DesignEffects | None:
        return design_effects(self.design, self)

    def separated(self, subset: Subset) -> Subset:
        return self._separation(subset).terms

    def cautions(self, subset: Subset) -> Sequence[str]:
        terms, rows = self._separation(subset)
        if not terms:
            return ()
        names = listing(self.design.terms[t].name for t in terms)
        return (
            f"Separation by {names}: {rows} of {self.design.sample.n} rows are fitted perfectly, "
            "so maximum likelihood has no finite answer. The estimates are Firth's, which are "
            "finite. For firmer ones, merge rare levels or give more rows.",
        )

    def _separation(self, subset: Subset) -> Separation:
        if subset not in self._separations:
            self._separations[subset] = separation(self.likelihood, self.fit, subset)
        return self._separations[subset]

    def updater(self) -> IrlsUpdater:
        return IrlsUpdater(self)
