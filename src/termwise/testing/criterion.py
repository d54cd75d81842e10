"""The checks of a criterion."""

import copy
from typing import Any

import numpy as np

from termwise.contracts import Context, Criterion, Fits, Floats, Folds
from termwise.core.search.criterion import prepared
from termwise.testing.cases import Case, for_each, legal_models
from termwise.testing.running import close, require

_SHARES = np.array([1e-12, 1e-4, 0.01, 0.1, 0.3, 0.5, 0.8, 1, 3, 100])
"""Losses to try, as shares of the null deviance, from best to worst."""


class _Grid:
    """Made-up fits, indexed [df, deviance, held-out loss]. The losses rise along their axes."""

    def __init__(self, given: Criterion, case: Case) -> None:
        posed = case.pose(criterion=given)
        problem, scorer = posed.problem, posed.ranking.scorer
        solver, context = scorer.solver, problem.context
        self.criterion, self.context = scorer.criterion, context
        most = min(problem.max_size + context.intercept, context.n - 1)
        losses = _SHARES * context.null_deviance
        held_out = losses / context.total_weight if solver.holdout else [0.0]
        axes = np.meshgrid(np.arange(context.intercept, most + 1), losses, held_out, indexing="ij")
        df, deviance, held = (axis.ravel() for axis in axes)
        self.shape, self.fits = axes[0].shape, Fits(deviance, solver.loglik(deviance), df, held)

    def ask(self, method: str, which: Any = slice(None)) -> Floats:
        fits = Fits(*(values[which].copy() for values in _arrays(self.fits)))
        answer = np.array(getattr(self.criterion, method)(fits, self.context), dtype=float)
        require(
            answer.shape == fits.df.shape,
            f"{method}() gave the shape {answer.shape} for {len(fits.df)} fits. Give one for each.",
        )
        return answer


def _arrays(fits: Fits) -> tuple[Any, ...]:
    return fits.deviance, fits.loglik, fits.df, fits.held_out, fits.charge


def _above(a: Floats, b: Floats) -> Any:
    """Where a passes b by more than rounding."""
    return a > b + 1e-9 * np.abs(np.where(np.isfinite(b), b, 0))


def scores_are_numbers(criterion: Criterion, **_: Any) -> None:
    def test(case: Case) -> None:
        grid = _Grid(criterion, case)
        scores, floors = grid.ask("score"), grid.ask("floor")
        wrong = np.isnan(scores) | (scores == -np.inf)
        require(
            not wrong.any(),
            f"score() gave {scores[wrong.argmax()]} at df = {grid.fits.df[wrong.argmax()]} with "
            f"n = {grid.context.n}. Give np.inf where the score is undefined.",
        )
        require(not np.isnan(floors).any(), "floor() gave NaN. Give -np.inf where none is known.")
        problem = case.pose(criterion=criterion).problem
        problem.offer(legal_models(problem))

    for_each(test)


def fits_are_left_alone(criterion: Criterion, **_: Any) -> None:
    def test(case: Case) -> None:
        grid = _Grid(criterion, case)
        lent = copy.deepcopy(grid.fits)
        grid.criterion.score(lent, grid.context)
        grid.criterion.floor(lent, grid.context)
        require(
            all(map(np.array_equal, _arrays(lent), _arrays(grid.fits))),
            "It wrote to the fits, which the core goes on using. Write a = a + b for a += b.",
        )

    for_each(test)


def scores_stand_alone(criterion: Criterion, **_: Any) -> None:
    def test(case: Case) -> None:
        grid = _Grid(criterion, case)
        whole = grid.ask("score")
        some = np.random.default_rng(0).permutation(len(whole))[:8]
        require(
            close([grid.ask("score", [at])[0] for at in some], whole[some]),
            "A model's score depends on the others in its batch, or on chance. Compute it from "
            "that model's entries of fits, and from the context.",
        )

    for_each(test)


def lower_is_better(criterion: Criterion, **_: Any) -> None:
    def test(case: Case) -> None:
        grid = _Grid(criterion, case)
        scores = grid.ask("score").reshape(grid.shape)
        require(
            not _above(scores[:, 0, 0], scores[:, -1, -1]).all(),
            "A perfect fit scores higher than a very bad one. Lower wins: negate the score.",
        )

    for_each(test)


def the_floor_is_a_floor(criterion: Criterion, **_: Any) -> None:
    def test(case: Case) -> None:
        grid = _Grid(criterion, case)
        scores, floors = (grid.ask(method).reshape(grid.shape) for method in ("score", "floor"))
        least = np.minimum.accumulate(np.minimum.accumulate(scores[:, ::-1, ::-1], 1), 2)
        require(
            not _above(floors, least[:, ::-1, ::-1]).any(),
            "floor() is above the score of a model that fits no better, so an exact search could "
            "rule out the winner. Lower it, or leave floor() out.",
        )
        falls = _above(floors[:, :-1], floors[:, 1:]).any()
        require(
            not (falls or _above(floors[..., :-1], floors[..., 1:]).any()),
            "floor() falls as the fit worsens, and the core inverts it. Make it level or rising.",
        )

    for_each(test)


def splits_follow_the_seed(criterion: Criterion, **_: Any) -> None:
    def labels(context: Context) -> Any:
        splits = prepared(criterion, context, lambda: context).splits
        return splits.labels if isinstance(splits, Folds) else 0

    def test(case: Case) -> None:
        context = case.pose(criterion=criterion).problem.context
        require(
            np.array_equal(labels(context), labels(context)),
            "splits() differs from call to call. Draw the folds with context.shuffled(repeat).",
        )

    for_each(test)


CHECKS = (
    scores_are_numbers,
    fits_are_left_alone,
    scores_stand_alone,
    lower_is_better,
    the_floor_is_a_floor,
    splits_follow_the_seed,
)
