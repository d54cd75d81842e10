"""The rows that a picture draws, one by one or in bins."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from attrs import evolve
from matplotlib.axes import Axes

from termwise.contracts import Floats, Ints
from termwise.core.design.sample import Sample
from termwise.fitted_model import Fitted
from termwise.inference.residuals import row_losses
from termwise.output.plots.canvas import plain, points

MOST_BINS = 30
MOST_STORED = 100_000


def drawable(sample: Sample, names: Iterable[str]) -> Sample:
    """The rows in memory. Of a table that is stored elsewhere, a random few are read."""
    if sample.table.in_memory:
        return sample
    picked = np.sort(np.random.default_rng(0).choice(sample.n, min(sample.n, MOST_STORED), False))
    return evolve(
        sample,
        table=sample.table.take(picked).load([*names] or sample.response.part.variables),
        y=sample.y[picked],
        weights=None if sample.weights is None else sample.weights[picked],
        rows=sample.rows[picked],
    )


def mean_loss(fitted: Fitted, sample: Sample) -> float:
    losses = row_losses(fitted.family, sample.y, fitted.linear_predictor(sample.table))
    return float(np.average(losses, weights=sample.weights))


def is_probability(fitted: Fitted) -> bool:
    return fitted.family.binary


def is_yes_or_no(fitted: Fitted, sample: Sample) -> bool:
    """One such row's residual says little: only averages are worth a look."""
    return is_probability(fitted) and bool(np.isin(sample.y, (0, 1)).all())


def response_name(fitted: Fitted) -> str:
    name = fitted.response.part.label
    if fitted.classes:
        name += f" = {fitted.classes[1]}"
    return plain(f"P({name})" if is_probability(fitted) else name, 30)


def binned(ax: Axes, x: Any, y: Floats, weights: Floats, **look: Any) -> Floats:
    """Draw the weighted means in bins of x, which may be dates, and return their heights."""
    codes = bins(x.astype(float))
    total = np.bincount(codes, weights).astype(float)
    at, means = (averages(codes, v, weights)[total > 0] for v in (x.astype(float), y))
    points(ax, at.astype(x.dtype), means, total[total > 0], **look)
    return means


def bins(x: Floats, count: int | None = None) -> Ints:
    """Bins of about equal count, numbered in rising order of x. Equal values share one."""
    count = count or int(np.clip(np.sqrt(len(x)) / 1.2, 2, MOST_BINS))
    _, codes, ties = np.unique(x, return_inverse=True, return_counts=True)
    if len(ties) <= count:
        return codes
    middle = np.cumsum(ties) - ties / 2
    return np.unique(middle * count // len(x), return_inverse=True)[1][codes]


def averages(codes: Ints, values: Floats, weights: Floats) -> Floats:
    """The weighted mean in each bin; NaN for one without weight."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.bincount(codes, weights * values) / np.bincount(codes, weights))
