"""A part of a term, with all that it learned from the training rows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from termwise.contracts import Basis, Bools, Floats, Kind, Labels, State
from termwise.core.design.table import Table
from termwise.core.formula.parts import Part
from termwise.core.plugins.registry import blaming, broken
from termwise.errors import TermwiseError

MAX_WIDTH = 10_000


@frozen(eq=False)
class Encoder:
    """A part with all that it learned. It makes the same columns from any table."""

    part: Part
    names: tuple[str, ...]
    kind: Kind = "number"
    """What a plain variable held in training."""
    inputs: tuple["Encoder", ...] = ()
    state: State = field(factory=dict)
    limits: tuple[tuple[float, float], ...] = ()
    """The training range of each input, if clamped."""
    indicator: bool = False
    """A last column marks the rows that lack a variable; the others are 0 there."""
    means: tuple[float, ...] = ()
    """Of the other columns. The indicator's coefficient is reported against them."""
    zone: str | None = None
    """The time zone whose clock a plain variable's times were read by."""

    def columns(self, table: Table) -> Floats:
        """Shaped (rows, names). Without an indicator, no variable may be missing."""
        if self.indicator:
            known = ~table.lacking(self.part.variables)
            out = np.zeros((len(table), len(self.names)))
            out[:, -1] = ~known
            if known.any():
                bare = evolve(self, names=self.names[:-1], indicator=False)
                out[known, :-1] = bare.columns(table.take(known))
            return out
        if self.part.basis is None:
            return table.numbers(self.part.variables[0], self.kind)[:, None]
        x = _arguments(self.part, self.inputs, self.limits, table)
        return _evaluate(self.part, x, self.state, len(self.names))

    def leaves(self) -> Iterator["Encoder"]:
        """The plain variables that it reads."""
        if self.part.basis is None:
            yield self
        for inner in self.inputs:
            yield from inner.leaves()

    def readable(self) -> Floats | None:
        """M such that columns = [1, named columns] @ M; None if they are the same columns."""
        if self.part.basis is None:
            return with_indicator(None, self.means)
        with _blaming(self.part):
            plain = self.part.basis.readable(self.state)
        width = len(self.names) - self.indicator
        if plain is not None and np.shape(plain) != (1 + width, width):
            raise broken(self.part.basis, f"gave the shape {np.shape(plain)} from readable()")
        return with_indicator(plain, self.means) if self.indicator else plain


def with_indicator(matrix: Floats | None, means: Sequence[float] = ()) -> Floats | None:
    """A map as in `readable`, for the same columns and then a mark of the rows that lack them.

    At those rows the named columns stand at the values that give `means`, or else at 0.
    """
    if matrix is None and not means:
        return None
    matrix = np.eye(len(means) + 1)[:, 1:] if matrix is None else matrix
    padded = np.pad(matrix, ((0, 1), (0, 1)))
    padded[-1] = [*-np.asarray(means or matrix[0]), 1]
    return padded


def learn(part: Part, table: Table, *, constant_in_model: bool, mark: bool = False) -> Encoder:
    """Fit a part to the training rows. With `mark`, rows that lack a variable get an indicator."""
    if mark:
        lacking: Bools = table.lacking(part.variables)
        if lacking.all() and part.basis:
            raise TermwiseError(f"{part.label} has nothing to learn from: every row lacks a value.")
        if lacking.any():
            present = table.only(part.variables).take(~lacking).load(part.variables)
            known = learn(part, present, constant_in_model=constant_in_model)
            name = f"missing({', '.join(part.variables)})"
            means = known.columns(present).mean(axis=0).tolist() if len(present) else []
            return evolve(known, names=(*known.names, name), indicator=True, means=tuple(means))
    if part.basis is None:
        name = part.variables[0]
        return Encoder(part, part.variables, table.kind(name), zone=table.zones.get(name))

    inputs = tuple(learn(inner, table, constant_in_model=False) for inner in part.inputs)
    _check_inputs(part, part.basis, inputs)
    x = _arguments(part, inputs, (), table)
    limits: tuple[tuple[float, float], ...] = ()
    if part.clamp and not isinstance(x, Labels):
        limits = tuple((float(v.min()), float(v.max())) for v in x.reshape(len(x), -1).T)
    with _blaming(part):
        state = part.basis.learn(x, constant_in_model=constant_in_model)
    if not isinstance(state, Mapping):
        raise broken(part.basis, f"returned {type(state).__name__} from learn(), not a dict")
    with _blaming(part):
        names = part.basis.names([inner.names[0] for inner in inputs], state)
        names = None if names is None else list(map(str, names))
    if names is None:
        width = _evaluate(part, x[:2], state, None).shape[1]
        names = [part.label] if width == 1 else [f"{part.label}[{j + 1}]" for j in range(width)]
    if len(names) > MAX_WIDTH:
        raise TermwiseError(f"{part.label} has {len(names):,} columns; the limit is {MAX_WIDTH:,}.")
    return Encoder(part, tuple(names), "number", inputs, state, limits)


def _check_inputs(part: Part, basis: Basis, inputs: Sequence[Encoder]) -> None:
    for inner in inputs:
        if len(inner.names) != 1:
            raise TermwiseError(
                f"{part.label} needs one column from {inner.part.label}, not {len(inner.names)}."
            )
        if basis.takes == "date" and inner.kind != "date":
            raise TermwiseError(f"{part.label} needs dates, and {inner.part.label} holds none.")


def _arguments(
    part: Part, inputs: Sequence[Encoder], limits: Sequence[tuple[float, float]], table: Table
) -> Floats | Labels:
    """The `x` that the basis is given."""
    if part.basis and part.basis.takes == "labels" and inputs[0].part.basis is None:
        return table.labels(part.variables[0])
    x = (
        inputs[0].columns(table)
        if len(inputs) == 1
        else np.hstack([i.columns(table) for i in inputs])
    )
    if limits:
        x = np.clip(x, *np.transpose(limits))
    if part.basis and part.basis.takes == "labels":
        return Table({"x": x[:, 0]}, len(x)).labels("x")
    return x[:, 0] if len(inputs) == 1 else x


def _evaluate(part: Part, x: Any, state: State, width: int | None) -> Floats:
    """Call the basis, and hold it to its contract."""
    assert part.basis is not None
    with _blaming(part), np.errstate(all="ignore"):
        out = np.asarray(part.basis.columns(x, state), dtype=float)
    out = out[:, None] if out.ndim == 1 else out
    if out.ndim != 2 or len(out) != len(x) or width not in (None, out.shape[1]):
        expected = f"({len(x)}, {width}): one column for each name" if width else "(rows, width)"
        raise broken(part.basis, f"gave {part.label} the shape {out.shape}, not {expected}")
    if not np.isfinite(out).all():
        row = int(np.argmin(np.isfinite(out).all(axis=1)))
        value = x.levels[x.codes[row]] if isinstance(x, Labels) else x[row]
        raise broken(part.basis, f"gave NaN or infinity for {part.label} at the value {value}")
    return out


def _blaming(part: Part) -> AbstractContextManager[None]:
    return blaming(part.basis, f"on {part.label}", refusing=part.label)
