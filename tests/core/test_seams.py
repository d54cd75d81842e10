"""The core needs only the plugins that it is asked to use, and shows them only their contracts."""

import sys
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import termwise as tw
from termwise.contracts import Offer, Problem, RefitSolver, Shape
from termwise.core.plugins import registry
from termwise.solvers import Gaussian
from termwise.testing import check_search, make_problem

CARS = tw.example("mtcars")


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_installed", None)


@pytest.mark.parametrize("off", ["criteria", "searches", "criteria,searches,families,auto"])
def test_fit_needs_no_criterion_or_search(off, monkeypatch):
    monkeypatch.setenv("TERMWISE_DISABLE", off)
    assert tw.fit("mpg ~ wt", CARS).coef["wt"] == approx(-5.344472)


def test_the_problem_shows_only_its_contract():
    shown = {name for name in dir(make_problem("mpg ~ .", CARS)) if not name.startswith("_")}
    assert shown == {name for name in dir(Problem) if not name.startswith("_")}


def test_why_gives_a_search_no_special_terms(tmp_path):
    def each_with_its_margins(problem):
        problem.spend()
        margins = [[need[0] for need in term.needs] for term in problem.terms]
        with_each = [problem.smallest([t, *margins[t]]) for t in range(len(margins))]
        problem.offer(list(filter(problem.legal, with_each)))

    check_search(each_with_its_margins)
    found = tw.select("mpg ~ wt * hp + qsec", CARS, search=each_with_its_margins)
    assert found.why("wt").formula == "mpg ~ hp"
    found.report(tmp_path / "report.html")


def test_why_scores_as_the_search_did():
    found = tw.select("mpg ~ .", CARS)
    why, problem = found.why("wt"), make_problem("mpg ~ .", CARS)
    assert problem.offer([problem.find(why.formula)])[0] == approx(found.best.score + why.cost)


@pytest.mark.parametrize("search", ["auto", "backward", "hybrid", "exhaustive"])
def test_a_criterion_sees_terms_and_coefficients(search):
    def no_negative_slope(fits, context):
        wrong = [(context.coefficients(subset)[1:] < 0).any() for subset in fits.subsets()]
        return -2 * fits.loglik + 2 * fits.edf + 1000 * np.array(wrong, dtype=float)

    found = tw.select("mpg ~ wt + drat + qsec", CARS, criterion=no_negative_slope, search=search)
    assert found.best.terms == ["drat", "qsec"]


def test_criteria_charge_for_the_effective_df():
    class Halved(RefitSolver):
        def coefficients(self, x, y, weights, offset):
            return np.linalg.lstsq(x, y)[0]

        def solve(self, subset):
            return super().solve(subset)._replace(edf=1 + len(subset) / 2)

        def measure(self, subsets):
            measures = super().measure(subsets)
            return measures._replace(edf=(1 + measures.df) / 2)

    family = type("Shrunk", (Gaussian,), {"solver": Halved})()
    found = tw.select("mpg ~ wt + hp", CARS, family=family, criterion="aic", search="exhaustive")
    assert (found.best.df, found.best.edf, found.optimal) == (3, 2, True)
    assert found.best.score == approx(found.best.aic) == tw.fit("mpg ~ wt + hp", CARS).aic - 2


def test_an_offer_joins_the_automatic_curves():
    class Decay(Offer):
        def shapes(self, name, predictors):
            return [Shape(name, "exp", (-3,))]

    tw.register("decay", Decay)
    x = np.linspace(0, 3, 80)
    table = {"x": x, "y": np.exp(-3 * x) + np.random.default_rng(0).normal(0, 0.01, 80)}
    assert tw.select("y ~ x", table, curves=True).best.terms == ["exp(x, -3)"]


def test_a_second_claim_stops_neither_automatic_mode_nor_assess(tmp_path, monkeypatch):
    (tmp_path / "rival.py").write_text(
        "from termwise.contracts import hookimpl\n"
        "from termwise_bases import Log\n"
        "from termwise_criteria import AIC\n"
        "termwise_bases = hookimpl(lambda: {'poly': Log})\n"
        "termwise_criteria = hookimpl(lambda: {'cv': AIC})\n"
    )
    (info := tmp_path / "rival-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: rival\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[termwise]\nrival = rival\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "rival", raising=False)
    with pytest.warns(tw.TermwiseWarning, match="of rival 1 was passed over"):
        assessed = tw.assess("mpg ~ hp", CARS, curves=True, folds=3)
    assert assessed.skill > 0.5


def test_the_core_stays_small():
    package = Path(tw.__file__).parent
    lines = sum(len(file.read_text().splitlines()) for file in (package / "core").rglob("*.py"))
    assert lines <= 4500
    assert len(list(package.glob("*.py"))) <= 10
