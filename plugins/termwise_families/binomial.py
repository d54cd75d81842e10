"""A yes or a no, or successes out of trials."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import field, frozen, validators

from termwise.contracts import Family, Floats, OutOfRange, TermwiseError, expr
from termwise_families.links import LINKS


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


@frozen
class Binomial(Family):
    """The probability of an event, by the logit, probit or cloglog link."""

    link_name: str = field(default="logit", alias="link", validator=validators.in_(tuple(LINKS)))
    event: str | float | None = field(default=None, converter=_plain)
    """Which of two labels is the event. It is the later one unless given."""
    trials: str | None = field(
        default=None, validator=validators.optional(validators.instance_of(str))
    )
    """The column of trials, if the response counts successes."""

    def __attrs_post_init__(self) -> None:
        if self.event is not None and self.trials is not None:
            raise TermwiseError("event= is for labels and trials= for counts, so give one")

    def link(self, mean: Floats) -> Floats:
        return LINKS[self.link_name].quantile(mean)

    def mean(self, eta: Floats) -> Floats:
        return LINKS[self.link_name].mean(eta)

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        return 2 * (LINKS[self.link_name].loss(y, eta) - _entropy(y))

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return LINKS[self.link_name].derivatives(y, eta)

    def loglik(self, deviance: Floats, y: Floats, weights: Floats, trials: Floats) -> Floats:
        if not np.any(_entropy(y)):
            return -deviance / 2
        from scipy.special import gammaln

        m = trials if self.trials else weights  # as in R, a proportion's weight is its trials
        ways = gammaln(m + 1) - gammaln(m * y + 1) - gammaln(m * (1 - y) + 1)
        return float(weights @ (ways / m - _entropy(y))) - deviance / 2

    def check(self, y: Floats, weights: Floats) -> None:
        successes = y * weights
        fraction = np.abs(successes - np.round(successes)) > 1e-7 * weights
        odd = (y < 0) | (y > 1) | ((y > 0) & (y < 1) & fraction & (self.trials is None))
        if odd.any():
            raise OutOfRange(
                odd,
                "binomial needs 0 and 1, or two labels. For two other numbers, give "
                'binomial(event=...); for counts of successes, binomial(trials="column").',
            )

    def expression(self, eta: expr.Expr) -> expr.Expr:
        return LINKS[self.link_name].expression(eta)

    @property
    def binary(self) -> bool:
        return True

    def classes(self, levels: Sequence[str], numeric: bool) -> tuple[str, str] | None:
        if self.trials or (numeric and self.event is None):
            return None
        shown = ", ".join(map(repr, levels[:5])) + ", ..." * (len(levels) > 5)
        if len(levels) != 2:
            lacking = " termwise has no ordinal or multinomial family." if len(levels) > 2 else ""
            raise TermwiseError(
                f"binomial needs two labels, and there are {len(levels)}: {shown}.{lacking}"
            )
        first, second = levels
        if self.event is None or self._is_event(second, numeric):
            return first, second
        if self._is_event(first, numeric):
            return second, first
        raise TermwiseError(f"event={self.event!r} is not one of the labels {shown}.")

    def _is_event(self, level: str, numeric: bool) -> bool:
        if numeric and not isinstance(self.event, str):
            return float(level) == self.event
        return level == str(self.event)

    @property
    def trials_column(self) -> str | None:
        return self.trials


def _entropy(y: Floats) -> Floats | float:
    """The loss of the mean y itself: 0 for a yes or a no."""
    between = (y > 0) & (y < 1)
    if not between.any():
        return 0.0
    p = np.where(between, y, 0.5)
    return np.asarray(between * (-p * np.log(p) - (1 - p) * np.log1p(-p)))
