"""Fits and searches against R, and against 120-digit arithmetic."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import termwise as tw
from reference import cases, dataset, expected, shared
from termwise_criteria import CV
from termwise_searches import Hybrid


def score_of(formula, data, criterion, **options):
    """The criterion's value for one model."""
    terms = formula.split("~")[1]
    found = tw.select(formula, data, criterion=criterion, search="forward", keep=terms, **options)
    return found.best.score


def test_mtcars_polynomials():
    cars = tw.example("mtcars")
    one, two, three = (tw.fit(f"mpg ~ poly(hp, {degree})", cars) for degree in (1, 2, 3))
    assert (round(one.r2, 3), round(one.train_rmse, 2)) == (0.602, 3.74)
    assert round(two.train_rmse, 2) == 2.93
    assert (round(three.r2, 3), round(three.train_rmse, 3)) == (0.761, 2.903)
    for criterion in ("aic", "bic"):
        found = tw.select("mpg ~ poly(hp, range(1, 11))", cars, criterion=criterion)
        assert found.best.terms == ["poly(hp, 2)"]
        assert found.optimal


@pytest.mark.parametrize("case", cases("mtcars_poly"))
def test_polynomial_scores(case):
    formula, cars = f"mpg ~ poly(hp, {case['degree']})", dataset("mtcars")
    model = tw.fit(formula, cars)
    assert list(model.coef.values()) == approx(case["raw_coefficients"], rel=1e-10)
    for name in ("rss", "r2", "adj_r2", "aic", "bic"):
        assert getattr(model, name) == approx(case[name], rel=1e-11)
    for name in ("rmse", "aic", "bic"):
        assert score_of(formula, cars, name) == approx(case[name], rel=1e-10)
    assert score_of(formula, cars, "loo") == approx(case["press"] / 32, rel=1e-10)
    assert score_of(formula, cars, "adj_r2") == approx(1 - case["adj_r2"], rel=1e-10)


def check_leaps(case, data):
    columns = pd.get_dummies(data[case["terms"]], prefix_sep="", drop_first=True, dtype=float)
    found = tw.select(
        columns[case["columns"]],
        data[case["response"]],
        criterion="cp",
        search=case["method"],
        per_size=True,
        n_best=case["nbest"],
        keep=case["force_in"],
        weights=data[case["weights"]] if case["weights"] else None,
    )
    for wanted in case["models"]:
        model = found.ranked_at(wanted["size"])[wanted["place"] - 1]
        assert model.variables == wanted["columns"]
        assert (model.rss, model.r2) == approx((wanted["rss"], wanted["r2"]), rel=1e-9)
        assert model.score == approx(wanted["cp"], abs=1e-7)


@pytest.mark.parametrize("case", cases("subsets"))
def test_leaps(case):
    check_leaps(case, dataset(case["data"]))


@pytest.mark.parametrize("method", ["exhaustive", "forward", "backward"])
@pytest.mark.parametrize("name", ["prostate", "prostate_train"])
def test_leaps_on_prostate(name, method):
    answers = json.loads(shared("expected/subsets.json").read_text())["cases"]
    (case,) = (c for c in answers if (c["data"], c["method"]) == (name, method))
    data = pd.read_csv(shared("data/prostate.csv"))
    check_leaps(case, data if name == "prostate" else data[data["train"] == 1])


@pytest.mark.parametrize("case", cases("best_terms", family="gaussian"))
def test_best_terms(case):
    formula, data = f"{case['response']} ~ {' + '.join(case['terms'])}", dataset(case["data"])
    for criterion in ("aic", "bic"):
        found = tw.select(formula, data, criterion=criterion, search="exhaustive", n_best=5)
        wanted = case[f"top_{criterion}"]
        assert [m.terms for m in found.ranked] == [m["terms"] for m in wanted]
        assert [m.score for m in found.ranked] == approx([m[criterion] for m in wanted])
    found = tw.select(formula, data, criterion="aic", search="exhaustive", per_size=True)
    assert {m.df: m.terms for m in found.by_size.values()} == {
        m["rank"]: m["terms"] for m in case["best_by_rank"]
    }


def follow_step(case, **options):
    """Run one of R's `step` cases, and compare each move."""
    scope = " + ".join(case["scope"])
    search = case["direction"]
    if search == "both":
        search = Hybrid(start=scope if case["start"] == "full" else None)
    formula, data = f"{case['response']} ~ {scope}", dataset(case["data"])
    found = tw.select(formula, data, criterion=case["penalty"], search=search, **options)
    moves = [("add", m["add"]) if m["add"] else ("drop", m["drop"]) for m in found.moves()]
    assert moves == [(m["action"], m["term"]) for m in case["moves"]]
    assert [m.deviance for m in found.path[1:]] == approx([m["deviance"] for m in case["moves"]])
    assert set(found.best.terms) == set(case["final"]["terms"])
    assert found.best.df == case["final"]["rank"]
    assert found.best.aic == approx(case["final"]["aic"])


@pytest.mark.parametrize("case", cases("step", family="gaussian"))
def test_step(case):
    follow_step(case)


@pytest.mark.parametrize("case", cases("lm_summary"))
def test_lm_summary(case):
    formula, data = f"{case['response']} ~ {' + '.join(case['terms'])}", dataset(case["data"])
    model = tw.fit(formula, data, weights=case["weights"])
    table, wanted = model.coef_table(), pd.DataFrame(case["coefficients"])
    assert table["name"] == ["Intercept", *wanted["name"][1:]]
    wanted = wanted.rename(columns={"ci_low": "lower", "ci_high": "upper"})
    for name in ("estimate", "se", "t", "p", "lower", "upper"):
        assert table[name] == approx(list(wanted[name]), rel=1e-8, abs=0)
    for name in ("n", "sigma", "loglik", "rss", "r2", "adj_r2", "aic", "bic"):
        assert getattr(model, name) == approx(case[name], rel=1e-10)
    assert model.vif() == approx(case["vif"], rel=1e-8)
    assert model.leverage() == approx(case["hat"], rel=1e-8)
    total = data[case["weights"]].sum() if case["weights"] else len(data)
    assert score_of(formula, data, "loo", weights=case["weights"]) == approx(case["press"] / total)


@pytest.mark.parametrize("search", ["exhaustive", "forward"])
def test_cosine(search):
    found = tw.select(
        "y ~ poly(x, range(1, 16))",
        dataset("cosine"),
        criterion="cv(folds=10, shuffle=False)",
        search=search,
        per_size=True,
    )
    assert found.best.terms == ["poly(x, 3)"]
    wanted = {row["degree"]: row["exact_mse"] for row in expected("cosine")["degrees"]}
    assert {k: found.by_size[k].score for k in wanted} == approx(wanted, rel=1e-6)


@pytest.mark.parametrize("case", cases("kfold"))
def test_kfold(case):
    data = dataset(case["data"])
    models = [m for m in case["models"] if "df =" not in m["r_terms"][0]]
    for wanted in models:
        terms = " + ".join(wanted["r_terms"]).replace("Boundary.knots", "boundary")
        score = score_of(f"{case['response']} ~ {terms}", data, CV(np.array(case["fold_ids"])))
        assert score == approx(wanted["pooled_mse"], rel=1e-8)
