"""`stability`, near-ties and `why`."""

from itertools import combinations

import numpy as np
import pytest

import termwise as tw

CARS = tw.example("mtcars")
NAMES = ["hp", "wt", "qsec", "disp", "am"]
FORMULA = f"mpg ~ {' + '.join(NAMES)}"


def spy(seen):
    return lambda problem: seen.append(problem.context)


def every_model():
    subsets = [s for k in range(6) for s in combinations(NAMES, k)]
    return [tw.fit(f"mpg ~ {' + '.join(subset) or 1}", CARS) for subset in subsets]


def test_a_real_shape_always_wins_and_noise_seldom_does():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 200))
    table = {"x": x, "z": z, "y": x**2 + rng.normal(size=200)}
    found = tw.stability("y ~ poly(x, range(1, 4)) + z", table, repeats=40)
    assert found.variables["x"] == 1 and found.variables["z"] < 0.4
    assert next(iter(found.models)) == "y ~ poly(x, 2)" and found.terms["poly(x, 1)"] == 0
    assert sum(found.models.values()) == pytest.approx(1) == sum(found.sizes.values())
    assert found.terms["z"] == pytest.approx(sum(v for k, v in found.models.items() if "z" in k))


def test_the_seed_sets_the_answer_and_the_order_of_rows_does_not():
    backwards = {name: column[::-1] for name, column in CARS.items()}
    one, same, other = (
        tw.stability(FORMULA, table, repeats=15, seed=seed).models
        for table, seed in ((CARS, 0), (backwards, 0), (CARS, 1))
    )
    assert one == same != other


@pytest.mark.parametrize("options", [{"criterion": "cv(3)"}, {"criterion": "loo"}, {"nested": 3}])
def test_copies_of_a_row_cannot_meet_across_inner_folds(options):
    seen = []
    tw.stability(FORMULA, CARS, repeats=3, share=None, search=spy(seen), **options)
    assert seen[0].total_weight == 32 > seen[0].n
    assert all(len(set(context.rows)) == context.n for context in seen)


@pytest.mark.parametrize("share", [0.632, None])
def test_a_small_table_is_not_interpolated_in_a_resample(share):
    found = tw.stability("mpg ~ .", CARS, curves=True, repeats=4, share=share, search="forward")
    assert max(found.sizes) < 8


def test_what_is_drawn():
    seen, groups = [], np.arange(32) // 4
    options = {"repeats": 1, "search": spy(seen), "criterion": "aic"}
    tw.stability(FORMULA, CARS, share=None, **options)
    tw.stability(FORMULA, CARS, share=0.5, **options)
    tw.stability(FORMULA, CARS, groups=groups, **options)
    tw.stability(FORMULA, CARS, order=np.arange(32), **options)
    tw.stability("am ~ wt", CARS, family="binomial", **options)
    rows, half, grouped, timed, _ = (np.bincount(c.rows, minlength=32) for c in seen)
    assert rows.sum() < seen[0].total_weight == 32 and half.sum() == seen[1].total_weight == 16
    assert not np.ptp(grouped.reshape(8, 4), axis=1).any()
    assert not np.ptp(timed[:30].reshape(10, 3), axis=1).any()
    assert np.bincount(seen[-1].y.astype(int)).tolist() == [12, 8]  # of 19 and 13


@pytest.mark.parametrize("options", [{"repeats": 0}, {"share": 1}, {"groups": np.ones(32)}])
def test_refusals(options):
    with pytest.raises(tw.TermwiseError, match=next(iter(options))):
        tw.stability(FORMULA, CARS, criterion="aic", **options)


@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_near_ties_equal_brute_force(criterion):
    models = sorted(every_model(), key=lambda model: getattr(model, criterion))[:6]
    weights = np.exp([-getattr(model, criterion) / 2 for model in models])
    weights /= weights.sum()
    ties = tw.select(FORMULA, CARS, criterion=criterion, search="exhaustive").near_ties(6)
    assert ties.formulas == tuple(m.formula for m in models) and ties.weighted_by == criterion
    np.testing.assert_allclose(ties.weights, weights)
    np.testing.assert_allclose(ties.predict(CARS), weights @ [m.predict(CARS) for m in models])
    assert ties.variables["hp"] == pytest.approx(weights @ ["hp" in m.terms for m in models])


def test_a_held_out_score_gives_no_weights_of_its_own():
    search = tw.select(FORMULA, CARS, criterion="cv")
    assert search.near_ties().weighted_by == "aic"
    ties = search.near_ties(2, by="bic")
    first, second = (tw.fit(formula, CARS).bic for formula in ties.formulas)
    assert ties.weights[0] / ties.weights[1] == pytest.approx(np.exp((second - first) / 2))


@pytest.mark.parametrize("criterion", ["aic", "cp", "ebic", "cv"])
def test_why_equals_the_best_of_all_models_that_disagree(criterion):
    options = {"criterion": criterion, "search": "exhaustive"}
    search = tw.select(FORMULA, CARS, **options)
    ranked = tw.select(FORMULA, CARS, n_best=32, **options).ranked
    for name in NAMES:
        why, chosen = search.why(name), name in search.best.terms
        rival = next(model for model in ranked if (name in model.terms) != chosen)
        assert (why.chosen, why.formula, why.proved) == (chosen, rival.formula, True)
        assert why.cost == pytest.approx(rival.score - search.best.score)


@pytest.mark.parametrize("search", ["exhaustive", "auto", "forward", "backward", "hybrid"])
def test_why_of_shapes_products_and_kept_terms(search):
    found = tw.select(
        "mpg ~ poly(hp, range(1, 3)) * wt + drat",
        CARS,
        criterion="aic",
        search=search,
        keep="drat + wt",
    )
    assert "hp" not in found.why("hp").formula and "wt" not in found.why("wt").formula
    assert "drat" in found.why("wt").formula and found.why("drat").cost < 0
    product = found.why("hp:wt")
    assert product.chosen and ":" not in product.formula and "hp" in product.formula


def test_why_of_a_term_that_the_search_starts_from():
    found = tw.select(FORMULA, CARS, criterion="aic", search='hybrid(start="wt")')
    assert "wt" not in found.why("wt").formula


def test_why_says_when_there_is_no_such_model():
    found = tw.select("mpg ~ wt + factor(carb)", CARS, max_size=2)
    assert found.why("carb").cost == np.inf and "No model with it" in repr(found.why("carb"))
    saturating = tw.select("y ~ factor(x)", {"x": [1, 2, 3], "y": [1, 3, 2]}, criterion="aic")
    assert saturating.why("x").formula is None
    with pytest.raises(tw.TermwiseError, match="'wt'"):
        found.why("wtt")
