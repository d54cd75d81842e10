"""Prediction intervals from held-out losses, with no assumption of normal errors."""

import math
from typing import Any

import numpy as np

from termwise.contracts import Floats
from termwise.errors import TermwiseError, check_share
from termwise.fitted_model import Fitted
from termwise.inference.classical import Interval
from termwise.inference.residuals import row_losses


def interval(
    fitted: Fitted, eta: Floats, losses: Floats, level: float, rows: Any, weights: Any
) -> Interval:
    """The responses whose weighted loss is within the `level` quantile of the sorted `losses`."""
    if fitted.family.binary:
        raise TermwiseError("A yes or no has no prediction interval. See the calibration instead.")
    if fitted.family.censored:
        raise TermwiseError("A Cox model has no prediction interval. See Model.survival instead.")
    check_share("level", level, 0.95)
    # A new loss is as likely to fall in any of the m + 1 gaps between m others.
    rank = math.ceil((len(losses) + 1) * level - 1e-9)
    if rank > len(losses):
        raise TermwiseError(
            f"An interval at level {level:g} needs {math.ceil(level / (1 - level) - 1e-9)} "
            f"held-out rows, and there are {len(losses)}. Lower the level."
        )
    with np.errstate(divide="ignore"):
        most = losses[rank - 1] / fitted.noise_weights(rows, weights, len(eta))
    fit, family = fitted.mean(eta), fitted.family
    if family.squared_error:
        return Interval(fit, fit - np.sqrt(most), fit + np.sqrt(most))

    def edge(step: Floats) -> Floats:
        """The deviance rises away from the mean: stride out while within, then halve the stride."""
        y, outward = fit, np.ones(len(fit), dtype=bool)
        for _ in range(128):
            with np.errstate(all="ignore"):
                possible = ~np.isnan(family.link(y + step))
            within = possible & (row_losses(family, y + step, eta) <= most)
            y, outward = np.where(within, y + step, y), outward & within
            step = step * np.where(outward, 2, 0.5)
        return y

    stride = np.where(fit == 0, 1, np.abs(fit))
    return Interval(fit, edge(-stride), edge(stride))
