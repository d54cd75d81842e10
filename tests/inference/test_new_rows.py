"""Predictions at rows that training did not cover."""

import sqlite3
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import termwise as tw


@pytest.mark.filterwarnings("ignore:Some rows lie outside")
def test_nothing_runs_wild_under_a_log_link(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 3)), columns=["a", "b", "c"]).assign(years=2)
    table["y"] = rng.poisson(2 * np.exp(1 + table.a / 2 + table.b / 2 + table.c / 2))
    best = tw.select("y ~ . + offset(log(years))", table, family="poisson", curves=True).best
    far = {"a": [50, -50], "b": [50, 0], "c": [50, 0], "years": [4, 2]}
    predicted = best.predict(far)
    assert predicted[0] == approx(2 * best.predict(table).max())
    assert predicted[1] > 0.5
    assert sum(best.contributions(far).values()) == approx(np.log(predicted))
    best.save(tmp_path / "model.json")
    assert tw.load(tmp_path / "model.json").predict(far) == approx(predicted)
    row = "(SELECT 50 AS a, 50 AS b, 50 AS c, 4 AS years)"
    query = f"SELECT {best.export('sql')}, {best.export('sql', scale='link')} FROM {row}"
    wanted = predicted[0], np.log(predicted[0])
    assert sqlite3.connect(":memory:").execute(query).fetchone() == approx(wanted)


@pytest.mark.parametrize("empty", [("a", "p"), ("a", "r"), ("c", "q")])
def test_an_empty_cell_is_like_an_unseen_level(empty, tmp_path):
    cells = [(g, h) for g in "abc" for h in "pqr" if (g, h) != empty] * 3
    table = pd.DataFrame(cells, columns=["g", "h"]).assign(
        y=np.sqrt(range(24)), x=np.cos(range(24))
    )
    tw.fit("y ~ x + g * h", table).save(tmp_path / "model.json")
    model, row = tw.load(tmp_path / "model.json"), {"g": empty[0], "h": empty[1], "x": 0}
    with pytest.raises(tw.TermwiseError, match=f"g = '{empty[0]}', h = '{empty[1]}'"):
        model.predict([row])
    exec(model.export("python"), module := {})
    with pytest.raises(ValueError, match="combination"):
        module["predict"](row)
    assert list(map(module["predict"], table.to_dict("records"))) == approx(model.predict(table))
    assert np.isfinite(tw.fit("y ~ g + h", table).predict([row])).all()


def test_rows_outside_the_training_range_are_named():
    model = tw.fit("mpg ~ wt + hp", tw.example("mtcars"))
    with pytest.warns(tw.TermwiseWarning, match=r"outside the training range \('hp' in 1 of 2\)"):
        model.predict({"wt": [3, 3], "hp": [100, 900]})
    with warnings.catch_warnings(action="error"):
        model.predict(tw.example("mtcars"))


@pytest.mark.parametrize("folds", [10, "loo"])
def test_a_model_with_no_terms_has_an_auc_of_a_half(folds):
    rng = np.random.default_rng(0)
    table = {"y": 1 * (rng.random(45) < 0.3)}
    assert tw.assess("y ~ 1", table, family="binomial", folds=folds).auc == 0.5


def test_simulated_bias_does_not_climb_with_the_degree():
    found = tw.bias_variance(
        "y ~ poly(x, range(1, 13))",
        truth=lambda x: np.cos(1.5 * np.pi * x),
        x=lambda rng: rng.uniform(size=30),
        noise_sd=0.1,
    )
    assert (np.diff(found.bias2) < 0).all()
    assert found.bias2_at.mean(axis=1) == approx(found.bias2)


def test_studies_in_threads_leave_warnings_on():
    cars, before = tw.example("mtcars"), list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: tw.assess("mpg ~ wt + hp", cars, n_jobs=1), range(8)))
    assert [f for f in warnings.filters if f not in before and f[2] is tw.TermwiseWarning] == []
    with pytest.warns(tw.TermwiseWarning, match="Separation"):
        tw.fit("am ~ wt + hp + qsec", cars, family="binomial")
