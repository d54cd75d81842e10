"""Each criterion against its formula, or against scikit-learn's refits."""

import math
from itertools import combinations

import numpy as np
import pytest
from pytest import approx
from sklearn import model_selection as ms
from sklearn.linear_model import LinearRegression

import termwise as tw
from internals import solver_of
from termwise.contracts import TRAIN
from termwise.solvers.least_squares.reduction import reduce
from termwise_criteria import CV, Holdout

rng = np.random.default_rng(0)
N = 53
X = rng.normal(size=(N, 6))
Y = X[:, 0] + 0.4 * X[:, 1] + rng.normal(size=N)
SITE = rng.integers(0, 9, N)


def score(criterion, **options):
    """Of the model x0 + x1."""
    options |= {"keep": "x0 + x1", "max_size": 2, "search": "forward"}
    return tw.select(X, Y, criterion=criterion, **options).best.score


def errors(train, test):
    return (Y[test] - LinearRegression().fit(X[train, :2], Y[train]).predict(X[test, :2])) ** 2


def pooled(pairs):
    return np.concatenate([errors(*pair) for pair in pairs]).mean()


def folds_of(criterion, **options):
    found = tw.select(X, Y, criterion=criterion, search="forward", **options)
    return found.found.solver.holdout.splits


def test_penalties():
    rss = errors(slice(None), slice(None)).sum()
    fit, k = N * math.log(2 * math.pi * rss / N) + N, 4
    assert score("aicc") == approx(fit + 2 * k + 2 * k * (k + 1) / (N - k - 1))
    assert score("bicc") == approx(fit + k * math.log(N) * N / (N - k - 1))
    assert score("ebic(0.5)") == approx(fit + k * math.log(N) + math.log(math.comb(6, 2)))
    assert score("gcv") == approx(N * rss / (N - 3) ** 2)
    assert score("cp(dispersion=2)") == approx(rss / 2 - N + 6)
    assert score(lambda fits, context: fits.deviance + fits.df) == approx(rss + 3)


@pytest.mark.parametrize(
    "splitter",
    [
        ms.KFold(7),
        ms.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
        ms.ShuffleSplit(4, test_size=9, train_size=30, random_state=0),
        ms.TimeSeriesSplit(3, gap=2),
    ],
)
def test_splitters(splitter):
    assert score(CV(splitter)) == approx(pooled(splitter.split(X)))


def test_unshuffled_folds_are_scikit_learns():
    assert score("cv(7, shuffle=False)") == approx(pooled(ms.KFold(7).split(X)))


def test_repeats_differ_and_pool():
    labels = folds_of("cv(4, repeats=3)").labels
    assert len({row.tobytes() for row in labels}) == 3
    wanted = pooled((row != k, row == k) for row in labels for k in range(4))
    assert score("cv(4, repeats=3)") == approx(wanted)
    assert score("cv", seed=1) != score("cv", seed=2)


@pytest.mark.parametrize("criterion", ["cv(3)", "loo", "holdout"])
def test_groups_are_never_split(criterion):
    labels = folds_of(criterion, groups=SITE).labels[0]
    assert all(len(set(labels[site == SITE])) == 1 for site in range(9))
    wanted = pooled((labels != k, labels == k) for k in set(labels) - {TRAIN})
    assert score(criterion, groups=SITE) == approx(wanted)


@pytest.mark.parametrize("criterion", ["cv(3)", "holdout"])
def test_only_the_past_predicts(criterion):
    labels = folds_of(criterion, order=SITE).labels[0]
    tests = [labels == k for k in set(labels) - {TRAIN}]
    wanted = pooled((SITE[test].min() > SITE, test) for test in tests)
    assert score(criterion, order=SITE) == approx(wanted)


def test_gamma_charges_for_each_row_that_is_scored():
    models = math.comb(6, 2)
    assert score("cv(5, gamma=1)") == approx(score("cv(5)") * models ** (2 / N))
    charged, plain = (score(f"cv(5, gamma={gamma})", order=np.arange(N)) for gamma in (0.5, 0))
    assert charged == approx(plain * models ** (1 / (N / 2)))


