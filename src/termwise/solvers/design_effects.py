"""How much more each term gains by luck than its likelihood assumes.

A useless term lowers -2 log L by about u' inv(I) u, for its score u and information I. The
likelihood takes u to have the variance I. The residuals give the sandwich estimate V instead, and
trace(inv(I) V) / df is the term's design effect, as in Rao and Scott's correction.

The residuals must not hold the signal, so they come from a pilot model that screening grows.
"""

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from termwise.contracts import Chunk, DesignEffects, Family, Floats, Ints, Subset, weights_of
from termwise.contracts.solver import Solution, Solver
from termwise.core.design.design import Design
from termwise.core.design.sample import Sample
from termwise.core.search.constraints import Constraints
from termwise.errors import passing_refusals

ROUNDS = 3
"""Of screening for the pilot model."""
NEGLIGIBLE = 1.5
"""If no design effect is above this, a better pilot could only lower them further."""
WIDEST_BLOCK = 40
"""A term with more columns is taken one column at a time."""
MOST_CLUSTERS = 2048
"""More are merged, which leaves them independent."""
FEWEST_RUNS = 15
"""Of times. With fewer, a design effect is mostly noise."""
TILE = 50_000
MOST_CELLS = 1000
"""Rows in a table of counts whose dispersion is measured about its full model."""


class _Pilot(NamedTuple):
    """A fitted model, as a chunk of rows needs it."""

    columns: Ints
    intercept: int
    fit: Solution
    empty: Solution | None
    """What stands in at a row that the fit must pass through, and so leaves no residual."""


class _Round(NamedTuple):
    overall: float
    effects: Floats
    gains: Floats
    """What each term would gain on the pilot, by the score test."""


def design_effects(design: Design, solver: Solver) -> DesignEffects | None:
    sample, family = design.sample, solver.family
    clusters = _clusters(sample)
    yes_or_no = family.binary and not (sample.y % 1).any()
    plain = sample.trials is None and sample.weighting in (None, "frequency")
    if not design.terms or (yes_or_no and plain and clusters is None):
        return None
    estimator, widths = _Estimator(design, solver, family, clusters), np.diff(design.starts)
    first = last = estimator.about(())
    pilot: Subset = ()
    for turn in range(ROUNDS):
        if last.overall <= 1 and last.effects.max() <= NEGLIGIBLE:
            break
        grown = estimator.full_table if turn == 0 else ()
        grown = grown or _screened(design, pilot, last, clusters is not None)
        if grown == pilot:
            break
        with passing_refusals():  # a pilot that does not converge leaves the last estimate
            last = estimator.about(grown)
        pilot = grown
    # Signal raises the estimate about the empty model, and a few rows of high leverage raise
    # that about the pilot. Both hold for a useless term, so the smaller is taken.
    effects = np.minimum(first.effects, last.effects)
    overall = last.overall
    if clusters is not None:  # terms that vary within the clusters suffer less than the mean does
        overall = min(overall, float(np.median(effects)))
    return DesignEffects(max(overall, 1.0), effects, widths)


def _clusters(sample: Sample) -> Ints | None:
    """Codes for the rows that depend on one another: groups, runs of times or copies."""
    if sample.groups is not None:
        return sample.groups % MOST_CLUSTERS
    if sample.order is not None:
        times = int(sample.order.max()) + 1
        runs = min(max(round(math.sqrt(times)), FEWEST_RUNS), times, MOST_CLUSTERS)
        return sample.order * runs // times
    return None if sample.copies is None else sample.copies % MOST_CLUSTERS


