"""A request to fit or to select, checked and with its names resolved, ready to run anywhere."""

import numbers
import os
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any, cast, get_args

import numpy as np
from attrs import evolve, field, fields_dict, frozen, validators

from termwise import registry
from termwise.contracts import Bools, Criterion, Family, Ints, Search, Subset
from termwise.design.automatic import Which, enrich
from termwise.design.design import Design
from termwise.design.formula import Formula, read_formula
from termwise.design.frames import column_names, read, refuse_reordered
from termwise.design.gaps import Missing
from termwise.design.response import Classes, coded, find_classes, naming, trials_of
from termwise.design.rows import by_row, response_name
from termwise.design.sample import Data, Sample, draw, weights_of
from termwise.design.sources import stored_if_lazy
from termwise.design.stored import needs_memory
from termwise.design.table import Table, refuse_rounded
from termwise.design.text import as_factors
from termwise.design.weights import Weighting, meaning_of
from termwise.errors import TermwiseError, check_choice, check_whole, unknown, warn
from termwise.syntax import quote


def _whole(least: int) -> Any:
    return lambda options, attribute, value: check_whole(attribute.name, value, least)


def _one_of(choices: Any) -> Any:
    return lambda options, attribute, value: check_choice(attribute.name, value, get_args(choices))


def _flag(options: object, attribute: Any, value: Any) -> None:
    if not (
        isinstance(value, bool | np.bool_ | None) or (isinstance(value, int) and value in (0, 1))
    ):
        raise TermwiseError(f"{attribute.name}= must be True or False, not {value!r:.40}.")


def _seconds(options: object, attribute: object, value: Any) -> None:
    if value is not None and not (isinstance(value, numbers.Real) and float(value) >= 0):
        raise TermwiseError(f"time_limit= must be a number, 0 or more, not {value!r}.")


def _threads(given: int | None) -> int:
    """As in joblib, -1 is every core and -2 all but one. None is every core too."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    given = -1 if given is None else given
    return max((cores or 1) + 1 + given, 1) if isinstance(given, int) and given < 0 else given


def _names(option: str, given: Any) -> str | Sequence[str]:
    """In a form that every fold can read again, whatever kind of collection they came in."""
    if given is None or isinstance(given, str):
        return () if given is None else given
    names = tuple(given) if isinstance(given, Iterable) else (given,)
    if not all(isinstance(name, str) for name in names):
        raise TermwiseError(f"{option}= takes a name or a list of names, not {given!r}.")
    return tuple(map(str, names))


def _which(option: str, given: Any) -> Which:
    return bool(given) if isinstance(given, bool | np.bool_ | None) else _names(option, given)


def _keep(given: Any) -> str | Sequence[str]:
    return _names("keep", given)


def _curves(given: Any) -> Which:
    return _which("curves", given)


def _interactions(given: Any) -> Which:
    return _which("interactions", given)


def _criterion(given: object) -> Criterion:
    return cast(Criterion, registry.resolve("criterion", given))


def _search(given: object) -> Search:
    return cast(Search, registry.resolve("search", given))


def _family(given: object) -> Family | None:
    if given is None or (isinstance(given, str) and given.strip() in ("gaussian", "gaussian()")):
        return None
    if isinstance(given, str) and "(" not in given:
        known = [p.name for p in registry.installed().plugins() if p.kind == "family"]
        if given.strip() not in known and not registry.installed().faults:
            raise unknown("family", given, ["gaussian", *known])
    return cast(Family, registry.resolve("family", given))


@frozen(kw_only=True)
class Options:
    """The options of `select` that do not go row by row."""

    criterion: Criterion = field(factory=lambda: _criterion("auto"), converter=_criterion)
    search: Search = field(factory=lambda: _search("auto"), converter=_search)
    per_size: bool = field(default=False, validator=_flag)
    n_best: int = field(default=1, validator=_whole(1))
    keep: str | Sequence[str] = field(default=(), converter=_keep)
    max_size: int | None = field(default=None, validator=validators.optional(_whole(0)))
    one_se: bool = field(default=False, validator=_flag)
    curves: Which = field(default=False, converter=_curves)
    interactions: Which = field(default=False, converter=_interactions)
    family: Family | None = field(default=None, converter=_family)
    """None is the Gaussian, which is fitted by least squares."""
    missing: Missing = field(default="auto", validator=_one_of(Missing))
    weighting: Weighting = field(default="auto", validator=_one_of(Weighting))
    time_limit: float | None = field(default=None, validator=_seconds)
    n_jobs: int = field(default=None, converter=_threads, validator=_whole(1))
    seed: int = field(default=0, validator=_whole(0))
    progress: bool | None = field(default=None, validator=_flag)


@frozen(eq=False)
class Job:
    formula: Formula
    data: Data
    options: Options
    weights_name: str | None = None
    notes: tuple[str, ...] = ()
    classes: Classes | None = None
    """The response's labels. `data` holds 0 and 1 in their place."""
    array_width: int = 0
    """How many of the names x0, x1, ... the caller's table had."""
    order_name: str | None = None

    @property
    def automatic(self) -> bool:
        return bool(self.options.curves or self.options.interactions)

    def take(self, rows: Ints | Bools) -> "Job":
        """The same request on some of the rows. Nothing has been learned from the others."""
        return evolve(self, data=self.data.take(rows))

    def design(self) -> Design:
        options = self.options
        sample = self.draw(self.data)
        explosive = options.family is not None and not options.family.binary
        formula = enrich(
            self.formula,
            sample.learning_table,
            options.curves,
            options.interactions,
            self.order_name,
            explosive,
        )
        return Design(formula, sample)

    def of_terms(self, design: Design, subset: Subset) -> "Job":
        """The request to fit some of a design's terms, as `fit` would be given them."""
        blocks = [design.block(t) for t in subset]
        products = tuple(tuple((encoder.part,) for encoder in block.encoders) for block in blocks)
        options = evolve(self.options, curves=False, interactions=False)
        return evolve(self, formula=evolve(self.formula, products=products), options=options)

    def draw(self, data: Data, missing: Missing | None = None) -> Sample:
        """The usable rows, with a response that the family accepts."""
        sample = draw(self.formula, data, missing or self.options.missing)
        if self.options.family:
            weights = weights_of(sample)
            with naming(self.formula.response, self.options.family, "check"):
                self.options.family.check(sample.y, weights)
        return sample

    def sample_of(self, other: Any, training: Sample) -> Sample:
        """The rows of another table with the same columns that these training rows can predict."""
        names = [*self.formula.response.variables, *self.formula.predictors]
        names += trials_of(self.options.family)
        weighted = self.weights_name and self.weights_name in column_names(other)
        table = read(
            other, names + [self.weights_name or ""] * bool(weighted), self.data.table.zones
        )
        weights = table.numbers(self.weights_name or "") if weighted else None
        data = _coded(Data(table, weights), self.formula, self.options, self.classes)
        unmarked = [v for v in self.formula.predictors if not training.table.lacking([v]).any()]
        if not training.marks_gaps:
            return self.draw(data, "drop")
        return self.draw(data.take(~table.lacking(unmarked)), "indicator")


