"""Each export is run in its own language, and compared with `predict`."""

import re
import sqlite3
from functools import partial

import duckdb
import ironcalc
import numpy as np
import pandas as pd
import pytest
from attrs import frozen
from matplotlib.mathtext import MathTextParser

import termwise as tw
from postgres import postgres
from termwise.contracts import Basis, expr
from termwise.output.export import export
from written_models import MODELS, model, new_rows, rows


def in_python(fit, table, **options):
    exec(export(fit.fitted, "python", **options), module := {})

    def attempt(row):
        try:
            return module["predict"](row)
        except ValueError:
            return np.nan

    return np.array([attempt(row) for row in table.to_dict("records")])


DUCK = duckdb.connect(config={"threads": 1})


def in_duckdb(fit, table, **options):
    DUCK.register("cases", table)
    found = DUCK.execute(f"SELECT {export(fit.fitted, 'sql', **options)} FROM cases").fetchall()
    return np.array(found, dtype=float)[:, 0]


def in_sqlite(fit, table, **options):
    to = "sqlite" if {"day", "wave"} & set(fit.variables) else "sql"
    database = sqlite3.connect(":memory:")
    table.to_sql("cases", database, index=False)
    found = database.execute(f"SELECT {export(fit.fitted, to, **options)} FROM cases").fetchall()
    database.close()
    return np.array(found, dtype=float)[:, 0]


def in_sheet(fit, table, header=None, **options):
    formula = export(fit.fitted, "spreadsheet", columns=header or list(table), **options)
    book = ironcalc.create("book", "en", "UTC", "en")
    answer, found = table.shape[1] + 1, []
    for column, name in enumerate(table, 1):
        book.update_cell_with_text(0, 1, column, name)
    book.update_cell_with_formula(0, 2, answer, formula)
    for row in table.to_dict("records"):
        for column, value in enumerate(row.values(), 1):
            if pd.isna(value):
                book.clear_cell_contents(0, 2, column)
            elif isinstance(value, pd.Timestamp):
                serial = (value - pd.Timestamp("1899-12-30")).total_seconds() / 86400
                book.update_cell_with_number(0, 2, column, serial)
            else:
                kind = {str: "text", bool: "bool"}.get(type(value), "number")
                getattr(book, f"update_cell_with_{kind}")(0, 2, column, value)
        book.evaluate()
        value = book.get_cell_value(0, 2, answer)
        found.append(np.nan if value == "#N/A" else float(value))
    return np.array(found)


TYPES = {"f": "float8", "i": "bigint", "b": "boolean", "M": "timestamp"}


def in_postgres(database, to, fit, table, **options):
    formula = export(fit.fitted, to, **options)
    kinds = [TYPES.get(np.asarray(table[name].dropna()).dtype.kind, "text") for name in table]
    columns = [name.replace('"', '""') for name in table]
    header = ", ".join(f'"{name}" {kind}' for name, kind in zip(columns, kinds, strict=True))
    with database.transaction(force_rollback=True), database.cursor() as cursor:
        cursor.execute(f"CREATE TEMPORARY TABLE cases ({header})")
        with cursor.copy("COPY cases FROM STDIN") as copy:
            for row in table.to_dict("split")["data"]:
                copy.write_row([None if pd.isna(value) else value for value in row])
        return np.array(cursor.execute(f"SELECT {formula} FROM cases").fetchall(), float)[:, 0]


@pytest.fixture(scope="module")
def server():
    with postgres() as database:
        yield database


@pytest.fixture
def run(request):
    if callable(request.param):
        return request.param
    return partial(in_postgres, request.getfixturevalue("server"), request.param)


everywhere = pytest.mark.parametrize(
    "run", [in_python, in_duckdb, in_sqlite, in_sheet, "sql", "postgresql"], indirect=True
)


@everywhere
@pytest.mark.parametrize("name", MODELS)
def test_it_predicts_as_the_model_does(run, name):
    fit, table = model(name), new_rows()
    np.testing.assert_allclose(run(fit, table), fit.predict(table), rtol=1e-9, atol=1e-9)


