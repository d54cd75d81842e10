"""The default criterion finds nothing in awkward noise, and still finds what is there."""

import numpy as np
import pytest
from pytest import approx

import termwise as tw
from termwise.testing import brute_force, make_problem

pytestmark = pytest.mark.filterwarnings("ignore::termwise.TermwiseWarning")

AUTOMATIC = {"curves": True, "interactions": True}
POISSON, BINOMIAL = {"family": "poisson"}, {"family": "binomial"}


def normal(rng, *shape):
    return rng.normal(size=shape)


def class_weights(rng):
    y = 1 * (rng.random(600) < 0.05)
    return normal(rng, 600, 8), y, BINOMIAL | {"weights": np.where(y, 1 / y.mean(), 1.05)}


def clustered(rng):
    g = np.arange(200) // 10
    x = normal(rng, 20, 8)[g] + normal(rng, 200, 8) / 2
    return x, normal(rng, 20)[g] + normal(rng, 200), {"groups": g}


def copied(rng):
    rows = np.repeat(normal(rng, 60, 7), rng.integers(1, 8, 60), axis=0)
    return rows[:, :6], rows[:, 6], {}


def unequal_spread(rng):
    x = rng.lognormal(size=(400, 6))
    return x, normal(rng, 400) * x[:, 0], {}


NOISE = {
    "mostly zero": lambda r: (normal(r, 500, 8), r.negative_binomial(0.02, 0.1, 500), POISSON),
    "large counts": lambda r: (normal(r, 40, 5), r.negative_binomial(2, 0.002, 40), POISSON),
    "survey weights": lambda r: (
        normal(r, 300, 8),
        normal(r, 300),
        {"weights": r.lognormal(size=300)},
    ),
    "class weights": class_weights,
    "groups": lambda r: (normal(r, 200, 12), normal(r, 200), {"groups": np.arange(200) // 5}),
    "clusters": clustered,
    "order": lambda r: (normal(r, 200, 12), normal(r, 200), {"order": np.arange(200)}),
    "random walks": lambda r: (
        normal(r, 200, 8).cumsum(0),
        normal(r, 200).cumsum(),
        {"order": np.arange(200)},
    ),
    "unequal spread": unequal_spread,
    "rare dummies": lambda r: (1.0 * (r.random((300, 30)) < 0.03), r.lognormal(0, 1.5, 300), {}),
    "one outlier": lambda r: (normal(r, 200, 3), np.r_[50, normal(r, 199)], AUTOMATIC),
    "copied rows": copied,
}


@pytest.mark.parametrize("kind", NOISE)
def test_noise_gives_the_empty_model(kind):
    draws = (NOISE[kind](np.random.default_rng(seed)) for seed in range(100, 130))
    sizes = [tw.select(x, y, n_jobs=1, **options).best.size for x, y, options in draws]
    assert sizes.count(0) >= 24


@pytest.mark.parametrize("kind", ["survey weights", "groups", "order", "copied rows"])
def test_a_real_effect_is_found_beside_that_noise(kind):
    draws = (NOISE[kind](np.random.default_rng(seed)) for seed in range(10))
    found = [tw.select(x, y + x[:, 0], **options).best.terms for x, y, options in draws]
    assert all("x0" in terms for terms in found)
    assert found.count(["x0"]) >= 6


def test_a_rare_level_with_a_real_effect_is_found():
    rng = np.random.default_rng(0)
    x = np.column_stack([np.arange(300) < 5, normal(rng, 300, 9)])
    assert tw.select(x, 5 * x[:, 0] + normal(rng, 300)).best.terms == ["x0"]
    assert tw.select(x, rng.poisson(1 + 19 * x[:, 0]), **POISSON).best.terms == ["x0"]


@pytest.mark.parametrize("criterion", ["auto", "aic", "bic"])
def test_a_small_table_of_counts_shows_its_effects(criterion):
    trials = {"family": "binomial(trials='n')", "criterion": criterion}
    arms = {"arm": [0, 1], "s": [100, 500], "n": [1000, 1000]}
    assert tw.select("s ~ arm", arms, **trials).best.terms == ["arm"]
    assert tw.select("s ~ arm", arms | {"s": [300, 305]}, **trials).best.terms == []
    cells = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "s": [100, 300, 300, 500], "n": [1000] * 4}
    assert tw.select("s ~ a + b", cells, **trials).best.terms == ["a", "b"]
    cells["s"] = [900, 100, 100, 900]
    assert tw.select("s ~ a * b", cells, criterion=criterion, **POISSON).best.size == 3


def test_all_or_nothing_cells_are_not_single_cases():
    arms = {"arm": [0, 1], "s": [0, 50], "n": [50, 50]}
    assert tw.select("s ~ arm", arms, family="binomial(trials='n')").best.terms == ["arm"]


def test_a_design_effect_is_the_ratio_of_the_sandwich_to_the_classical_variance():
    x, y, _ = unequal_spread(np.random.default_rng(1))
    table = {f"x{j}": column for j, column in enumerate(x.T)} | {"y": y}
    effects = make_problem("y ~ .", table).context.design_effects()
    centred, squares = (x - x.mean(axis=0)) ** 2, (y - y.mean()) ** 2
    wanted = squares @ centred / centred.sum(axis=0) / squares.mean()
    assert effects.overall == 1 and wanted[0] > 5
    assert effects.by_term[0] == approx(wanted[0], rel=0.01)
    assert (effects.by_term <= 1.01 * wanted).all()


@pytest.mark.parametrize("seed", range(6))
def test_charges_leave_proofs_true(seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(size=(80, 9))
    y = x[:, :4] @ [0.5, 1, 0.3, 0.6] + normal(rng, 80) * x[:, 0]
    pruned, truth = (tw.select(x, y, search=s, n_best=3) for s in ("exhaustive", brute_force))
    assert pruned.optimal
    assert [m.terms for m in pruned.ranked] == [m.terms for m in truth.ranked]


def test_copies_share_a_fold_and_are_named():
    x, y, _ = copied(np.random.default_rng(0))
    assessed = tw.assess(x, y, folds=5, criterion="cv", curves=True)
    assert all(len(set(assessed.fold[y == value])) == 1 for value in y)
    assert assessed.rmse > 0.8 * y.std()
    assert f"{len(y) - 60} of {len(y)} rows are exact copies" in "".join(assessed.notes)


def test_rows_that_repeat_by_chance_are_not_copies():
    rng = np.random.default_rng(0)
    state = rng.integers(0, 50, 3000)
    x = normal(rng, 50, 5)[state]
    y = 1 * (rng.random(3000) < 1 / (1 + np.exp(3 - 0.5 * x[:, 0])))
    found = tw.select(x, y, **BINOMIAL)
    assert (found.best.terms, found.notes) == (["x0"], ())


def test_separation_gives_finite_estimates_that_predict():
    found = tw.select("am ~ .", tw.example("mtcars"), **BINOMIAL)
    assessed = found.assess(folds=5)
    assert assessed.error.loss < assessed.empty.loss
    assert found.best.deviance > 1


@pytest.mark.parametrize("family", ["binomial(trials='n')", "poisson"])
def test_firth_adds_a_half_to_each_cell(family):
    cells = {"g": ["a", "b", "c"], "s": np.array([0, 3, 7]), "n": np.array([8, 9, 10])}
    wanted = (cells["s"] + 0.5) / (1 if family == "poisson" else cells["n"] + 1)
    assert tw.fit("s ~ factor(g)", cells, family=family).predict(cells) == approx(wanted, rel=1e-6)
