"""Fitted curves over the rows."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from termwise.contracts import weights_of
from termwise.core.design.sample import Sample
from termwise.core.design.table import Column
from termwise.core.search.run import Found
from termwise.fitted_model import Fitted
from termwise.fitting.fit import fit_entry
from termwise.inference.residuals import residuals
from termwise.output.plots import canvas
from termwise.output.plots.canvas import Where, caption, plain
from termwise.output.plots.diagnostics import calibration, diagonal
from termwise.output.plots.rows import binned, drawable, is_yes_or_no, response_name
from termwise.output.plots.search import winners
from termwise.output.plots.variables import Variable, rows_of, trace, typical, variable

MOST_CURVES = 5


def fit(fitted: Fitted, sample: Sample, where: Where) -> Axes:
    """The curve if there is one variable; otherwise, observed against fitted.

    Several models drawn on the same axes each get their own look and a line in the legend.
    """
    ax = canvas.panel(where)
    if len(fitted.variables) == 1:
        along = variable(fitted.variables[0], sample.table, fitted.encoders)
        lines = [line for line in ax.lines if line.get_gid() == "fit"]
        if not lines:
            _rows(ax, fitted, sample, along, {})
        lines.append(_curve(ax, fitted, along, {}, len(lines)))
        if len(lines) > 1:
            canvas.legend(ax, [(line, str(line.get_label())) for line in lines])
        return caption(ax, "Fits" if len(lines) > 1 else plain(fitted.formula, 60))
    if is_yes_or_no(fitted, sample):
        return calibration(ax, fitted, sample, residuals(fitted, sample))
    mean, name = fitted.mean(fitted.linear_predictor(sample.table)), response_name(fitted)
    canvas.points(ax, mean, sample.y, sample.weights)
    diagonal(ax, mean)
    return caption(ax, "Observed against fitted", f"Fitted {name}", f"Observed {name}")


def rising(found: Found, where: Where) -> Axes:
    """Models from the simplest to the most complex, along the variable with the most shapes."""
    ax, entries = canvas.panel(where, (7.4, 4.0)), winners(found)
    used = Counter(
        name
        for t in sorted({t for entry in entries for t in entry.subset})
        for name in found.design.block(t).variables
    )
    if not used:
        return canvas.nothing(ax, "Fits of rising complexity", "No model with a term was seen.")
    entries = [entry for entry in entries if entry.subset or entry is found.best]
    if len(entries) > MOST_CURVES:
        picks = np.linspace(0, len(entries) - 1, MOST_CURVES).round().astype(int)
        if (chosen_at := entries.index(found.best)) not in picks:
            picks[1 + np.abs(picks[1:-1] - chosen_at).argmin()] = chosen_at  # keep both ends
        entries = [entries[at] for at in picks]
    fits = [fit_entry(found, entry) for entry in entries]
    chosen = [v for t in found.best.subset for v in found.design.block(t).variables]
    name = max(used, key=lambda name: (used[name], name in chosen))
    sample, encoders = drawable(found.design.sample, used), [e for f in fits for e in f.encoders]
    along = variable(name, sample.table, encoders)
    others = dict.fromkeys(v for fitted in fits for v in fitted.variables if v != name)
    held, phrase = typical(others, sample.table, encoders)
    _rows(ax, fits[entries.index(found.best)], sample, along, held)
    key = []
    for at, (entry, fitted) in enumerate(zip(entries, fits, strict=True)):
        best = entry is found.best
        line = _curve(ax, fitted, along, held, at, 3.2 if best else 1.5)
        if best:
            line.set(color=canvas.INK, linestyle="-", zorder=1.9)
        key.append((line, str(line.get_label()) + ", chosen" * best))
    canvas.legend(ax, key, "beside")
    return caption(ax, "Fits of rising complexity" + f" ({phrase})" * bool(phrase))


def _rows(
    ax: Axes, fitted: Fitted, sample: Sample, along: Variable, held: Mapping[str, Column]
) -> None:
    """Where other variables are held, each row is moved to their values and keeps its residual."""
    along.label(ax)
    ax.set_ylabel(response_name(fitted))
    known, y = ~sample.table.lacking([along.name]), sample.y
    if held and not fitted.family.squared_error:
        return  # a count or a yes cannot be moved
    if held:
        moved = fitted.linear_predictor(rows_of({along.name: along.column}, held))
        y = y + moved - fitted.linear_predictor(sample.table)
    if is_yes_or_no(fitted, sample):
        x = along.column if along.levels is None else along.levels.codes
        binned(ax, x[known], y[known], weights_of(sample)[known])
        return
    canvas.points(ax, along.at_rows[known], y[known], weights_of(sample)[known])
    canvas.frame(ax, y[known], 0.1)


def _curve(
    ax: Axes,
    fitted: Fitted,
    along: Variable,
    held: Mapping[str, Column],
    number: int,
    width: float = 1.8,
) -> Any:
    terms = " + ".join(fitted.terms) or "no terms"
    label = plain(terms if len(terms) <= 34 else f"{len(fitted.terms)} terms, {fitted.df} df")
    mean = fitted.mean(fitted.linear_predictor(rows_of({along.name: along.grid}, held)))
    return trace(ax, along, mean, width, label=label, gid="fit", **canvas.series(number))
