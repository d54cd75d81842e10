"""`search="lasso"`, against scikit-learn's paths and the conditions for an optimum."""

import numpy as np
import pytest
from pytest import approx
from sklearn.linear_model import lasso_path as peer_path

import termwise as tw
from termwise.testing import make_problem
from termwise_searches.lasso.path import lasso_path

SHARES = np.geomspace(0.9, 0.01, 12)


def correlated(n=150, p=8):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p)) + 0.7 * rng.normal(size=(n, 1))
    return X * np.geomspace(0.01, 100, p), X[:, :3] @ [1.5, -1, 0.7] + rng.normal(size=n)


def standardised(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


def test_least_squares_follows_scikit_learn():
    X, y = correlated()
    Z, centred = standardised(X), y - y.mean()
    expected = peer_path(Z, centred, alphas=SHARES * np.abs(Z.T @ centred).max() / 150, tol=1e-12)
    found = np.array(list(lasso_path(make_problem(X, y), SHARES)))
    assert found / found.max() == approx(
        np.abs(expected[1].T) / np.abs(expected[1]).max(), abs=1e-3
    )


def test_the_logistic_path_is_the_optimum():
    from scipy.optimize import minimize

    X, z = correlated()
    Z, y = standardised(X), 1.0 * (z > 0.5)
    penalty = 0.2 * np.abs(Z.T @ (y - y.mean())).max()

    def objective(v):  # each coefficient is a positive part less a negative part
        eta = v[0] + Z @ (v[1:9] - v[9:])
        return np.logaddexp(0, eta).sum() - y @ eta + penalty * v[1:].sum()

    v = minimize(objective, np.zeros(17), bounds=[(None, None)] + [(0, None)] * 16, tol=1e-14).x
    (found,) = lasso_path(make_problem(X, y, family="binomial"), np.array([0.2]))
    assert found == approx(np.abs(v[1:9] - v[9:]), abs=1e-3)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_terms_enter_whole_and_with_their_margins(family):
    rng = np.random.default_rng(1)
    rows = dict(zip("abc", rng.normal(size=(3, 600)), strict=True))
    rows["g"] = rng.choice(list("pqrs"), 600)
    eta = 0.8 * rows["a"] * rows["b"] + (rows["g"] == "q")
    draws = {"gaussian": rng.normal(eta), "binomial": rng.logistic(2 * eta) > 0}
    rows["y"] = draws.get(family, rng.poisson(np.exp(eta)))
    found = tw.select("y ~ (a + b + c)^2 + g", rows, family=family, search="lasso")
    assert set(found.best.terms) == {"a", "b", "g", "a:b"}


def test_kept_terms_stay_and_shapes_are_alternatives():
    found = tw.select(
        "mpg ~ wt + hp + qsec", tw.example("mtcars"), curves=True, keep="qsec", search="lasso"
    )
    assert sum("qsec" in term for term in found.best.terms) == 1
    assert sum("wt" in term for term in found.best.terms) == 1
