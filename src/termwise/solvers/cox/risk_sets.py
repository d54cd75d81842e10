"""The partial likelihood of some rows, and its derivatives."""

import numpy as np

from termwise.contracts import Bools, Floats, Ints, weights_of
from termwise.core.design.sample import Sample


def times_and_events(y: Floats) -> tuple[Floats, Bools]:
    """A censored response is its time, with a minus sign where no event was seen."""
    return np.abs(y), ~np.signbit(y)


def strata_of(sample: Sample, column: str | None) -> Ints:
    if column is None:
        return np.zeros(sample.n, dtype=np.intp)
    return np.asarray(sample.table.labels(column).codes, dtype=np.intp)


class RiskSets:
    """Arrays by row are in the order `order`, along their last axis. `eta` includes any offset."""

    def __init__(self, y: Floats, weights: Floats, strata: Ints) -> None:
        time, event = times_and_events(y)
        self.order = np.lexsort((event, -time, strata))
        self.time, self.event = time[self.order], event[self.order]
        self.weights, self.strata = weights[self.order], strata[self.order]
        changes = (np.diff(self.time) != 0) | np.diff(self.event) | (np.diff(self.strata) != 0)
        self.runs = np.flatnonzero(np.r_[True, changes, True])
        """The bounds of the runs of rows that share a stratum, a time and an outcome."""
        ties = self.event[self.runs[:-1]]
        first, end = self.runs[:-1][ties], self.runs[1:][ties]
        opens = np.diff(self.strata[first], prepend=-1) != 0
        start = np.where(opens, np.searchsorted(self.strata, self.strata[first]), np.roll(end, 1))
        self._groups = np.array([start, first, end, opens], dtype=np.intp)

        self.event_rows, self.observed = np.flatnonzero(self.event), self.weights * self.event
        self._ties = np.repeat(np.arange(len(first)), end - first)
        self.shares = self.tie_means(self.weights[self.event_rows])
        """The weight of each event: the mean of those that it ties with, as in R."""
        self._least = self.shares * (end[self._ties] - self.event_rows)
        """Each event's denominator in the saturated model, where only its ties are at risk."""
        self.saturated = -float(self.shares @ np.log(self._least))

    @classmethod
    def of(cls, sample: Sample, column: str | None, rows: Ints | slice = slice(None)) -> "RiskSets":
        return cls(sample.y[rows], weights_of(sample)[rows], strata_of(sample, column)[rows])

    def unsorted(self, values: Floats) -> Floats:
        out = np.empty_like(values)
        out[..., self.order] = values
        return out

    def tie_means(self, values: Floats) -> Floats:
        """For each event, the mean of the values of those that tie with it."""
        return np.asarray((np.bincount(self._ties, values) / np.bincount(self._ties))[self._ties])

    def over_risk_sets(self, values: Floats) -> Floats:
        from termwise.solvers.cox.kernels import over_risk_sets

        out = np.empty((*values.shape[:-1], len(self.shares)))
        over_risk_sets(
            np.ascontiguousarray(np.atleast_2d(values)), self._groups, np.atleast_2d(out)
        )
        return out

    def over_events(self, values: Floats) -> Floats:
        from termwise.solvers.cox.kernels import over_events

        out = np.zeros((*values.shape[:-1], len(self.time)))
        over_events(np.ascontiguousarray(np.atleast_2d(values)), self._groups, np.atleast_2d(out))
        return out

    def risks(self, eta: Floats) -> tuple[Floats, Floats]:
        """Each row's weighted hazard, and each event's denominator."""
        risk = np.exp(eta)
        risk *= self.weights
        return risk, self.over_risk_sets(risk)

    def deviance(self, eta: Floats, denominators: Floats | None = None) -> Floats:
        """Twice the drop in log partial likelihood from the saturated model."""
        if denominators is None:
            denominators = self.risks(eta)[1]
        loglik = eta @ self.observed - np.log(denominators) @ self.shares
        return np.where(np.isfinite(loglik), 2 * (self.saturated - loglik), np.inf)

    def losses(self, eta: Floats) -> Floats:
        """Each row's part of the deviance, without its weight. A censored row has none."""
        out = np.zeros(len(eta))
        logs = self.tie_means(np.log(self.risks(eta)[1] / self._least))
        out[self.event_rows] = 2 * (logs - eta[self.event_rows])
        return out

    def expected(self, risk: Floats, denominators: Floats) -> Floats:
        """Each row's weighted count of events by the model. `observed` less this is its score."""
        out = self.over_events(self.shares / denominators)
        out *= risk
        return out

    def means(self, x: Floats, risk: Floats, denominators: Floats) -> Floats:
        """Of the columns x, shaped (columns, rows), over those at risk of each event."""
        return self.over_risk_sets(x * risk) / denominators

    def information(
        self, x: Floats, risk: Floats, denominators: Floats, factors: Floats | float = 1.0
    ) -> Floats:
        """The sum over the events, each times its factor, of x's covariance in the risk set."""
        shares, means = self.shares * factors, self.means(x, risk, denominators)
        expected = risk * self.over_events(shares / denominators)
        return np.asarray((x * expected) @ x.T - (means * shares) @ means.T)
