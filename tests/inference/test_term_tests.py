"""Ratios, the covariance and tests of whole terms, against closed forms."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import termwise as tw

CARS = tw.example("mtcars")


def f_test(small, large):
    small, large = tw.fit(small, CARS), tw.fit(large, CARS)
    df, spare = large.df - small.df, large.n - large.df
    f = (small.rss - large.rss) / df / (large.rss / spare)
    return df, f, stats.f.sf(f, df, spare)


@pytest.mark.parametrize(
    ("term", "what", "without"),
    [
        ("ns(hp, 3)", "whole term", "wt * factor(cyl)"),
        ("ns(hp, 3)", "non-linear part", "hp + wt * factor(cyl)"),
        ("wt", "with its products", "ns(hp, 3) + factor(cyl)"),
        ("factor(cyl)", "with its products", "ns(hp, 3) + wt"),
        ("wt:factor(cyl)", "whole term", "ns(hp, 3) + wt + factor(cyl)"),
    ],
)
def test_least_squares_gives_the_f_test_of_nested_models(term, what, without):
    formula = "mpg ~ ns(hp, 3) + wt * factor(cyl)"
    (row,) = [r for r in tw.fit(formula, CARS).tests() if (r["term"], r["tests"]) == (term, what)]
    assert (row["df"], row["F"], row["p"]) == approx(f_test(f"mpg ~ {without}", formula))


def test_a_two_by_two_table_gives_woolfs_odds_ratio():
    cells = np.array([30, 10, 15, 25])
    rows = {"x": np.repeat([0, 0, 1, 1], cells), "y": np.repeat([0, 1, 0, 1], cells)}
    model = tw.fit("y ~ x", rows, family="binomial")
    se, row = np.sqrt((1 / cells).sum()), list(model.coef_table(exp=True))[1]
    expected = 5 * np.exp(stats.norm.ppf([0.5, 0.025, 0.975]) * se)
    assert [row["ratio"], row["lower"], row["upper"]] == approx(expected)
    assert next(iter(model.tests()))["p"] == approx(2 * stats.norm.sf(np.log(5) / se))


def test_the_covariance_is_that_of_the_named_coefficients():
    model = tw.fit("mpg ~ poly(wt, 2)", CARS)
    X = np.vander(np.asarray(CARS["wt"]), 3, increasing=True)
    assert model.cov == approx(model.rss / 29 * np.linalg.inv(X.T @ X))


def test_what_would_mislead_is_refused():
    with pytest.raises(tw.TermwiseError, match="log or logit"):
        tw.fit("am ~ wt", CARS, family="binomial(link='probit')").coef_table(exp=True)
    with pytest.raises(tw.TermwiseError, match="A search chose"):
        tw.select("mpg ~ wt + hp", CARS).best.tests()
    with pytest.raises(tw.TermwiseError, match="no tests"):
        tw.fit("mpg ~ wt + hp", CARS, shrink=True).tests()
