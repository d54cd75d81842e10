"""What `weights=` mean."""

import numpy as np

from termwise.contracts import Family, Floats
from termwise.core.design.sample import Meaning
from termwise.core.options import Weighting
from termwise.errors import TermwiseError, warn

_WHICH = (
    'Say weighting="frequency" if a weight of 3 stands for three such cases, or '
    'weighting="sampling" for survey or class weights, whose scale means nothing.'
)


def meaning_of(
    weights: Floats, y: Floats, given: Weighting, family: Family, searching: bool
) -> Meaning:
    """What the caller said or, for "auto", what the weights and the response suggest."""
    known = ~np.isnan(weights) & ~np.isnan(y) & (weights > 0)
    weights, y = weights[known], y[known]
    if given == "frequency" and not _whole(weights):
        raise TermwiseError(
            'With weighting="frequency", each weight counts cases and must be a whole number. '
            'For other weights, say weighting="sampling" or weighting="precision".'
        )
    if given != "auto":
        return given
    if family.extra_parameters:
        return "precision"
    if not family.trials_column and not _whole(y) and _whole(y * weights):
        return "exposure"
    if not _whole(weights):
        return "sampling"
    if family.binary and not family.trials_column and len(weights) and np.ptp(weights):
        doubt = "The weights are whole numbers, so they may be counts or survey weights."
        if searching:
            raise TermwiseError(f"{doubt} The choice of terms depends on which. {_WHICH}")
        warn(f"{doubt} The standard errors take them for counts, as R does. {_WHICH}")
    return "sampling" if searching else "exposure"


def _whole(values: Floats) -> bool:
    return bool((np.abs(values - np.round(values)) <= 1e-7 * np.abs(values)).all())
