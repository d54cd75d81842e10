"""Pictures of an assessment, of stability, and of the size that cross-validation chose."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from termwise.contracts import Floats
from termwise.output.plots import canvas
from termwise.output.plots.canvas import BLUE, GREY, Where, caption, plain
from termwise.output.plots.diagnostics import calibrate, diagonal, shares
from termwise.output.plots.search import SIZE, loss_name

if TYPE_CHECKING:  # the results draw themselves, so they import this module
    from termwise.studies.results import Assessment, SizeCurve

MOST_BARS = 25


def errors(result: Assessment, where: Where) -> Axes:
    rivals = {"Empty model": result.empty, "The search": result.error, "Full model": result.full}
    shown = {name: error for name, error in rivals.items() if error and np.isfinite(error.loss)}
    ax = canvas.panel(where, (7.0, 2.6))
    key = []
    for row, error in enumerate(shown.values()):
        folds = ax.plot(error.by_fold, np.full(len(error.by_fold), row + 0.22), "|", color=GREY)[0]
        folds.set_rasterized(len(error.by_fold) > 100)
        mean = ax.errorbar(error.loss, row, xerr=error.se, fmt="o", color=BLUE, capsize=3)
        key = [(mean, "Mean ± 1 standard error"), (folds, "One fold")]
    losses = [error.loss for error in shown.values()]
    if losses and max(losses) > 50 * min(losses) > 0:
        ax.set_xscale("log")
    else:
        ax.set_xlim(left=0)
    canvas.name_rows(ax, list(shown))
    canvas.legend(ax, key, "beside")
    return caption(ax, "Error on held-out rows", loss_name(result.fitted.family))


def predictions(result: Assessment, where: Where) -> Axes:
    ax, (x, y, weights) = canvas.panel(where), _held_out(result)
    canvas.points(ax, x, y, weights)
    diagonal(ax, x)
    name = plain(result.response, 30)
    return caption(ax, "Predictions of held-out rows", f"Predicted {name}", f"Observed {name}")


def calibration(result: Assessment, where: Where) -> Axes:
    ax, name = canvas.panel(where), plain(result.response, 30)
    if result.calibration is None:
        calibrate(ax, *_held_out(result), probability=False)
    else:
        shares(ax, *result.calibration)
        name = f"P({name})"
    return caption(ax, "Calibration on held-out rows", f"Predicted {name}", f"Observed {name}")


def calibration_at(result: Assessment, where: Where, time: float) -> Axes:
    ax, (predicted, observed, _) = canvas.panel(where), result.calibration_at(time)
    ax.plot(predicted, observed, "o-", color=BLUE)
    diagonal(ax, np.r_[predicted, observed])
    title = f"Calibration on held-out rows, at the time {time:g}"
    return caption(ax, title, "Predicted chance of an event", "Observed (Kaplan–Meier)")


def _held_out(result: Assessment) -> tuple[Floats, Floats, Floats]:
    held = np.isfinite(result.predictions) & np.isfinite(result.observed)
    weights = np.ones(len(held)) if result.weights is None else result.weights
    return result.predictions[held], result.observed[held], weights[held]


def wins(won: Mapping[str, float], what: str, repeats: int, where: Where) -> Axes:
    names = sorted(won, key=lambda name: -won[name])[:MOST_BARS]
    ax = canvas.panel(where, canvas.room_for(len(names), 8.0 if what == "models" else 6.4))
    title = f"How often each {what[:-1]} was chosen"
    if not names:
        return canvas.nothing(ax, title, "The empty model won every time.")
    if len(names) < len(won):
        title += f"\n(the first {len(names)} of {len(won)})"
    bars = ax.barh(range(len(names)), [won[name] for name in names], 0.7, color=BLUE)
    ax.bar_label(bars, [f"{won[name]:.0%}" for name in names], padding=3, fontsize=8.5)
    canvas.name_rows(ax, names, 60 if what == "models" else 36)
    ax.set_xlim(0, 1.12)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return caption(ax, title, f"Share of {repeats} resamples")


def size_curve(curve: SizeCurve, where: Where, loss: str) -> Axes:
    ax, finite = canvas.panel(where), np.isfinite(curve.loss)
    sizes, losses = curve.sizes[finite], curve.loss[finite]
    bars = ax.errorbar(sizes, losses, curve.se[finite], fmt="o-", color=BLUE, ms=4, elinewidth=1)
    chosen = canvas.ring(ax, sizes[sizes == curve.size], losses[sizes == curve.size])
    canvas.log_if_wide(ax, losses)
    canvas.count_axis(ax)
    canvas.legend(ax, [(bars, "Mean ± 1 standard error"), (chosen, "Chosen")])
    return caption(ax, "Held-out error, with the search repeated in each fold", SIZE, loss)