@everywhere
@pytest.mark.parametrize(
    ("name", "column", "value"),
    [
        ("factor", "g", "new"),
        ("factor", "g", "A"),
        ("factor", "g", None),
        ("factor", "k", 5),
        ("ns", "x", np.nan),
        ("piecewise", "x", np.nan),
        ("nested", "z", np.nan),
        ("log", "x", 0.0),
        ("sqrt", "x", -1.0),
        ("month", "day", pd.NaT),
        ("marked", "kind", "new"),
        ("marked", "gappy", -1.0),
        ("logistic", "x", np.nan),
    ],
)
def test_a_row_that_cannot_be_predicted_gets_no_number(run, name, column, value):
    table = new_rows().iloc[:3].copy()
    table.loc[1, column] = value
    assert np.isnan(run(model(name), table)).tolist() == [False, True, False]


@pytest.mark.parametrize("run", [in_python, in_sqlite, in_sheet])
@pytest.mark.parametrize(("name", "column"), [("poly", "x"), ("marked", "gappy")])
def test_stray_text_is_not_read_as_zero(run, name, column):
    assert np.isnan(run(model(name), new_rows().assign(**{column: "?"}))).all()


@pytest.mark.parametrize("run", [in_sqlite, in_sheet])
def test_a_wrong_column_gives_no_number(run):
    table = new_rows()[["z", "k"]]
    options = {"header": ["x", "k"]} if run is in_sheet else {}
    assert np.isnan(run(model("poly"), table, **options)).all()


def test_python_names_the_term_that_it_cannot_compute():
    exec(model("factor").export("python"), module := {})
    with pytest.raises(ValueError, match=r"factor\(k\)"):
        module["predict"]({"g": "a", "k": 5})


ODD = ["=1+1", "it's", 'say "hi"', "back\\slash", "two\nlines", "{0} 50% a_b", "é" * 300, "--"]


def odd_model():
    table = rows()[["y", "x", "z", "k"]].rename(columns={"x": "math", "z": "=A1", "k": "total"})
    table["a \"b' c"] = np.resize(ODD, len(table))
    return tw.fit("y ~ .", table), table.iloc[:10]


@everywhere
def test_names_and_levels_stay_text(run):
    fit, table = odd_model()
    np.testing.assert_allclose(run(fit, table), fit.predict(table), rtol=1e-10)


def test_latex_escapes_names_and_levels():
    text = odd_model()[0].export("latex")
    assert r"\text{\{0\} 50\% a\_b}" in text
    assert r"\text{back\textbackslash{}slash}" in text


@pytest.mark.parametrize("name", ["large offset", "nested", "fourier", "piecewise", "logistic"])
def test_latex_parses(name):
    first, *lines, last = model(name).export("latex").splitlines()
    assert (first, last) == (r"\begin{align*}", r"\end{align*}")
    for line in lines[:2] + lines[-1:]:
        line = line.replace("&", "").removesuffix(r"\\").replace(r"\land", r"\wedge")
        assert (
            MathTextParser("path").parse("$" + re.sub(r"\\([lg])e ", r"\\\1eq ", line) + "$").width
        )


def test_latex_of_a_parabola():
    fit = tw.fit("mpg ~ poly(hp, 2)", tw.example("mtcars"))
    assert export(fit.fitted, "latex", digits=3).splitlines()[1:4] == [
        r"\text{mpg} &= 40.4 \\",
        r"&\quad - 0.213 \cdot \text{hp} \\",
        r"&\quad + 0.000421 \cdot \text{hp}^{2}",
    ]


@frozen
class Tangle(Basis):
    """Operations whose grouping or types differ between languages."""

    def columns(self, x, state):
        return np.column_stack(
            [
                np.exp(-(((x - 5) / 2) ** 2)),
                1 / (x * (x - -1)) - (3 - x) + 2 ** (-x),
                np.where((x < 3) | (x > 7) & (x < 8), np.floor(-x), abs(4 - x) ** 1.5),
                (x > 5) / 2 - np.minimum(x, 2) * -3,
            ]
        )

    def expressions(self, x, state):
        return [
            expr.exp(-(((x - np.float64(5)) / 2) ** 2)),
            np.float64(1) / (x * (x - -1)) - (3 - x) + 2 ** (-x),
            expr.where((x < 3) | (x > 7) & (x < 8), expr.floor(-x), abs(4 - x) ** 1.5),
            (x > 5) / 2 - expr.minimum(x, 2) * -3,
        ]


