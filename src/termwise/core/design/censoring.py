"""Checks a censored response in the caller's own columns, so that a fault is named by its row."""

import numpy as np

from termwise.contracts import Family
from termwise.core.design.table import Table
from termwise.core.formula.parts import Part
from termwise.errors import TermwiseError


def check_censoring(family: Family, response: Part, table: Table) -> None:
    censored = response.basis is not None and response.basis.censored
    if censored and not family.censored:
        raise TermwiseError(f'The response {response.label} is censored. Give family="cox".')
    if not family.censored:
        return
    if not censored or len(response.variables) != 2 or any(p.basis for p in response.inputs):
        raise TermwiseError(
            f"This family needs the response Surv(time, event), which names two columns, and not "
            f"{response.label}."
        )
    time, event = (table.numbers(name) for name in response.variables)
    faults = [
        (time, time < 0, "Times count from the start of follow-up, so they are zero or more."),
        (
            event,
            ~np.isin(event, (0, 1)) & ~np.isnan(event),
            "The event is 1 or True where it happened, and 0 or False where the time is censored.",
        ),
    ]
    for name, (values, odd, remedy) in zip(response.variables, faults, strict=True):
        if odd.any():
            row = odd.argmax()
            raise TermwiseError(
                f"Column {name!r} has {values[row]:g} in row {row} (counting from 0). {remedy}"
            )
    if family.strata_column and (gaps := table.lacking([family.strata_column])).any():
        raise TermwiseError(
            f"The stratum {family.strata_column!r} is missing in row {gaps.argmax()} (counting "
            "from 0). Give it a level, or leave the row out."
        )
