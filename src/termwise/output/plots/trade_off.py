"""Pictures of the bias-variance trade-off."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from termwise.contracts import Floats, Ints, Labels
from termwise.errors import TermwiseError, listing, unknown
from termwise.output.plots import canvas
from termwise.output.plots.canvas import BLUE, GREY, INK, RED, Where, caption, plain

if TYPE_CHECKING:  # the results draw themselves, so they import this module
    from termwise.studies.results import BiasVariance

SELECTED = "selected"
ERROR = "Mean squared error"


def parts(result: BiasVariance, where: Where) -> Axes:
    curves = {
        "Test error": result.test_mse,
        result.bias_label.capitalize(): result.bias2,
        "Variance": result.variance,
        "Noise": result.noise,
    }
    return _against_df(result, curves, where, "The parts of the test error")


def errors(result: BiasVariance, where: Where) -> Axes:
    curves = {"Test error": result.test_mse, "Training error": result.train_mse}
    return _against_df(result, curves, where, "Training and test error")


def _against_df(result: BiasVariance, curves: dict[str, Floats], where: Where, title: str) -> Axes:
    """Alternatives that share a df cannot be told apart by it, and are named instead."""
    ax, order = canvas.panel(where, (7.0, 4.0)), np.argsort(result.df, kind="stable")
    named = bool((np.diff(result.df[order]) < 0.25).any()) or len(order) == 1
    x = np.arange(len(order)) if named else result.df[order]
    key = []
    for at, (name, y) in enumerate(curves.items()):
        if not np.isnan(y).all():
            key.append((ax.plot(x, y[order], **canvas.series(at, marked=True))[0], name))
    test = result.test_mse[order]
    key.append((canvas.ring(ax, x[np.nanargmin(test)], np.nanmin(test)), "Least test error"))
    if result.selected is not None:
        line = ax.axhline(float(result.selected.test_mse[0]), color=INK, linewidth=1)
        key.append((line, "Test error of selecting"))
    if np.nanmax(test) > 8 * np.nanmin(test) > 0:
        ax.set_yscale("log")  # a bias of nearly zero must not stretch the scale
        lowest = min(np.nanmin(y) for y in curves.values() if not np.isnan(y).all())
        ax.set_ylim(max(lowest, np.nanmin(test) / 300) / 1.5, 1.5 * np.nanmax(test))
    if named:
        labels = [plain(result.labels[at], 26) for at in order]
        ax.set_xticks(x, labels, rotation=40, ha="right", rotation_mode="anchor", fontsize=8.5)
    else:
        canvas.count_axis(ax)
    canvas.legend(ax, key, "beside")
    return caption(ax, title, "By rising df" if named else "Degrees of freedom", ERROR)


def fan(result: BiasVariance, where: Where, alternative: int | str | None) -> list[Axes]:
    known_truth = not np.isnan(result.noise).all()
    name, x, order = _along(result)
    picked = _pick(result, alternative)
    axes = canvas.panels(where, len(picked))
    for ax, (study, at) in zip(axes, picked, strict=True):
        refits = ax.plot(x, study.curves[at][:, order].T, color=BLUE, alpha=0.3, linewidth=0.7)
        mean = ax.plot(x, study.mean_fit[at][order], color=RED, linewidth=2)[0]
        if known_truth:
            truth = ax.plot(x, result.truth[order], color=INK, linestyle="--", linewidth=1.5)[0]
        else:
            truth = canvas.points(ax, x, result.truth[order], color=GREY)
        canvas.frame(ax, result.truth, 0.25 if known_truth else 0.1)
        caption(ax, plain(study.labels[at], 30), name)
        if ax is axes[0]:
            ax.set_ylabel(plain(result.response, 30))
            words = ("Mean fit", "Truth") if known_truth else ("Mean when left out", "Observed")
            key = list(zip((mean, truth), words, strict=True))
            canvas.legend(ax, [(line, "Refits") for line in refits[:1]] + key)
    return axes


def by_x(result: BiasVariance, where: Where, alternative: int | str | None) -> list[Axes]:
    name, x, order = _along(result)
    picked = _pick(result, alternative)
    axes = canvas.panels(where, len(picked))
    for ax, (study, at) in zip(axes, picked, strict=True):
        key = [
            (ax.plot(x, study.bias2_at[at][order], **canvas.series(1))[0], result.bias_label),
            (ax.plot(x, study.variance_at[at][order], **canvas.series(2))[0], "variance"),
        ]
        if not np.isnan(study.noise[at]):
            key.append((ax.axhline(float(study.noise[at]), **canvas.series(3)), "noise"))
        ax.set_ylim(bottom=0)
        caption(ax, plain(study.labels[at], 30), name)
        if ax is axes[0]:
            ax.set_ylabel("Squared error")
            canvas.legend(ax, [(line, text.capitalize()) for line, text in key])
    return axes


def _along(result: BiasVariance) -> tuple[str, Any, Ints]:
    if len(result.x) != 1:
        raise TermwiseError(
            f"This picture needs a formula of one variable, not of {listing(result.x)}. "
            'Draw "parts" or "errors".'
        )
    ((name, x),) = result.x.items()
    if isinstance(x, Labels) or np.asarray(x).dtype.kind not in "fiuM":
        raise TermwiseError(
            f'This picture needs numbers or dates, and {name!r} holds text. Draw "parts".'
        )
    order = np.argsort(x, kind="stable")
    return plain(name, 30), x[order], order


def _pick(result: BiasVariance, alternative: int | str | None) -> list[tuple[BiasVariance, int]]:
    """The one that was asked for; or else the simplest, the best and the most complex."""
    if alternative is None:
        order = np.argsort(result.df, kind="stable")
        three = (order[0], np.nanargmin(result.test_mse), order[-1])
        return [(result, at) for at in dict.fromkeys(map(int, three))]
    if alternative in result.labels:
        return [(result, result.labels.index(str(alternative)))]
    if alternative == SELECTED and result.selected is not None:
        return [(result.selected, 0)]
    if isinstance(alternative, int | np.integer) and alternative in range(len(result.labels)):
        return [(result, int(alternative))]
    raise unknown("alternative", alternative, result.labels)
