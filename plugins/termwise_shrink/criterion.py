"""The criterion for a shrunk model."""

import numpy as np
from attrs import field, frozen, validators

from termwise.contracts import Context, Criterion, Fits, Floats

LEAST_PRICE = 0.45
"""In units of the residual variance. On a short table, less than this is not worth a term."""
ENTRY = 5.0
"""What any model with a term pays, likewise. A full fit that gains less is mostly noise."""
PER_COLUMN = 0.15
"""What each column after a term's first adds to its price, so that a curve must beat its line."""
MOST_COLUMNS = 10
"""A factor of many levels is no harder to read than the widest curve."""


@frozen
class Shrink(Criterion):
    """The deviance as a share of the full fit's, plus a price for each term."""

    price: float = field(default=0.0014, validator=[validators.ge(0), validators.le(1)])

    def charges(self, context: Context) -> Floats:
        widths = np.minimum([len(term.columns) for term in context.terms], MOST_COLUMNS)
        return max(self.price, LEAST_PRICE / context.n) * (1 + PER_COLUMN * (widths - 1.0))

    def score(self, fits: Fits, context: Context) -> Floats:
        full = (context.dispersion() or context.null_deviance / context.n) * context.n
        entry = ENTRY / context.n * (np.asarray(fits.charge) > 0)
        return np.asarray(fits.deviance / full + fits.charge + entry)

    floor = score
