"""The built-in bases: closed forms, hard inputs and properties."""

import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

import termwise as tw
from draws import drawn, generator
from termwise_bases import NaturalSpline, Poly

CURVES = ["poly(x, 5)", "ns(x, 4)", "bs(x, 6)", "bs(x, 4, degree=1)", "piecewise(x, 3, degree=2)"]


def wavy(seed=0, n=60):
    rng = generator(seed)
    x, z = rng.uniform(1, 9, n), rng.uniform(2, 3, n)
    return {"x": x, "z": z, "y": np.sin(x) * z + 0.1 * rng.normal(size=n)}


def fitted(term, table):
    return tw.fit(f"y ~ {term}", table).predict(table)


def projection(columns, y):
    x = np.column_stack(columns).astype(float)
    return x @ np.linalg.lstsq(x, y)[0]


@pytest.mark.parametrize(
    ("term", "columns"),
    [
        ("0 + poly(x, 3)", lambda x, z: [x, x**2, x**3]),
        ("poly(x, 2):z", lambda x, z: [x**0, x * z, x**2 * z]),
        ("poly(x, z, 2)", lambda x, z: [x**0, x, z, x**2, x * z, z**2]),
        ("0 + poly(x, z, 2)", lambda x, z: [x, z, x**2, x * z, z**2]),
        (
            "bs(x, knots=[3, 6], degree=2)",
            lambda x, z: [x**0, x, x**2, (x > 3) * (x - 3) ** 2, (x > 6) * (x - 6) ** 2],
        ),
        ("0 + piecewise(x, breaks=[5], degree=1)", lambda x, z: [x**0, x, x > 5, x * (x > 5)]),
        ('piecewise(x, 2, breaks="quantile")', lambda x, z: [x**0, x > np.median(x)]),
        ("fourier(x, 1, 4)", lambda x, z: [x**0, np.sin(np.pi * x / 2), np.cos(np.pi * x / 2)]),
        (
            "0 + log(x, shift=1) + sqrt(x) + exp(z, -2)",
            lambda x, z: [np.log1p(x), x**0.5, np.exp(-2 * z)],
        ),
        ("0 + center(x)", lambda x, z: [x - x.mean()]),
    ],
)
def test_the_span(term, columns):
    table = wavy()
    expected = projection(columns(table["x"], table["z"]), table["y"])
    np.testing.assert_allclose(fitted(term, table), expected, atol=1e-9)


def test_coefficients_go_by_plain_names():
    table = wavy()
    x, z = table["x"], table["z"]
    for term, y, coef in [
        (
            "poly(x, z, 2)",
            1 + 2 * x + 3 * z + 4 * x**2 + 5 * x * z + 6 * z**2,
            {"x": 2, "z": 3, "x^2": 4, "x:z": 5, "z^2": 6},
        ),
        ("log(x, 10)", 1 + 2 * np.log10(x), {"log(x, 10)": 2}),
        ("piecewise(x, breaks=[5])", 1 + 2 * (x > 5), {"x(5, inf]": 2}),
        (
            "fourier(x, 1, 4)",
            1 + 2 * np.cos(np.pi * x / 2),
            {"sin(2*pi*x/4)": 0, "cos(2*pi*x/4)": 2},
        ),
    ]:
        assert tw.fit(f"y ~ {term}", table | {"y": y}).coef == pytest.approx(
            {"Intercept": 1} | coef, abs=1e-9
        )


@given(drawn(wavy), st.booleans())
def test_poly_is_orthonormal_and_nested(table, constant):
    x = table["x"]
    low, high = (b.columns(x, b.learn(x, constant_in_model=constant)) for b in (Poly(3), Poly(9)))
    assert np.array_equal(low, high[:, :3])
    np.testing.assert_allclose(high.T @ high / len(x), np.eye(9), atol=1e-10)


@given(
    drawn(wavy),
    st.sampled_from(CURVES),
    st.floats(-1e4, 1e4),
    st.integers(-12, 12),
    st.sampled_from([-1, 1]),
)
def test_shifting_or_scaling_x_leaves_the_fit(table, term, shift, power, sign):
    moved = table | {"x": (table["x"] + shift) * sign * 10.0**power}
    np.testing.assert_allclose(fitted(term, moved), fitted(term, table), atol=1e-7)


