"""Runs a procedure, choosing the model's size by nested cross-validation if it asks for that."""

from bisect import bisect_right
from functools import partial

import numpy as np
from attrs import evolve

from termwise.choosing import Found, choose
from termwise.contracts import Floats
from termwise.engine.judge import TIE
from termwise.errors import TermwiseError
from termwise.residuals import row_losses
from termwise.studies.folds import Splitting, pooled, split
from termwise.studies.parallel import Workers
from termwise.studies.predicting import HeldOutRows
from termwise.studies.procedure import Procedure, finished, naming
from termwise.studies.results import SizeCurve


def run(procedure: Procedure, workers: Workers | None = None) -> tuple[Found, SizeCurve | None]:
    """Ctrl-C in a plain search gives the best so far. In a nested one there is none to give."""
    if procedure.nested is None:
        return choose(*procedure.learn()), None
    one_se = procedure.job.options.one_se
    by_size = procedure.with_options(per_size=True, one_se=False)
    found = finished(choose(*by_size.learn()))
    sample, sizes = found.design.sample, list(found.by_size)
    splitting = split(found.job, sample, procedure.nested)
    fold = partial(_losses, by_size.with_options(n_best=1), splitting, sizes)
    losses = list((workers or Workers()).map(fold, range(len(splitting)), "folds"))
    errors = [pooled(of_size, splitting) for of_size in zip(*losses, strict=True)]
    loss, se = np.array([error[:2] for error in errors]).T

    least = int(loss.argmin())
    limit = loss[least] * (1 + TIE) + 1e4 * found.engine.rounding / sample.total_weight
    limit += se[least] if one_se else 0
    if not np.isfinite(limit):
        raise TermwiseError("Nested cross-validation could score no size. Give it more folds.")
    size = sizes[int((loss <= limit).argmax())]
    rule = "the smallest within one standard error of the least" if one_se else "that of the least"
    note = f"Nested cross-validation chose the size, {size}: {rule} held-out loss."
    ranked = found.by_size[size]
    job = evolve(found.job, options=evolve(found.job.options, one_se=one_se))
    chosen = evolve(found, job=job, best=ranked[0], ranked=ranked, notes=(*found.notes, note))
    return chosen, SizeCurve(sizes=np.array(sizes), loss=loss, se=se, size=size)


def winner(procedure: Procedure, workers: Workers | None = None) -> Found:
    return finished(run(procedure, workers)[0])


def _losses(
    procedure: Procedure, splitting: Splitting, sizes: list[int], number: int
) -> list[Floats]:
    """For each size, the held-out losses of the fold's best model of that size, or just under."""
    sample, train, test = splitting.sample, splitting.train(number), splitting.test(number)
    y = sample.y[test]
    with naming(f"fold {number} of the choice of size", train):
        found = finished(choose(*procedure.within(sample, train).learn()))
        held = HeldOutRows(sample.table.take(test), found.design.sample.table)
        reached = list(found.by_size)
        nearest = [reached[max(bisect_right(reached, size) - 1, 0)] for size in sizes]
        etas = {k: held.eta_beside(found.fitted(found.by_size[k][0]), y) for k in set(nearest)}
    return [row_losses(found.job.options.family, y, etas[size]) for size in nearest]
