"""The criterion for a shrunk model."""

import numpy as np
from attrs import field, frozen, validators

from termwise.contracts import Context, Criterion, Fits, Floats

LEAST_PRICE = 0.5
"""In units of the residual variance. On a short table, less than this is not worth a term."""
PER_COLUMN = 0.05
"""What a column costs, as a share of a term's price. So a line beats an equal curve."""


@frozen
class Shrink(Criterion):
    """The deviance as a share of the full fit's, plus a price for each term."""

    price: float = field(default=0.0017, validator=[validators.ge(0), validators.le(1)])

    def charges(self, context: Context) -> Floats:
        return np.full(len(context.terms), self._price(context))

    def score(self, fits: Fits, context: Context) -> Floats:
        full = (context.dispersion() or context.null_deviance / context.n) * context.n
        columns = PER_COLUMN * self._price(context) * (fits.df - context.intercept)
        return np.asarray(fits.deviance / full + columns + fits.charge)

    floor = score

    def _price(self, context: Context) -> float:
        return max(self.price, LEAST_PRICE / context.n)
