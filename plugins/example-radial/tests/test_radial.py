import numpy as np
import pytest
from termwise_radial import Radial, RadialCurves

import termwise as tw
from termwise.testing import brute_force, check_offer, parametrize_with_checks

X = np.linspace(0, 6, 61)
BUMPS = {"x": X, "y": 2 + 3 * np.exp(-((X - 1) ** 2) / 8) - np.exp(-((X - 5) ** 2) / 8)}


@parametrize_with_checks([Radial(1), Radial(5, width=0.5)])
def test_the_contract(plugin, check):
    check(plugin)


def test_a_range_of_sizes_finds_the_true_bumps():
    best = tw.select("y ~ rbf(x, range(1, 7))", BUMPS, criterion="bic").best
    assert best.terms == ["rbf(x, 3)"]
    assert list(best.coef.values()) == pytest.approx([2, 3, 0, -1], abs=1e-8)


def test_exact_search_with_interactions():
    formula, cars = "mpg ~ rbf(hp, range(1, 4)) * factor(am) + wt", tw.example("mtcars")
    found = tw.select(formula, cars, criterion="aic", search="exhaustive", per_size=True)
    truth = tw.select(formula, cars, criterion="aic", search=brute_force, per_size=True)
    assert found.optimal
    assert [m.terms for m in found.by_size.values()] == [m.terms for m in truth.by_size.values()]
    assert any(":" in model.formula for model in found.by_size.values())


def test_saved_and_exported_models_predict_alike(tmp_path):
    model = tw.fit("y ~ rbf(x, 3)", BUMPS)
    model.save(tmp_path / "model.json")
    assert tw.load(tmp_path / "model.json").predict({"x": X[:3]}) == pytest.approx(BUMPS["y"][:3])
    exec(model.export("python"), exported := {})
    assert exported["predict"]({"x": X[7]}) == pytest.approx(BUMPS["y"][7])


@pytest.mark.parametrize("term", ["rbf(x, 0)", "rbf(x, 2.5)", "rbf(x, 3, width=0)", "rbf(one, 2)"])
def test_bad_calls_are_refused(term):
    with pytest.raises(tw.TermwiseError, match="rbf"):
        tw.fit(f"y ~ {term}", BUMPS | {"one": np.ones(len(X))})


def test_it_joins_the_automatic_curves():
    check_offer(RadialCurves())
    x = np.linspace(0, 6, 200)
    bumps = np.exp(-0.5 * (x[:, None] - np.arange(0.5, 6)) ** 2) @ [3, -4, 5, -5, 4, -2]
    table = {"x": x, "y": bumps + np.random.default_rng(0).normal(0, 0.01, 200)}
    assert tw.select("y ~ x", table, curves=True).best.terms == ["rbf(x, 6)"]