def _screened(design: Design, pilot: Subset, last: _Round, clustered: bool) -> Subset:
    """The pilot with the best shape of each term that BIC would add, as far as the rows allow."""
    sample, widths = design.sample, np.diff(design.starts)
    n = sample.n_cases if sample.copies is None else int(sample.copies.max()) + 1
    luck = np.maximum(np.minimum(last.effects if clustered else np.inf, last.overall), 1)
    merit = last.gains / luck - widths * math.log(n * len(widths))
    room = min(n // 4, 200) - widths[list(pilot)].sum()
    chosen = {design.terms[t].group: t for t in pilot}
    wanted = np.flatnonzero(merit > 0)
    for t in wanted[np.argsort(-merit[wanted], kind="stable")].tolist():
        rival = chosen.get(design.terms[t].group)
        growth = widths[t] - (0 if rival is None else widths[rival])
        if 0 < growth <= room:
            chosen[design.terms[t].group], room = t, room - growth
    return tuple(sorted(chosen.values()))


class _Estimator:
    def __init__(
        self, design: Design, solver: Solver, family: Family, clusters: Ints | None
    ) -> None:
        self.design, self.solver, self.family = design, solver, family
        self.n_clusters = 0 if clusters is None else int(clusters.max()) + 1
        sample = design.sample
        plain = clusters is None and sample.frequencies is None
        codes = np.zeros(sample.n) if clusters is None else clusters
        self.marks = None if plain else np.array([codes, sample.counts])
        self.known_dispersion = not family.extra_parameters
        self.empty = solver.solve(())
        self.origin = design.chunk(slice(0, 1)).x[0] * design.intercept
        widths = np.diff(design.starts)
        self.owner = np.repeat(np.arange(len(widths)), widths)
        jointly = (widths > 1) & (widths <= WIDEST_BLOCK)
        self.alone = ~jointly[self.owner]
        self.blocks = [
            design.starts[:-1][jointly & (widths == width), None] + np.arange(width)
            for width in np.unique(widths[jointly])
        ]
        """For each width, the columns of its terms, shaped (terms, width)."""

    @property
    def full_table(self) -> Subset:
        """For a table of counts by a few variables, the model with every term; else nothing.

        Its effects are so large beside the noise that no one of them stands out from the rest.
        """
        sample = self.design.sample
        crossed = sample.n_cases <= MOST_CELLS and 2 ** len(sample.predictors) <= 2 * sample.n_cases
        if not (self.known_dispersion and crossed and self.n_clusters == 0):
            return ()
        full = Constraints(self.design.terms, (), None).largest()
        return full if self.design.formula.as_written is None else self.design.as_written()

    def about(self, subset: Subset) -> _Round:
        design, fit = self.design, self.solver.solve(subset) if subset else self.empty
        stand_in = None if subset and subset == self.full_table else self.empty
        pilot = _Pilot(design.columns_of(subset), int(design.intercept), fit, stand_in)
        task = partial(_moments, self.family, pilot, self.origin, self.blocks, self.n_clusters)
        totals, firsts, squares, by_cluster, *products = reduce(
            _added, design.map(task, None, self.marks)
        )
        information, meat, score, plain_meat = totals
        n, df = design.sample.n_cases, fit.covariance_factor.shape[1]
        if self.known_dispersion:
            dispersion = 1 / self.solver.scale
        else:
            dispersion = max(fit.deviance, 1e6 * self.solver.rounding) / max(n - df, 1)

        means = firsts[0] / information * design.intercept
        scores = firsts[2] - means * score
        by_cluster, cluster_scores = by_cluster[:, :-1], by_cluster[:, -1]
        by_cluster = by_cluster - np.outer(cluster_scores, means)
        singles = np.flatnonzero(self.alone)[:, None]
        sums = np.zeros((3, len(design.terms)))
        seconds = [squares[:, self.alone, None, None], *products]
        for at, second in zip([singles, *self.blocks], seconds, strict=True):
            fisher = _about(means[at], second[0], firsts[0][at], information)
            if self.n_clusters:
                parts = by_cluster.T[at]
                sandwich = parts @ parts.mT * self.n_clusters / max(self.n_clusters - 1, 1)
            else:  # residuals from leaving a row out are n / (n - df) too large on the whole
                sandwich = _about(means[at], second[1], firsts[1][at], meat) * max(n - df, 1) / n
            for total, values in zip(sums, _traces(fisher, sandwich, scores[at]), strict=True):
                total += np.bincount(self.owner[at[:, 0]], values, len(total))
        ranks, traces, gains = sums
        in_time = design.sample.groups is None and design.sample.order is not None
        if in_time:
            persistence = _persistence(by_cluster), _persistence(cluster_scores[:, None])
            traces *= np.bincount(self.owner, persistence[0]) / np.diff(design.starts)
            cluster_scores = cluster_scores * np.sqrt(persistence[1])
        if self.n_clusters > 1:
            overall = float(cluster_scores @ cluster_scores) / (1 - 1 / self.n_clusters)
        else:
            overall = float(plain_meat) * n / (n - df) if n > df else 0.0
        return _Round(
            round(float(overall / information / dispersion), 9),
            np.round(traces / np.maximum(ranks, 1) / dispersion, 6),
            gains / dispersion,
        )


def _persistence(sums: Floats) -> Floats:
    """For each column of sums over runs of times, what correlation between the runs adds.

    It is (1 + r) / (1 - r), as for an autoregression whose neighbours have the correlation r.
    The estimate of r is lowered by its standard error, or chance alone would often double it.
    """
    squares = np.maximum((sums**2).sum(axis=0), np.finfo(float).tiny)
    r = np.clip((sums[1:] * sums[:-1]).sum(axis=0) / squares - len(sums) ** -0.5, 0, 0.5)
    return np.asarray((1 + r) / (1 - r))


def _added(a: Sequence[Floats], b: Sequence[Floats]) -> list[Floats]:
    return [one + other for one, other in zip(a, b, strict=True)]


def _about(means: Floats, second: Floats, first: Floats, total: float) -> Floats:
    """Σ w (x - means)(x - means)' for each block, from Σ w x x', Σ w x and Σ w."""
    cross = means[:, :, None] * (first - total * means / 2)[:, None, :]
    return np.asarray(second - cross - cross.mT)


def _traces(fisher: Floats, sandwich: Floats, scores: Floats) -> list[Floats]:
    """For each block: its rank, trace(inv(I) V) and u' inv(I) u."""
    diagonal = np.einsum("tii->ti", fisher)
    unit = np.where(diagonal > 0, diagonal, np.inf) ** -0.5
    if fisher.shape[1] == 1:
        whiten = unit[:, :, None]
    else:
        values, vectors = np.linalg.eigh(fisher * unit[:, :, None] * unit[:, None, :])
        whiten = (
            unit[:, :, None] * vectors * np.where(values > 1e-9, values, np.inf)[:, None] ** -0.5
        )
    whitened = (whiten * scores[:, :, None]).sum(axis=1)
    traces = (whiten * (sandwich @ whiten)).sum(axis=(1, 2))
    return [whiten.any(axis=1).sum(axis=1), traces, (whitened**2).sum(axis=1)]


@np.errstate(all="ignore")
def _moments(
    family: Family,
    pilot: _Pilot,
    origin: Floats,
    blocks: Sequence[Ints],
    n_clusters: int,
    chunk: Chunk,
) -> list[Floats]:
    """Sums over the rows, weighted by the information, the squared score and the score."""
    weights, offset = weights_of(chunk), 0.0 if chunk.offset is None else chunk.offset
    codes, counts = (None, 1.0) if chunk.marks is None else chunk.marks
    x = np.column_stack([np.ones((len(weights), pilot.intercept)), chunk.x[:, pilot.columns]])
    score, information = family.score_and_information(chunk.y, x @ pilot.fit.coefficients + offset)
    score, information = weights * score, weights * information
    spare = 1 - information * ((x @ pilot.fit.covariance_factor) ** 2).sum(axis=1) / counts
    left_out = score / spare
    if (forced := spare < 1e-6).any():
        left_out[forced] = 0
        if pilot.empty:
            eta = np.full(len(x), pilot.empty.coefficients.sum()) + offset
            left_out[forced] = (weights * family.score_and_information(chunk.y, eta)[0])[forced]
    by_row = np.nan_to_num([information, left_out**2 / counts, score, score**2 / counts])

    firsts, squares = np.zeros((3, len(origin))), np.zeros((2, len(origin)))
    for rows, columns in _tiles(chunk.x):
        tile = chunk.x[rows, columns] - origin[columns]
        firsts[:, columns] += by_row[:3, rows] @ tile
        tile *= tile
        squares[:, columns] += by_row[:2, rows] @ tile
    by_cluster = np.zeros((n_clusters, len(origin) + 1))
    if codes is not None and n_clusters:
        order = np.argsort(codes, kind="stable")
        present, starts = np.unique(codes[order].astype(np.intp), return_index=True)
        scores = np.column_stack([chunk.x - origin, np.ones(len(x))]) * by_row[2, :, None]
        by_cluster[present] = np.add.reduceat(scores[order], starts)
    parts = (chunk.x.T[at] - origin[at, None] for at in blocks)
    products = [part * by_row[:2, None, None] @ part.mT for part in parts]
    return [by_row.sum(axis=1), firsts, squares, by_cluster, *products]


def _tiles(x: Floats) -> list[tuple[slice, slice]]:
    """Runs of rows or of columns, whichever lie together, that stay in the processor's cache."""
    by_rows = x.strides[0] > x.strides[1]
    count, length = x.shape if by_rows else x.T.shape
    step = max(TILE // max(length, 1), 8)
    runs = (slice(start, start + step) for start in range(0, count, step))
    return [(run, slice(None)) if by_rows else (slice(None), run) for run in runs]
