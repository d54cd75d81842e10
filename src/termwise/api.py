"""`fit`, `select` and the studies: from the caller's arguments to a job, and its result."""

from collections.abc import Callable, Sequence
from typing import Any

from termwise.contracts import Criterion, Search
from termwise.design.frames import refuse_reordered
from termwise.design.gaps import Missing
from termwise.design.weights import Weighting
from termwise.errors import TermwiseError, check_whole, unknown, warn
from termwise.fitting import fit_all
from termwise.job import Options, prepare
from termwise.model import Model
from termwise.sandwich import Errors
from termwise.selection import Selection
from termwise.studies import assessing, decomposing, tallying
from termwise.studies.folds import folding
from termwise.studies.fresh import set_aside
from termwise.studies.procedure import Procedure
from termwise.studies.refits import FAN
from termwise.studies.resampling import SHARE
from termwise.studies.results import Assessment, BiasVariance, Stability
from termwise.studies.simulating import World
from termwise.studies.sizing import run, winner


def fit(
    formula: Any,
    data: Any = None,
    *,
    family: Any = "gaussian",
    weights: Any = None,
    weighting: Weighting = "auto",
    missing: Missing = "auto",
    groups: Any = None,
    order: Any = None,
    errors: Errors = "auto",
    **others: Any,
) -> Model:
    """Fit one model, with no search: `fit("y ~ poly(x, 2)", table)` or `fit(X, y)`."""
    given = {"family": family, "weights": weights, "weighting": weighting, "missing": missing}
    given |= {"groups": groups, "order": order}
    for name in others:
        raise unknown("option", name, [*given, "errors"], " of fit")
    fitted, design = fit_all(prepare(formula, data, searching=False, **given), errors)
    return Model(fitted, design.sample)


def select(
    formula: Any,
    data: Any = None,
    *,
    criterion: str | Criterion | Callable[..., Any] = "auto",
    search: str | Search | Callable[..., Any] = "auto",
    per_size: bool = False,
    n_best: int = 1,
    keep: str | Sequence[str] = (),
    max_size: int | None = None,
    nested: Any = False,
    one_se: bool = False,
    holdout: float | None = None,
    curves: bool | Sequence[str] = False,
    interactions: bool | Sequence[str] = False,
    family: Any = "gaussian",
    weights: Any = None,
    weighting: Weighting = "auto",
    missing: Missing = "auto",
    groups: Any = None,
    order: Any = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
    seed: int = 0,
    progress: bool | None = None,
    **others: Any,
) -> Selection:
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
    given = dict(locals())
    del given["others"], given["holdout"]
    procedure, held = _procedure(**given, **others), None
    if holdout is not None:
        procedure, held = set_aside(procedure, holdout)
    found, curve = run(procedure, procedure.workers())
    for note in found.engine.holdout.notes if found.engine.holdout else ():
        warn(note)
    return Selection(found, procedure, curve, held)


def assess(
    formula: Any, data: Any = None, *, folds: Any = 10, client: Any = None, **options: Any
) -> Assessment:
    """The error of `select` with these options, from repeating all of it in each fold.

    `folds` is a count, a label for each row, (train, test) pairs, a scikit-learn splitter, or a
    criterion that holds rows out, such as `"loo"`. A count follows `groups=` and `order=`.
    `client`, a `dask.distributed.Client`, runs the folds on its cluster.
    """
    refuse_reordered({"the table": data if isinstance(formula, str) else formula, "folds": folds})
    procedure = _procedure(formula, data, **options)
    workers, cut = procedure.workers(client), folding(folds)
    return assessing.assess(procedure, winner(procedure, workers), cut, workers)


def stability(
    formula: Any,
    data: Any = None,
    *,
    repeats: int = 100,
    share: float | None = SHARE,
    client: Any = None,
    **options: Any,
) -> Stability:
    """How often each variable, shape and model wins when `select` is run on resamples.

    Each is a `share` of the rows, drawn without replacement; None gives the bootstrap. Groups, and
    runs of consecutive times, are drawn whole. `client` is as for `assess`.
    """
    procedure = _procedure(formula, data, **options)
    return tallying.stability(procedure, repeats, share, procedure.workers(client))


def bias_variance(
    formula: str,
    data: Any = None,
    *,
    truth: Callable[[Any], Any] | None = None,
    x: Any = None,
    noise_sd: float | Callable[[Any], Any] | None = None,
    respond: Callable[..., Any] | None = None,
    repeats: int = 200,
    simulate: bool = False,
    seed: int = 0,
    client: Any = None,
    **options: Any,
) -> BiasVariance:
    """Squared bias, variance and noise for each of the formula's alternatives.

    `truth(x)` is the mean response. `x` is an array, a table, or a function that draws one from a
    NumPy generator. The noise is normal with `noise_sd`, or `respond(rng, mean)` draws responses.
    With x fixed the answer is exact, unless `simulate`. With only `data` it is by the bootstrap.
    Given `criterion=` or another option of the search, `.selected` is the same for the search.
    """
    check_whole("repeats", repeats, 2, tallying.MOST_REPEATS)
    refused = ["curves", "interactions"] + ["weights", "groups", "order"] * (truth is not None)
    for name in refused:
        if options.get(name) is not None and options[name] is not False:
            how = "Write the alternatives out." if name in refused[:2] else "Leave out truth=."
            raise TermwiseError(f"This bias_variance takes no {name}=. {how}")
    searching = not {"criterion", "search", "nested", "keep", "max_size"}.isdisjoint(options)
    if truth is None:
        if data is None or any(given is not None for given in (x, noise_sd, respond)):
            raise TermwiseError("Give either a table alone, or truth=, x= and noise_sd=.")
        procedure = _procedure(formula, data, seed=seed, **options)
        plan = decomposing.Plan(repeats, procedure.workers(client), searching)
        return decomposing.from_data(procedure, plan)

    if data is not None and x is not None:
        raise TermwiseError("With truth=, give the predictors once: as x= or as the table.")
    if Options(family=options.get("family"), seed=seed).family and respond is None:
        raise TermwiseError(
            "Normal noise does not suit this family. In place of noise_sd=, give a function that "
            "draws responses, such as respond=lambda rng, mean: rng.poisson(mean)."
        )
    world = World(formula, truth, data if x is None else x, noise_sd, respond, seed)
    exact = not (simulate or callable(x) or respond)
    simulation = world.simulate(min(repeats, FAN) if exact and not searching else repeats)
    procedure = _procedure(formula, simulation.table, seed=seed, **options)
    plan = decomposing.Plan(repeats, procedure.workers(client), searching)
    return decomposing.from_truth(procedure, simulation, plan, exact)


def _procedure(formula: Any, data: Any, nested: Any = False, **options: Any) -> Procedure:
    folds = None if nested is False or nested is None else folding(10 if nested is True else nested)
    refuse_reordered({"the table": data if isinstance(formula, str) else formula, "nested": nested})
    if "holdout" in options:
        raise TermwiseError('holdout= is for select. To assess on one split: folds="holdout(0.3)".')
    groups = options.get("groups")
    job = prepare(formula, data, **options)
    return Procedure(job, folds, groups if isinstance(groups, str) else None)
