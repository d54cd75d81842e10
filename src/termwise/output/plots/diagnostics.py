"""Residual diagnostics and calibration."""

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from termwise.contracts import Floats, weights_of
from termwise.core.design.sample import Sample
from termwise.fitted_model import Fitted
from termwise.inference.residuals import Residuals
from termwise.output.plots import canvas
from termwise.output.plots.canvas import BLUE, INK, RED, caption
from termwise.output.plots.rows import averages, bins, is_probability, is_yes_or_no, response_name

NAMED = 3
Z = float(ndtri(0.975))
STANDARDISED = "Standardised residual"
NONE_LEFT = "The fit is exact:\nno residual is left."


def against_fitted(ax: Axes, fitted: Fitted, sample: Sample, found: Residuals) -> Axes:
    ax.axhline(0, color=INK, linewidth=0.8)
    x = f"Fitted {response_name(fitted)}"
    if is_yes_or_no(fitted, sample):
        codes, weights = bins(found.mean), weights_of(sample)
        at = averages(codes, found.mean, weights)
        reach = 2 * np.sqrt(at * (1 - at) / np.bincount(codes, weights))
        band = ax.fill_between(at, -reach, reach, color=BLUE, alpha=0.18, linewidth=0)
        ax.plot(at, averages(codes, sample.y - found.mean, weights), "o", color=BLUE, ms=4)
        ax.margins(y=0.2)
        canvas.legend(ax, [(band, "±2 standard errors")])
        return caption(ax, "Residuals, averaged in bins", x, "Observed − fitted")
    canvas.points(ax, found.mean, found.deviance)
    _trend(ax, found.mean, found.deviance)
    _name_worst(ax, sample, found.mean, found.deviance, np.abs(found.deviance))
    kind = "Residual" if sample.weights is None else "Weighted residual"
    return caption(ax, "Residuals", x, kind if fitted.family.squared_error else "Deviance residual")


def quantiles(ax: Axes, fitted: Fitted, sample: Sample, found: Residuals) -> Axes:
    ordered = np.sort(found.standardised[~np.isnan(found.standardised)])
    if not len(ordered):
        return canvas.nothing(ax, "Normal quantiles", NONE_LEFT)
    expected = ndtri((np.arange(len(ordered)) + 0.5) / len(ordered))
    canvas.points(ax, expected, ordered, alpha=0.7)
    ax.axline((0, 0), slope=1, color=BLUE, linewidth=1.2)
    return caption(ax, "Normal quantiles", "Expected if normal", STANDARDISED)


def spread(ax: Axes, fitted: Fitted, sample: Sample, found: Residuals) -> Axes:
    known = ~np.isnan(found.standardised)
    if not known.any():
        return canvas.nothing(ax, "Spread", NONE_LEFT)
    x, y = found.mean[known], np.sqrt(np.abs(found.standardised[known]))
    canvas.points(ax, x, y)
    _trend(ax, x, y)
    ax.set_ylim(bottom=0)
    return caption(ax, "Spread", f"Fitted {response_name(fitted)}", "√|standardised residual|")


def leverage(ax: Axes, fitted: Fitted, sample: Sample, found: Residuals) -> Axes:
    h, r = found.leverage, found.pearson
    if np.isnan(r).all():
        return canvas.nothing(ax, "Influence", NONE_LEFT)
    canvas.points(ax, h, r)
    ax.axhline(0, color=INK, linewidth=0.8)
    with np.errstate(all="ignore"):
        cook = r**2 * h / (1 - h) / max(fitted.df, 1)
    _name_worst(ax, sample, h, r, cook)
    ax.set_xlim(left=0)
    ax.set_ylim(ax.get_ylim())
    grid = np.linspace(0, min(ax.get_xlim()[1], 1), 200)[1:]
    contour = np.sqrt(0.5 * fitted.df * (1 - grid) / grid)
    if fitted.df and contour[-1] < max(map(abs, ax.get_ylim())):
        line = ax.plot(grid, contour, grid, -contour, color=RED, linestyle="--", linewidth=1)[0]
        canvas.legend(ax, [(line, "Cook's distance 0.5")])
    forced = int(np.isnan(r).sum())
    title = "Influence" + f"\n({forced} of leverage 1 not shown)" * bool(forced)
    return caption(ax, title, "Leverage", STANDARDISED)


