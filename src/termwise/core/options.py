"""The options of a fit and of a search. The functions and the estimators take theirs from here."""

import numbers
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args

import numpy as np

from termwise.contracts import Criterion, Search
from termwise.core.plugins import defaults
from termwise.errors import TermwiseError, check_choice, check_whole

Missing = Literal["auto", "drop", "indicator"]
Weighting = Literal["auto", "frequency", "sampling", "precision"]
Names = str | Sequence[str]


@dataclass(kw_only=True, eq=False, repr=False)
class ModelOptions:
    """How one model is fitted."""

    family: Any = defaults.FAMILY
    weighting: Weighting = "auto"
    missing: Missing = "auto"
    shrink: bool | float = False


@dataclass(kw_only=True, eq=False, repr=False)
class Options(ModelOptions):
    """How a model is chosen, too."""

    criterion: str | Criterion | Callable[..., Any] = defaults.CRITERION
    search: str | Search | Callable[..., Any] = defaults.SEARCH
    per_size: bool = False
    n_best: int = 1
    keep: Names = ()
    max_size: int | None = None
    nested: Any = False
    one_se: bool = False
    curves: bool | Names = False
    interactions: bool | Names = False
    time_limit: float | None = None
    n_jobs: int | None = None
    seed: int = 0


def checked(given: ModelOptions) -> Options:
    """A copy of just these options, in a form that every fold can read again."""
    names = (field.name for field in fields(Options))
    options = Options(**{name: getattr(given, name) for name in names if hasattr(given, name)})
    check_choice("weighting", options.weighting, get_args(Weighting))
    check_choice("missing", options.missing, get_args(Missing))
    check_flag("per_size", options.per_size)
    check_flag("one_se", options.one_se)
    check_whole("n_best", options.n_best, 1)
    check_whole("seed", options.seed, 0)
    if options.max_size is not None:
        check_whole("max_size", options.max_size, 0)
    limit = options.time_limit
    if limit is not None and not (isinstance(limit, numbers.Real) and float(limit) >= 0):
        raise TermwiseError(f"time_limit= must be a number, 0 or more, not {limit!r}.")
    options.shrink = _shrink(options.shrink)
    options.n_jobs = _threads(options.n_jobs)
    options.keep = _names("keep", options.keep)
    options.curves = _flag_or_names("curves", options.curves)
    options.interactions = _flag_or_names("interactions", options.interactions)
    return options


def check_flag(option: str, value: Any) -> None:
    if not (isinstance(value, np.bool_ | None) or (isinstance(value, int) and value in (0, 1))):
        raise TermwiseError(f"{option}= must be True or False, not {value!r:.40}.")


def _shrink(given: Any) -> bool | float:
    if isinstance(given, bool | np.bool_ | None):
        return bool(given)
    if not (isinstance(given, numbers.Real) and 0 < float(given) < np.inf):
        raise TermwiseError(
            f"shrink= must be True, False or a positive penalty, not {given!r:.40}."
        )
    return float(given)


def _threads(given: int | None) -> int:
    """As in joblib, -1 is every core and -2 all but one. None is every core too."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    count = -1 if given is None else given
    if isinstance(count, int) and count < 0:
        count = max((cores or 1) + 1 + count, 1)
    check_whole("n_jobs", count, 1)
    return count


def _names(option: str, given: Any) -> Names:
    if given is None or isinstance(given, str):
        return () if given is None else given
    names = tuple(given) if isinstance(given, Iterable) else (given,)
    if not all(isinstance(name, str) for name in names):
        raise TermwiseError(f"{option}= takes a name or a list of names, not {given!r}.")
    return tuple(map(str, names))


def _flag_or_names(option: str, given: Any) -> bool | Names:
    return bool(given) if isinstance(given, bool | np.bool_ | None) else _names(option, given)
