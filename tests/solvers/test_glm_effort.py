"""How the default search saves work outside least squares, against searches that save none."""

import numpy as np
import pytest

import termwise as tw
from termwise_criteria import Holdout
from termwise_searches.auto import WORK, Auto

FAMILIES = ["binomial", "poisson"]


def table(family, n, p):
    rng = np.random.default_rng(2)
    x = rng.normal(size=(n, p))
    eta = x[:, :3].sum(axis=1) / 2
    y = rng.poisson(np.exp(eta)) if family == "poisson" else rng.logistic(3 * eta) > 0
    return {"y": y, **{f"x{j}": column for j, column in enumerate(x.T)}}


def assert_shortlisted(rows, start, more_than=0, **options):
    def compare(problem):
        cursor = problem.cursor(problem.find(start))
        kinds = {"add": True, "drop": True, "swap": "x7" in start}
        short, every = cursor.moves(**kinds, shortlist=True), cursor.moves(**kinds)
        assert len(short) < min(100, len(every) / 3)
        assert len(every) > more_than
        assert short.best() == every.best()
        cursor.apply(short.best())

    assert "x2" in tw.select("y ~ .", rows, search=compare, **options).best.terms


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("n", "p", "start", "options"),
    [
        (150, 1100, "x0 + x1", {"more_than": 1000}),
        (400, 280, "x0 + x1 + x7 + x8", {"more_than": 1000}),
        (2000, 20, "x0 + x1 + x7", {"criterion": "cv"}),
        (2000, 30, "x0 + x1 + x7", {"order": np.arange(2000)}),
        (150, 20, "x0 + x1 + x7", {"criterion": "loo"}),
        (150, 200, "x0 + x1", {"groups": np.arange(150) % 10}),
    ],
)
def test_a_shortlist_holds_the_best_step(family, n, p, start, options):
    assert_shortlisted(table(family, n, p), start, family=family, **options)


def test_a_shortlist_among_aliased_columns():
    rows = table("binomial", 20_000, 25)
    rows |= {"constant": np.ones(20_000), "sum": rows["x0"] + rows["x9"]}
    assert_shortlisted(rows, "x0 + x1 + x7", family="binomial")


def test_a_shortlist_for_a_test_table():
    rows = table("poisson", 600, 700)
    train, test = ({k: v[part] for k, v in rows.items()} for part in (slice(400), slice(400, None)))
    assert_shortlisted(train, "x0 + x1", family="poisson", criterion=Holdout(test=test))


@pytest.mark.parametrize("family", FAMILIES)
def test_columns_that_mark_one_rare_event_do_not_crowd_out_a_predictor(family):
    rng, n = np.random.default_rng(1), 30_000
    x = rng.normal(size=n)
    y = rng.logistic(0.55 * x - 5) > 0
    marks = np.zeros((n, 45))
    marks[np.flatnonzero(y)[:45], np.arange(45)] = marks[np.flatnonzero(~y)[:45], np.arange(45)] = 1
    rows = np.column_stack([x, marks]), y * 1
    found, forward = (tw.select(*rows, family=family, search=s).best for s in ("auto", "forward"))
    assert found.terms == forward.terms == ["x0"]


def test_slow_fits_end_the_attempt_at_a_proof():
    def work(effort):
        options = {"family": "poisson", "criterion": "loo", "search": Auto(effort=effort)}
        return tw.select("y ~ .", rows, **options).found.solver.work

    rows = table("poisson", 200, 14)
    assert 0 < work(1) - work(0) < 10 * WORK
