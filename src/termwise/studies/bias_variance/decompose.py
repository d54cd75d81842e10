"""Splits each alternative's expected squared error into squared bias, variance and noise."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
from attrs import evolve

from termwise.contracts import Floats, Ints, Subset, weights_of
from termwise.core.design.design import Design
from termwise.core.plugins.registry import describe
from termwise.core.search.constraints import Constraints
from termwise.core.search.request import Request
from termwise.errors import TermwiseError
from termwise.fitting.fit import fit_subset
from termwise.output.summary import left_out_notes
from termwise.studies.bias_variance import refits
from termwise.studies.bias_variance.refits import Experiment, Tally
from termwise.studies.bias_variance.simulate import Simulation, plain, training_rows
from termwise.studies.parallel import Workers
from termwise.studies.procedure import Procedure
from termwise.studies.resampling import Resampler
from termwise.studies.results import BiasVariance

MOST_ALTERNATIVES = 1000
BATCH_CELLS = 4_000_000
BATCH_REPEATS = 5
"""In each piece of work that fits one repeat at a time."""


class _Moments(NamedTuple):
    mean_fit: Floats
    bias2_at: Floats
    variance_at: Floats
    train_mse: Floats
    df: Floats
    curves: Floats


class Repetition(NamedTuple):
    repeats: int
    workers: Workers
    select: bool
    """Whether to study the search too."""


def from_truth(
    procedure: Procedure, simulation: Simulation, plan: Repetition, closed_form: bool
) -> BiasVariance:
    """`procedure` is on the simulation's table."""
    request = procedure.request
    pool = request.draw(request.data)
    if pool.n < pool.n_given:
        raise TermwiseError("With truth=, x= may have no missing values.")
    points, training = np.arange(simulation.ends[0]), partial(training_rows, simulation.ends)
    means = simulation.means if request.family.squared_error else None
    experiment = Experiment(procedure, pool, points, simulation.truth, training, False, means)
    request, design = procedure.on(points).learn()
    subsets = _alternatives(design)
    method = f"simulation of {plan.repeats} training sets"
    if closed_form and request.family.squared_error:
        exact = _closed_form(experiment, request, design, subsets, simulation.noise, plan.repeats)
        result = _result(
            experiment, _labels(design, subsets), exact, simulation.noise, "closed form"
        )
    else:
        moments = _refitted(experiment, design, subsets, plan)
        result = _result(experiment, _labels(design, subsets), moments, simulation.noise, method)
    return _with_search(result, experiment, plan, simulation.noise, method)


def from_data(procedure: Procedure, plan: Repetition) -> BiasVariance:
    """By the bootstrap. Each row is judged by the fits that did not draw it."""
    request, design = procedure.learn()
    pool, subsets = design.sample, _alternatives(design)
    training = partial(_drawn, Resampler.of(request, design))
    experiment = Experiment(procedure, pool, np.arange(pool.n), pool.y, training, True)
    method = f"the bootstrap, with {plan.repeats} resamples"
    moments = _refitted(experiment, design, subsets, plan)
    result = _result(experiment, _labels(design, subsets), moments, None, method)
    return _with_search(result, experiment, plan, None, method)


def _drawn(resampler: Resampler, repeat: int) -> tuple[Ints, Ints]:
    return np.arange(resampler.rows[-1] + 1), resampler.counts(repeat)


def _alternatives(design: Design) -> list[Subset]:
    """Each way to take one term from every set of alternatives, as the hierarchy allows."""
    groups = defaultdict(list)
    for t, term in enumerate(design.terms):
        groups[term.group].append(t)
    if prod(map(len, groups.values())) > MOST_ALTERNATIVES:
        raise TermwiseError(
            f"The formula's alternatives combine in more than {MOST_ALTERNATIVES:,} ways, "
            "which is the limit. Vary fewer terms at a time."
        )
    subsets = list(product(*groups.values()))
    return list(filter(Constraints(design.terms, (), None).coherent, subsets)) or subsets


def _labels(design: Design, subsets: Sequence[Subset]) -> tuple[str, ...]:
    return tuple(" + ".join(design.terms[t].name for t in subset) or "1" for subset in subsets)


