"""The parts of the error, against closed forms and plain loops."""

import numpy as np
import pytest

import termwise as tw
from termwise.studies.bias_variance import refits

X = np.linspace(0, 1, 60)
POLY = "y ~ poly(x, range(1, 7))"


def cosine(x):
    return np.cos(1.5 * np.pi * x)


def uniform(rng):
    return rng.uniform(size=40)


def noisy(n=60):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=n)
    return {"x": x, "y": cosine(x) + 0.2 * rng.normal(size=n)}


@pytest.mark.parametrize("basis", ["poly", "ns", "piecewise"])
def test_with_fixed_x_the_mean_variance_is_sigma_squared_df_over_n(basis):
    found = tw.bias_variance(f"y ~ {basis}(x, range(2, 7))", truth=cosine, x=X, noise_sd=0.3)
    fits = [tw.fit(f"y ~ {label}", {"x": X, "y": cosine(X)}) for label in found.labels]
    np.testing.assert_allclose(found.variance, [0.09 * fit.df / 60 for fit in fits])
    np.testing.assert_allclose(found.variance_at, [0.09 * fit.leverage() for fit in fits])
    np.testing.assert_allclose(found.bias2, [fit.rss / 60 for fit in fits])
    np.testing.assert_allclose(found.test_mse - found.train_mse, 2 * found.variance)


@pytest.mark.parametrize("noise_sd", [0.3, lambda x: 0.1 + x])
def test_simulation_agrees_with_the_closed_form(noise_sd):
    given = {"truth": cosine, "x": X, "noise_sd": noise_sd, "repeats": 3000}
    exact, simulated = (tw.bias_variance(POLY, simulate=s, **given) for s in (False, True))
    assert exact.method == "closed form" and "simulation" in simulated.method
    for part in ("bias2", "variance", "train_mse", "test_mse"):
        np.testing.assert_allclose(getattr(simulated, part), getattr(exact, part), 0.05, 1e-4)
    np.testing.assert_allclose(simulated.variance_at, exact.variance_at, rtol=0.12)
    np.testing.assert_allclose(simulated.curves, exact.curves, atol=1e-10)


def test_the_parts_add_up_to_the_error_on_fresh_rows():
    found = tw.bias_variance(
        "y ~ poly(x, range(1, 4))", truth=cosine, x=uniform, noise_sd=0.3, repeats=1000
    )
    rng, errors = np.random.default_rng(1), np.empty((600, 3))
    for repeat in range(600):
        x = rng.uniform(size=240)
        y = cosine(x) + 0.3 * rng.normal(size=240)
        for degree in (1, 2, 3):
            fit = np.polyval(np.polyfit(x[:40], y[:40], degree), x[40:])
            errors[repeat, degree - 1] = np.mean((fit - y[40:]) ** 2)
    np.testing.assert_allclose(found.bias2 + found.variance + found.noise, errors.mean(0), 0.05)
    np.testing.assert_allclose(found.bias2 + found.variance + found.noise, found.test_mse)


def test_noise_is_not_counted_as_bias():
    known = tw.bias_variance("y ~ x", truth=lambda x: 1 + 2 * x, x=uniform, noise_sd=0.2)
    assert known.bias2[0] < 1e-4 and known.noise[0] == pytest.approx(0.04)
    x = np.linspace(0, 1, 500)
    y = 1 + 2 * x + 0.2 * np.random.default_rng(0).normal(size=500)
    unknown = tw.bias_variance("y ~ x", {"x": x, "y": y})
    assert "bias squared + noise" in repr(unknown) and "noise" not in unknown.table().columns
    assert unknown.bias2[0] == pytest.approx(0.04, rel=0.1) and np.isnan(unknown.noise[0])


def test_the_bootstrap_judges_rows_that_a_fit_did_not_draw():
    """A polynomial through noise looks good only on the rows that it was fitted to."""
    rng = np.random.default_rng(0)
    found = tw.bias_variance(POLY, {"x": X, "y": (y := rng.normal(size=60))})
    assert (found.test_mse > y.var()).all() and (found.train_mse < y.var()).all()
    np.testing.assert_allclose(found.bias2 + found.variance, found.test_mse)


