"""Every built-in passes the checks, and each check catches a plugin that is broken its way."""

import subprocess
import sys
import threading

import numpy as np
import pytest
from hypothesis import given, settings

from termwise import testing
from termwise.contracts import (
    Basis,
    Criterion,
    Expansion,
    Folds,
    Offer,
    Outcome,
    RefitSolver,
    Search,
    Shape,
    expr,
)
from termwise.core.plugins import registry
from termwise.solvers import Gaussian
from termwise.testing import CheckFailed, strategies
from termwise_families import Poisson

CALLS = {
    "bs": ["bs(6)", "bs(3, degree=1)"],
    "fourier": ["fourier(2, 7)", 'fourier(1, "year")'],
    "hinge": ["hinge(0.5)", "hinge([0.2, 1])"],
    "smooth": ["smooth", "smooth(3)"],
    "ns": ["ns(1)", "ns(4)"],
    "piecewise": ["piecewise(3)", "piecewise(3, degree=1)"],
    "poly": ["poly(1)", "poly(5)"],
    "trend": ["trend(1)", "trend(4)"],
    "binomial": ["binomial", 'binomial(link="probit")'],
}
BUILT_IN = [
    (plugin.kind, call)
    for plugin in registry.installed().plugins()
    if plugin.package.startswith("termwise ") and plugin.kind != "solver"
    if plugin.name not in ("cox", "Surv")  # the checks draw no censored times
    for call in CALLS.get(plugin.name, [plugin.name])
]


@pytest.mark.parametrize(("kind", "call"), BUILT_IN)
def test_built_ins_pass(kind, call):
    getattr(testing, f"check_{kind}")(call)


class Scaled(Basis):
    def learn(self, x, *, constant_in_model):
        return {"top": float(x.max())}

    def columns(self, x, state):
        return x / state["top"]


class Penalised(Criterion):
    def score(self, fits, context):
        return -2 * fits.loglik + 3 * fits.df


class Greedy(Search):
    def run(self, problem):
        cursor = problem.cursor()
        while problem.spend() and (move := cursor.moves(add=True).best()) and move.improves:
            cursor.apply(move)
        return Outcome()


SOUND = {"basis": Scaled, "criterion": Penalised, "search": Greedy, "family": Poisson}


@testing.parametrize_with_checks([Scaled(), Penalised(), Greedy()])
def test_the_plugins_pass_before_they_are_broken(plugin, check):
    check(plugin)


def stash(self, x, *, constant_in_model):
    self.top = x.max()
    return {}


def learning(make):
    return {"learn": lambda self, x, constant_in_model: make(x, constant_in_model)}


def columns(make):
    return {"columns": lambda self, x, state: make(x, state)}


def scoring(make, method="score"):
    return {method: lambda self, fits, context: make(fits, context)}


def looking(look, outcome=None):
    def run(self, problem):
        if problem.spend():
            look(problem)
        return outcome or Outcome()

    return {"run": run}


def wander(rng):
    def look(problem):
        drawn = rng().integers(len(problem.terms), size=30)
        problem.offer(list(filter(problem.legal, [(t,) for t in drawn])))

    return looking(look)


def deaf(problem):
    while True:
        problem.spend()


def proud(self, problem):
    Greedy().run(problem)
    return Outcome(gap=0)


def proud_when_cut_short(self, problem):
    testing.brute_force(problem)
    return Outcome(gap=0)


def false_report(self, problem):
    problem.report(np.full(problem.max_size + 1, np.inf))
    return Greedy().run(problem)


def writing(make):
    return {"expressions": lambda self, x, state: make(x, state)}


