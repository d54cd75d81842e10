"""The exact search against brute force, on every kind of problem."""

import numpy as np
import pytest
from attrs import frozen
from hypothesis import given, settings
from hypothesis import strategies as st

import termwise as tw
from draws import drawn, generator
from exact_support import Watched, agree, columns
from termwise.contracts import Criterion, Search
from termwise_searches import Auto, Exhaustive
from termwise_searches.exhaustive import ordering, proof
from termwise_searches.exhaustive.inverse import driver as descend
from termwise_searches.exhaustive.rotations import driver as ascend

pytestmark = pytest.mark.filterwarnings("ignore::termwise.errors.TermwiseWarning")


@frozen
class Tree(Search):
    """Branch and bound even where there are few models, and with no guesses to start from."""

    def run(self, problem):
        return proof.prove(problem, budget=1e30)


@frozen
class Wobbly(Criterion):
    """It has no floor, and does not even rise with the deviance."""

    def score(self, fits, context):
        return np.log(fits.deviance) + 0.1 * np.sin(40 * fits.deviance / context.null_deviance)


@frozen
class Steep(Criterion):
    def score(self, fits, context):
        return context.n * np.log(fits.deviance) + fits.df**1.5

    floor = score


@pytest.fixture(params=["whole", "in pieces"])
def pieces(request, monkeypatch):
    """In pieces, the walks stop every few steps, and hand over nodes of any size."""
    if request.param == "in pieces":
        monkeypatch.setattr(proof, "SLICE", 3000)
        monkeypatch.setattr(ascend, "ENOUGH", 3)
        monkeypatch.setattr(descend, "ENOUGH", 3)
        monkeypatch.setattr(ordering, "WORTH_PREPARING", 2)


def table(seed, n=60):
    rng = generator(seed)
    X, y = columns(seed, n, 6)
    data = dict(zip("abcdef", X.T, strict=True))
    data |= {"g": rng.choice(list("uvw"), n), "h": rng.choice(list("pqrs"), n)}
    data |= {"ab": data["a"] + data["b"], "twin": data["c"], "flat": np.ones(n)}
    data["nested"] = np.where(data["h"] == "p", rng.choice(list("xy"), n), "z")
    data["y"] = y + np.sin(2 * data["a"]) + (data["g"] == "u") * data["b"] + (data["h"] == "q")
    data["event"] = (data["y"] + 3 * rng.logistic(size=n) > 0) * 1
    data["w"] = rng.uniform(0.2, 3, n)
    return data


