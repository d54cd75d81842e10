"""`assess`, and the size that nested cross-validation chooses."""

import pickle
import re

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn import metrics
from sklearn.model_selection import PredefinedSplit, ShuffleSplit, TimeSeriesSplit

import termwise as tw
from reference import cases, dataset
from termwise.contracts import Outcome
from termwise.core.plugins import registry

CARS = tw.example("mtcars")
FORMULA = "mpg ~ ns(hp, range(1, 4)) + wt + qsec + disp"


def take(table, rows):
    return {name: np.asarray(column)[rows] for name, column in table.items()}


def line(n, rng, **more):
    x = rng.normal(size=n)
    return {"x": x, "y": 2 * x + rng.normal(size=n), **more}


@pytest.mark.parametrize("case", cases("kfold"))
def test_folds_equal_r_with_knots_placed_again_in_each(case):
    table = dataset(case["data"])
    for model in case["models"]:
        terms = [
            re.sub(r"c\((.*?)\)", r"[\1]", term).replace("Boundary.knots", "boundary")
            for term in model["r_terms"]
        ]
        formula = f"{case['response']} ~ {' + '.join(terms)}"
        found = tw.assess(formula, table, folds=case["fold_ids"], keep=terms, search="forward")
        np.testing.assert_allclose(found.error.by_fold, model["fold_mse"], rtol=1e-7)
        assert found.mse == pytest.approx(model["pooled_mse"], rel=1e-7)
        assert found.error.se == pytest.approx(model["se"], rel=1e-7)


@pytest.mark.parametrize(
    "options", [{"criterion": "aic"}, {"criterion": "cv(4)", "one_se": True}, {"nested": 3}]
)
def test_it_equals_a_loop_over_select(options):
    found = tw.assess(FORMULA, CARS, folds=4, **options)
    empty, full = np.empty((2, 32))
    for fold in range(4):
        held = found.fold == fold
        train, test = take(CARS, ~held), take(CARS, held)
        best = tw.select(FORMULA, train, **options).best
        assert found.chosen[fold] == best.formula
        np.testing.assert_allclose(found.predictions[held], best.predict(test))
        empty[held] = train["mpg"].mean()
        full[held] = tw.fit("mpg ~ ns(hp, 3) + wt + qsec + disp", train).predict(test)
    for error, fit in ((found.error, found.predictions), (found.empty, empty), (found.full, full)):
        assert error.loss == pytest.approx(np.mean((CARS["mpg"] - fit) ** 2))
    assert found.rmse == pytest.approx(found.error.rmse)


def test_pure_noise_shows_no_skill_though_the_search_does():
    rng, skills, own = np.random.default_rng(0), [], []
    for _ in range(6):
        x, y = rng.normal(size=(50, 100)), rng.normal(size=50)
        search = tw.select(x, y, criterion="aic", search="forward")
        found = search.assess(5)
        skills.append(found.skill)
        own.append(search.best.r2)
    assert max(skills) < 0 and min(own) > 0.9
    assert found.full is None and "full model" in repr(found)


def test_selection_leaks_into_its_own_cross_validation_but_not_into_assess():
    rng, own, nested = np.random.default_rng(0), [], []
    for _ in range(8):
        x, y = rng.normal(size=(30, 40)), rng.normal(size=30)
        search = tw.select(x, y, criterion="cv(5)", search="forward", max_size=5)
        own.append(search.best.score)
        nested.append(search.assess(5).mse)
    assert np.mean(own) < 0.8 and np.mean(nested) > 1.1  # the noise has variance 1
    assert own[0] < 0.45 and nested[0] > 1


