"""A variable along an axis, and the made-up rows on which a curve is drawn."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from attrs import frozen
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from termwise.contracts import Floats, Ints, Labels
from termwise.core.design.encoders import Encoder
from termwise.core.design.table import Column, Table, is_missing
from termwise.output.plots.canvas import plain

STEPS = 1000
MOST_TICKS = 24


@frozen(eq=False)
class Variable:
    """A column of the training rows, and the values at which to draw a curve."""

    name: str
    column: Column
    grid: Column
    levels: Labels | None = None
    """For categories: the level of each row, in the order of `grid`."""

    @property
    def at_rows(self) -> Any:
        """Where each row lies on the axis. The rows of a level are spread out, to be seen."""
        if self.levels is None:
            return self.column
        return self.levels.codes + np.random.default_rng(0).uniform(-0.2, 0.2, len(self.column))

    @property
    def at_grid(self) -> Any:
        return self.grid if self.levels is None else np.arange(len(self.grid))

    def marks(self, shares: Iterable[float], most: int) -> tuple[Column, list[str]]:
        """A few values that rows have, with their names: quantiles, or the commonest levels."""
        if self.levels is not None:
            counts = np.bincount(self.levels.codes[self.levels.codes >= 0])
            common = np.sort(np.argsort(-counts, kind="stable")[:most])
            return self.grid[common], [self.levels.levels[code] for code in common]
        assert not isinstance(self.column, Labels)
        known = np.sort(self.column[~is_missing(self.column)])
        values = np.unique(known[[round(share * (len(known) - 1)) for share in shares]])
        if values.dtype.kind == "M":
            return values, np.datetime_as_string(values, unit="auto").tolist()
        return values, [f"{value:.4g}" for value in values]

    def nearest(self, values: Column) -> Ints:
        """Which of `marks` each row is closest to; -1 for a level that is not among them."""
        if self.levels is None:
            return np.asarray(np.abs(_numbers(self.column)[:, None] - _numbers(values)).argmin(1))
        same = _numbers(self.grid)[:, None] == _numbers(values)
        return np.asarray(np.where(same.any(axis=1), same.argmax(axis=1), -1)[self.levels.codes])

    def label(self, ax: Axes) -> None:
        ax.set_xlabel(plain(self.name, 36))
        if self.levels is not None:
            names = self.levels.levels
            at = range(0, len(names), -(-len(names) // MOST_TICKS))
            texts = [plain(names[j], 18) for j in at]
            crowded = len(texts) * (max(map(len, texts)) + 1) > 30
            turn: dict[str, Any] = {"rotation": 90 if len(texts) > 10 else 30, "ha": "right"}
            ax.set_xticks(at, texts, fontsize=8.5, **(turn if crowded else {}))
            for text in ax.get_xticklabels() if crowded else ():
                text.set(rotation_mode="anchor", va="center" if len(texts) > 10 else "top")
            ax.set_xlim(-0.6, len(names) - 0.4)
        elif np.asarray(self.grid).dtype.kind == "M":
            locator = AutoDateLocator(minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
            ax.xaxis.set_major_locator(locator)
            ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        else:
            ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))


def variable(name: str, table: Table, encoders: Iterable[Encoder]) -> Variable:
    """Categories if a basis takes it so, or if it has two values; otherwise a range."""
    column = table[name]
    known = np.flatnonzero(~is_missing(column))
    parts = (e.part for e in _within(encoders) if name in e.part.variables)
    taken = {part.basis.takes for part in parts if part.basis}
    values = _numbers(column)[known]
    low, high = values.min(), values.max()
    if (
        isinstance(column, Labels)
        or "labels" in taken
        or ((values == low) | (values == high)).all()
    ):
        return _categories(name, column, table.labels(name))
    grid = np.linspace(low, high, STEPS)
    if "date" in taken:  # a date between those seen may be of an unseen class, such as Sunday
        grid = np.unique(values)
        grid = grid[:: 1 + len(grid) // (5 * STEPS)]
    return Variable(name, column, grid.astype(column.dtype))


def calendar(encoder: Encoder, table: Table) -> Variable | None:
    """A basis that sorts dates into classes, such as months, is drawn against its classes."""
    if not (encoder.part.basis and encoder.part.basis.takes == "date"):
        return None
    x = encoder.columns(table)[:, : -1 if encoder.indicator else None]
    if not (np.isin(x, (0, 1)).all() and (x.sum(axis=1) <= 1).all()):
        return None
    names = [name.removeprefix(encoder.part.label) for name in encoder.names[: x.shape[1]]]
    codes = (x @ np.arange(1, len(names) + 1)).astype(np.intp)
    classes = Labels(codes, (str(encoder.state.get("reference") or "other"), *names))
    return _categories(encoder.part.variables[0], table[encoder.part.variables[0]], classes)


def _categories(name: str, column: Column, labels: Labels) -> Variable:
    used, first = np.unique(labels.codes, return_index=True)
    used, first = used[used >= 0], first[used >= 0]
    codes = np.where(labels.codes < 0, -1, np.searchsorted(used, labels.codes))
    return Variable(
        name, column, column[first], Labels(codes, tuple(labels.levels[c] for c in used))
    )


def typical(
    names: Iterable[str], table: Table, encoders: Iterable[Encoder]
) -> tuple[dict[str, Column], str]:
    """Each variable's median or commonest level, and a phrase that says so."""
    encoders = list(encoders)
    marks = {name: variable(name, table, encoders).marks([0.5], 1) for name in names}
    said = ", ".join(f"{name} = {texts[0]}" for name, (_, texts) in marks.items())
    phrase = f"at {plain(said)}" if len(said) <= 30 else "others at typical values"
    return {name: value for name, (value, _) in marks.items()}, phrase if marks else ""


def rows_of(varying: Mapping[str, Column], held: Mapping[str, Column]) -> Table:
    """A table in which each held variable has its one value in every row."""
    n = len(next(iter(varying.values())))
    return Table({**{k: v[np.zeros(n, dtype=np.intp)] for k, v in held.items()}, **varying}, n)


def trace(ax: Axes, along: Variable, y: Floats, linewidth: float = 1.8, **look: Any) -> Any:
    """A curve over a range, or a bar at each level."""
    x = along.at_grid
    if along.levels is not None:
        x, y = (x[:, None] + np.array([-0.32, 0.32, np.nan])).ravel(), np.repeat(y, 3)
    halo = withStroke(linewidth=linewidth + 1.4, foreground="white")  # to be seen among points
    return ax.plot(x, y, linewidth=linewidth, path_effects=[halo], **look)[0]


def _within(encoders: Iterable[Encoder]) -> Iterator[Encoder]:
    for encoder in encoders:
        yield encoder
        yield from _within(encoder.inputs)


def _numbers(column: Column) -> Floats:
    return np.asarray(column.codes if isinstance(column, Labels) else column).astype(float)
