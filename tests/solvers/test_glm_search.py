"""Searches outside least squares, against R, refits by hand and brute force."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from attrs import frozen
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.special import gammaln
from sklearn.linear_model import LogisticRegression
from test_reference import follow_step, score_of

import termwise as tw
from draws import Draws, generator
from internals import prepare, solver_of
from reference import cases, dataset
from termwise.contracts import Family
from termwise.core.search.pose import pose
from termwise.errors import PluginError, TermwiseWarning
from termwise.solvers.glm import newton
from termwise.testing import make_problem
from termwise_criteria import CV, Holdout

FAMILIES = ["binomial", "binomial(link='probit')", "poisson"]
separable = pytest.mark.filterwarnings("ignore:Separation by")


@frozen
class Gamma(Family):
    """With the log link."""

    extra_parameters = 1

    def link(self, mean):
        return np.log(mean)

    def mean(self, eta):
        return np.exp(eta)

    def deviance(self, y, eta):
        return 2 * (y * np.exp(-eta) - 1 + eta - np.log(y))

    def derivatives(self, y, eta):
        ratio = y * np.exp(-eta)
        return ratio - 1, ratio

    def loglik(self, deviance, y, weights, trials):
        n = weights.sum()
        shape = n / deviance
        return n * (shape * np.log(shape) - shape - gammaln(shape) - 0.5) - weights @ np.log(y)


@frozen
class InverseGamma(Gamma):
    """With the canonical link, under which a step can leave the valid means."""

    def link(self, mean):
        return 1 / mean

    def mean(self, eta):
        return 1 / eta

    def deviance(self, y, eta):
        return 2 * (y * eta - 1 - np.log(y * eta))

    def derivatives(self, y, eta):
        return 1 / eta - y, eta**-2.0


def simulated(family, n=60, p=5, seed=0, strength=0.7):
    rng = generator(seed)
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    eta = strength * (x[:, 0] - x[:, 1])
    if family == "poisson":
        y = rng.poisson(np.exp(np.minimum(eta, 8)))
    else:
        y = rng.logistic(size=n) < eta
    y[:2] = 0, 1
    return pd.DataFrame(x).add_prefix("x").assign(y=y * 1.0)


def glm_cases(name):
    return cases(name, family="binomial") + cases(name, family="poisson")


@pytest.mark.parametrize("case", glm_cases("step"))
def test_step(case):
    follow_step(case, family=case["family"])


@pytest.mark.parametrize("case", glm_cases("best_terms"))
def test_best_terms(case):
    formula, data = f"{case['response']} ~ {' + '.join(case['terms'])}", dataset(case["data"])
    options = {"family": case["family"], "search": "exhaustive"}
    for criterion in ("aic", "bic"):
        found = tw.select(formula, data, criterion=criterion, n_best=5, **options)
        wanted = case[f"top_{criterion}"]
        assert found.optimal
        assert [m.terms for m in found.ranked] == [m["terms"] for m in wanted]
        assert [m.score for m in found.ranked] == approx([m[criterion] for m in wanted])
        assert getattr(found.best, criterion) == approx(wanted[0][criterion])
    found = tw.select(formula, data, criterion="aic", per_size=True, **options)
    assert {m.df: m.terms for m in found.by_size.values()} == {
        m["rank"]: m["terms"] for m in case["best_by_rank"]
    }


@separable
@settings(max_examples=15)
@given(
    st.sampled_from(FAMILIES),
    st.sampled_from(["aic", "bic"]),
    st.sampled_from([12, 30, 100]),
    st.sampled_from([0, 1, 4]),
    st.booleans(),
    st.data(),
)
def test_exhaustive_equals_brute_force(family, criterion, n, strength, dependent, data):
    rows = simulated(family, n, 5, Draws(data.draw), strength)
    if dependent:
        rows["x4"] = rows["x0"] - rows["x2"]
    subsets = [s for size in range(6) for s in combinations(range(5), size)]
    formulas = [" + ".join(["y ~ 1", *(f"x{j}" for j in s)]) for s in subsets]
    models = [tw.fit(formula, rows, family=family) for formula in formulas]
    found = tw.select("y ~ .", rows, family=family, criterion=criterion, search="exhaustive")
    assert found.optimal
    # A separated model is reported at Firth's estimates, and scored by the likelihood's limit.
    named = {"family": family, "criterion": criterion}
    alone = [
        tw.select("y ~ .", rows, keep=m.terms, max_size=len(m.terms), **named)
        for m in models
        if m.separated
    ]
    limits = iter(one.table()["deviance"][-1] for one in alone)
    deviances = np.array([next(limits) if m.separated else m.deviance for m in models])
    scores = [getattr(m, criterion) - m.deviance for m in models] + deviances
    assert found.best.score == approx(min(scores), rel=1e-8)

    floors = make_problem("y ~ .", rows, family=family).deviance_floors(subsets)
    assert (floors <= deviances).all()
    assert floors == approx(deviances, rel=1e-7, abs=1e-6)


def held_out_by_hand(rows, family, labels):
    x, total = sm.add_constant(rows[["x0", "x1"]]), 0
    for fold in np.unique(labels[labels >= 0]):
        train, test = rows[labels != fold], rows[labels == fold]
        model = sm.GLM(train.y, x.loc[train.index], family, train.x2, freq_weights=train.w)
        mean = model.fit(tol=1e-13).predict(x.loc[test.index], offset=test.x2)
        total += family.deviance(test.y, mean, freq_weights=test.w)
    return total / rows.w[labels >= 0].sum()


@pytest.mark.parametrize("name", ["binomial", "poisson"])
def test_held_out_deviance(name):
    rows = simulated(name, 40).assign(w=np.arange(40) % 3 + 1)
    family, formula = getattr(sm.families, name.title())(), "y ~ x0 + x1 + offset(x2)"
    each = np.arange(40)
    for criterion, train, labels in [
        (CV(each % 4), rows, each % 4),
        ("loo", rows, each),
        (Holdout(test=rows[30:]), rows[:30], np.where(each < 30, -1, 0)),
    ]:
        found = tw.select(
            formula,
            train,
            family=name,
            weights="w",
            weighting="sampling",
            criterion=criterion,
            keep="x0 + x1",
        )
        assert found.best.score == approx(held_out_by_hand(rows, family, labels), rel=1e-7)


@pytest.mark.parametrize("name", ["binomial", "poisson"])
def test_each_fold_has_the_loss_of_its_own_fit(name):
    rows = simulated(name, 600).assign(w=np.arange(600) % 3 + 1)
    family, labels = getattr(sm.families, name.title())(), np.arange(600) // 150
    request = prepare(
        "y ~ x0 + x1 + offset(x2)",
        rows,
        family=name,
        weights="w",
        weighting="sampling",
        criterion=CV(labels),
    )
    wanted = [held_out_by_hand(rows, family, np.where(labels == f, 0, -1)) for f in range(4)]
    assert pose(request).ranking.scorer.solver.fold_errors((0, 1)) == approx(wanted, rel=1e-9)


@separable
def test_a_separated_fit_does_not_leak_into_its_folds():
    """One line parts all the cars, but without any of three of them the fitted line misses it."""
    cars = pd.DataFrame(tw.example("mtcars"))
    request = prepare("am ~ wt + qsec", cars, family="binomial", criterion="loo")
    missed = pose(request).ranking.scorer.solver.fold_errors((0, 1)) > 2 * np.log(2)
    x, wanted = cars[["wt", "qsec"]].to_numpy(), []
    for i in range(32):
        fit = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-10, max_iter=200)
        wanted.append(fit.fit(np.delete(x, i, 0), cars.am.drop(i)).predict(x)[i] != cars.am[i])
    assert missed.tolist() == wanted
    assert sum(wanted) == 3


def test_noise_cannot_win_by_separating_grouped_rows():
    rng = np.random.default_rng(3)
    x = rng.normal(size=(40, 30))
    y = rng.random(40) < 1 / (1 + np.exp(-3 * x[:, 0]))
    best = tw.select(x, y, family="binomial", groups=np.arange(40) % 10).best
    assert not best.separated
    assert best.score > 0.5


def test_a_test_table_keeps_the_training_labels():
    rows = simulated("binomial")
    test = rows[40:][rows.y[40:] == 0]
    wanted = score_of("y ~ x0", rows[:40], Holdout(test=test), family="binomial")
    train, test = (t.assign(y=np.where(t.y, "yes", "no")) for t in (rows[:40], test))
    assert score_of("y ~ x0", train, Holdout(test=test), family="binomial") == approx(wanted)
    with pytest.raises(tw.TermwiseError, match="has 'No'"):
        score_of("y ~ x0", train, Holdout(test=test.assign(y="No")), family="binomial")


def test_folds_are_stratified():
    rows = simulated("binomial", 100).assign(y=np.arange(100) < 10)
    labels = solver_of("y ~ .", rows, family="binomial", criterion="cv").holdout.splits.labels[0]
    assert sorted(labels[:10]) == list(range(10))


@separable
@pytest.mark.parametrize("criterion", ["cv", "loo"])
def test_a_rare_level_does_not_bar_a_strong_factor(criterion):
    y = np.random.default_rng(0).poisson([2] * 15 + [20] * 15 + [5])
    rows = {"g": ["a"] * 15 + ["b"] * 15 + ["rare"], "y": y}
    with pytest.warns(TermwiseWarning, match="row 30"):
        found = tw.select("y ~ g", rows, family="poisson", criterion=criterion, one_se=True)
    assert found.best.terms == ["g"]


@pytest.mark.parametrize("criterion", ["rmse", "cp", "adj_r2", "gcv"])
def test_criteria_for_least_squares_refuse(criterion):
    with pytest.raises(tw.TermwiseError, match="for least squares, and the family is poisson"):
        tw.select("y ~ .", simulated("poisson"), family="poisson", criterion=criterion)


def test_loo_refuses_a_tall_table():
    with pytest.raises(tw.TermwiseError, match="limit is 2,000 rows"):
        tw.select("y ~ .", simulated("poisson", 2001), family="poisson", criterion="loo")


@pytest.mark.parametrize("search", ["forward", "backward", "hybrid", "exhaustive", "auto"])
def test_a_separated_winner_is_announced(search):
    rows = simulated("binomial")
    rows["y"] = rows["x3"] > 0
    with pytest.warns(TermwiseWarning, match="Separation by 'x3'"):
        found = tw.select("y ~ .", rows, family="binomial", search=search)
    assert found.best.terms == found.best.separated == ["x3"]
    assert "Separation by 'x3'" in str(found)


@frozen
class Stuck(Gamma):
    """Its fits break down once a mean passes 10."""

    def derivatives(self, y, eta):
        score, curvature = super().derivatives(y, eta)
        return np.where(eta > np.log(10), np.nan, score), curvature


def test_a_failed_fit_neither_wins_nor_prunes_nor_goes_unnoticed():
    rows = simulated("poisson", p=3)
    rows["y"] = np.exp(rows["x0"].clip(upper=2) + 0.1 * rows["x1"])
    rows.loc[0, "x0"] = 9
    problem = make_problem("y ~ .", rows, family=Stuck(), criterion="aic")
    assert problem.deviance_floors([(0, 1)])[0] == 0
    with pytest.warns(TermwiseWarning, match="did not converge.*smallest has x0"):
        found = tw.select("y ~ .", rows, family=Stuck(), criterion="aic", search="exhaustive")
    assert "x0" not in found.best.terms
    assert not found.optimal
    with pytest.raises(tw.TermwiseError, match="x0 did not converge"):
        tw.fit("y ~ x0", rows, family=Stuck())


def test_running_out_of_steps_is_a_failure(monkeypatch):
    monkeypatch.setattr(newton, "MOST_STEPS", 2)
    with pytest.raises(tw.TermwiseError, match="did not converge"):
        tw.fit("y ~ .", simulated("binomial"), family="binomial")


@pytest.mark.parametrize("method", ["deviance", "loglik"])
@pytest.mark.parametrize("spoil", [np.sum, lambda answer: answer * np.nan, lambda answer: 1 / 0])
def test_a_broken_family_is_named(method, spoil):
    methods = {method: lambda self, *args: spoil(getattr(Gamma, method)(self, *args))}
    with pytest.raises(PluginError, match=rf"family Spoilt .*{method}\(\)"):
        tw.select("mpg ~ wt", tw.example("mtcars"), family=type("Spoilt", (Gamma,), methods))


@pytest.mark.filterwarnings("ignore:The InversePower link")
@pytest.mark.parametrize(("family", "link"), [(Gamma(), "Log"), (InverseGamma(), "InversePower")])
def test_gamma_needs_no_change_to_the_core(family, link):
    cars = pd.DataFrame(tw.example("mtcars"))
    peer_family = sm.families.Gamma(getattr(sm.families.links, link)())
    peer = sm.GLM(cars.mpg, sm.add_constant(cars[["wt", "hp"]]), peer_family)
    peer = peer.fit(tol=1e-14, use_t=True)
    model = tw.fit("mpg ~ wt + hp", cars, family=family)
    table = model.coef_table()
    for name, values in (("estimate", peer.params), ("se", peer.bse), ("p", peer.pvalues)):
        assert table[name] == approx(list(values), rel=1e-6, abs=0)
    # R's AIC takes the dispersion to be deviance / n, and counts it.
    assert model.aic == approx(8 - 2 * peer.model.loglike(peer.params, peer.deviance / 32))
    fit, lower, upper = model.predict(cars, "confidence")
    assert (lower < fit).all() and (fit < upper).all()

    names = ["wt", "hp", "qsec", "drat"]
    subsets = [s for size in range(5) for s in combinations(names, size)]
    models = [tw.fit(" + ".join(["mpg ~ 1", *s]), cars, family=family) for s in subsets]
    best = min(models, key=lambda model: model.aic)
    found = tw.select(cars[names], cars.mpg, family=family, criterion="aic", search="exhaustive")
    assert (found.best.terms, found.best.score, found.optimal) == (
        best.terms,
        approx(best.aic),
        True,
    )
    assert "wt" in tw.select(cars[names], cars.mpg, family=family, criterion="cv").best.terms


def test_curves_and_products():
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, 600))
    rows = {"a": a, "b": b, "c": c, "y": rng.logistic(size=600) < 2 * np.cos(2 * a) + 2 * b * c}
    best = tw.select("y ~ .", rows, family="binomial", curves=True, interactions=True).best
    assert best.terms[0].startswith("ns(a")
    assert [block.variables for block in best.fitted.blocks[3:]] == [("b", "c")]
    again = tw.fit(best.formula, rows, family="binomial")
    assert again.predict(rows) == approx(best.predict(rows), abs=1e-8)


@pytest.mark.filterwarnings("ignore::termwise.TermwiseWarning")
@pytest.mark.parametrize("seed", range(8))
def test_columns_that_span_every_row_have_the_floor_zero(seed):
    rng = np.random.default_rng(seed)
    x, floors = rng.normal(size=(40, 5)), []

    def everything(problem):
        floors.extend(problem.deviance_floors([tuple(range(len(problem.terms)))]))

    options = {"family": "binomial", "curves": True, "interactions": True}
    tw.select(x, rng.random(40) < 0.5, search=everything, **options)
    assert floors == [0]
