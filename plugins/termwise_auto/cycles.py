"""The cycles of a date: the year, the week and the day."""

from collections.abc import Iterator, Sequence

import numpy as np

from termwise.contracts import Alternatives, Floats, Predictors, Shape
from termwise_auto.curves import ROWS_PER_DF, known
from termwise_auto.products import MOST_LEVELS

DAILY_HARMONICS = (1, 2, 3, 4, 6, 8)
MINUTES = 1440


def cycles(name: str, predictors: Predictors) -> Iterator[Sequence[Alternatives]]:
    """Each is offered where the rows go twice round it and miss no part."""
    times = np.unique(known(name, predictors))
    days = np.unique(np.floor(times)).astype(np.int64)
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    if np.bincount(np.unique(months) % 12, minlength=12).min() >= 2:
        yield [[Shape(name, "fourier", (k, "year")) for k in (1, 2, 3)]]
    weekly = [Shape(name, "weekday")] if np.bincount(days % 7, minlength=7).min() >= 2 else []
    if weekly:
        yield [weekly]
    daily = [Shape(name, "fourier", (k, "day")) for k in _daily_harmonics(times)]
    if daily:
        yield [daily]
    if len(daily) > 1 and name in predictors.crossed:
        others = [Shape(other) for other in predictors.crossed if other != name]
        for kind in others + weekly:
            if _is_kind_of_day(kind, name, predictors):
                yield [daily[1::2], [kind]]


def _daily_harmonics(times: Floats) -> list[int]:
    """Harmonic k needs 2k times of day. Only regular times may leave part of the day out."""
    minutes, seen = np.unique(np.round(times % 1 * MINUTES) % MINUTES, return_counts=True)
    if len(minutes) < 2 or np.ptp(times) < 1.5:
        return []
    most = len(minutes) / 2
    if np.median(seen) < 2:
        longest_wait = np.diff(minutes, append=minutes[0] + MINUTES).max()
        most = min(len(times) / (2 * ROWS_PER_DF), MINUTES / (2 * longest_wait))
    return [k for k in DAILY_HARMONICS if k <= most]


def _is_kind_of_day(kind: Shape, date: str, predictors: Predictors) -> bool:
    """Whether it has a few levels, as a working day has two, each with rows round the clock."""
    if kind.basis:
        levels = predictors.columns(kind).argmax(axis=1)
    else:
        levels = predictors.labels(kind.variable).codes
    hours = np.floor(predictors.numbers(date) % 1 * 24 + 1e-6)
    rows = (levels >= 0) & ~np.isnan(hours)
    count, cells = len(np.unique(levels[rows])), len(np.unique((levels * 25 + hours)[rows]))
    numeric = not kind.basis and predictors.kind(kind.variable) != "labels"
    few = 1 < count <= (2 if numeric else MOST_LEVELS)
    return few and cells == count * len(np.unique(hours[rows]))
