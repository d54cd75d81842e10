"""The one-standard-error rule."""

from collections.abc import Mapping

import numpy as np

from termwise.contracts import Floats


def standard_error(by_fold: Floats, repeats: float = 1) -> float:
    """Of the mean of the folds' losses. Repeats use the same rows, so they do not shrink it."""
    return float(by_fold.std(ddof=1) * np.sqrt(repeats / len(by_fold)))


def smallest_within(by_size: Mapping[int, float], limit: float) -> int:
    """The least size whose loss is at or under the limit."""
    return min(size for size, loss in by_size.items() if loss <= limit)
