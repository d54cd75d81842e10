"""The studies, against refits by hand and brute force."""

from collections import Counter

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.special import softmax

import termwise as tw
from brute import problems
from termwise_searches import Exhaustive

SEARCHES = st.sampled_from(["exhaustive", "forward", "hybrid"])
some = settings(max_examples=settings().max_examples // 2)


def select(case, rows=slice(None), **options):
    data = {name: column[rows] for name, column in case.data.items()}
    weights = None if case.weights is None else case.weights[rows]
    return tw.select(case.formula, data, weights=weights, **options)


def reads(term, name):
    return name in (["x"] if term.startswith("poly") else term.split(":"))


@some
@given(problems(), SEARCHES, st.sampled_from(["aic", "bic", "loo"]), st.integers(2, 4))
def test_assess_equals_a_search_without_each_fold(case, search, criterion, count):
    labels, options = np.arange(len(case.w)) % count, {"search": search, "criterion": criterion}
    found = select(case, **options).assess(labels)
    errors = np.empty(len(labels))
    for fold in range(count):
        best = select(case, labels != fold, **options).best
        assert found.chosen[fold] == best.formula
        errors[labels == fold] = case.solve(best.terms, labels != fold)[0][labels == fold]
    assert found.predictions == approx(case.data["y"] - errors, abs=1e-7)
    assert found.mse == approx(np.average(errors**2, weights=case.w))
    assert found.empty.loss == approx(case.cv([], labels))


@some
@given(problems(), st.sampled_from([0.7, 0.9]), st.integers(0, 9))
def test_stability_counts_the_winner_of_each_resample(case, share, seed):
    winners, responses = [], []

    def recorded(problem):
        outcome = Exhaustive().run(problem)
        winners.append([problem.terms[t].name for t in problem.best])
        responses.append(problem.context.y)
        return outcome

    options = {"weights": case.weights, "criterion": "aic", "search": recorded}
    found = tw.stability(case.formula, case.data, repeats=4, share=share, seed=seed, **options)
    for terms, y in zip(winners, responses, strict=True):
        rows = np.isin(case.data["y"], y)
        assert rows.sum() == round(share * len(rows))
        assert select(case, rows, criterion="aic", search="exhaustive").best.terms == terms
    assert found.terms == {
        term: sum(term in terms for terms in winners) / 4 for group in case.groups for term in group
    }
    for name, won in found.variables.items():
        assert won == sum(any(reads(term, name) for term in terms) for terms in winners) / 4
    sizes = Counter(case.solve(terms)[1] - 1 for terms in winners)
    assert found.sizes == {size: count / 4 for size, count in sizes.items()}


@some
@given(problems(), st.data())
def test_why_costs_the_gap_to_the_best_model_that_disagrees(case, data):
    def uses(terms):
        return any(reads(term, name) for term in terms)

    offered = [term for group in case.groups for term in group]
    name = data.draw(st.sampled_from([v for v in case.data if any(reads(t, v) for t in offered)]))
    found = select(case, criterion="aic", search="exhaustive")
    why = found.why(name)
    assert why.proved and why.chosen == uses(found.best.terms)
    rival = min(case.aic(terms) for terms in case.models() if uses(terms) != why.chosen)
    assert why.cost == approx(rival - case.aic(found.best.terms), abs=1e-7)
    instead = tw.fit(why.formula, case.data, weights=case.weights)
    assert uses(instead.terms) != why.chosen and instead.aic == approx(rival)


@some
@given(problems(), st.integers(1, 8))
def test_near_ties_are_the_best_models_with_akaike_weights(case, count):
    assume("ab" not in case.formula)  # a + b lets several models be the same fit
    ties = select(case, criterion="aic", search="exhaustive").near_ties(count)
    models = sorted(case.models(), key=case.aic)[:count]
    scores = np.array([case.aic(terms) for terms in models])
    weights = softmax(-scores / 2)
    assert [set(model.terms) for model in ties.models] == [set(terms) for terms in models]
    assert ties.scores == approx(scores) and ties.weights == approx(weights)
    residuals = weights @ [case.solve(terms)[0] for terms in models]
    assert ties.predict(case.data) == approx(case.data["y"] - residuals, abs=1e-7)
    for name, weight in ties.variables.items():
        assert weight == approx(weights @ [any(reads(t, name) for t in m) for m in models])
