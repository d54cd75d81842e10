"""The options of `select`, and its refusals."""

import pickle
import subprocess
import sys
import time
import weakref

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx

import termwise as tw
from termwise.contracts import Outcome
from termwise.core.formula.collector import paused_collector
from termwise_searches import Forward

CARS = tw.example("mtcars")
SEARCHES = ["exhaustive", "forward", "backward", "hybrid", "auto"]


@pytest.mark.parametrize("search", SEARCHES)
def test_keep_max_size_and_n_best(search):
    formula = "mpg ~ poly(hp, range(1, 5)) + wt + qsec + factor(cyl) + drat"
    found = tw.select(formula, CARS, search=search, keep=["hp", "drat"], max_size=4, n_best=3)
    assert len({model.formula for model in found.ranked}) == 3
    assert [m.score for m in found.ranked] == sorted(m.score for m in found.ranked)
    for model in [*found.ranked, *found.by_size.values()]:
        assert {"hp", "drat"} <= set(model.variables)
        assert model.size <= 4
    kept = tw.select(formula, CARS, search=search, keep="poly(hp, degree=4)")
    assert "poly(hp, 4)" in kept.best.terms


@pytest.mark.parametrize("search", SEARCHES)
def test_the_empty_and_the_full_model_can_win(search):
    rng = np.random.default_rng(1)
    x, noise = rng.normal(size=(100, 3)), rng.normal(size=100)
    assert tw.select(x, noise, search=search).best.formula == "y ~ 1"
    assert tw.select(x, x.sum(axis=1) + noise, search=search).best.terms == ["x0", "x1", "x2"]


def test_stepwise_stopping_rules():
    def run(search):
        return tw.select("mpg ~ .", CARS, criterion="rmse", search=search)

    scores = [model.score for model in run("forward").path]
    assert run("forward(target=2.5)").best.score == next(s for s in scores if s <= 2.5)
    small = next(j for j, gain in enumerate(-np.diff(scores)) if gain < 0.2)
    assert run(Forward(min_gain=0.2)).best.score == scores[small]
    assert run("forward(start='drat + vs')").path[0].terms == ["drat", "vs"]


@pytest.mark.parametrize("search", ["hybrid(f_enter=4, f_remove=3.9)", "backward(f_remove=4)"])
def test_f_statistics_decide_the_steps(search):
    def t_squared(names):
        x = sm.add_constant(np.column_stack([CARS[name] for name in names]))
        return sm.OLS(CARS["mpg"], x).fit().tvalues[1:] ** 2

    found = tw.select("mpg ~ .", CARS, search=search)
    terms = found.best.terms
    assert terms == found.path[-1].terms
    assert t_squared(terms).min() > 3.9
    others = set(CARS) - {"mpg", *terms}
    assert max(t_squared([*terms, name])[-1] for name in others) < 4


def test_an_interrupt_returns_the_best_so_far():
    def interrupted(problem):
        problem.offer([problem.find("wt")])
        raise KeyboardInterrupt

    found = tw.select("mpg ~ .", CARS, search=interrupted)
    assert (found.best.terms, found.optimal, found.gap) == (["wt"], False, None)
    assert tw.select("mpg ~ .", CARS, search="forward", time_limit=0).best.terms == []


def test_a_search_gets_its_time_though_setting_up_used_it(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])

    def slow(fits, context):
        clock[0] = 100.0
        return -2 * fits.loglik + 2 * fits.df

    found = tw.select("mpg ~ .", CARS, criterion=slow, search="forward", time_limit=1)
    assert found.best.terms == ["cyl", "hp", "wt"]


def test_ceilings_invert_the_criterion():
    def look(problem):
        score = problem.offer([problem.find("wt + cyl")])[0]
        k = np.arange(11) + 2
        wanted = 32 * np.exp((score - 2 * k) / 32 - 1) / (2 * np.pi)
        assert problem.ceilings() == approx(wanted, rel=1e-7)
        assert (problem.ceilings() >= wanted).all()
        problem.report(wanted * np.exp(-0.5 / 32))
        return Outcome()

    assert tw.select("mpg ~ .", CARS, criterion="aic", search=look).gap == approx(0.5)


