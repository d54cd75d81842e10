"""The options that commands share. Each field's docstring is its line in `--help`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from termwise.tables.files import options as files


def _group(title: str, place: int) -> Parameter:
    return Parameter(name="*", group=Group(title, sort_key=place))


@_group("Model", 1)
@dataclass(frozen=True, kw_only=True)
class Modelling:
    family: str = "gaussian"
    """Also binomial, poisson, or a call such as "binomial(event='yes')"."""
    weights: str | None = None
    """The column of weights."""
    weighting: Literal["auto", "frequency", "sampling", "precision"] = "auto"
    """What the weights mean: counts of cases, survey or class weights, or precisions."""
    missing: Literal["auto", "drop", "indicator"] = "auto"
    """For rows that lack a predictor. auto keeps them unless their loss is harmless."""
    shrink: bool = False
    """Penalise the coefficients and curves."""
    groups: str | None = None
    """The column of clusters, such as sites, whose rows depend on one another."""
    order: str | None = None
    """The column of times. Folds predict only forward."""


@_group("Search", 2)
@dataclass(frozen=True, kw_only=True)
class Searching:
    criterion: str = "auto"
    """aic, bic, loo, "cv(folds=5)" and so on: see termwise plugins."""
    search: str = "auto"
    """exhaustive, forward, backward, hybrid and so on."""
    per_size: Annotated[bool | None, Parameter(negative="--no-per-size")] = None
    """Find the best model of every size. select does so unasked where it is quick."""
    keep: tuple[str, ...] = ()
    """A term that every model must have. Repeat it for more."""
    max_size: int | None = None
    """The most columns beside the intercept."""
    one_se: bool = False
    """Take the smallest model within one standard error of the best."""
    nested: bool = False
    """Choose the size by cross-validating the whole search."""
    nested_folds: int | None = None
    """The same, with this many folds in place of ten."""
    curves: bool = False
    """Offer a log and splines of each numeric column."""
    curve: tuple[str, ...] = ()
    """Offer curves of this column only. Repeat it for more."""
    interactions: bool = False
    """Offer the products of pairs of columns."""
    interact: tuple[str, ...] = ()
    """Offer products among the columns named in this way only."""
    time_limit: float | None = None
    """Seconds after which a search returns its best so far."""
    n_jobs: int | None = None
    """How many cores to use."""
    seed: int = 0
    """Sets the folds."""
    progress: Annotated[bool | None, Parameter(negative="--no-progress")] = None
    """Show a progress bar. By default, only on a terminal."""

    def keywords(self) -> dict[str, Any]:
        """As the API takes them."""
        given = asdict(self)
        folds = given.pop("nested_folds")
        given["nested"] = self.nested if folds is None else folds
        given["curves"] = given.pop("curve") or self.curves
        given["interactions"] = given.pop("interact") or self.interactions
        return given | {"per_size": bool(self.per_size)}


@_group("Output", 3)
@dataclass(frozen=True, kw_only=True)
class Showing:
    json: bool = False
    """Print JSON."""
    plot: Path | None = None
    """Draw the result in a .png, .svg or .pdf file."""
    plot_kind: str | None = None
    """Which picture to draw, such as terms, diagnostics or predictions."""


@_group("Output", 3)
@dataclass(frozen=True, kw_only=True)
class Keeping:
    save: Path | None = None
    """Save the model, for termwise predict."""
    export: Literal["latex", "python", "sql", "sqlite", "postgresql", "spreadsheet"] | None = None
    """Print the equation in this form, and nothing else."""


@_group("Reading the file", 4)
@dataclass(frozen=True, kw_only=True)
class Reading(files.Reading):
    na: Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True)] = ()
