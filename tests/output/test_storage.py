import copy
import json
import os
import pickle
from contextlib import suppress
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import termwise as tw
from termwise.contracts import Basis
from termwise.fitted_model import Fitted
from termwise.output.storage import checksum
from written_models import MODELS, model, new_rows, rows

SAVED = Path(__file__).parents[1] / "data" / "saved"


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("saved") / "model.json"


def document(name):
    return json.loads((SAVED / f"{name}.json").read_text())


def again(fit, file):
    fit.save(file)
    return tw.load(file)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_comes_back_identical(name, file):
    fit, table = model(name), new_rows()
    for back in again(fit, file), pickle.loads(pickle.dumps(fit)):
        assert np.array_equal(back.predict(table), fit.predict(table))
        assert (back.formula, back.coef) == (fit.formula, fit.coef)
        assert (back.equation(), str(back.summary())) == (fit.equation(), str(fit.summary()))


def test_every_field_is_saved(file):
    chosen = tw.select(
        "ill ~ x + z", rows(), family="binomial", weights="k", weighting="sampling"
    ).best.fitted
    fitted = attrs.evolve(
        chosen, left_out={"why": 2}, notes=("é\n",), separated=("x",), loglik=np.inf, score=np.nan
    )
    back = again(tw.Model(fitted), file).fitted
    keys = {"covariance_factor": "root", "rss": "squares"}
    assert {keys.get(f.name, f.name) for f in attrs.fields(Fitted)} <= set(
        json.loads(file.read_text())
    )
    for field in attrs.fields(Fitted):
        if field.name not in ("response", "blocks", "offsets"):
            np.testing.assert_equal(getattr(back, field.name), getattr(fitted, field.name))
    with pytest.raises(tw.TermwiseError, match="search"):
        tw.load(file).coef_table()


def test_the_file_does_not_grow_with_the_rows(file):
    sizes = []
    for n in 100, 10_000:
        tw.fit("y ~ ns(x, 4) + g", rows(n)).save(file)
        sizes.append(file.stat().st_size)
    assert sizes[1] < 1.1 * sizes[0]


@pytest.mark.parametrize("name", [file.stem for file in sorted(SAVED.glob("*.json"))])
def test_version_1_files_still_predict(name):
    kept = pd.read_csv(SAVED / "predictions.csv", parse_dates=["day"])
    np.testing.assert_allclose(
        tw.load(SAVED / f"{name}.json").predict(kept), kept[name], rtol=1e-12
    )


@attrs.frozen
class Hinges(Basis):
    at: tuple[float, ...]

    def learn(self, x, *, constant_in_model):
        return {"corners": np.quantile(x, self.at).tolist()}

    def columns(self, x, state):
        return np.maximum(x[:, None] - state["corners"], 0)


def test_a_third_party_basis(file):
    tw.register("hinges", Hinges)
    fit = tw.fit("y ~ hinges(x, at=[0.2, 0.7])", rows())
    back = again(fit, file)
    assert np.array_equal(back.predict(new_rows()), fit.predict(new_rows()))
    assert back.fitted.encoders[0].part.basis == Hinges((0.2, 0.7))


@pytest.mark.parametrize("extra", [np.zeros(2), {1: 2}, float("nan")])
def test_a_state_that_would_not_come_back_is_refused(extra, tmp_path):
    class Careless(Hinges):
        def learn(self, x, *, constant_in_model):
            return {"corners": [5.0], "extra": extra}

    tw.register("careless", Careless)
    with pytest.raises(tw.PluginError, match=r"careless.*not JSON"):
        tw.fit("y ~ careless(x, 0)", rows()).save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    model("poly").save(path := tmp_path / "model.json")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(tw.TermwiseError, match="No space"):
        model("ns").save(path)
    assert tw.load(path).formula == model("poly").formula
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:200], r"model\.json' is damaged.*not valid JSON"),
        (lambda text: "[" * 100_000, "not valid JSON"),
        (lambda text: "{}", "not a saved model"),
        (lambda text: text.replace('"n": 120', '"n": 121'), "checksum"),
        (lambda text: text.replace('"n": 120', '"n": "many"'), "'n' holds 'many'"),
        (lambda text: text.replace('"root"', '"rot"'), "'root' is missing"),
        (lambda text: text.replace('"version": 1', '"version": 9'), "version 9.*Upgrade"),
        (lambda text: text.replace('"gaussian"', '"tweedy"'), "family 'tweedy'"),
        (
            lambda text: text.replace('"ns", "package": "termwise', '"gone", "package": "extra'),
            "needs the basis 'gone', from extra",
        ),
    ],
)
def test_what_is_wrong_is_named(spoil, message, file):
    file.write_text(spoil((SAVED / "ns.json").read_text()))
    with pytest.raises(tw.TermwiseError, match=message):
        tw.load(file)


def test_what_is_no_model_file(tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps(model("poly")))
    for path in tmp_path / "absent", tmp_path, tmp_path / "pickle":
        with pytest.raises(tw.TermwiseError, match=path.name):
            tw.load(path)


def test_a_file_may_be_laid_out_anew(file):
    file.write_text(json.dumps(document("ns"), indent=4, sort_keys=True).replace(".0,", ","))
    assert tw.load(file).coef == tw.load(SAVED / "ns.json").coef


def places(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        if key != "root":
            yield from places(node[key])


JUNK = st.recursive(
    st.sampled_from(
        [
            None,
            True,
            False,
            0,
            1,
            -1,
            3,
            0.5,
            1e308,
            10**400,
            "",
            "nan",
            "date",
            "labels",
            "poly",
            "factor",
        ]
    ),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)
NAMES = sorted(path.stem for path in SAVED.glob("*.json"))
TABLE = new_rows().iloc[:6]


@settings(max_examples=10 * settings.default.max_examples)
@given(st.sampled_from(NAMES), st.randoms(use_true_random=True), JUNK)
def test_only_refusals_come_from_a_changed_file(file, name, random, junk):
    """The checksum is made to fit, so that the checks behind it are reached."""
    changed = document(name)
    everywhere = list(places(changed))
    node, key = random.choice(everywhere)
    donor, donor_key = random.choice(everywhere)
    node[key] = copy.deepcopy(random.choice([junk, junk, donor[donor_key]]))
    if random.random() < 0.2:
        del node[key]
    with suppress(OverflowError):
        changed["checksum"] = checksum(changed)
    file.write_text(json.dumps(changed))
    try:
        back = tw.load(file)
    except tw.TermwiseError as error:
        assert file.name in str(error)
        return
    for use in (
        lambda: back.predict(TABLE),
        lambda: back.coef,
        back.equation,
        lambda: back.export("sql"),
    ):
        with suppress(tw.TermwiseError), np.errstate(all="ignore"):
            use()


@given(st.sampled_from(NAMES), st.integers(0), st.binary(max_size=3))
def test_damaged_bytes_never_change_a_prediction(file, name, at, junk):
    content = (SAVED / f"{name}.json").read_bytes()
    at %= len(content)
    file.write_bytes(content[:at] + junk + content[at + 1 :])
    sound = tw.load(SAVED / f"{name}.json")
    try:
        back = tw.load(file)
    except tw.TermwiseError as error:
        assert file.name in str(error)
        return
    assert back.coef == sound.coef
    np.testing.assert_array_equal(back.predict(TABLE), sound.predict(TABLE))
