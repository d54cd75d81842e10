"""Every kind of table gives the same result, and is left as it was."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx

import termwise as tw

rng = np.random.default_rng(0)
N = 60
PLAIN = {
    "small int": [None, *rng.integers(-120, 120, N - 1).tolist()],
    "f/32": rng.normal(size=N).astype("float32").tolist(),
    "flag": [True, None, *(rng.random(N - 2) < 0.5).tolist()],
    "kind": ["None", "b", None, *rng.choice(["b", "a", "None"], N - 3).tolist()],
    "day": [None, *(dt.date(2020, 1, 1) + dt.timedelta(7 * j) for j in range(N - 1))],
    "y": rng.normal(size=N).tolist(),
}
FORMULA = "y ~ . + `small int`:`f/32` + fourier(day, 1, period='year')"


def tables():
    frame = pd.DataFrame(PLAIN, index=rng.integers(0, 5, N))
    typed = {"small int": "Int8", "f/32": "float32", "flag": "boolean", "kind": "category"}
    narrow = {"small int": pl.Int8, "f/32": pl.Float32, "kind": pl.Categorical}
    polars = pl.DataFrame(PLAIN).cast(narrow)
    zoned = pd.to_datetime(frame["day"]).dt.tz_localize("Asia/Tokyo")
    return {
        "pandas objects": frame,
        "pandas typed": frame.astype(typed).assign(day=pd.to_datetime(frame["day"])),
        "pandas nullable": frame.convert_dtypes().assign(day=zoned),
        "pandas on arrow": pa.table(PLAIN).to_pandas(types_mapper=pd.ArrowDtype),
        "polars": pl.DataFrame(PLAIN),
        "polars typed": polars,
        "arrow": pa.table(PLAIN),
        "arrow typed": polars.to_arrow(),
        "records": frame.to_dict("records"),
        "dict of series": dict(frame.items()),
        "decimals": PLAIN | {"f/32": [Decimal(v) for v in PLAIN["f/32"]]},
    }


@pytest.mark.parametrize(("name", "table"), list(tables().items()), ids=list(tables()))
def test_same_result(name, table):
    before = repr(table)
    wanted, model = tw.fit(FORMULA, PLAIN), tw.fit(FORMULA, table)
    assert model.n == N - 3
    assert model.coef == approx(wanted.coef, rel=1e-9)
    assert wanted.predict(table) == approx(wanted.predict(PLAIN), nan_ok=True)
    assert repr(table) == before


def test_arrays_and_frames_as_x_and_y():
    x = rng.integers(-100, 100, size=(30, 3)).astype("int8")
    y = 3.0 * x[:, 1] * 1.0 + 1
    x.flags.writeable = y.flags.writeable = False
    for given in (x, x.tolist(), np.asfortranarray(x, dtype="float32")):
        best = tw.select(given, y[:, None]).best
        assert best.coef == approx({"Intercept": 1, "x1": 3})
        assert best.predict(given) == approx(y)
    assert tw.select(pd.DataFrame(x), pd.Series(y, name="z")).best.formula == "z ~ `1`"
    assert tw.fit(x[:, 1], y).predict([1, 2]) == approx([4, 7])


def test_later_changes_to_the_input_do_not_reach_the_result():
    frame = pd.DataFrame(tw.example("mtcars"))
    data = {name: frame[name].to_numpy(copy=True) for name in frame}
    found = tw.select("mpg ~ .", data, per_size=True)
    for column in data.values():
        column[:] = 0
    assert found.by_size[3].residuals == approx(tw.fit(found.by_size[3].formula, frame).residuals)


def test_a_masked_value_is_missing():
    x = np.ma.masked_equal(np.r_[-99.0, np.arange(19.0)], -99)
    assert tw.fit("y ~ x", {"x": x, "y": np.arange(20.0)}).n == 19


def test_predict_gives_one_value_for_each_row():
    cars = tw.example("mtcars")
    assert len(tw.fit("mpg ~ 1", cars).predict(cars)) == 32
    assert len(tw.fit("mpg ~ poly(wt, 2)", cars).predict({"wt": []})) == 0
    assert tw.fit("mpg ~ wt", cars).predict({"wt": 3}).shape == (1,)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"wt": [1]}, "Unknown column 'cyl'"),
        ({"wt": [1], "cyl": [5]}, "'5'"),
        ({"wt": ["heavy"], "cyl": [4]}, "'wt' holds text"),
        ({"wt": [dt.date(2020, 1, 1)], "cyl": [4]}, "'wt' holds dates"),
        ({"wt": [np.inf], "cyl": [4]}, "infinite"),
        ({"wt": [1, 2], "cyl": [4]}, "rows"),
        (pd.DataFrame([[1, 2, 4]], columns=["wt", "wt", "cyl"]), "More than one column"),
    ],
)
def test_predict_refuses_by_name(rows, message):
    with pytest.raises(tw.TermwiseError, match=message):
        tw.fit("mpg ~ wt + factor(cyl)", tw.example("mtcars")).predict(rows)
