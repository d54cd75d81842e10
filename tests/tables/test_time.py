"""Trends carry on, cycles are found, and the same instants predict the same."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx

import termwise as tw
from commands import termwise
from termwise.sklearn import TermwiseRegressor

pytestmark = pytest.mark.filterwarnings("ignore:Some rows lie outside")


@pytest.mark.parametrize("options", [{}, {"order": "date"}])
def test_a_trend_carries_on(options):
    co2 = pd.DataFrame({"co2": tw.example("co2")["co2"]})
    co2["date"] = pd.date_range("1959-01-01", periods=len(co2), freq="MS")
    best = tw.select("co2 ~ .", co2[:-60], curves=True, **options).best
    assert np.sqrt(np.mean((best.predict(co2[-60:]) - co2.co2[-60:]) ** 2)) < 2


def test_a_numeric_order_is_a_trend_too():
    t = np.arange(200.0)
    y = t + t**2 / 400 + np.random.default_rng(0).normal(size=200)
    best = tw.select("y ~ .", {"t": t, "y": y}, order="t", curves=True).best
    assert np.diff(best.predict({"t": [200, 210, 220]})) == approx([18, 18], abs=2)


def hourly(zone=None, days=42):
    t = pd.date_range("2024-10-07", periods=24 * days, freq="h", tz=zone)
    busy = (t.dayofweek < 5) * np.exp(-(((t.hour - 13) / 3) ** 2))
    noise = np.random.default_rng(0).normal(size=len(t))
    return pd.DataFrame({"t": t, "y": 10 * busy + 0.3 * noise})


def test_daily_and_weekly_cycles_are_found():
    table = hourly()
    best = tw.select("y ~ t", table[:-168], curves=True, interactions=True).best
    assert np.std(best.predict(table[-168:]) - table.y[-168:]) < 0.4


def test_the_same_instants_predict_the_same(tmp_path):
    table = hourly("America/New_York")  # the clocks go back within these weeks
    formula = 'y ~ weekday(t) + fourier(t, 3, "day")'
    tw.fit(formula, table).save(tmp_path / "model.json")
    model = tw.load(tmp_path / "model.json")
    wanted = model.predict(table.assign(t=table.t.dt.tz_localize(None)))
    estimator = TermwiseRegressor(formula, criterion="aic").fit(table[["t"]], table.y)
    for zone in ("America/New_York", "UTC", "Europe/Paris"):
        moved = table.assign(t=table.t.dt.tz_convert(zone))
        moved.to_parquet(tmp_path / "rows.parquet")
        moved.to_csv(tmp_path / "rows.csv", index=False)
        frames = moved, pl.from_pandas(moved), pa.table(moved), moved.to_dict("list")
        frames += (pa.table(moved).to_pandas(types_mapper=pd.ArrowDtype), moved.astype({"t": str}))
        for rows in (*frames, tw.parquet(tmp_path / "rows.parquet")):
            assert model.predict(rows) == approx(wanted)
        assert estimator.predict(moved[["t"]]) == approx(wanted)
        for file in ("rows.parquet", "rows.csv"):
            assert model.predict(tw.read(tmp_path / file, time_zone=zone)) == approx(wanted)
            ran = termwise("predict", str(tmp_path / "model.json"), str(tmp_path / file), "--json")
            assert ran.json["prediction"] == approx(wanted)
