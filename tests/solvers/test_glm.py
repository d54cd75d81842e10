"""Single fits in the built-in families, against statsmodels and R."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx

import termwise as tw
from termwise.errors import TermwiseWarning
from termwise_families import Binomial

PEERS = {
    "binomial": sm.families.Binomial(),
    "binomial(link='probit')": sm.families.Binomial(sm.families.links.Probit()),
    "poisson": sm.families.Poisson(),
}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    a, b, shift = rng.normal(size=(3, 120)) * [[1], [2], [0.3]]
    trials, chance = rng.integers(1, 9, 120), 1 / (1 + np.exp(0.3 * b - a))
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "shift": shift,
            "w": rng.integers(1, 4, 120),
            "trials": trials,
            "yes": rng.binomial(1, chance),
            "successes": rng.binomial(trials, chance),
            "count": rng.poisson(np.exp(0.5 * a + shift)),
        }
    )


@pytest.mark.parametrize("family", PEERS)
@pytest.mark.parametrize("extras", ["", "weights", "offset", "weights offset no-intercept"])
def test_equals_statsmodels(table, family, extras):
    y = "count" if family == "poisson" else "yes"
    formula = f"{y} ~ a + b" + " + offset(shift)" * ("offset" in extras) + " - 1" * ("no" in extras)
    weights = table["w"] if "weights" in extras else None
    model = tw.fit(formula, table, family=family, weights=weights, weighting="frequency")
    x = table[["a", "b"]] if "no" in extras else sm.add_constant(table[["a", "b"]])
    offset = table["shift"] if "offset" in extras else None
    peer = sm.GLM(table[y], x, PEERS[family], offset, freq_weights=weights).fit(tol=1e-14)

    rows = model.coef_table()
    wanted = peer.params, peer.bse, peer.tvalues, peer.pvalues, *peer.conf_int().T.to_numpy()
    for name, values in zip(("estimate", "se", "z", "p", "lower", "upper"), wanted, strict=True):
        assert rows[name] == approx(list(values), rel=1e-6, abs=1e-9)
    assert (model.deviance, model.loglik, model.aic) == approx((peer.deviance, peer.llf, peer.aic))
    weighted = peer.resid_deviance * np.sqrt(1 if weights is None else weights)  # as R has them
    assert model.residuals == approx(weighted.to_numpy(), abs=1e-6)
    assert model.leverage().sum() == approx(model.df)
    assert model.rss == approx(((1 if weights is None else weights) * peer.resid_response**2).sum())
    limits = peer.get_prediction(x, offset=offset).summary_frame().drop(columns="mean_se")
    assert np.transpose(model.predict(table, "confidence")) == approx(limits.to_numpy(), rel=1e-6)
    assert model.predict(table) == approx(peer.mu, rel=1e-6)
    assert model.predict(table, scale="link") == approx(PEERS[family].link(peer.mu), abs=1e-6)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_successes_out_of_trials(table, link):
    both = np.column_stack([table["successes"], table["trials"] - table["successes"]])
    family = sm.families.Binomial(getattr(sm.families.links, link.title())())
    peer = sm.GLM(both, sm.add_constant(table[["a", "b"]]), family).fit(tol=1e-14)
    rows = table[["successes", "trials", "a", "b"]]
    counted = tw.fit("successes ~ .", rows, family=Binomial(link, trials="trials"))
    shares = table.assign(share=table["successes"] / table["trials"])
    weighted = tw.fit("share ~ a + b", shares, family=Binomial(link), weights="trials")
    for model in (counted, weighted):
        assert model.terms == ["a", "b"]
        assert list(model.coef.values()) == approx(list(peer.params), rel=1e-6)
        assert model.coef_table()["se"] == approx(list(peer.bse), rel=1e-6)
        assert (model.deviance, model.aic) == approx((peer.deviance, peer.aic))
    doubled = tw.fit("successes ~ .", rows, family=counted.family, weights=np.full(120, 2))
    assert doubled.loglik == approx(2 * peer.llf)


def test_rows_without_trials_are_left_out(table):
    table.loc[:2, ["successes", "trials"]] = 0
    table.loc[3, "trials"] = np.nan
    model = tw.fit("successes ~ a", table, family="binomial(trials='trials')")
    assert model.left_out == {"no response": 1, "no trials or zero weight": 3}


def test_every_spelling_of_a_yes(table):
    wanted = tw.fit("yes ~ a", table, family="binomial").predict(table)
    yes = table["yes"] == 1
    words = np.where(yes, "ill", "well")
    for y, options, event in [
        (yes, "", None),
        (~yes, "event=False", "0"),
        (words, "event='ill'", "ill"),
        (pd.Categorical(words, ["well", "unused", "ill"]), "", "ill"),
        (np.where(yes, "yes", "no"), "", "yes"),
        (2 - yes, "event=1", "1"),
    ]:
        model = tw.fit("y ~ a", table.assign(y=y), family=f"binomial({options})")
        assert model.predict(table) == approx(wanted)
        assert (model.classes and model.classes[1]) == event
        assert event is None or f"The event is {event!r}" in str(model.summary())


def test_a_missing_label_is_no_class(table):
    y = [None, *np.where(table["yes"], "yes", "no")[1:]]
    model = tw.fit("y ~ a", table.assign(y=y), family="binomial")
    assert model.left_out == {"no response": 1}
    assert model.coef == approx(tw.fit("yes ~ a", table[1:], family="binomial").coef)


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("count ~ a", "binomial", "count: binomial needs 0 and 1"),
        ("share ~ a", "binomial", "needs 0 and 1"),
        ("three ~ a", "binomial", "two labels, and there are 3"),
        ("yes ~ a", "binomial(event='sure')", "not one of the labels '0', '1'"),
        ("trials ~ a", "binomial(trials='w')", "no more successes than trials"),
        ("yes ~ a", "binomial(trials='trails')", "Did you mean 'trials'"),
        ("sqrt(yes) ~ a", "binomial", "is a column"),
        ("yes ~ a", "binomial(link='cauchy')", "logit"),
        ("share ~ a", "poisson", "needs counts"),
        ("three ~ a", "poisson", "holds text"),
        ("two ~ a", "gaussian", 'give family="binomial"'),
        ("none ~ a", "poisson", "same outcome in every row"),
        ("none ~ a", "binomial", "same outcome in every row"),
        ("yes ~ a", "gausian", "Did you mean 'gaussian'"),
    ],
)
def test_refusals(table, formula, family, message):
    table = table.assign(share=table["w"] / 4, three=table["w"].map(" abc".__getitem__), none=0)
    table["two"] = np.where(table["yes"], "yes", "no")
    with pytest.raises(tw.TermwiseError, match=message):
        tw.fit(formula, table, family=family)


def test_prediction_refusals(table):
    model = tw.fit("yes ~ a", table, family="binomial", weights=table["w"])
    with pytest.raises(tw.TermwiseError, match="for least squares"):
        model.predict(table, "prediction")
    with pytest.raises(tw.TermwiseError, match="scale="):
        model.predict(table, scale="logit")


def test_extreme_and_missing_rows_are_predicted(table):
    model = pickle.loads(pickle.dumps(tw.fit("yes ~ a", table, family="binomial")))
    assert model.predict({"a": [-1e6, 1e6, np.nan]}) == approx([0, 1, np.nan], nan_ok=True)


def test_units_and_dependent_columns_change_nothing(table):
    wanted = tw.fit("count ~ poly(a, 3) + b", table, family="poisson")
    other = table.assign(a=1.7e9 + 86400 * table["a"], b=1e-30 * table["b"], c=table["b"], k=5.0)
    model = tw.fit("count ~ poly(a, 3) + b + c + k", other, family="poisson")
    assert (model.df, model.coef["c"], model.coef["k"]) == (5, 0, 0)
    assert model.predict(other) == approx(wanted.predict(table), rel=1e-8)


def test_huge_counts_and_wide_exposures():
    rng = np.random.default_rng(0)
    x, exposure = rng.normal(size=80), 10 ** rng.uniform(0, 11, 80)
    rows = {"x": x, "exposure": exposure, "y": rng.poisson(exposure * np.exp(x - 1))}
    model = tw.fit("y ~ x + offset(log(exposure))", rows, family="poisson")
    assert list(model.coef.values()) == approx([-1, 1], abs=1e-4)
    assert (rows["y"] - model.predict(rows)).sum() == approx(0, abs=1e-13 * rows["y"].sum())


@pytest.mark.parametrize("family", ["binomial", "binomial(link='probit')"])
def test_complete_separation_names_only_its_cause(table, family):
    table["y"] = table["a"] > 0.1
    with pytest.warns(TermwiseWarning, match="Separation by 'a': 120 of 120 rows"):
        model = tw.fit("y ~ b + a + shift", table, family=family)
    assert model.separated == ["a"]
    assert model.deviance > 1 and max(map(abs, model.coef.values())) < 100
    assert "Separation by 'a'" in str(model.summary())


def test_separation_by_two_terms_together(table):
    with pytest.warns(TermwiseWarning, match="Separation by 'a', 'b':"):
        tw.fit("y ~ a + shift + b", table.assign(y=table["a"] > table["b"]), family="binomial")


@pytest.mark.parametrize("family", PEERS)
@pytest.mark.parametrize("level", ["a", "z"])
def test_a_level_without_events_leaves_the_rest_of_the_fit_alone(table, family, level):
    table["g"] = [level] * 6 + ["m", "n"] * 57
    table.loc[:5, "yes"] = 0
    with pytest.warns(TermwiseWarning, match="Separation by 'g': 6 of 120 rows"):
        model = tw.fit("yes ~ a + g", table, family=family)
    rest = tw.fit("yes ~ a + g", table[6:], family=family)
    se = rest.coef_table()["se"][1]
    assert model.coef["a"] == approx(rest.coef["a"], abs=se / 2)  # Firth's shrink it a little
    assert model.coef_table()["se"][1] == approx(se, rel=0.1)
    assert 0.01 < model.predict(table[:6]).mean() < 0.15


def test_separation_converges_though_rows_run_off_at_different_speeds():
    rows = {"x": [0, -1, -1, -50, -700, 0], "y": [1, 0, 0, 0, 0, 1]}
    with pytest.warns(TermwiseWarning, match="Separation by 'x': 4 of 6 rows"):
        found = tw.select("y ~ x", rows, family="poisson", criterion="aic", keep="x")
    assert found.table()["deviance"] == [0]


def test_near_certain_rows_are_not_separation(table):
    table.loc[0, ["a", "yes"]] = 500, 1
    model = tw.fit("yes ~ a", table, family="binomial")
    assert model.predict(table)[0] == 1
    assert model.separated == []
