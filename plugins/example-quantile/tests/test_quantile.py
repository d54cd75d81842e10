from itertools import combinations

import numpy as np
import pytest
from termwise_quantile import Quantile

import termwise as tw
from termwise.testing import brute_force, check_family, check_solver

CARS = tw.example("mtcars")
FORMULA = "mpg ~ wt + poly(hp, range(1, 3)) + qsec + drat"


@pytest.mark.parametrize("tau", [0.5, 0.8])
def test_it_keeps_the_contracts(tau):
    y = np.random.default_rng(0).normal(size=48)
    check_family(Quantile(tau), y=y)
    check_solver(Quantile(tau), y=y)


@pytest.mark.parametrize("tau", [0.25, 0.5])
def test_no_line_through_two_points_fits_better(tau):
    x, y, family = CARS["wt"], CARS["mpg"], Quantile(tau)
    lines = (
        y[i] + (y[j] - y[i]) / (x[j] - x[i]) * (x - x[i])
        for i, j in combinations(range(32), 2)
        if x[i] != x[j]
    )
    least = min(family.deviance(y, line).sum() for line in lines)
    assert tw.fit("mpg ~ wt", CARS, family=family).deviance == pytest.approx(least)


@pytest.mark.parametrize("criterion", ["auto", "cv(4)"])
def test_every_search_works(criterion):
    options = {"family": "quantile", "criterion": criterion}
    truth = tw.select(FORMULA, CARS, search=brute_force, **options).best
    assert tw.select(FORMULA, CARS, search="exhaustive", **options).best.terms == truth.terms
    for search in ("auto", "forward", "backward", "hybrid"):
        best = tw.select(FORMULA, CARS, search=search, **options).best
        assert truth.score - 1e-9 <= best.score < 1.2 * truth.score


def test_it_is_assessed_saved_and_exported(tmp_path):
    found = tw.select(FORMULA, CARS, family="quantile(0.7)")
    assessed = found.assess(folds=4)
    assert assessed.error.loss < assessed.empty.loss
    found.best.save(tmp_path / "model.json")
    model = tw.load(tmp_path / "model.json")
    exec(model.export("python"), module := {})
    first = {name: column[0] for name, column in CARS.items()}
    assert module["predict"](first) == pytest.approx(found.best.predict(CARS)[0])
