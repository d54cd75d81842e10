"""A fitted model as plain data: all that prediction, display and saving need, and no rows."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from attrs import field, frozen

from termwise.contracts import Family, Floats, Ints
from termwise.core.design.blocks import Block, matrix, readable, variables_of
from termwise.core.design.encoders import Encoder
from termwise.core.design.response import Classes, coded
from termwise.core.design.table import Table
from termwise.core.plugins.registry import describe
from termwise.errors import TermwiseError, listing, warn
from termwise.tables.frames import array_width, read
from termwise.tables.rows import new_weights

BEYOND = 0.1
"""New rows may pass a training range by this share of its width before they are remarked on."""


@frozen(eq=False)
class Sandwich:
    """A covariance of the coefficients that does not rely on the family's variance."""

    kind: str
    factor: Floats
    """The covariance is this times its transpose."""
    df: float
    """Of Student's t, for tests and intervals."""
    unsupported: tuple[int, ...] = ()
    """The named coefficients that rest on one row or group alone, and have no standard error."""


@frozen(eq=False)
class Baseline:
    """One stratum's cumulative hazard, at each time when it had an event."""

    stratum: str
    times: Floats
    hazard: Floats
    end: float
    """The last time at which any row was followed."""


@frozen(eq=False, kw_only=True, slots=False)
class Fitted:
    response: Encoder
    intercept: bool
    blocks: tuple[Block, ...]
    offsets: tuple[Encoder, ...] = ()
    coefficients: Floats
    """Of the intercept, then of the blocks' computed columns. An aliased column has 0."""
    covariance_factor: Floats
    """W, shaped (coefficients, df), with WW' the inverse information. Aliased rows are 0."""
    edf: float
    """The effective df: the rank, unless a penalty shrinks the coefficients."""
    n: int
    deviance: float
    null_deviance: float
    loglik: float
    total_weight: float
    weights: str | None = None
    """The column that held the weights, or "" if they came as an array."""
    weighting: str | None = None
    """What the weights mean."""
    array_width: int = 0
    """The table had the columns x0, x1, ... up to this many, so an array can stand for it."""
    criterion: str | None = None
    """What a search chose this model by; None if no search did."""
    score: float | None = None
    left_out: Mapping[str, int] = field(factory=dict)
    """How many rows were left out, for each reason."""
    notes: tuple[str, ...] = ()
    shrunk: bool = False
    """Whether a penalty shrank the coefficients. Their covariance is then a posterior's."""
    sandwich: Sandwich | None = None
    """None if the standard errors are the classical ones."""
    ranges: Mapping[str, tuple[float, float]] = field(factory=dict)
    """Of each numeric variable in training. A date's is in days."""
    undetermined: Floats | None = None
    """Rows of coefficients. A combination of levels is determined if its columns give 0 in each."""
    ceiling: float | None = None
    """If given, the linear predictor less its offset is held at or below it."""
    family: Family
    classes: Classes | None = None
    dispersion: float
    """What the classical covariance is multiplied by. NaN if there are no standard errors."""
    pearson: float | None = None
    """Pearson's estimate of the dispersion. None for least squares, and for a yes or a no."""
    rss: float
    """The weighted sum of (y - mean)²."""
    separated: tuple[str, ...] = ()
    """The terms that fit some rows perfectly, for which the estimates are Firth's."""
    baselines: tuple[Baseline, ...] = ()
    """For a Cox model."""

    @property
    def family_name(self) -> str:
        """As `family=` takes it, with its options."""
        return describe(self.family)

    @property
    def term_of_column(self) -> Ints:
        """The number of each column's term, for the columns beside the intercept."""
        return np.repeat(np.arange(len(self.blocks)), [block.width for block in self.blocks])

    @property
    def extra_parameters(self) -> int:
        return self.family.extra_parameters

    @property
    def df(self) -> int:
        return int(self.covariance_factor.shape[1])

    @property
    def train_rmse(self) -> float:
        return float(np.sqrt(self.rss / self.total_weight))

    @property
    def r2(self) -> float:
        return 1 - self.deviance / self.null_deviance if self.null_deviance else np.nan

    @property
    def parameters(self) -> float:
        """All that were estimated: the coefficients, and any dispersion or shape."""
        return self.edf + self.extra_parameters + self.family.shape_parameters

    @property
    def aic(self) -> float:
        return -2 * self.loglik + 2 * self.parameters

    @property
    def bic(self) -> float:
        return -2 * self.loglik + float(np.log(self.n)) * self.parameters

    @property
    def terms(self) -> list[str]:
        return [block.label for block in self.blocks]

    @property
    def formula(self) -> str:
        offsets = [f"offset({offset.part.label})" for offset in self.offsets]
        right = ["0"] * (not self.intercept) + self.terms + offsets
        return f"{self.response.part.label} ~ {' + '.join(right) or '1'}"

    @property
    def encoders(self) -> list[Encoder]:
        return [encoder for block in self.blocks for encoder in block.encoders] + [*self.offsets]

    @property
    def variables(self) -> list[str]:
        """The columns that prediction reads."""
        return list(dict.fromkeys(v for e in self.encoders for v in e.part.variables))

    @cached_property
    def zones(self) -> dict[str, str]:
        """The time zone of each variable that had one."""
        leaves = (leaf for encoder in self.encoders for leaf in encoder.leaves())
        return {leaf.part.variables[0]: leaf.zone for leaf in leaves if leaf.zone}

    @property
    def coef(self) -> dict[str, float]:
        names, mapping = readable(self.blocks, self.intercept)
        named = list(zip(names, (mapping @ self.coefficients).tolist(), strict=True))
        return dict(named[1:] if self.family.censored else named)  # its intercept only centres

    def read(self, data: Any, names: Collection[str] | None = None) -> Table:
        """New rows. An array has no names to match, so it must be laid out as in training."""
        width = array_width(data)
        if width is None or width == self.array_width:
            return read(data, self.variables if names is None else names, self.zones)
        if self.array_width:
            raise TermwiseError(
                f"The model was fitted to {self.array_width} columns, and this array has {width}. "
                "Give them all, in the same order, with one row for each case."
            )
        needed = f" with {listing(self.variables)}" * bool(self.variables)
        raise TermwiseError(
            f"The model matches columns by name, and this {type(data).__name__} has no column "
            f"names. Give a data frame or a dict{needed}."
        )

    def columns(self, table: Table) -> Floats:
        """One column for each of `coefficients`, and NaN in the rows that lack a variable."""
        needed = [v for e in self.encoders if not e.indicator for v in e.part.variables]
        known = ~table.lacking(needed)
        out = np.ones((len(table), len(self.coefficients)), order="F")
        out[~known] = np.nan
        if known.any():
            out[known, int(self.intercept) :] = matrix(self.blocks, table.take(known))
        return out

    def new_columns(self, table: Table) -> Floats:
        """As `columns`, but it refuses or warns of rows that training did not cover."""
        x = self.columns(table)
        if self.undetermined is not None:
            unknown = (np.abs(x @ self.undetermined.T) > 1e-6).any(axis=1)
            if unknown.any():
                raise self._unseen_combination(table, x, int(unknown.argmax()))
        outside = []
        for name, (low, high) in self.ranges.items():
            values, margin = table.numbers(name, table.kind(name)), BEYOND * (high - low)
            if count := np.count_nonzero((values < low - margin) | (values > high + margin)):
                outside.append(f"{name!r} in {count} of {len(table)}")
        if outside:
            warn(
                f"Some rows lie outside the training range ({', '.join(outside[:8])}), so their "
                "predictions rest on the model's shape and not on data."
            )
        return x

    def _unseen_combination(self, table: Table, x: Floats, row: int) -> TermwiseError:
        assert self.undetermined is not None
        involved = self.undetermined[np.abs(self.undetermined @ x[row]) > 1e-6].any(axis=0)
        owners = [block for block in self.blocks for _ in range(block.width)]
        blocks = [b for b, used in zip(owners, involved[self.intercept :], strict=True) if used]
        levels = [(name, table.labels(name)) for name in sorted(variables_of(blocks))]
        shown = ", ".join(f"{name} = {(*c.levels, None)[c.codes[row]]!r}" for name, c in levels)
        return TermwiseError(
            f"The training rows had no combination of levels like that of row {row} (counting "
            f"from 0): {shown}. Leave out such rows, or fit on rows that have it."
        )

    def offset(self, table: Table) -> Floats:
        """The sum of the `offset(...)` terms."""
        out = np.zeros(len(table))
        for offset in self.offsets:
            known = ~table.lacking(offset.part.variables)
            out[known] += offset.columns(table.take(known))[:, 0]
            out[~known] = np.nan
        return out

    def linear_predictor(self, table: Table) -> Floats:
        return self.link(self.columns(table), table)

    def link(self, x: Floats, table: Table) -> Floats:
        """The linear predictor, from the table's columns `x`."""
        terms = x @ self.coefficients
        held = terms if self.ceiling is None else np.minimum(terms, self.ceiling)
        return held + self.offset(table)

    def predict_link(self, data: Any) -> Floats:
        """The linear predictor at the caller's rows."""
        table = self.read(data)
        return self.link(self.new_columns(table), table)

    def noise_weights(self, rows: Any, given: Any, n: int) -> Floats:
        """The precision of each new response. Only precision weights say that rows differ in it."""
        if self.weighting in ("frequency", "sampling"):
            return np.full(n, self.total_weight / self.n)
        return new_weights(rows, given, self.weights, n)

    def mean(self, eta: Floats) -> Floats:
        """From the link scale to the response's."""
        with np.errstate(over="ignore"):
            return self.family.mean(eta)

    def observed(self, table: Table) -> Floats:
        """The response of new rows as it was fitted: 0 and 1 for labels, a share for successes."""
        table, _ = coded(table, self.response.part, self.family, self.classes)
        return self.response.columns(table)[:, 0]
