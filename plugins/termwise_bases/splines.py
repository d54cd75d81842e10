"""Natural cubic splines and B-splines. They span the same curves as R's `ns` and `bs`."""

from itertools import pairwise
from math import factorial
from typing import Any

import numpy as np
from attrs import field, frozen

from termwise.contracts import Basis, Floats, State, TermwiseError
from termwise.contracts.expr import Expansion, Expr, clamp, maximum, minimum
from termwise_bases.options import MAX_SIZE, check_whole, cut_points
from termwise_bases.quantiles import distinct, spread_knots

Points = tuple[float, ...] | None


def _knots(value: Any) -> Points:
    return None if value is None else cut_points("knots", value)


def _boundary(value: Any) -> Points:
    ends = None if value is None else cut_points("boundary", value)
    if ends is not None and len(ends) != 2:
        raise TermwiseError("boundary must be two numbers, as in boundary=[0, 10].")
    return ends


@frozen
class NaturalSpline(Basis):
    """`ns(x, df)`: cubic between its knots, and a straight line outside the boundary."""

    df: int | None = None
    knots: Points = field(default=None, converter=_knots, kw_only=True)
    boundary: Points = field(default=None, converter=_boundary, kw_only=True)

    def __attrs_post_init__(self) -> None:
        _check(self, least_df=1)

    def learn(self, x: Floats, *, constant_in_model: bool) -> State:
        return {"knots": _place(self, np.sort(x), least_df=1)}

    def columns(self, x: Floats, state: State) -> Floats:
        knots = _learned(state)
        spline = _natural(knots)
        inside = np.clip(x, knots[0], knots[-1])
        out: Floats = spline(inside)
        beyond = np.flatnonzero(inside != x)
        if len(beyond):
            out[beyond] += (x - inside)[beyond, None] * spline(inside[beyond], nu=1)
        return out

    def expressions(self, x: Expr, state: State) -> Expansion:
        return _expansion(x, _natural(_learned(state)), natural=True)

    def roughness(self, state: State) -> Floats:
        """∫ f''² as a quadratic form. f'' is linear between knots, so Simpson's rule is exact."""
        knots = _learned(state)
        bends, steps = _natural(knots)(knots, nu=2), np.diff(knots)[:, None]
        parts = [bends[:-1], bends[:-1] + bends[1:], bends[1:]]
        return np.asarray(sum((part * steps / 6).T @ part for part in parts))


@frozen
class BSpline(Basis):
    """`bs(x, df, degree=3)`: outside the boundary, it continues its end polynomials."""

    df: int | None = None
    degree: int = 3
    knots: Points = field(default=None, converter=_knots, kw_only=True)
    boundary: Points = field(default=None, converter=_boundary, kw_only=True)

    def __attrs_post_init__(self) -> None:
        check_whole("degree", self.degree, 1, 20)
        _check(self, least_df=self.degree)

    def learn(self, x: Floats, *, constant_in_model: bool) -> State:
        ordered = np.sort(x)
        degree = max(1, min(self.degree, len(distinct(ordered)) - 1))
        return {"knots": _place(self, ordered, least_df=self.degree), "degree": degree}

    def columns(self, x: Floats, state: State) -> Floats:
        out: Floats = self._spline(state)(x)
        return out

    def expressions(self, x: Expr, state: State) -> Expansion:
        return _expansion(x, self._spline(state), natural=False)

    def _spline(self, state: State) -> Any:
        knots, degree = _learned(state), state["degree"]
        check_whole("The learned degree", degree, 1, self.degree)
        return _spline(knots, np.eye(len(knots) + degree - 1), degree)


def _check(options: NaturalSpline | BSpline, least_df: int) -> None:
    if (options.df is None) == (options.knots is None):
        raise TermwiseError("A spline needs either df, such as 4, or knots=[...], and not both.")
    if options.df is not None:
        check_whole("df" if least_df == 1 else f"At degree {least_df}, df", options.df, least_df)
    if options.knots and options.boundary:
        low, high = options.boundary
        if not low < options.knots[0] <= options.knots[-1] < high:
            raise TermwiseError(f"Every knot must lie inside the boundary, {low:g} to {high:g}.")


def _place(options: NaturalSpline | BSpline, ordered: Floats, least_df: int) -> list[float]:
    """The boundary knots, with the interior ones between them."""
    low, high = options.boundary or (float(ordered[0]), float(ordered[-1]))
    if low == high:  # x is constant: a column of zeros, which the fit aliases
        return [low, low + max(1.0, abs(low))]
    if options.df is None:
        return [low, *(knot for knot in options.knots or () if low < knot < high), high]
    inside = ordered[np.searchsorted(ordered, low) : np.searchsorted(ordered, high, "right")]
    # m distinct values can determine m - 1 coefficients beside the constant.
    count = min(options.df, len(distinct(inside)) - 1) - least_df
    return [low, *(spread_knots(inside, count).tolist() if count > 0 else []), high]