def test_groups_match_the_error_on_new_clusters():
    rng = np.random.default_rng(0)

    def sites(count):
        site = np.repeat(np.arange(count), 10)
        table = {f"x{j}": rng.normal(size=count)[site] for j in range(6)}
        noise = rng.normal(size=count)[site] + 0.3 * rng.normal(size=len(site))
        return table | {"y": 2 * table["x0"] + noise}, site

    new, errors = sites(1500)[0], []
    for _ in range(12):
        table, site = sites(20)
        options = {"criterion": "aic", "search": "forward"}
        grouped = tw.assess("y ~ .", table, groups=site, folds=10, **options)
        true = np.mean((grouped.predict(new) - new["y"]) ** 2)
        errors.append((true, grouped.mse, tw.assess("y ~ .", table, folds=5, **options).mse))
        assert all(len(set(grouped.fold[site == s])) == 1 for s in range(20))
    true, grouped, by_row = np.mean(errors, axis=0)
    assert grouped == pytest.approx(true, rel=0.2) and by_row < 0.6 * true


def test_folds_in_time_use_only_the_past():
    rng = np.random.default_rng(0)
    table = line(60, rng, t=rng.permutation(60))
    found = tw.assess("y ~ x", table, order="t", folds=3, keep="x")
    assert np.array_equal(np.isnan(found.predictions), table["t"] < 30)
    for fold in range(3):
        held = found.fold == fold
        past = tw.fit("y ~ x", take(table, table["t"] < table["t"][held].min()))
        np.testing.assert_allclose(found.predictions[held], past.predict(take(table, held)))
    assert "30 rows were in no held-out fold" in repr(found)


@pytest.mark.parametrize("noise", ["standard_normal", "standard_exponential"])
def test_prediction_intervals_cover(noise):
    rng, covered = np.random.default_rng(1), []
    for _ in range(30):
        x = rng.normal(size=(1150, 5))
        y = x[:, 0] + 0.3 * x[:, 1] + getattr(rng, noise)(1150)
        found = tw.assess(x[:150], y[:150], folds=5, criterion="aic", search="forward")
        _, lower, upper = found.predict(x[150:], "prediction")
        covered.append(np.mean((lower <= y[150:]) & (y[150:] <= upper)))
    assert 0.93 < np.mean(covered) < 0.97


def test_intervals_for_counts_cover_and_stay_above_zero():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 2))
    y = rng.poisson(np.exp(1 + 0.8 * x[:, 0]))
    found = tw.assess(x[:1000], y[:1000], folds=3, family="poisson")
    _, lower, upper = found.predict(x[1000:], "prediction")
    assert 0.93 < np.mean((lower <= y[1000:]) & (y[1000:] <= upper)) < 0.97
    assert lower.min() == 0
    assert found.error.loss == pytest.approx(
        metrics.mean_poisson_deviance(y[:1000], found.predictions)
    )


def test_weights_count_in_the_error_and_narrow_the_intervals():
    rng = np.random.default_rng(0)
    table = line(80, rng, w=rng.uniform(0.5, 3, 80))
    found = tw.assess("y ~ x", table, weights="w")
    squares = (table["y"] - found.predictions) ** 2
    assert found.mse == pytest.approx(np.average(squares, weights=table["w"]))
    fit, _, upper = found.predict({"x": [0, 0], "w": [1, 4]}, "prediction")
    assert (upper - fit)[0] == pytest.approx(2 * (upper - fit)[1])
    with pytest.raises(tw.TermwiseError, match="weights="):
        found.predict({"x": [0]}, "prediction")
    with pytest.raises(tw.TermwiseError, match="needs 99 held-out rows"):
        found.predict({"x": [0]}, "prediction", level=0.99, weights=1)


def test_a_level_that_only_a_held_out_fold_has_is_scored_and_named():
    g = np.array(["a"] * 10 + ["b"] * 9 + ["rare"])
    table = {"g": g, "y": 5.0 * (g == "b") + np.random.default_rng(0).normal(size=20)}
    found = tw.assess("y ~ g", table, folds=5)
    assert found.predictions[19] == pytest.approx(table["y"][found.fold != found.fold[19]].mean())
    assert np.isfinite(found.predictions).all()
    assert "Row 19" in found.notes[0] and "'g'" in found.notes[0]


