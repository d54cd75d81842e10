"""A faulty plugin is named with its package, and the others go on working."""

import itertools
import sys
import warnings

import numpy as np
import pytest

import termwise as tw
from termwise.contracts import Folds
from termwise.core.plugins import registry
from termwise_criteria import AIC

CARS = tw.example("mtcars")
HEAD = """
import numpy as np
from termwise.contracts import *
from termwise_families import Poisson

class Same(Basis):
    def columns(self, x, state):
        return x

class Rss(Criterion):
    def score(self, fits, context):
        return fits.deviance
"""
_serial = itertools.count()


def offering(hook="termwise_criteria", offer='{"rss": Rss}', mark="@hookimpl"):
    return f"\n{mark}\ndef {hook}():\n    return {offer}\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays a package out as pip would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "_installed", None)
    modules = []

    def install(project, source):
        modules.append(module := f"plugin_{next(_serial)}")
        (tmp_path / f"{module}.py").write_text(HEAD + source)
        (info := tmp_path / f"{project.replace('-', '_')}-2.5.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {project}\nVersion: 2.5\n")
        (info / "entry_points.txt").write_text(f"[termwise]\nextra = {module}\n")

    yield install
    for module in modules:
        sys.modules.pop(module, None)


def select(formula="mpg ~ wt + factor(cyl)", search="forward", **options):
    return tw.select(formula, CARS, search=search, **options).best.coef


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("import absent_module", "ModuleNotFoundError.*absent_module"),
        ("raise SystemExit(3)", "SystemExit"),
        ("def broken(:", "SyntaxError"),
        (offering("termwise_criterias"), "Did you mean 'termwise_criteria'"),
        (offering(mark=""), "lacks the decorator @hookimpl"),
        (offering("termwise_criterias", mark=""), "has no hook"),
        (offering(offer="1 / 0"), "ZeroDivisionError"),
        (offering(offer="[Rss]"), "must return a dict"),
        (offering(offer="None"), "must return a dict"),
        (offering(offer='{"rss": Rss()}'), "subclass of Criterion"),
        (offering("termwise_bases"), "subclass of Basis"),
        (offering(offer='{"rss": Criterion}'), "must define score"),
        (offering(offer='{"r-s-s": Rss}'), "cannot name a plugin"),
        (offering("termwise_bases", '{"oneof": Basis}'), "taken by termwise itself"),
        (offering(offer='{"auto": Rss}'), "taken by termwise"),
        ("TERMWISE_CONTRACT = 2" + offering(), "version 2, and this termwise has version 1"),
    ],
)
def test_a_plugin_that_cannot_load_is_passed_over(source, said, install):
    install("a-faulty", source)
    install("sound", offering(offer='{"sound": Rss}'))
    with pytest.warns(tw.TermwiseWarning, match=f"a-faulty 2.5 was passed over.*{said}"):
        assert "wt" in select()
    assert "wt" in select(criterion="sound")
    with pytest.raises(tw.TermwiseError, match=r"Unknown criterion 'rss'.*a-faulty"):
        select(criterion="rss")


def test_warnings_as_errors_do_not_stop_later_calls(install):
    install("faulty", "1 / 0")
    with warnings.catch_warnings(action="error"):
        with pytest.raises(tw.TermwiseWarning):
            select()
        assert "wt" in select()


def test_a_built_in_name_that_is_claimed_names_both(install):
    install("rival", offering(offer='{"aic": Rss, "rss": Rss}'))
    both = r"'aic' is claimed by termwise [\d.]+ and rival 2.5"
    with pytest.warns(tw.TermwiseWarning, match=both):
        assert select(criterion="bic") == select(criterion=AIC()) == select(criterion="rss")
    with pytest.raises(tw.PluginError, match=both):
        select(criterion="aic")