def prepare(
    formula: Any,
    data: Any,
    *,
    weights: Any = None,
    groups: Any = None,
    order: Any = None,
    searching: bool = True,
    **given: Any,
) -> Job:
    """From the arguments of `select`: a formula and a table, or X and y."""
    known = [*fields_dict(Options), "weights", "groups", "order"]
    for name in given:
        if name not in known:
            raise unknown("option", name, known)
    options = Options(**given)
    if data is None or isinstance(data, str | os.PathLike):
        raise TermwiseError("Give a formula and then a table, or the predictors and then y.")
    per_row = {"weights": weights, "groups": groups, "order": order}
    per_row = {option: value for option, value in per_row.items() if value is not None}
    if isinstance(formula, str):
        refuse_reordered({"the table": data, **per_row})
        data = stored_if_lazy(data)
    else:
        refuse_reordered({"X": formula, "y": data, **per_row})
        formula, data = _from_arrays(formula, data)
    reserved = [value for value in per_row.values() if isinstance(value, str)]
    reserved += trials_of(options.family)
    names = column_names(data)
    if not names:
        raise TermwiseError("The table is empty: it has no columns.")
    order_name = order if isinstance(order, str) else None
    # A search is offered the times as a trend.
    parsed = read_formula(formula, names, set(reserved) - {order_name if searching else None})
    table = read(data, dict.fromkeys([*parsed.response.variables, *parsed.predictors, *reserved]))
    if options.family and not table.in_memory:
        raise needs_memory(f"The family {registry.describe(options.family)}")
    parsed, notes = as_factors(parsed, table)
    for note in notes:
        warn(note)

    beside = Table({k: by_row(table, v, k, table.n) for k, v in per_row.items()}, table.n)
    groups, order = (beside[k] if k in beside.columns else None for k in ("groups", "order"))
    if order is not None and beside.kind("order") == "labels":
        raise TermwiseError("order= holds text, which may not sort by time. Give numbers or dates.")
    if groups is not None and beside.kind("groups") == "number":
        refuse_rounded(groups, "groups=")
    rows = Data(table, None if weights is None else beside.numbers("weights"), groups, order)
    weights_name = None if weights is None else weights if isinstance(weights, str) else ""
    classes = find_classes(options.family, parsed.response, table)
    rows = _coded(rows, parsed, options, classes)
    if weights is not None:
        y = (
            rows.table.numbers(parsed.response.variables[0])
            if options.family
            else np.zeros(table.n)
        )
        meaning = meaning_of(
            beside.numbers("weights"), y, options.weighting, options.family, searching
        )
        rows = evolve(rows, weighting=meaning)
    width = _array_width(names)
    return Job(parsed, rows, options, weights_name, tuple(notes), classes, width, order_name)


def _coded(data: Data, formula: Formula, options: Options, classes: Classes | None) -> Data:
    table, trials = coded(data.table, formula.response, options.family, classes)
    return evolve(data, table=table).with_trials(trials)


def _from_arrays(x: Any, y: Any) -> tuple[str, Table]:
    table = read(stored_if_lazy(x))
    if not table.in_memory:
        raise TermwiseError(
            'A stored table must hold its own response. Give a formula and the table: "y ~ .", X.'
        )
    name = response_name(y, table.columns) or "y"
    while name in table.columns:
        name += "_"
    return f"{quote(name)} ~ .", table.with_columns({name: by_row(x, y, "y", table.n)})


def _array_width(names: list[str]) -> int:
    known = set(names)
    return next(j for j in count() if f"x{j}" not in known)