PIECES = [
    "poly(a, range(1, 5))", "oneof(b, ns(b, 2), ns(b, 3))", "c", "d", "poly(e, 2)", "f", "g", "h",
    "g:b", "c:d", "c:f", "g:h", "a:c", "ab", "twin", "flat", "nested",
]  # fmt: skip
weightings = st.sampled_from([None, "w"])
searches = st.sampled_from([Exhaustive(), Tree()])
goals = st.fixed_dictionaries(
    {
        "per_size": st.booleans(),
        "n_best": st.sampled_from([1, 1, 4]),
        "max_size": st.sampled_from([None, None, 4, 7]),
    }
)
formulas = st.lists(st.sampled_from(PIECES), min_size=6, max_size=9, unique=True)
some = settings(max_examples=settings().max_examples // 2)


@some
@given(
    drawn(columns, st.sampled_from([8, 14, 50]), 10),
    st.sampled_from(["aic", "bic", "rmse"]),
    goals,
    searches,
)
def test_single_columns(pieces, data, criterion, goal, search):
    agree(*data, criterion=criterion, search=search, **goal)


@some
@given(
    drawn(table),
    st.sampled_from(["c + b", "0 + c"]),
    formulas,
    st.sampled_from(["aic", "bic", Steep()]),
    goals,
    searches,
    st.booleans(),
    weightings,
)
def test_factors_alternatives_hierarchy_and_dependencies(
    pieces, data, start, terms, criterion, goal, search, keep, weights
):
    formula = "y ~ " + " + ".join([start, *terms])
    options = {"keep": "c" if keep else (), "weights": weights}
    agree(formula, data, criterion=criterion, search=search, **goal, **options)


@some
@given(
    drawn(table),
    formulas,
    st.sampled_from(["loo", "cv(folds=3)", "cv(folds=5, repeats=2)", "holdout", Wobbly()]),
    goals,
    searches,
    weightings,
)
def test_held_out_rows_and_criteria_without_a_floor(data, terms, criterion, goal, search, weights):
    formula = "y ~ " + " + ".join(terms)
    agree(formula, data, criterion=criterion, search=search, weights=weights, **goal)


@some
@given(drawn(table, 400), formulas, st.sampled_from(["aic", "bic"]), goals)
def test_logistic_models(data, terms, criterion, goal):
    formula = "event ~ " + " + ".join(terms[:7])
    agree(formula, data, criterion=criterion, family="binomial", search=Tree(), **goal)


@pytest.mark.parametrize("criterion", ["loo", "cv(folds=5)"])
def test_held_out_bounds_prune(criterion):
    search = Watched()
    agree(*columns(2, 60, 12), criterion=criterion, search=search)
    assert sum(search.steps) < 2**12 / 4


@pytest.mark.parametrize("keep", ["a", "g:b", ["ns(b, 3)", "h"]])
def test_kept_terms(pieces, keep):
    formula = "y ~ poly(a, range(1, 5)) + oneof(b, ns(b, 3)) + g + g:b + h + c * d + e + f"
    agree(formula, table(1), criterion="bic", keep=keep, per_size=True)


def test_wide_data_with_a_small_max_size(pieces):
    agree(*columns(3, 15, 30), criterion="rmse", per_size=True, max_size=3, n_best=2)


def test_finds_four_columns_among_200_that_forward_misses():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(25, 200))
    X[:, [50, 150]] = X[:, [20, 120]] + 0.1 * rng.normal(size=(25, 2))
    y = X[:, 20] - X[:, 50] + X[:, 120] - X[:, 150] + 0.01 * rng.normal(size=25)
    options = {"criterion": "rmse", "max_size": 4}
    found = tw.select(X, y, search="exhaustive", **options)
    assert found.optimal
    assert list(found.best.terms) == ["x20", "x50", "x120", "x150"]
    assert tw.select(X, y, search="forward", **options).best.rss > 10 * found.best.rss


def test_an_exact_fit_does_not_make_every_larger_model_a_candidate():
    X, _ = columns(0, 100, 32)
    found = tw.select(X, X[:, 3] - X[:, 20], search="exhaustive", criterion="aic", per_size=True)
    assert found.optimal
    assert list(found.best.terms) == ["x3", "x20"]
    assert sorted(found.by_size) == list(range(33))


@pytest.mark.parametrize("criterion", ["rmse", "loo"])
def test_the_smallest_exact_fit_wins_the_tie(monkeypatch, criterion):
    monkeypatch.setattr(proof, "MOST_TIES", 20)
    X, _ = columns(0, 100, 30)
    found = tw.select(X, X[:, 3] - X[:, 20], search=Tree(), criterion=criterion)
    assert found.optimal
    assert list(found.best.terms) == ["x3", "x20"]


def test_refuses_what_could_never_end():
    with pytest.raises(tw.TermwiseError, match=r"fit every model.*hybrid"):
        tw.select(*columns(0, 100, 45), search="exhaustive", criterion=Wobbly(), n_best=3)


def test_auto_proves_small_problems_and_never_refuses():
    agree(*columns(1, 80, 13), criterion="aic", search=Auto())
    agree(*columns(1, 80, 9), criterion=Wobbly(), search=Auto())
    found = tw.select(*columns(0, 100, 45), criterion=Wobbly())
    assert not found.optimal
    assert found.best.terms
