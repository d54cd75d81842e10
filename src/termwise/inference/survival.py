"""What a Cox model says beyond its coefficients: survival, residuals and a test of its premise."""

from itertools import pairwise

import numpy as np

from termwise.contracts import Floats, Ints
from termwise.core.design.sample import Sample
from termwise.core.design.table import Table
from termwise.errors import TermwiseError
from termwise.fitted_model import Baseline, Fitted
from termwise.solvers.cox.risk_sets import RiskSets


def require_cox(fitted: Fitted) -> None:
    if not fitted.family.censored:
        raise TermwiseError(f'This is for family="cox", and the family is {fitted.family_name}.')


def _at_fit(fitted: Fitted, sample: Sample) -> tuple[RiskSets, Floats, Floats]:
    """The risk sets, with each row's weighted hazard and each event's denominator."""
    sets = RiskSets.of(sample, fitted.family.strata_column)
    return sets, *sets.risks(fitted.linear_predictor(sample.table)[sets.order])


def baselines(fitted: Fitted, sample: Sample) -> tuple[Baseline, ...]:
    """Each stratum's cumulative hazard where the linear predictor is 0, by Efron's method."""
    sets, _, denominators = _at_fit(fitted, sample)
    column, found = fitted.family.strata_column, []
    levels = sample.table.labels(column).levels if column else [""]
    for code in np.unique(sets.strata).tolist():
        own = sets.strata[sets.event_rows] == code
        times, ties = np.unique(sets.time[sets.event_rows[own]], return_inverse=True)
        jumps = np.bincount(ties, (sets.shares / denominators)[own], len(times))
        end = float(sets.time[sets.strata == code].max())
        found.append(Baseline(levels[code], times, np.cumsum(jumps, dtype=float), end))
    return tuple(found)


def baseline_numbers(fitted: Fitted, table: Table) -> Ints:
    """Which of the model's baselines each row has; -1 if its stratum is missing or new."""
    if fitted.family.strata_column is None:
        return np.zeros(len(table), dtype=np.intp)
    known = {baseline.stratum: number for number, baseline in enumerate(fitted.baselines)}
    labels = table.labels(fitted.family.strata_column)
    return np.array([*(known.get(level, -1) for level in labels.levels), -1])[labels.codes]


def curves(baselines: tuple[Baseline, ...], numbers: Ints, eta: Floats, times: Floats) -> Floats:
    """The chance of no event by each time, shaped (rows, times). NaN past the follow-up."""
    if times.ndim != 1 or not (times >= 0).all():
        raise TermwiseError("Give a time, or a list of times, of zero or more.")
    hazards = np.full((len(baselines) + 1, len(times)), np.nan)
    for hazard, baseline in zip(hazards, baselines, strict=False):
        steps = np.r_[0, baseline.hazard][np.searchsorted(baseline.times, times, side="right")]
        hazard[:] = np.where(times <= baseline.end, steps, np.nan)
    return np.asarray(np.exp(-hazards[numbers] * np.exp(np.minimum(eta, 700))[:, None]))


def events_and_expected(fitted: Fitted, sample: Sample) -> tuple[Floats, Floats]:
    """For each row, unweighted. Their difference is the martingale residual."""
    sets, risk, denominators = _at_fit(fitted, sample)
    expected = sets.expected(risk, denominators) / sets.weights
    return sets.unsorted(sets.event.astype(float)), sets.unsorted(expected)


def score_residuals(fitted: Fitted, sample: Sample, columns: Floats) -> Floats:
    """Each row's weighted pull on the score of these columns, shaped (rows, columns) like them."""
    sets, risk, denominators = _at_fit(fitted, sample)
    x, rows = columns[sets.order].T, sets.event_rows
    means = sets.means(x, risk, denominators)
    scores = x * (sets.observed - sets.expected(risk, denominators))
    scores += risk * sets.over_events(means * sets.shares / denominators)
    scores[:, rows] -= sets.weights[rows] * np.array([sets.tie_means(mean) for mean in means])
    return sets.unsorted(scores).T


def kaplan_meier(sets: RiskSets) -> tuple[Floats, Floats]:
    """With the strata pooled: the distinct times, and the chance of surviving past each."""
    times, codes = np.unique(sets.time, return_inverse=True)
    at_risk = np.cumsum(np.bincount(codes, sets.weights)[::-1])[::-1]
    return times, np.cumprod(1 - np.bincount(codes, sets.observed) / at_risk, dtype=float)


def proportional_hazards(fitted: Fitted, sample: Sample) -> list[dict[str, object]]:
    """Grambsch and Therneau's score test that a term's effect drifts with 1 - S(t), by term."""
    from scipy.special import chdtrc

    if fitted.shrunk or not fitted.edf:
        raise TermwiseError("This test needs a model that has some terms, and is not shrunk.")
    sets, risk, denominators = _at_fit(fitted, sample)
    live = np.flatnonzero(fitted.covariance_factor[1:].any(axis=1))
    x = fitted.columns(sample.table)[sets.order][:, 1 + live]
    x = ((x - x.mean(axis=0)) / x.std(axis=0)).T
    times, survival = kaplan_meier(RiskSets(sample.y, np.ones(sample.n), 0 * sets.strata))
    drift = 1 - np.r_[1, survival][np.searchsorted(times, sets.time[sets.event_rows])]
    drift -= drift.mean()
    own = x[:, sets.event_rows] * sets.weights[sets.event_rows]
    score = (own - sets.means(x, risk, denominators) * sets.shares) @ drift
    plain, cross, square = (sets.information(x, risk, denominators, drift**k) for k in range(3))
    variance = square - cross @ np.linalg.lstsq(plain, cross)[0]

    owners = fitted.term_of_column[live]
    tests = {fitted.terms[t]: np.flatnonzero(owners == t) for t in np.unique(owners).tolist()}
    rows = []
    for name, at in (tests | {"(all)": np.arange(len(live))}).items():
        chisq = float(score[at] @ np.linalg.lstsq(variance[np.ix_(at, at)], score[at])[0])
        chisq *= sample.weight_scale
        rows.append(
            {"term": name, "df": len(at), "chisq": chisq, "p": float(chdtrc(len(at), chisq))}
        )
    return rows


def concordance(sets: RiskSets, eta: Floats) -> float:
    """Harrell's: of the pairs in a stratum whose order is known, the share that eta gets right."""
    from termwise.solvers.cox.kernels import ordered_pairs

    totals, eta = np.zeros(2), eta[sets.order]
    bounds = np.flatnonzero(np.diff(sets.strata, prepend=-1, append=-1))
    for start, end in pairwise(bounds.tolist()):
        ranks = np.unique(eta[start:end], return_inverse=True)[1]
        runs = sets.runs[np.searchsorted(sets.runs, start) : np.searchsorted(sets.runs, end) + 1]
        totals += ordered_pairs(ranks, sets.weights[start:end], runs - start, sets.event[start:end])
    return float(totals[0] / totals[1]) if totals[1] else np.nan
