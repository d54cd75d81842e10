"""Scores for held-out rows whose times may be censored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from attrs import frozen

from termwise.contracts import Family, Floats, Ints
from termwise.core.design.sample import Sample
from termwise.errors import TermwiseError
from termwise.fitted_model import Baseline
from termwise.inference.residuals import row_losses
from termwise.inference.survival import curves, kaplan_meier
from termwise.solvers.cox.risk_sets import RiskSets, times_and_events

MOST_BINS, EVENTS_IN_A_BIN = 10, 15


def fold_losses(
    family: Family, sample: Sample, tests: Sequence[Ints], etas: Sequence[Floats]
) -> list[Floats]:
    """Each fold's row losses. Censored rows of all the folds are pooled into the risk sets."""
    if not family.censored:
        return [row_losses(family, sample.y[t], eta) for t, eta in zip(tests, etas, strict=True)]
    sets = RiskSets.of(sample, family.strata_column, np.concatenate(tests))
    with np.errstate(all="ignore"):
        losses = sets.unsorted(sets.losses(np.concatenate(etas)[sets.order]))
    ends = np.cumsum([len(test) for test in tests])
    return np.split(np.where(np.isnan(losses), np.inf, losses), ends[:-1])


class FoldSurvival(NamedTuple):
    """What gives the survival curves of one fold's rows, all of it learned without them."""

    baselines: tuple[Baseline, ...]
    numbers: Ints
    eta: Floats


@frozen(eq=False)
class HeldOutSurvival:
    folds: Sequence[FoldSurvival]
    y: Floats
    weights: Floats

    @property
    def usual_time(self) -> float:
        """The median of the times of the events."""
        times, events = times_and_events(self.y)
        return float(np.median(times[events] if events.any() else times))

    def calibration(self, time: float) -> Floats:
        """By bin: the predicted chance of an event by then, Kaplan and Meier's, and the weight."""
        at = np.array([time], dtype=float)
        risk = 1 - np.concatenate([curves(*fold, at)[:, 0] for fold in self.folds])
        known = np.flatnonzero(~np.isnan(risk))
        if not len(known):
            raise TermwiseError(
                f"No row was followed until the time {time:g}. Give an earlier one."
            )
        events = times_and_events(self.y[known])[1].sum()
        count = int(np.clip(events // EVENTS_IN_A_BIN, 1, MOST_BINS))
        bins = []
        for rows in np.array_split(known[np.argsort(risk[known], kind="stable")], count):
            weights = self.weights[rows]
            times, survival = kaplan_meier(RiskSets(self.y[rows], weights, 0 * rows))
            observed = 1 - np.r_[1, survival][np.searchsorted(times, time, side="right")]
            bins.append((np.average(risk[rows], weights=weights), observed, weights.sum()))
        return np.array(bins).T
