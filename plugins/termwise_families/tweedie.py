"""Amounts with exact zeros, such as pure premiums."""

import numpy as np
from attrs import field, frozen, validators

from termwise.contracts import Floats, OutOfRange
from termwise_families.quasi import Quasi


@frozen
class Tweedie(Quasi):
    """A Poisson number of Gamma amounts. Its variance is in proportion to mean ** power."""

    power: float = field(
        default=1.5, converter=float, validator=[validators.gt(1), validators.lt(2)]
    )

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        # In terms of u = log(mean / y), the parts do not cancel when the mean is near y.
        up, down, seen = 2 - self.power, 1 - self.power, y > 0
        size = np.where(seen, y, 1)
        u = eta - np.log(size)
        positive = size**up * (np.expm1(up * u) / up - np.expm1(down * u) / down)
        return np.asarray(2 * np.where(seen, positive, np.exp(up * u) / up))

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        up, down = 2 - self.power, 1 - self.power
        observed = y * np.exp(np.minimum(down * eta, 700))  # 0 at y = 0, however small the mean
        expected = np.exp(up * eta)
        return observed - expected, up * expected - down * observed

    def reported_loglik(self, y: Floats, eta: Floats, weights: Floats, dispersion: float) -> float:
        """The exact density, with each row's dispersion divided by its weight."""
        from scipy.special import log_wright_bessel

        spread, seen = dispersion / weights, y > 0
        claims = np.exp((2 - self.power) * eta) / ((2 - self.power) * spread)
        shape = (2 - self.power) / (self.power - 1)
        scaled = (y * np.exp((1 - self.power) * eta) / ((self.power - 1) * spread))[seen]
        # The sum over k ≥ 1 claims of z^k / (k! Γ(k shape)) is Wright's function of z.
        series = log_wright_bessel(shape, 0.0, claims[seen] * scaled**shape)
        total = float((series - scaled - np.log(y[seen])).sum() - claims.sum())
        return total if np.isfinite(total) else np.nan

    def check(self, y: Floats, weights: Floats) -> None:
        if (y < 0).any():
            raise OutOfRange(
                y < 0,
                "tweedie needs numbers of zero or more. Leave out the negative ones, or give "
                "family=\"gaussian(link='log')\".",
            )
