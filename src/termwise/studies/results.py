"""What the studies return, as plain data that reads well in a terminal and in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from termwise.contracts import Floats, Ints
from termwise.errors import TermwiseError
from termwise.fitted_model import Fitted
from termwise.inference.classical import Interval
from termwise.output.grid import Grid, Page
from termwise.studies import prediction_intervals
from termwise.studies.censored import HeldOutSurvival

SHOWN = 12
"""Rows of a long table that a summary shows."""


class Result(ABC):
    @abstractmethod
    def table(self) -> Grid: ...

    @abstractmethod
    def summary(self) -> Page: ...

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def grid(**columns: Any) -> Grid:
    lists = (c.tolist() if isinstance(c, np.ndarray) else c for c in columns.values())
    return Grid([dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)])


class Error(NamedTuple):
    """The mean held-out loss of one way to model: squared error, or the family's deviance."""

    loss: float
    se: float
    by_fold: Floats

    @property
    def rmse(self) -> float:
        return float(np.sqrt(self.loss))

    @property
    def rmse_se(self) -> float:
        return self.se / (2 * self.rmse) if self.loss else 0.0


class Calibration(NamedTuple):
    """Held-out rows in bins of rising predicted probability."""

    predicted: Floats
    observed: Floats
    count: Floats  # type: ignore[assignment]


@frozen(eq=False, kw_only=True, repr=False)
class Assessment(Result):
    """How well the whole procedure predicts rows that it never saw."""

    fitted: Fitted
    """What the procedure chose on all the rows."""
    observed: Floats
    weights: Floats | None
    predictions: Floats
    """One for each row given, from a model that did not see it; NaN if it was never held out."""
    fold: Ints
    """The fold that held each row out, or -1."""
    rmse: float
    """On the scale of the response, whatever the family."""
    error: Error
    empty: Error
    full: Error | None
    """With the widest shape of every term. None if that cannot be fitted in some fold."""
    row_losses: Floats
    """The weighted held-out losses, sorted."""
    chosen: tuple[str, ...]
    """The formula that won in each fold."""
    log_loss: float | None = None
    brier: float | None = None
    auc: float | None = None
    calibration: Calibration | None = None
    concordance: float | None = None
    """Harrell's, for a Cox model."""
    survival: HeldOutSurvival | None = None
    notes: tuple[str, ...] = ()

    @property
    def formula(self) -> str:
        return self.fitted.formula

    @property
    def response(self) -> str:
        return self.fitted.response.part.label

    @property
    def family(self) -> str:
        return self.fitted.family_name

    @property
    def mse(self) -> float:
        return self.rmse**2

    @property
    def rmse_se(self) -> float:
        """For least squares. Other families have `error.se`, in units of deviance."""
        return self.error.rmse_se if self.fitted.family.squared_error else np.nan

    @property
    def skill(self) -> float:
        """The share of the empty model's held-out loss that is removed. It can be negative."""
        return 1 - self.error.loss / self.empty.loss if self.empty.loss else np.nan

    def predict(
        self, data: Any, interval: str | None = None, *, level: float = 0.95, weights: Any = None
    ) -> Floats | Interval:
        """By the model chosen on all the rows. `interval="prediction"` uses the held-out losses."""
        eta = self.fitted.predict_link(data)
        if interval is None:
            return self.fitted.mean(eta)
        if interval != "prediction":
            raise TermwiseError(
                f'interval= is "prediction" here, not {interval!r}. Selection.infer gives the rest.'
            )
        return prediction_intervals.interval(
            self.fitted, eta, self.row_losses, level, data, weights
        )

    def table(self) -> Grid:
        named = {"chosen by the search": self.error, "empty": self.empty, "full": self.full}
        errors = {name: error for name, error in named.items() if error}
        if not self.fitted.family.squared_error:
            return Grid([{"model": k, "deviance": e.loss, "se": e.se} for k, e in errors.items()])
        return Grid([{"model": k, "rmse": e.rmse, "se": e.rmse_se} for k, e in errors.items()])

    def summary(self) -> Page:
        folds, same = len(self.chosen), self.chosen.count(self.formula)
        heading = f"Error on held-out rows, with everything repeated in each fold ({folds} in all):"
        binary = ""
        if self.log_loss is not None:
            binary = f"Log loss {self.log_loss:.4g}, Brier score {self.brier:.4g}, "
            binary += f"AUC {self.auc:.3f}."
        if self.concordance is not None:
            binary = f"Concordance {self.concordance:.3f}."
        chosen = f"Chosen on all the rows, and in {same} of the folds: {self.formula}"
        return Page(heading, self.table(), binary, chosen, "\n".join(self.notes))

    def calibration_at(self, time: float) -> Calibration:
        """For a Cox model, the predicted and observed chances of an event by this time."""
        if self.survival is None:
            raise TermwiseError(f'A time is for family="cox", and the family is {self.family}.')
        return Calibration(*self.survival.calibration(time))

    def plot(self, kind: str = "errors", ax: Any = None, *, time: float | None = None) -> Any:
        """Draw "errors", "predictions" or "calibration" on `ax`, and return the axes.

        A Cox model's calibration is at `time`, or else at the median time of the events.
        """
        from termwise.output.plots import plot_assessment

        return plot_assessment(self, kind, ax, time)


