"""What is given beside a table, with one value for each row: y, weights, groups and order."""

from typing import Any

import numpy as np

from termwise.contracts import Floats
from termwise.core.design.table import Column, Table
from termwise.errors import TermwiseError
from termwise.tables.frames import column_names, read, refuse_reordered
from termwise.tables.series import read_column


def by_row(rows: Any, given: Any, option: str, n: int) -> Column:
    """An option that names a column of `rows`, or has a value for each."""
    column = read(rows, [given])[given] if isinstance(given, str) else read_column(given, option)
    if len(column) != n:
        raise TermwiseError(
            f"{option} has {len(column)} values, and the table {n} rows. Give one for each row."
        )
    refuse_reordered({"the table": rows, option: given})
    return column


def row_weights(rows: Any, given: Any, n: int) -> Floats:
    given = np.full(n, given) if isinstance(given, int | float | np.number) else given
    weights = Table({"weights": by_row(rows, given, "weights", n)}, n).numbers("weights")
    if (weights < 0).any():
        raise TermwiseError("weights= must be zero or more.")
    return weights


def new_weights(rows: Any, given: Any, fitted_with: str | None, n: int) -> Floats:
    """The weights of rows to predict: those given, or else the column that the model had."""
    if given is None and fitted_with is not None and fitted_with not in column_names(rows):
        raise TermwiseError("The model is weighted: give the new rows' weights=, such as 1.")
    given = fitted_with if given is None else given
    return row_weights(rows, 1 if given is None else given, n)


def response_name(y: Any, predictors: Any) -> str | None:
    """The name that y carries, if any. Among the predictors it would predict itself."""
    names = list(y.columns) if hasattr(y, "columns") else [getattr(y, "name", None)]
    name = names[0] if len(names) == 1 and isinstance(names[0], str) else None
    if name and name in predictors:
        raise TermwiseError(
            f"{name!r} is the response, so it cannot be a predictor too. Drop it from X."
        )
    return name or None
