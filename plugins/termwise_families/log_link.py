"""What the families with a log link share."""

import numpy as np

from termwise.contracts import Family, Floats, expr


class LogLinked(Family):
    """The mean is exp(eta), so each term multiplies it."""

    def link(self, mean: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(mean)

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def expression(self, eta: expr.Expr) -> expr.Expr:
        return expr.exp(eta)
