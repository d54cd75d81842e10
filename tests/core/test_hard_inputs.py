"""Kinds of input on which other tools have been silently wrong."""

from itertools import permutations

import numpy as np
import pytest
from pytest import approx

import termwise as tw
from termwise_criteria import CV

SEARCHES = ["exhaustive", "forward", "backward", "hybrid", "auto"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("order", list(permutations(["a", "b", "proxy"])))
def test_column_order(rng, order):
    a, b, c = rng.normal(size=(3, 60))
    data = {"a": a, "b": b, "proxy": a + b + 0.4 * c, "y": a + b + 0.01 * rng.normal(size=60)}
    formula = "y ~ " + " + ".join(order)
    greedy = tw.select(formula, data, search="forward", per_size=True).by_size
    assert (greedy[1].terms, set(greedy[2].terms)) == (["proxy"], {"proxy", "b"})
    assert greedy[2].rss == approx(7.9849, abs=1e-4)
    exact = tw.select(formula, data, search="exhaustive", per_size=True).by_size[2]
    assert (set(exact.terms), exact.rss) == ({"a", "b"}, approx(0.0072, abs=1e-4))


@pytest.mark.parametrize("search", SEARCHES)
def test_dependent_columns(rng, search):
    a, b, c, d = rng.normal(size=(4, 40))
    data = {"a": a, "b": b, "ab": a + b, "c": c, "d": d, "y": 5 * c + 0.1 * rng.normal(size=40)}
    found = tw.select("y ~ .", data, search=search, per_size=True)
    assert found.by_size[1].coef["c"] == approx(4.98177, abs=1e-5)
    assert found.by_size[4].terms == ["a", "b", "c", "d"]
    model = tw.fit("y ~ .", data)
    assert (model.df, model.coef["ab"]) == (5, 0)
    assert "'ab'" in model.notes[0]


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("criterion", ["aic", "bic", "rmse", "cp", "adj_r2", "loo", "cv", "auto"])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_exact_fits_tie(search, criterion, offset):
    x = np.arange(10.0)
    data = {"x": x, "y": offset + 1 + 2.1 * x}
    found = tw.select("y ~ poly(x, range(1, 6))", data, criterion=criterion, search=search)
    assert found.best.terms == ["poly(x, 1)"]


@pytest.mark.parametrize("criterion", ["aic", "bic", "rmse", "loo", "cv", "auto"])
@pytest.mark.parametrize("search", ["forward", "hybrid", "exhaustive", "auto"])
def test_more_columns_than_rows(rng, criterion, search):
    x, y = rng.normal(size=(8, 12)), rng.normal(size=8)
    found = tw.select(x, y, criterion=criterion, search=search, per_size=True)
    assert found.best.df < 8
    assert {0, 1, 2, 3} <= set(found.by_size)
    assert search not in ("forward", "hybrid") or len(found.path) > 3


def test_backward_refuses_wide_data(rng):
    with pytest.raises(tw.TermwiseError, match="Use forward"):
        tw.select(rng.normal(size=(8, 12)), rng.normal(size=8), search="backward")


def test_a_missing_predictor_never_changes_the_rows(rng):
    x, junk, noise = rng.normal(size=(3, 40))
    data = {"x": x, "junk": junk, "y": x + 0.1 * noise}
    junk[:10] = np.nan
    assert {m.n for m in tw.select("y ~ .", data, missing="drop").by_size.values()} == {30}
    assert {m.n for m in tw.select("y ~ .", data, missing="indicator").by_size.values()} == {40}
    junk[3:10] = noise[:7]
    data["y"][-1] = np.nan
    assert tw.fit("y ~ .", data).left_out == {"no response": 1, "a missing predictor": 3}
    assert tw.select("y ~ .", data).best.left_out == {"no response": 1}


def test_an_indicator_gives_missing_rows_their_mean():
    data = {"x": [1, 2, None, 4, 5, None], "y": [1, 4, 10, 16, 25, 30]}
    model = tw.fit("y ~ poly(x, 2)", data, missing="indicator")
    assert model.coef == approx({"Intercept": 0, "x": 0, "x^2": 1, "missing(x)": 8.5}, abs=1e-9)
    assert model.predict({"x": [None, 3]}) == approx([20, 9])


def test_one_missing_value_in_a_basis():
    data = {"x": [1, 2, np.nan, 4, 5, 6], "y": [1, 4, 9, 16, 25, 36]}
    model = tw.fit("y ~ poly(x, 2)", data, missing="drop")
    assert (model.n, list(model.coef.values())) == (5, approx([0, 0, 1], abs=1e-10))
    assert model.predict(data) == approx([1, 4, np.nan, 16, 25, 36], nan_ok=True)


@pytest.mark.parametrize("criterion", ["cv", "loo"])
@pytest.mark.parametrize("rare", ["rare", "A reference level"])
@pytest.mark.parametrize("search", ["exhaustive", "forward"])
def test_rare_level(rng, criterion, rare, search):
    g = np.array(["a"] * 10 + ["b"] * 9 + [rare])
    data = {"g": g, "x": rng.normal(size=20), "y": 5 * (g == "b") + 0.1 * rng.normal(size=20)}
    with pytest.warns(tw.TermwiseWarning, match="row 19 .* of g"):
        found = tw.select("y ~ .", data, criterion=criterion, search=search)
    with pytest.warns(tw.TermwiseWarning, match="row 0 "):
        flipped = {name: values[::-1] for name, values in data.items()}
        again = tw.select("y ~ .", flipped, criterion=criterion, search=search)
    assert "g" in found.best.terms
    assert found.best.score == approx(again.best.score)
    assert found.best.score < 0.05


def test_large_offsets():
    u = np.linspace(-1, 1, 50)
    data = {"t": 1.7e9 + 86400 * u, "y": 1 + u - 2 * u**2 + 3 * u**3}
    assert tw.fit("y ~ poly(t, 3)", data).r2 == approx(1, abs=1e-14)
    assert tw.select("y ~ poly(t, range(1, 4))", data).best.df == 4


def test_columns_by_name(rng):
    a, b = rng.normal(size=(2, 20))
    model = tw.fit("y ~ a + b", {"a": a, "b": b, "y": 10 * a + b})
    assert model.predict({"b": [1], "a": [5]}) == approx([51])


@pytest.mark.filterwarnings("ignore::termwise.TermwiseWarning")
@pytest.mark.parametrize("criterion", ["aic", "cv", "loo"])
@pytest.mark.parametrize("search", SEARCHES)
def test_constant_columns(criterion, search):
    x = np.arange(20.0)
    data = {
        "five": 0 * x + 5,
        "zero": 0 * x,
        "third": np.where(x % 2, 0.1 + 0.2, 0.3),
        "once": x == 3,
        "x": x,
    }
    data["y"] = 1 + 2 * x
    found = tw.select("y ~ .", data, criterion=criterion, search=search)
    assert found.best.coef == approx({"Intercept": 1, "x": 2})
    wanted = {"Intercept": 1, "five": 0, "zero": 0, "third": 0, "once": 0, "x": 2}
    assert tw.fit("y ~ .", data).coef == approx(wanted, abs=1e-10)


@pytest.mark.parametrize("value", [0.0, 0.1])
def test_a_constant_response_gives_the_empty_model(rng, value):
    found = tw.select(rng.normal(size=(20, 3)), np.full(20, value))
    assert found.best.coef == approx({"Intercept": value})


def test_cp_counts_a_factors_columns(rng):
    data = {"g": list("abcd") * 10, "x": rng.normal(size=40), "y": rng.normal(size=40)}
    assert tw.select("y ~ .", data, criterion="cp", keep=["g", "x"]).best.score == approx(5)


def test_aic_has_its_constant():
    model = tw.fit("y ~ x", {"x": np.arange(6.0), "y": [1, 3, 2, 5, 4, 7]})
    assert (model.aic, model.bic) == approx((21.712163, 21.087442), abs=1e-6)


def test_folds_from_a_generator_are_read_once():
    rows, cars = np.arange(32), tw.example("mtcars")
    once = CV((rows[rows % 4 != k], rows[rows % 4 == k]) for k in range(4))
    scores = [
        [m.score for m in tw.select("mpg ~ .", cars, criterion=cv, search="forward").path]
        for cv in (once, once, CV(rows % 4))
    ]
    assert scores[0] == scores[1] == approx(scores[2])


def test_spoilt_numbers_and_ids_never_become_factors(rng):
    x = rng.normal(size=30)
    spoilt = {"x": ["?", *(f"{value:.2f}" for value in x[1:])], "y": x}
    with pytest.raises(tw.TermwiseError, match=r"'x'.*'\?'"):
        tw.select("y ~ .", spoilt)
    named = {"name": [f"car {j}" for j in range(30)], "x": x, "y": x}
    with pytest.warns(tw.TermwiseWarning, match="'name'.*ID"):
        assert tw.fit("y ~ .", named).terms == ["x"]
    with pytest.raises(tw.TermwiseError, match="ID"):
        tw.fit("y ~ x + name", named)
    assert tw.fit("y ~ factor(name)", named).df == 30
