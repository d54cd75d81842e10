"""Asks a criterion what it needs before a search, and holds its answers to the contract."""

from collections.abc import Callable
from numbers import Integral
from typing import NamedTuple

import numpy as np

from termwise.contracts import UNUSED, Context, Criterion, Floats, Folds, Splits
from termwise.core.plugins.registry import blaming, broken


class Prepared(NamedTuple):
    criterion: Criterion
    splits: Splits | None
    max_size: int | None


def prepared(given: Criterion, context: Context, by_case: Callable[[], Context]) -> Prepared:
    """Folds are cut in `by_case`, which has a row for each case that frequencies count."""
    with blaming(given, "in prepare()"):
        criterion = given.prepare(context)
    if not isinstance(criterion, Criterion):
        raise broken(given, f"returned {type(criterion).__name__} from prepare(); return self")

    with blaming(criterion, "in splits()"):
        splits = criterion.splits(by_case()) if criterion.holds_out else None
    if not isinstance(splits, Splits | None):
        wanted = "Folds(labels), LeaveOneOut(), HeldOutTable(data) or None"
        raise broken(criterion, f"returned {type(splits).__name__} from splits(); return {wanted}")
    if isinstance(splits, Folds):
        labels = splits.labels
        if labels.shape[1:] != (context.n,) or labels.dtype.kind != "i":
            given_labels = f"{labels.dtype} fold labels shaped {labels.shape}"
            raise broken(criterion, f"gave {given_labels}; give signed integers, {context.n} a row")
        if labels.min(initial=0) < UNUSED or labels.max(initial=-1) < 0:
            raise broken(criterion, "gave no fold to hold out; number the folds 0, 1, ...")

    with blaming(criterion, "in max_size()"):
        cap = criterion.max_size(context)
    if cap is not None and not (isinstance(cap, Integral) and cap >= 0):
        raise broken(criterion, f"returned {cap!r} from max_size(); return a count or None")
    return Prepared(criterion, splits, cap)


def charges_of(criterion: Criterion, context: Context, n_terms: int) -> Floats | None:
    with blaming(criterion, "in charges()"):
        charges = criterion.charges(context)
    if charges is None:
        return None
    if np.shape(charges) != (n_terms,) or not (np.isfinite(charges) & (charges >= 0)).all():
        raise broken(criterion, f"must give {n_terms} finite charges(), each zero or more")
    return charges if charges.any() else None
