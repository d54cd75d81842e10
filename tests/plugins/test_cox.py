"""The Cox model, against R's survival package and sums taken row by row."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import termwise as tw
from support.reference import cases, dataset
from termwise.inference.survival import concordance
from termwise.solvers.cox.risk_sets import RiskSets
from termwise.testing import brute_force
from termwise_criteria import CV

ALL = "Surv(time, event) ~ ."


def simulated(seed=0, n=150):
    """With tied times, some of them zero. Only a and b matter."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: rng.normal(size=n) for name in "abc"})
    death = rng.exponential(np.exp(-table["a"] - 0.2 * table["b"]))
    end = rng.exponential(2, n)
    time = np.minimum(death, end).round(1)
    return table.assign(g=rng.choice(list("uvw"), n), time=time, event=death < end)


def partial_loglik(table, eta):
    total = 0.0
    for time in np.unique(table["time"][table["event"]]):
        tied = (table["time"] == time) & table["event"]
        at_risk, ties = np.exp(eta[table["time"] >= time]).sum(), np.exp(eta[tied]).sum()
        total += eta[tied].sum() - np.log(at_risk - np.arange(tied.sum()) / tied.sum() * ties).sum()
    return total


@pytest.mark.parametrize("case", cases("cox"))
def test_fits_equal_coxph(case):
    table = dataset(case["data"])
    options = {"family": f"cox(strata={case['strata']!r})", "weights": case["weights"]}
    model = tw.fit(case["formula"], table, **options)
    assert list(model.coef.values()) == approx(case["coef"], rel=1e-6)
    assert [row["se"] for row in model.coef_table()] == approx(case["se"], rel=1e-6)
    assert [row["ratio"] for row in model.hazard_ratios()] == approx(np.exp(case["coef"]))
    assert (model.loglik, model.aic) == approx((case["loglik"], case["aic"]), rel=1e-9)
    assert [row["chisq"] for row in model.proportional_hazards()] == approx(case["zph"], rel=1e-6)
    assert model.survival(table[:3], [50, 150]).ravel() == approx(case["survival"], rel=1e-6)
    if not case["weights"]:
        assert model.residuals[:5] == approx(case["residuals"], rel=1e-6)
    sets = RiskSets.of(model.sample, case["strata"])
    assert concordance(sets, model.predict(table)) == approx(case["concordance"], rel=1e-4)
    errors = "clustered" if case["groups"] else "robust"
    robust = tw.fit(case["formula"], table, groups=case["groups"], errors=errors, **options)
    assert [row["se"] for row in robust.coef_table()] == approx(case["robust_se"], rel=1e-6)


@pytest.mark.parametrize("case", cases("cox", strata=None, groups=None))
def test_hybrid_follows_step(case):
    options = {"family": "cox", "criterion": "aic", "search": "hybrid"}
    found = tw.select(case["formula"], dataset(case["data"]), **options)
    moves = [f"+ {m['add']}" if m["add"] else f"- {m['drop']}" for m in found.moves()]
    assert [move.replace("`", "") for move in moves] == case["steps"]
    assert found.best.score == approx(found.best.aic, abs=1e-6)


@settings(max_examples=10, deadline=None)
@given(
    seed=st.integers(0, 1000),
    criterion=st.sampled_from(["auto", "aic", "bic", "cv(3)"]),
    family=st.sampled_from(["cox", "cox(strata='g')"]),
)
def test_exhaustive_equals_brute_force(seed, criterion, family):
    options = {"family": family, "criterion": criterion, "n_best": 3}
    exact, truth = (
        tw.select(ALL, simulated(seed, 60), search=search, **options)
        for search in ("exhaustive", brute_force)
    )
    assert exact.optimal
    assert [m.score for m in exact.ranked] == approx([m.score for m in truth.ranked])


