"""The built-in response families."""

from termwise.contracts import hookimpl
from termwise_families.binomial import Binomial
from termwise_families.cox import Cox, Surv
from termwise_families.gamma import Gamma
from termwise_families.negative_binomial import NegativeBinomial
from termwise_families.poisson import Poisson, QuasiPoisson
from termwise_families.tweedie import Tweedie

__all__ = ["Binomial", "Cox", "Gamma", "NegativeBinomial", "Poisson", "QuasiPoisson", "Tweedie"]

TERMWISE_CONTRACT = 1


@hookimpl
def termwise_bases() -> dict[str, type]:
    return {"Surv": Surv}


@hookimpl
def termwise_families() -> dict[str, type]:
    return {
        "binomial": Binomial,
        "cox": Cox,
        "gamma": Gamma,
        "negative_binomial": NegativeBinomial,
        "poisson": Poisson,
        "quasipoisson": QuasiPoisson,
        "tweedie": Tweedie,
    }
