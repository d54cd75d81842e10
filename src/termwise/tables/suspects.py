"""Notes on columns that make a right fit misleading: a leaked response, or codes for missing."""

from collections.abc import Iterator, Sequence

import numpy as np

from termwise.contracts import Bools, Floats
from termwise.core.design.table import Table
from termwise.core.formula.terms import Formula
from termwise.errors import listing

# Only the first rows of a large table are looked at, so that no pass is made over the whole.
CELLS, FEWEST_ROWS, MOST_ROWS = 250_000, 20, 100_000
SCREENED = 8
"""Rows that rule out nearly every column as a copy of the response."""
UNEXPLAINED = 1e-5
"""The share of variance that a change of units may leave, by rounding."""

_NINES = [10.0**digits - 1 for digits in range(2, 10)] + [99.9, 99.99, 999.9, 999.99, 9999.9]
CODES = frozenset([*_NINES, *(-code for code in _NINES)])


def suspect_notes(formula: Formula, table: Table) -> list[str]:
    response = formula.response.variables[0]
    names = [n for n in dict.fromkeys([response, *formula.predictors]) if table.kind(n) == "number"]
    if not names or table.n < 10:
        return []
    rows = min(max(CELLS // len(names), FEWEST_ROWS), MOST_ROWS)
    values = _matrix(table.only(names).take(slice(0, rows)).load(names), names)
    with np.errstate(all="ignore"):
        notes = list(_code_notes(names, values))
        chosen_by_hand = len(formula.predictors) == 1 and not formula.dotted
        if names[0] == response and not chosen_by_hand and (copies := _copies(values)):
            notes.append(
                f"The response {response!r} is almost exactly a straight line in "
                f"{listing(names[j] for j in copies)}. If that is the response again, in other "
                "units, leave it out."
            )
    return notes


def _matrix(table: Table, names: Sequence[str]) -> Floats:
    """Shaped (columns, rows)."""
    places = [table.columns[name] for name in names]
    shared = [j for j, place in enumerate(places) if isinstance(place, int)]
    values = np.empty((len(names), table.n))
    values[shared] = table.matrix.T[np.array([places[j] for j in shared], dtype=np.intp)]
    for j, place in enumerate(places):
        if not isinstance(place, int):
            values[j] = np.asarray(place)
    return values


def _code_notes(names: Sequence[str], values: Floats) -> Iterator[str]:
    found: dict[float, list[str]] = {}
    for end in (np.fmin, np.fmax):
        for j, code in enumerate(end.reduce(values, axis=1).tolist()):
            if code in CODES and _stands_apart(code, values[j]):
                found.setdefault(code, []).append(names[j])
    for code, columns in found.items():
        yield (
            f"The value {code:.10g} in {listing(columns)} lies far from all the others, like a "
            "code for a missing value. If it is one, make it missing."
        )


def _stands_apart(code: float, column: Floats) -> bool:
    """Whether it is further from the rest than they spread, or the only negative value."""
    rest = column[np.isfinite(column) & (column != code)]
    if len(rest) < 5 or not np.ptp(rest):
        return False
    return bool(np.abs(rest - code).min() > np.ptp(rest) or code < 0 <= rest.min())


def _copies(values: Floats) -> list[int]:
    """The columns that are a linear function of the first."""
    y = values[0]
    spaced = np.linspace(0, len(y) - 1, SCREENED, dtype=np.intp)
    ends = [np.argmax(y == end.reduce(y)) for end in (np.fmin, np.fmax)]
    rows = [*spaced, *ends]
    screen = _unexplained(values[1:, rows], y[rows]) < 100 * UNEXPLAINED
    likely = 1 + np.flatnonzero(screen)
    enough = (~np.isnan(values[likely] + y)).sum(axis=1) >= 10
    return list(likely[enough & (_unexplained(values[likely], y) < UNEXPLAINED)])


def _unexplained(columns: Floats, response: Floats) -> Floats:
    """1 - r² of each column with the response, over the rows that have both."""
    known = ~np.isnan(columns + response)
    x, y = _centred(columns, known), _centred(response, known)
    shares: Floats = 1 - np.vecdot(x, y) ** 2 / (np.vecdot(x, x) * np.vecdot(y, y))
    return shares


def _centred(values: Floats, known: Bools) -> Floats:
    means = np.where(known, values, 0).sum(axis=1) / known.sum(axis=1)
    return np.where(known, values - means[:, None], 0)
