"""Answers from R and NIST, in the folder that TERMWISE_SHARED names. Without it, tests skip."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest

SHARED = os.getenv("TERMWISE_SHARED")
REASON = "TERMWISE_SHARED is not set"


def path(name):
    if not SHARED:
        pytest.skip(REASON)
    return Path(SHARED) / "reference" / name


def expected(name):
    return json.loads(path(f"expected/{name}.json").read_text())


def cases(name, **wanted):
    """Parameters for `pytest.mark.parametrize`: the cases whose fields have the wanted values."""
    if not SHARED:
        return [pytest.param(None, marks=pytest.mark.skip(reason=REASON))]
    found = expected(name)["cases"]
    return [
        pytest.param(case, id=f"{case['data']}-{j}")
        for j, case in enumerate(found)
        if all(case[key] == value for key, value in wanted.items())
    ]


def dataset(name):
    """A table as R saw it: complete rows, and Auto's origin as a factor."""
    file = path(f"data/{name.removesuffix('_train')}.csv")
    table = pd.read_csv(file).dropna().reset_index(drop=True)
    if name == "auto":
        table["origin"] = table["origin"].astype("category")
    return table[table["train"] == 1] if name.endswith("_train") else table