def test_cv_is_the_cross_validated_partial_likelihood():
    table, labels, gain = simulated(n=60), np.arange(60) % 3, 0.0
    formula = "Surv(time, event) ~ a"
    for fold in range(3):
        train = table[labels != fold]
        for sign, b in ((1, tw.fit(formula, train, family="cox").coef["a"]), (-1, 0)):
            whole, part = (partial_loglik(rows, b * rows["a"]) for rows in (table, train))
            gain += sign * (whole - part)
    found = tw.select(formula, table, family="cox", criterion=CV(labels), keep="a")
    assert found.best.score == approx(np.exp(-2 * gain / 60))


def test_noise_beside_real_times_is_left_out():
    rng, times = np.random.default_rng(0), dataset("gbsg")[["rfstime", "status"]]
    tables = [
        times.assign(**{f"x{j}": rng.normal(size=len(times)) for j in range(8)}) for _ in range(10)
    ]
    chosen = [tw.select("Surv(rfstime, status) ~ .", table, family="cox") for table in tables]
    assert sum(not found.best.terms for found in chosen) >= 8


def test_assess_gives_concordance_and_calibration():
    table = simulated(n=600)
    assessed = tw.assess(ALL, table, family="cox", folds=3)
    risk, time, event = assessed.predictions, table["time"].to_numpy(), table["event"].to_numpy()
    outlasts = (time > time[:, None]) | ((time == time[:, None]) & ~event)
    right = (risk < risk[:, None]) + (risk == risk[:, None]) / 2
    assert assessed.concordance == approx(right[outlasts & event[:, None]].mean())
    calibration = assessed.calibration_at(0.5)
    assert calibration.observed == approx(calibration.predicted, abs=0.15)
    assert "0.5" in assessed.plot("calibration", time=0.5).get_title(loc="left")


def test_a_saved_model_keeps_its_curves_and_exports_its_hazards(tmp_path):
    table = simulated()
    model = tw.fit("Surv(time, event) ~ poly(a, 2) + b", table, family="cox(strata='g')")
    model.save(tmp_path / "model.json")
    curves = tw.load(tmp_path / "model.json").survival(table, [0.5, 1e9])
    assert curves[:, 0] == approx(model.survival(table, 0.5)[:, 0])
    assert np.isnan(curves[:, 1]).all()
    exec(model.export("python"), exported := {})
    assert exported["predict"](table.iloc[0]) == approx(model.predict(table)[0])


def test_a_light_penalty_gives_the_plain_fit():
    plain, shrunk = (tw.fit(ALL, simulated(), family="cox", shrink=s) for s in (False, 1e-6))
    assert shrunk.predict(simulated()) == approx(plain.predict(simulated()), rel=1e-4)


def test_a_level_with_no_events_is_remarked_on():
    table = simulated()
    table["event"] &= table["g"] != "w"
    with pytest.warns(tw.TermwiseWarning, match="keeps rising with the coefficients of 'g',"):
        tw.fit(ALL, table, family="cox")


@pytest.mark.parametrize(
    ("formula", "family", "change", "message"),
    [
        ("Surv(t, e) ~ x", "cox", {"t": [np.nan, 2, -3, 4]}, "'t' has -3 in row 2"),
        ("Surv(t, e) ~ x", "cox", {"e": [1, 2, 1, 2]}, "'e' has 2 in row 1"),
        ("Surv(t, e) ~ x", "cox", {"e": [0, 0, 0, 0]}, "no row that is used has an event"),
        ("Surv(t, e) ~ 1", "cox(strata='x')", {"x": [1, np.nan, 1, 2]}, "missing in row 1"),
        ("Surv(t, e) ~ x", "gaussian", {}, 'Give family="cox"'),
        ("Surv(t, e) ~ 0 + x", "cox", {}, "no intercept to remove"),
        ("Surv(t, e) ~ strata(x)", "cox", {}, "strata='column'"),
        ("t ~ x", "cox", {}, "needs the response Surv"),
    ],
)
def test_refusals(formula, family, change, message):
    table = {"t": [1, 2, 3, 4], "e": [1, 0, 1, 1], "x": [3, 1, 4, 2]} | change
    with pytest.raises(tw.TermwiseError, match=message):
        tw.fit(formula, table, family=family)