@given(drawn(wavy), st.integers(1, 12))
def test_ns_is_the_natural_interpolant_and_linear_outside(table, df):
    x, basis = table["x"], NaturalSpline(df)
    state = basis.learn(x, constant_in_model=True)
    knots = np.array(state["knots"])
    np.testing.assert_allclose(knots, np.quantile(x, np.linspace(0, 1, df + 1)))
    spline = CubicSpline(knots, basis.columns(knots, state), bc_type="natural")
    np.testing.assert_allclose(basis.columns(x, state), spline(x), atol=1e-10)
    for edge, step in (knots[0], -50), (knots[-1], 7):
        beyond = basis.columns(np.array([edge + step]), state)[0]
        np.testing.assert_allclose(beyond, spline(edge) + step * spline(edge, 1), atol=1e-8)


@given(
    drawn(wavy),
    st.sampled_from("abc"),
    st.sampled_from(["{} * poly(x, 2)", "{}:ns(x, 2)", "0 + {}"]),
)
def test_the_reference_level_does_not_change_the_fit(table, level, template):
    table = table | {"g": np.resize(list("abc"), 60)}
    found = tw.select("y ~ " + template.format(f'factor(g, reference="{level}")'), table)
    other = found.best.formula.replace(f'reference="{level}"', 'reference="b"')
    np.testing.assert_allclose(
        tw.fit(other, table).predict(table), found.best.predict(table), atol=1e-9
    )


def test_one_missing_value():
    table = {"x": [1, 2, np.nan, 4, 5, 6], "y": [1, 4, 9, 16, 25, 36]}
    fit = tw.fit("y ~ poly(x, 2)", table, missing="drop")
    assert fit.n == 5
    assert fit.coef == pytest.approx({"Intercept": 0, "x": 0, "x^2": 1}, abs=1e-12)


@pytest.mark.parametrize("term", [*CURVES, "center(x)"])
def test_a_row_is_predicted_alike_in_any_company(term, tmp_path):
    x = np.linspace(0, 10, 41)
    fit = tw.fit(f"y ~ {term}", {"x": x, "y": np.sin(x)})
    fit.save(tmp_path / "model.json")
    expected = (np.sin(x) - fit.residuals)[:8]
    for each in fit, tw.load(tmp_path / "model.json"):
        np.testing.assert_allclose(each.predict({"x": x[:8]}), expected, atol=1e-12)
        np.testing.assert_allclose(
            [each.predict({"x": [v]})[0] for v in x[:8]], expected, atol=1e-12
        )


@pytest.mark.parametrize("term", ["ns(x, 4)", "bs(x, 5)"])
def test_tied_quantiles(term):
    x = np.r_[np.zeros(32), 1:9]
    table = {"x": x, "y": np.sin(x) + np.random.default_rng(0).normal(size=40)}
    assert tw.fit(f"y ~ {term}", table).df == int(term[-2]) + 1
    np.testing.assert_allclose(fitted(term, table | {"x": -x}), fitted(term, table))


@pytest.mark.parametrize("term", [*CURVES, "fourier(x, 4, 3)", "factor(x)", "piecewise(x, 9)"])
@pytest.mark.parametrize("distinct", [1, 2, 3])
def test_few_distinct_values_give_the_true_df(term, distinct):
    x, y = np.arange(30) % distinct, np.random.default_rng(0).normal(size=30)
    fit = tw.fit(f"y ~ {term}", {"x": x, "y": y})
    assert fit.df == distinct
    np.testing.assert_allclose(fit.predict({"x": x}), [y[x == v].mean() for v in x])
    assert "nan" not in fit.equation()


@pytest.mark.parametrize("term", ["bs(x, 5)", "ns(x, 3)", "ns(x, 3, boundary=[0.2, 0.7])"])
def test_outside_the_knots(term):
    x = np.linspace(0, 1, 30)
    fit = tw.fit(f"y ~ {term}", {"x": x, "y": 2 * x + 1})
    assert fit.predict({"x": [1.5, -1]}) == pytest.approx([4, -1])


def test_powers_that_would_overflow_are_not_reported():
    table = wavy()
    fit = tw.fit("y ~ poly(x, 12)", table | {"x": table["x"] * 1e-40})
    assert list(fit.coef)[1] == "poly(x, 12)[1]"
    assert fit.rss == pytest.approx(tw.fit("y ~ poly(x, 12)", table).rss)


