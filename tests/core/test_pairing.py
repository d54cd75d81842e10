"""Rows and columns are paired as the caller means, or not at all."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import termwise as tw
from commands import termwise
from termwise.sklearn import TermwiseClassifier, TermwiseRegressor

CARS = pd.DataFrame(tw.example("mtcars"))
X, Y = CARS[["hp", "wt", "qsec"]], CARS["mpg"]
SORTED = Y.sort_values()


@pytest.mark.parametrize(
    "call",
    [
        lambda: tw.fit(X, SORTED),
        lambda: tw.assess(X, Y, folds=CARS["cyl"].sort_values()),
        lambda: tw.select(X, Y, nested=CARS["cyl"].sort_values()),
        lambda: tw.fit(X, SORTED.to_frame()),
        lambda: tw.fit(X.to_numpy(), Y, weights=SORTED),
        lambda: tw.fit("mpg ~ wt", CARS, weights=SORTED),
        lambda: tw.select("mpg ~ wt", dict(CARS.items()), groups=SORTED),
        lambda: tw.fit("y ~ x", {"y": SORTED, "x": X["wt"]}),
        lambda: tw.fit(X, Y).predict(X, "prediction", weights=SORTED),
    ],
)
def test_the_same_index_in_another_order_is_refused(call):
    with pytest.raises(tw.TermwiseError, match="in another order"):
        call()


def test_unrelated_indexes_pair_by_position():
    assert tw.fit(X.set_axis(range(100, 132)), Y).coef == tw.fit(X, Y).coef


def test_an_array_must_be_as_wide_as_in_training(tmp_path):
    array = X.to_numpy()
    found = tw.select(array, Y, max_size=1)
    found.best.save(tmp_path / "model.json")
    inside = TermwiseRegressor().fit(array, Y).model_
    loaded = tw.load(tmp_path / "model.json")
    for model in (found.best, loaded, found.assess(2), found.near_ties(2), inside):
        assert len(model.predict(array)) == 32
        for wrong in (CARS.to_numpy(), array[:, :2], array[0]):
            with pytest.raises(tw.TermwiseError, match="fitted to 3 columns"):
                model.predict(wrong)


def test_an_array_does_not_stand_for_columns_named_from_x1():
    named = X.set_axis(["x1", "x2", "x3"], axis=1)
    with pytest.raises(tw.TermwiseError, match="by name"):
        tw.fit("mpg ~ x1 + x2", named.assign(mpg=Y)).predict(named.to_numpy())


@pytest.mark.parametrize("fit", [tw.fit, TermwiseRegressor().fit])
def test_the_response_left_in_x_is_refused(fit):
    table = X.assign(y=Y)
    for y in (table["y"], table[["y"]]):
        with pytest.raises(tw.TermwiseError, match="'y' is the response"):
            fit(table, y)


def test_stored_tables_as_x_and_as_new_rows(tmp_path):
    X.to_parquet(tmp_path / "x.parquet")
    model = tw.fit(X, Y)
    for stored in (tw.parquet(tmp_path / "x.parquet"), dd.from_pandas(X, npartitions=2)):
        assert model.predict(stored) == approx(model.predict(X))
        with pytest.raises(tw.TermwiseError, match="Give a formula"):
            tw.select(stored, Y)


def test_a_key_that_the_first_record_lacks_is_still_a_column():
    records = [{"mpg": 20.0}, *CARS[["mpg", "wt"]].to_dict("records")]
    assert tw.fit("mpg ~ .", records).coef == approx(tw.fit("mpg ~ wt", CARS).coef)


def test_long_ids_are_not_merged():
    table = CARS.assign(site=2**60 + 100 * (np.arange(32) // 4))
    with pytest.raises(tw.TermwiseError, match="Convert it to text"):
        tw.fit("mpg ~ factor(site)", table)
    with pytest.raises(tw.TermwiseError, match="Convert it to text"):
        tw.select("mpg ~ wt", table, groups="site")
    assert tw.fit("mpg ~ factor(site)", table.astype({"site": str})).df == 8


@pytest.mark.parametrize("weights", [[1, 2, 3], [-1, 1]])
def test_weights_of_new_rows_are_checked(weights):
    with pytest.raises(tw.TermwiseError, match="weights"):
        tw.fit(X, Y).predict(X[:2], "prediction", weights=weights)


def test_names_come_in_any_collection():
    assessed = tw.assess(X, Y, folds=2, keep=iter(["qsec"]), curves=X.columns[:1])
    assert all("qsec" in formula for formula in assessed.chosen)
    for option in ("keep", "curves", "interactions"):
        with pytest.raises(tw.TermwiseError, match=f"{option}= takes"):
            tw.select(X, Y, **{option: 3})


@pytest.mark.parametrize("x", [[np.ones(2), np.ones(3), np.ones(1)], [10**400, 2, 3]])
def test_odd_cells_are_refused_by_column(x):
    with pytest.raises(tw.TermwiseError, match="'x' must hold"):
        tw.fit("y ~ x", {"y": [1, 2, 3], "x": x})


@pytest.mark.parametrize("levels", [["01", "1", "b", "c"], ["01", "1", "2", "3"], ["true", "b"]])
def test_levels_in_a_file_keep_their_spelling(tmp_path, levels):
    table = CARS.assign(g=np.resize(levels, 32))
    train, new, saved = (tmp_path / name for name in ("train.csv", "new.csv", "model.json"))
    table.to_csv(train, index=False)
    table[:1].to_csv(new, index=False)
    assert termwise("fit", train, "mpg ~ factor(g)", "--save", saved).status == 0
    predicted = termwise("predict", saved, new, "--json").json["prediction"]
    assert predicted == approx([Y[table["g"] == levels[0]].mean()])


@pytest.mark.parametrize("event", ["0", "'manual'"])
def test_the_classifier_has_one_event(event):
    with pytest.raises(tw.TermwiseError, match="Leave out event="):
        TermwiseClassifier(family=f"binomial(event={event})").fit(X, CARS["am"])


def test_a_column_called_intercept_keeps_its_share():
    table = CARS.rename(columns={"wt": "Intercept"})
    model = tw.fit("mpg ~ Intercept", table)
    assert sum(model.contributions(table).values()) == approx(model.predict(table))


def test_an_automatic_curve_is_kept_by_its_plain_name():
    found = tw.select("mpg ~ wt", CARS, curves=True, keep="ns(wt, 3)")
    assert found.best.terms == ["ns(wt, 3, clamp=True)"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: tw.fit("mpg ~ wt + offset(log(mpg))", CARS), "no offset may read it"),
        (lambda: tw.fit("mpg ~ z", CARS.assign(z=[0, 1, "?", 1] * 8)), "looks like numbers"),
        (lambda: tw.fit("mpg ~ z", CARS.assign(z=None), missing="drop"), 'pass missing="indic'),
        (lambda: tw.fit(X, Y).coef_table("95%"), "level="),
        (lambda: tw.select(X, Y, max_size=True), "whole number"),
        (lambda: tw.assess(X, Y, holdout=0.3), "is for select"),
    ],
)
def test_refusals_name_the_cause(call, words):
    with pytest.raises(tw.TermwiseError, match=words):
        call()
