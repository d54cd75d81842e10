"""The formula language: what it means, and what it refuses."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import termwise as tw
from internals import prepare
from termwise.core.syntax import quote

rng = np.random.default_rng(0)
DATA = {name: rng.uniform(1, 2, 40) for name in ("y", "a", "b", "c.d", "e f")}
DATA["g"] = np.array(list("pqrs") * 10)


def candidates(formula):
    return {term.name: term for term in prepare(formula, DATA).design().terms}


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        (".", ["a", "b", "c.d", "`e f`", "g"]),
        (". - g - `e f`", ["a", "b", "c.d"]),
        ("a*b - a", ["b", "a:b"]),
        ("b:a + a + a:b + a:a", ["a", "b:a"]),
        ("(a + b + g)**2", ["a", "b", "g", "a:b", "a:g", "b:g"]),
        ("(a + b)^3", ["a", "b", "a:b"]),
        ("(a + b):g", ["a:g", "b:g"]),
        ("1", []),
        ("poly(a, range(1, 3))", ["poly(a, 1)", "poly(a, 2)"]),
        ("ns(a,df=oneof(2,4)) + ns(a, 2)", ["ns(a, df=2)", "ns(a, df=4)"]),
        ("oneof(a, log(a)):g", ["a:g", "log(a):g"]),
        (
            "ns(oneof(a, log(a)), 2, clamp=True)",
            ["ns(a, 2, clamp=True)", "ns(log(a), 2, clamp=True)"],
        ),
        ("exp(a, -1e-1) + ns(b, knots=c(1.2, 1.5))", ["exp(a, -0.1)", "ns(b, knots=[1.2, 1.5])"]),
    ],
)
def test_terms(right, terms):
    assert list(candidates(f"y ~ {right}")) == terms


def test_margins_must_span():
    terms = candidates("y ~ oneof(a, log(a), ns(a, 3)) + g + a:g")
    assert terms["a:g"].needs == ((0, 2), (3,))
    assert len(terms["a:g"].columns) == 3
    assert len(candidates("y ~ log(a) + g + a:g")["a:g"].columns) == 4


def test_a_transformed_response_predicts_on_its_own_scale():
    x = np.arange(1.0, 9)
    model = tw.fit("log(y) ~ .", {"x": x, "y": np.exp(1 + 2 * x)})
    assert model.predict({"x": [10]}) == approx([21])


def test_no_intercept_and_offset():
    a, b, y = DATA["a"], DATA["b"], DATA["y"]
    model = tw.fit("y ~ 0 + poly(a, 2) + offset(b)", DATA)
    wanted = np.linalg.lstsq(np.column_stack([a, a**2]), y - b)[0]
    assert model.coef == approx({"a": wanted[0], "a^2": wanted[1]})
    assert model.predict(DATA) == approx(wanted[0] * a + wanted[1] * a**2 + b)
    assert tw.fit(model.formula, DATA).coef == model.coef


def test_products_of_polynomials_show_raw_coefficients():
    a, b = DATA["a"], DATA["b"]
    model = tw.fit("y ~ poly(a, 2) * b", DATA)
    raw = {"Intercept": a**0, "a": a, "a^2": a**2, "b": b, "a:b": a * b, "a^2:b": a**2 * b}
    wanted = np.linalg.lstsq(np.column_stack(list(raw.values())), DATA["y"])[0]
    assert list(model.coef) == list(raw)
    assert list(model.coef.values()) == approx(wanted)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a + a**2", r"poly\(a, 2\)"),
        ("y ~ . - cd", "Did you mean 'c.d'"),
        ("Y ~ a", "Did you mean 'y'"),
        ("y ~ ploy(a, 2)", "Did you mean 'poly'"),
        ("y ~ poly(a, degre=2)", "Did you mean 'degree'"),
        ("y ~ a + log(y)", "'y' is the response"),
        ("y ~ e f", "back-quotes"),
        ("y ~ a +", "found the end"),
        ("a + b", "'~'"),
        ("y + a ~ b", "one column"),
        ("y ~ log(a + b)", "no arithmetic"),
        ("y ~ log(g)", "'g' holds text"),
        ("g ~ a", "'g' holds text"),
        ("y ~ poly(a, range(1, 3))", "alternatives"),
        ("y ~ poly(a, range(3, 1))", "range"),
        ("y ~ __import__('os').system('true')", "expected"),
    ],
)
def test_refusals(formula, message):
    with pytest.raises(tw.TermwiseError, match=message):
        tw.fit(formula, DATA)


@pytest.mark.parametrize(
    "right",
    [
        "poly(x0, range(1, 10**9))",
        "poly(x0, range(1, 1000000000))",
        "poly(x0, 1000000000)",
        ".**20",
        ".**9",
        ".*.*.*.*.",
        "(" * 10_000 + "x0" + ")" * 10_000,
        "log(" * 10_000 + "x0" + ")" * 10_000,
        "x0 + " * 500_000 + "x0",
        ":".join(f"poly(x{j}, range(1, 20))" for j in range(8)),
        ":".join(f"poly(x{j}, 20)" for j in range(8)),
    ],
    ids=lambda right: right[:24],
)
def test_huge_formulas_are_refused_in_little_memory(right):
    data = {f"x{j}": np.arange(30.0) ** 1.1 + j for j in range(600)} | {"y": np.arange(30.0)}
    tracemalloc.start()
    with pytest.raises(tw.TermwiseError):
        tw.select(f"y ~ {right}", data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


WORDS = "a b g y . + - * : ** ^ ( ) ) , , = [ ] 0 1 2 3 1e9 -1 2.5 'x' True None ` \\ ~ df clamp"
CALLS = "poly( ns( bs( log( exp( factor( piecewise( fourier( month( oneof( range( offset( c("
ARGUMENT = st.sampled_from([*"abg0123", "-1", "2.5", "1e300", "'x'", "None", "True", "[1.5]", "[]"])
CALL = st.recursive(
    ARGUMENT,
    lambda inner: st.builds(
        lambda name, args: f"{name}{', '.join(args)})",
        st.sampled_from(CALLS.split()),
        st.lists(inner, min_size=1, max_size=4),
    ),
    max_leaves=6,
)
SOUP = st.lists(st.sampled_from([*WORDS.split(), *CALLS.split()]), max_size=12).map(" ".join)


NUMBER = st.sampled_from(["a", "b", "c.d", "`e f`"])
INPUT = NUMBER | st.builds("{}({})".format, st.sampled_from(["log", "sqrt", "exp"]), NUMBER)
SHAPES = [
    "poly({}, {})",
    "ns({}, df={})",
    "ns({}, {}, clamp=True)",
    "bs({}, {}, degree=1)",
    "piecewise({}, {}, degree=1)",
    "fourier({}, {}, period=2.5)",
    "exp({}, -{})",
    "log({}, shift={})",
]
PART = st.one_of(
    INPUT,
    st.sampled_from(["g", "factor(g)", "factor(g, reference='q')", "center(a)", "poly(a, b, 2)"]),
    st.builds(str.format, st.sampled_from(SHAPES), INPUT, st.sampled_from("123")),
)
JOINS = ["{} + {}", "{}:{}", "({}) * ({})", "({}):({})", "{} - {}", "({} + {})**2"]
GRAMMATICAL = st.builds(
    "{} ~ {}{}".format,
    st.sampled_from(["y", "log(y)"]),
    st.recursive(
        PART,
        lambda inner: st.builds(str.format, st.sampled_from(JOINS), inner, inner),
        max_leaves=4,
    ),
    st.sampled_from(["", " - 1", " + 0", " + .", " + offset(b)"]),
)


@st.composite
def mistyped(draw):
    """A grammatical formula, in which a word or a call replaces a few characters."""
    formula = draw(GRAMMATICAL)
    at = draw(st.integers(0, len(formula)))
    word = draw(st.sampled_from(WORDS.split()) | CALL)
    return formula[:at] + word + formula[at + draw(st.integers(0, 3)) :]


def fits_or_is_refused(formula):
    """Whether it was fitted. Any error but termwise's own comes out."""
    try:
        model = tw.fit(formula, DATA)
    except tw.TermwiseError:
        return False
    predicted = model.predict(DATA)
    assert np.isfinite(predicted).all()
    assert tw.fit(model.formula, DATA).predict(DATA) == approx(predicted, abs=1e-6)
    return True


