"""Columns that are not what they seem: row labels, codes, and the response again."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pytest import approx

import termwise as tw
from commands import termwise
from termwise.sklearn import TermwiseRegressor

pytestmark = pytest.mark.filterwarnings("ignore::termwise.TermwiseWarning")

rng = np.random.default_rng(0)
N = 60
TABLE = pd.DataFrame({"x": rng.normal(size=N), "z": rng.normal(size=N)})
TABLE["y"] = TABLE["x"] + np.arange(N) / 5 + rng.normal(size=N)


@pytest.mark.parametrize("name", ["id", "Row_ID", "X", "Unnamed: 0", "__index_level_0__"])
def test_the_dot_leaves_out_row_numbers(name):
    table = TABLE.assign(**{name: np.arange(N)})
    with pytest.warns(tw.TermwiseWarning, match="left out"):
        assert tw.fit("y ~ .", table).variables == ["x", "z"]
    assert name in tw.fit(f"y ~ . + `{name}`", table).variables
    assert name not in tw.select(table.drop(columns="y"), table["y"]).best.variables


def test_what_is_not_a_row_number_stays():
    table = TABLE.assign(id=np.arange(N) // 2, NO=rng.permutation(N) * 2, week=np.arange(N))
    assert tw.fit("y ~ .", table).variables == ["x", "z", "id", "NO", "week"]
    for option in ("keep", "order"):
        found = tw.select("y ~ .", TABLE.assign(id=np.arange(N)), **{option: "id"})
        assert "id" in found.best.variables


def test_a_stored_index_is_used_only_by_name(tmp_path):
    table = TABLE.set_axis(pd.Index(np.arange(N) * 3 + 7, name="patient"))
    table.to_parquet(path := tmp_path / "a.parquet")
    for rows in (pa.table(table), tw.parquet(path)):
        assert tw.fit("y ~ .", rows).variables == ["x", "z"]
        assert tw.fit("y ~ patient", rows).variables == ["patient"]
    x = pa.table(table[["x", "z"]])
    assert tw.fit(x, table["y"]).variables == ["x", "z"]
    assert "patient" not in TermwiseRegressor().fit(x, table["y"]).terms_
    assert list(tw.read(path)) == ["x", "z", "y"]
    assert list(tw.read(path, columns="patient")) == ["patient"]


def test_leading_zeros_make_codes_unless_numbers_are_asked_for(tmp_path):
    numbers = TABLE.assign(m=np.arange(N) % 12 + 1)
    codes = numbers.assign(m=numbers["m"].map("{:02}".format))
    codes.to_csv(path := tmp_path / "a.csv", index=False)
    for rows in (codes, tw.read(path)):
        factor = tw.fit("y ~ m", rows)
        assert (factor.df, "leading zeros" in factor.notes[0]) == (12, True)
        assert factor.predict(numbers) == approx(factor.predict(rows))
        for formula in ("y ~ poly(m, 2)", "m ~ x", "y ~ factor(m, reference=3)"):
            wanted = tw.fit(formula, numbers)
            assert list(tw.fit(formula, rows).coef.values()) == approx(list(wanted.coef.values()))
            assert wanted.predict(rows) == approx(wanted.predict(numbers))
    ran = termwise("fit", path, "y ~ x", "--weights", "m", "--json")
    assert ran.json["coef"] == approx(tw.fit("y ~ x", numbers, weights="m").coef)


def test_a_factor_of_times_as_text_still_predicts_them():
    text = TABLE.assign(t=np.resize(["2024-01-01 08:00:00", "2024-01-01 09:00:00"], N))
    model = tw.fit("y ~ t", text.astype({"t": "category"}))
    assert model.predict(text) == approx(text.groupby("t")["y"].transform("mean"))


def test_seasons_are_not_months():
    table = TABLE.assign(season=np.resize(["2008-09", "2009-10", "2010-11"], N))
    assert list(tw.fit("y ~ season", table).coef)[1:] == ["season2009-10", "season2010-11"]


def test_dates_with_a_stray_mark_are_refused():
    days = [*pd.date_range("2024-01-01", periods=N - 1).astype(str), "?"]
    with pytest.raises(tw.TermwiseError, match=r"looks like dates, but for '\?'"):
        tw.fit("y ~ .", TABLE.assign(day=days))


@pytest.mark.parametrize(
    ("column", "said"),
    [
        ((TABLE["y"] * 1.8 + 32).round(2).mask(TABLE.index < 3), "straight line in 'w'"),
        (-TABLE["y"] / 1000, "straight line in 'w'"),
        (TABLE["z"].mask(TABLE.index < 2, -999), "-999 in 'w'"),
        (TABLE["z"].mask(TABLE.index < 2, 9999), "9999 in 'w'"),
        ((1e5 * TABLE["z"].abs()).mask(TABLE.index < 2, -99), "-99 in 'w'"),
        (np.linspace(40, 99, N), None),
        (TABLE["y"] + rng.normal(size=N) / 10, None),
    ],
)
def test_suspect_values_are_noted(column, said):
    notes = tw.fit("y ~ x + w", TABLE.assign(w=column)).notes
    assert [said in note for note in notes] == ([True] if said else [])
