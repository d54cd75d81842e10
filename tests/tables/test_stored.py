"""Tables that are read in passes give the answer that they give in memory."""

import numpy as np
import pandas as pd
import pytest
from attrs import frozen
from pytest import approx

import termwise as tw
from termwise.contracts import Basis

FORMULA = "y ~ ns(a, range(1, 5)) + poly(b, 2) + c + g + c:g + day + offset(b)"


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(0), 30_000
    a, b, c = rng.normal(size=(3, n))
    g = np.sort(rng.choice(["p", "q", "r"], n))[::-1]  # each file has its own levels
    table = pd.DataFrame({"a": a, "b": b, "c": c, "g": g, "w": rng.integers(0, 4, n)})
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(n) // 50, "D")
    table["y"] = (np.sin(a) + b + c * (g == "q") + rng.normal(size=n)).round(1)
    table.loc[::97, "c"] = table.loc[5::301, "y"] = table.loc[:40, "g"] = None
    return table


@pytest.fixture(scope="module")
def folder(frame, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    for j, rows in enumerate([slice(20), slice(20, 9_000), slice(9_000, None)]):
        frame.iloc[rows].to_parquet(folder / f"part-{j}.parquet", row_group_size=4_000)
    return folder


def assert_same(found, wanted, rows):
    assert (found.best.terms, found.best.left_out) == (wanted.best.terms, wanted.best.left_out)
    assert found.best.score == approx(wanted.best.score, rel=1e-9)
    assert found.best.predict(rows) == approx(wanted.best.predict(rows), abs=1e-8, nan_ok=True)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"criterion": "cv(5, repeats=2)", "weights": "w"},
        {"order": "day", "missing": "indicator"},
    ],
    ids=str,
)
def test_parquet(frame, folder, options):
    found = tw.select(FORMULA, tw.parquet(folder), **options)
    assert "c:g" in found.best.terms
    assert_same(found, tw.select(FORMULA, frame, **options), frame[::100])


def test_fit_and_automatic_curves(frame, folder):
    stored = tw.parquet(folder / "part-*.parquet")
    assert tw.fit("y ~ a * g", stored).coef == approx(tw.fit("y ~ a * g", frame).coef)
    found, wanted = (tw.select("y ~ a + b", data, curves=True) for data in (stored, frame))
    assert_same(found, wanted, frame[::100])


def test_refusals(folder, tmp_path):
    for formula, options in [("y ~ a", {"criterion": "loo"}), ("w ~ a", {"family": "poisson"})]:
        with pytest.raises(tw.TermwiseError, match="needs all rows at once"):
            tw.select(formula, tw.parquet(folder), **options)
    with pytest.raises(tw.TermwiseError, match="no Parquet file"):
        tw.parquet(tmp_path)
    (tmp_path / "text.parquet").write_text("a,b\n1,2\n")
    with pytest.raises(tw.TermwiseError, match="cannot be read as Parquet"):
        tw.parquet(tmp_path)
    pd.DataFrame({"y": [1.0], "a": ["x"]}).to_parquet(tmp_path / "text.parquet")
    with pytest.raises(tw.TermwiseError, match="'a' differs in type"):
        tw.fit("y ~ a", tw.parquet([folder, tmp_path]))
    with pytest.raises(tw.TermwiseError, match="has no column 'b'"):
        tw.fit("y ~ b", tw.parquet([folder, tmp_path]))


def test_a_dask_frame_is_reduced_on_its_workers_though_one_stops(frame, tmp_path):
    import dask.dataframe as dd
    from distributed import Client, LocalCluster, get_worker

    stopped = tmp_path / "stopped"

    @frozen
    class Wave(Basis):
        """The first worker to run it stops on the spot."""

        def columns(self, x, state):
            import os

            try:
                get_worker()
                stopped.touch(exist_ok=False)
            except (ValueError, FileExistsError):
                pass
            else:
                os._exit(1)
            return np.column_stack([np.sin(x), np.cos(x)])

    tw.register("stopping_wave", Wave)
    formula, options = "y ~ oneof(a, stopping_wave(a)) + b + c * g", {"criterion": "cv(3)"}
    wanted = tw.select(formula, frame, **options)
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(2, silence_logs=50, **settings) as cluster, Client(cluster):
        found = tw.select(formula, dd.from_pandas(frame, npartitions=4), **options)
    assert stopped.exists()
    assert_same(found, wanted, frame[::100])
