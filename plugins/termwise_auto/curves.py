"""The shapes of one variable. Only its line, and the trend of a time, go on past the data."""

import math
from collections.abc import Sequence

import numpy as np

from termwise.contracts import Floats, Predictors, Shape

SPLINE_DF = (2, 3, 4, 6, 9)
SPLINE_COLUMNS = 600
"""About the most for the splines of all variables together, since time grows with its square."""
SMOOTH_DF = (3, 10)
ROWS_PER_SMOOTH_DF = 8
KNOTS = 60
"""The most hinges for all variables together."""
FEWEST_KNOTS, MOST_KNOTS = 3, 19
ROWS_PER_KNOT = 15
ROWS_PER_DF = 5
VALUES_PER_DF = 3
SKEWED = 1.0
LOG_RATIO = 2.0
"""Over a narrower ratio of largest to smallest, a log is hardly different from a line."""


def known(name: str, predictors: Predictors) -> Floats:
    x = predictors.numbers(name)
    return x[~np.isnan(x)]


def curves(name: str, predictors: Predictors) -> list[Shape]:
    x = known(name, predictors)
    values = np.unique(x)
    if len(values) <= 2:
        return []
    most = max(min(len(values) // VALUES_PER_DF, len(x) // ROWS_PER_DF), 2)
    sizes = [df for df in _affordable(len(predictors.curved)) if df <= most]
    if predictors.is_time(name):
        trends = [Shape(name, "trend", (df,)) for df in sizes]
        return trends[-1:] if predictors.shrinking else trends
    transform, skewed = _transform(name, x), _skewness(x) > SKEWED
    shapes = [transform] if transform else []
    if predictors.shrinking:
        return (shapes if skewed else []) + smooths(name, predictors) + _bends(name, x, predictors)
    shapes += _bends(name, x, predictors)
    if not _boundary(values):
        shapes.append(Shape(name, "poly", (2,), clamp=True))
    if transform and skewed:
        boundary = _boundary(np.log(values) if values[0] else np.sqrt(values))
        return shapes + [Shape(transform, "ns", (df,), boundary) for df in sizes]
    if not (boundary := _boundary(values)):
        sizes = sizes[1:]  # ns(x, 2) is nearly the parabola
    return shapes + [Shape(name, "ns", (df,), boundary, clamp=True) for df in sizes]


def smooths(name: str, predictors: Predictors) -> list[Shape]:
    """A gentle curve and a free one, on the scale of the variable's margin."""
    scale, x = margin(name, predictors).of, known(name, predictors)
    count = len(np.unique(x))
    most = min(count - 2, len(x) // ROWS_PER_SMOOTH_DF, SMOOTH_DF[1])
    sizes = (SMOOTH_DF[0], most) if most > SMOOTH_DF[0] + 1 else SMOOTH_DF[:1]
    clamp = predictors.explosive and scale == name
    return [Shape(scale, "smooth", (df,), clamp=clamp) for df in sizes]


def _bends(name: str, x: Floats, predictors: Predictors) -> list[Shape]:
    """Hinges at evenly spaced quantiles: as many as the rows and the time allow."""
    count = min(KNOTS // len(predictors.curved), len(x) // ROWS_PER_KNOT, MOST_KNOTS)
    if count < FEWEST_KNOTS:
        return []
    knots = np.unique(np.quantile(x, np.arange(1, count + 1) / (count + 1), method="inverted_cdf"))
    inner = knots[(knots > x.min()) & (knots < x.max())].tolist()
    return [Shape(name, "hinge", (float(f"{knot:.12g}"),), clamp=True) for knot in inner]


def margin(name: str, predictors: Predictors) -> Shape:
    """A variable's form in products: a number is centred and clamped, on its splines' scale."""
    if predictors.kind(name) == "labels" or len(np.unique(x := known(name, predictors))) <= 2:
        return Shape(name)
    curved = name in predictors.curved and not predictors.is_time(name)
    if curved and _skewness(x) > SKEWED and (transform := _transform(name, x)):
        return Shape(transform, "center")
    return Shape(name, "center", clamp=True)


def _transform(name: str, x: Floats) -> Shape | None:
    if 0 < LOG_RATIO * x.min() <= x.max():
        return Shape(name, "log", clamp=True)
    return Shape(name, "sqrt", clamp=True) if x.min() == 0 and _skewness(x) > SKEWED else None


def _affordable(variables: int) -> Sequence[int]:
    """The df of the splines to offer: the more variables, the fewer of the wide ones."""
    count = int((np.cumsum(SPLINE_DF) * variables <= SPLINE_COLUMNS).sum())
    return SPLINE_DF[: max(count, 2)]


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
