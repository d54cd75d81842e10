"""How good predicted probabilities are. A row's response may be a share of its trials."""

from typing import Any

import numpy as np

from termwise.contracts import Family, Floats, Ints
from termwise.inference.residuals import row_losses
from termwise.studies.results import Calibration

BINS = 10


def binary_scores(
    family: Family, y: Floats, eta: Floats, weights: Floats, fold: Ints, levels: Floats
) -> dict[str, Any]:
    """`fold` held each row out, and `levels` has the intercept of each fold's empty model."""
    p = family.mean(eta)
    events, others = weights * y, weights * (1 - y)
    if_event, if_other = (row_losses(family, np.full(len(y), v), eta) / 2 for v in (1.0, 0.0))
    log_loss = events[y > 0] @ if_event[y > 0] + others[y < 1] @ if_other[y < 1]
    return {
        "log_loss": float(log_loss / weights.sum()),
        "brier": float((events @ (1 - p) ** 2 + others @ p**2) / weights.sum()),
        "auc": _held_out_auc(eta - levels[fold], events, others, fold),
        "calibration": calibration(p, y, weights),
    }


def _held_out_auc(centred: Floats, events: Floats, others: Floats, fold: Ints) -> float:
    """Rows are compared within their fold, where every fold has both classes.

    A fold with many events leaves few to train on, so its predictions are all lower, and pooling
    would rank it wrongly. Where folds must be pooled, each is first centred on its empty model.
    """
    pairs = np.bincount(fold, events) * np.bincount(fold, others)
    if not pairs.all():
        return auc(np.round(centred, 9), events, others)
    each = [auc(*(v[fold == k] for v in (centred, events, others))) for k in range(len(pairs))]
    return float(np.average(each, weights=pairs))


def auc(p: Floats, events: Floats, others: Floats) -> float:
    """The chance that an event is ranked above a non-event, with a tie counted as half."""
    rank = np.unique(p, return_inverse=True)[1]
    tied = np.bincount(rank, others)
    pairs = events.sum() * others.sum()
    return float(events @ (np.cumsum(tied) - tied / 2)[rank] / pairs) if pairs else np.nan


def calibration(p: Floats, y: Floats, weights: Floats) -> Calibration:
    """Bins of about equal numbers of rows. Equal predictions share a bin."""
    bins = np.searchsorted(np.sort(p), p) * BINS // len(p)
    bins = np.unique(bins, return_inverse=True)[1]
    count, predicted, observed = (np.bincount(bins, weights * v) for v in (1, p, y))
    return Calibration(predicted / count, observed / count, count.astype(float))
