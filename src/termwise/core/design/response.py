"""Labels and successes out of trials, as the numbers that a family is fitted to."""

import numpy as np

from termwise.contracts import Family, Floats
from termwise.core.design.table import Table, refuse_infinite, used_levels
from termwise.core.formula.parts import Part
from termwise.core.plugins.registry import blaming
from termwise.errors import TermwiseError, listing

Classes = tuple[str, str]
"""The labels that stand for 0 and 1: the second is the event."""


def trials_of(family: Family) -> list[str]:
    """The column of trials, if there is one."""
    return [family.trials_column] if family.trials_column else []


def read_by(family: Family) -> list[str]:
    """The columns that the family's options name."""
    return [name for name in (family.trials_column, family.strata_column) if name]


def find_classes(family: Family, response: Part, table: Table) -> Classes | None:
    name = response.variables[0]
    if not family.binary:
        labels = response.basis is None and table.kind(name) == "labels"
        if labels and len(levels := used_levels(table.labels(name))) == 2:
            raise TermwiseError(
                f"The response {name!r} holds text ({listing(levels)}) where numbers are needed. "
                'For a yes or a no, give family="binomial".'
            )
        return None
    if response.basis:
        raise TermwiseError(f"The response of a binary family is a column, not {response.label}.")
    with blaming(family, "in classes()", refusing=f"The response {response.label}"):
        return family.classes(used_levels(table.labels(name)), table.kind(name) == "number")


def coded(
    table: Table, response: Part, family: Family, classes: Classes | None
) -> tuple[Table, Floats | None]:
    """The table with its response as 0 and 1, or as the share of successes; and the trials."""
    name, trials = response.variables[0], None
    if classes:
        column = table.labels(name)
        if others := [level for level in used_levels(column) if level not in classes]:
            raise TermwiseError(
                f"The response {name!r} has {listing(others)}; its labels are {listing(classes)}."
            )
        y = np.array([*(level == classes[1] for level in column.levels), np.nan])[column.codes]
    elif family.trials_column:
        trials = table.numbers(family.trials_column)
        refuse_infinite(trials, f"Column {family.trials_column!r}")
        y = _shares(table.numbers(name), trials, name)
    else:
        return table, None
    return table.with_columns({name: y}), trials


def _shares(successes: Floats, trials: Floats, name: str) -> Floats:
    odd = (successes < 0) | (successes > trials) | (trials < 0)
    odd |= (np.modf(successes)[0] > 0) | (np.modf(trials)[0] > 0)
    if odd.any():
        row = int(odd.argmax())
        raise TermwiseError(
            f"{name!r} has {successes[row]:g} successes out of {trials[row]:g} trials in row {row} "
            "(counting from 0). Both must be counts, with no more successes than trials."
        )
    return successes / np.maximum(trials, 1)