@frozen(eq=False, kw_only=True, repr=False)
class SizeCurve(Result):
    """The held-out loss of searching for the best model of each size."""

    sizes: Ints
    loss: Floats
    se: Floats
    size: int
    """The one chosen. Its loss is the least of many, so `assess` is the judge of the error."""

    def table(self) -> Grid:
        best = ["*" * (size == self.size) for size in self.sizes.tolist()]
        return grid(best=best, size=self.sizes, loss=self.loss, se=self.se)

    def summary(self) -> Page:
        return Page("Held-out loss by size, with the search repeated in each fold:", self.table())


@frozen(eq=False, kw_only=True, repr=False)
class Stability(Result):
    """The share of resamples in which each won, highest first."""

    repeats: int
    share: float | None
    """Of the rows in each resample; None for the bootstrap."""
    variables: Mapping[str, float]
    terms: Mapping[str, float]
    models: Mapping[str, float]
    sizes: Mapping[int, float]
    notes: tuple[str, ...] = ()

    def table(self, kind: str = "variables") -> Grid:
        if kind not in ("variables", "terms", "models", "sizes"):
            raise TermwiseError(f'kind is "variables", "terms", "models" or "sizes", not {kind!r}.')
        shares = getattr(self, kind)
        return grid(share=shares.values(), **{kind.removesuffix("s"): shares})

    def summary(self) -> Page:
        how = (
            "bootstrap resamples"
            if self.share is None
            else f"draws of {self.share:.0%} of the rows"
        )
        shapes = ["terms"] * (self.terms.keys() != self.variables.keys())
        tables = [self.table(kind) for kind in ("variables", *shapes, "models")]
        return Page(
            f"How often each won, in {self.repeats} {how} (at most {SHOWN} of each are shown):",
            *(Grid(table.rows[:SHOWN]) for table in tables),
            "\n".join(self.notes),
        )

    def plot(self, kind: str = "variables", ax: Any = None) -> Any:
        """Draw how often the "variables", "terms" or "models" won, and return the axes."""
        from termwise.output.plots import plot_stability

        return plot_stability(self, kind, ax)


@frozen(eq=False, kw_only=True, repr=False)
class BiasVariance(Result):
    """The parts of the expected squared error. Each array has one entry for each alternative."""

    labels: tuple[str, ...]
    df: Floats
    bias2: Floats
    """Without a known truth it holds the noise too, and `noise` is NaN."""
    variance: Floats
    noise: Floats
    train_mse: Floats
    test_mse: Floats
    bias_label: str
    method: str
    response: str
    x: Mapping[str, Any]
    """The points at which the fits are judged."""
    truth: Floats
    """At each point: the true mean or, if that is not known, the observed response."""
    mean_fit: Floats
    """Shaped (alternatives, points), like the next two."""
    bias2_at: Floats
    variance_at: Floats
    curves: Floats
    """The first few refits, shaped (alternatives, refits, points)."""
    selected: "BiasVariance | None" = None
    """The same for a search that chooses afresh in each repeat, as one alternative."""
    notes: tuple[str, ...] = ()

    def table(self) -> Grid:
        parts = {self.bias_label: self.bias2, "variance": self.variance}
        if not np.isnan(self.noise).all():
            parts["noise"] = self.noise
        errors = {"train_mse": self.train_mse, "test_mse": self.test_mse}
        own = grid(model=self.labels, df=self.df, **parts, **errors)
        return Grid(own.rows + (self.selected.table().rows if self.selected else []))

    def summary(self) -> Page:
        least = f"Least test error: {self.labels[int(self.test_mse.argmin())]}."
        return Page(
            f"Squared error in {self.response}, by {self.method}:",
            self.table(),
            "\n".join([least] * (len(self.labels) > 1) + [*self.notes]),
        )

    def plot(
        self, kind: str = "parts", ax: Any = None, *, alternative: int | str | None = None
    ) -> Any:
        """Draw "parts", "errors", "fan" or "by_x" on `ax`, and return the axes."""
        from termwise.output.plots import plot_bias_variance

        return plot_bias_variance(self, kind, ax, alternative)


