"""Each term's effect with its partial residuals, and its basis functions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from attrs import frozen
from matplotlib.axes import Axes

from termwise.contracts import Floats, weights_of
from termwise.core.design.blocks import Block, matrix
from termwise.core.design.sample import Sample
from termwise.core.design.table import Column, Table
from termwise.errors import unknown
from termwise.fitted_model import Fitted
from termwise.inference import classical
from termwise.inference.residuals import Residuals, residuals
from termwise.output.plots import canvas
from termwise.output.plots.canvas import Where, caption, plain
from termwise.output.plots.rows import binned, is_yes_or_no
from termwise.output.plots.variables import Variable, calendar, rows_of, trace, typical, variable

MOST_PANELS = 12
NO_TERMS = "The model has no terms."


@frozen(eq=False)
class Effect:
    """The blocks that move with one term's variables, and the other variables that they read."""

    blocks: list[Block]
    coefficients: Floats
    root: Floats
    held: dict[str, Column]
    phrase: str

    def columns(self, varying: dict[str, Column]) -> Floats:
        return matrix(self.blocks, rows_of(varying, self.held))


class Heights(NamedTuple):
    """What one panel has drawn."""

    points: list[Floats]
    curves: list[Floats]


def effects(fitted: Fitted, sample: Sample, where: Where, term: str | None) -> list[Axes]:
    if not fitted.blocks and term is None:
        return [canvas.nothing(canvas.panel(where, (4, 1.5)), "Effects", NO_TERMS)]
    shown, found = _shown(fitted, sample, term), residuals(fitted, sample)
    axes = canvas.panels(where, len(shown))
    drawn = [_draw_effect(ax, fitted, sample, b, found) for ax, b in zip(axes, shown, strict=True)]
    _share_scale(axes, drawn)
    name = plain(fitted.response.part.label, 20)
    for ax in axes:
        spec = ax.get_subplotspec()
        if ax is axes[0] or spec is None or spec.is_first_col():
            ax.set_ylabel(
                f"Effect on {name}" + ("" if fitted.family.squared_error else "\n(link scale)")
            )
    if term is None and len(axes) < len(fitted.blocks):
        words = f"The {len(axes)} largest effects of {len(fitted.blocks)} terms"
        caption(axes[0], f"{words}\n{axes[0].get_title('left')}")
    return axes


def basis(fitted: Fitted, sample: Sample, where: Where, term: str | None) -> list[Axes]:
    """A panel for each curve. Plain variables and factors get one only if there is no curve."""
    if not fitted.blocks and term is None:
        return [canvas.nothing(canvas.panel(where, (4, 1.5)), "Basis functions", NO_TERMS)]
    blocks = fitted.blocks if term is None else _shown(fitted, sample, term)
    parts = {encoder.part.label: encoder for block in blocks for encoder in block.encoders}
    curves = [e for e in parts.values() if e.part.basis and e.part.basis.takes == "number"]
    shown = [Block((encoder,)) for encoder in (curves or [*parts.values()])[:MOST_PANELS]]
    axes = canvas.panels(where, len(shown))
    for ax, block in zip(axes, shown, strict=True):
        table = sample.table.take(~sample.table.lacking(block.variables))
        along, *others = _variables(fitted, block, table)
        held, phrase = typical([other.name for other in others], table, fitted.encoders)
        columns = block.columns(rows_of({along.name: along.grid}, held))
        for j, column in enumerate(columns.T[:100]):
            trace(ax, along, column, 1.4, **canvas.series(j))
        along.label(ax)
        caption(ax, _title(block.label, [phrase], len(axes)), y="Basis function")
    return axes


def _shown(fitted: Fitted, sample: Sample, term: str | None) -> list[Block]:
    """The terms that were asked for; of too many, those whose share of the fit varies most."""
    blocks = list(fitted.blocks)
    if term is not None:
        blocks = [block for block in blocks if block.label == term] or [
            block for block in blocks if block.variables == (term,)
        ]
        if not blocks:
            raise unknown("term", term, fitted.terms, " of this model")
    if len(blocks) <= MOST_PANELS:
        return blocks
    sizes = [
        np.std(b.columns(sample.table) @ fitted.coefficients[_at(fitted, [b])]) for b in blocks
    ]
    return [blocks[t] for t in np.sort(np.argsort(sizes)[-MOST_PANELS:])]


def _at(fitted: Fitted, blocks: Sequence[Block]) -> list[int]:
    """Where these blocks' coefficients stand."""
    owners = [None] * fitted.intercept + [b for b in fitted.blocks for _ in range(b.width)]
    return [j for j, owner in enumerate(owners) if owner in blocks]


def _variables(fitted: Fitted, block: Block, table: Table) -> list[Variable]:
    """The one to put on the axis comes first: a range before categories, many levels before few."""
    found = []
    for name in block.variables:
        encoders = [
            e for b in _moving(fitted, block) for e in b.encoders if name in e.part.variables
        ]
        alike = all(encoder.part == encoders[0].part for encoder in encoders)
        classes = calendar(encoders[0], table) if alike else None
        found.append(classes or variable(name, table, encoders))
    return sorted(found, key=lambda each: -len(each.grid))


def _moving(fitted: Fitted, block: Block) -> list[Block]:
    """A product and its margins mean nothing apart: their split depends on the reference level."""
    touching = [other for other in fitted.blocks if set(other.variables) & set(block.variables)]
    return touching if any(len(other.variables) > 1 for other in touching) else [block]


