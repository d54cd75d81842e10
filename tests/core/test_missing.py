"""Rows that lack a predictor are kept where losing them would matter."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import termwise as tw


@pytest.fixture
def loans():
    rng = np.random.default_rng(0)
    income, blank = rng.normal(100, 10, 2000), rng.random(2000) < 0.08
    eta = np.where(blank, np.log(4), -0.1 * (income - 100)) - 1
    bad = 1 * (eta > rng.logistic(size=2000))
    table = {"income": np.where(blank, np.nan, income), "junk": rng.normal(size=2000), "bad": bad}
    return pd.DataFrame(table)


def test_risky_rows_are_kept_and_scored(loans):
    best = tw.select("bad ~ .", loans, family="binomial").best
    assert (best.n, best.left_out) == (2000, {})
    assert best.predict(loans).mean() == approx(loans.bad.mean())
    assert tw.fit(best.formula, loans, family="binomial").coef == approx(best.coef)


@pytest.mark.parametrize("term", ["income", "poly(income, 2)", "ns(income, 3)", "log(income)"])
def test_the_mark_is_reported_against_the_terms_mean(loans, term, tmp_path):
    model = tw.fit(f"bad ~ {term} + junk", loans, family="binomial")
    known = loans.dropna()
    blank, given = (model.predict(t, scale="link") for t in (known.assign(income=np.nan), known))
    assert model.coef["missing(income)"] == approx(np.mean(blank - given))
    assert 2 < np.exp(model.coef["missing(income)"]) < 6
    model.save(tmp_path / "model.json")
    assert tw.load(tmp_path / "model.json").coef == model.coef


@pytest.mark.parametrize("share", [0.03, 0.4])
@pytest.mark.parametrize("own", [0, 3])
def test_gaps_in_a_column_that_is_not_chosen_change_nothing(share, own):
    rng = np.random.default_rng(1)
    x, junk, noise = rng.normal(size=(3, 300))
    table = pd.DataFrame({"x": x, "junk": junk, "y": x + np.sin(2 * x) + noise / 3})
    table.loc[rng.random(300) < share, "junk"] = np.nan
    table.loc[: own - 1, "x"] = np.nan
    best, wanted = (tw.select(f"y ~ ns(x, 4){more}", table).best for more in (" + junk", ""))
    assert (best.coef, best.n, len(best.residuals)) == (approx(wanted.coef), 300 - own, 300 - own)


def test_two_blank_cells_make_nothing_certain(loans):
    loans["job"] = np.resize(["a", "b"], 2000)
    loans.loc[loans.index[loans.bad == 1][:2], "job"] = None
    with pytest.warns(tw.TermwiseWarning, match="Firth"):
        model = tw.fit("bad ~ income + job", loans, family="binomial")
    assert model.predict({"income": [125], "job": [None]})[0] < 0.7
