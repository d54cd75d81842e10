"""What must hold of any problem."""

from itertools import pairwise

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import termwise as tw
from brute import problems
from termwise.contracts import Outcome
from termwise.testing.strategies import normals
from termwise_criteria import CV

SEARCHES = st.sampled_from(["exhaustive", "forward", "backward", "hybrid", "auto"])
CRITERIA = st.sampled_from(["aic", "bic", "cp", "adj_r2", "gcv", "loo", "cv", "holdout", "auto"])


def select(case, **options):
    return tw.select(case.formula, case.data, weights=case.weights, **options)


@given(problems(), st.sampled_from([None, 2, 4]), st.sampled_from([(), ("c",)]))
def test_exhaustive_equals_brute_force(case, max_size, keep):
    allowed = [
        terms
        for terms in case.models()
        if set(keep) <= set(terms) and case.matrix(terms).shape[1] - 1 <= (max_size or 99)
    ]
    options = {"criterion": "aic", "search": "exhaustive", "keep": keep, "max_size": max_size}
    found = select(case, **options)
    assert found.optimal
    assert found.best.score == approx(min(map(case.aic, allowed)), abs=1e-7)
    least = {}
    for terms in allowed:
        size = case.solve(terms)[1] - 1
        least[size] = min(least.get(size, np.inf), case.rss(terms))
    by_size = select(case, per_size=True, **options).by_size
    assert {size: model.rss for size, model in by_size.items()} == approx(least)


@given(problems(), CRITERIA, SEARCHES)
def test_no_search_beats_exhaustive(case, criterion, search):
    best = select(case, criterion=criterion, search="exhaustive").best
    assert select(case, criterion=criterion, search=search).best.score >= best.score - 1e-8


@given(problems())
def test_rss_never_rises_as_terms_are_added(case):
    path = select(case, criterion="rmse", search="forward", per_size=True).path
    assert len(path) > 3
    assert all(after.rss <= before.rss * (1 + 1e-12) for before, after in pairwise(path))


@settings(max_examples=settings().max_examples // 2)
@given(problems(), st.sampled_from(["aic", "cv", "loo"]))
def test_updates_equal_refits(case, kind):
    """Every move of a random walk, swaps and margins included, against a fresh fit."""
    n = len(case.w)
    labels = np.arange(n) % 5 if kind == "cv" else np.arange(n)
    legal = {frozenset(terms) for terms in case.models()}

    def refit(terms):
        return case.aic(terms) if kind == "aic" else case.cv(terms, labels)

    def wander(problem):
        cursor = problem.cursor()
        for _ in range(8):
            moves = cursor.moves(add=True, drop=True, swap=True, margins=True)
            for index in range(len(moves)):
                terms = [problem.terms[t].name for t in moves[index].subset]
                assert frozenset(terms) in legal
                assert moves[index].deviance == approx(case.rss(terms), rel=1e-8)
            move = moves[int(problem.rng.integers(len(moves)))]
            cursor.apply(move)
            wanted = refit([problem.terms[t].name for t in move.subset])
            found = (move.score, cursor.score, problem.offer([move.subset])[0])
            assert found == approx([wanted] * 3, rel=1e-7)
        return Outcome()

    select(case, criterion=CV(labels) if kind == "cv" else kind, search=wander)


@given(problems(), CRITERIA, SEARCHES, st.data(), st.booleans())
def test_order_and_units_do_not_change_the_choice(case, criterion, search, data, tied):
    if tied:
        case.data["y"] = case.data["y"].round()
    rows = data.draw(st.permutations(range(len(case.w))))
    other = {name: case.data[name][rows] for name in data.draw(st.permutations(list(case.data)))}
    for name in ("c", "x", "y"):
        other[name] = (other[name] + 7) * 10.0 ** data.draw(st.integers(-6, 6))
    weights = None if case.weights is None else case.weights[rows]
    options = {"criterion": criterion, "search": search}
    found = tw.select(case.formula, other, weights=weights, **options)
    assert found.best.terms == select(case, **options).best.terms


@given(normals((40, 40), 8), st.permutations("abcdef"), SEARCHES, CRITERIA)
def test_column_order_does_not_change_the_choice(z, order, search, criterion):
    x = pd.DataFrame(z[:, :6] + z[:, [6]], columns=list("abcdef"))
    y = x["a"] - x["b"] + 0.3 * x["c"] + z[:, 7]
    first, second = (
        tw.select(x[list(names)], y, criterion=criterion, search=search).best.terms
        for names in (x.columns, order)
    )
    assert set(first) == set(second)


@given(
    problems(), SEARCHES, st.permutations(["p", "q", "r"]), st.sampled_from(["", " - 1", " - a"])
)
def test_the_formula_reproduces_the_model_under_any_reference_level(case, search, levels, less):
    case.formula += less
    best = select(case, criterion="aic", search=search).best
    recoded = pd.DataFrame(case.data).astype({"g": pd.CategoricalDtype(levels)})
    again = tw.fit(best.formula, recoded, weights=case.weights)
    assert (again.terms, again.df) == (best.terms, best.df)
    assert again.aic == approx(best.score)
    assert again.predict(recoded) == approx(best.predict(case.data), abs=1e-8)
