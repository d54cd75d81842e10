"""`fit`, `select` and the studies."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from termwise.arguments import ModelArguments, SearchArguments, family_of, prepare, takes
from termwise.core.options import check_flag
from termwise.core.plugins import defaults
from termwise.errors import TermwiseError, check_whole, warn
from termwise.fitting.fit import fit_all
from termwise.inference.sandwich import Errors
from termwise.model import Model
from termwise.selection import Selection
from termwise.studies.assess import assess_procedure
from termwise.studies.bias_variance import decompose
from termwise.studies.bias_variance.refits import FAN
from termwise.studies.bias_variance.simulate import World
from termwise.studies.folds import folding
from termwise.studies.fresh_rows import set_aside
from termwise.studies.nested_cv import run, winner
from termwise.studies.procedure import Procedure
from termwise.studies.resampling import SHARE
from termwise.studies.results import Assessment, BiasVariance, Stability
from termwise.studies.stability import MOST_REPEATS, stability_of
from termwise.tables.frames import refuse_reordered


@dataclass(eq=False, repr=False, kw_only=True)
class FitArguments(ModelArguments):
    errors: Errors = "auto"


@takes(FitArguments)
def fit(given: FitArguments) -> Model:
    """Fit one model, with no search: `fit("y ~ poly(x, 2)", table)` or `fit(X, y)`."""
    fitted, design = fit_all(prepare(given), given.errors)
    return Model(fitted, design.sample)


@dataclass(eq=False, repr=False, kw_only=True)
class SelectArguments(SearchArguments):
    holdout: float | None = None


@takes(SelectArguments)
def select(given: SelectArguments) -> Selection:
    """Choose among a formula's terms: `select("y ~ .", table)` or `select(X, y)`.

    `criterion` and `search` each take a name, a call such as `"cv(folds=5)"`, an object or a
    function. `per_size` finds the best of every size, and `n_best` the runners-up. `keep` forces
    terms in, and `max_size` limits the columns beside the intercept. `curves` and `interactions`
    offer shapes and products, for all columns or those listed. `weights`, `groups` and `order`
    take a column's name or one value for each row. Ctrl-C or `time_limit`, in seconds, returns
    the best so far.

    `nested` chooses the size by cross-validating the whole search: give True for ten folds, or
    folds as for `assess`. `one_se` takes the smallest size within one standard error of the best.
    `holdout` sets a share of the rows aside for `Selection.infer`.
    """
    procedure, held = _procedure(given), None
    if given.holdout is not None:
        procedure, held = set_aside(procedure, given.holdout)
    found, curve = run(procedure, procedure.workers())
    for note in found.solver.holdout.notes if found.solver.holdout else ():
        warn(note)
    return Selection(found, procedure, curve, held)


@dataclass(eq=False, repr=False, kw_only=True)
class AssessArguments(SearchArguments):
    folds: Any = 10
    client: Any = None


@takes(AssessArguments)
def assess(given: AssessArguments) -> Assessment:
    """The error of `select` with these options, from repeating all of it in each fold.

    `folds` is a count, a label for each row, (train, test) pairs, a scikit-learn splitter, or a
    criterion that holds rows out, such as `"loo"`. A count follows `groups=` and `order=`.
    `client`, a `dask.distributed.Client`, runs the folds on its cluster.
    """
    refuse_reordered({"the table": _table(given), "folds": given.folds})
    procedure = _procedure(given)
    workers, folds = procedure.workers(given.client), folding(given.folds)
    return assess_procedure(procedure, winner(procedure, workers), folds, workers)


@dataclass(eq=False, repr=False, kw_only=True)
class StabilityArguments(SearchArguments):
    repeats: int = 100
    share: float | None = SHARE
    client: Any = None


@takes(StabilityArguments)
def stability(given: StabilityArguments) -> Stability:
    """How often each variable, shape and model wins when `select` is run on resamples.

    Each is a `share` of the rows, drawn without replacement; None gives the bootstrap. Groups, and
    runs of consecutive times, are drawn whole. `client` is as for `assess`.
    """
    procedure = _procedure(given)
    return stability_of(procedure, given.repeats, given.share, procedure.workers(given.client))


@dataclass(eq=False, repr=False, kw_only=True)
class BiasVarianceArguments(SearchArguments):
    criterion: Any = None
    search: Any = None
    truth: Callable[[Any], Any] | None = None
    x: Any = None
    noise_sd: float | Callable[[Any], Any] | None = None
    respond: Callable[..., Any] | None = None
    repeats: int = 200
    simulate: bool = False
    client: Any = None


@takes(BiasVarianceArguments)
def bias_variance(given: BiasVarianceArguments) -> BiasVariance:
    """Squared bias, variance and noise for each of the formula's alternatives.

    `truth(x)` is the mean response. `x` is an array, a table, or a function that draws one from a
    NumPy generator. The noise is normal with `noise_sd`, or `respond(rng, mean)` draws responses.
    With x fixed the answer is exact, unless `simulate`. With only `data` it is by the bootstrap.
    Given `criterion=` or another option of the search, `.selected` is the same for the search.
    """
    _check_bias_variance(given)
    of_a_search = (given.criterion, given.search, given.max_size, given.keep or None)
    searching = given.nested is not False or any(option is not None for option in of_a_search)
    criterion, search = given.criterion or defaults.CRITERION, given.search or defaults.SEARCH
    given = replace(given, criterion=criterion, search=search)
    if given.truth is None:
        procedure = _procedure(given)
        repetition = decompose.Repetition(given.repeats, procedure.workers(given.client), searching)
        return decompose.from_data(procedure, repetition)

    x = given.data if given.x is None else given.x
    world = World(given.formula, given.truth, x, given.noise_sd, given.respond, given.seed)
    exact = not (given.simulate or callable(given.x) or given.respond)
    drawn = min(given.repeats, FAN) if exact and not searching else given.repeats
    simulation = world.simulate(drawn)
    procedure = _procedure(replace(given, data=simulation.table))
    repetition = decompose.Repetition(given.repeats, procedure.workers(given.client), searching)
    return decompose.from_truth(procedure, simulation, repetition, exact)


def _check_bias_variance(given: BiasVarianceArguments) -> None:
    check_whole("repeats", given.repeats, 2, MOST_REPEATS)
    check_whole("seed", given.seed, 0)
    if family_of(given.family).censored:
        raise TermwiseError("A censored time has no squared error to take apart. Use assess.")
    refused = dict.fromkeys(["curves", "interactions"], "Write the alternatives out.")
    if given.truth is not None:
        refused |= dict.fromkeys(["weights", "groups", "order"], "Leave out truth=.")
    for name, remedy in refused.items():
        if getattr(given, name) is not None and getattr(given, name) is not False:
            raise TermwiseError(f"This bias_variance takes no {name}=. {remedy}")
    if given.truth is None:
        of_a_truth = (given.x, given.noise_sd, given.respond)
        if given.data is None or any(option is not None for option in of_a_truth):
            raise TermwiseError("Give either a table alone, or truth=, x= and noise_sd=.")
    elif given.data is not None and given.x is not None:
        raise TermwiseError("With truth=, give the predictors once: as x= or as the table.")
    elif not family_of(given.family).squared_error and given.respond is None:
        raise TermwiseError(
            "Normal noise does not suit this family. In place of noise_sd=, give a function that "
            "draws responses, such as respond=lambda rng, mean: rng.poisson(mean)."
        )


def _procedure(given: SearchArguments) -> Procedure:
    check_flag("progress", given.progress)
    nested, folds = given.nested, None
    if nested is not False and nested is not None:
        refuse_reordered({"the table": _table(given), "nested": nested})
        folds = folding(10 if nested is True else nested)
    return Procedure(prepare(replace(given, nested=False)), folds, given.progress)


def _table(given: ModelArguments) -> Any:
    return given.data if isinstance(given.formula, str) else given.formula
