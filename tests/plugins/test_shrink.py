"""`shrink=`: closed forms for a fixed penalty, and what a learned one must achieve."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.interpolate import CubicSpline
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

import termwise as tw
from termwise.testing import make_problem
from termwise.testing.cases import legal_models

pytestmark = pytest.mark.filterwarnings("ignore:Some rows lie outside")

ALL = {"curves": True, "interactions": True, "shrink": True}


def table(seed=0, n=200, noise=1.0):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    rows["g"] = rng.choice(list("pqr"), n)
    mean = np.sin(1.5 * rows.a) + 0.5 * rows.b + 0.5 * rows.b * rows.c + 0.6 * (rows.g == "q")
    return rows.assign(y=mean + noise * rng.normal(size=n)), mean.to_numpy()


@pytest.mark.parametrize(
    ("family", "peer"),
    [
        ("gaussian", Ridge(alpha=7)),
        ("binomial", LogisticRegression(C=1 / 7, tol=1e-12, solver="newton-cholesky")),
        ("poisson", PoissonRegressor(alpha=7 / 80, tol=1e-12, solver="newton-cholesky")),
    ],
)
def test_a_fixed_penalty_is_ridge(family, peer):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(80, 3)) * [1, 5, 0.3] + 2
    z = X[:, 0] - 2 + rng.normal(size=80)
    y = {"gaussian": z, "binomial": 1.0 * (z > 0), "poisson": rng.poisson(np.exp(z / 2))}[family]
    model, peer = tw.fit(X, y, family=family, shrink=7), peer.fit(X, y)
    assert list(model.coef.values()) == approx(np.append(peer.intercept_, peer.coef_), rel=1e-5)


def test_a_penalised_spline_is_the_closed_form():
    rng = np.random.default_rng(2)
    x = np.sort(rng.uniform(0, 3, 60))
    y = np.sin(2 * x) + 0.3 * rng.normal(size=60)
    model = tw.fit("y ~ ns(x, 6)", {"x": x, "y": y}, shrink=0.05)

    spline = CubicSpline(np.quantile(x, np.linspace(0, 1, 7)), np.eye(7), bc_type="natural")
    grid = np.linspace(x[0], x[-1], 200_001)
    bends = spline(grid, 2)
    roughness = bends.T @ bends * (grid[1] - grid[0])
    hat = spline(x) @ np.linalg.solve(spline(x).T @ spline(x) + 0.05 * roughness, spline(x).T)
    assert model.predict({"x": x}) == approx(hat @ y, abs=1e-4)
    assert model.edf == approx(np.trace(hat), rel=1e-3)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_row_order_and_units_have_no_say(family):
    rows = table()[0]
    if family == "binomial":
        rows["y"] = rows.y > 0
    other = rows.sample(frac=1, random_state=0).assign(a=lambda t: 1000 * t.a, b=lambda t: t.b / 50)
    one, two = (tw.select("y ~ .", t, family=family, **ALL).best for t in (rows, other))
    assert one.predict(rows)[other.index] == approx(two.predict(other), abs=1e-4)


def test_it_finds_the_shapes_and_beats_selection_alone():
    (rows, _), (new, mean) = table(n=400), table(1, n=2000)
    shrunk = tw.select("y ~ .", rows, **ALL).best
    line = tw.fit("y ~ .", rows)
    assert any(term.startswith("smooth(a") for term in shrunk.terms)
    assert any("(b" in term and "(c" in term for term in shrunk.terms)
    assert np.std(shrunk.predict(new) - mean) < 0.4 * np.std(line.predict(new) - mean)
    assert shrunk.edf < shrunk.df


def test_noise_costs_little_and_intervals_cover():
    excess, covered = [], []
    for seed in range(8):
        (rows, mean), new = table(seed), table(99, n=500)[0]
        limits = tw.select("y ~ .", rows, **ALL).best.predict(rows, "confidence")
        covered.append(np.mean((limits.lower <= mean) & (mean <= limits.upper)))
        noise = rows.y - mean
        predicted = tw.select("y ~ .", rows.assign(y=noise), **ALL).best.predict(new)
        excess.append(np.sqrt((1 + np.mean(predicted**2)) / (1 + noise.mean() ** 2)))
    assert np.mean(covered) >= 0.9
    assert np.mean(excess) < 1.02


def test_a_rare_level_moves_towards_the_others():
    rng = np.random.default_rng(3)
    g = np.array([*np.repeat(list("abcdefgh"), 20), "rare"])
    y = 0.5 * rng.normal(size=8).repeat(20) + rng.normal(size=160)
    rows = {"g": g, "y": np.append(y, y.mean() + 3)}
    assert 0 < tw.fit("y ~ g", rows, shrink=True).predict(rows)[-1] - y.mean() < 1.5


def test_the_result_is_an_ordinary_model(tmp_path):
    rows = table()[0]
    model = tw.select("y ~ .", rows, **ALL).best
    model.save(tmp_path / "model.json")
    again = tw.load(tmp_path / "model.json")
    assert again.edf == model.edf
    assert "posterior" in str(again.summary())
    assert again.predict(rows, "confidence").upper == approx(
        model.predict(rows, "confidence").upper
    )
    assert len(model.plot()) >= 3


def test_max_size_trades_accuracy_for_brevity():
    rows = table(n=400)[0]
    short, long = (tw.select("y ~ .", rows, max_size=size, **ALL).best for size in (4, None))
    assert short.df <= 5 < long.df
    assert short.deviance > long.deviance


def test_the_gains_add_up_to_what_the_largest_model_explains():
    rows = table(n=400)[0]
    found = tw.select("y ~ a + b + g + b:c + c", rows, shrink=True, per_size=True)
    bought = sum(bar.get_width() for bar in found.plot("gains").patches)
    largest = found.by_size[max(found.by_size)]
    assert bought == approx(100 * (1 - largest.deviance / found.by_size[0].deviance))


def test_the_exact_search_proves_the_brute_force_optimum():
    rows = table()[0]
    found = tw.select("y ~ a + b + c + d + g + b:c", rows, shrink=True, search="exhaustive")
    problem = make_problem("y ~ a + b + c + d + g + b:c", rows, shrink=True)
    assert found.gap == 0
    assert found.best.score == approx(problem.offer(legal_models(problem)).min())
    assert "full shrunk fit" in str(found)


def test_assess_shrinks_in_every_fold():
    rows = table(n=120)[0]
    rows = rows.assign(y=np.random.default_rng(5).normal(size=120))
    found = tw.select("y ~ .", rows, shrink=True)
    assert found.assess().error[0] == approx(rows.y.var(), rel=0.08)


def test_a_criterion_that_holds_rows_out_is_refused():
    with pytest.raises(tw.TermwiseError, match="cannot hold any out"):
        tw.select("y ~ .", table()[0], shrink=True, criterion="cv")


def test_automatic_mode_finds_a_threshold():
    rng = np.random.default_rng(4)
    x = np.repeat(np.arange(1.0, 21), 20)
    rows = {"x": x, "y": np.maximum(x - 12, 0) + 0.2 * rng.normal(size=400)}
    assert tw.select("y ~ x", rows, curves=True).best.terms == ["hinge(x, 12.0, clamp=True)"]


@pytest.mark.parametrize("y", [0.0, 0.1, 3e9])
def test_a_constant_response_gives_the_empty_model(y):
    assert tw.select("y ~ .", table()[0].assign(y=y), **ALL).best.terms == []
