"""Plugins defined here, with no packaging, work with every built-in and in worker processes."""

import math
import os

import numpy as np
import pytest
from attrs import frozen

import termwise as tw
from termwise.contracts import Basis, Criterion, Outcome, Search
from termwise.core.plugins import registry
from termwise.testing import brute_force, legal_models, make_problem
from termwise_criteria import CV


@frozen
class Hinges(Basis):
    knots: int

    def learn(self, x, *, constant_in_model):
        return {"knots": np.quantile(x, np.arange(self.knots) / self.knots).tolist()}

    def columns(self, x, state):
        return np.maximum(x[:, None] - state["knots"], 0)


@frozen
class Strict(Criterion):
    def score(self, fits, context):
        return -2 * fits.loglik + 5 * fits.df

    floor = score


@frozen
class TwoAhead(Search):
    """From the best model, try every two steps."""

    def run(self, problem):
        start = None
        while start != problem.best and problem.spend():
            start = problem.best
            for move in problem.cursor(start).moves(add=True, drop=True):
                onward = problem.cursor(move.subset).moves(add=True, drop=True)
                problem.offer([step.subset for step in onward])
        return Outcome()


def _table():
    rng = np.random.default_rng(0)
    x, z, junk, noise = rng.uniform(1, 9, (4, 120))
    day = np.datetime64("2020-01-01") + rng.integers(0, 700, 120)
    y = 3 * np.maximum(x - np.median(x), 0) + z + 0.2 * noise
    return {"x": x, "z": z, "junk": junk, "g": z > 5, "day": day, "y": y}


TABLE = _table()
TERMS = {
    "hinge": "hinge(z, 1)",
    "smooth": "smooth(z, 3)",
    "bs": "bs(z, range(4, 6))",
    "factor": "factor(g)",
    "fourier": "fourier(z, range(1, 3), 20)",
    "month": "month(day)",
    "ns": "ns(z, range(1, 4))",
    "trend": "trend(z, range(1, 4))",
    "piecewise": "piecewise(z, range(2, 5))",
    "poly": "poly(z, range(1, 4))",
    "weekday": "weekday(day)",
}
MINE = {"basis": "hinges(x, range(1, 4))", "criterion": Strict(), "search": TwoAhead()}


def built_in(kind):
    plugins = registry.installed().plugins()
    names = [p.name for p in plugins if p.kind == kind and p.package.startswith("termwise ")]
    names = [name for name in names if name != "Surv"]  # a response, and no term
    return [TERMS.get(name, f"{name}(z)") for name in names] if kind == "basis" else names


@pytest.fixture(autouse=True)
def own_names(monkeypatch):
    monkeypatch.setattr(registry.installed(), "claims", dict(registry.installed().claims))
    tw.register("hinges", Hinges)


def all_scores(formula, criterion):
    problem = make_problem(formula, TABLE, criterion=criterion)
    models = legal_models(problem)
    names = [tuple(problem.terms[t].name for t in model) for model in models]
    return dict(zip(names, problem.offer(models), strict=True))


@pytest.mark.parametrize("mine", MINE)
def test_a_new_plugin_works_with_every_pair_of_built_ins(mine):
    choices = {kind: [MINE[kind]] if kind == mine else built_in(kind) for kind in MINE}
    assert all(choices.values())
    for basis in choices["basis"]:
        formula = f"y ~ {basis} + junk" + (" + z" if mine == "basis" else " + x")
        for criterion in choices["criterion"]:
            scores = all_scores(formula, criterion)
            for search in choices["search"]:
                found = tw.select(formula, TABLE, criterion=criterion, search=search)
                case, score = (formula, criterion, search), found.best.score
                assert score == pytest.approx(scores[tuple(found.best.terms)]), case
                assert "x" in found.best.variables, case
                if search == "exhaustive":
                    assert found.optimal and score == pytest.approx(min(scores.values())), case


def test_the_three_work_together():
    formula = f"y ~ {MINE['basis']} * z + junk"
    best = tw.select(formula, TABLE, criterion=Strict, search=TwoAhead).best
    assert best.terms == ["hinges(x, 2)", "z"]
    assert best.predict(TABLE) == pytest.approx(tw.fit(best.formula, TABLE).predict(TABLE))


def power(x, exponent=2):
    return x**exponent


def penalty(fits, context, each=2):
    return -2 * fits.loglik + each * (fits.df + 1)


