"""Describes a part to a penalty. A curve's roughness is measured, so any basis has one."""

import numpy as np

from termwise.contracts import Floats, TermPart
from termwise.core.design.encoders import Encoder
from termwise.core.design.table import Table

POINTS = 200


def described(encoder: Encoder, table: Table) -> TermPart:
    basis, width = encoder.part.basis, len(encoder.names) - encoder.indicator
    if basis is None or (width == 1 and not basis.has_levels):
        return TermPart(width, encoder.indicator, False, False, None)
    table = table.load(encoder.part.variables).only(encoder.part.variables)
    table = table.take(~table.lacking(encoder.part.variables))
    if basis.has_levels:
        full = encoder.columns(table).any(axis=1).all()
        return TermPart(width, encoder.indicator, True, not full, None)
    if basis.takes != "number" or len(encoder.inputs) > 1:
        return TermPart(width, encoder.indicator, False, False, None)
    x = _grid(encoder.inputs[0].columns(table)[:, 0])
    steps = np.diff(x)
    slopes = np.diff(basis.columns(x, encoder.state), axis=0) / steps[:, None]
    bends = np.diff(slopes, axis=0) / np.sqrt((steps[1:] + steps[:-1]) / 2)[:, None]
    return TermPart(width, encoder.indicator, False, False, bends.T @ bends)


def _grid(values: Floats) -> Floats:
    """Points across the range, which lie closer where the rows do, as knots would."""
    ordered, shares = np.sort(values), np.linspace(0, 1, POINTS)
    quantiles = np.interp(shares * (len(ordered) - 1), np.arange(len(ordered)), ordered)
    even = ordered[0] + shares * (ordered[-1] - ordered[0])
    return np.unique(0.9 * quantiles + 0.1 * even)
