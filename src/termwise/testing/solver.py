"""The checks of a solver. Each is given a family that names it."""

from itertools import combinations
from typing import Any

import numpy as np

from termwise.contracts import Criterion, Family, Fits, Floats, Folds, Solver, Splits, Subset
from termwise.contracts.criterion import Context
from termwise.core.search.cursor import updater_of
from termwise.testing.cases import make_posed
from termwise.testing.family import sample_response
from termwise.testing.running import close, require

ROWS = 48
_FOLDS = np.arange(ROWS) % 3
_SUBSETS = [subset for size in range(5) for subset in combinations(range(4), size)]


class _Thirds(Criterion):
    def splits(self, context: Context) -> Splits:
        return Folds(_FOLDS)

    def score(self, fits: Fits, context: Context) -> Floats:
        return fits.held_out


def _table(family: Family, y: Any) -> dict[str, Any]:
    """With weights, a factor, and a column that is the sum of two others."""
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, ROWS))
    response = rng.permutation(np.resize(sample_response(family, y), ROWS))
    table = {"a": a, "b": b, "ab": a + b, "g": np.resize(["p", "q"], ROWS), "y": response}
    return table | {"w": rng.uniform(0.5, 2, ROWS)}


def _solver(family: Family, y: Any, rows: Any = slice(None), **options: Any) -> Solver:
    table = {name: column[rows] for name, column in _table(family, y).items()}
    options |= {"family": family, "weights": "w", "weighting": "precision"}
    return make_posed("y ~ a + b + ab + g", table, **options).ranking.scorer.solver


def _losses(family: Family, rows: Solver, subset: Subset, coefficients: Floats) -> float:
    chunk = rows.design.chunk(subset=subset)
    eta = coefficients[0] + chunk.x @ coefficients[1:]
    return float(family.deviance(chunk.y, eta) @ np.asarray(chunk.weights))


def measure_agrees_with_solve(family: Family, y: Any = None, **_: Any) -> None:
    solver = _solver(family, y)
    measures, solutions = solver.measure(_SUBSETS), list(map(solver.solve, _SUBSETS))
    require(
        close(measures.deviance, [solution.deviance for solution in solutions], 1e-6),
        "measure() and solve() give different deviances for the same terms.",
    )
    require(
        measures.df.tolist() == [solution.covariance_factor.shape[1] for solution in solutions],
        "The covariance factor must have a column for each df that measure() counts.",
    )
    require(
        measures.df[-1] == 4,
        "df must be the rank, intercept included. A dependent column adds nothing to it.",
    )


def coefficients_give_the_deviance(family: Family, y: Any = None, **_: Any) -> None:
    solver = _solver(family, y)
    for subset in _SUBSETS:
        solution = solver.solve(subset)
        require(
            np.shape(solution.coefficients) == (1 + len(subset),),
            "solve() must give the intercept, and then a coefficient for each column.",
        )
        require(
            close(
                [_losses(family, solver, subset, solution.coefficients)], [solution.deviance], 1e-6
            ),
            "The deviance is not the weighted sum of the family's, at these coefficients.",
        )


def held_out_rows_are_not_fitted(family: Family, y: Any = None, **_: Any) -> None:
    subset, total = (0, 3), 0.0
    for fold in range(3):
        fit = _solver(family, y, fold != _FOLDS).solve(subset)
        total += _losses(family, _solver(family, y, fold == _FOLDS), subset, fit.coefficients)
    require(
        close(_solver(family, y, criterion=_Thirds()).measure([subset]).held_out, [total], 1e-5),
        "The held-out loss is not that of fitting each fold's other rows, and scoring its own.",
    )


def updates_agree_with_refits(family: Family, y: Any = None, **_: Any) -> None:
    solver = _solver(family, y)
    updater, afresh = updater_of(solver), _solver(family, y)
    before: Subset = ()
    for subset in [*_SUBSETS, *_SUBSETS[::-3]]:
        moved = updater.change(tuple({*subset} - {*before}), tuple({*before} - {*subset}))
        wanted, before = afresh.measure([subset]), subset
        require(
            close(moved.deviance, wanted.deviance, 1e-6) and moved.df == wanted.df,
            "The updater's fit differs from measure() of the same terms.",
        )


def floors_are_floors(family: Family, y: Any = None, **_: Any) -> None:
    solver = _solver(family, y)
    deviance = dict(zip(_SUBSETS, solver.measure(_SUBSETS).deviance, strict=True))
    for subset, floor in zip(_SUBSETS, solver.deviance_floors(_SUBSETS), strict=True):
        require(
            all(floor <= value * (1 + 1e-9) for s, value in deviance.items() if {*s} <= {*subset}),
            "A model has a lower deviance than the floor of one that holds it, so an exact search "
            "could rule out the winner. Set has_bounds = False.",
        )


CHECKS = (
    measure_agrees_with_solve,
    coefficients_give_the_deviance,
    held_out_rows_are_not_fitted,
    updates_agree_with_refits,
    floors_are_floors,
)