def test_a_function_is_a_basis_with_options_and_alternatives():
    tw.register("power", power)
    tw.register("tanh", np.tanh)
    table = {"x": TABLE["x"], "y": 1 + 2 * TABLE["x"] ** 1.5}
    best = tw.select("y ~ oneof(tanh(x), power(x, oneof(0.5, 1.5, 2)))", table).best
    assert best.coef == pytest.approx({"Intercept": 1, "power(x, 1.5)": 2})
    with pytest.raises(tw.TermwiseError, match="Did you mean 'exponent'"):
        tw.fit("y ~ power(x, exponnent=2)", table)


def test_a_function_that_learns_from_the_rows_is_refused():
    tw.register("scale", lambda x: (x - x.mean()) / x.std())
    with pytest.raises(tw.TermwiseError, match=r"scale\(x\).*depends on the other rows"):
        tw.fit("y ~ scale(x)", TABLE)


def test_a_function_cannot_write_to_the_table():
    tw.register("twice", lambda x: np.multiply(x, 2, out=x))
    table = {"x": np.arange(5.0), "y": np.arange(5.0)}
    assert tw.fit("y ~ twice(x)", table).coef["twice(x)"] == pytest.approx(0.5)
    assert table["x"].tolist() == [0, 1, 2, 3, 4]


def test_functions_and_objects_work_by_name_or_as_they_are():
    tw.register("penalty", penalty, kind="criterion")
    tw.register("cv3", CV(folds=3))
    for given, name, same in [
        (penalty, "penalty", "aic"),
        (f"penalty(each={math.log(120)})", f"penalty(each={math.log(120)})", "bic"),
        ("cv3", "cv3", "cv(folds=3)"),
    ]:
        found, expected = (tw.select("y ~ x + z + junk", TABLE, criterion=c) for c in (given, same))
        assert found.criterion == name
        assert found.best.score == pytest.approx(expected.best.score)


def test_registering_again_replaces_the_name():
    for exponent in (2, 3):
        tw.register("shape", lambda x, exponent=exponent: x**exponent)
    assert tw.fit("y ~ shape(x)", TABLE).rss == pytest.approx(
        tw.fit("y ~ x", {"x": TABLE["x"] ** 3, "y": TABLE["y"]}).rss
    )


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("poly", Hinges), "taken by termwise"),
        (("range", Hinges), "taken by termwise"),
        (("two words", Hinges), "cannot name"),
        (("mine", 3), "Give a function"),
        (("mine", dict), "Give a function"),
        (("mine", Basis), "must define columns"),
        (("mine", power, "criterium"), "Did you mean 'criterion'"),
    ],
)
def test_bad_registrations_are_refused(arguments, said):
    with pytest.raises(tw.TermwiseError, match=said):
        tw.register(*arguments)


def test_a_saved_model_finds_its_basis_again(tmp_path):
    tw.register("power", power)
    model = tw.fit("y ~ hinges(x, 2) + power(z, 0.5)", TABLE)
    model.save(tmp_path / "model.json")
    assert tw.load(tmp_path / "model.json").predict(TABLE) == pytest.approx(model.predict(TABLE))
    del registry.installed().claims["basis", "power"]
    with pytest.raises(tw.TermwiseError, match="power"):
        tw.load(tmp_path / "model.json")


def test_plugins_from_a_notebook_reach_worker_processes(monkeypatch, tmp_path):
    @frozen
    class Local(Basis):  # as in a notebook, a worker cannot import these
        def columns(self, x, state):
            return np.abs(x - 5)

    def search(problem):
        (tmp_path / str(os.getpid())).touch()
        return brute_force(problem)

    monkeypatch.setattr("termwise.studies.parallel.WORTH_PROCESSES", 0)
    tw.register("vee", Local)
    tw.register("root", lambda x: np.sqrt(x))
    options = {
        "criterion": lambda fits, context: -2 * fits.loglik + 4 * fits.df,
        "search": search,
        "keep": "root(z)",
        "folds": 4,
    }
    formula = "y ~ x + vee(x) + root(z) + junk"
    here = tw.assess(formula, TABLE, n_jobs=1, **options)
    there = tw.assess(formula, TABLE, n_jobs=2, **options)
    assert len(list(tmp_path.iterdir())) > 1, "no other process took part"
    assert there.rmse == pytest.approx(here.rmse)
    assert here.rmse < 1
