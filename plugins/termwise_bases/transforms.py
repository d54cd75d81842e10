"""Bases of one column: a function of x."""

from collections.abc import Sequence

import numpy as np
from attrs import field, frozen

from termwise.contracts import Basis, Floats, State, TermwiseError
from termwise.contracts.expr import Expansion, Expr, clamp, exp, log, sqrt
from termwise_bases.options import check_number


@frozen
class Log(Basis):
    """`log(x)`, natural unless a `base` is given. `log(x, shift=1)` is log(x + 1)."""

    base: float | None = None
    shift: float = field(default=0, kw_only=True)

    def __attrs_post_init__(self) -> None:
        check_number("shift", self.shift)
        if self.base is not None:
            check_number("base", self.base)
            if self.base <= 0 or self.base == 1:
                raise TermwiseError(f"base must be positive and not 1, not {self.base!r}.")

    def columns(self, x: Floats, state: State) -> Floats:
        if (x + self.shift <= 0).any():
            raise TermwiseError(
                f"it needs values above {0 - self.shift:g}, and one is {x.min():g}."
                " Leave out such rows, or move the values up, as in log(x, shift=1)."
            )
        return np.log(x + self.shift)[:, None] / (np.log(float(self.base)) if self.base else 1.0)

    def expressions(self, x: Expr, state: State) -> Expansion:
        natural = log(x + self.shift)
        return Expansion(
            [natural / log(self.base) if self.base else natural], domain=x > -self.shift
        )


@frozen
class Sqrt(Basis):
    """`sqrt(x)`."""

    def columns(self, x: Floats, state: State) -> Floats:
        if (x < 0).any():
            raise TermwiseError(
                f"it needs values of 0 or more, and one is {x.min():g}."
                " Leave out such rows, or choose another shape."
            )
        return np.sqrt(x)[:, None]

    def expressions(self, x: Expr, state: State) -> Expansion:
        return Expansion([sqrt(x)], domain=x >= 0)


@frozen
class Exp(Basis):
    """`exp(x, rate)` is exp(rate * x)."""

    rate: float = 1

    def __attrs_post_init__(self) -> None:
        check_number("rate", self.rate)

    def learn(self, x: Floats, *, constant_in_model: bool) -> State:
        self._check(float((self.rate * x).max()), least=-300)
        return {}

    def columns(self, x: Floats, state: State) -> Floats:
        self._check(float((self.rate * x).max(initial=0)), least=0)
        return np.exp(self.rate * x)[:, None]

    def expressions(self, x: Expr, state: State) -> list[Expr]:
        return [exp(self.rate * x)]

    def _check(self, exponent: float, least: float) -> None:
        """Least squares must be able to square the column, and exp(355) squared overflows."""
        if not least <= exponent <= 300:
            raise TermwiseError(
                f"exp({exponent:g}) is out of range. Choose a rate nearer 0, or centre the"
                " variable, as in exp(center(x), rate)."
            )


@frozen
class Center(Basis):
    """`center(x)` is x less its training mean, with or without an intercept."""

    def learn(self, x: Floats, *, constant_in_model: bool) -> State:
        # Measured from the least value, the mean of a constant is exactly that constant.
        return {"mean": float(x.min() + (x - x.min()).mean())}

    def columns(self, x: Floats, state: State) -> Floats:
        return (x - float(state["mean"]))[:, None]

    def expressions(self, x: Expr, state: State) -> list[Expr]:
        return [x - float(state["mean"])]


@frozen
class Clamp(Basis):
    """`clamp(x)` is x, held to its training range. Its coefficient is named for x."""

    def learn(self, x: Floats, *, constant_in_model: bool) -> State:
        return {"low": float(x.min()), "high": float(x.max())}

    def columns(self, x: Floats, state: State) -> Floats:
        return np.clip(x, float(state["low"]), float(state["high"]))[:, None]

    def names(self, variables: Sequence[str], state: State) -> Sequence[str]:
        return variables

    def expressions(self, x: Expr, state: State) -> list[Expr]:
        return [clamp(x, float(state["low"]), float(state["high"]))]
