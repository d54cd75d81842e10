"""`curves=` and `interactions=`: the shapes and products that are offered without being written.

Each is an ordinary formula term, and what is offered depends on the predictors alone.
"""

import math
from collections.abc import Sequence

import numpy as np
from attrs import evolve

from termwise.contracts import Floats
from termwise.design.formula import MAX_TERMS, Formula, Product, Slot, applied
from termwise.design.parts import Part, learn
from termwise.design.table import Table, is_missing
from termwise.errors import TermwiseError, unknown
from termwise.syntax import Call

Which = bool | Sequence[str]

SPLINE_DF = (2, 3, 4, 6, 9)
DAILY_HARMONICS = (1, 2, 3, 4, 6, 8)
SPLINE_COLUMNS = 600
"""About the most for the splines of all variables together, since time grows with its square."""
ROWS_PER_DF = 5
VALUES_PER_DF = 3
SKEWED = 1.0
LOG_RATIO = 2.0
"""Over a narrower ratio of largest to smallest, a log is a line by another name."""
MOST_LEVELS = 8
LEAST_SUPPORT = 0.05
"""How much of a product its margins must leave unexplained: see `_support`."""


def enrich(
    formula: Formula,
    table: Table,
    curves: Which,
    interactions: Which,
    order: str | None,
    explosive: bool,
) -> Formula:
    """Offer shapes for the formula's bare variables, and products of pairs of them.

    Dates and the `order` column are times, whose trends carry on. If the link is `explosive`, as
    the log is, no other variable may extrapolate.
    """
    if not curves and not interactions:
        return formula
    lone = [slots[0][0] for slots in formula.products if len(slots) == len(slots[0]) == 1]
    bare = {
        part.variables[0]: part
        for part in lone
        if part.basis is None or (part.basis.takes == "labels" and not part.inputs[0].basis)
    }
    curved, crossed = _pick(curves, bare, "curves"), _pick(interactions, bare, "interactions")
    if math.comb(len(crossed), 2) > MAX_TERMS:
        raise TermwiseError(
            f"interactions= gives more than {MAX_TERMS:,} terms, which is the limit. "
            "List fewer columns to cross."
        )
    spline_df = _affordable(sum(bare[name].basis is None for name in curved))
    shapes: dict[Product, Product] = {}
    added: list[Product] = []
    margins: list[Part] = []
    daily: list[Slot] = []
    for name, part in bare.items():
        margin = part
        if part.basis is None:
            is_time = name == order or table.kind(name) == "date"
            slot: Slot = (part,)
            if name in curved or name in crossed:
                slot, margin = _shapes(part, table, spline_df if name in curved else (), is_time)
            if explosive and not is_time and len(np.unique(_known(name, table))) > 2:
                slot = (applied(Call("clamp"), [part]), *slot[1:])
            shapes[((part,),)] = (slot,)
            if name in curved and table.kind(name) == "date":
                added += _seasons(part, table)
                daily += _daily_cycle(part, table)
        margins += [margin] * (name in crossed)
    written = {_variables(slots) for slots in formula.products}
    added += [pair for pair in _pairs(margins, table) if _variables(pair) not in written]
    for cycle in daily:
        added.append((cycle,))
        if cycle[0].variables[0] in crossed:
            days = [slots[0][0] for slots in added if slots[0][0].label.startswith("weekday(")]
            added += [
                (cycle[1::2], (kind,)) for kind in _kinds_of_day(cycle, margins + days, table)
            ]
    products = [shapes.get(slots, slots) for slots in formula.products] + added
    return evolve(formula, products=tuple(sorted(products, key=len)), as_written=formula)


def _pick(which: Which, bare: dict[str, Part], option: str) -> set[str]:
    if isinstance(which, bool):
        return set(bare) if which else set()
    names = [which] if isinstance(which, str) else which
    for name in names:
        if name not in bare:
            raise unknown(
                "column", name, bare, f" in {option}=, which takes the formula's bare ones"
            )
    return set(names)


