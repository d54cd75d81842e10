"""The HTML report: what it holds, what it must not, and how it is written."""

import base64
import os
import re
import subprocess
import sys
import xml.etree.ElementTree as ET
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import polars as pl
import pytest

import termwise as tw
from internals import prepare
from termwise.output.files import write_whole
from termwise.output.grid import cell
from termwise.output.report.record import fingerprint

CARS = tw.example("mtcars")
OPTIONS = {"criterion": "bic", "search": "exhaustive", "n_jobs": 1}


class Report(HTMLParser):
    def __init__(self, found, folder, **options):
        super().__init__()
        self.tags, self.links, self.pictures, self.words, self.rows = set(), [], [], [], []
        found.report(folder / "report.html", **options)
        self.html = (folder / "report.html").read_text(encoding="utf-8")
        self.inside = None
        self.feed(self.html)
        self.text = "\n".join(self.words)
        self.drawn = [
            n.text for svg in self.pictures for n in ET.fromstring(svg).findall(".//{*}text")
        ]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.inside = tag
        self.links += [value for name, value in attributes if name in ("src", "href")]
        if tag == "img":
            assert dict(attributes)["alt"]
            self.pictures.append(base64.b64decode(self.links[-1].partition(",")[2]).decode())
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        self.words.append(data)
        if self.inside == "td" and data.strip():
            self.rows[-1].append(data)


@pytest.fixture(scope="module")
def cars(tmp_path_factory):
    table = CARS | {"mpg": np.where(np.arange(32) < 2, np.nan, CARS["mpg"])}
    found = tw.select("mpg ~ poly(hp, range(1, 4)) + wt + drat", table, seed=7, **OPTIONS)
    steady = found.stability(repeats=5)
    return found, Report(found, tmp_path_factory.mktemp("cars"), stability=steady)


def test_it_holds_all_that_a_reviewer_needs(cars):
    found, report = cars
    assert found.best.equation() in report.text
    assert cell(found.assess().rmse) in report.text
    for name, verdict in [("wt", "in"), ("drat", "out")]:
        why = found.why(name)
        assert [name, verdict, cell(why.cost), why.formula] in report.rows
    assert all(formula.partition(" ~ ")[2] in report.text for formula in found.near_ties().formulas)
    for row in (["Left out for no response", "2"], ["Used", "30"], ["seed", "7"]):
        assert row in report.rows
    assert [f"numpy {np.__version__}"] in report.rows
    assert fingerprint(found.found.request.data) in report.text
    titles = {
        "Error on held-out rows",
        "Score by size",
        "Influence",
        "How often each variable was chosen",
    }
    assert titles <= set(report.drawn)


def test_a_holdout_is_counted_and_hashed_and_nesting_is_recorded(tmp_path):
    formula = "mpg ~ hp + wt"
    found = tw.select(formula, CARS, holdout=0.25, nested=3, **OPTIONS)
    report = Report(found, tmp_path, assessment=found.assess(folds=2))
    assert fingerprint(prepare(formula, CARS).data) in report.text
    for row in (["Given", "32"], ["Left out for the holdout", "8"], ["nested", "cv(folds=3)"]):
        assert row in report.rows


def test_a_study_that_cannot_be_had_is_explained(tmp_path):
    found = tw.select("mpg ~ wt", CARS, groups=np.zeros(32), **OPTIONS)
    assert "Not available." in Report(found, tmp_path).text


def test_it_is_self_contained(cars):
    _, report = cars
    assert all(link.startswith(("#", "data:")) for link in report.links)
    assert "default-src 'none'" in report.html and not {"script", "link"} & report.tags
    inner = [link for svg in report.pictures for link in re.findall(r'href="(.{5})', svg)]
    assert inner and all(link.startswith(("#", "data:")) for link in inner)


