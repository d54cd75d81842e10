"""What weights mean: frequencies are repeated rows, and the scale of the others has no say."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from sklearn.ensemble import AdaBoostClassifier

import termwise as tw
from termwise.sklearn import TermwiseClassifier

FREQUENCY = {"weights": "f", "weighting": "frequency"}


def counted(family, discrete):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 4, (120, 3)) if discrete else rng.normal(size=(120, 3))
    eta = 0.6 * x[:, 0] - 0.5
    y = {"gaussian": eta + rng.normal(size=120), "binomial": 1 * (eta > rng.logistic(size=120))}
    y["poisson"] = rng.poisson(np.exp(eta))
    table = pd.DataFrame(x, columns=["a", "b", "c"]).assign(y=y[family]).drop_duplicates()
    table["f"] = rng.integers(0, 9, len(table))
    return table, table.loc[table.index.repeat(table.f)].drop(columns="f")


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("discrete", [True, False])
class TestFrequenciesEqualRepeatedRows:
    @pytest.mark.parametrize("errors", ["auto", "robust"])
    def test_fit(self, family, discrete, errors):
        table, repeated = counted(family, discrete)
        model = tw.fit("y ~ ns(a, 2) + b", table, family=family, errors=errors, **FREQUENCY)
        wanted = tw.fit("y ~ ns(a, 2) + b", repeated, family=family, errors=errors)
        assert (model.n, model.aic, model.bic) == approx((wanted.n, wanted.aic, wanted.bic))
        for column in ("estimate", "se", "p"):
            assert model.coef_table()[column] == approx(wanted.coef_table()[column], rel=1e-5)

    @pytest.mark.parametrize("criterion", ["auto", "bic", "cv(4, repeats=2)", "holdout", "loo"])
    def test_select(self, family, discrete, criterion):
        table, repeated = counted(family, discrete)
        best = tw.select("y ~ .", table, family=family, criterion=criterion, **FREQUENCY).best
        wanted = tw.select("y ~ .", repeated, family=family, criterion=criterion).best
        assert (best.coef, best.score) == (approx(wanted.coef), approx(wanted.score))

    def test_studies(self, family, discrete):
        table, repeated = counted(family, discrete)
        options = {"family": family, "criterion": "aic", "holdout": 0.3}
        found = tw.select("y ~ .", table, **options, **FREQUENCY)
        wanted = tw.select("y ~ .", repeated, **options)
        assert found.assess(4).error[:2] == approx(wanted.assess(4).error[:2])
        assert found.stability(5).models == wanted.stability(5).models
        assert found.infer().coefficients["se"] == approx(wanted.infer().coefficients["se"])


def test_large_frequencies_are_not_written_out():
    cells = {"a": [0, 0, 1, 1], "y": [0, 1, 0, 1], "f": [10**9, 10**9, 10**9, 10**9 + 10**6]}
    best = tw.select("y ~ a", cells, family="binomial", **FREQUENCY).best
    assert (best.terms, best.n) == (["a"], sum(cells["f"]))


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("criterion", ["auto", "aic", "cv"])
@pytest.mark.parametrize("weighting", ["auto", "sampling", "precision"])
def test_the_scale_changes_no_choice(family, criterion, weighting):
    table = counted(family, False)[0].drop(columns="f")
    weights = np.random.default_rng(1).lognormal(0, 0.5, len(table))
    options = {"family": family, "criterion": criterion, "weighting": weighting, "n_best": 8}
    found = [tw.select("y ~ .", table, weights=c * weights, **options) for c in (1, 1e-3, 1e3)]
    rankings = [[model.terms for model in one.ranked] for one in found]
    assert rankings[0] == rankings[1] == rankings[2]
    assert "a" in rankings[0][0]


@pytest.mark.parametrize("weighting", ["sampling", "precision"])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_the_scale_changes_no_standard_error(family, weighting):
    table = counted(family, False)[0]
    small, large = (
        tw.fit("y ~ a", table, family=family, weights=c * table.f, weighting=weighting)
        for c in (1e-3, 1e3)
    )
    assert small.coef_table()["se"] == approx(large.coef_table()["se"])


def test_sampling_weights_get_robust_errors():
    table = counted("gaussian", False)[0].query("f > 0")
    model = tw.fit("y ~ a + b", table, weights="f", weighting="sampling")
    peer = smf.wls("y ~ a + b", table, weights=table.f).fit(cov_type="HC3")
    assert model.coef_table()["se"] == approx(peer.bse.tolist())


def test_whole_weights_on_a_yes_or_no_must_be_explained():
    table = counted("binomial", False)[0]
    with pytest.raises(tw.TermwiseError, match=r'weighting="frequency".*weighting="sampling"'):
        tw.select("y ~ .", table, family="binomial", weights="f")
    with pytest.warns(tw.TermwiseWarning, match="take them for counts"):
        tw.fit("y ~ a", table, family="binomial", weights="f")
    with pytest.raises(tw.TermwiseError, match="whole number"):
        tw.fit("y ~ a", table.assign(f=0.5), **FREQUENCY)


def test_the_classifier_works_inside_adaboost():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 5))
    y = 2 * x[:, 0] + x[:, 1] + rng.normal(size=300) > 0
    assert AdaBoostClassifier(TermwiseClassifier(), n_estimators=3).fit(x, y).score(x, y) > 0.8
