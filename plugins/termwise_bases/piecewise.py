"""A separate polynomial on each interval."""

from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any, Literal

import numpy as np
from attrs import field, frozen

from termwise.contracts import Basis, Floats, Ints, State, TermwiseError
from termwise.contracts.expr import Expansion, Expr, leaf
from termwise_bases.options import check_whole, cut_points
from termwise_bases.quantiles import quantiles


def _breaks(value: Any) -> str | tuple[float, ...]:
    if not isinstance(value, str):
        return cut_points("breaks", value)
    if value not in ("equal", "quantile"):
        raise TermwiseError(f'breaks must be "equal", "quantile" or a list, not {value!r}.')
    return value


@frozen
class Piecewise(Basis):
    """`piecewise(x, pieces, degree=0)`. The pieces need not meet; those of `bs` do."""

    pieces: int | None = None
    degree: int = 0
    breaks: str | tuple[float, ...] = field(default="equal", converter=_breaks, kw_only=True)
    closed: Literal["left", "right"] = field(default="right", kw_only=True)
    """The end of each interval that belongs to it."""

    def __attrs_post_init__(self) -> None:
        check_whole("degree", self.degree, 0, 3)
        if self.closed not in ("left", "right"):
            raise TermwiseError(f'closed must be "left" or "right", not {self.closed!r}.')
        if isinstance(self.breaks, str):
            check_whole("pieces", self.pieces, 1)
        elif self.pieces not in (None, len(self.breaks) + 1):
            raise TermwiseError(
                f"These breaks make {len(self.breaks) + 1} pieces, not {self.pieces!r}."
                " Leave out pieces."
            )

    def learn(self, x: Floats, *, constant_in_model: bool) -> State:
        ordered = np.sort(x)
        if self.breaks == "equal" and self.pieces:
            breaks = (
                ordered[0] + (ordered[-1] - ordered[0]) * np.arange(1, self.pieces) / self.pieces
            )
        elif self.breaks == "quantile" and self.pieces:
            breaks = quantiles(ordered, self.pieces)
        else:
            breaks = np.array(self.breaks, dtype=float)
        if isinstance(self.breaks, str):
            breaks = np.array([self._shortened(edge, ordered) for edge in breaks.tolist()])
        # A piece with no rows could not be estimated, so it joins a neighbour.
        used, starts = np.unique(self._piece(ordered, breaks), return_index=True)
        ends = np.append(starts[1:], len(x)) - 1
        widths = ordered[ends] - ordered[starts]
        return {
            "breaks": breaks[used[:-1]].tolist(),
            "origins": ordered[starts].tolist(),
            "widths": np.where(widths > 0, widths, 1.0).tolist(),
            # The first piece is the reference level, unless that would leave no column.
            "reference": constant_in_model and (len(used) > 1 or self.degree > 0),
        }

    def _shortened(self, edge: float, ordered: Floats) -> float:
        """To the 15 digits that a spreadsheet compares. A row on the break stays on its side."""
        rounding = 2 * np.spacing(abs(edge))
        first, last = np.searchsorted(ordered, [edge - rounding, edge + rounding])
        if first == last:
            return float(f"{edge:.15g}")
        right = self.closed == "right"
        on_it = repr(float(ordered[last - 1 if right else first]))
        return float(Context(15, ROUND_CEILING if right else ROUND_FLOOR).create_decimal(on_it))

    def columns(self, x: Floats, state: State) -> Floats:
        piece = self._piece(x, np.array(state["breaks"], dtype=float))
        u = (x - np.take(state["origins"], piece)) / np.take(state["widths"], piece)
        out = np.zeros((len(x), len(state["origins"]), self.degree + 1))
        out[np.arange(len(x)), piece] = np.vander(u, self.degree + 1, increasing=True)
        return out.reshape(len(x), out.shape[1] * out.shape[2])[:, int(state["reference"]) :]

    def _piece(self, x: Floats, breaks: Floats) -> Ints:
        return np.searchsorted(breaks, x, "left" if self.closed == "right" else "right")

    def names(self, variables: Sequence[str], state: State) -> Sequence[str]:
        opening, closing = "(]" if self.closed == "right" else "[)"
        edges = ["-inf", *(f"{edge:.15g}" for edge in state["breaks"]), "inf"]
        names = []
        for i, origin in enumerate(state["origins"]):
            interval = f"{variables[0]}{opening}{edges[i]}, {edges[i + 1]}{closing}"
            shifted = f"{interval}:({variables[0]} {'+' if origin < 0 else '-'} {abs(origin):.15g})"
            names += [interval, shifted, f"{shifted}^2", f"{shifted}^3"][: self.degree + 1]
        return names[int(state["reference"]) :]

    def readable(self, state: State) -> Floats | None:
        if not self.degree:
            return None
        scales = 1 / np.vander(np.array(state["widths"], float), self.degree + 1, True).ravel()
        return np.pad(np.diag(scales[int(state["reference"]) :]), ((1, 0), (0, 0)))

    def expressions(self, x: Expr, state: State) -> Expansion:
        breaks, right = state["breaks"], self.closed == "right"
        above = [x > edge if right else x >= edge for edge in breaks]
        below = [x <= edge if right else x < edge for edge in breaks]
        between = [a & b for a, b in zip(above, below[1:], strict=False)]
        pieces = [below[0], *between, above[-1]] if breaks else [leaf(1)]
        terms = [
            piece * (x - origin) ** power if power else piece
            for piece, origin in zip(pieces, state["origins"], strict=True)
            for power in range(self.degree + 1)
        ]
        note = "the first piece is the reference" if state["reference"] and breaks else ""
        return Expansion(terms[int(state["reference"]) :], self.readable(state), note=note)
