import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
    check_set_output_transform_pandas,
    check_transformer_get_feature_names_out_pandas,
)

import termwise as tw
from termwise.sklearn import TermwiseClassifier, TermwiseRegressor, TermwiseSelector

ESTIMATORS = [TermwiseRegressor, TermwiseClassifier, TermwiseSelector]
CARS = pd.DataFrame(tw.example("mtcars"))
X, Y = CARS[["hp", "wt", "qsec", "drat"]], CARS["mpg"]
COUNTS = np.random.default_rng(0).integers(0, 4, len(Y))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("cls", ESTIMATORS)
def test_scikit_learns_own_checks(cls):
    check_estimator(cls())
    check_dataframe_column_names_consistency(cls.__name__, cls())
    if cls is TermwiseSelector:
        check_set_output_transform_pandas(cls.__name__, cls())
        check_transformer_get_feature_names_out_pandas(cls.__name__, cls())


@pytest.mark.parametrize("left", ["", "mpg ~ "])
def test_it_chooses_as_select_does(left):
    terms = "poly(hp, range(1, 4)) + wt + qsec"
    best = tw.select(f"mpg ~ {terms}", CARS, criterion="aic").best
    fitted = TermwiseRegressor(left + terms, criterion="aic").fit(X, Y)
    assert fitted.terms_ == best.terms
    np.testing.assert_allclose(fitted.predict(X), best.predict(CARS))


def test_cross_validation_repeats_the_search():
    folds = KFold(4, shuffle=True, random_state=0)
    by_hand = []
    for train, test in folds.split(X):
        errors = tw.select(X.iloc[train], Y[train]).best.predict(X.iloc[test]) - Y[test]
        by_hand.append(-np.mean(errors**2))
    pipeline = make_pipeline(StandardScaler(), TermwiseRegressor())
    scores = cross_val_score(pipeline, X, Y, cv=folds, scoring="neg_mean_squared_error")
    np.testing.assert_allclose(scores, by_hand)
    grid = GridSearchCV(TermwiseRegressor(), {"max_size": [0, 2]}, cv=folds).fit(X, Y)
    assert grid.best_params_ == {"max_size": 2}


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_text_columns(frame):
    looms = tw.example("warpbreaks")
    table = frame({name: looms[name] for name in ("wool", "tension")})
    best = tw.select("breaks ~ .", looms).best
    fitted = TermwiseRegressor().fit(table, looms["breaks"])
    np.testing.assert_allclose(fitted.predict(table), best.predict(looms))
    output = frame.__module__.partition(".")[0]
    kept = TermwiseSelector().set_output(transform=output).fit_transform(table, looms["breaks"])
    assert list(kept.columns) == best.variables == ["tension"]
    assert list(kept["tension"]) == list(looms["tension"])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas, pa.table])
def test_the_selector_takes_dates(frame):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(32) % 2, "D")
    table = frame(X.assign(day=days))
    selector = TermwiseSelector().fit(table, Y)
    np.testing.assert_array_equal(selector.transform(table), X[selector.get_feature_names_out()])
    kept = TermwiseSelector("wt + day", keep=["wt", "day"]).fit_transform(table, Y)
    assert kept.tolist() == [list(row) for row in zip(X["wt"], days, strict=True)]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas, pa.table])
def test_columns_in_another_order_are_refused(frame):
    for cls, method in ((TermwiseRegressor, "predict"), (TermwiseSelector, "transform")):
        fitted = cls().fit(frame(X), Y)
        assert list(fitted.feature_names_in_) == list(X)
        with pytest.raises(ValueError, match="feature names should match"):
            getattr(fitted, method)(frame(X.iloc[:, ::-1]))


def test_the_selector_feeds_a_pipeline():
    pipeline = make_pipeline(TermwiseSelector(), LinearRegression()).fit(X, Y)
    best = tw.select(X, Y).best
    assert list(pipeline[:-1].get_feature_names_out()) == best.variables
    np.testing.assert_allclose(pipeline.predict(X), best.predict(X))