def test_the_best_charged_score_is_proved():
    def refit(columns):
        x, folds = np.column_stack([np.ones(N), X[:, columns]]), ms.KFold(5)
        loss = np.mean((Y - ms.cross_val_predict(LinearRegression(), x, Y, cv=folds)) ** 2)
        return loss * math.comb(6, min(len(columns), 3)) ** (2 / N)

    wanted = min(refit(list(s)) for k in range(7) for s in combinations(range(6), k))
    found = tw.select(X, Y, criterion="cv(5, shuffle=False, gamma=1)", search="exhaustive")
    assert found.optimal
    assert found.best.score == approx(wanted)


@pytest.mark.parametrize("role", ["groups", "order"])
def test_the_default_cuts_the_folds_of_cv(role):
    assert (folds_of("auto", **{role: SITE}).labels == folds_of("cv", **{role: SITE}).labels).all()


@pytest.mark.parametrize("role", ["groups", "order"])
@pytest.mark.parametrize("p", [100, 1000])
def test_dependent_rows_do_not_let_noise_in(role, p):
    rng = np.random.default_rng(p)
    x = rng.normal(size=(200, p))
    y = x[:, :3].sum(axis=1) + rng.normal(size=200)
    terms = tw.select(x, y, **{role: np.arange(200) // 5}).best.terms
    assert {"x0", "x1", "x2"} <= set(terms)
    assert len(terms) <= 4


def test_holdout_share_and_table():
    assert (folds_of("holdout(0.2)").labels == 0).sum() == 11
    table = {f"x{j}": X[40:, j] for j in range(6)} | {"y": Y[40:]}
    found = tw.select(X[:40], Y[:40], criterion=Holdout(test=table), keep="x0 + x1", max_size=2)
    assert found.best.score == approx(errors(slice(40), slice(40, None)).mean())


def test_fold_labels_follow_rows_that_are_left_out():
    y, labels = np.r_[np.nan, Y[1:]], np.arange(N) % 5
    first = tw.select(X, y, criterion=CV(labels)).best.score
    assert first == approx(tw.select(X[1:], Y[1:], criterion=CV(labels[1:])).best.score)


@pytest.mark.parametrize("splitter", [ms.KFold(5), ms.LeaveOneOut()])
def test_one_standard_error_rule(splitter):
    criterion = CV(splitter) if isinstance(splitter, ms.KFold) else "loo"
    plain = tw.select(X, Y, criterion=criterion, per_size=True)
    columns = [int(term[1:]) for term in plain.best.terms]
    mse = -ms.cross_val_score(
        LinearRegression(), X[:, columns], Y, cv=splitter, scoring="neg_mean_squared_error"
    )
    limit = plain.best.score + mse.std(ddof=1) / math.sqrt(len(mse))
    found = tw.select(X, Y, criterion=criterion, one_se=True)
    assert found.best.size == min(k for k, m in plain.by_size.items() if m.score <= limit)
    assert f"{limit:.6g}" in found.notes[-1]


def test_many_folds_of_one_model_are_each_reduced():
    rows = {"x": np.arange(600.0), "y": np.sin(np.arange(600))}
    solver = solver_of("y ~ x", rows, criterion="loo", groups=np.arange(600) % 100)
    assert reduce(solver.design, solver.holdout, (0,)).train.shape == (101, 2, 3)


def test_the_standard_error_is_on_the_scale_of_the_score():
    options = {"criterion": CV(ms.KFold(5), gamma=1), "per_size": True}
    best = tw.select(X, Y, **options).best
    columns = [int(term[1:]) for term in best.terms]
    mse = -ms.cross_val_score(
        LinearRegression(), X[:, columns], Y, cv=5, scoring="neg_mean_squared_error"
    )
    pooled = np.mean((Y - ms.cross_val_predict(LinearRegression(), X[:, columns], Y, cv=5)) ** 2)
    assert best.score > 1.01 * pooled
    limit = best.score * (1 + mse.std(ddof=1) / math.sqrt(5) / pooled)
    assert f"{limit:.6g}" in tw.select(X, Y, one_se=True, **options).notes[-1]


@pytest.mark.filterwarnings("ignore::termwise.TermwiseWarning")
def test_the_only_held_out_row_is_scored_though_its_level_is_new():
    data = {"y": [1.0, 3, 5], "g": ["a", "a", "b"]}
    best = tw.select("y ~ g", data, criterion="holdout", order=[0, 1, 2]).best
    assert not best.terms
    assert best.score == approx((5 - 2) ** 2)
