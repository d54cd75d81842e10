"""The printed equation is read back as a person would read it, and compared with `predict`."""

import datetime
import math
import re

import numpy as np
import pandas as pd
import pytest
from attrs import frozen

import termwise as tw
from termwise.contracts import Basis, expr
from written_models import MODELS, model, new_rows, rows

EPOCH = datetime.datetime(1970, 1, 1)
FUNCTIONS = {
    **{name: getattr(math, name) for name in ("exp", "log", "sqrt", "sin", "cos", "pi")},
    "clamp": lambda x, a, b: min(max(x, a), b),
    "days": lambda date: (date - EPOCH).total_seconds() / 86400,
    "month": lambda days: (EPOCH + datetime.timedelta(days)).month,
    "weekday": lambda days: (EPOCH + datetime.timedelta(days)).isoweekday(),
    "missing": pd.isna,
    "if_": lambda test, a, b: a if test else b,
}


def by_hand(text, row):
    equations, _, remarks = text.partition("\nwhere\n")
    *link, total = equations.replace("\n    ", " ").splitlines()
    steps = re.findall(r"^    (u\d+) = (.*)", remarks, re.MULTILINE)
    steps += [("eta", total.split(" = ", 1)[1])]
    steps += [("eta", line.rsplit(" = ", 1)[1]) for line in link]
    known = FUNCTIONS | row
    for name, right in steps:
        for printed, python in ("[", "("), ("]", ")"), ("^", "**"), (" = ", "=="), ("if(", "if_("):
            right = right.replace(printed, python)
        known[name] = eval(right, known)
    return known["eta"]


def read_back(fit, table, **options):
    text = fit.equation(**options)
    return np.array([by_hand(text, row) for row in table.to_dict("records")])


@pytest.mark.parametrize("name", MODELS)
def test_the_text_reproduces_predict(name):
    fit, table = model(name), new_rows()
    np.testing.assert_allclose(read_back(fit, table), fit.predict(table), rtol=1e-6, atol=1e-6)


def test_plain_powers_where_they_are_safe():
    fit = tw.fit("mpg ~ poly(hp, 2)", tw.example("mtcars"))
    assert fit.equation(4) == "mpg = 40.41 - 0.2133*hp + 0.0004208*hp^2"


def test_an_exact_line_prints_as_one():
    x = np.arange(10.0)
    assert tw.fit("y ~ x", {"x": x, "y": 2 * x - 1}).equation() == "y = -1 + 2*x"


def test_large_offsets_print_centred_and_rounding_spares_the_centre():
    u = np.linspace(-1, 1, 30)
    table = pd.DataFrame({"t": 1.7e9 + 12000 + 86400 * u, "y": 1 + u - 2 * u**2 + 3 * u**3})
    fit = tw.fit("y ~ poly(t, 3)", table)
    assert "(t - 1700012000)^3" in fit.equation(3)
    np.testing.assert_allclose(read_back(fit, table), table["y"], atol=1e-7)
    np.testing.assert_allclose(read_back(fit, table, digits=3), table["y"], atol=0.03)


def test_a_line_far_from_zero_gets_the_digits_that_it_needs():
    table = rows().assign(far=lambda d: 1e7 + d["x"])
    fit = tw.fit("y ~ far", table)
    np.testing.assert_allclose(read_back(fit, table), fit.predict(table), atol=1e-6)


def test_it_names_knots_references_and_events():
    text = tw.fit("wage ~ ns(age, 4) + jobclass", tw.example("wage")).equation()
    assert "knots at 18, 33.75, 42, 51, 80" in text
    assert "max(age - 33.75, 0)^3" in text
    assert "reference level is '1. Industrial'" in text
    assert model("logistic").equation().startswith('P(ill = "no") = 1/(1 + exp(')
    assert model("trials").equation().startswith("mean(visits/tries) = ")
    assert model("nested").equation().startswith("log(y) = ")


def test_names_that_could_mislead_are_kept_apart():
    table = rows().rename(columns={"z": "u1", "k": "a + b", "t": "pi"})
    text = tw.fit("y ~ ns(log(x), 2) + u1 + `a + b` + pi", table).equation()
    assert all(piece in text for piece in ("u2 = log(x)", "*u1", "*`a + b`", "*`pi`"))


@frozen
class Ramp(Basis):
    def learn(self, x, *, constant_in_model):
        return {"corner": float(np.round(np.median(x)))}

    def columns(self, x, state):
        return np.maximum(x - state["corner"], 0)


def test_a_basis_without_expressions_shows_its_state_and_is_not_exported():
    tw.register("mute_ramp", Ramp)
    fit = tw.fit("y ~ mute_ramp(k)", rows())
    assert "*mute_ramp(k)" in fit.equation()
    assert '{"corner": 6.0}' in fit.equation()
    with pytest.raises(tw.TermwiseError, match=r"mute_ramp\(k\) cannot be exported.*expressions"):
        fit.export("sql")


@pytest.mark.parametrize(
    "wrong",
    [
        lambda x: [x, x],
        lambda x: [x == 2],
        lambda x: [max(x, 0)],
        lambda x: expr.Expansion([x], np.eye(3)),
    ],
)
def test_wrong_expressions_are_blamed_on_their_basis(wrong):
    tw.register("bad_ramp", type("Bad", (Ramp,), {"expressions": lambda _, x, state: wrong(x)}))
    with pytest.raises(tw.PluginError, match=r"bad_ramp\(k\)"):
        tw.fit("y ~ bad_ramp(k)", rows()).equation()


@pytest.mark.parametrize("digits", [0, 18, 2.5, "3", True])
def test_digits_are_checked(digits):
    with pytest.raises(tw.TermwiseError, match="digits"):
        model("poly").equation(digits)