def _closed_form(
    experiment: Experiment,
    request: Request,
    design: Design,
    subsets: Sequence[Subset],
    noise: Floats,
    repeats: int,
) -> _Moments:
    """With x fixed, the fit is Hy for the projection H = QQ', so its moments follow from y's."""
    solver, table, pool = request.solver(design), experiment.table, experiment.pool
    offset = 0.0 if design.sample.offset is None else design.sample.offset
    fan = [pool.y[experiment.training(r)[0]] for r in range(min(repeats, refits.FAN))]
    responses = np.array([experiment.target, *fan]) - offset
    rows = []
    for subset in subsets:
        fitted = fit_subset(request, design, solver, subset)
        q = np.linalg.qr(fitted.columns(table) @ fitted.covariance_factor)[0]
        fits = responses @ q @ q.T + offset
        variance = ((q @ (q.T * noise @ q)) * q).sum(axis=1)
        unfitted = noise * (1 - 2 * (q**2).sum(axis=1)) + variance
        train = max(np.mean((fits[0] - experiment.target) ** 2 + unfitted), 0)
        bias2 = (fits[0] - experiment.target) ** 2
        rows.append((fits[0], bias2, variance, train, float(fitted.df), fits[1:]))
    return _Moments(*map(np.array, zip(*rows, strict=True)))


def _refitted(
    experiment: Experiment, design: Design, subsets: Sequence[Subset], plan: Repetition
) -> _Moments:
    if not experiment.procedure.request.family.squared_error or not refits.spans_are_fixed(
        experiment, design
    ):
        return _moments(experiment, partial(refits.one_by_one, experiment, subsets), plan)
    widest = max(len(design.columns_of(subset)) for subset in subsets) + 2
    cells = len(experiment.training(0)[0]) * widest + len(experiment.points) * len(subsets)
    work = partial(refits.batched, experiment, design, subsets)
    return _moments(experiment, work, plan, max(BATCH_CELLS // cells, 1))


def _moments(
    experiment: Experiment,
    work: Callable[[range], Tally],
    plan: Repetition,
    step: int = BATCH_REPEATS,
) -> _Moments:
    batches = [range(plan.repeats)[r : r + step] for r in range(0, plan.repeats, step)]
    tally = reduce(Tally.add, plan.workers.map(work, batches, "batches"))
    count = np.where(tally.count > 0, tally.count, np.nan)
    means = tally.misses / count
    variance, wobble = (tally.squares - count * means**2).clip(0) / np.maximum(count - 1, 1)
    # The mean of the repeats is itself an estimate, and its square holds their variance / count.
    bias2 = means[1] ** 2 - wobble / count
    # A point may now be below 0. Raising it there must leave the total as it is.
    total, bias2 = np.nansum(bias2, axis=1, keepdims=True).clip(0), bias2.clip(0)
    bias2 *= total / np.maximum(np.nansum(bias2, axis=1, keepdims=True), np.finfo(float).tiny)
    train, df = tally.train / plan.repeats, tally.df / plan.repeats
    return _Moments(experiment.target + means[1], bias2, variance, train, df, tally.curves)


def _with_search(
    result: BiasVariance,
    experiment: Experiment,
    plan: Repetition,
    noise: Floats | None,
    method: str,
) -> BiasVariance:
    if not plan.select:
        return result
    moments = _moments(experiment, partial(refits.searching, experiment), plan)
    procedure = experiment.procedure
    by = "nested cv" if procedure.nested else describe(procedure.request.criterion)
    return evolve(
        result, selected=_result(experiment, (f"chosen by {by}",), moments, noise, method)
    )


def _result(
    experiment: Experiment,
    labels: tuple[str, ...],
    moments: _Moments,
    noise: Floats | None,
    method: str,
) -> BiasVariance:
    pool, formula = experiment.pool, experiment.procedure.request.formula
    bias2_at = moments.bias2_at
    judged = ~np.isnan(bias2_at).all(axis=0)
    if not judged.any():
        raise TermwiseError("No row was left out of any resample. Give more rows or repeats.")
    weights = weights_of(pool)[experiment.points][judged]
    bias2, variance = (
        v[:, judged] @ weights / weights.sum() for v in (bias2_at, moments.variance_at)
    )
    notes = left_out_notes(pool.left_out)
    if not judged.all():
        notes.append(f"{(~judged).sum()} rows were in every resample, and are not judged.")
    return BiasVariance(
        labels=labels,
        bias2=bias2,
        variance=variance,
        noise=np.full(len(labels), np.nan if noise is None else noise.mean()),
        test_mse=bias2 + variance + (0 if noise is None else noise.mean()),
        bias_label="bias squared + noise" if noise is None else "bias squared",
        method=method,
        response=formula.response.label,
        x={name: plain(experiment.table[name]) for name in formula.predictors},
        truth=experiment.target,
        notes=tuple(notes),
        **moments._asdict(),
    )
