"""The solver for censored times."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from termwise.contracts import (
    DesignEffects,
    Family,
    Floats,
    Holdout,
    Ints,
    Measures,
    Solution,
    Solver,
    Subset,
    weights_of,
)
from termwise.core.design.design import Design
from termwise.core.design.table import needs_memory
from termwise.errors import TermwiseError, listing
from termwise.solvers.cox.batch import quasi_newton
from termwise.solvers.cox.newton import Fit, newton
from termwise.solvers.cox.risk_sets import RiskSets

CELLS = 200_000
"""Fits times rows in one batch."""
MOST_REMEMBERED = 200_000
MOST_FOLDS = 500
DRIFTING = 0.05
"""A last step that moves a log hazard ratio this far shows that there is no maximum."""


class CoxSolver(Solver):
    """The baseline hazard absorbs the intercept, which only centres the linear predictor."""

    has_bounds = True
    uncounted = 1
    design: Design

    def __init__(self, design: Design, family: Family, holdout: Holdout | None = None) -> None:
        super().__init__(design, family, holdout)
        if not design.sample.table.in_memory:
            raise needs_memory("A Cox model")
        if not design.intercept:
            raise TermwiseError("A Cox model has no intercept to remove. Leave out the 0 or -1.")
        if holdout and holdout.fits > MOST_FOLDS:
            raise TermwiseError(f"A Cox search takes at most {MOST_FOLDS} folds. Use cv, or aic.")
        if holdout and holdout.extra and family.strata_column:
            raise TermwiseError("A test table cannot be scored by strata. Use cv.")
        self._sets = sets = RiskSets.of(design.sample, family.strata_column)
        rows = design.chunk()
        self._means = np.average(rows.x, axis=0, weights=weights_of(rows))
        spread = np.where(np.ptp(rows.x, axis=0) > 0, rows.x.std(axis=0), np.inf)
        self._spread = np.asarray(spread, dtype=float)
        self._x = self._standard(rows.x, sets.order)
        self._offset = _centred_offset(rows.offset, sets.order)
        self._known: dict[Subset, tuple[float, int]] = {}
        self._folds_of: dict[Subset, Floats] = {}
        self._fits: dict[Subset, Fit] = {}
        self._best = np.inf, np.zeros(design.sample.n)
        self.null_deviance = float(sets.deviance(self._offset))
        self.rounding = max(1e-12 * self.null_deviance, 1e-280)

    def _standard(self, x: Floats, order: Ints) -> Floats:
        """Shaped (columns, rows), sorted, with a mean of 0 and a variance of 1."""
        return np.ascontiguousarray(((x[order] - self._means) / self._spread).T)

    def loglik(self, deviance: Floats, scale: float = 1.0) -> Floats:
        saturated = self._sets.saturated - self._sets.shares.sum() * np.log(scale)
        return np.asarray(scale * (saturated - deviance / 2))

    def measure(self, subsets: Sequence[Subset]) -> Measures:
        subsets = list(map(tuple, subsets))
        deviance, rank = self._training(subsets)
        self.failures.update(subsets[i] for i in np.flatnonzero(deviance == np.inf).tolist())
        held_out = np.zeros(len(subsets))
        if self.holdout:
            held_out += [self.holdout.weight * self._held_out(subset) for subset in subsets]
        return Measures(deviance, rank.astype(np.intp) + 1, held_out, rank)

    def ranks(self, subsets: Sequence[Subset]) -> Ints:
        return np.asarray(self._training(list(map(tuple, subsets)))[1], dtype=np.intp)

    def deviance_floors(self, subsets: Sequence[Subset]) -> Floats:
        if self.holdout:  # the training deviance is no bound on the cross-validated one
            return np.zeros(len(subsets))
        deviance = np.nan_to_num(self._training(list(map(tuple, subsets)))[0], posinf=0)
        return np.asarray(deviance * (1 - 1e-9) - 1e-3 * self._sets.weights.mean()).clip(0)

    def _training(self, subsets: list[Subset]) -> Floats:
        """The deviances and the ranks."""
        if len(self._known) > MOST_REMEMBERED:
            self._known, self._folds_of = {}, {}
        new = [subset for subset in dict.fromkeys(subsets) if subset not in self._known]
        size = int(np.clip(CELLS // self.design.sample.n, 4, 64))
        for start in range(0, len(new), size):
            batch = new[start : start + size]
            models = [self.design.columns_of(subset) for subset in batch]
            deviances, etas = quasi_newton(self._sets, self._x, self._offset, models, self._best[1])
            self.work += len(batch) * (1e5 + 150 * self.design.sample.n)
            for subset, columns, deviance, eta in zip(batch, models, deviances, etas, strict=True):
                if not 0 < deviance < np.inf:
                    fit = self._newton(self._sets, self._x[columns], self._offset)
                    self._known[subset] = fit.deviance, len(fit.kept)
                    continue
                self._known[subset] = deviance, len(columns)
                # Searches dwell near the best model, so it is the best place to start from.
                merit = self.scale * deviance + 2 * len(columns)
                if merit < self._best[0]:
                    self._best = merit, eta
        return np.array([self._known[subset] for subset in subsets], dtype=float).reshape(-1, 2).T

    def _newton(self, sets: RiskSets, x: Floats, offset: Floats) -> Fit:
        self.work += 1e6 + 100 * x.size
        return newton(sets, x, offset)

    def _fit(self, subset: Subset) -> Fit:
        if subset not in self._fits:
            x = self._x[self.design.columns_of(subset)]
            self._fits[subset] = self._newton(self._sets, x, self._offset)
        return self._fits[subset]

    def solve(self, subset: Subset) -> Solution:
        fit, columns = self._fit(subset), self.design.columns_of(subset)
        x, rank = self._x[columns], len(fit.kept)
        if fit.deviance == np.inf:
            terms = " + ".join(self.design.terms[t].name for t in subset)
            raise TermwiseError(
                f"The fit of the model with {terms} did not converge. Look for a predictor that "
                "puts the events in perfect order, or use fewer terms or shrink=True."
            )
        risks = self._sets.risks(fit.coefficients @ x + self._offset)
        values, vectors = np.linalg.eigh(self._sets.information(x[fit.kept], *risks))
        both = np.zeros((len(x), 2 + rank))  # the coefficients, then their factor
        both[:, 0] = fit.coefficients
        both[fit.kept, 2:] = vectors / np.sqrt(np.maximum(values, 1e-16 * self._sets.shares.sum()))
        both /= self._spread[columns, None]
        both = np.vstack([-self._means[columns] @ both, both])
        return Solution(both[:, 0], both[:, 1:], fit.deviance, edf=rank)

    def cautions(self, subset: Subset) -> Sequence[str]:
        columns = self.design.columns_of(subset)
        moved = np.abs(self._fit(subset).last_step) * np.ptp(self._x[columns], axis=1)
        drifting = set(columns[moved > DRIFTING].tolist())
        terms = [self.design.terms[t] for t in subset]
        names = [term.name for term in terms if drifting.intersection(term.columns)]
        if not names:
            return ()
        return (
            f"The partial likelihood keeps rising with the coefficients of {listing(names)}, as "
            "when a level has no events. Their sizes and standard errors mean nothing. "
            "Merge rare levels, or use shrink=True.",
        )

    def design_effects(self) -> DesignEffects | None:
        """Kish's, for weights that count no cases."""
        if self.design.sample.weighting not in ("sampling", "precision"):
            return None
        weights = self._sets.weights
        effect = max(float(np.mean(weights**2) / weights.mean() ** 2), 1.0)
        widths = np.diff(self.design.starts)
        return DesignEffects(effect, np.full(len(widths), effect), widths)

    def deviance_at(self, eta: Floats) -> float:
        return float(self._sets.deviance(self._sorted(eta)))

    def derivatives_at(self, eta: Floats) -> tuple[Floats, Floats]:
        """The information is that with the baseline hazard held fixed, which is a little more."""
        sets = self._sets
        expected = sets.expected(*sets.risks(self._sorted(eta)))
        return sets.unsorted(sets.observed - expected), sets.unsorted(expected)

    def _sorted(self, eta: Floats) -> Floats:
        return np.asarray(eta[self._sets.order] - eta.mean() + self._offset)

    def fold_errors(self, subset: Subset) -> Floats:
        """`_held_out`, to first order in each fold's mean loss."""
        losses, weights = self._fold_losses(subset)
        excess = (losses - self._fold_losses(())[0]) / weights.mean()
        return np.asarray(self._held_out(subset) * (1 + excess - excess.mean()))

    def _held_out(self, subset: Subset) -> float:
        """exp of the mean held-out deviance, less that of the model with no terms.

        The deviance itself grows with the risk sets, so a share of it would have no fixed meaning.
        """
        losses, weights = self._fold_losses(subset)
        excess = (losses - self._fold_losses(())[0]).sum() / weights.sum()
        return float(np.exp(excess)) if excess < 100 else np.inf

    @np.errstate(all="ignore")
    def _fold_losses(self, subset: Subset) -> Floats:
        """Two rows: what each fold adds to the deviance of the rows fitted, and its weight."""
        assert self.holdout is not None
        if subset in self._folds_of:
            return self._folds_of[subset]
        columns, found = self.design.columns_of(subset), []
        x = self._x[columns]
        if test := self.holdout.extra:
            sets = RiskSets(test.y, weights_of(test), np.zeros(len(test.y), dtype=np.intp))
            eta = self._fit(subset).coefficients @ self._standard(test.x, sets.order)[columns]
            loss = sets.deviance(eta + _centred_offset(test.offset, sets.order))
            found.append((float(loss), self.holdout.weight))
        for (train, fitted), (both, rows), weight in self._folds:
            fit = self._newton(train, x[:, fitted], self._offset[fitted])
            if fit.deviance == np.inf:
                self.failures.add(subset)
                found.append((np.inf, weight))
            else:
                eta = fit.coefficients @ x + self._offset
                found.append((float(both.deviance(eta[rows])) - fit.deviance, weight))
        self._folds_of[subset] = np.array(found).T
        return self._folds_of[subset]

    @cached_property
    def _folds(self) -> list[tuple[tuple[RiskSets, Ints], tuple[RiskSets, Ints], float]]:
        """For each fold: the risk sets without it and with it, each with its sorted rows."""
        assert self.holdout is not None
        if self.holdout.extra:
            return []
        sample, place = self.design.sample, np.argsort(self._sets.order)

        def among(rows: Ints) -> tuple[RiskSets, Ints]:
            sets = RiskSets.of(sample, self.family.strata_column, rows)
            return sets, place[rows[sets.order]]

        return [
            (
                among(np.flatnonzero(used)),
                among(np.flatnonzero(used | scored)),
                float(weights_of(sample)[scored].sum()),
            )
            for used, scored in zip(*self.holdout.masks(), strict=True)
        ]


def _centred_offset(offset: Floats | None, order: Ints) -> Floats:
    return np.zeros(len(order)) if offset is None else offset[order] - offset.mean()