def test_an_empty_piece_joins_a_neighbour():
    fit = tw.fit("y ~ piecewise(x, 4)", {"x": [0, 0.5, 1.5, 1.6, 3.5, 4], "y": [1, 1, 2, 2, 7, 7]})
    assert fit.predict({"x": [2.5]}) == pytest.approx([7])


def test_a_wave_that_is_rounding_error_is_not_fitted():
    assert tw.fit("co2 ~ fourier(year, 6, 1)", tw.example("co2")).df == 12


def test_factor_names_and_levels():
    cars = tw.example("mtcars")
    assert list(tw.fit("mpg ~ factor(cyl)", cars).coef) == ["Intercept", "cyl6", "cyl8"]
    assert list(tw.fit("mpg ~ 0 + factor(cyl)", cars).coef) == ["cyl4", "cyl6", "cyl8"]
    fit = tw.fit("mpg ~ factor(cyl, reference=6)", cars)
    assert fit.coef["Intercept"] == pytest.approx(cars["mpg"][cars["cyl"] == 6].mean())
    with pytest.raises(tw.TermwiseError, match=r"factor\(cyl.*no level '5', only '4', '6', '8'"):
        fit.predict({"cyl": [4, 5]})


def test_dates():
    start = datetime.datetime(1969, 6, 1, 18)  # before 1970, days are negative
    dates = [start + datetime.timedelta(days) for days in range(800)]
    season = np.sin(2 * np.pi * np.arange(800) / 365.2425)
    y = [0.5 * j + 3 * (d.month == 12) + 2 * (d.weekday() == 6) for j, d in enumerate(dates)]
    formula = 'y ~ d + month(d) + weekday(d, reference="Wed") + fourier(d, 1, "year")'
    fit = tw.fit(formula, {"d": dates, "y": y + season})
    assert fit.r2 == pytest.approx(1, abs=1e-12)
    assert [fit.coef[k] for k in ("d", "month(d)Dec", "weekday(d)Sun")] == pytest.approx(
        [0.5, 3, 2]
    )


def test_a_search_finds_the_period():
    x = np.arange(100.0)
    y = np.sin(2 * np.pi * x / 7) + np.random.default_rng(0).normal(0, 0.3, 100)
    found = tw.select("y ~ fourier(x, range(1, 3), period=oneof(5, 7, 12))", {"x": x, "y": y})
    assert found.best.terms == ["fourier(x, 1, period=7)"]


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("poly(x, 1000000000)", "degree must be a whole number from 1 to 50"),
        ("poly(x, 2.5)", "whole number"),
        ("poly(x, True)", "whole number"),
        ("poly(x, z, 50)", "1,325 columns"),
        ("ns(x, 1000000000)", "from 1 to 200"),
        ("ns(x)", "either df"),
        ("ns(x, 3, knots=[2])", "not both"),
        ("ns(x, knots=[2, 2])", "2 twice"),
        ('ns(x, knots="a")', "finite number"),
        ("ns(x, knots=[2], boundary=[3, 8])", "inside the boundary"),
        ("ns(x, 2, boundary=[3])", "two numbers"),
        ("bs(x, 2)", "At degree 3, df must"),
        ("bs(x, 99, degree=99)", "from 1 to 20"),
        ("piecewise(x, 1000000000)", "pieces must"),
        ("piecewise(x, 5, breaks=[2])", "make 2 pieces"),
        ('piecewise(x, 2, breaks="even")', "equal"),
        ('piecewise(x, 2, closed="both")', "closed must"),
        ("fourier(x, 1000000000, 1)", "harmonics must"),
        ("fourier(x, 1, 0)", "period must"),
        ('fourier(x, 1, "year")', "needs dates"),
        ("month(x)", "needs dates"),
        ("log(center(x))", "above 0"),
        ("log(x, 1)", "base must"),
        ("sqrt(center(x))", "0 or more"),
        ("exp(x, 100)", "rate nearer 0"),
        ("exp(x, -1000)", "rate nearer 0"),
        ("factor(x, reference=0)", "reference 0 is not among"),
    ],
)
def test_refusals(term, message):
    with pytest.raises(tw.TermwiseError, match=message):
        tw.fit(f"y ~ {term}", wavy())
