"""Gaussian radial basis functions."""

import numpy as np
from attrs import field, frozen
from attrs.validators import ge, gt, instance_of, le

from termwise.contracts import (
    Basis,
    Expr,
    Floats,
    Offer,
    Predictors,
    Shape,
    State,
    TermwiseError,
    expr,
    hookimpl,
)

TERMWISE_CONTRACT = 1


@frozen
class Radial(Basis):
    """`rbf(x, bumps, width=1)`: a Gaussian bump at the middle of each equal part of the range."""

    bumps: int = field(validator=[instance_of(int), ge(1), le(200)])
    width: float = field(default=1.0, validator=[gt(0), le(100)])
    """Each bump's standard deviation, in parts."""

    def learn(self, x: Floats, *, constant_in_model: bool) -> State:
        part = float(np.ptp(x)) / self.bumps
        if part == 0:
            raise TermwiseError("it needs at least two different values.")
        centres = x.min() + part * (np.arange(self.bumps) + 0.5)
        return {"centres": centres.tolist(), "sd": self.width * part}

    def columns(self, x: Floats, state: State) -> Floats:
        z: Floats = (x[:, None] - state["centres"]) / state["sd"]
        return np.exp(-0.5 * z**2)

    def expressions(self, x: Expr, state: State) -> list[Expr]:
        return [expr.exp(-0.5 * ((x - centre) / state["sd"]) ** 2) for centre in state["centres"]]


class RadialCurves(Offer):
    """Puts three and six bumps among the shapes that `curves=True` offers."""

    def shapes(self, name: str, predictors: Predictors) -> list[Shape]:
        values = predictors.labels(name).levels
        return [Shape(name, "rbf", (bumps,)) for bumps in (3, 6) if len(values) > 3 * bumps]


@hookimpl
def termwise_offers() -> dict[str, type[Offer]]:
    return {"radial": RadialCurves}


@hookimpl
def termwise_bases() -> dict[str, type[Basis]]:
    return {"rbf": Radial}
