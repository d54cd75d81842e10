"""Outer folds. They are cut by the criteria that cut the inner ones, so the same rules hold."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from attrs import evolve, frozen

from termwise.contracts import Criterion, Floats, Folds, Holdout, Ints, LeaveOneOut, weights_of
from termwise.core.design.design import Design
from termwise.core.design.sample import Sample
from termwise.core.plugins import defaults, registry
from termwise.core.search.one_se import standard_error
from termwise.core.search.pose import pose
from termwise.core.search.request import Request
from termwise.core.syntax import Call
from termwise.errors import TermwiseError
from termwise.studies.results import Error


def folding(given: Any) -> Criterion:
    """A criterion that holds rows out, from one, from its name, or from what `cv` takes."""
    if isinstance(given, str | Criterion):
        return cast(Criterion, registry.resolve("criterion", given))
    return cast(Criterion, registry.build("criterion", Call(defaults.FOLDS, (given,))))


@frozen(eq=False)
class Splitting:
    """Each fold's rows, as positions in `sample`, where frequencies have been cut into pieces."""

    sample: Sample
    holdout: Holdout
    labels: Ints
    folds: Sequence[tuple[int, int]]

    def __len__(self) -> int:
        return len(self.folds)

    def train(self, number: int) -> Ints:
        repeat, fold = self.folds[number]
        return np.flatnonzero(self.holdout.trains(self.labels[repeat], fold))

    def test(self, number: int) -> Ints:
        repeat, fold = self.folds[number]
        return np.flatnonzero(self.labels[repeat] == fold)


def split(request: Request, sample: Sample, criterion: Criterion) -> Splitting:
    """The folds that the criterion would cut in a search with no terms."""
    bare = request.with_options(criterion=criterion, keep=(), one_se=False, shrink=False)
    posed = pose(bare, Design(evolve(request.formula, products=()), sample))
    holdout, sample = posed.ranking.scorer.solver.holdout, posed.solved_rows
    if holdout and isinstance(holdout.splits, LeaveOneOut):
        holdout = evolve(holdout, splits=Folds(np.arange(sample.n)))
    if not holdout or not isinstance(holdout.splits, Folds):
        raise TermwiseError(
            f"{registry.describe(criterion)} cuts no folds. Give a number of folds, a label for "
            'each row, or a criterion such as "loo".'
        )
    return Splitting(sample, holdout, holdout.splits.labels, holdout.folds)


def pooled(losses: Sequence[Floats], splitting: Splitting) -> Error:
    """The mean of each fold's row losses, and its standard error from the spread of the folds.

    A lone fold has no spread, so there it comes from the rows, or the groups.
    """
    sample = splitting.sample
    tests = [splitting.test(number) for number in range(len(splitting))]
    by_row = weights_of(sample)
    weights = [by_row[test] for test in tests]
    totals = np.array([w.sum() for w in weights])
    with np.errstate(all="ignore"):
        by_fold = np.array([w @ loss for w, loss in zip(weights, losses, strict=True)]) / totals
        mean = float(totals @ by_fold / totals.sum())
        if len(tests) > 1:
            times = max(sum(sample.counts[test].sum() for test in tests) / sample.n_cases, 1)
            return Error(mean, standard_error(by_fold, times), by_fold)
        units = tests[0] if sample.groups is None else sample.groups[tests[0]]
        codes = np.unique(units, return_inverse=True)[1]
        pulls = np.bincount(codes, weights[0] * (losses[0] - mean)) / totals[0]
        cases = sample.counts[tests[0]] if sample.groups is None else np.ones(len(pulls))
        variance = pulls @ (pulls / cases) * cases.sum() / (cases.sum() - 1)
        return Error(mean, float(np.sqrt(variance)), by_fold)