def test_whole_weights_count_rows_and_others_are_precisions():
    repeated = tw.select(*(part.iloc[np.arange(32).repeat(COUNTS)] for part in (X, Y))).best
    counted = TermwiseRegressor().fit(X, Y, COUNTS).model_
    assert (counted.n, counted.score) == (COUNTS.sum(), pytest.approx(repeated.score))
    precise = tw.select(X, Y, weights=COUNTS).best
    for estimator, weights in [
        (TermwiseRegressor(), COUNTS / 7),
        (TermwiseRegressor(weighting="precision"), COUNTS),
    ]:
        model = estimator.fit(X, Y, weights).model_
        assert (model.n, model.coef) == (precise.n, pytest.approx(precise.coef))


def test_copies_of_a_row_never_predict_each_other():
    rows = np.arange(32).repeat(COUNTS)
    together = tw.select(X.iloc[rows], Y.iloc[rows], criterion="loo", groups=rows).best
    model = TermwiseRegressor(criterion="loo").fit(X, Y, COUNTS).model_
    assert (model.terms, model.score) == (together.terms, pytest.approx(together.score))


def test_a_predefined_split_counts_the_rows_that_are_left_out():
    table, labels = X.assign(y=Y.mask(Y.index == 3)), np.arange(32) % 3
    found, wanted = (tw.assess("y ~ .", table, folds=f) for f in (PredefinedSplit(labels), labels))
    assert found.rmse == pytest.approx(wanted.rmse)


def test_groups_reach_the_search():
    fitted = TermwiseRegressor().fit(X, Y, groups=CARS["carb"])
    assert fitted.model_.score == pytest.approx(tw.select(X, Y, groups=CARS["carb"]).best.score)


def test_the_classifier_is_logistic_regression():
    births = pd.DataFrame(tw.example("birthwt"))
    table, labels = births.drop(columns="low"), np.where(births["low"], "low", "usual")
    fitted = TermwiseClassifier("lwt + ht + ptl", criterion="aic").fit(table, labels)
    used = table[fitted.model_.variables]
    peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10).fit(used, labels)
    np.testing.assert_allclose(fitted.predict_proba(table), peer.predict_proba(used), rtol=1e-6)
    assert list(fitted.predict(table)) == list(peer.predict(used))


def test_missing_values():
    gappy = X.assign(wt=X["wt"].mask(X.index < 2))
    with pytest.raises(tw.TermwiseError, match=r"\(NaN\) in 'wt'"):
        TermwiseRegressor().fit(gappy, Y)
    with pytest.raises(tw.TermwiseError, match=r"\(NaN\) in 'wt'"):
        TermwiseRegressor(missing="indicator").fit(X, Y).predict(gappy)
    fitted = TermwiseRegressor(missing="indicator", keep="wt").fit(gappy, Y)
    assert fitted.model_.n == 32
    assert np.isfinite(fitted.predict(gappy)).all()


@pytest.mark.parametrize(
    ("estimator", "weights", "message"),
    [
        (TermwiseRegressor("log(mpg) ~ ."), None, "TransformedTargetRegressor"),
        (TermwiseRegressor("hp ~ ."), None, "X must not hold it"),
        (TermwiseRegressor("hpp"), None, "Did you mean 'hp'"),
        (TermwiseRegressor(weighting="precise"), None, "Did you mean 'precision'"),
        (TermwiseRegressor(criterion="cv"), np.full(32, 1e9), "folds or resamples"),
        (TermwiseRegressor(), -COUNTS, "negative"),
        (TermwiseClassifier(family="poisson"), None, "not for two classes"),
    ],
)
def test_refusals(estimator, weights, message):
    with pytest.raises(tw.TermwiseError, match=message):
        estimator.fit(X, CARS["am"], weights)
