"""What each way in costs: the same work from Python, scikit-learn and the command line."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Result, timed
from sklearn.model_selection import KFold, cross_val_score

import termwise as tw
from termwise.sklearn import TermwiseClassifier, TermwiseRegressor

SEARCHES = {
    "select": {},
    "select by CV": {"criterion": "cv"},
    "select with curves": {"curves": True},
    "logistic select": {"family": "binomial"},
    "logistic select by CV": {"family": "binomial", "criterion": "cv"},
}


def command(*arguments):
    words = [sys.executable, "-m", "termwise", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, check=True).stdout


def table(n, p, binary=False):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, p)).round(4), columns=[f"x{j}" for j in range(p)])
    y = (X["x0"] - X["x1"] + np.sin(2 * X["x2"]) + rng.normal(size=n)).round(4)
    return X.assign(y=(y > 0).astype(int) if binary else y)


def compared(work, frame, api, estimator, commands):
    """The answer of each way in, and the row of their times."""
    (answer, seconds), answers, notes = timed(api), [], []
    ways = {"scikit-learn": estimator, **{k: partial(command, *c) for k, c in commands.items()}}
    for name, way in ways.items():
        if way:
            found, time = timed(way, warm=name == "scikit-learn")
            answers.append(json.loads(found) if isinstance(found, bytes) else found)
            notes.append(f"{name} {time:.3g}")
    work = f"{work}, {len(frame):,} × {frame.shape[1] - 1}"
    return [answer, *answers], Result(work, seconds, note="; ".join(notes))


def search(work, frame, folder):
    options = SEARCHES[work]
    X, own = frame.drop(columns="y"), {k: v for k, v in options.items() if k != "family"}
    estimator = (TermwiseClassifier if "family" in options else TermwiseRegressor)(n_jobs=-1, **own)
    flags = [f"--{name}" if on is True else f"--{name}={on}" for name, on in options.items()]
    files = {"CSV": folder / "table.csv", "Parquet": folder / "table.parquet"}
    frame.to_csv(files["CSV"], index=False)
    frame.to_parquet(files["Parquet"])
    (terms, theirs, *printed), result = compared(
        work,
        frame,
        lambda: tw.select("y ~ .", frame, **options).best.terms,
        lambda: estimator.fit(X, frame["y"]).terms_,
        {kind: ["select", file, "y ~ .", "--json", *flags] for kind, file in files.items()},
    )
    assert all(found == terms for found in [theirs, *(each["terms"] for each in printed)])
    return result


def other_work(frame, folder):
    X, y, file, saved = frame.drop(columns="y"), frame["y"], folder / "table.csv", folder / "m.json"
    frame.to_csv(file, index=False)
    words = {"CSV": ["fit", file, "y ~ .", "--json"]}
    (model, printed), result = compared("fit", frame, lambda: tw.fit("y ~ .", frame), None, words)
    assert printed["terms"] == model.terms
    yield result

    estimator = TermwiseRegressor(n_jobs=-1).fit(X, y)
    model = estimator.model_
    model.save(saved)
    ways = partial(model.predict, X), partial(estimator.predict, X)
    words = {"CSV": ["predict", saved, file, "--json"]}
    (ours, theirs, printed), result = compared("predict", frame, *ways, words)
    assert np.allclose(ours, theirs)
    assert np.allclose(ours, printed["prediction"])
    yield result

    scoring = {"cv": KFold(10), "scoring": "neg_root_mean_squared_error"}
    ways = partial(tw.assess, "y ~ .", frame), partial(cross_val_score, estimator, X, y, **scoring)
    words = {"CSV": ["assess", file, "y ~ .", "--json"]}
    (ours, theirs, printed), result = compared("assess", frame, *ways, words)
    assert np.isclose(ours.rmse, printed["errors"][0]["rmse"])
    assert np.isclose(ours.rmse, -theirs.mean(), rtol=0.05)  # its folds are other ones
    yield result


def run(long):
    for arguments in (["--help"], ["select", "--help"]):
        _, seconds = timed(partial(command, *arguments))
        verdict = "under" if seconds < 0.3 else "missed:"
        yield Result(f"termwise {' '.join(arguments)}", seconds, note=f"{verdict} 0.3 s")
    with tempfile.TemporaryDirectory() as folder:
        for n, p in [(200, 10), (100_000 if long else 10_000, 20)]:
            for work, options in SEARCHES.items():
                yield search(work, table(n, p, "family" in options), Path(folder))
            yield from other_work(table(n, p), Path(folder))
        if long:
            yield search("select", table(1_000_000, 20), Path(folder))
