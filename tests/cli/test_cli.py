"""The command line gives the API's answers, and fails in plain words."""

import csv
import inspect
import io
import os
import sqlite3
import subprocess
import sys
from importlib.resources import files

import numpy as np
import pytest

import termwise as tw
from commands import termwise
from termwise.cli import commands
from termwise.cli.options import Modelling, Searching

CARS = tw.example("mtcars")
CARS_CSV = (files("termwise.data") / "mtcars.csv").read_bytes()
FORMULA = "mpg ~ poly(hp, range(1, 6)) + wt + qsec + factor(cyl)"
SELECT = ("select", "example:mtcars", FORMULA)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cars.csv").write_bytes(CARS_CSV)
    return tmp_path


def rows(text, **dialect):
    return list(csv.DictReader(io.StringIO(text), **dialect))


def test_select_shows_every_size_the_winner_and_its_equation():
    ran = termwise(*SELECT, "--search", "exhaustive")
    said = [line for line in ran.err.splitlines() if "compiling" not in line]  # on a first run
    assert (ran.status, said) == (0, [])
    assert ran.out.startswith("The best of each size:")
    assert "Best: mpg ~ poly(hp, 2) + wt\n" in ran.out
    assert tw.fit("mpg ~ poly(hp, 2) + wt", CARS).equation() in ran.out
    every = tw.select(FORMULA, CARS, search="exhaustive", per_size=True).by_size
    shown = termwise(*SELECT, "--json").json["by_size"]
    assert {row["size"]: row["terms"] for row in shown} == {k: m.terms for k, m in every.items()}


@pytest.mark.parametrize("options", [["--search", "forward"], ["--no-per-size"]])
def test_the_heading_claims_no_more_than_was_proved(options):
    assert "seen" in termwise("select", "cars.csv", "mpg ~ .", *options).out.splitlines()[0]


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("", {}),
        ("--criterion cv(folds=4) --seed 3", {"criterion": "cv(folds=4)", "seed": 3}),
        ("--search backward --keep drat --keep hp", {"search": "backward", "keep": ["drat", "hp"]}),
        ("--max-size 1 --weights gear", {"max_size": 1, "weights": "gear"}),
        ("--groups carb --one-se", {"groups": "carb", "one_se": True}),
        ("--order qsec --n-jobs 1", {"order": "qsec"}),
        ("--curves", {"curves": True}),
        ("--curve hp --interactions", {"curves": ["hp"], "interactions": True}),
        ("--interact hp --interact wt", {"interactions": ["hp", "wt"]}),
        ("--nested-folds 3 --n-jobs 1", {"nested": 3, "n_jobs": 1}),
    ],
)
def test_options_mean_what_they_do_in_python(flags, keywords):
    formula = "mpg ~ hp + wt + drat"
    shown = termwise("select", "-", formula, "--json", *flags.split(), stdin=CARS_CSV).json
    found = tw.select(formula, CARS, **keywords)
    assert (shown["terms"], shown["n"]) == (found.best.terms, 32)
    assert (shown["optimal"], shown["criterion"]) == (found.optimal, found.criterion)
    assert shown["coef"] == pytest.approx(found.best.coef)
    assert shown["score"] == pytest.approx(found.best.score)


def test_every_option_of_select_has_a_flag():
    offered = {*Searching().keywords(), *vars(Modelling())}
    offered |= set(inspect.signature(commands.select).parameters)
    assert set(inspect.signature(tw.select).parameters) - offered == {"data"}


def test_shrink():
    shown = termwise("fit", "example:mtcars", "mpg ~ .", "--shrink", "--json").json
    assert shown["coef"] == pytest.approx(tw.fit("mpg ~ .", CARS, shrink=True).coef)