def _learned(state: State) -> Floats:
    """The state may come from a file, and SciPy's fast constructor checks nothing."""
    knots = np.array(state["knots"], dtype=float)
    if knots.ndim != 1 or not 2 <= len(knots) <= MAX_SIZE + 2 or not (np.diff(knots) > 0).all():
        raise TermwiseError(f"its knots must be 2 to {MAX_SIZE + 2} numbers in rising order.")
    return knots


def _padded(knots: Floats, degree: int) -> Floats:
    return np.concatenate([[knots[0]] * degree, knots, [knots[-1]] * degree])


def _spline(knots: Floats, weights: Floats, degree: int) -> Any:
    """One spline for each column of B-spline weights but the first, which the constant replaces."""
    from scipy import interpolate

    weights = np.ascontiguousarray(weights[:, 1:])
    return interpolate.BSpline.construct_fast(_padded(knots, degree), weights, degree)


def _natural(knots: Floats) -> Any:
    """A cubic spline has no curvature at an end where its last three control points are in line.

    So the second weight from each end is interpolated from its neighbours, and the rest are free.
    """
    t = _padded(knots, 3) - knots[0]
    sites = t[1:-3] + t[2:-2] + t[3:-1]  # three times Greville's abscissae
    free = [0, *range(2, len(knots)), len(knots) + 1]
    weights = np.zeros((len(sites), len(free)))
    weights[free, range(len(free))] = 1
    for tied, left, right in ((1, free[0], free[1]), (len(knots), free[-2], free[-1])):
        share = (sites[tied] - sites[left]) / (sites[right] - sites[left])
        weights[tied] = (1 - share) * weights[left] + share * weights[right]
    return _spline(knots, weights, 3)


def _expansion(x: Expr, spline: Any, *, natural: bool) -> Expansion:
    """Truncated powers, one for each knot, unless they cancel too far; then piece by piece."""
    degree = spline.k
    knots = spline.t[degree:-degree].tolist()
    low, high = knots[0], knots[-1]
    note = "knots at " + ", ".join(f"{knot:.12g}" for knot in knots)
    taylor = _taylor(spline, knots)
    if natural:
        taylor[2, [0, -1]] = taylor[3, -1] = 0
    if natural and len(knots) == 2:
        return Expansion([x - low], taylor[:2, 0], note=note)

    plain, hinged = (
        (range(1, 2), range(len(knots)))
        if natural
        else (range(1, degree + 1), range(1, len(knots) - 1))
    )
    jumps = np.diff(taylor[degree], axis=0, prepend=0)
    terms = [(x - low) ** p for p in plain] + [maximum(x - knots[i], 0) ** degree for i in hinged]
    matrix = np.vstack([taylor[: 1 + len(plain), 0], jumps[list(hinged)]])
    # Their size is judged a little beyond the data, where the cancelling goes on.
    reach = 1.25 * (high - low)
    sizes = [reach**p for p in (0, *plain)] + [(low + reach - knots[i]) ** degree for i in hinged]
    loss = float((sizes @ np.abs(matrix)).max())
    if loss < 1e6:
        return Expansion(terms, matrix, loss, note=note)

    # Hold x to each piece in turn. The pieces that it is not in then give their values at a knot,
    # which the constant takes away again. Powers cancel least about the middle of a piece.
    held = [clamp(x, a, b) for a, b in pairwise(knots)]
    if not natural:
        held[0], held[-1] = minimum(x, knots[1]), maximum(x, knots[-2]) if len(held) > 1 else x
    middles, powers = [(a + b) / 2 for a, b in pairwise(knots)], range(1, degree + 1)
    terms = [(h - middle) ** p for h, middle in zip(held, middles, strict=True) for p in powers]
    local = _taylor(spline, middles)
    rows = [local[0].sum(axis=0) - taylor[0, 1:-1].sum(axis=0), *local[1:].transpose(1, 0, 2)]
    if natural:
        terms += [minimum(x - low, 0), maximum(x - high, 0)]
        rows.append(taylor[1, [0, -1]])
    return Expansion(terms, np.vstack(rows), 2.0**degree * len(knots), note=note)


def _taylor(spline: Any, points: list[float]) -> Floats:
    """Entry (p, i) holds each column's coefficient of (x - points[i])^p, to the right of it."""
    return np.array([spline(points, nu=p) / factorial(p) for p in range(spline.k + 1)])
