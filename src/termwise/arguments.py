"""The arguments of the public functions as typed objects, and the request that they make."""

import inspect
import os
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from functools import wraps
from itertools import count
from typing import Any, ParamSpec, TypeVar

from attrs import evolve

from termwise.contracts import Family
from termwise.core.design.response import Classes, coded, find_classes, read_by, trials_of
from termwise.core.design.sample import Data
from termwise.core.design.table import Table, refuse_rounded
from termwise.core.formula.terms import Formula, read_formula, read_terms
from termwise.core.options import ModelOptions, Options, checked
from termwise.core.plugins import defaults, registry
from termwise.core.search.request import Request
from termwise.core.syntax import quote
from termwise.errors import TermwiseError, unknown, warn
from termwise.tables.frames import column_names, read, refuse_reordered, stored_index
from termwise.tables.row_labels import row_labels
from termwise.tables.rows import by_row, response_name
from termwise.tables.sources import stored_if_lazy
from termwise.tables.suspects import suspect_notes
from termwise.tables.text import as_factors, with_codes_as_numbers, without
from termwise.tables.weights import meaning_of

P = ParamSpec("P")
A = TypeVar("A")
R = TypeVar("R")


@dataclass(eq=False, repr=False)
class ModelArguments(ModelOptions):
    """A formula and a table, or X and y, with what is said of each row."""

    formula: Any
    data: Any = None
    _: KW_ONLY
    weights: Any = None
    groups: Any = None
    order: Any = None


@dataclass(eq=False, repr=False, kw_only=True)
class SearchArguments(ModelArguments, Options):
    progress: bool | None = None


def takes(arguments: Callable[P, A]) -> Callable[[Callable[[A], R]], Callable[P, R]]:
    """Give a function of one dataclass the signature of that class, which lists the options."""
    signature = inspect.signature(arguments)

    def decorate(function: Callable[[A], R]) -> Callable[P, R]:
        @wraps(function)
        def call(*args: P.args, **options: P.kwargs) -> R:
            for name in options:
                if name == "holdout" and name not in signature.parameters:
                    how = 'To assess on one split, give folds="holdout(0.3)".'
                    raise TermwiseError(f"holdout= is for select. {how}")
                if name not in signature.parameters:
                    raise unknown("option", name, signature.parameters, f" of {function.__name__}")
            return function(arguments(*args, **options))

        result = inspect.signature(function).return_annotation
        call.__signature__ = signature.replace(return_annotation=result)  # type: ignore[attr-defined]
        return call

    return decorate


def family_of(given: Any) -> Family:
    family: Family = registry.resolve("family", defaults.FAMILY if given is None else given)
    return family


def prepare(given: ModelArguments) -> Request:
    """Check the options, parse the formula, and read the columns that it uses."""
    options, family = checked(given), family_of(given.family)
    if searching := isinstance(given, SearchArguments):
        options.criterion = registry.resolve("criterion", options.criterion)
        options.search = registry.resolve("search", options.search)
    per_row = {"weights": given.weights, "groups": given.groups, "order": given.order}
    per_row = {option: value for option, value in per_row.items() if value is not None}
    named = {option: value for option, value in per_row.items() if isinstance(value, str)}
    text, data = _formula_and_table(given.formula, given.data, per_row)
    names = column_names(data)
    if not names:
        raise TermwiseError("The table is empty: it has no columns.")

    reserved = [*named.values(), *read_by(family)]
    trend = named.get("order") if searching else None  # a search is offered it through the dot
    formula = read_formula(text, names, set(reserved) - {trend})
    table = read(data, dict.fromkeys([*formula.response.variables, *formula.predictors, *reserved]))
    numeric = [name for option, name in named.items() if option != "groups"] + trials_of(family)
    table = with_codes_as_numbers(formula, table, numeric)
    labels = row_labels(formula, table, stored_index(data), [*reserved, *_kept(options, names)])
    formula, notes = as_factors(without(formula, labels), table)
    notes = [*labels.values(), *notes, *suspect_notes(formula, table)]
    for note in notes:
        warn(note)
    classes = find_classes(family, formula.response, table)
    rows = _rows(table, per_row)
    coded_rows = _coded(rows, formula, family, classes)
    if rows.weights is not None:
        y = coded_rows.table.numbers(formula.response.variables[0])
        meaning = meaning_of(rows.weights, y, options.weighting, family, searching)
        coded_rows = evolve(coded_rows, weighting=meaning)
    return Request(
        formula=formula,
        data=coded_rows,
        family=family,
        options=options,
        read=_read_like,
        weights_name=named.get("weights", "") if "weights" in per_row else None,
        groups_name=named.get("groups"),
        order_name=named.get("order"),
        notes=tuple(notes),
        classes=classes,
        array_width=_array_width(names),
    )


def _kept(options: Options, names: list[str]) -> Iterator[str]:
    """The columns that `keep=` names."""
    for text in [options.keep] if isinstance(options.keep, str) else options.keep:
        terms = read_terms(quote(text) if text in names else text, names)
        parts = (part for slots in terms for slot in slots for part in slot)
        yield from (name for part in parts for name in part.variables)


def _formula_and_table(formula: Any, data: Any, per_row: dict[str, Any]) -> tuple[str, Any]:
    if data is None or isinstance(data, str | os.PathLike):
        raise TermwiseError("Give a formula and then a table, or the predictors and then y.")
    if isinstance(formula, str):
        refuse_reordered({"the table": data, **per_row})
        return formula, stored_if_lazy(data)
    x, y = formula, data
    refuse_reordered({"X": x, "y": y, **per_row})
    table = read(stored_if_lazy(x))
    if not table.in_memory:
        raise TermwiseError(
            'A stored table must hold its own response. Give a formula and the table: "y ~ .", X.'
        )
    name = response_name(y, table.columns) or "y"
    while name in table.columns:
        name += "_"
    table = table.with_columns({name: by_row(x, y, "y", table.n)})
    table.index = stored_index(x)
    return f"{quote(name)} ~ .", table


def _rows(table: Table, per_row: dict[str, Any]) -> Data:
    beside = Table({k: by_row(table, v, k, table.n) for k, v in per_row.items()}, table.n)
    groups, order = (beside[k] if k in per_row else None for k in ("groups", "order"))
    if order is not None and beside.kind("order") == "labels":
        raise TermwiseError("order= holds text, which may not sort by time. Give numbers or dates.")
    if groups is not None and beside.kind("groups") == "number":
        refuse_rounded(beside.numbers("groups"), "groups=")
    return Data(table, beside.numbers("weights") if "weights" in per_row else None, groups, order)


def _coded(data: Data, formula: Formula, family: Family, classes: Classes | None) -> Data:
    table, trials = coded(data.table, formula.response, family, classes)
    return evolve(data, table=table).with_trials(trials)


def _read_like(request: Request, other: Any) -> Data:
    formula, family, name = request.formula, request.family, request.weights_name
    weights = [name] if name and name in column_names(other) else []
    names = [*formula.response.variables, *formula.predictors, *read_by(family), *weights]
    table = read(other, names, request.data.table.zones)
    data = Data(table, table.numbers(weights[0]) if weights else None)
    return _coded(data, formula, family, request.classes)


def _array_width(names: list[str]) -> int:
    known = set(names)
    return next(j for j in count() if f"x{j}" not in known)