STEP = learning(lambda x, c: {"mid": (x.min() + x.max()) / 2}) | columns(lambda x, s: x >= s["mid"])
TWO = columns(lambda x, s: np.column_stack([x, x**2]))
BROKEN = {
    "basis": [
        ("columns_are_finite_and_shaped", "rows, width", columns(lambda x, s: np.array([x, x]))),
        ("columns_are_finite_and_shaped", "NaN", columns(lambda x, s: np.log(x - 5))),
        ("columns_are_finite_and_shaped", "KeyError", columns(lambda x, s: s["low"])),
        ("arguments_are_left_alone", "wrote to x", columns(lambda x, s: x.__imul__(2))),
        ("state_survives_saving", "tolist", learning(lambda x, c: {"top": np.ones(1)})),
        ("state_survives_saving", "keys into text",
         learning(lambda x, c: {1: 2.0}) | columns(lambda x, s: x * s[1])),
        ("state_survives_saving", "none on self",
         {"learn": stash, "columns": lambda self, x, state: x / self.top}),
        ("rows_stand_alone", "order of the rows", columns(lambda x, s: np.cumsum(x))),
        ("nothing_is_relearned", "into learn", columns(lambda x, s: x - x.mean())),
        ("nothing_is_relearned", "into learn", columns(lambda x, s: x / x.max())),
        ("learning_is_repeatable", "another order",
         learning(lambda x, c: {"knot": x[0]}) | columns(lambda x, s: abs(x - s["knot"]))),
        ("centring_keeps_the_fit", "constant_in_model",
         learning(lambda x, c: {"mid": 5 * c}) | columns(lambda x, s: (x - s["mid"]) ** 2)),
        ("hard_values_work_or_are_refused", "constant column",
         learning(lambda x, c: {"top": np.ptp(x)})),
        ("hard_values_work_or_are_refused", "beyond", columns(lambda x, s: np.sqrt(x))),
        ("names_match_the_columns", "name of its own", TWO | {"names": lambda *_: ["a", "a"]}),
        ("names_match_the_columns", "readable", TWO | {"readable": lambda *_: np.eye(2)}),
        ("expressions_match_the_columns", "disagree", {"expressions": lambda self, x, s: [x]}),
        ("expressions_match_the_columns", "at x = 5.5, column 1 is 0 in the first and 1",
         STEP | writing(lambda x, s: [x > s["mid"]])),
        ("expressions_match_the_columns", "disagree",
         writing(lambda x, s: [expr.minimum(x / s["top"], 1)])),
        ("expressions_match_the_columns", "1 columns, not 2", TWO | writing(lambda x, s: [x])),
        ("expressions_match_the_columns", "not an array", writing(lambda x, s: [np.floor(x)])),
        ("expressions_match_the_columns", "x.equals", writing(lambda x, s: [x == 2])),
        ("expressions_match_the_columns", "a list", writing(lambda x, s: x / s["top"])),
        ("expressions_match_the_columns", "domain",
         {"expressions": lambda self, x, s: Expansion([x / s["top"]], domain=x > 5)}),
    ],
    "criterion": [
        ("scores_are_numbers", "np.inf", scoring(lambda f, c: np.sqrt(5 - f.df) * f.deviance)),
        ("scores_are_numbers", "shape", scoring(lambda f, c: f.deviance.sum())),
        ("scores_are_numbers", "floor", scoring(lambda f, c: f.df * np.nan, "floor")),
        ("scores_are_numbers", "return self", {"prepare": lambda *_: None}),
        ("fits_are_left_alone", "wrote", scoring(lambda f, c: f.deviance.__imul__(2))),
        ("scores_stand_alone", "batch", scoring(lambda f, c: f.deviance / f.deviance.max())),
        ("lower_is_better", "negate", scoring(lambda f, c: f.loglik - f.df)),
        ("the_floor_is_a_floor", "rule out",
         scoring(lambda f, c: 4 * f.df - 2 * f.loglik, "floor")),
        ("the_floor_is_a_floor", "rule out",
         scoring(lambda f, c: abs(f.loglik)) | scoring(lambda f, c: abs(f.loglik), "floor")),
        ("the_floor_is_a_floor", "falls", scoring(lambda f, c: f.loglik - 1e9, "floor")),
        ("splits_follow_the_seed", "shuffled",
         {"splits": lambda self, c: Folds(np.random.default_rng().permutation(c.n) % 3)}),
    ],
    "search": [
        ("models_are_legal", "not legal", looking(lambda p: p.offer([(1, 0)]))),
        ("models_are_legal", "alternatives", looking(lambda p: p.offer([range(len(p.terms))]))),
        ("models_are_legal", "flatnonzero", looking(lambda p: p.legal(np.ones(2, dtype=bool)))),
        ("models_are_legal", "list of them", looking(lambda p: p.offer((0,)))),
        ("models_are_legal", "Catch that", looking(lambda p: p.smallest(range(len(p.terms))))),
        ("models_are_legal", "chose", looking(id, Outcome(chosen=()))),
        ("models_are_legal", "return an Outcome", {"run": lambda *_: None}),
        ("models_are_legal", "problem.design", looking(lambda p: p.design)),
        ("the_budget_is_obeyed", "never calls", {"run": lambda *_: Outcome()}),
        ("the_budget_is_obeyed", "no budget left", looking(deaf)),
        ("claims_of_proof_are_true", "missed a model", {"run": proud}),
        ("claims_of_proof_are_true", "cut short", {"run": proud_when_cut_short}),
        ("claims_of_proof_are_true", "missed a model", {"run": false_report}),
        ("the_seed_decides", "one seed differ", wander(np.random.default_rng)),
        ("the_seed_decides", "Every seed", wander(lambda: np.random.default_rng(1))),
    ],
    "family": [
        ("answers_are_shaped_like_eta", "Do not sum", {"deviance": lambda s, y, e: (y - e).sum()}),
        ("arguments_are_left_alone", "wrote", {"mean": lambda s, e: np.exp(e, out=e)}),
        ("the_link_inverts_the_mean", "inverse", {"link": lambda s, m: np.log2(m)}),
        ("the_deviance_is_least_at_y", "saturated",
         {"deviance": lambda s, y, e: 2 * (np.exp(e) - y * e)}),
        ("the_deviance_is_least_at_y", "xlogy",
         {"deviance": lambda s, y, e: 2 * (y * np.log(y) - y * e - y + np.exp(e))}),
        ("derivatives_match_the_deviance", "first",
         {"derivatives": lambda s, y, e: (np.exp(e) - y, np.exp(e))}),
        ("derivatives_match_the_deviance", "second",
         {"derivatives": lambda s, y, e: (y - np.exp(e), np.ones_like(e))}),
        ("the_deviance_is_convex", "local", {"deviance": lambda s, y, e: (y - np.exp(e)) ** 2}),
        ("the_likelihood_follows_the_deviance", "fall", {"loglik": lambda s, d, *_: d / 2}),
        ("the_likelihood_follows_the_deviance", "half", {"loglik": lambda s, d, *_: -d}),
        ("the_expression_matches_the_mean", "disagree", {"expression": lambda s, e: expr.exp(-e)}),
    ],
}  # fmt: skip