def test_a_gap_that_only_a_held_out_fold_has_is_scored_and_named():
    table = line(40, np.random.default_rng(0))
    table["x"][7] = np.nan
    found = tw.assess("y ~ x", table, missing="indicator")
    assert found.predictions[7] == pytest.approx(table["y"][found.fold != found.fold[7]].mean())
    assert "Row 7" in found.notes[0]


def test_rows_that_select_leaves_out_are_counted_and_keep_their_place():
    table = line(40, np.random.default_rng(0))
    table["x"][:4] = np.nan  # a tenth: more than that of some training folds
    found = tw.assess("y ~ x", table, folds=np.arange(40) // 10)
    assert np.array_equal(np.isnan(found.predictions), np.arange(40) < 4)
    assert "missing predictor: 4" in repr(found)


def test_inner_fold_labels_follow_the_rows():
    cv, inner = registry.installed().find("criterion", "cv").cls, np.arange(32) % 3
    found = tw.assess(FORMULA, CARS, folds=4, criterion=cv(inner))
    for fold in range(4):
        train = found.fold != fold
        alone = tw.select(FORMULA, take(CARS, train), criterion=cv(inner[train]))
        assert found.chosen[fold] == alone.best.formula
    predefined = tw.assess(FORMULA, CARS, folds=4, criterion=cv(PredefinedSplit(inner)))
    assert predefined.chosen == found.chosen


def test_a_response_is_centred_on_the_training_rows_alone():
    centred, plain = (tw.assess(f"{y} ~ wt", CARS) for y in ("center(mpg)", "mpg"))
    assert centred.rmse == pytest.approx(plain.rmse)


def test_other_kinds_of_folds():
    table = line(30, np.random.default_rng(0))
    model = tw.fit("y ~ x", table)
    press = np.mean((model.residuals / (1 - model.leverage())) ** 2)
    assert tw.assess("y ~ x", table, folds="loo").mse == pytest.approx(press)
    lone = tw.assess("y ~ x", table, folds="holdout(0.3)")
    squares = ((table["y"] - lone.predictions) ** 2)[lone.fold == 0]
    assert lone.error.se == pytest.approx(squares.std(ddof=1) / 3)
    for splitter in (TimeSeriesSplit(3), ShuffleSplit(4, test_size=10, random_state=0)):
        losses = [
            (tw.fit("y ~ x", take(table, a)).predict(take(table, b)) - table["y"][b]) ** 2
            for a, b in splitter.split(table["x"])
        ]
        found = tw.assess("y ~ x", table, folds=splitter.split(table["x"]), keep="x")
        assert found.mse == pytest.approx(np.mean(losses))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "2 folds"),
        ({"folds": "aic"}, "cuts no folds"),
        ({"folds": [0, 1]}, "2 fold labels for 32"),
        ({"fold": 3}, "Unknown option"),
        ({"client": "here"}, "Client"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(tw.TermwiseError, match=message):
        tw.assess(FORMULA, CARS, **options)


def test_ctrl_c_in_one_fold_stops_them_all():
    calls = []

    def search(problem):
        calls.append(problem.context.n)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return Outcome()

    with pytest.raises(KeyboardInterrupt):
        tw.assess(FORMULA, CARS, search=search, n_jobs=1)
    assert len(calls) == 3


def auc_within_folds(y, p, fold):
    folds = [fold == k for k in np.unique(fold)]
    pairs = [y[rows].sum() * (1 - y[rows]).sum() for rows in folds]
    return np.average([metrics.roc_auc_score(y[rows], p[rows]) for rows in folds], weights=pairs)


def test_binomial_scores_equal_scikit_learn_in_stratified_folds():
    births = tw.example("birthwt")
    found = tw.assess("low ~ lwt + smoke + ht", births, family="binomial", criterion="aic", folds=5)
    y, p = found.observed, found.predictions
    assert np.ptp(np.bincount(found.fold, y)) <= 1
    assert found.log_loss == pytest.approx(metrics.log_loss(y, p))
    assert found.brier == pytest.approx(metrics.brier_score_loss(y, p))
    assert found.auc == pytest.approx(auc_within_folds(y, p, found.fold))
    predicted, observed, count = found.calibration
    assert (np.diff(predicted) > 0).all() and count.sum() == 189
    assert observed @ count == pytest.approx(y.sum())
    x = sm.add_constant(np.column_stack([births[name] for name in ("lwt", "smoke", "ht")]))
    held = found.fold == 0
    full = sm.Logit(y[~held], x[~held]).fit(disp=0).predict(x[held])
    assert found.full.by_fold[0] == pytest.approx(2 * metrics.log_loss(y[held], full))
    with pytest.raises(tw.TermwiseError, match="calibration"):
        found.predict(births, "prediction")


def test_successes_out_of_trials_score_as_their_trials_would():
    rng = np.random.default_rng(0)
    x, n = rng.normal(size=40), rng.integers(1, 6, 40)
    k = rng.binomial(n, 1 / (1 + np.exp(-x)))
    found = tw.assess("k ~ x", {"x": x, "k": k, "n": n}, family='binomial(trials="n")', folds=4)
    y = np.concatenate([np.arange(trials) < events for trials, events in zip(n, k, strict=True)])
    p, fold = np.repeat(found.predictions, n), np.repeat(found.fold, n)
    assert (found.log_loss, found.brier, found.auc) == pytest.approx(
        (metrics.log_loss(y, p), metrics.brier_score_loss(y, p), auc_within_folds(y, p, fold))
    )


@pytest.mark.parametrize("one_se", [False, True])
def test_the_nested_size_equals_a_loop_over_searches_by_size(one_se):
    formula, labels = "mpg ~ hp + wt + qsec + disp + drat + am", np.arange(32) % 4
    options = {"criterion": "aic", "search": "forward"}
    errors = np.empty((4, 7))
    for fold in range(4):
        test = take(CARS, labels == fold)
        by_size = tw.select(formula, take(CARS, labels != fold), per_size=True, **options).by_size
        errors[fold] = [np.mean((by_size[k].predict(test) - test["mpg"]) ** 2) for k in range(7)]
    loss, se = errors.mean(axis=0), errors.std(axis=0, ddof=1) / 2
    size = np.argmax(loss <= loss.min() + one_se * se[loss.argmin()])
    found = tw.select(formula, CARS, nested=labels, one_se=one_se, **options)
    np.testing.assert_allclose([found.nested.loss, found.nested.se], [loss, se])
    assert found.best.size == found.nested.size == size
    assert (
        found.best.terms == tw.select(formula, CARS, per_size=True, **options).by_size[size].terms
    )
    assert pickle.loads(pickle.dumps(found)).nested.size == size


def test_the_nested_size_of_an_exact_fit_is_the_least():
    x = np.arange(20.0)
    found = tw.select("y ~ poly(x, range(1, 6))", {"x": x, "y": 1 + 2 * x}, nested=True)
    assert found.best.terms == ["poly(x, 1)"]


def test_names_stay_text_in_a_notebook():
    table = line(30, np.random.default_rng(0))
    search = tw.select("y ~ .", {"<b>": table["x"], "y": table["y"]})
    for result in (search.assess(3), search.stability(3), search.near_ties(), search.why("<b>")):
        assert "&lt;b&gt;" in result._repr_html_() and "<b>" not in result._repr_html_()


def test_a_centred_response_does_not_change_the_nested_losses():
    cars = tw.example("mtcars")
    plain, centred = (
        tw.select(f"{y} ~ wt + hp + qsec", cars, nested=4).nested.loss
        for y in ("mpg", "center(mpg)")
    )
    assert centred == pytest.approx(plain)