def test_a_chosen_model_gives_no_classical_inference():
    best = tw.select("mpg ~ .", CARS).best
    for ask in (best.coef_table, lambda: best.predict(CARS, "confidence")):
        with pytest.raises(tw.TermwiseError, match="infer"):
            ask()
    assert " se " not in best.summary()
    assert " se " in tw.fit(best.formula, CARS).summary()


def test_pickles_and_what_they_hold():
    found = tw.select("mpg ~ poly(hp, range(1, 4)) + factor(cyl)", CARS, criterion="cv")
    for model in (pickle.loads(pickle.dumps(found)).best, pickle.loads(pickle.dumps(found.best))):
        assert (model.predict(CARS) == found.best.predict(CARS)).all()
    assert CARS["mpg"][:4].tobytes() not in pickle.dumps(found.best)


def test_contributions_add_up():
    model = tw.fit("mpg ~ poly(hp, 2) + wt * factor(am)", CARS)
    shares = model.contributions(CARS)
    assert list(shares) == ["Intercept", *model.terms]
    assert sum(shares.values()) == approx(model.predict(CARS))
    assert shares["wt"] == approx(model.coef["wt"] * CARS["wt"])


def test_correlation_between_columns():
    wanted = np.corrcoef([CARS[name] for name in ("wt", "hp", "qsec")])
    assert tw.fit("mpg ~ wt + hp + qsec", CARS).correlation() == approx(wanted)


@pytest.mark.parametrize("collinear", [False, True])
def test_tall_tables_are_reduced_in_chunks(collinear):
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(150_000, 3)) + 1e4, rng.uniform(1, 2, 150_000)
    x[:, 2] = x[:, 0] + 1e-5 * x[:, 2] if collinear else np.sort(x[:, 2])
    y = x[:, 0] - x[:, 1] + rng.normal(size=len(x))
    wanted = sm.WLS(y, sm.add_constant(x - 1e4), w).fit()
    model = tw.select(x, y, weights=w, search="forward", keep="x0 + x1 + x2").best
    assert model.rss == approx(wanted.ssr, rel=1e-10)
    assert list(model.coef.values())[1:] == approx(wanted.params[1:], rel=1e-6)


def spoilt(name, value):
    return CARS | {name: np.r_[CARS[name][:3], value, CARS[name][4:]]}


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (CARS, {"criterion": "aicx"}, "Did you mean 'aic"),
        (CARS, {"search": "forwrd"}, "Did you mean 'forward'"),
        (CARS, {"criterion": "cv(fold=5)"}, "Did you mean 'folds'"),
        (CARS, {"criterion": "cv(folds=1)"}, "2 folds"),
        (CARS, {"max_sise": 3}, "Did you mean 'max_size'"),
        (CARS, {"missing": "dorp"}, "Did you mean 'drop'"),
        (CARS, {"keep": "wtt"}, "Did you mean 'wt'"),
        (CARS, {"weights": "gaer"}, "Did you mean 'gear'"),
        (CARS, {"keep": "wt + hp", "max_size": 1}, "kept terms have 2"),
        (CARS, {"n_best": 0}, "n_best"),
        (CARS, {"weights": [1, 2]}, "weights has 2 values"),
        (CARS, {"criterion": "aic", "one_se": True}, "cv or loo"),
        ({name: x[:0] for name, x in CARS.items()}, {}, "empty"),
        ({}, {}, "empty"),
        (spoilt("hp", np.inf), {}, "'hp' has an infinite value in row 3"),
        (spoilt("mpg", -np.inf), {}, "'mpg' has an infinite value"),
        (spoilt("gear", -1), {"weights": "gear"}, "negative weight in row 3"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(tw.TermwiseError, match=message):
        tw.select("mpg ~ .", data, **options)


def test_heavy_libraries_load_late():
    code = """
import sys, termwise as tw
tw.fit("mpg ~ poly(hp, 2)", tw.example("mtcars")).coef
print(sorted({"numba", "matplotlib", "sklearn", "pandas", "scipy"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize("search", SEARCHES)
def test_a_result_frees_its_arrays_without_the_cycle_collector(search):
    with paused_collector():
        found = tw.select("mpg ~ poly(hp, range(1, 4)) * wt + qsec + cyl", CARS, search=search)
        factor = weakref.ref(found.found.solver.factors.train)
        assert found.best.n == 32
        del found
        assert factor() is None
