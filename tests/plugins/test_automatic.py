"""`curves=`, `interactions=` and the default criterion."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import termwise as tw
from draws import drawn
from internals import prepare
from termwise.contracts import Fits
from termwise.testing import make_problem
from termwise_criteria import Auto, GuardedBIC

BOTH = {"curves": True, "interactions": True}
QUICK = {"search": "auto(effort=0)"}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def offered(table, formula="y ~ .", **options):
    table = table | {"y": np.arange(len(next(iter(table.values()))))}
    terms = prepare(formula, table, **options).design().terms
    return [term.name.replace(", clamp=True", "") for term in terms]


def days(numbers):
    return np.datetime64("2020-01-01") + np.asarray(numbers).astype("timedelta64[D]")


@pytest.mark.parametrize(
    ("x", "shapes"),
    [
        (np.ones(50), "x"),
        (np.arange(50) % 2, "x"),
        (np.arange(50) % 4 - 1, "x; hinge(x, 0.0); hinge(x, 1.0); poly(x, 2)"),
        (np.arange(15) + 1, "x; log(x); poly(x, 2); ns(x, 3)"),
        (np.arange(20) + 1990, "x; poly(x, 2); ns(x, 3); ns(x, 4)"),
        (1.3 ** np.arange(15), "x; log(x); poly(x, 2); ns(log(x), 2); ns(log(x), 3)"),
        (1.3 ** np.arange(15) - 1, "x; sqrt(x); poly(x, 2); ns(sqrt(x), 2); ns(sqrt(x), 3)"),
        (np.r_[-5:6, 999], "x; ns(x, 2, boundary=[-5.0, 5.0])"),
        (days(np.arange(12)), "x; trend(x, 2)"),
    ],
)
def test_the_shapes_on_offer(x, shapes):
    assert "; ".join(offered({"x": x}, curves=True)) == shapes


def test_lists_limit_the_offer_and_written_terms_stay(rng):
    table = dict(zip("abcd", rng.normal(size=(4, 14)), strict=True))
    terms = offered(table, "y ~ a * b + c + ns(d, 3)", curves=["a"], interactions=["a", "b", "c"])
    assert terms[:6] == ["a", "poly(a, 2)", "b", "c", "ns(d, 3)", "a:b"]
    assert terms[6:] == ["center(a):center(c)", "center(b):center(c)"]
    with pytest.raises(tw.TermwiseError, match="'d' in curves="):
        offered(table, "y ~ a + ns(d, 3)", curves=["d"])


def test_many_variables_get_fewer_columns_and_too_many_pairs_are_refused(rng):
    X, y = rng.normal(size=(60, 700)), rng.normal(size=60)
    assert prepare(X[:, :10], y, curves=True).design().width == 10 * (25 + 2 * 4)  # 4 hinges
    assert prepare(X[:, :200], y, curves=True).design().width == 200 * 6
    with pytest.raises(tw.TermwiseError, match="fewer columns to cross"):
        tw.select(X, y, interactions=True)


@pytest.mark.parametrize(
    ("truth", "terms"),
    [
        (lambda a, b, g: 2 * a, "a"),
        (lambda a, b, g: 3 * np.log(a) + b, "log(a) + b"),
        (lambda a, b, g: b**2, "poly(b, 2)"),
        (lambda a, b, g: a * b, "a + b + center(a):center(b)"),
        (lambda a, b, g: b * (g == "v"), "b + g + center(b):g"),
    ],
)
@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_plain_truth_is_found(rng, truth, terms, noise):
    a, b, g = rng.uniform(1, 20, 200), rng.normal(size=200), rng.choice(list("uvw"), 200)
    y = truth(a, b, g) + noise * rng.normal(size=200)
    best = tw.select("y ~ .", {"a": a, "b": b, "g": g, "y": y}, **BOTH).best
    assert best.formula.replace(", clamp=True", "") == f"y ~ {terms}"


def test_dates_get_a_trend_and_their_cycles(rng):
    t = np.arange(1500)
    truth = t / 500 + np.sin(2 * np.pi * t / 365.2425) + (t % 7 == 3)
    table = {"day": days(t[:1100]), "y": truth[:1100] + 0.2 * rng.normal(size=1100)}
    best = tw.select("y ~ .", table, **BOTH).best
    assert best.terms == ["day", 'fourier(day, 1, "year")', "weekday(day)"]
    assert best.predict({"day": days(t)}) == approx(truth, abs=0.1)


def test_cycles_need_every_month_and_every_weekday():
    def cycles(t):
        terms = {term.partition("(")[0] for term in offered({"x": days(t)}, curves=True)}
        return terms & {"fourier", "weekday"}

    assert cycles(7 * np.arange(150)) == {"fourier"}
    assert cycles(np.arange(400)) == {"weekday"}


def test_a_spline_does_not_swing_between_the_data_and_an_outlier(rng):
    x = np.r_[rng.uniform(-3, 3, 199), 1000]
    y = np.r_[np.sin(x[:-1]), 0] + 0.1 * rng.normal(size=200)
    best = tw.select("y ~ x", {"x": x, "y": y}, curves=True).best
    assert best.train_rmse < 0.2
    assert np.abs(best.predict({"x": np.linspace(-50, 2000, 500)})).max() < 1.5


def test_products_that_the_rows_cannot_determine_are_not_offered(rng):
    g, h = np.array([cell for cell in product("ab", "uvw") if cell != ("b", "w")] * 20).T
    x = rng.normal(size=100)
    narrow = np.where(g == "a", x[::-1], x[::-1] / 1000)  # no slope can be told where g is b
    terms = offered({"g": g, "h": h, "x": x, "narrow": narrow}, interactions=True)
    assert {"g:center(x)", "h:center(x)", "center(x):center(narrow)"} < set(terms)
    assert not {"g:h", "g:center(narrow)"} & set(terms)


def test_a_gap_in_two_rows_gives_no_wild_slope(rng):
    a, b = rng.normal(size=(2, 200))
    b[:2] = 0.5, 0.5001
    y = a * b + 0.1 * rng.normal(size=200)
    a[:2] = np.nan
    best = tw.select("y ~ .", {"a": a, "b": b, "y": y}, missing="indicator", **BOTH).best
    assert np.abs(best.predict({"a": [np.nan] * 2, "b": [-2, 2]})).max() < 10


COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: np.exp(2 * rng.normal(size=n)),
    "zeros": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.3),
    "few": lambda rng, n: rng.integers(1, 5, n),
    "flag": lambda rng, n: rng.random(n) < 0.4,
    "tails": lambda rng, n: rng.standard_cauchy(n),
    "stamp": lambda rng, n: 1.7e9 + 1e5 * rng.random(n),
    "tiny": lambda rng, n: 1e-30 * rng.exponential(size=n),
    "same": lambda rng, n: np.full(n, 5.0),
    "day": lambda rng, n: days(rng.integers(0, 1200, n)),
    "text": lambda rng, n: np.array(list("abc"))[rng.permutation(n) % 3],
}


def awkward(rng, names, n):
    """A table whose response has curves and a product, and new rows well outside it."""
    table = {name: COLUMNS[name](rng, n) for name in names}
    ranks = [np.unique(x, return_inverse=True)[1] for x in table.values()]
    u = [rank / max(rank.max(), 1) for rank in ranks]
    y = np.sin(4 * u[0]) + 3 * u[0] * u[1] + u[-1] ** 2 + 0.05 * rng.normal(size=n)
    new = {name: rng.permutation(x) for name, x in table.items()}
    for name, x in new.items():
        if x.dtype.kind in "fiM":
            span = x.max() - x.min()
            new[name] = np.r_[x[4:], x.min() - span, x.max() + span, x[:2] - (x[:2] - x.min())]
    return table | {"y": y}, new


def with_gaps(rng, names, n, gaps):
    table, new = awkward(rng, names, n)
    if gaps and table[names[0]].dtype.kind == "f":
        table[names[0]][rng.permutation(n)[: n // 5]] = new[names[0]][0] = np.nan
    return table, new


@pytest.mark.filterwarnings("ignore:Some rows lie outside")
@settings(max_examples=60)
@given(
    drawn(
        with_gaps,
        st.lists(st.sampled_from(list(COLUMNS)), min_size=2, max_size=4, unique=True),
        st.sampled_from([8, 30, 150]),
        st.booleans(),
    ),
    st.sampled_from(["y ~ .", "y ~ 0 + ."]),
)
def test_the_formula_reproduces_the_model_on_any_rows(tables, formula):
    table, new = tables
    best = tw.select(formula, table, missing="indicator", **BOTH, **QUICK).best
    again = tw.fit(best.formula, table, missing="indicator")
    assert (again.terms, again.df) == (best.terms, best.df)
    assert np.isfinite(best.predict(new)).all()
    assert again.predict(new) == approx(best.predict(new), rel=1e-5, abs=1e-5)


def test_curves_stay_level_outside_the_training_range(rng):
    x = rng.uniform(1, 50, 100)
    best = tw.select("y ~ x", {"x": x, "y": np.log(x)}, curves=True).best
    assert best.predict({"x": [-1, 0, 1e9]}) == approx(np.log([x.min(), x.min(), x.max()]))


@pytest.mark.parametrize(
    ("n", "p", "options"),
    [(200, 10, {"curves": True}), (50, 200, {}), (30, 5, BOTH), (100, 10, {}), (50, 20, {})],
)
def test_noise_gives_the_empty_model(rng, n, p, options):
    def is_empty():
        return not tw.select(rng.normal(size=(n, p)), rng.normal(size=n), **options).best.terms

    assert sum(is_empty() for _ in range(20)) >= 15


@pytest.mark.parametrize("n", [3, 4, 5, 8])
def test_an_exact_line_in_a_few_rows(rng, n):
    table = {"x": np.arange(n) + 1.0, "junk": rng.normal(size=n), "y": 2.0 * np.arange(n)}
    assert tw.select("y ~ .", table, **BOTH).best.terms == ["x"]


def test_small_tables_keep_their_obvious_terms(rng):
    X = np.array(list(product([-1.0, 1.0], repeat=3)))
    assert tw.select(X, X @ [3, 2, 2] + 0.5 * rng.normal(size=8)).best.terms == ["x0", "x1", "x2"]
    assert "wt" in tw.select("mpg ~ .", tw.example("mtcars")).best.terms


def test_the_score_is_the_stated_formula():
    x = np.random.default_rng(0).uniform(size=(32, 5))
    noise = np.resize([0.1, -0.1], 32)  # of one size, so that no term is charged for its spread
    best = tw.select(x, x[:, 0] + x[:, 1] + noise, max_size=2).best
    penalty = (4 * np.log(32) + np.log(10)) * 32 / 29  # K = 4, and C(5, 2) = 10
    assert best.score == approx(best.aic - 2 * 4 + penalty)


def test_auto_is_stricter_on_wide_tables_and_says_so(rng):
    X = rng.normal(size=(40, 100))
    y = X[:, 0] - X[:, 1] + 0.3 * rng.normal(size=40)
    found = tw.select(X, y)
    assert found.best.terms == ["x0", "x1"]
    assert found.best.score == tw.select(X, y, criterion=GuardedBIC(1)).best.score
    assert "(gamma=1)" in str(found)


def test_overdispersion_does_not_pass_for_signal(rng):
    X = rng.normal(size=(200, 6))
    y = rng.poisson(np.exp(3 + 0.5 * X[:, 0]) * rng.exponential(size=200))
    assert len(tw.select(X, y, family="poisson", criterion="bic").best.terms) > 1
    assert tw.select(X, y, family="poisson").best.terms == ["x0"]


def test_a_binary_response_gets_its_curve(rng):
    X = rng.normal(size=(400, 3))
    y = rng.random(400) < 1 / (1 + np.exp(1 - X[:, 0] ** 2))
    best = tw.select(X, y, family="binomial", **BOTH, **QUICK).best
    assert best.terms == ["poly(x0, 2, clamp=True)"]


def test_a_binary_response_pays_two_rows_a_column():
    best = tw.select("vs ~ mpg", tw.example("mtcars"), family="binomial").best
    misfit = best.deviance + 4 * np.exp(-best.deviance / 4)  # never under 2 for each df
    assert best.score == approx(misfit + 2 * np.log(32) * 32 / (32 - 2 * 2))


@pytest.mark.parametrize(("family", "most"), [("gaussian", 99), ("binomial", 1), ("poisson", 99)])
def test_the_floor_is_finite_and_rises_with_the_deviance(rng, family, most):
    X = rng.normal(size=(60, 6))
    context = make_problem(X, rng.poisson(3, 60).clip(max=most), family=family).context
    deviance = np.linspace(1, 300, 200)
    fits = Fits(deviance, -deviance / 2, np.full(200, 3), np.zeros(200))
    floor = Auto().floor(fits, context)
    assert (np.diff(floor) > 0).all()
    assert floor == approx(Auto().score(fits, context))
