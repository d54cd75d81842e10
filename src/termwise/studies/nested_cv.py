"""Runs a procedure, choosing the model's size by nested cross-validation if it asks for that."""

from bisect import bisect_right
from functools import partial

import numpy as np
from attrs import evolve

from termwise.contracts import Floats
from termwise.core.search.one_se import smallest_within
from termwise.core.search.run import Found
from termwise.core.search.scorer import TIE
from termwise.errors import TermwiseError
from termwise.fitting.fit import fit_entry
from termwise.studies.censored import fold_losses
from termwise.studies.folds import Splitting, pooled, split
from termwise.studies.held_out_rows import HeldOutRows
from termwise.studies.parallel import Workers
from termwise.studies.procedure import Procedure, finished, naming
from termwise.studies.results import SizeCurve


def run(procedure: Procedure, workers: Workers | None = None) -> tuple[Found, SizeCurve | None]:
    """Ctrl-C in a plain search gives the best so far. In a nested one there is none to give."""
    if procedure.nested is None:
        return procedure.choose(), None
    one_se = procedure.request.options.one_se
    by_size = procedure.with_options(per_size=True, one_se=False)
    found = finished(by_size.choose())
    sample, sizes = found.design.sample, list(found.by_size)
    splitting = split(found.request, sample, procedure.nested)
    family = found.solver.settled(found.best.subset).family  # one shape, so that losses compare
    fold = partial(_predictions, by_size.with_options(n_best=1), splitting, sizes)
    etas = list((workers or Workers()).map(fold, range(len(splitting)), "folds"))
    tests = [splitting.test(number) for number in range(len(splitting))]
    errors = [
        pooled(fold_losses(family, splitting.sample, tests, of_size), splitting)
        for of_size in zip(*etas, strict=True)
    ]
    loss, se = np.array([error[:2] for error in errors]).T

    least = int(loss.argmin())
    limit = loss[least] * (1 + TIE) + 1e4 * found.solver.rounding / sample.total_weight
    limit += se[least] if one_se else 0
    if not np.isfinite(limit):
        raise TermwiseError("Nested cross-validation could score no size. Give it more folds.")
    size = smallest_within(dict(zip(sizes, loss.tolist(), strict=True)), limit)
    rule = "the smallest within one standard error of the least" if one_se else "that of the least"
    note = f"Nested cross-validation chose the size, {size}: {rule} held-out loss."
    ranked = found.by_size[size]
    request = found.request.with_options(one_se=one_se)
    chosen = evolve(
        found, request=request, best=ranked[0], ranked=ranked, notes=(*found.notes, note)
    )
    return chosen, SizeCurve(sizes=np.array(sizes), loss=loss, se=se, size=size)


def winner(procedure: Procedure, workers: Workers | None = None) -> Found:
    return finished(run(procedure, workers)[0])


def _predictions(
    procedure: Procedure, splitting: Splitting, sizes: list[int], number: int
) -> list[Floats]:
    """For each size, the held-out predictors of the fold's best model of that size or under."""
    sample, train, test = splitting.sample, splitting.train(number), splitting.test(number)
    y = sample.y[test]
    with naming(f"fold {number} of the choice of size", train):
        found = finished(procedure.within(sample, train).choose())
        held = HeldOutRows(sample.table.take(test), found.design.sample.table)
        reached = list(found.by_size)
        nearest = [reached[max(bisect_right(reached, size) - 1, 0)] for size in sizes]
        etas = {k: held.eta_beside(fit_entry(found, found.by_size[k][0]), y) for k in set(nearest)}
    return [etas[size] for size in nearest]
