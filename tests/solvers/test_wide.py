"""Tables with far more columns than rows, against NumPy's own least squares."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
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


def mixed_table():
    rng = np.random.default_rng(1)
    data = {f"x{j}": column for j, column in enumerate(rng.normal(size=(520, 200)))}
    data["g"] = np.array(list("abcd"))[np.arange(200) % 4]
    effects = data["x0"] ** 2 + 4 * (data["g"] == "b") * data["x1"] + 2 * data["x7"]
    return data | {"y": effects + rng.normal(size=200) / 4}


def test_factors_curves_and_products_in_a_wide_table():
    formula, data = "y ~ . - x0 + poly(x0, range(1, 4)) + g:x1 + x1:x2", mixed_table()

    def wander(problem):
        cursor = problem.cursor()
        for _ in range(5):
            moves = cursor.moves(add=True, drop=True, swap=True, margins=True)
            joint = [move for move in moves if move.add in (None, 0, 1) or move.add > 517]
            for move in joint[:: 1 + len(joint) // 12]:
                terms = " + ".join(problem.terms[t].name for t in move.subset) or "1"
                model = tw.fit(f"y ~ {terms}", data)
                assert (move.deviance, move.df) == (approx(model.rss), model.df)
            cursor.apply(moves.best())

    tw.select(formula, data, search=wander)
    assert set(tw.select(formula, data).best.terms) == {"x1", "x7", "g", "poly(x0, 2)", "g:x1"}


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_wide_frame_gives_the_answer_of_its_columns(make):
    data = mixed_table()
    data["^x.*$"], data["*"] = data.pop("x7").astype("float32"), np.arange(200, dtype="uint64")
    data["x1"] = [None, *np.round(10 * data["x1"][1:]).astype(int).tolist()]
    wanted, found = (tw.select("y ~ . + g:x1", d).best for d in (data, make(data)))
    assert {"`^x.*$`", "g:x1"} <= set(wanted.terms)
    assert (found.n, found.coef) == (199, approx(wanted.coef))
