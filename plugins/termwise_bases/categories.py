"""Indicator columns: for a factor, and for the month or weekday of a date."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
from attrs import frozen

from termwise.contracts import Basis, Floats, Kind, Labels, State, TermwiseError
from termwise.contracts.expr import Expansion, Expr, month, weekday
from termwise_bases.options import is_number

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


@frozen
class _Indicators(Basis):
    """A column for each level seen in training, but for the reference where there is a constant."""

    reference: str | float | None = None

    def __attrs_post_init__(self) -> None:
        if not (isinstance(self.reference, str | bool | None) or is_number(self.reference)):
            raise TermwiseError(f"reference must be one level, not {self.reference!r}.")

    @property
    def has_levels(self) -> bool:
        return True

    @abstractmethod
    def _labels(self, x: Any) -> Labels: ...

    def learn(self, x: Any, *, constant_in_model: bool) -> State:
        labels = self._labels(x)
        levels = [labels.levels[code] for code in np.flatnonzero(np.bincount(labels.codes))]
        reference = levels[0] if self.reference is None else _find(self.reference, levels)
        # A lone level keeps its column, which the fit aliases with the constant.
        dropped = constant_in_model and len(levels) > 1
        return {"levels": levels, "reference": reference if dropped else None}

    def columns(self, x: Any, state: State) -> Floats:
        labels, shown = self._labels(x), _shown(state)
        column = {state["reference"]: -1} | {level: j for j, level in enumerate(shown)}
        levels = _as_trained(labels.levels, state["levels"])
        at = np.array([column.get(level, -2) for level in levels], dtype=int)[labels.codes]
        if (at == -2).any():
            unseen = [labels.levels[code] for code in np.unique(labels.codes[at == -2])]
            raise TermwiseError(
                f"the training rows had no level {_listed(unseen)}, only"
                f" {_listed(state['levels'])}. Leave out those rows, or fit on rows that have it."
            )
        out = np.zeros((len(at), len(shown)), order="F")
        rows = np.flatnonzero(at >= 0)
        out[rows, at[rows]] = 1
        return out


@frozen
class Factor(_Indicators):
    """`factor(x, reference=None)`. The reference is the first level unless one is named."""

    @property
    def takes(self) -> Kind:
        return "labels"

    def _labels(self, x: Labels) -> Labels:
        return x

    def names(self, variables: Sequence[str], state: State) -> Sequence[str]:
        return [variables[0] + level for level in _shown(state)]

    def expressions(self, x: Expr, state: State) -> Expansion:
        return _expansion(x, state, str)


@frozen
class Month(_Indicators):
    """`month(date)`, with the levels Jan to Dec."""

    @property
    def takes(self) -> Kind:
        return "date"

    def _labels(self, x: Floats) -> Labels:
        months = np.floor(x).astype("int64").astype("datetime64[D]").astype("datetime64[M]")
        return Labels(months.astype(np.intp) % 12, MONTHS)

    def names(self, variables: Sequence[str], state: State) -> Sequence[str]:
        return [f"month({variables[0]}){level}" for level in _shown(state)]

    def expressions(self, x: Expr, state: State) -> Expansion:
        return _expansion(month(x), state, lambda level: MONTHS.index(level) + 1)


@frozen
class Weekday(_Indicators):
    """`weekday(date)`, with the levels Mon to Sun."""

    @property
    def takes(self) -> Kind:
        return "date"

    def _labels(self, x: Floats) -> Labels:
        return Labels((np.floor(x).astype(np.intp) + 3) % 7, WEEKDAYS)  # day 0 was a Thursday

    def names(self, variables: Sequence[str], state: State) -> Sequence[str]:
        return [f"weekday({variables[0]}){level}" for level in _shown(state)]

    def expressions(self, x: Expr, state: State) -> Expansion:
        return _expansion(weekday(x), state, lambda level: WEEKDAYS.index(level) + 1)


def _shown(state: State) -> list[str]:
    """The levels that have a column."""
    return [level for level in state["levels"] if level != state["reference"]]


def _as_trained(levels: Sequence[str], trained: Sequence[str]) -> Sequence[str]:
    """A code, truth value or time in another spelling, as 7 is for 007, is the same level."""
    known = set(trained)
    if known.issuperset(levels):
        return levels
    alike = defaultdict(list)
    for level in trained:
        alike[_value(level)].append(level)
    matches = [[level] if level in known else alike[_value(level)] for level in levels]
    return [m[0] if len(m) == 1 else level for level, m in zip(levels, matches, strict=True)]


def _value(level: str) -> object:
    level = {"true": "1", "false": "0"}.get(level.lower(), level)
    if level.isdigit():
        return level.lstrip("0")
    with suppress(ValueError):
        moment = datetime.fromisoformat(f"{level}-01" if len(level) == len("2024-01") else level)
        return moment.replace(tzinfo=None)
    return level


def _expansion(x: Expr, state: State, value: Callable[[str], float | str]) -> Expansion:
    return Expansion(
        [x.equals(value(level)) for level in _shown(state)],
        domain=x.among(map(value, state["levels"])),
        note="" if state["reference"] is None else f"the reference level is {state['reference']!r}",
    )


def _find(reference: str | float, levels: Sequence[str]) -> str:
    """The level that `reference` names. Levels are text, so 6 and 6.0 both name "6"."""
    spellings = [str(reference)]
    if not isinstance(reference, str | bool) and reference == int(reference):
        spellings += [str(int(reference)), str(float(reference))]
    for spelling in _as_trained(spellings, levels):
        if spelling in levels:
            return spelling
    raise TermwiseError(f"the reference {reference!r} is not among its levels, {_listed(levels)}.")


def _listed(levels: Sequence[str]) -> str:
    more = f" and {len(levels) - 8} more" if len(levels) > 8 else ""
    return ", ".join(map(repr, levels[:8])) + more