@pytest.mark.parametrize(
    ("formula", "batches"),
    [
        (POLY, True),
        ("y ~ oneof(x, sqrt(x), fourier(x, range(1, 3), period=2))", True),
        ("y ~ 0 + poly(x, range(1, 3)) + offset(sqrt(x))", True),
        ("y ~ ns(x, range(2, 4))", False),
        ("y ~ piecewise(x, 3)", False),
        ("y ~ poly(x, 2, clamp=True)", False),
    ],
)
@pytest.mark.parametrize("source", ["truth", "data", "groups"])
def test_batches_are_used_only_where_they_equal_refitting(formula, batches, source, monkeypatch):
    given = {
        "truth": {"truth": cosine, "x": uniform, "noise_sd": 0.3},
        "data": {"data": noisy(), "weights": 1 + X},
        "groups": {"data": noisy(), "groups": np.arange(60) ** 2 // 200},
    }[source]
    used, batched = [], refits.batched
    monkeypatch.setattr(refits, "batched", lambda *args: used.append(1) or batched(*args))
    fast = tw.bias_variance(formula, repeats=8, **given)
    assert bool(used) == batches
    monkeypatch.setattr(refits, "spans_are_fixed", lambda *args: False)
    slow = tw.bias_variance(formula, repeats=8, **given)
    for part in ("mean_fit", "variance_at", "train_mse", "df", "curves"):
        np.testing.assert_allclose(getattr(fast, part), getattr(slow, part), 1e-6, 1e-9)


def test_x_may_be_one_column_of_a_matrix():
    flat, column = (tw.bias_variance(POLY, truth=cosine, x=x, noise_sd=1) for x in (X, X[:, None]))
    assert np.array_equal(flat.bias2, column.bias2)


def test_more_columns_than_distinct_rows():
    found = tw.bias_variance("y ~ poly(x, range(1, 9))", noisy(10), repeats=10)
    assert np.isfinite(found.test_mse).all() and found.df[-1] < 9


def test_a_basis_from_a_plugin():
    tw.register("ripples", lambda x, count: np.cos(np.pi * np.outer(x, np.arange(1, count + 1))))
    found = tw.bias_variance(
        "y ~ ripples(t, range(1, 5))", truth=lambda t: np.cos(3 * np.pi * t), x=X, noise_sd=0.1
    )
    assert found.bias2[1] > 0.4 and found.bias2[2] < 1e-20 and found.test_mse.argmin() == 2


def test_several_variables_and_a_factor():
    table = {"a": X, "g": np.array(["u", "v"] * 30)}
    found = tw.bias_variance(
        "y ~ poly(a, range(1, 3)) + g",
        truth=lambda t: t["a"] ** 2 + (t["g"] == "v"),
        x=table,
        noise_sd=1,
    )
    assert found.labels == ("poly(a, 1) + g", "poly(a, 2) + g") and found.bias2[1] < 1e-20


def test_the_search_itself_pays_for_choosing():
    given = {"truth": lambda x: 1 + x, "x": X, "noise_sd": 0.3, "repeats": 100, "simulate": True}
    found = tw.bias_variance(POLY, criterion="aic", **given)
    assert found.variance[0] < found.selected.variance[0] < found.variance[-1]
    greedy = tw.bias_variance(POLY, criterion="rmse", **given | {"repeats": 10})
    np.testing.assert_allclose(greedy.selected.variance_at[0], greedy.variance_at[-1])
    assert "chosen by aic" in repr(found)


def test_counts():
    found = tw.bias_variance(
        "y ~ poly(x, range(1, 3))",
        truth=lambda x: np.exp(1 + x),
        x=X,
        respond=lambda rng, mean: rng.poisson(mean),
        family="poisson",
        repeats=100,
    )
    mean, x = np.exp(1 + X), np.column_stack([np.ones(60), X])
    by_delta_method = mean**2 * (x @ np.linalg.inv(x.T * mean @ x) * x).sum(axis=1)
    assert found.noise[0] == pytest.approx(mean.mean(), rel=0.05) and found.bias2[0] < 0.01
    assert found.variance[0] == pytest.approx(by_delta_method.mean(), rel=0.3)


def test_a_yes_or_no_from_data():
    found = tw.bias_variance("low ~ lwt", tw.example("birthwt"), family="binomial", repeats=20)
    brier = tw.assess("low ~ lwt", tw.example("birthwt"), family="binomial", keep="lwt").brier
    assert found.test_mse[0] == pytest.approx(brier, rel=0.05)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"truth": None}, "either a table"),
        ({"x": None}, "give x="),
        ({"noise_sd": None}, "noise_sd="),
        ({"noise_sd": -1}, "zero or more"),
        ({"truth": lambda x: x[:3]}, "each of the 60"),
        ({"x": lambda rng, n: rng.random(n)}, "generator alone"),
        ({"repeats": 1}, "repeats="),
        ({"family": "poisson"}, "respond="),
        ({"curves": True}, "curves="),
        ({"formula": "y ~ a + b"}, "must be a table"),
        ({"formula": "log(y) ~ x"}, "bare name"),
        ({"x": np.zeros(1000), "repeats": 10**6, "simulate": True}, "limit"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(tw.TermwiseError, match=message):
        tw.bias_variance(**{"formula": POLY, "truth": cosine, "x": X, "noise_sd": 1} | changes)
