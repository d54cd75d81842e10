"""What a printed search or model claims."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import termwise as tw
from termwise.contracts import Outcome

CARS = tw.example("mtcars")
PLAIN = "Not proved: a model that was not tried may score lower."


def bounded(share):
    """A search that fits `wt`, and knows only that no model has under this share of its RSS."""

    def search(problem):
        rss = problem.cursor(problem.find("wt")).deviance
        problem.report(np.full(problem.max_size + 1, share * rss))

    return search


@pytest.mark.parametrize("criterion", ["auto", "aic", "rmse", "gcv", "adj_r2", "loo"])
def test_a_bound_from_an_exact_fit_is_not_quoted(criterion):
    found = tw.select("mpg ~ wt + hp", CARS, criterion=criterion, search=bounded(0))
    assert 0 < found.gap < np.inf
    assert PLAIN in str(found)


@pytest.mark.parametrize("criterion", ["aic", "rmse"])
def test_a_useful_bound_is_quoted(criterion):
    found = tw.select("mpg ~ wt + hp", CARS, criterion=criterion, search=bounded(0.7))
    assert f"may score up to {found.gap:.4g} lower." in str(found)


@pytest.mark.parametrize("gap", [None, 3000, np.inf])
def test_no_bound_or_a_vast_one_is_not_quoted(gap):
    def search(problem):
        problem.offer([problem.find("wt")])
        return Outcome(gap=gap)

    found = tw.select("mpg ~ wt + hp", CARS, search=search)
    assert found.gap == gap and PLAIN in str(found)


@pytest.mark.parametrize("formula", ["mpg ~ wt + hp", "mpg ~ 0 + wt + hp"])
def test_figures_of_a_weighted_fit_are_those_of_statsmodels(formula):
    model = tw.fit(formula, CARS, weights="gear")
    peer = smf.wls(formula, pd.DataFrame(CARS), weights=CARS["gear"]).fit()
    assert (model.adj_r2, model.sigma**2) == pytest.approx((peer.rsquared_adj, peer.scale))
    assert model.residuals == pytest.approx(peer.resid.to_numpy())
