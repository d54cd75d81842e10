"""The solver for wide tables gives the answers of the ordinary one."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import termwise as tw
from termwise.solvers.least_squares import wide_solver
from termwise.testing.strategies import formulas, tables

pytestmark = pytest.mark.filterwarnings("ignore::termwise.TermwiseWarning")


@given(
    tables(rows=(16, 22), columns=(23, 30)),
    st.sampled_from(["forward", "hybrid", "exhaustive"]),
    st.sampled_from(["aic", "bic", "gcv"]),
    st.sampled_from([0, 3, 1000]),
    st.booleans(),
    st.data(),
)
def test_the_wide_solver_equals_the_ordinary_one(table, search, criterion, mean, weighted, data):
    shaped = {name: table[name] for name in ("x3", "x4", "g") if name in table}
    formula = data.draw(formulas(shaped)) + " + (. - x3 - x4)"
    formula += data.draw(st.sampled_from(["", " - 1"]))
    table["x5"] = table["x5"] + mean
    options = {
        "search": search,
        "criterion": criterion,
        "weights": 1.0 + np.arange(len(table["y"])) % 3 if weighted else None,
        "max_size": 2 if search == "exhaustive" else 6,
        "per_size": True,
    }

    def by_size(threshold):
        """The best model of each size, and whether the table was read as a wide one."""
        with (
            patch.object(wide_solver, "WIDE", threshold),
            patch.object(wide_solver, "ScaledColumns", wraps=wide_solver.ScaledColumns) as read,
        ):
            return dict(tw.select(formula, table, **options).by_size), read.called

    (found, wide), (wanted, also_wide) = by_size(0), by_size(np.inf)
    assert wide and not also_wide
    assert {k: m.terms for k, m in found.items()} == {k: m.terms for k, m in wanted.items()}
    for size, model in found.items():
        assert model.score == approx(wanted[size].score, rel=1e-8, abs=1e-8)
        assert model.predict(table) == approx(wanted[size].predict(table), abs=1e-7)