def test_runners_up_and_tests_on_a_holdout():
    options = ["--n-best", 3, "--holdout", 0.4, "--errors", "robust"]
    shown = termwise(*SELECT, *options, "--json").json
    found = tw.select(FORMULA, CARS, n_best=3, holdout=0.4)
    assert [row["terms"] for row in shown["ranked"]] == [model.terms for model in found.ranked]
    errors = [row["se"] for row in shown["holdout"]["coef_table"]]
    assert errors == pytest.approx(found.infer(errors="robust").coefficients["se"])
    assert "The best of any size" in termwise(*SELECT, *options).out


def test_json_is_strict_where_a_figure_is_undefined():
    shown = termwise("fit", "-", "y ~ x", "--json", stdin=b"y,x\n1,2\n3,5\n").json
    assert shown["coef_table"][1]["se"] is None


def test_assess():
    arguments = ("assess", "cars.csv", "mpg ~ hp + wt", "--folds", 4, "--n-jobs", 1)
    expected = tw.assess("mpg ~ hp + wt", CARS, folds=4, n_jobs=1)
    shown = termwise(*arguments, "--json").json
    assert shown["rmse"] == pytest.approx(expected.rmse)
    assert shown["predictions"] == pytest.approx(expected.predictions)
    assert termwise(*arguments).out == f"{expected}\n"


def test_save_then_predict(folder):
    assert termwise("fit", "cars.csv", "mpg ~ poly(hp, 2)", "--save", "m.json").status == 0
    expected = tw.fit("mpg ~ poly(hp, 2)", CARS).predict(CARS, "prediction", level=0.8)
    options = ["--interval", "prediction", "--level", 0.8, "--contributions"]
    assert termwise("predict", "m.json", "cars.csv", *options, "-o", "out.csv") == (0, "", "")
    written = rows((folder / "out.csv").read_text())
    assert list(written[0])[:11] == list(CARS)
    for name, values in zip(("prediction", "lower", "upper"), expected, strict=True):
        np.testing.assert_allclose([float(row[name]) for row in written], values)
    shares = [float(value) for name, value in written[0].items() if name.startswith("share")]
    assert sum(shares) == pytest.approx(expected.fit[0])
    shown = termwise("predict", "m.json", "-", "--json", stdin=b"a,hp\nx,110\ny,\n").json
    assert shown == {"prediction": [pytest.approx(expected.fit[0]), None]}


def test_a_family():
    arguments = ("example:birthwt", "low ~ lwt + race", "--family", "binomial")
    births = tw.example("birthwt")
    model = tw.fit("low ~ lwt + race", births, family="binomial")
    shown = termwise("fit", *arguments, "--json", "--save", "m.json").json
    assert shown["coef"] == pytest.approx(model.coef)
    link = termwise("predict", "m.json", "example:birthwt", "--scale", "link", "--json").json
    assert link["prediction"] == pytest.approx(model.predict(births, scale="link"))
    shown = termwise("assess", *arguments, "--folds", "cv(3)", "--n-jobs", 1, "--json").json
    expected = tw.assess("low ~ lwt + race", births, family="binomial", folds=3, n_jobs=1)
    assert (shown["auc"], shown["brier"]) == pytest.approx((expected.auc, expected.brier))


def test_written_csv_keeps_text_as_text_and_the_files_notation():
    tw.fit("y ~ x", {"y": [1, 3, 5], "x": [0, 1, 2]}).save("m.json")
    given = "x;=name;prediction\n-1,25;=1+1;@a\n2; -2+3;+b\n"
    written = rows(termwise("predict", "m.json", "-", stdin=given.encode()).out, delimiter=";")
    predicted = [float(row.pop("prediction_").replace(",", ".")) for row in written]
    assert predicted == pytest.approx([-1.5, 5])
    assert written == [
        {"x": "-1,25", "'=name": "'=1+1", "prediction": "'@a"},
        {"x": "2", "'=name": "'-2+3", "prediction": "'+b"},
    ]


def test_export_prints_only_the_code():
    query = termwise("fit", "cars.csv", "mpg ~ wt", "--export", "sqlite").out
    ((value,),) = sqlite3.connect(":memory:").execute(f"select {query} from (select 3 as wt)")
    assert value == pytest.approx(tw.fit("mpg ~ wt", CARS).predict({"wt": [3]})[0])
    assert "F2" in termwise("fit", "cars.csv", "mpg ~ wt", "--export", "spreadsheet").out