@pytest.mark.filterwarnings("error")
def test_switching_a_package_off_settles_a_dispute(install, monkeypatch):
    install("one", offering(offer='{"rss": Rss}'))
    install("the-other", offering(offer='{"rss": Rss, "only": Rss}'))
    install("faulty", "1 / 0")
    monkeypatch.setenv("TERMWISE_DISABLE", "The_Other, faulty")
    assert "wt" in select(criterion="rss")
    with pytest.raises(tw.TermwiseError, match=r"switched off 'extra' of the-other 2.5"):
        select(criterion="only")


def test_an_entry_point_can_be_switched_off(install, monkeypatch):
    monkeypatch.setenv("TERMWISE_DISABLE", "bases")
    assert "wt" in select("mpg ~ wt")
    with pytest.raises(tw.TermwiseError, match="Unknown basis 'poly'"):
        select("mpg ~ poly(wt, 2)")


@pytest.mark.parametrize(
    ("base", "method", "answer", "said"),
    [
        ("Same", "columns", "np.ones((3, 2))", "shape"),
        ("Same", "columns", "a[0] * np.nan", "NaN"),
        ("Same", "columns", "{}['knots']", "KeyError"),
        ("Same", "learn", "None", "not a dict"),
        ("Same", "readable", "1 / 0", "ZeroDivisionError"),
        ("Same", "readable", "np.eye(5)", "shape"),
        ("Poisson", "deviance", "1 / 0", "ZeroDivisionError"),
        ("Poisson", "deviance", "1.0", "shape"),
        ("Poisson", "deviance", "a[1] * np.nan", "no finite deviance"),
        ("Poisson", "loglik", "a[0] * np.nan", "NaN"),
        ("Rss", "score", "1.0", "shape"),
        ("Rss", "score", "a[0].df * np.nan", "NaN"),
        ("Rss", "score", "1 / 0", "ZeroDivisionError"),
        ("Rss", "__init__", "1 / 0", "ZeroDivisionError"),
        ("Rss", "prepare", "1 / 0", "prepare"),
        ("Rss", "prepare", "None", "return self"),
        ("Rss", "splits", "1 / 0", "splits"),
        ("Rss", "splits", "np.arange(32) % 2", "return Folds"),
        ("Rss", "splits", "Folds(np.arange(5))", "32 a row"),
        ("Rss", "splits", "Folds(np.zeros(32))", "integers"),
        ("Rss", "splits", "Folds(np.full(32, TRAIN))", "no fold"),
        ("Rss", "max_size", "1 / 0", "max_size"),
        ("Rss", "max_size", "-1", "a count"),
        ("Search", "run", "1 / 0", "ZeroDivisionError"),
        ("Search", "run", "(0, 1)", "not an Outcome"),
        ("Search", "run", "a[0].offer([(1, 0)])", "not legal"),
        ("Search", "run", "Outcome(gap=np.nan)", "gap"),
        ("Search", "run", "Outcome(gap=-1)", "gap"),
    ],
)
def test_a_plugin_that_fails_at_work_is_named(base, method, answer, said, install):
    hook, use = {
        "Same": ("termwise_bases", {"formula": "mpg ~ bad(wt)"}),
        "Poisson": ("termwise_families", {"formula": "carb ~ hp", "family": "bad"}),
        "Rss": ("termwise_criteria", {"criterion": "bad"}),
        "Search": ("termwise_searches", {"search": "bad"}),
    }[base]
    source = f"class Bad({base}):\n    def {method}(self, *a, **k):\n        return {answer}\n"
    install("faulty", source + offering(hook, '{"bad": Bad}'))
    with pytest.raises(tw.PluginError, match=rf"bad(\(\))? \(faulty 2.5\).*{said}"):
        select(**use)
    assert "wt" in select()


def test_an_unpackaged_plugin_is_named_with_its_module():
    class Short(AIC):
        def splits(self, context):
            return Folds(np.arange(3))

    with pytest.raises(tw.PluginError, match=rf"Short \({__name__}\)"):
        select(criterion=Short())
