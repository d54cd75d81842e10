"""Tests and intervals on fresh rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import termwise as tw


def rows(rng, n=120, sites=0):
    table = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "c"])
    table["g"] = rng.choice(["u", "v", "w"], n)
    table["site"] = sites + np.arange(n) ** 2 // 700
    table["w"] = rng.uniform(0.5, 2, n)
    table["y"] = table.a + 2 * (table.g == "v") + rng.normal(size=n)
    return table


@pytest.fixture
def old_and_new():
    rng = np.random.default_rng(0)
    return rows(rng), rows(rng, sites=1000)


@pytest.mark.parametrize(("errors", "theirs"), [("classical", "nonrobust"), ("robust", "HC3")])
def test_it_equals_statsmodels(old_and_new, errors, theirs):
    old, new = old_and_new
    found = tw.select("y ~ a + b + g", old, weights="w").infer(new, errors=errors)
    peer = smf.wls("y ~ a + g", new, weights=new.w).fit(cov_type=theirs, use_t=True)
    order, table = [0, 3, 1, 2], found.coefficients
    np.testing.assert_allclose(table["estimate"], peer.params.iloc[order])
    np.testing.assert_allclose(table["p"], peer.pvalues.iloc[order], rtol=1e-6)
    np.testing.assert_allclose(table["lower"], peer.conf_int()[0].iloc[order])
    test = peer.f_test(np.eye(4)[1:3])
    assert (found.tests[1]["f"], found.tests[1]["p"]) == pytest.approx((test.fvalue, test.pvalue))


def test_clustered_errors_are_the_jackknife_over_groups(old_and_new):
    old, new = old_and_new
    found = tw.select("y ~ a + g", old, groups="site").infer(new)
    estimates = [list(tw.fit("y ~ a + g", new[new.site != s]).coef.values()) for s in set(new.site)]
    moves = np.array(estimates) - list(found.coef.values())
    assert found.errors == "clustered"
    np.testing.assert_allclose(found.coefficients["se"], np.linalg.norm(moves, axis=0))


def test_a_coefficient_that_rests_on_one_group_has_no_standard_error(old_and_new):
    old, new = old_and_new
    new["g"] = np.where(new.site == 1000, "w", new.g.replace("w", "u"))
    found = tw.select("y ~ a + g", old).infer(new, groups="site")
    assert np.isnan(found.coefficients["se"]).tolist() == [False, False, False, True]


def test_a_logistic_model():
    rng = np.random.default_rng(0)
    old, new = (rows(rng, 1500).assign(y=lambda t: np.where(t.y > 0, "yes", "no")) for _ in "ab")
    search = tw.select("y ~ a + b", old, family="binomial")
    for errors, theirs, slack in (("classical", "nonrobust", 1e-6), ("robust", "HC0", 0.01)):
        peer = sm.Logit(new.y == "yes", sm.add_constant(new.a)).fit(disp=0, cov_type=theirs)
        table = search.infer(new, errors=errors).coefficients
        np.testing.assert_allclose(table["z"], peer.tvalues, rtol=slack)


@pytest.mark.parametrize("errors", ["classical", "robust", "clustered"])
def test_intervals_cover(errors):
    rng, covered, site = np.random.default_rng(0), [], np.arange(240) // 4
    truth = {"Intercept": 0, "x0": 0.5, "x1": 0.2} | {f"x{j}": 0 for j in range(2, 6)}
    for _ in range(200):
        x, noise = rng.normal(size=(240, 6)), rng.normal(size=240)
        if errors == "robust":
            noise *= np.abs(x[:, 0])
        if errors == "clustered":
            x, noise = x + rng.normal(size=(60, 6))[site], noise + rng.normal(size=60)[site]
        groups = site if errors == "clustered" else None
        y = x[:, :2] @ [0.5, 0.2] + noise
        search = tw.select(x, y, criterion="aic", search="forward", holdout=0.6, groups=groups)
        table = search.infer(errors=errors).coefficients
        covered += [row["lower"] <= truth[row["name"]] <= row["upper"] for row in table]
    assert 0.93 < np.mean(covered) < 0.97


def test_the_holdout_is_never_seen(old_and_new):
    table, formula = old_and_new[0], "y ~ ns(a, range(1, 4)) + b + g"
    search = tw.select(formula, table, holdout=0.25)
    held, rest = table.iloc[search.held_out], table.drop(index=search.held_out)
    assert len(held) == 30 and search.best.left_out == {"the holdout": 30}
    assert search.best.coef == pytest.approx(tw.select(formula, rest).best.coef)
    assert search.infer().coef == pytest.approx(tw.fit(search.best.formula, held).coef)
    assert search.infer(held).coef == pytest.approx(search.infer().coef)
    assert np.isnan(search.assess(3).predictions[search.held_out]).all()


def test_the_holdout_takes_whole_groups_or_the_latest_rows(old_and_new):
    table = old_and_new[0]
    held = tw.select("y ~ a", table, holdout=0.3, groups="site").held_out
    assert set(table.site[held]).isdisjoint(table.site.drop(index=held))
    assert tw.select("y ~ a", table, holdout=0.25, order=-table.index).held_out.max() == 29


def test_rows_that_the_search_saw_are_refused(old_and_new):
    old, new = old_and_new
    search = tw.select("y ~ a + b + c + g", old)
    rewritten = old.assign(y=[float(f"{value:.15g}") for value in old.y])
    for seen in (old, old[::-1], old[["y", "g", "a"]][:20], rewritten, pd.concat([new, old[:1]])):
        with pytest.raises(tw.TermwiseError, match="The search saw"):
            search.infer(seen)
    with pytest.raises(tw.TermwiseError, match="groups in 'site'"):
        tw.select("y ~ a", old, groups="site").infer(new.assign(site=old.site))


def test_rows_that_are_equal_by_chance_are_not_refused():
    rng = np.random.default_rng(0)
    for levels in [2, 3, 6, 12] * 5:
        x = rng.integers(levels, size=(200, 2))
        table = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": rng.poisson(1 + 3 * x[:, 0])})
        search = tw.select("y ~ .", table[:100])
        assert search.infer(table[100:]).n == 100
        with pytest.raises(tw.TermwiseError, match="The search saw"):
            search.infer(table[:100])


def test_refusals(old_and_new):
    old, new = old_and_new
    search = tw.select("y ~ a + g", old)
    for call, message in [
        (search.infer, "holdout="),
        (lambda: search.infer(new, errors="clustered"), "groups="),
        (lambda: search.infer(new, errors="robst"), "'robust'"),
        (lambda: search.infer(new[:2]), "more rows"),
        (lambda: search.infer(new.drop(columns="a")), "'a'"),
        (lambda: tw.select("y ~ a", old, holdout=30), "between 0 and 1"),
        (lambda: tw.select("y ~ a", old, weights=old.w).infer(new), "weights="),
    ]:
        with pytest.raises(tw.TermwiseError, match=message):
            call()