def calibration(ax: Axes, fitted: Fitted, sample: Sample, found: Residuals) -> Axes:
    calibrate(ax, found.mean, sample.y, weights_of(sample), is_probability(fitted))
    name = response_name(fitted)
    return caption(ax, "Calibration on the training rows", f"Fitted {name}", f"Observed {name}")


def calibrate(ax: Axes, predicted: Floats, y: Floats, weights: Floats, probability: bool) -> None:
    """The mean response against the mean prediction, in up to ten bins, with 95% intervals."""
    codes = bins(predicted, int(np.clip(len(y) // 15, 2, 10)))
    x, mean = averages(codes, predicted, weights), averages(codes, y, weights)
    total = np.bincount(codes, weights).astype(float)
    if probability:
        shares(ax, x, mean, total)
    else:
        reach = Z * np.sqrt(np.bincount(codes, (weights * (y - mean[codes])) ** 2)) / total
        _intervals(ax, x, mean, mean - reach, mean + reach)


def shares(ax: Axes, x: Floats, share: Floats, count: Floats) -> None:
    """With Wilson's intervals, which keep a width where a bin has no event."""
    centre = (share * count + Z**2 / 2) / (count + Z**2)
    reach = Z * np.sqrt(np.maximum(share * (1 - share), 0) * count + Z**2 / 4) / (count + Z**2)
    _intervals(ax, x, share, centre - reach, centre + reach)


def _intervals(ax: Axes, x: Floats, mean: Floats, low: Floats, high: Floats) -> None:
    ax.vlines(x, low, high, color=BLUE, linewidth=1.2)
    dots = ax.plot(x, mean, "o", color=BLUE, ms=5)[0]
    canvas.legend(
        ax, [(dots, "Bin mean, 95% interval"), (diagonal(ax, x), "Perfect")], "upper left"
    )


def diagonal(ax: Axes, x: Floats) -> object:
    middle = float(np.mean(x))
    return ax.axline((middle, middle), slope=1, color=INK, linestyle="--", linewidth=1)


def _trend(ax: Axes, x: Floats, y: Floats) -> None:
    codes, ones = bins(x), np.ones(len(x))
    line = ax.plot(averages(codes, x, ones), averages(codes, y, ones), ".-", color=BLUE)[0]
    canvas.legend(ax, [(line, "Mean in bins")])


def _name_worst(ax: Axes, sample: Sample, x: Floats, y: Floats, badness: Floats) -> None:
    """Number the worst rows as they stood in the caller's table, counting from 0."""
    ax.margins(x=0.08, y=0.12)
    worst = [row for row in np.argsort(-badness, kind="stable")[:NAMED] if badness[row] > 0]
    ax.scatter(x[worst], y[worst], s=12, color=INK, linewidths=0)
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    while worst:  # neighbours share a label, which would otherwise overlap
        at = x[worst[0]], y[worst[0]]
        near = [
            row
            for row in worst
            if abs(x[row] - at[0]) <= 0.25 * (right - left)
            and abs(y[row] - at[1]) <= 0.06 * (top - bottom)
        ]
        worst = [row for row in worst if row not in near]
        if len(near) > 1:
            near.sort(key=lambda row: x[row])
            at = x[near[0]], y[near].max()
        side, shift = ("right", -2) if at[0] > left + 0.7 * (right - left) else ("left", 2)
        names = ", ".join(str(sample.rows[row]) for row in near)
        ax.annotate(names, at, (shift, 3), textcoords="offset points", ha=side, fontsize=8)