@frozen(eq=False, kw_only=True, repr=False)
class NearTies(Result):
    """The best few models, with weights that add up to 1."""

    models: tuple[Fitted, ...]
    criterion: str
    scores: Floats
    weighted_by: str
    weights: Floats
    variables: Mapping[str, float]
    """The summed weight of the models that use each."""
    notes: tuple[str, ...] = ()

    @property
    def formulas(self) -> tuple[str, ...]:
        return tuple(model.formula for model in self.models)

    @property
    def close(self) -> int:
        """How many have at least 1/e of the top weight, as within 2 of the least AIC."""
        return int((self.weights >= self.weights.max() / np.e).sum())

    def predict(self, data: Any) -> Floats:
        """The weighted mean of the models' predictions, on the scale of the response."""
        each = [model.mean(model.predict_link(data)) for model in self.models]
        return np.asarray(self.weights @ each)

    def table(self) -> Grid:
        terms = [" + ".join(model.terms) or "(none)" for model in self.models]
        df, behind = [model.df for model in self.models], self.scores - self.scores.min()
        return grid(score=self.scores, behind=behind, weight=self.weights, df=df, terms=terms)

    def summary(self) -> Page:
        return Page(
            f"The best by {self.criterion}, weighted among themselves by {self.weighted_by}:",
            self.table(),
            f"Within 2 of the best by {self.weighted_by}: {self.close} of {len(self.models)}.",
            grid(weight=self.variables.values(), variable=self.variables),
            "\n".join(self.notes),
        )


@frozen(eq=False, kw_only=True, repr=False)
class Why(Result):
    """What it would cost to force a chosen variable or term out, or another one in."""

    name: str
    chosen: bool
    criterion: str
    cost: float = np.inf
    """The rise in the score; infinite if there is no such model."""
    formula: str | None = None
    """The best such model."""
    proved: bool = True

    def table(self) -> Grid:
        state = "in" if self.chosen else "out"
        return Grid([{"name": self.name, "is": state, "cost": self.cost, "instead": self.formula}])

    def summary(self) -> Page:
        state, forced = ("in", "without") if self.chosen else ("out", "with")
        start = f"{self.name} is {state}."
        if self.formula is None:
            return Page(f"{start} No model {forced} it is within the limits and has a score.")
        best = "The best model" if self.proved else "The best model that was found"
        change = f"{abs(self.cost):.4g} {'better' if self.cost < 0 else 'worse'}"
        return Page(
            f"{start} {best} {forced} it scores {change} by {self.criterion}:\n{self.formula}"
        )


@frozen(eq=False, kw_only=True, repr=False)
class Inference(Result):
    """The chosen terms, fitted again to rows that the search never saw."""

    fitted: Fitted
    errors: str
    coefficients: Grid
    tests: Grid
    """Wald's test of each whole term."""
    notes: tuple[str, ...] = ()

    @property
    def coef(self) -> dict[str, float]:
        return self.fitted.coef

    @property
    def n(self) -> int:
        return self.fitted.n

    def table(self) -> Grid:
        return self.coefficients

    def summary(self) -> Page:
        heading = f"{self.fitted.formula}\nOn {self.n} fresh rows, with {self.errors} errors:"
        wide = any(test["df"] > 1 for test in self.tests)
        return Page(heading, self.coefficients, self.tests if wide else "", "\n".join(self.notes))