def test_fuzzed_formulas_predict_and_can_be_written_again():
    fitted = []

    @settings(max_examples=settings().max_examples * 5)
    @given(GRAMMATICAL)
    def attempt(formula):
        fitted.append(fits_or_is_refused(formula))

    attempt()
    assert np.mean(fitted) > 0.8


@settings(max_examples=settings().max_examples * 10)
@given(st.one_of(st.text(), mistyped(), *(s.map("y ~ {}".format) for s in (SOUP, CALL, st.text()))))
def test_only_termwise_errors_come_out(formula):
    fits_or_is_refused(formula)


@given(st.text().filter(lambda name: name != "y"))
def test_any_column_name_survives_a_formula(name):
    data = {name: DATA["a"], "y": DATA["y"]}
    best = tw.select(f"y ~ poly({quote(name)}, range(1, 3))", data, keep=name).best
    assert tw.fit(best.formula, data).variables == [name]


def test_a_rare_value_in_a_long_table_decides_what_spans_a_margin():
    x = np.r_[np.tile([1.0, 2.0], 3000), 3.0]
    rows = {"x": x, "z": np.arange(len(x)) % 7, "y": np.arange(len(x)) % 5}
    terms = prepare("y ~ oneof(log(x), poly(x, 2)) + z + x:z", rows).design().terms
    assert {terms[t].name for need in terms[-1].needs for t in need} == {"poly(x, 2)", "z"}