@everywhere
def test_a_third_party_basis(run):
    tw.register("tangle", Tangle)
    fit, table = tw.fit("y ~ tangle(x)", rows()), new_rows()
    np.testing.assert_allclose(run(fit, table), fit.predict(table), rtol=1e-10)


@everywhere
def test_extreme_odds_do_not_overflow(run):
    table = new_rows().iloc[:2].assign(x=[-1e5, 1e5])
    np.testing.assert_allclose(run(model("trials"), table), [0, 1], atol=1e-300)


@everywhere
def test_a_mean_that_underflows_is_zero(run):
    fit, table = tw.fit("visits ~ x", rows(), family="poisson"), new_rows()[:1].assign(x=-1e5)
    assert run(fit, table) == [0]


@everywhere
@pytest.mark.parametrize("values", [[True, False], [4.0, -6.0, 0.5], [1, 0]])
@pytest.mark.parametrize("term", ["category", "factor(plain)", "plain * x"])
def test_booleans_and_numbers_as_categories(run, values, term):
    table = rows(12)[["x", "y"]].assign(plain=np.resize(values, 12))
    table["category"] = table["plain"]
    fit = tw.fit(f"y ~ {term}", table.astype({"category": "category"}))
    np.testing.assert_allclose(run(fit, table), fit.predict(table))


@pytest.mark.parametrize("run", [in_sqlite, in_sheet])
@pytest.mark.parametrize("text", ["?", "-", "1 or 2"])
def test_stray_text_is_not_read_as_false(run, text):
    assert np.isnan(run(tw.fit("y ~ flag", rows()), new_rows().assign(flag=text))).all()


@everywhere
@pytest.mark.parametrize(("closed", "means"), [("left", [3, 10, 17.5]), ("right", [3.5, 11, 18])])
@pytest.mark.parametrize("unit", [10, 3])
def test_a_row_on_a_break_is_in_its_piece(run, closed, means, unit):
    table = pd.DataFrame({"x": np.arange(22) / unit, "y": np.arange(22.0)})
    fit = tw.fit(f"y ~ piecewise(x, 3, closed='{closed}')", table)
    np.testing.assert_allclose(np.unique(fit.predict(table)), means)
    np.testing.assert_allclose(run(fit, table), fit.predict(table))


@everywhere
def test_probit(run):
    fit, table = tw.fit("ill ~ x", rows(), family='binomial(link="probit")'), new_rows()
    np.testing.assert_allclose(run(fit, table, scale="link"), fit.predict(table, scale="link"))
    if run not in (in_python, in_sheet):
        with pytest.raises(tw.TermwiseError, match='scale="link"'):
            run(fit, table)
    else:
        np.testing.assert_allclose(run(fit, table), fit.predict(table))


def test_more_terms_than_a_database_nests_or_a_cell_holds():
    table = pd.DataFrame({"id": np.arange(1020), "y": np.sin(np.arange(1020))})
    fit, few = tw.fit("y ~ factor(id)", table), table.iloc[::100]
    np.testing.assert_allclose(in_sqlite(fit, few), few["y"], atol=1e-9)
    with pytest.raises(tw.TermwiseError, match="8,192"):
        fit.export("spreadsheet")


def test_a_term_that_would_lose_its_digits_is_refused():
    fit = tw.fit("y ~ bs(skewed, 25, degree=20)", rows(600))
    assert "its terms cancel" in fit.equation()
    with pytest.raises(tw.TermwiseError, match=r"degree=20\) cannot be exported"):
        fit.export("python")


def test_refusals():
    fitted = model("poly").fitted
    for to, options, message in [
        ("pyton", {}, "Did you mean 'python'"),
        ("sql", {"digits": 3}, "every digit"),
        ("sql", {"scale": "logit"}, "scale="),
        ("python", {"columns": ["x"]}, "by name"),
        ("spreadsheet", {"columns": ["z"]}, "Unknown column 'x'"),
    ]:
        with pytest.raises(tw.TermwiseError, match=message):
            export(fitted, to, **options)
    with pytest.raises(tw.TermwiseError, match="cannot tell 'x' from 'X'"):
        tw.fit("y ~ x + X", rows().rename(columns={"z": "X"})).export("sql")
