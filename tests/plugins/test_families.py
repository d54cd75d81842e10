"""The families for costs and overdispersed counts, against R, statsmodels and brute force."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import nbinom

import termwise as tw
from support.reference import cases, dataset
from termwise.contracts import RefitSolver
from termwise.core.plugins import registry
from termwise.solvers import Gaussian
from termwise.testing import brute_force, check_family
from termwise_criteria import Holdout
from termwise_families import Gamma, NegativeBinomial

DRAWS = {
    "gamma": lambda rng, mean: rng.gamma(2, mean / 2),
    "gaussian(link='log')": lambda rng, mean: rng.normal(mean, 1),
    "quasipoisson": lambda rng, mean: 2.0 * rng.poisson(mean / 2),
    "negative_binomial": lambda rng, mean: rng.poisson(rng.gamma(2, mean / 2)),
    "negative_binomial(theta=2)": lambda rng, mean: rng.poisson(rng.gamma(2, mean / 2)),
    "tweedie(power=1.4)": lambda rng, mean: rng.gamma(rng.poisson(mean / 2), 2),
    "binomial(link='cloglog')": lambda rng, mean: rng.random(len(mean)) < -np.expm1(-mean / 4),
}


def simulated(family, seed=0, n=120):
    rng = np.random.default_rng(seed)
    table = {name: rng.normal(size=n) for name in "abc"} | {"g": rng.choice(list("uvw"), n)}
    mean = np.exp(1 + 0.6 * table["a"] + 0.15 * table["b"])
    return table | {"y": DRAWS[family](rng, mean).astype(float)}


@pytest.mark.parametrize("family", DRAWS)
def test_the_contract_holds(family):
    check_family(family)


@pytest.mark.parametrize("case", cases("families"))
def test_fits_equal_r(case):
    options = {"family": case["family"], "weights": case["weights"], "errors": "classical"}
    model = tw.fit(case["formula"], dataset(case["data"]), **options)
    assert list(model.coef.values()) == approx(case["coef"], rel=1e-6)
    assert [row["se"] for row in model.coef_table()] == approx(case["se"], rel=1e-6)
    assert model.deviance == approx(case["deviance"], rel=1e-6)
    assert model.fitted.null_deviance == approx(case["null_deviance"], rel=1e-6)
    if case["loglik"] is None:
        assert np.isnan(model.aic)
        assert "AIC" not in str(model.summary())
    else:
        assert (model.loglik, model.aic) == approx((case["loglik"], case["aic"]), rel=1e-8)
    if "theta" in case:
        assert model.fitted.family.theta == approx(case["theta"], rel=1e-6)


@pytest.mark.parametrize(
    ("name", "formula", "power", "weights"),
    [
        ("medexp", "med ~ lc + ndisease + age", 1.7, None),
        ("affairs", "affairs ~ age + rating", 1.3, None),
        ("epil", "y ~ lbase + lage", 1.5, "period"),
    ],
)
def test_tweedie_equals_statsmodels(name, formula, power, weights):
    table = dataset(name)
    model = tw.fit(formula, table, family=f"tweedie({power})", weights=weights)
    family = sm.families.Tweedie(var_power=power)
    peer = smf.glm(formula, table, family=family, var_weights=weights and table[weights])
    peer = peer.fit(tol=1e-12, tol_criterion="params")
    assert list(model.coef.values()) == approx(list(peer.params), rel=1e-6)
    assert [row["se"] for row in model.coef_table()] == approx(list(peer.bse), rel=1e-6)
    assert (model.deviance, model.loglik) == approx((peer.deviance, peer.llf), rel=1e-6)


def test_a_rate_with_its_exposure_is_a_count_with_an_offset():
    table = dataset("insurance").eval("rate = Claims / Holders")
    rate = tw.fit("rate ~ Group + Age", table, family="poisson", weights="Holders")
    count = tw.fit("Claims ~ Group + Age + offset(log(Holders))", table, family="poisson")
    for one, other in zip(rate.coef_table(), count.coef_table(), strict=True):
        assert one == approx(other)
    assert rate.loglik == approx(count.loglik)
    by_rate = tw.select("rate ~ Group * Age", table, family="poisson", weights="Holders")
    by_count = tw.select("Claims ~ Group * Age + offset(log(Holders))", table, family="poisson")
    assert by_rate.best.score == approx(by_count.best.score)


@pytest.mark.parametrize("family", DRAWS)
@settings(max_examples=3, deadline=None)
@given(seed=st.integers(0, 1000), criterion=st.sampled_from(["auto", "guarded_bic(0)", "cv(3)"]))
def test_exhaustive_equals_brute_force(family, seed, criterion):
    table, options = simulated(family, seed, 60), {"family": family, "criterion": criterion}
    exact, truth = (
        tw.select("y ~ .", table, search=search, **options)
        for search in ("exhaustive", brute_force)
    )
    assert exact.optimal
    assert exact.best.score == approx(truth.best.score)


def test_each_model_of_a_search_has_its_own_theta():
    table, options = dataset("quine"), {"family": "negative_binomial"}
    found = tw.select("Days ~ .", table, criterion="aic", per_size=True, **options)
    for model in found.by_size.values():
        assert model.score == approx(tw.fit(model.formula, table, **options).aic, rel=1e-9)


def test_held_out_losses_at_different_thetas_compare_as_likelihoods():
    train, test = (simulated("negative_binomial", seed) for seed in (1, 2))
    options = {"family": "negative_binomial", "per_size": True}
    found = tw.select("y ~ a + b", train, criterion=Holdout(test=test), **options)
    gaps = []
    for model in found.by_size.values():
        theta = model.fitted.family.theta
        loglik = nbinom.logpmf(test["y"], theta, theta / (theta + model.predict(test)))
        gaps.append(model.score + 2 * loglik.mean())
    assert gaps == approx([gaps[0]] * 3)


def test_counts_with_no_excess_spread_get_the_poisson_fit():
    table = {"x": np.arange(40.0), "y": 3 + np.arange(40) // 10}
    model, poisson = (tw.fit("y ~ x", table, family=f) for f in (NegativeBinomial(), "poisson"))
    assert model.coef == approx(poisson.coef, rel=1e-5)


@pytest.mark.parametrize("family", ["gamma", "tweedie", "quasipoisson", "gaussian(link='log')"])
def test_the_units_of_the_response_have_no_say(family):
    table = simulated("gamma")
    if family != "gamma":
        table["y"][table["g"] == "w"] = 0  # so that the estimates are Firth's
    with tw.errors.without_warnings():
        slopes = [
            list(
                tw.fit("y ~ a + g", table | {"y": table["y"] * unit}, family=family).coef.values()
            )[1:]
            for unit in (1, 1e-9, 1e9)
        ]
    assert slopes[1:] == [approx(slopes[0], rel=1e-4)] * 2


@pytest.mark.parametrize(
    ("family", "name", "response"),
    [
        ("gamma", "costs", "med"),
        ("tweedie", "medexp", "med"),
        ("quasipoisson", "nmes", "visits"),
        ("negative_binomial", "nmes", "visits"),
    ],
)
def test_noise_beside_a_skewed_response_is_left_out(family, name, response):
    rng, values = np.random.default_rng(0), dataset(name)[response].to_numpy()
    chosen = [
        tw.select(rng.normal(size=(500, 8)), rng.choice(values, 500, replace=False), family=family)
        for _ in range(10)
    ]
    assert sum(not found.best.terms for found in chosen) >= 8


@pytest.mark.parametrize("family", DRAWS)
def test_a_model_is_shrunk_assessed_saved_and_exported(family, tmp_path):
    table = simulated(family)
    assert "a" in tw.select("y ~ a + c", table, family=family, shrink=True).best.variables
    assessed = tw.assess("y ~ a + c", table, family=family, folds=3)
    assert assessed.error.loss < assessed.empty.loss
    model = tw.fit("y ~ a + g", table, family=family)
    model.save(tmp_path / "model.json")
    loaded = tw.load(tmp_path / "model.json")
    assert (loaded.family, loaded.equation()) == (model.family, model.equation())
    assert loaded.predict(table, "confidence").upper == approx(
        model.predict(table, "confidence").upper
    )


@pytest.mark.parametrize(
    ("family", "value", "remedy"),
    [
        ("gamma", 0, "tweedie"),
        ("tweedie", -1, "negative ones"),
        ("quasipoisson", -1, "negative ones"),
        ("negative_binomial", 1.5, "offset"),
        ("poisson", 1.5, "exposure as weights"),
        ("binomial", 2, "trials"),
    ],
)
def test_a_response_out_of_range_is_named_by_its_row(family, value, remedy):
    table = {"x": [1, 2, 3, 4, 5], "y": [1, np.nan, 1, value, 1]}
    with pytest.raises(tw.TermwiseError, match=f"{remedy}.* Row 3 .* has {value}"):
        tw.fit("y ~ x", table, family=family)


@pytest.mark.parametrize("family", ["quasipoisson", "tweedie"])
def test_aic_is_refused_for_a_quasi_likelihood(family):
    with pytest.raises(tw.TermwiseError, match="aic compares likelihoods"):
        tw.select("y ~ a", simulated("gamma"), family=family, criterion="aic")


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_a_lacking_family_is_no_misspelling(family):
    with pytest.raises(tw.TermwiseError, match="is lacking") as refusal:
        tw.fit("y ~ a", simulated("gamma"), family=family)
    assert "Did you mean" not in str(refusal.value)


def test_a_users_own_gamma_keeps_its_name(monkeypatch):
    monkeypatch.setattr(registry, "_installed", None)
    own = type("Own", (Gamma,), {})
    tw.register("gamma", own)
    assert type(registry.resolve("family", "gamma")) is own
    packaged = registry.Registry()
    for cls, package in ((Gamma, "termwise 1"), (own, "termwise-gamma 1")):
        packaged._add(registry.Plugin("family", "gamma", cls, package))
    assert (packaged.find("family", "gamma").cls, packaged.faults) == (own, [])


def test_a_family_with_no_standard_errors_says_so():
    class Lstsq(RefitSolver):
        def coefficients(self, x, y, weights, offset):
            return np.linalg.lstsq(x, y)[0]

    members = {"solver": Lstsq, "squared_error": False, "statistic": "median"}
    family, table = type("Plain", (Gaussian,), members)(), simulated("gamma")
    model = tw.fit("y ~ a", table, family=family)
    assert model.equation().startswith("median(y) = ")
    assert "median" in model.export("latex")
    with pytest.raises(tw.TermwiseError, match="no standard errors"):
        model.predict(table, "confidence")
    with pytest.raises(tw.TermwiseError, match="no standard errors"):
        tw.select("y ~ a", table, family=family, holdout=0.4).infer()
