"""The built-in bases."""

from termwise.contracts import Basis, hookimpl
from termwise_bases.categories import Factor, Month, Weekday
from termwise_bases.fourier import Fourier
from termwise_bases.hinge import Hinge
from termwise_bases.piecewise import Piecewise
from termwise_bases.poly import Poly
from termwise_bases.smooth import Smooth
from termwise_bases.splines import BSpline, NaturalSpline
from termwise_bases.transforms import Center, Clamp, Exp, Log, Sqrt
from termwise_bases.trend import Trend

__all__ = [
    "BSpline",
    "Center",
    "Clamp",
    "Exp",
    "Factor",
    "Fourier",
    "Hinge",
    "Log",
    "Month",
    "NaturalSpline",
    "Piecewise",
    "Poly",
    "Smooth",
    "Sqrt",
    "Trend",
    "Weekday",
]

TERMWISE_CONTRACT = 1


@hookimpl
def termwise_bases() -> dict[str, type[Basis]]:
    return {
        "bs": BSpline,
        "center": Center,
        "clamp": Clamp,
        "exp": Exp,
        "factor": Factor,
        "fourier": Fourier,
        "hinge": Hinge,
        "log": Log,
        "month": Month,
        "ns": NaturalSpline,
        "piecewise": Piecewise,
        "poly": Poly,
        "smooth": Smooth,
        "sqrt": Sqrt,
        "trend": Trend,
        "weekday": Weekday,
    }