def _variables(slots: Product) -> frozenset[str]:
    return frozenset(v for slot in slots for part in slot for v in part.variables)


def _affordable(variables: int) -> Sequence[int]:
    """The df of the splines to offer: the more variables, the fewer of the wide ones."""
    count = int((np.cumsum(SPLINE_DF) * variables <= SPLINE_COLUMNS).sum())
    return SPLINE_DF[: max(count, 2)]


def _known(name: str, table: Table) -> Floats:
    x = table.numbers(name, table.kind(name))
    return x[~np.isnan(x)]


def _shapes(line: Part, table: Table, spline_df: Sequence[int], is_time: bool) -> tuple[Slot, Part]:
    """A variable's alternatives, and its form in products. Only lines and trends extrapolate."""
    name = line.variables[0]
    x = _known(name, table)
    values = np.unique(x)
    if len(values) <= 2:
        return (line,), line
    most = max(min(len(values) // VALUES_PER_DF, len(x) // ROWS_PER_DF), 2)
    if is_time:
        trends = [applied(Call("trend", (df,)), [line]) for df in spline_df if df <= most]
        return (line, *trends), applied(Call("center"), [line], clamp=True)
    shapes, scale, scaled = [line], line, values
    if spline_df:
        skewed = _skewness(x) > SKEWED
        if 0 < LOG_RATIO * values[0] <= values[-1]:
            shapes.append(applied(Call("log"), [line], clamp=True))
            scale, scaled = (shapes[-1], np.log(values)) if skewed else (line, values)
        elif values[0] == 0 and skewed:
            shapes.append(applied(Call("sqrt"), [line], clamp=True))
            scale, scaled = shapes[-1], np.sqrt(values)
    if spline_df and not _boundary(values):
        shapes.append(applied(Call("poly", (2,)), [line], clamp=True))
        spline_df = spline_df[1:] if scale is line else spline_df  # ns(x, 2) is nearly the same
    splines = [Call("ns", (df,), _boundary(scaled)) for df in spline_df if df <= most]
    shapes += [applied(call, [scale], clamp=scale is line) for call in splines]
    return tuple(shapes), applied(Call("center"), [scale], clamp=scale is line)


def _skewness(x: Floats) -> float:
    z = (x - x.mean()) / np.ptp(x)
    return float(np.mean(z * z * z) / np.mean(z * z) ** 1.5)


def _boundary(values: Floats) -> tuple[tuple[str, tuple[float, ...]], ...]:
    """The option that ends a spline short of far outliers, if these sorted values have any.

    A cubic would swing widely across the empty gap. Past its boundary, a spline is a line.
    """
    trimmed = max(len(values) // 20, 1)
    low, high = values[trimmed], values[-1 - trimmed]
    near = values[np.abs(values - np.clip(values, low, high)) <= 2 * (high - low)]
    if len(near) == len(values) or high <= low:
        return ()
    digits = 2 - math.floor(math.log10(high - low))
    return (("boundary", tuple(round(float(end), digits) for end in near[[0, -1]])),)


def _seasons(date: Part, table: Table) -> list[Product]:
    """The cycles of the year and the week, where the rows go twice round them and miss no part."""
    days = np.unique(np.floor(_known(date.variables[0], table))).astype(np.int64)
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    cycles: list[Product] = []
    if np.bincount(np.unique(months) % 12, minlength=12).min() >= 2:
        cycles.append((tuple(applied(Call("fourier", (k, "year")), [date]) for k in (1, 2, 3)),))
    if np.bincount(days % 7, minlength=7).min() >= 2:
        cycles.append(((applied(Call("weekday"), [date]),),))
    return cycles


def _daily_cycle(date: Part, table: Table) -> list[Slot]:
    """Its alternatives, with as many harmonics as the times of day determine across their gaps."""
    days = np.unique(_known(date.variables[0], table))
    minutes, seen = np.unique(np.round(days % 1 * 1440) % 1440, return_counts=True)
    if len(minutes) < 2 or np.ptp(days) < 1.5:
        return []
    # Harmonic k needs 2k times of day. Regular times, such as opening hours, may leave a gap.
    regular = np.median(seen) >= 2
    widest_gap = np.diff(minutes, append=minutes[0] + 1440).max()
    most = len(minutes) / 2 if regular else min(len(days) / (2 * ROWS_PER_DF), 720 / widest_gap)
    harmonics = [k for k in DAILY_HARMONICS if k <= most]
    cycle = tuple(applied(Call("fourier", (k, "day")), [date]) for k in harmonics)
    return [cycle] if cycle else []


def _kinds_of_day(cycle: Slot, parts: Sequence[Part], table: Table) -> list[Part]:
    """The factors and flags, such as a working day, with rows round the clock at each level."""
    name, kinds = cycle[0].variables[0], []
    for part in parts if len(cycle) > 1 else ():
        if part.basis is None or part.basis.has_levels:
            rows = table.take(~table.lacking([name, *part.variables]))
            hours = np.floor(rows.numbers(name, "date") % 1 * 24 + 1e-6)
            columns = learn(part, rows, constant_in_model=False).columns(rows)
            levels = np.unique(columns, axis=0, return_inverse=True)[1].ravel()
            cells = len(np.unique(levels * 25 + hours))
            if 0 < levels.max() < MOST_LEVELS and cells == (levels.max() + 1) * len(
                np.unique(hours)
            ):
                kinds.append(part)
    return kinds


def _pairs(margins: Sequence[Part], table: Table) -> list[Product]:
    """The products that the rows can determine, so that none runs wild at a new combination."""
    parts, blocks, marks = [], [], []
    for part in margins:
        gaps = is_missing(table[part.variables[0]])
        if (x := _columns(part, table.take(~gaps))) is not None:
            block = np.zeros((len(gaps), x.shape[1] + gaps.any()))
            block[~gaps, : x.shape[1]] = x - x.mean(axis=0)
            block[gaps, x.shape[1] :] = 1
            parts.append(part)
            blocks.append(block)
            marks += [False] * x.shape[1] + [True] * bool(gaps.any())
    if len(parts) < 2:
        return []
    support = _support(np.hstack(blocks))
    # A mark of missing values may give a column that adds nothing at all: the fit leaves it out.
    weak = (support < LEAST_SUPPORT) & ~(np.logical_or.outer(marks, marks) & (support < 1e-11))
    starts = np.cumsum([0] + [block.shape[1] for block in blocks[:-1]])
    weak = np.logical_or.reduceat(np.logical_or.reduceat(weak, starts), starts, axis=1)
    return [((parts[i],), (parts[j],)) for i, j in np.argwhere(np.triu(~weak, 1))]


def _columns(margin: Part, table: Table) -> Floats | None:
    """A margin's column, or one for each level or value. None if it is not to be crossed."""
    if margin.basis is None or margin.basis.takes == "labels":
        codes = table.labels(margin.variables[0]).codes
        levels = np.unique(codes)
        return 1.0 * (codes[:, None] == levels) if 1 < len(levels) <= MOST_LEVELS else None
    x = learn(margin, table, constant_in_model=False).columns(table)
    return x / np.ptp(x) if np.ptp(x) else None


def _support(x: Floats) -> Floats:
    """For each two columns, standardised as u and v, the variance of uv that 1, u and v leave.

    It is 1 if u and v are independent, and 0 if they are indicators with an empty cell.
    """
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    squares = z * z
    r, uuv, uuvv = z.T @ z / len(z), squares.T @ z / len(z), squares.T @ squares / len(z)
    apart = 1 - r * r
    explained = (uuv**2 - 2 * r * uuv * uuv.T + uuv.T**2) / np.maximum(apart, 1e-9)
    return np.where(apart > 1e-9, uuvv - r * r - explained, 0)
