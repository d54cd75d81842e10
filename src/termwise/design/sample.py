"""The rows that every candidate is fitted to."""

from collections.abc import Mapping
from functools import cached_property
from typing import Literal, Protocol, get_args

import numpy as np
from attrs import evolve, field, frozen

from termwise.contracts import Bools, Floats, Ints, Labels
from termwise.design.formula import Formula
from termwise.design.parts import Encoder, Part, learn
from termwise.design.table import Column, Table, is_missing, refuse_infinite
from termwise.errors import TermwiseError, unknown

Missing = Literal["auto", "drop", "indicator"]
MOST_DROPPED = 0.1


@frozen(eq=False)
class Data:
    """The caller's table, with what was said of each row."""

    table: Table
    weights: Floats | None = None
    groups: Column | None = None
    order: Column | None = None
    trials: Floats | None = None
    """If given, the response is the share of successes, and `weights` include the trials."""

    def with_trials(self, trials: Floats | None) -> "Data":
        if trials is None:
            return self
        weights = trials if self.weights is None else trials * self.weights
        return evolve(self, weights=weights, trials=trials)

    def take(self, rows: Ints | Bools) -> "Data":
        weights, trials = (None if v is None else v[rows] for v in (self.weights, self.trials))
        groups, order = (None if c is None else c[rows] for c in (self.groups, self.order))
        return Data(self.table.take(rows), weights, groups, order, trials)


@frozen(eq=False, slots=False)
class Sample:
    table: Table
    response: Encoder
    y: Floats
    offsets: tuple[Encoder, ...]
    offset: Floats | None
    weights: Floats | None
    groups: Ints | None
    order: Ints | None
    rows: Ints
    """Where each row stood in the caller's table."""
    n_given: int
    left_out: Mapping[str, int] = field(factory=dict)
    trials: Floats | None = None

    @property
    def n(self) -> int:
        return len(self.y)

    @property
    def total_weight(self) -> float:
        return float(self.n if self.weights is None else self.weights.sum())

    @cached_property
    def by_value(self) -> Ints:
        """The rows in an order that their values set, whatever their order or units."""
        order = np.argsort(self.y, kind="stable")
        if np.diff(self.y[order]).all():
            return _compact(order)
        mixture = np.zeros(self.n)
        for j, name in enumerate(sorted(self.table.columns)):
            x = self.table[name]
            x = np.nan_to_num(x.codes if isinstance(x, Labels) else x.astype(float))
            mixture += np.sin(j + 1.0) * (x - x.min()) / (np.ptp(x) or 1.0)
        return _compact(np.lexsort((mixture, self.y)))


def draw(formula: Formula, data: Data, missing: Missing) -> Sample:
    """Leave out the rows that cannot be used, and count them."""
    usable, left_out = usable_rows(formula, data, missing)
    n_given = len(usable)
    data = data if usable.all() else data.take(usable)
    response, y = _single(formula.response, data.table)
    offsets = [_single(part, data.table) for part in formula.offsets]
    return Sample(
        data.table,
        response,
        y,
        tuple(encoder for encoder, _ in offsets),
        np.sum([values for _, values in offsets], axis=0) if offsets else None,
        data.weights,
        _ranks(data.groups),
        _ranks(data.order),
        _compact(np.flatnonzero(usable)),
        n_given,
        left_out,
        data.trials,
    )


def usable_rows(formula: Formula, data: Data, missing: Missing) -> tuple[Bools, dict[str, int]]:
    if missing not in get_args(Missing):
        raise unknown("value", missing, get_args(Missing), " for missing=")
    table = data.table
    if not len(table):
        raise TermwiseError("The table is empty: it has no rows.")
    usable = ~table.lacking(formula.response.variables)
    if not usable.any():
        raise TermwiseError(f"The response {formula.response.label} is missing in every row.")
    left_out = {"no response": int((~usable).sum())}
    if data.weights is not None:
        _check_weights(data.weights, usable)
        reason = "zero weight" if data.trials is None else "no trials or zero weight"
        left_out[reason] = int((usable & (data.weights == 0)).sum())
        usable &= data.weights != 0
    for option, column in (("groups", data.groups), ("order", data.order)):
        if column is not None and (gaps := usable & is_missing(column)).any():
            raise TermwiseError(f"{option}= is missing in row {gaps.argmax()} (counting from 0).")

    predictors = formula.predictors
    lacking = usable & table.lacking(predictors)
    if missing == "indicator":
        lacking = usable & table.lacking(v for part in formula.offsets for v in part.variables)
    elif lacking.any() and (
        lacking.sum() > MOST_DROPPED * usable.sum() if missing == "auto" else lacking[usable].all()
    ):
        raise _too_many_missing(table.take(usable), predictors, int(lacking.sum()))
    left_out["a missing predictor"] = int(lacking.sum())
    usable &= ~lacking
    if not usable.any():
        raise TermwiseError("No row is left once those with a gap or a zero weight are left out.")
    return usable, {reason: count for reason, count in left_out.items() if count}


def _too_many_missing(table: Table, predictors: list[str], count: int) -> TermwiseError:
    counts = {name: int(table.lacking([name]).sum()) for name in predictors}
    worst = sorted((name for name in counts if counts[name]), key=lambda name: -counts[name])
    named = ", ".join(f"{name!r} lacks {counts[name]}" for name in worst[:8])
    drop = 'missing="drop" to lose the rows, or ' * (count < len(table))
    return TermwiseError(
        f"{count} of {len(table)} rows lack a predictor ({named}). Leave those columns out, "
        f'or pass {drop}missing="indicator" to keep and mark the rows.'
    )


def _check_weights(weights: Floats, usable: Bools) -> None:
    refuse_infinite(weights, "weights=")
    for fault, rows in (("negative", weights < 0), ("missing", usable & np.isnan(weights))):
        if rows.any():
            raise TermwiseError(
                f"weights= has a {fault} weight in row {rows.argmax()} (counting from 0). "
                "Weights must be zero or more."
            )


def _single(part: Part, table: Table) -> tuple[Encoder, Floats]:
    encoder = learn(part, table, constant_in_model=False)
    if len(encoder.names) != 1:
        raise TermwiseError(f"{part.label} must give one column, not {len(encoder.names)}.")
    return encoder, np.ascontiguousarray(encoder.columns(table)[:, 0])


def _compact(rows: Ints) -> Ints:
    """Row numbers in half the memory, which matters beside a table that is not loaded."""
    return rows.astype(np.int32) if rows.max(initial=0) < 2**31 - 1 else rows


def _ranks(column: Column | None) -> Ints | None:
    if column is None:
        return None
    return np.unique(column.codes if isinstance(column, Labels) else column, return_inverse=True)[1]


class _Weighted(Protocol):
    @property
    def y(self) -> Floats: ...
    @property
    def weights(self) -> Floats | None: ...


def weights_of(rows: _Weighted) -> Floats:
    """Of a sample, or of a chunk of one."""
    return np.ones(len(rows.y)) if rows.weights is None else rows.weights