def test_plot_and_report(folder):
    options = ["--plot", "p.svg", "--report", "r.html", "--n-jobs", 1, "--json"]
    assert termwise("select", "cars.csv", "mpg ~ wt + hp", *options).json["terms"] == ["wt", "hp"]
    assert "<svg" in (folder / "p.svg").read_text("utf-8")
    assert "mpg ~ wt + hp" in (folder / "r.html").read_text("utf-8")


def test_plugins():
    listed = {(p["kind"], p["name"]): p for p in termwise("plugins", "--json").json["plugins"]}
    assert listed["basis", "poly"]["package"] == f"termwise {tw.__version__}"
    assert "folds" in listed["criterion", "cv"]["options"]
    assert "exhaustive" in termwise("plugins").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["select", "cars.csv", "mpg ~ hpp"], "Did you mean 'hp'"),
        (["select", "example:cars", "mpg ~ ."], "Did you mean 'mtcars'"),
        (["select", "none.csv", "mpg ~ ."], "none.csv: No such file"),
        (["select", ".", "mpg ~ ."], "termwise: error: .: "),
        (["selct"], "select"),
        ([*SELECT, "--serach", "x"], "--search"),
        ([*SELECT, "--criterion", "aik"], "Did you mean 'aic'"),
        ([*SELECT, "--n-best", "0"], "--n-best must be"),
        ([*SELECT, "--plot", "p.txt"], "png"),
        ([*SELECT, "--save", "no/m.json"], "folder that exists"),
        ([*SELECT, "--encoding", "nonsense"], "--encoding"),
        ([*SELECT, "--save", "a", "--report", "a"], "would overwrite the file of --save"),
        (["predict", "cars.csv", "cars.csv"], "cars.csv"),
    ],
)
def test_refusals(arguments, message):
    assert message in termwise(*arguments).refusal


def test_messages_name_flags_and_warnings_are_plain_lines():
    counted = b"y,x,w\n1,1,3\n0,2,1\n1,3,2\n0,5,9\n"
    arguments = "select", "-", "y ~ x", "--family", "binomial", "--weights", "w"
    assert "--weighting frequency" in termwise(*arguments, stdin=counted).refusal
    ran = termwise("select", "-", "mpg ~ wt", stdin=b"Cars \x1b[2J\n" + CARS_CSV)
    assert ran.status == 0
    (line,) = ran.err.splitlines()
    assert line.startswith("termwise: warning: Rows above the header")
    assert line.isprintable()


@pytest.mark.parametrize("option", ["--save", "--report", "--plot"])
def test_no_output_overwrites_an_input(folder, option):
    os.link("cars.csv", "alias.png")
    for path in (folder / "cars.csv", "alias.png"):
        assert "an input" in termwise("select", "cars.csv", "mpg ~ wt", option, path).refusal
    assert "an input" in termwise("predict", "alias.png", "-", "-o", "cars.csv").refusal
    assert (folder / "cars.csv").read_bytes() == CARS_CSV


def test_nor_a_file_on_standard_input():
    command = [sys.executable, "-m", "termwise", "fit", "-", "mpg ~ wt", "--save", "cars.csv"]
    with open("cars.csv") as source:
        ran = subprocess.run(command, stdin=source, capture_output=True, text=True, check=False)
    assert ran.returncode == 1
    assert ran.stderr == "termwise: error: --save cars.csv would overwrite an input. Rename it.\n"


def test_help_has_examples_and_loads_nothing_heavy():
    for command in ("select", "fit", "assess", "predict"):
        assert termwise(command, "--help").out.count(f"termwise {command} ") >= 3
    script = "import sys, termwise.cli as c; c.main(['select', '--help']); print(*sys.modules)"
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert not {b"numpy", b"duckdb", b"numba", b"matplotlib"}.intersection(ran.stdout.split())
