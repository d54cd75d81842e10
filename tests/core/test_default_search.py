"""The default search is never worse than the simple ones, and no hidden limit decides it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import termwise as tw
from draws import drawn, generator
from termwise.testing import make_problem

pytestmark = pytest.mark.filterwarnings("ignore::termwise.TermwiseWarning")


def dense(n, p, k, seed=0, shared=0.0):
    rng = generator(seed)
    x = rng.normal(size=(n, p)) + shared * rng.normal(size=(n, 1))
    return x, x[:, :k] @ np.resize([1, -1], k) + 0.3 * rng.normal(size=n)


def share_of_effects(draws, rows_a_column, p, share, shared):
    return dense(rows_a_column * p, p, int(share * p), draws, shared)


@settings(max_examples=20)
@given(
    drawn(share_of_effects, 2, st.integers(10, 40), st.floats(0, 1), st.sampled_from([0, 3, 20])),
    st.sampled_from(["auto", "aic", "bic"]),
)
def test_no_stepwise_search_scores_lower(data, criterion):
    x, y = data
    best = tw.select(x, y, criterion=criterion, search="auto(effort=0)").best.score
    for search in ("forward", "backward", "hybrid"):
        assert best <= tw.select(x, y, criterion=criterion, search=search).best.score + 1e-6


@settings(max_examples=6)
@given(drawn(share_of_effects, 5, st.integers(6, 16), 1, st.sampled_from([0, 20])))
def test_more_shapes_never_lose_the_plain_winner(data):
    x, y = data
    table, more = (
        {f"x{j}": column for j, column in enumerate(x.T)} | {"y": y},
        {"curves": True, "interactions": True},
    )
    problem = make_problem("y ~ .", table, **more)
    (plain,) = problem.offer([problem.find(tw.select("y ~ .", table).best.terms)])
    assert tw.select("y ~ .", table, **more).best.score <= plain + 1e-6


@pytest.mark.parametrize(("n", "p", "k"), [(300, 150, 100), (900, 450, 300)])
def test_many_real_effects_are_all_found(n, p, k):
    assert tw.select(*dense(n, p, k)).best.terms[:k] == [f"x{j}" for j in range(k)]


def test_a_logistic_search_starts_from_the_full_model_too():
    rng = np.random.default_rng(0)
    x, hidden = rng.normal(size=(800, 12)), rng.normal(size=800)
    x[:, 1] = x[:, 0] + 0.02 * hidden
    y = 1 * (2 * hidden > rng.logistic(size=800))
    found = tw.select(x, y, family="binomial", search="auto(effort=0)")
    assert found.best.terms == ["x0", "x1"]


@pytest.mark.parametrize(("p", "options"), [(20, {"interactions": True}), (300, {})])
def test_the_size_cap_bars_no_written_term(p, options):
    rng, g = np.random.default_rng(0), np.arange(200) % 40
    table = {f"x{j}": rng.normal(size=200) for j in range(p)} | {
        "g": np.char.add("l", g.astype(str))
    }
    table["y"] = 5 * rng.normal(size=40)[g] + table["x0"] + rng.normal(size=200)
    found = tw.select("y ~ .", table, **options)
    assert (found.best.terms, found.notes) == (["x0", "g"], ())


def test_a_cap_that_binds_is_printed():
    x = np.random.default_rng(0).normal(size=(60, 100))
    y = x[:, :25] @ 0.5 ** np.arange(25)
    assert "limits a model to 14 columns" in str(tw.select(x, y))
    assert tw.select(x, y, max_size=30).best.size > 14
