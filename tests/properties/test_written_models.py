"""A model that is exported or saved predicts as it did."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import termwise as tw
from termwise.testing.strategies import formulas, tables

pytestmark = pytest.mark.filterwarnings("ignore::termwise.TermwiseWarning")

VERSION_2 = Path(__file__).parents[1] / "data" / "saved-2"
SHAPES = [
    "poly({}, 3)",
    "ns({}, 3)",
    "ns({}, 2, clamp=True)",
    "bs({}, 3, degree=2)",
    "piecewise({}, 2, degree=1)",
    "fourier({}, 1, period=5)",
    "exp({}, -0.2)",
    "log({}, shift=30)",
    "center({})",
]


@st.composite
def models(draw):
    """A fitted model, and rows for it: some of its own, and some that are further out."""
    table = draw(tables(rows=(50, 70), columns=(1, 3)))
    formula = draw(formulas(table, shapes=SHAPES)) + draw(st.sampled_from(["", " - 1"]))
    family = draw(st.sampled_from(["gaussian", "poisson", "binomial"]))
    ranks = table["y"].argsort().argsort()
    y = {"gaussian": table["y"], "poisson": ranks // 10, "binomial": ranks // 10 % 2}[family]
    model = tw.fit(formula, table | {"y": y}, family=family)
    own = pd.DataFrame(table).head(8)
    further = own.assign(x0=own["x0"] * draw(st.sampled_from([1, 1.1, 1.5])))
    return model, pd.concat([own, further], ignore_index=True)


SCALES = st.sampled_from(["response", "link"])


@given(models(), SCALES)
def test_exported_python_equals_predict(case, scale):
    model, rows = case
    exec(model.export("python", scale=scale), module := {})
    found = [module["predict"](row) for row in rows.to_dict("records")]
    assert found == approx(model.predict(rows, scale=scale), rel=1e-7, abs=1e-7)


@given(models(), SCALES)
def test_exported_sql_equals_predict(case, scale):
    model, rows = case
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("cases", database, index=False)
        query = f"SELECT {model.export('sql', scale=scale)} FROM cases"
        found = [value for (value,) in database.execute(query)]
    assert found == approx(model.predict(rows, scale=scale), rel=1e-7, abs=1e-7)


@given(models())
def test_a_saved_model_comes_back_the_same(tmp_path, case):
    model, rows = case
    model.save(first := tmp_path / "first.json")
    back = tw.load(first)
    np.testing.assert_array_equal(back.predict(rows), model.predict(rows))
    assert (back.formula, back.coef) == (model.formula, model.coef)
    assert (back.equation(), str(back.summary())) == (model.equation(), str(model.summary()))
    back.save(second := tmp_path / "second.json")
    assert second.read_text() == first.read_text()


@pytest.mark.parametrize("name", ["products", "marked", "logistic", "poisson"])
def test_version_2_files_still_predict(name):
    file = VERSION_2 / f"{name}.json"
    assert json.loads(file.read_text())["version"] == 2
    kept = pd.read_csv(VERSION_2 / "predictions.csv")
    wanted = kept[[name, f"{name} lower", f"{name} upper"]].T
    np.testing.assert_allclose(tw.load(file).predict(kept, "confidence"), wanted, rtol=1e-10)
