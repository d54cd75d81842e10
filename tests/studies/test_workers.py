"""A study gives the serial answer in other processes, and on a Dask cluster on loopback."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from attrs import frozen
from threadpoolctl import threadpool_info

import termwise as tw
from termwise.contracts import Basis
from termwise.output import progress
from termwise.studies import parallel

CARS = tw.example("mtcars")
FORMULA = "mpg ~ bends(hp, range(1, 4)) + wt + qsec"
OPTIONS = {"keep": "bends(hp, range(1, 4))", "criterion": "cv(3)", "search": "forward", "seed": 5}


@pytest.fixture(autouse=True, scope="module")
def _plugin():
    @frozen
    class Bends(Basis):
        """Local, so that it reaches the workers by value, as one from a notebook would."""

        count: int

        def learn(self, x, *, constant_in_model):
            return {"knots": np.quantile(x, np.arange(self.count) / self.count).tolist()}

        def columns(self, x, state):
            return np.maximum(x[:, None] - state["knots"], 0)

    tw.register("bends", Bends)


def answers(**where):
    assessed = tw.assess(FORMULA, CARS, folds=4, **OPTIONS, **where)
    stable = tw.stability(FORMULA, CARS, repeats=6, **OPTIONS, **where)
    parts = tw.bias_variance(FORMULA, CARS, repeats=15, **where)
    return assessed.predictions.tolist(), list(stable.models.items()), parts.test_mse.tolist()


def test_small_jobs_stay_in_this_process_on_one_thread():
    def where(_):
        return os.getpid(), max(pool["num_threads"] for pool in threadpool_info())

    assert set(parallel.Workers(n_jobs=2).map(where, range(5), "")) == {(os.getpid(), 1)}


def test_one_seed_gives_one_answer_in_any_number_of_processes(monkeypatch):
    monkeypatch.setattr(parallel, "WORTH_PROCESSES", 0)
    assert len(set(parallel.Workers(n_jobs=2).map(lambda _: os.getpid(), range(6), ""))) > 1
    assert answers(n_jobs=2) == answers(n_jobs=1)


def test_progress_is_shown(monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr(progress, "INTERVAL", 0)
    tw.stability("mpg ~ wt", CARS, repeats=3, progress=True)
    assert "3 of 3 resamples" in capsys.readouterr().err


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_cluster_gives_the_serial_answer(client):
    assert answers(client=client) == answers(n_jobs=1)
    pids = set(parallel.Workers(client=client).map(lambda _: os.getpid(), range(4), ""))
    assert pids <= set(client.run(os.getpid).values())


def test_joblibs_dask_backend_is_used(client):
    with joblib.parallel_config("dask", client=client):
        assert os.getpid() not in parallel.Workers(n_jobs=2).map(lambda _: os.getpid(), [0], "")
        spread = answers(n_jobs=2)
    assert spread == answers(n_jobs=1)


def test_a_worker_stopped_mid_run_changes_nothing(client, tmp_path):
    address, pid = next(iter(client.run(os.getpid).items()))
    stuck = str(tmp_path / "stuck")

    def criterion(fits, context):
        if os.getpid() == pid:  # this worker never finishes its first resample
            Path(stuck).touch()
            time.sleep(60)
        return 2 * fits.df - 2 * fits.loglik

    options = OPTIONS | {"criterion": criterion, "repeats": 12}
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(tw.stability, FORMULA, CARS, client=client, **options)
        while not Path(stuck).exists() and not running.done():
            time.sleep(0.02)
        assert not running.done()
        os.kill(pid, 9)
        spread = running.result(timeout=50)
    assert address not in client.nthreads()
    assert spread.models == tw.stability(FORMULA, CARS, n_jobs=1, **options).models
