"""The links of the binomial. Each is a distribution function F."""

import math

import numpy as np

from termwise.contracts import Floats, expr


class Logit:
    def quantile(self, mean: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(mean) - np.log1p(-mean))

    def mean(self, eta: Floats) -> Floats:
        return 1 / (1 + _odds_against(eta))

    def loss(self, y: Floats, eta: Floats) -> Floats:
        """-y log F(eta) - (1 - y) log F(-eta), with no exponential that could overflow."""
        out: Floats = np.log1p(np.exp(-np.abs(eta)))
        out += np.maximum(eta, 0) - y * eta
        return out

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        against = _odds_against(eta)
        mean = 1 / (1 + against)
        against *= mean  # 1 - mean, with all its digits
        return y - mean, against * mean

    def expression(self, eta: expr.Expr) -> expr.Expr:
        return expr.logistic(eta)


class Probit:
    def quantile(self, mean: Floats) -> Floats:
        from scipy.special import ndtri

        return np.asarray(ndtri(mean))

    def mean(self, eta: Floats) -> Floats:
        from scipy.special import ndtr

        return np.asarray(ndtr(eta))

    def loss(self, y: Floats, eta: Floats) -> Floats:
        from scipy.special import log_ndtr

        if _yes_or_no(y):
            return np.asarray(-log_ndtr((2 * y - 1) * eta))
        return np.asarray(-y * log_ndtr(eta) - (1 - y) * log_ndtr(-eta))

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        if _yes_or_no(y):
            sign = 2 * y - 1
            score, curvature = _of_log_normal(sign * eta)
            return sign * score, curvature
        (up, bend_up), (down, bend_down) = _of_log_normal(eta), _of_log_normal(-eta)
        return y * up - (1 - y) * down, y * bend_up + (1 - y) * bend_down

    def expression(self, eta: expr.Expr) -> expr.Expr:
        return expr.normal_cdf(eta)


class Cloglog:
    """F = 1 - exp(-t), the chance of at least one event when t = exp(eta) are expected."""

    def quantile(self, mean: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(-np.log1p(-mean)))

    def mean(self, eta: Floats) -> Floats:
        return -np.expm1(-_expected(eta))

    def loss(self, y: Floats, eta: Floats) -> Floats:
        return np.asarray((1 - y) * _expected(eta) - y * np.log(self.mean(eta)))

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        t = _expected(eta)
        slope = t * np.exp(-t) / -np.expm1(-t)  # of log F
        bend = np.where(t < 1e-8, t / 2, slope * (slope + t - 1))
        return y * slope - (1 - y) * t, y * bend + (1 - y) * t

    def expression(self, eta: expr.Expr) -> expr.Expr:
        return 1 - expr.exp(-expr.exp(eta))


LINKS: dict[str, Logit | Probit | Cloglog] = {
    "logit": Logit(),
    "probit": Probit(),
    "cloglog": Cloglog(),
}
_LARGEST_EXPONENT = 700.0


def _odds_against(eta: Floats) -> Floats:
    return np.exp(-np.maximum(eta, -_LARGEST_EXPONENT))


def _expected(eta: Floats) -> Floats:
    return np.exp(np.clip(eta, -_LARGEST_EXPONENT, _LARGEST_EXPONENT))


def _yes_or_no(y: Floats) -> bool:
    return not (y * (1 - y)).any()


def _of_log_normal(eta: Floats) -> tuple[Floats, Floats]:
    """The slope of log Φ, and minus its second derivative."""
    from scipy.special import erfcx

    slope = math.sqrt(2 / math.pi) / erfcx(-eta / math.sqrt(2))
    return slope, np.clip(slope * (slope + eta), 0, 1)
