"""Predictions for held-out rows, every one of which must get a value."""

from collections.abc import Iterable

import numpy as np

from termwise.contracts import Bools, Floats, Ints, Labels
from termwise.core.design.encoders import Encoder
from termwise.core.design.table import Table
from termwise.errors import passing_refusals
from termwise.fitted_model import Fitted


class HeldOutRows:
    """Rows to predict with any model that was fitted to `train`.

    A row may have a level, or a gap, that no training row has. That part's columns are then set to
    their training means, and the row is marked in `unseen`.
    """

    def __init__(self, table: Table, train: Table) -> None:
        self.table, self.train = table, train
        self._made: dict[Encoder, Floats] = {}
        self._unseen: dict[Encoder, Bools] = {}

    def eta(self, fitted: Fitted) -> Floats:
        """The linear predictor."""
        self._make(e for block in fitted.blocks for e in block.encoders)
        ones = np.ones((len(self.table), int(fitted.intercept)))
        blocks = (block.columns(self.table, self._made) for block in fitted.blocks)
        return fitted.link(np.hstack([ones, *blocks]), self.table)

    def eta_beside(self, fitted: Fitted, y: Floats) -> Floats:
        """On the scale of `y`. A response such as center(y) has its own in each fold."""
        if not fitted.response.state:
            return self.eta(fitted)
        return self.eta(fitted) + (y - fitted.response.columns(self.table)[:, 0])

    def unseen(self, fitted: Fitted) -> dict[str, Bools]:
        """For each of the model's variables that has such rows, which they are."""
        self._make(fitted.encoders)
        return {", ".join(e.part.variables): self._unseen[e] for e in fitted.encoders
                if e in self._unseen}  # fmt: skip

    def _make(self, encoders: Iterable[Encoder]) -> None:
        for encoder in encoders:
            if encoder in self._made:
                continue
            gaps = self.table.lacking(encoder.part.variables) & (not encoder.indicator)
            columns = None if gaps.any() else _columns(encoder, self.table)
            if columns is None:
                unseen = self._unseen[encoder] = gaps.copy()
                unseen[~gaps] = _refused(encoder, self.table.take(~gaps))
                columns = np.tile(encoder.columns(self.train).mean(axis=0), (len(unseen), 1))
                if not unseen.all():
                    columns[~unseen] = encoder.columns(self.table.take(~unseen))
            self._made[encoder] = columns


def _columns(encoder: Encoder, table: Table) -> Floats | None:
    with passing_refusals():
        return encoder.columns(table)
    return None


def _refused(encoder: Encoder, table: Table) -> Bools:
    """The rows that a basis refuses, found by halving the set of their distinct values."""

    def among(rows: Ints) -> list[bool]:
        if not len(rows) or _columns(encoder, table.take(rows)) is not None:
            return [False] * len(rows)
        half = len(rows) // 2
        return among(rows[:half]) + among(rows[half:]) if half else [True]

    columns = [table[name] for name in encoder.part.variables]
    values = np.column_stack(
        [c.codes if isinstance(c, Labels) else c.astype(float) for c in columns]
    )
    _, first, value_of = np.unique(values, axis=0, return_index=True, return_inverse=True)
    return np.array(among(first), dtype=bool)[value_of.ravel()]
