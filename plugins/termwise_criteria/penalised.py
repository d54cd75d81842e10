"""Criteria that charge the training fit for its degrees of freedom."""

import math

import numpy as np
from attrs import field, frozen, validators

from termwise.contracts import Context, Criterion, Fits, Floats, TermwiseError


class Rising(Criterion):
    """At any df, the score never falls as the fit worsens, so it is its own floor."""

    def floor(self, fits: Fits, context: Context) -> Floats:
        return self.score(fits, context)


class Information(Rising):
    """The score is -2 log L plus a penalty."""

    def is_information(self, context: Context) -> bool:
        return True


class LeastSquaresOnly(Rising):
    def prepare(self, context: Context) -> Criterion:
        if not context.squared_error:
            raise TermwiseError(
                f"{type(self).__name__} is a criterion for least squares, and the family is "
                f"{context.family}. Use aic, bic or cv."
            )
        return self


def parameters(fits: Fits, context: Context) -> Floats:
    """K, which counts the Gaussian's σ, as R does."""
    return fits.edf + context.extra_parameters


def inflation(fits: Fits, context: Context) -> Floats:
    """n / (n - K - 1), by which a small sample raises the penalty."""
    spare = context.n - parameters(fits, context) - 1
    return np.where(spare > 0, context.n / np.maximum(spare, 1), np.inf)


def log_models(context: Context, count: int) -> Floats:
    """log C(p, size) for each df below `count`, held level past its peak so that more columns
    never cost less.
    """
    size = np.arange(count) - context.intercept
    ratios = (context.n_candidates - size + 1) / np.maximum(size, 1)
    return np.cumsum(np.log(np.maximum(ratios, 1)) * (size > 0))


def size_cap(n: int) -> int:
    """Among many candidates, noise alone fits well enough to win past about n / log n columns."""
    return max(int(n / math.log(max(n, 3))), 1)


@frozen
class AIC(Information):
    """Akaike's criterion: -2 log L + 2K."""

    def score(self, fits: Fits, context: Context) -> Floats:
        return -2 * fits.loglik + 2 * parameters(fits, context)


@frozen
class AICc(Information):
    """AIC for small samples: -2 log L + 2K n / (n - K - 1)."""

    def score(self, fits: Fits, context: Context) -> Floats:
        return -2 * fits.loglik + 2 * parameters(fits, context) * inflation(fits, context)


@frozen
class BIC(Information):
    """Schwarz's criterion: -2 log L + K log n."""

    def score(self, fits: Fits, context: Context) -> Floats:
        return -2 * fits.loglik + math.log(context.n) * parameters(fits, context)


@frozen
class BICc(Information):
    """BIC for small samples: -2 log L + K log(n) n / (n - K - 1)."""

    def score(self, fits: Fits, context: Context) -> Floats:
        penalty = math.log(context.n) * parameters(fits, context) * inflation(fits, context)
        return -2 * fits.loglik + penalty


@frozen
class EBIC(Information):
    """Extended BIC, for many candidates: BIC + 2γ log C(p, size)."""

    gamma: float = field(default=1.0, validator=[validators.ge(0), validators.le(10)])
    small_sample: bool = False

    def max_size(self, context: Context) -> int | None:
        return size_cap(context.n) if 2 * context.n_candidates > context.n else None

    def score(self, fits: Fits, context: Context) -> Floats:
        base = BICc() if self.small_sample else BIC()
        extra = 2 * self.gamma * log_models(context, fits.df.max(initial=0) + 1)
        return base.score(fits, context) + extra[fits.df]


@frozen
class RMSE(LeastSquaresOnly):
    """The training error. It never rises with more terms, so use it with a limit on size."""

    def score(self, fits: Fits, context: Context) -> Floats:
        return np.sqrt(fits.deviance / context.total_weight)


@frozen
class AdjR2(LeastSquaresOnly):
    """One minus adjusted R², so that lower wins."""

    def score(self, fits: Fits, context: Context) -> Floats:
        spread = context.null_deviance / max(context.n - context.intercept, 1)
        return fits.deviance / (context.n - fits.edf) / spread


@frozen
class GCV(LeastSquaresOnly):
    """Generalised cross-validation: the training MSE over (1 - df / n)²."""

    def score(self, fits: Fits, context: Context) -> Floats:
        return fits.deviance / context.total_weight / (1 - fits.edf / context.n) ** 2


@frozen
class Cp(LeastSquaresOnly):
    """Mallows' Cp: RSS / s² - n + 2 df, with s² from the fit to every column unless given."""

    dispersion: float | None = field(default=None, validator=validators.optional(validators.gt(0)))

    def score(self, fits: Fits, context: Context) -> Floats:
        dispersion = self.dispersion or context.dispersion()
        if dispersion is None:
            raise TermwiseError(
                "cp needs the error variance, and the fit to every column leaves no degrees of "
                "freedom to estimate it. Give cp(dispersion=...), or use ebic or cv."
            )
        return fits.deviance / dispersion - context.n + 2 * fits.edf
