"""One table gives one model through pandas, Polars, Arrow, Parquet, Dask, DuckDB and CSV."""

import datetime as dt
import pickle
import tempfile
from decimal import Decimal
from pathlib import Path

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pytest import approx

import termwise as tw
from commands import termwise

pytestmark = pytest.mark.filterwarnings("ignore::termwise.TermwiseWarning")

N = 90
START = pd.Timestamp("2024-03-01")
GRADES = ["low", "mid", "high"]


def pick(values):
    return lambda k: pd.Series(np.array(values, dtype=object)[k % len(values)])


KINDS = {
    "float": lambda k: pd.Series(np.sqrt(k)),
    "integer": lambda k: pd.Series(k, dtype="Int16"),
    "long": lambda k: pd.Series(2**60 + k * 2**50 + 1, dtype="Int64"),
    "flag": lambda k: pd.Series(k % 2 == 0, dtype="boolean"),
    "text": pick(["b", "a", "Zürich"]),
    "code": pick(["02139", "10027", "00501"]),
    "ordered": lambda k: pick(GRADES)(k).astype(pd.CategoricalDtype(GRADES, ordered=True)),
    "date": lambda k: pd.Series(START + pd.to_timedelta(k, "D")),
    "zoned": lambda k: pd.Series(START + pd.to_timedelta(k, "D")).dt.tz_localize("Europe/Paris"),
    "iso": lambda k: pd.Series(START + pd.to_timedelta(k, "h")).astype(str),
    "period": lambda k: pd.Series(START + pd.to_timedelta(9 * k, "D")).dt.to_period("M"),
    "duration": lambda k: pd.Series(pd.to_timedelta(7 * k + 1, "h")),
}


def table_of(kinds, seed, gaps):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({kind: KINDS[kind](rng.integers(0, 50, N)) for kind in kinds})
    for kind in kinds if gaps else ():
        table[kind] = table[kind].mask(table.index == rng.integers(N))
    table = table.assign(id=rng.permutation(N) + 500, y=rng.normal(size=N))
    return table.set_axis(pd.Index(rng.permutation(N), name="patient"))


def in_polars(table):
    """Polars has no periods, and its ordered categories are enums."""
    starts = {"period": table["period"].dt.to_timestamp()} if "period" in table else {}
    frame = pl.from_pandas(table.assign(**starts))
    return frame.cast({"ordered": pl.Enum(GRADES)}) if "ordered" in table else frame


def routes(table, folder):
    table.to_parquet(folder / "one.parquet", row_group_size=40)
    in_polars(table).write_parquet(folder / "polars.parquet")
    return {
        "polars": in_polars(table),
        "polars to arrow": pa.table(in_polars(table)),
        "polars to parquet": tw.parquet(folder / "polars.parquet"),
        "arrow": pa.Table.from_pandas(table),
        "batch": pa.RecordBatch.from_pandas(table),
        "pandas on arrow": in_polars(table).to_pandas(use_pyarrow_extension_array=True),
        "parquet": tw.parquet(folder / "one.parquet"),
        "parquet read": tw.read(folder / "one.parquet"),
        "dask": dd.from_pandas(table, npartitions=2, sort=False),
    }


