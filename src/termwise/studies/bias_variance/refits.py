"""Fits every alternative to many training sets, and tallies the predictions at fixed points."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from attrs import define, evolve, frozen

from termwise.contracts import Bools, Floats, Ints, Subset, weights_of
from termwise.core.design.blocks import variables_of
from termwise.core.design.design import Design
from termwise.core.design.sample import Sample
from termwise.core.design.table import Table
from termwise.errors import TermwiseError
from termwise.fitted_model import Fitted
from termwise.fitting.fit import fit_entry, fit_subset
from termwise.studies.held_out_rows import HeldOutRows
from termwise.studies.nested_cv import winner
from termwise.studies.procedure import Procedure, naming
from termwise.studies.resampling import resampled

FAN = 20
WEAK = 1e-7


class Predictions(NamedTuple):
    """One alternative, with a row or an entry for each repeat."""

    predictions: Floats
    steady: Floats
    """With the same mean and less variance: for least squares, the fit to the truth at that x."""
    train: Floats
    df: Floats


@define
class Tally:
    """Sums over repeats. A miss is a prediction less the target, where the point is judged."""

    count: Floats
    misses: Floats
    """Shaped (2, alternatives, points), like `squares`: of `predictions`, then `steady`."""
    squares: Floats
    train: Floats
    df: Floats
    curves: Floats

    def add(self, other: "Tally") -> "Tally":
        for name in ("count", "misses", "squares", "train", "df"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.curves = np.hstack([self.curves, other.curves[:, : FAN - self.curves.shape[1]]])
        return self


@frozen(eq=False, slots=False)
class Experiment:
    """Training sets and points, all as rows of one pool."""

    procedure: Procedure
    pool: Sample
    points: Ints
    target: Floats
    training: Callable[[int], tuple[Ints, Ints]]
    """For a repeat: rows of the pool, and how many copies of each."""
    out_of_bag: bool
    """Scorer a point only by the fits that did not see it."""
    means: Floats | None = None
    """The true mean at each row of the pool, if it is known and the fits are linear in y."""

    @cached_property
    def table(self) -> Table:
        return self.pool.table.take(self.points)

    def tally(self, repeats: range, fits: Sequence[Predictions]) -> Tally:
        judged: Bools = np.ones((len(repeats), 1), dtype=bool)
        if self.out_of_bag:
            judged = np.array([self.training(repeat)[1] == 0 for repeat in repeats])
        misses, squares = np.empty((2, 2, len(fits), len(self.points)))
        for j, fit in enumerate(fits):
            miss, steady = fit.predictions - self.target, fit.steady - self.target
            if self.out_of_bag:
                miss = steady = np.where(judged, miss, 0)
            misses[:, j] = miss.sum(axis=0), steady.sum(axis=0)
            squares[:, j] = [np.einsum("ij,ij->j", v, v) for v in (miss, steady)]
        train, df = np.array([(fit.train.sum(), fit.df.sum()) for fit in fits], dtype=float).T
        curves = np.array([fit.predictions[: max(FAN - repeats.start, 0)] for fit in fits])
        return Tally(judged.sum(axis=0, dtype=float), misses, squares, train, df, curves)


def one_by_one(experiment: Experiment, subsets: Sequence[Subset], repeats: range) -> Tally:
    """Learn the bases afresh from each training set. It works for any basis and family."""

    def fit(procedure: Procedure) -> tuple[list[Fitted], Sample]:
        request, design = procedure.learn()
        solver = request.solver(design)
        return [fit_subset(request, design, solver, subset) for subset in subsets], design.sample

    return _refit(experiment, fit, repeats, experiment.means)


def searching(experiment: Experiment, repeats: range) -> Tally:
    """Let the search choose in each training set."""

    def fit(procedure: Procedure) -> tuple[list[Fitted], Sample]:
        found = winner(procedure)
        return [fit_entry(found, found.best)], found.design.sample

    return _refit(experiment, fit, repeats, None)


def _refit(
    experiment: Experiment,
    fit: Callable[[Procedure], tuple[list[Fitted], Sample]],
    repeats: range,
    means: Floats | None,
) -> Tally:
    by_repeat = []
    for repeat in repeats:
        rows, counts = experiment.training(repeat)
        rows = experiment.pool.rows[rows]
        with naming(f"repeat {repeat}", rows[counts > 0]):
            models, sample = fit(resampled(experiment.procedure, rows, counts))
            held = HeldOutRows(experiment.table, sample.table)
            truth = None if means is None else means[sample.rows]
            by_repeat.append([_figures(model, held, sample, truth) for model in models])
    fits = [
        Predictions(*map(np.array, zip(*one, strict=True))) for one in zip(*by_repeat, strict=True)
    ]
    return experiment.tally(repeats, fits)


def _figures(
    model: Fitted, held: HeldOutRows, sample: Sample, truth: Floats | None
) -> tuple[Floats, Floats, float, int]:
    steady = predictions = model.mean(held.eta(model))
    if truth is not None:
        along = (
            (truth - model.offset(sample.table))
            @ model.columns(sample.table)
            @ model.covariance_factor
        )
        steady = held.eta(evolve(model, coefficients=model.covariance_factor @ along))
    return predictions, steady, model.train_rmse**2, model.df


def spans_are_fixed(experiment: Experiment, design: Design) -> bool:
    """Whether each term spans the same functions whatever rows it learns from, as `poly` does.

    It learns again from the low half of each variable, where any knot would move, and from all but
    the extremes, where any limit would.
    """
    sample, blocks = design.sample, design.blocks
    if any(encoder.indicator for block in blocks for encoder in block.encoders):
        return False
    learners = [t for t, block in enumerate(blocks) if any(e.part.basis for e in block.encoders)]
    for name in variables_of(blocks[t] for t in learners):
        ranks = sample.table.labels(name).codes
        low, inner = ranks <= np.median(ranks), (ranks > ranks.min()) & (ranks < ranks.max())
        for rows, table in ((low, sample.table.take(low)), (inner, sample.table)):
            try:
                other = experiment.procedure.on(sample.rows[rows]).learn()[1]
                pairs = ([_columns(d, (t,), table) for d in (design, other)] for t in learners)
                if not all(_same_span(*pair) for pair in pairs):
                    return False
            except TermwiseError:
                return False
    return True


def _same_span(own: Floats, other: Floats) -> bool:
    span = np.linalg.qr(other)[0]
    left = np.linalg.norm(own - span @ (span.T @ own), axis=0)
    return own.shape == other.shape and bool((left <= 1e-9 * np.linalg.norm(own, axis=0)).all())


def batched(
    experiment: Experiment, design: Design, subsets: Sequence[Subset], repeats: range
) -> Tally:
    """Least squares for all the repeats at once, in the columns that `design` learned.

    One QR factor serves every alternative whose columns lead those of a wider one.
    """
    pool, drawn = experiment.pool, [experiment.training(repeat) for repeat in repeats]
    rows = np.zeros((len(repeats), max(np.count_nonzero(c) for _, c in drawn)), dtype=np.intp)
    weights = np.zeros(rows.shape)  # shorter training sets are padded with rows of no weight
    for i, (own, counts) in enumerate(drawn):
        used = np.flatnonzero(counts)
        rows[i, : len(used)], weights[i, : len(used)] = own[used], counts[used]
    weights *= (weights_of(pool) / pool.counts)[rows]
    offset = np.zeros(pool.n) if pool.offset is None else pool.offset
    distinct, at = np.unique(rows, return_inverse=True)
    table, y = pool.table.take(distinct), (pool.y - offset)[distinct]
    truth = y if experiment.means is None else (experiment.means - offset)[distinct]

    at_points = [_columns(design, subset, experiment.table) for subset in subsets]
    fits: dict[int, Predictions] = {}
    for widest in sorted(range(len(subsets)), key=lambda j: -at_points[j].shape[1]):
        if widest in fits:
            continue
        z = np.column_stack([_columns(design, subsets[widest], table), y, truth])
        z = z[at.reshape(rows.shape)] * np.sqrt(weights)[:, :, None]
        r = np.asarray(np.linalg.qr(z, mode="r"))
        pivots = np.abs(np.diagonal(r, axis1=1, axis2=2))
        lengths = np.linalg.norm(r, axis=1)
        short = r.shape[1] < r.shape[2] - 1
        if short or (pivots <= WEAK * lengths[:, : pivots.shape[1]])[:, : r.shape[2] - 2].any():
            return one_by_one(experiment, subsets, repeats)
        for j, x in enumerate(at_points):
            k = x.shape[1]
            if j not in fits and np.array_equal(x, at_points[widest][:, :k]):
                b = np.linalg.solve(r[:, :k, :k], r[:, :k, -2:])
                train = (r[:, k:, -2] ** 2).sum(axis=1) / weights.sum(axis=1)
                noisy, steady = (b[:, :, c] @ x.T + offset[experiment.points] for c in (0, 1))
                fits[j] = Predictions(noisy, steady, train, np.full(len(repeats), k))
    return experiment.tally(repeats, [fits[j] for j in range(len(subsets))])


def _columns(design: Design, subset: Subset, table: Table) -> Floats:
    ones = np.ones((len(table), int(design.intercept)))
    return np.hstack([ones, *(design.blocks[t].columns(table) for t in subset)])