def checks_of(kind):
    return {test.__name__: test for test in getattr(testing, kind).CHECKS}


@pytest.mark.parametrize(
    ("kind", "name", "advice", "methods"),
    [(kind, *case) for kind, cases in BROKEN.items() for case in cases],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_plugin_is_caught(kind, name, advice, methods):
    plugin = type("Broken", (SOUND[kind],), methods)()
    with pytest.raises(CheckFailed, match=advice):
        testing.Check(checks_of(kind)[name], {"random": True})(plugin)


@pytest.mark.parametrize("kind", BROKEN)
def test_every_check_has_a_broken_plugin(kind):
    assert {name for name, _, _ in BROKEN[kind]} == set(checks_of(kind))


def test_one_error_names_the_plugin_and_lists_every_fault():
    with pytest.raises(CheckFailed) as failure:
        testing.check_basis(type("Running", (Scaled,), columns(lambda x, s: np.cumsum(x))))
    head, *faults = str(failure.value).splitlines()
    assert head.startswith("Running (")
    assert {"- rows_stand_alone", "- nothing_is_relearned"} <= {f.split(":")[0] for f in faults}


def test_a_plugin_that_cannot_reach_a_worker_is_caught():
    locked = Penalised()
    locked.lock = threading.Lock()
    with pytest.raises(CheckFailed, match="worker process"):
        testing.check_criterion(locked)


def test_refusing_everything_is_no_way_to_pass():
    with pytest.raises(CheckFailed, match="refused every problem"):
        testing.check_search('forward(start="absent")')
    with pytest.raises(CheckFailed, match="as x="):
        testing.check_basis("log(shift=-50)")
    testing.check_basis("log(shift=-50)", x=np.linspace(60, 90, 20))


@pytest.mark.parametrize(
    "methods",
    [
        STEP | writing(lambda x, s: [x >= s["mid"]]),
        columns(lambda x, s: np.column_stack([x, 0 * x])) | writing(lambda x, s: [x, 0]),
        columns(lambda x, s: abs(x)) | writing(lambda x, s: Expansion([x], domain=x >= 0)),
    ],
    ids=["a step", "a number for a column", "a difference outside the domain"],
)
def test_true_expressions_pass(methods):
    testing.check_basis(type("Sound", (Scaled,), methods))


def test_plain_functions_can_be_checked():
    testing.check_basis(np.tanh)
    testing.check_criterion(lambda fits, context: fits.deviance)
    with pytest.raises(CheckFailed, match="other rows"):
        testing.check_basis(lambda x: x - x.mean())


def test_the_checks_need_neither_pytest_nor_hypothesis():
    code = (
        "import sys; sys.modules.update(pytest=None, hypothesis=None)\n"
        "from termwise.testing import check_basis; check_basis('poly(2)')"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@settings(max_examples=25)
@given(strategies.problems())
def test_drawn_problems_can_be_searched(problem):
    Greedy().run(problem)
    assert problem.best in testing.legal_models(problem)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_the_built_in_solvers_pass(family):
    testing.check_solver(family)


class Plain(RefitSolver):
    def coefficients(self, x, y, weights, offset):
        return np.linalg.lstsq(x * weights[:, None] ** 0.5, (y - offset) * weights**0.5)[0]


class Leaky(Plain):
    def measure(self, subsets):
        measures = super().measure(subsets)
        return measures._replace(held_out=measures.deviance)


class Unbounded(Plain):
    has_bounds = True

    def coefficients(self, x, y, weights, offset):
        return super().coefficients(x, y, weights, offset) * (1 if x.shape[1] < 3 else 3)


def fitted_by(solver):
    return type("Custom", (Gaussian,), {"solver": solver, "squared_error": False})()


def test_a_solver_needs_only_to_fit_one_matrix():
    testing.check_solver(fitted_by(Plain))


@pytest.mark.parametrize(("solver", "said"), [(Leaky, "held-out loss"), (Unbounded, "has_bounds")])
def test_a_faulty_solver_is_caught(solver, said):
    with pytest.raises(testing.CheckFailed, match=said):
        testing.check_solver(fitted_by(solver))


def test_a_faulty_offer_is_caught():
    class FirstRow(Offer):
        def shapes(self, name, predictors):
            return [Shape(name, "poly", (2,))] if predictors.numbers(name)[0] > 0.5 else []

    with pytest.raises(testing.CheckFailed, match="rows are reversed"):
        testing.check_offer(FirstRow())
