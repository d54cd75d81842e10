"""Hypothesis strategies for tables, formulas and problems. They need `termwise[testing]`."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from hypothesis import strategies as st

from termwise.contracts import Floats, Problem
from termwise.testing.cases import make_problem

Table = dict[str, Any]

_JITTER = 0.3
_QUANTILES = np.array(sorted((NormalDist().inv_cdf(k / 257) for k in range(1, 257)), key=abs))


def as_normal(cells: bytes, jitter: np.random.Generator) -> Floats:
    """A roughly standard normal value for each byte. As a byte shrinks, its value nears zero.

    The floats that Hypothesis favours are extreme, equal or zero, and would test only rounding and
    ties. So the values are bounded, and `jitter`, whose seed is fixed, keeps them apart.
    """
    values: Floats = _QUANTILES[np.frombuffer(cells, np.uint8)]
    return values + jitter.normal(0, _JITTER, len(values))


def normals(rows: tuple[int, int], columns: int) -> st.SearchStrategy[Floats]:
    """A matrix of `as_normal` values. It shrinks by losing rows, and value by value."""
    row = st.binary(min_size=columns, max_size=columns)
    return st.lists(row, min_size=rows[0], max_size=rows[1]).map(
        lambda drawn: as_normal(b"".join(drawn), np.random.default_rng(0)).reshape(-1, columns)
    )


@st.composite
def tables(
    draw: st.DrawFn,
    *,
    rows: tuple[int, int] = (20, 60),
    columns: tuple[int, int] = (1, 5),
    factors: bool = True,
    dependent: bool = True,
) -> Table:
    """Correlated columns `x0`, `x1`, ..., perhaps a factor `g`, and a response `y`.

    `rows` and `columns` are the least and the most. With `dependent`, the last of three or more
    columns may be the sum of the first two. A failure shrinks to few columns and rows, with
    small values wherever they do not matter.
    """
    p = draw(st.integers(*columns))
    noise, shared, ranks, *own = draw(normals(rows, 3 + columns[1])).T
    x = np.array(own[:p]) + draw(st.sampled_from([0, 1, 3])) * shared
    if dependent and p > 2 and draw(st.booleans()):
        x[-1] = x[0] + x[1]
    effects = [draw(st.sampled_from([0, 0.3, -1, 2])) for _ in range(columns[1])]
    y = np.array(effects[:p]) @ x + draw(st.sampled_from([0, 0.5])) * x[0] ** 2
    table: Table = {f"x{j}": column for j, column in enumerate(x)}
    if factors and draw(st.booleans()):
        codes = ranks.argsort().argsort() % draw(st.integers(2, 4))
        table["g"], y = np.array(list("abcd"))[codes], y + codes * draw(st.sampled_from([0, 1]))
    return table | {"y": y + draw(st.sampled_from([1, 0.1, 5])) * noise}


@st.composite
def formulas(
    draw: st.DrawFn,
    table: Mapping[str, Any],
    *,
    shapes: Sequence[str] = ("poly({}, 2)", "poly({}, range(1, 4))"),
    interactions: bool = True,
) -> str:
    """A formula for `y` in all the columns of one of `tables`, with at most one product.

    A number enters as itself or in one of the `shapes`, where `{}` stands for its name.
    """
    terms = [
        name if name == "g" else draw(st.sampled_from(["{}", *shapes])).format(name)
        for name in table
        if name != "y"
    ]
    if interactions and len(terms) > 1 and draw(st.booleans()):
        terms.append(":".join(draw(st.permutations(terms))[:2]))
    return f"y ~ {' + '.join(terms)}"


@st.composite
def selections(
    draw: st.DrawFn, /, *, criteria: Sequence[Any] = ("aic", "bic", "cv(folds=4)"), **options: Any
) -> dict[str, Any]:
    """Arguments for `select(**arguments)`, with no search. The options go to `formulas`."""
    table = draw(tables())
    kept = draw(st.booleans())
    return {
        "formula": draw(formulas(table, **options)),
        "data": table,
        "criterion": draw(st.sampled_from(criteria)),
        "weights": draw(st.sampled_from([None, 1.0 + np.arange(len(table["y"])) % 3])),
        "keep": "x0" if kept else (),
        "max_size": None if kept else draw(st.none() | st.integers(0, 6)),
        "per_size": draw(st.booleans()),
        "n_best": draw(st.integers(1, 3)),
        "seed": draw(st.integers(0, 3)),
    }


def problems(**options: Any) -> st.SearchStrategy[Problem]:
    """Problems to give to `Search.run`. The options go to `selections`."""
    return selections(**options).map(lambda arguments: make_problem(**arguments))