def test_names_and_levels_stay_text_and_rows_stay_out(tmp_path):
    rng = np.random.default_rng(0)
    name, level = "<script>alert(1)</script>", '"><i>$年$&amp;'
    x, group = rng.normal(size=400), np.resize(["_a", level], 400)
    y = x + 3 * (group == level) + rng.normal(size=400)
    table = {name: x, "g": group, "</title><u>": y, "ward": np.resize(list("ABCDE"), 400)}
    table["ward"] = np.char.add("private", table["ward"])
    found = tw.select("`</title><u>` ~ .", table, groups="ward", **OPTIONS)
    report = Report(found, tmp_path)
    assert not {"script", "i", "u"} & report.tags
    assert name in report.text and level in report.text
    assert {name, level, "_a"} <= set(report.drawn)
    whole = report.text + "".join(report.pictures)
    assert "privateA" not in whole
    assert not any(f"{abs(value):.10f}"[:-2] in report.text for value in [*x, *y])
    assert max(svg.count("<use") + svg.count("<path") for svg in report.pictures) < 400


@pytest.mark.parametrize(
    ("formula", "family", "words", "titles"),
    [
        (
            "low ~ lwt + smoke",
            "binomial",
            "Brier",
            {"Calibration on held-out rows", "(link scale)"},
        ),
        ("ftv ~ age + lwt", "poisson", "poisson", {"Mean deviance", "Deviance residual"}),
    ],
)
def test_other_families(formula, family, words, titles, tmp_path):
    options = OPTIONS | {"criterion": "aic"}
    found = tw.select(formula, tw.example("birthwt"), family=family, **options)
    report = Report(found, tmp_path, assessment=found.assess(folds=3))
    assert words in report.text and titles <= set(report.drawn)
    assert found.best.equation() in report.text


def test_the_empty_model_needs_no_pyplot_and_leaves_its_settings(tmp_path):
    script = """
import sys, matplotlib, termwise as tw
matplotlib.rcParams.update({"text.usetex": True, "svg.fonttype": "path"})
found = tw.select("y ~ x", {"x": [1, 2, 3, 4] * 3, "y": [1, 2, 2, 1] * 3}, criterion="bic")
found.report(sys.argv[1])
assert "matplotlib.pyplot" not in sys.modules
assert matplotlib.rcParams["text.usetex"] and matplotlib.rcParams["svg.fonttype"] == "path"
"""
    path = tmp_path / "report.html"
    subprocess.run(
        [sys.executable, "-c", script, path], check=True, env=os.environ | {"MPLBACKEND": "tkagg"}
    )
    assert "<pre>y ~ 1</pre>" in path.read_text(encoding="utf-8")


def test_the_fingerprint_follows_the_values_alone():
    table = {"y": [1.0, 2, 3, 5], "x": [0.0, 1, None, 4], "g": ["b", "a", "b", "a"]}

    def of(data, **options):
        return fingerprint(prepare("y ~ x + g", data, **options).data)

    frame = pd.DataFrame(table)
    same = [
        pl.DataFrame(table),
        frame[["g", "x", "y"]].assign(unused=1, x=[-0.0, 1, -np.nan, 4]),
        frame.assign(g=pd.Categorical(table["g"], ["z", "b", "a"])),
    ]
    assert {of(data) for data in same} == {of(frame)}
    others = [
        of(frame.assign(y=[1.0, 2, 3, np.nextafter(5, 6)])),
        of(frame.assign(g=["c", "a", "c", "a"])),
        of(frame.assign(x=table["y"], y=table["x"])),
        of(frame, weights=[1, 1, 1, 2]),
        of(frame, groups=[1, 1, 1, 2]),
    ]
    assert len({of(frame), *others}) == 6


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "report.html"
    path.write_text("old")
    path.chmod(0o600)

    def full(descriptor):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(tw.TermwiseError, match="No space left"):
        patch.setattr(os, "fsync", full)
        write_whole(path, b"new")
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
    write_whole(path, b"new")
    assert path.read_text() == "new" and path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["no-folder/report.html", "."])
def test_a_bad_path_is_refused(tmp_path, name):
    with pytest.raises(tw.TermwiseError, match="Cannot write"):
        write_whole(tmp_path / name, b"")
