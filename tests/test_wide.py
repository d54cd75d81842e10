"""Tables with far more columns than rows, against NumPy's own least squares."""

import tracemalloc

import numpy as np
import pytest
from pytest import approx

import termwise as tw


def refit(x, y, weights, subset, intercept):
    """The RSS and the rank."""
    root, columns = np.sqrt(weights), x[:, list(subset)]
    if intercept:
        columns, y = columns - np.average(columns, 0, weights), y - np.average(y, 0, weights)
    b, _, rank, _ = np.linalg.lstsq(columns * root[:, None], y * root, rcond=1e-10)
    return weights @ (y - columns @ b) ** 2, rank


@pytest.mark.parametrize("noise", [1, 1e-7, 0])
@pytest.mark.parametrize(
    ("mean", "weighted", "intercept"),
    [(0, False, True), (3, True, True), (1000, True, True), (1, True, False)],
)
def test_updates_equal_refits(noise, mean, weighted, intercept):
    rng = np.random.default_rng(0)
    x = mean + rng.normal(size=(30, 600))
    x[:, 3], x[:, 4], x[:, 5] = x[:, 0] + x[:, 1], mean // 1000, x[:, 2] + 1e-5 * x[:, 5]
    y = x[:, 3] + x[:, 2] + noise * rng.normal(size=30)
    weights = rng.uniform(0.2, 3, 30) if weighted else np.ones(30)

    def wander(problem):
        cursor = problem.cursor((0, 1, 3, 4, 9))
        for _ in range(6):
            moves = cursor.moves(add=True, drop=True, swap=True)
            some = [moves[int(i)] for i in (*range(30), *rng.integers(len(moves), size=30))]
            subsets = [move.subset for move in some]
            rss, ranks = zip(*(refit(x, y, weights, s, intercept) for s in subsets), strict=True)
            assert [move.df - intercept for move in some] == list(ranks)
            assert [move.deviance for move in some] == approx(rss, rel=1e-6, abs=1e-15)
            assert list(problem.ranks(subsets)) == list(ranks)
            assert problem.deviance_floors(subsets) == approx(rss, rel=1e-6, abs=1e-15)
            cursor.apply(moves.best() if rng.random() < 0.5 else some[rng.integers(60)])

    data = {f"x{j}": column for j, column in enumerate(x.T)} | {"y": y}
    options = {"criterion": "bic", "search": wander, "weights": weights if weighted else None}
    found = tw.select("y ~ ." if intercept else "y ~ 0 + .", data, **options)
    assert len(found.by_size) > 2
    best = found.best
    wanted = refit(x, y, weights, [int(term[1:]) for term in best.terms], intercept)[0]
    assert weights @ (y - best.predict(data)) ** 2 == approx(wanted, rel=1e-4, abs=1e-15)


@pytest.mark.parametrize("order", "CF")
def test_a_wide_table_is_neither_copied_nor_changed(order):
    rng = np.random.default_rng(0)
    x = np.asarray(rng.normal(size=(1200, 2000)), order=order)
    y = x[:, :20].sum(axis=1) + rng.normal(size=1200)
    x.flags.writeable = False
    assert tw.select(x, y).best.terms == [f"x{j}" for j in range(20)]
    tracemalloc.start()
    tw.select(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2