@settings(max_examples=settings().max_examples // 10)
@given(
    st.lists(st.sampled_from(list(KINDS)), min_size=1, unique=True),
    st.integers(0, 99),
    st.booleans(),
)
@example(list(KINDS), 0, True)
def test_every_route_gives_the_same_model(kinds, seed, gaps):
    table = table_of(kinds, seed, gaps)
    wanted = tw.fit("y ~ .", table, missing="drop")
    predictions = approx(wanted.predict(table), nan_ok=True)
    assert wanted.terms == kinds
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for route, rows in routes(table, folder).items():
            assert tw.fit("y ~ .", rows, missing="drop").coef == approx(wanted.coef), route
            assert wanted.predict(rows) == predictions, route
        words = ["y ~ .", "--missing", "drop", "--json"]
        assert termwise("fit", folder / "one.parquet", *words).json["coef"] == approx(wanted.coef)

        # A text file holds neither an order of levels nor the name of a zone.
        table.to_csv(path := folder / "one.csv", index=False)
        rows = tw.read(path, time_zone="Europe/Paris")
        from_text = tw.fit("y ~ .", rows, missing="drop")
        assert (from_text.df, from_text.predict(table)) == (wanted.df, predictions)
        assert wanted.predict(rows) == predictions
        ran = termwise("fit", path, *words, "--time-zone", "Europe/Paris")
        assert ran.json["coef"] == approx(from_text.coef)


@pytest.mark.parametrize("ordered", [True, False])
def test_the_event_is_the_last_declared_level(tmp_path, ordered):
    outcome = pd.Categorical(["well"] * 10 + ["ill"] * 2, ["well", "ill"], ordered=ordered)
    table = pd.DataFrame({"y": outcome})
    table.to_parquet(path := tmp_path / "a.parquet")
    copied = pickle.loads(pickle.dumps({"y": tw.read(path)["y"][::-1]}))
    query = duckdb.from_df(table).select("y::varchar::enum('well', 'ill') as y")
    for rows in (pa.table(table), tw.read(path), copied, query, {"y": outcome}):
        assert tw.fit("y ~ 1", rows, family="binomial").predict(table[:1]) == approx([1 / 6])
    ran = termwise("fit", path, "y ~ 1", "--family", "binomial", "--json")
    assert ran.json["coef"] == approx({"Intercept": np.log(1 / 5)})


K = np.arange(30) % 3
Y = K + np.sin(np.arange(30))
WORDS = [None, *np.array(GRADES)[K[1:]].tolist()]
TYPED = {
    "string view": (pa.array(WORDS, pa.string_view()), WORDS),
    "intervals": (pa.array(pd.cut(K, 3)), pd.cut(K, 3)),
    "numbered categories": (pa.array(10 - 4 * K).dictionary_encode(), pd.Categorical(10 - 4 * K)),
    "decimals": (pa.array([Decimal(int(k)) / 10 for k in K]), K / 10),
    "durations": ([dt.timedelta(hours=6 * int(k)) for k in K], K / 4),
    "periods": (
        [pd.Period("2024Q1") + int(k) for k in K],
        np.datetime64("2024-01") + 3 * K.astype("m8[M]"),
    ),
}


@pytest.mark.parametrize("name", TYPED)
def test_a_column_is_read_as_its_plain_form(name):
    found, wanted = (tw.fit("y ~ x", {"y": Y, "x": x}).coef for x in TYPED[name])
    assert list(found) == list(wanted)
    assert found == approx(wanted)


@pytest.mark.parametrize("frame", [pa.table, pl.from_arrow])
def test_text_with_no_value_is_refused_by_name(frame):
    table = frame(pa.table({"y": np.arange(6000.0), "x": pa.nulls(6000, pa.string())}))
    with pytest.raises(tw.TermwiseError, match="'x' is missing in every row"):
        tw.fit("y ~ x", table)


def test_a_query_is_a_table():
    table = pa.table({"y": Y, "x": K})
    wanted = tw.fit("y ~ x", table)
    for query in (duckdb.from_arrow(table), pl.from_arrow(table).lazy()):
        assert tw.fit("y ~ .", query).coef == approx(wanted.coef)
        assert wanted.predict(query) == approx(wanted.predict(table))


def test_numbered_categories_survive_parquet(tmp_path):
    table = pd.DataFrame({"y": Y, "x": pd.Categorical(np.sort(10 - 4 * K)[::-1])})
    table[:10].to_parquet(tmp_path / "1.parquet")
    table[10:].to_parquet(tmp_path / "2.parquet")
    assert tw.fit("y ~ x", tw.parquet(tmp_path)).coef == approx(tw.fit("y ~ x", table).coef)


def test_parts_that_each_have_some_of_the_ordered_levels(tmp_path):
    for j, levels in enumerate([["mid", "high"], ["low", "mid"]]):
        x = pd.Categorical(levels * 15, levels, ordered=True)
        pd.DataFrame({"y": Y, "x": x}).to_parquet(tmp_path / f"{j}.parquet")
    assert list(tw.fit("y ~ x", tw.parquet(tmp_path)).coef) == ["Intercept", "xmid", "xhigh"]


def test_the_files_of_a_data_set(tmp_path):
    names = [f"part.{j}.parquet" for j in range(11)] + ["y/a.parquet", "y/z.parquet/b.parquet"]
    for j, name in enumerate([*names, "_temporary/0/a.parquet", ".hidden/a.parquet"]):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"x": [j]}).to_parquet(tmp_path / name)
    for name in ("_SUCCESS", "._a.parquet", "notes.txt"):
        (tmp_path / name).write_text("no table")
    same = tw.fit("y ~ x", {"x": [0, 1, 2], "y": [0, 1, 2]})
    for files in (tmp_path, tmp_path / "**" / "*.parquet"):
        assert same.predict(tw.parquet(files)) == approx(np.arange(len(names)))
    assert same.predict(tw.parquet(tmp_path / "_temporary" / "*")) == approx([len(names)])
