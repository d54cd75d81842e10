"""Turns measures into scores, and scores back into limits on the deviance."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from termwise.contracts import Bools, Context, Criterion, Fits, Floats, Ints, Subset
from termwise.contracts.solver import Measures, Ragged, Solver, Steps
from termwise.core.plugins.registry import blaming, broken

TIE = 1e-10
"""Fits whose deviances differ by this share, or by rounding error, tie."""
_GRID = np.linspace(0, 1, 33)


class Scorer:
    def __init__(
        self, criterion: Criterion, context: Context, solver: Solver, charges: Floats | None
    ) -> None:
        self.criterion, self.context, self.solver = criterion, context, solver
        # The last entry is for a step that adds or drops nothing.
        self._charges = None if charges is None else np.append(charges, 0)
        self._most_df = context.n if context.extra_parameters else context.n + 1
        """With a dispersion to estimate, a saturated model fits any data and has no score."""

    def described(self, measures: Measures, subsets: Sequence[Subset]) -> Measures:
        """With these models' terms, and the criterion's charges for those."""
        charge = None
        if self._charges is not None:
            terms, bounds = Ragged.of(subsets)
            owner = np.repeat(np.arange(len(subsets)), np.diff(bounds))
            charge = np.bincount(owner, self._charges[terms], len(subsets)).astype(float)
        return Measures(*measures[:4], charge, lambda: subsets)

    def described_steps(self, measures: Measures, origin: Subset, steps: Steps) -> Measures:
        charge = None
        if self._charges is not None:
            added = self._charges.copy()
            for term, bundle in steps.margins.items():
                added[term] = self._charges[list(bundle)].sum()
            change = added[steps.add] - self._charges[steps.drop]
            charge = self._charges[list(origin)].sum() + change
        return Measures(*measures[:4], charge, lambda: steps.subsets(origin))

    def scores(self, measures: Measures) -> Floats:
        """A model that failed to fit gets no score."""
        spent = measures.df if measures.edf is None else measures.edf
        undefined = (spent >= self._most_df) | ~np.isfinite(measures.deviance)
        scores = self._ask(self.criterion.score, measures, undefined)
        if scores.min(initial=0) == -np.inf:
            raise broken(self.criterion, "gave a score of minus infinity")
        return scores

    def with_slack(self, measures: Measures) -> Floats:
        """Two rows: the scores, and how much higher another may be and still tie with each."""
        rounding = self.solver.rounding
        losses = np.maximum([measures.deviance, measures.held_out], rounding)
        nudged = losses * (1 + TIE) + 0.02 * math.sqrt(rounding) * np.sqrt(losses)
        deviance, held_out = np.concatenate([losses, nudged], axis=1)
        twice = measures.pick(np.arange(len(deviance)) % len(measures.df))
        both = self.scores(Measures(deviance, twice.df, held_out, *twice[3:])).reshape(2, -1)
        scores, worse = both
        finite = np.isfinite(both).all(axis=0)
        both[1] = np.abs(np.subtract(worse, scores, out=np.zeros(len(scores)), where=finite))
        return both

    def floors(self, loss: Floats, df: Ints, held_out: bool) -> Floats:
        """The least score of a model with at least this deviance, or this held-out loss."""
        holdout = self.solver.holdout
        if held_out:
            measures = Measures(np.zeros_like(loss), df, loss)
        else:
            measures = Measures(loss, df, loss * (holdout.coverage if holdout else 0))
        if self.solver.penalises:  # a model's effective df may be far under its rank
            measures = measures._replace(edf=np.zeros(len(df)))
        elif self.solver.uncounted:
            measures = measures._replace(edf=(df - self.solver.uncounted).astype(float))
        saturated = (df >= self._most_df) & (not self.solver.penalises)
        return self._ask(self.criterion.floor, measures, saturated)

    def ceilings(self, limits: Floats, held_out: bool) -> Floats:
        """For each size, the largest loss whose floor is within the limit, rounded up.

        The floor only rises with the loss, so a grid on the log scale closes in on the answer.
        """
        if not self.solver.has_bounds:
            return np.full(len(limits), np.inf)
        sizes = np.arange(len(limits))
        df = np.repeat(sizes + self.context.intercept, len(_GRID))
        most = max(self.solver.null_deviance, self.solver.rounding) * 1e6
        low = np.full(len(limits), np.log(self.solver.rounding / 2))
        span = np.log(most) - low[0]
        for level in range(7):
            grid = low[:, None] + span * _GRID
            floors = self.floors(np.exp(grid).ravel(), df, held_out).reshape(grid.shape)
            within = (floors <= limits[:, None]).sum(axis=1)
            if level == 0:
                none, unlimited = (within == 0) | (floors[:, 0] == np.inf), within == len(_GRID)
            span /= len(_GRID) - 1
            low = low + span * np.clip(within - 1, 0, len(_GRID) - 2)
        return np.where(none, -1.0, np.where(unlimited, np.inf, np.exp(low + span)))

    def _ask(
        self, method: Callable[[Fits, Context], Floats], measures: Measures, undefined: Bools
    ) -> Floats:
        solver = self.solver
        deviance = np.maximum(measures.deviance, solver.rounding)
        if solver.holdout:
            held_out = np.maximum(measures.held_out, solver.rounding) / solver.holdout.weight
        else:
            held_out = np.zeros(len(deviance))
        charge = np.zeros(len(deviance)) if measures.charge is None else measures.charge
        edf: Any = measures.df if measures.edf is None else measures.edf
        with np.errstate(all="ignore"):
            loglik, scaled = solver.loglik(deviance, solver.scale), solver.scale * deviance
            fits = Fits(scaled, loglik, measures.df, held_out, charge, edf, measures.subsets)
            with blaming(self.criterion):
                values = np.array(method(fits, self.context), dtype=float)
        if values.shape != deviance.shape:
            raise broken(self.criterion, f"gave the shape {values.shape} for {len(deviance)} fits")
        values[undefined] = np.inf
        if np.isnan(values).any():
            df = measures.df[np.isnan(values)][0]
            raise broken(self.criterion, f"gave NaN at df = {df}; give infinity where undefined")
        return values
