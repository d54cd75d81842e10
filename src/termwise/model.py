"""One fitted model."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal, get_args, overload

import numpy as np

from termwise.contracts import Floats, weights_of
from termwise.core.design.blocks import INTERCEPT, distinct
from termwise.core.design.response import read_by
from termwise.core.design.sample import Sample
from termwise.errors import TermwiseError, unknown
from termwise.fitted_model import Fitted
from termwise.inference import classical, survival
from termwise.inference.classical import Interval
from termwise.inference.residuals import residuals
from termwise.inference.term_tests import term_tests
from termwise.output.grid import Grid, Page
from termwise.output.summary import model_summary

Scale = Literal["response", "link"]


class Model:
    """A formula with its coefficients. Saving or pickling it leaves the training rows behind."""

    def __init__(self, fitted: Fitted, sample: Sample | None = None) -> None:
        self.fitted, self._sample = fitted, sample

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.fitted,)

    def __repr__(self) -> str:
        fit = f"R² {self.r2:.3f}"
        if not self.fitted.family.squared_error:
            fit = f"{self.family}, deviance {self.deviance:.5g}"
        event = f", event {self.classes[1]!r}" if self.classes else ""
        return f"<Model {self.formula}: {self.n} rows, {self.df} df, {fit}{event}>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @property
    def terms(self) -> list[str]:
        return self.fitted.terms

    @property
    def formula(self) -> str:
        return self.fitted.formula

    @property
    def family(self) -> str:
        """As `family=` takes it."""
        return self.fitted.family_name

    @property
    def classes(self) -> tuple[str, str] | None:
        """The response's two labels, if it had labels. The second is the event."""
        return self.fitted.classes

    @property
    def separated(self) -> list[str]:
        """The terms that fit some rows perfectly, for which the estimates are Firth's."""
        return list(self.fitted.separated)

    @property
    def variables(self) -> list[str]:
        """The columns that `predict` needs."""
        return self.fitted.variables

    @property
    def coef(self) -> dict[str, float]:
        return self.fitted.coef

    @property
    def n(self) -> int:
        return self.fitted.n

    @property
    def df(self) -> int:
        """The rank, intercept included. A Cox model has none."""
        return self.fitted.df - self.fitted.family.censored

    @property
    def edf(self) -> float:
        """The effective degrees of freedom: `df`, unless a penalty shrinks the coefficients."""
        return self.fitted.edf

    @property
    def size(self) -> int:
        """The number of independent columns beside the intercept."""
        return self.fitted.df - self.fitted.intercept

    @property
    def deviance(self) -> float:
        return self.fitted.deviance

    @property
    def rss(self) -> float:
        """On the scale of the response, whatever the family."""
        return self.fitted.rss

    @property
    def train_rmse(self) -> float:
        return self.fitted.train_rmse

    @property
    def r2(self) -> float:
        """The share of the null deviance that the model explains."""
        return self.fitted.r2

    @property
    def adj_r2(self) -> float:
        spread = self.fitted.null_deviance / max(self.n - self.fitted.intercept, 1)
        spare = self.n - self.edf
        return 1 - self.deviance / spare / spread if spread and spare else np.nan

    @property
    def sigma(self) -> float:
        return float(np.sqrt(self.fitted.dispersion))

    @property
    def dispersion(self) -> float:
        """Pearson's estimate. For counts, 1 means that they vary as much as the family says."""
        pearson = self.fitted.pearson
        return self.fitted.dispersion if pearson is None else pearson

    @property
    def loglik(self) -> float:
        return self.fitted.loglik

    @property
    def aic(self) -> float:
        return self.fitted.aic

    @property
    def bic(self) -> float:
        return self.fitted.bic

    @property
    def score(self) -> float | None:
        """By the criterion of the search that chose it. It is no estimate of the error."""
        return self.fitted.score

    @property
    def left_out(self) -> dict[str, int]:
        """How many rows were left out, for each reason."""
        return dict(self.fitted.left_out)

    @property
    def notes(self) -> tuple[str, ...]:
        return self.fitted.notes

    @overload
    def predict(self, data: Any, interval: None = None, *, scale: Scale = "response") -> Floats: ...
    @overload
    def predict(
        self,
        data: Any,
        interval: Literal["confidence", "prediction"],
        *,
        scale: Scale = "response",
        level: float = 0.95,
        weights: Any = None,
    ) -> Interval: ...
    def predict(
        self,
        data: Any,
        interval: str | None = None,
        *,
        scale: Scale = "response",
        level: float = 0.95,
        weights: Any = None,
    ) -> Floats | Interval:
        """One value for each row, on the scale of the formula's left side; NaN if it lacks a value.

        For the binomial it is the probability of the event. `scale="link"` gives the linear
        predictor. A weighted model's prediction interval needs the new rows' `weights`.
        """
        if scale not in get_args(Scale):
            raise unknown("value", scale, get_args(Scale), " for scale=")
        table = self.fitted.read(data)
        x = self.fitted.new_columns(table)
        fit = self.fitted.link(x, table)
        if interval is None:
            return fit if scale == "link" else self.fitted.mean(fit)
        noisy = interval == "prediction" and self.fitted.family.squared_error
        precisions = self.fitted.noise_weights(data, weights, len(fit)) if noisy else 1.0
        limits = classical.interval(self.fitted, x, fit, interval, level, precisions)
        return limits if scale == "link" else classical.on_response_scale(self.fitted, limits)

    def contributions(self, rows: Any) -> dict[str, Floats]:
        """Each term's share of the linear predictor. The shares of a row add up to it."""
        fitted, table = self.fitted, self.fitted.read(rows)
        products = fitted.new_columns(table) * fitted.coefficients
        names = distinct([INTERCEPT] * fitted.intercept + self.terms)
        ends = np.cumsum(
            [1] * fitted.intercept + [block.width for block in fitted.blocks], dtype=int
        )
        pieces = np.split(products, ends, axis=1)
        shares = {name: piece.sum(axis=1) for name, piece in zip(names, pieces, strict=False)}
        if fitted.ceiling is not None:
            shares["ceiling()"] = np.minimum(fitted.ceiling - products.sum(axis=1), 0)
        return shares | ({"offset()": fitted.offset(table)} if fitted.offsets else {})

    @property
    def sample(self) -> Sample:
        """The training rows."""
        if self._sample is None:
            raise TermwiseError("This needs the training rows, which a saved model does not hold.")
        return self._sample

    @property
    def residuals(self) -> Floats:
        """Observed less fitted. Outside least squares, the weighted deviance residuals."""
        weighted = residuals(self.fitted, self.sample).deviance
        if self.fitted.family.squared_error:
            return np.asarray(weighted / np.sqrt(weights_of(self.sample)))
        return weighted

    def leverage(self) -> Floats:
        """The diagonal of the hat matrix, for each training row."""
        return residuals(self.fitted, self.sample).leverage

    def vif(self) -> dict[str, float]:
        """Each term's variance inflation factor; for a term of several columns, the generalised."""
        return classical.vif(self.fitted)

    def correlation(self) -> Floats:
        """Between the basis columns, in the order of the terms."""
        return classical.correlation(self.fitted)

    @property
    def cov(self) -> Floats:
        """The covariance matrix of `coef`, in its order."""
        return classical.covariance(self.fitted)

    def coef_table(self, level: float = 0.95, *, exp: bool = False) -> Grid:
        """Estimates with standard errors, tests and intervals.

        With `exp`, odds, rate or hazard ratios, with their limits unless a search chose the model.
        """
        if exp:
            return Grid(classical.ratio_rows(self.fitted, level))
        classical.refuse_if_chosen(self.fitted)
        return Grid(classical.coefficient_rows(self.fitted, level))

    def tests(self) -> Grid:
        """A Wald test of each whole term, and of each curve's non-linear part."""
        return Grid(term_tests(self.fitted, self.sample))

    def hazard_ratios(self, level: float = 0.95) -> Grid:
        """exp of a Cox model's coefficients, with their limits unless a search chose it."""
        survival.require_cox(self.fitted)
        return self.coef_table(level, exp=True)

    def survival(self, data: Any, times: Any) -> Floats:
        """By a Cox model, each row's chance of no event by each time, shaped (rows, times).

        It is NaN past the last time that training followed, and for a stratum that it lacked.
        """
        fitted = self.fitted
        survival.require_cox(fitted)
        table = fitted.read(data, dict.fromkeys([*fitted.variables, *read_by(fitted.family)]))
        eta = fitted.link(fitted.new_columns(table), table)
        numbers = survival.baseline_numbers(fitted, table)
        return survival.curves(fitted.baselines, numbers, eta, np.array(times, float, ndmin=1))

    def proportional_hazards(self) -> Grid:
        """For each term of a Cox model, a test that its effect does not change over time."""
        survival.require_cox(self.fitted)
        return Grid(survival.proportional_hazards(self.fitted, self.sample))

    def summary(self) -> Page:
        return model_summary(self.fitted)

    def plot(self, kind: str = "effects", ax: Any = None, *, term: str | None = None) -> Any:
        """Draw a picture on `ax`, or on a new figure, and return the axes.

        The kinds are "effects", "fit", "basis", "diagnostics", "residuals", "qq", "spread",
        "leverage" and "calibration". `term` picks one panel of "effects" or "basis".
        """
        from termwise.output.plots import plot_model

        return plot_model(self.fitted, self._sample, kind, ax, term)

    def equation(self, digits: int | None = None) -> str:
        """The whole model as text, with enough digits to reproduce `predict` unless told."""
        from termwise.output.equation import equation

        return equation(self.fitted, digits)

    def export(
        self,
        to: Literal["latex", "python", "sql", "sqlite", "postgresql", "spreadsheet"],
        *,
        scale: Scale = "response",
        digits: int | None = None,
        columns: Sequence[str] | None = None,
    ) -> str:
        """What `predict` computes on this `scale`, in a form that needs no termwise.

        `digits` rounds the coefficients in LaTeX. `columns` is the header row of a spreadsheet.
        """
        from termwise.output.export import export

        return export(self.fitted, to, scale=scale, digits=digits, columns=columns)

    def save(self, path: str | PathLike[str]) -> None:
        from termwise.output.storage import save

        save(self.fitted, path)


def load(path: str | PathLike[str]) -> Model:
    """Open a saved model. No code in the file is run."""
    from termwise.output import storage

    return Model(storage.load(path))
