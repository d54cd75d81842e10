"""Stopping early, gaps, threads and clusters."""

import os
import signal
import subprocess
import sys
from concurrent.futures import Executor

import numpy as np
import pytest

import termwise as tw
from exact_support import Watched, columns
from termwise_searches import Auto, Exhaustive
from termwise_searches.exhaustive import local_search, proof

X, Y = columns(4, 120, 34, rho=2, noise=6)


@pytest.fixture
def short_tasks(monkeypatch):
    monkeypatch.setattr(proof, "SLICE", 2e4)


@pytest.fixture
def poor_start(monkeypatch):
    monkeypatch.setattr(local_search, "guesses", lambda *_: None)
    monkeypatch.setattr(local_search, "climb", lambda _: ())


@pytest.mark.parametrize(
    ("p", "options"),
    [
        (24, {"criterion": "aic"}),
        (18, {"criterion": "loo"}),
        (34, {"criterion": "bic", "max_size": 3}),
    ],
)
def test_the_gap_of_a_stopped_search_covers_the_optimum(short_tasks, poor_start, p, options):
    rows = slice(25 if "max_size" in options else None)
    data = X[rows, :p], Y[rows]
    best = tw.select(*data, search="exhaustive", **options).best.score
    runs = [tw.select(*data, search=Watched(k, k % 2 == 1), **options) for k in (0, 1, 2, 5, 9, 20)]
    assert runs[1].best.score > best
    for found in runs:
        assert found.best.score - found.gap <= best + 1e-9
        assert found.optimal == (found.gap == 0)


def test_a_tolerance_is_kept_and_saves_work(poor_start):
    searches = Watched(), Watched(tolerance=4)
    exact, rough = (tw.select(X, Y, search=search, criterion="aic") for search in searches)
    assert not rough.optimal
    assert rough.best.score - exact.best.score <= rough.gap <= 4
    assert sum(searches[1].steps) < sum(searches[0].steps)


def test_bad_options_are_refused():
    with pytest.raises(tw.TermwiseError, match="tolerance"):
        tw.select(X, Y, search="exhaustive(tolerance=-1)")


@pytest.mark.parametrize("search", [Exhaustive(), Auto(effort=0.02)])
def test_threads_change_nothing(short_tasks, search):
    runs = [
        tw.select(X, Y, search=search, criterion="aic", per_size=True, n_best=2, n_jobs=jobs)
        for jobs in (1, 2, 5)
    ]
    answers = [([m.terms for m in run.by_size.values()], run.gap) for run in runs]
    assert answers[0] == answers[1] == answers[2]
    assert runs[0].optimal == isinstance(search, Exhaustive)


def test_open_nodes_stay_few(short_tasks, monkeypatch):
    sizes, push = [], proof.Stack.push
    monkeypatch.setattr(proof.Stack, "push", lambda s, n: (push(s, n), sizes.append(len(s))))
    tw.select(X, Y, search="exhaustive", criterion="aic", per_size=True)
    assert len(sizes) > 2 * max(sizes)
    assert max(sizes) < 4 * X.shape[1]


def test_a_cluster_that_loses_a_worker_gives_the_serial_answer(short_tasks):
    distributed = pytest.importorskip("distributed")
    options = {"criterion": "aic", "per_size": True}
    data = columns(4, 120, 44, rho=2, noise=30)
    serial = tw.select(*data, search="exhaustive", n_jobs=1, **options)
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, distributed.Client(cluster) as client:

        class Losing(Executor):
            tasks = 0

            def submit(self, *task):
                future = client.get_executor().submit(*task)
                self.tasks += 1
                if self.tasks == 4:
                    os.kill(cluster.workers[0].pid, signal.SIGTERM)
                return future

        executor = Losing()
        found = tw.select(*data, search=Exhaustive(executor=executor), **options)
    assert executor.tasks > 8
    assert found.optimal
    assert [m.terms for m in found.by_size.values()] == [m.terms for m in serial.by_size.values()]


def test_importing_the_searches_does_not_load_numba():
    code = "import sys, termwise_searches; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_auto_does_not_attempt_a_hopeless_proof():
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(60, 700))
    found = tw.select(wide, wide[:, 5] - wide[:, 99] + 0.1 * rng.normal(size=60))
    assert list(found.best.terms) == ["x5", "x99"]
    assert found.gap is None
