"""The criterion that `auto` uses for independent rows."""

import math

import numpy as np
from attrs import field, frozen, validators

from termwise.contracts import Context, Fits, Floats
from termwise_criteria.penalised import EBIC, Rising, log_models


@frozen
class GuardedBIC(Rising):
    """Extended BIC with its penalty times n / (n - df), and allowing for overdispersed counts.

    In a small sample, a useless column gains about n / (n - df) times what BIC expects of it.
    Unlike AICc's correction, this one leaves a score to every model that is not saturated.
    """

    gamma: float = field(default=0.5, validator=[validators.ge(0), validators.le(10)])

    def max_size(self, context: Context) -> int | None:
        return EBIC().max_size(context) if context.n_candidates >= context.n else None

    def score(self, fits: Fits, context: Context) -> Floats:
        df = np.arange(fits.df.max(initial=0) + 1)
        penalty = math.log(context.n) * (df + context.extra_parameters)
        penalty += 2 * self.gamma * log_models(context, len(df))
        # n / 2 columns are enough to separate random labels, so each costs two rows.
        spare = context.n - df * (2 if _is_binary(context) else 1)
        penalty *= context.n / np.maximum(spare, 1)
        return np.asarray(_misfit(fits, context) + penalty[fits.df])


def _is_binary(context: Context) -> bool:
    return context.strata is not None and bool(((context.y == 0) | (context.y == 1)).all())


def _misfit(fits: Fits, context: Context) -> Floats:
    """-2 log L. Counts often vary more than their family says, which would pass for signal.

    So the deviance D in it becomes the least D / φ + n log φ over dispersions φ ≥ 1: the extended
    quasi-likelihood. A response of 0 and 1 cannot be overdispersed.
    """
    if context.extra_parameters or _is_binary(context):
        return -2 * fits.loglik
    dispersion = np.maximum(fits.deviance / context.n, 1)
    excess = context.n * (dispersion - 1 - np.log(dispersion))
    return np.asarray(-2 * fits.loglik - excess)
