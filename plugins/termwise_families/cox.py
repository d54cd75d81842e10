"""Times to an event, some of which are censored."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from attrs import field, frozen, validators

from termwise.contracts import Basis, Floats, State, TermwiseError
from termwise_families.log_link import LogLinked


@frozen
class Surv(Basis):
    """`Surv(time, event)`, the response of `cox`: the time, with a minus sign if it is censored."""

    most_variables = 2
    censored = True

    def columns(self, x: Any, state: State) -> Floats:
        if x.ndim != 2:
            raise TermwiseError("it needs a column of times and a column of events.")
        return np.asarray(np.copysign(x[:, :1], x[:, 1:] - 0.5))

    def names(self, variables: Sequence[str], state: State) -> list[str]:
        return [f"Surv({', '.join(variables)})"]


@frozen
class Cox(LogLinked):
    """Proportional hazards: exp(eta) multiplies a baseline hazard of any shape."""

    strata: str | None = field(
        default=None, validator=validators.optional(validators.instance_of(str))
    )
    """A column whose levels each have a baseline hazard of their own."""

    censored = True
    solver = "cox"
    statistic = "relative_hazard"

    @property
    def strata_column(self) -> str | None:
        return self.strata

    def link(self, mean: Floats) -> Floats:
        """A censored time is negative. Any level suits the baseline hazard, so it gets 0."""
        return np.log(np.where(mean > 0, mean, 1))

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        _refuse()

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        _refuse()

    def loglik(self, deviance: Floats, y: Floats, weights: Floats, trials: Floats) -> Floats:
        _refuse()

    def check(self, y: Floats, weights: Floats) -> None:
        if np.signbit(y).all():
            raise TermwiseError(
                "no row that is used has an event, so there is nothing to fit. The event is 1 or "
                "True where it happened, and 0 or False where the time is censored."
            )


def _refuse() -> NoReturn:
    raise TermwiseError(
        "This needs a loss for each row alone, and a Cox model compares rows with one another. "
        "Use assess for its concordance and calibration."
    )
