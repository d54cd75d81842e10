"""Nested cross-validation: the whole procedure again in each fold, judged on rows it never saw."""

from collections import defaultdict
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from termwise.contracts import Criterion, Floats, Ints, Subset, weights_of
from termwise.core.design.sample import Sample
from termwise.core.search.constraints import Constraints
from termwise.core.search.run import Found
from termwise.errors import listing, passing_refusals
from termwise.fitting.fit import fit_entry, fit_subset
from termwise.inference.survival import baseline_numbers, concordance
from termwise.output.summary import left_out_notes
from termwise.solvers.cox.risk_sets import RiskSets
from termwise.studies.censored import FoldSurvival, HeldOutSurvival, fold_losses
from termwise.studies.folds import Splitting, pooled, split
from termwise.studies.held_out_rows import HeldOutRows
from termwise.studies.nested_cv import winner
from termwise.studies.parallel import Workers
from termwise.studies.probabilities import binary_scores
from termwise.studies.procedure import Procedure, naming
from termwise.studies.results import Assessment, Error


class _Fold(NamedTuple):
    """Linear predictors at the held-out rows, and what is worth telling of the fold."""

    chosen: Floats
    empty: Floats
    full: Floats | None
    formula: str
    unseen: dict[str, Ints]
    separated: bool
    level: float
    """The intercept of the model with no terms."""
    survival: FoldSurvival


def assess_procedure(
    procedure: Procedure, found: Found, folds: Criterion, workers: Workers
) -> Assessment:
    """`found` is what the procedure gave on all its rows."""
    splitting = split(found.request, found.design.sample, folds)
    best = fit_entry(found, found.best)
    sample, family = splitting.sample, best.family  # one shape, so that all losses compare
    numbers = range(len(splitting))
    done = list(workers.map(partial(_fold, procedure, splitting), numbers, "folds"))
    tests = [splitting.test(number) for number in numbers]

    def error(etas: list[Floats]) -> Error:
        return pooled(fold_losses(family, sample, tests, etas), splitting)

    def by_row(values: Any, where: Ints, otherwise: float = np.nan) -> Any:
        out = np.full(sample.n_given, otherwise)
        out[sample.rows[where]] = values
        return out

    full = [fold.full for fold in done if fold.full is not None]
    held, eta = np.concatenate(tests), np.concatenate([fold.chosen for fold in done])
    y, weights, counts = sample.y[held], weights_of(sample)[held], sample.counts[held]
    mean, everywhere = best.mean(eta), np.arange(sample.n)
    times = np.bincount(sample.rows[held], counts, sample.n_given)
    totals = np.bincount(sample.rows[held], counts * mean, sample.n_given)
    precisions = weights / counts
    if sample.weighting == "sampling":
        precisions = np.full(len(held), best.total_weight / best.n)
    losses = fold_losses(family, sample, [held], [eta])[0]
    losses = np.repeat(precisions * losses, counts.astype(np.intp))
    fold = np.repeat(numbers, [len(test) for test in tests])
    rmse = np.nan if family.censored else np.sqrt(np.average((y - mean) ** 2, weights=weights))
    scores: dict[str, Any] = {}
    if family.censored:
        scores["concordance"] = concordance(RiskSets.of(sample, family.strata_column, held), eta)
        scores["survival"] = HeldOutSurvival([fold.survival for fold in done], y, weights)
    if family.binary:
        levels = np.array([fold.level for fold in done])
        scores = binary_scores(family, y, eta, weights, fold, levels)
    given = found.design.sample
    by_given = np.full(sample.n_given, np.nan)
    by_given[given.rows] = weights_of(given)
    return Assessment(
        fitted=best,
        observed=by_row(sample.y, everywhere),
        weights=None if sample.weights is None else by_given,
        predictions=totals / np.where(times > 0, times, np.nan),
        fold=by_row(fold, held, -1),
        rmse=float(rmse),
        error=error([fold.chosen for fold in done]),
        empty=error([fold.empty for fold in done]),
        full=error(full) if len(full) == len(done) else None,
        row_losses=np.sort(losses),
        chosen=tuple(fold.formula for fold in done),
        notes=tuple(_notes(done, given, int(np.count_nonzero(times)))),
        **scores,
    )


def _fold(procedure: Procedure, splitting: Splitting, number: int) -> _Fold:
    sample, train, test = splitting.sample, splitting.train(number), splitting.test(number)
    y = sample.y[test]
    with naming(f"fold {number}", train):
        found = winner(procedure.within(sample, train))
        best, design = fit_entry(found, found.best), found.design
        held = HeldOutRows(sample.table.take(test), design.sample.table)
        chosen = held.eta_beside(best, y)

    def yardstick(subset: Subset) -> Floats | None:
        if len(design.columns_of(subset)) + design.intercept < design.sample.n:
            with passing_refusals():
                return held.eta_beside(fit_subset(found.request, design, found.solver, subset), y)
        return None

    empty, full = yardstick(()), yardstick(Constraints(design.terms, (), None).largest())
    empty = np.full(len(test), np.nan) if empty is None else empty
    level = float(found.solver.solve(()).coefficients.sum()) if np.isfinite(empty).all() else 0.0
    unseen = {name: sample.rows[test[rows]] for name, rows in held.unseen(best).items()}
    survival = FoldSurvival(best.baselines, baseline_numbers(best, held.table), chosen)
    return _Fold(chosen, empty, full, best.formula, unseen, bool(best.separated), level, survival)


def _notes(done: list[_Fold], sample: Sample, scored: int) -> list[str]:
    notes = left_out_notes(sample.left_out)
    if scored < sample.n:
        notes.append(f"{sample.n - scored} rows were in no held-out fold, and have no prediction.")
    unseen = defaultdict(set)
    for fold in done:
        for name, rows in fold.unseen.items():
            unseen[name].update(rows.tolist())
    notes += [
        f"Row {listing(sorted(rows))} (counting from 0) has a level or a gap in {name!r} that its "
        "training rows lack. It is scored, with that term at its training mean."
        for name, rows in unseen.items()
    ]
    notes += sample.copy_notes()
    if count := sum(fold.separated for fold in done):
        notes.append(f"In {count} of {len(done)} folds the chosen model separates the classes.")
    if any(fold.full is None for fold in done):
        notes.append("The full model has too many columns, or cannot be fitted, in some fold.")
    return notes