def _effect(fitted: Fitted, block: Block, table: Table, varying: Sequence[str]) -> Effect:
    blocks = _moving(fitted, block)
    others = dict.fromkeys(v for b in blocks for v in b.variables if v not in varying)
    at = _at(fitted, blocks)
    held, phrase = typical(others, table, fitted.encoders)
    return Effect(
        blocks, fitted.coefficients[at], classical.covariance_root(fitted)[at], held, phrase
    )


def _draw_effect(
    ax: Axes, fitted: Fitted, sample: Sample, block: Block, found: Residuals
) -> Heights:
    known = ~sample.table.lacking(block.variables)
    table, weights = sample.table.take(known), weights_of(sample)[known]
    along, *others = _variables(fitted, block, table)
    by = others[0] if others else None
    effect = _effect(fitted, block, sample.table, [along.name] + ([by.name] if by else []))

    lines: list[tuple[str, dict[str, Column]]] = [("", {})]
    line_of_row, at_rows = np.zeros(len(table), dtype=np.intp), {along.name: along.column}
    if by:  # each row moves to the nearest line, and keeps its residual
        values, names = by.marks([0.1, 0.5, 0.9], len(canvas.COLOURS))
        line_of_row = by.nearest(values)
        at_rows[by.name] = by.column if by.levels else values[line_of_row]
        lines = [
            (plain(f"{by.name} = {name}", 26), {by.name: values[np.full(len(along.grid), j)]})
            for j, name in enumerate(names)
        ]
    x = effect.columns(at_rows)
    centre = np.average(x, axis=0, weights=weights)
    partial = (x - centre) @ effect.coefficients + found.working[known]

    key, place, heights = [], along.at_rows, Heights([], [])
    for j, (name, fixed) in enumerate(lines):
        rows, look = line_of_row == j, canvas.series(j)
        dots = {"color": look["color"], "marker": canvas.MARKERS[j]} if by else {}
        if is_yes_or_no(fitted, sample):
            if along.levels is None and rows.any():
                information = found.information[known][rows]
                heights.points.append(binned(ax, place[rows], partial[rows], information, **dots))
        else:
            canvas.points(ax, place[rows], partial[rows], weights[rows], crowd=len(rows), **dots)
            heights.points.append(partial[rows])
        grid = effect.columns({along.name: along.grid, **fixed}) - centre
        curve = grid @ effect.coefficients
        if fitted.criterion is None and not fitted.separated:
            heights.curves.extend(
                _band(ax, along, curve, grid @ effect.root, fitted, look["color"])
            )
        heights.curves.append(curve)
        key.append((trace(ax, along, curve, **look), name))
    if by:
        canvas.legend(ax, key)
    elif not known.all():
        gap = effect.columns({along.name: sample.table[along.name][~known][:1]}) - centre
        line = ax.axhline(float((gap @ effect.coefficients)[0]), **canvas.series(1))
        canvas.legend(ax, [(line, "Where missing")])
    along.label(ax)
    label, phrases = block.label, [effect.phrase]
    if not by and sum(other.variables == block.variables for other in effect.blocks) > 1:
        label = f"All terms in {along.name}"
    if by and by.levels and len(lines) < len(by.grid):
        phrases.append(f"the {len(lines)} commonest of {len(by.grid)} levels")
    caption(ax, _title(label, phrases, len(ax.figure.axes)))
    return heights


def _share_scale(axes: list[Axes], drawn: list[Heights]) -> None:
    """One scale lets effects be compared. A few wild rows in a thousand must not flatten them."""
    points = [np.concatenate([[], *heights.points]) for heights in drawn]
    spans = [curve for heights in drawn for curve in heights.curves]
    ordered = [np.sort(y[np.isfinite(y)]) for y in points]
    tame = [y[len(y) // 1000 : len(y) - len(y) // 1000] for y in ordered]
    whole, most = (v[np.isfinite(v)] for v in map(np.concatenate, (spans + ordered, spans + tame)))
    values = whole if np.ptp(whole) < 2 * np.ptp(most) else most
    for ax, y in zip(axes, points, strict=True):
        canvas.frame(ax, values, 0.06)
        low, high = ax.get_ylim()
        if beyond := int(((y < low) | (y > high)).sum()):
            ax.text(1, 0.01, f"{beyond} off the scale", transform=ax.transAxes, ha="right", size=8)


def _band(
    ax: Axes, along: Variable, curve: Floats, root: Floats, fitted: Fitted, colour: str
) -> list[Floats]:
    """A pointwise 95% interval. A model that a search chose gets none: it would be too narrow."""
    df = classical.reference_df(fitted)
    scale = classical.quantile(0.95, df)
    reach = scale * np.linalg.norm(root, axis=1)
    if along.levels is None:
        ax.fill_between(along.at_grid, curve - reach, curve + reach, color=colour, alpha=0.2, lw=0)
    else:
        ax.bar(along.at_grid, 2 * reach, 0.64, curve - reach, color=colour, alpha=0.2)
    return [curve - reach, curve + reach]


def _title(label: str, phrases: list[str], panels: int) -> str:
    return "\n".join(filter(None, [plain(label, 30 if panels > 1 else 60), *phrases]))
