"""The built-in searches."""

from termwise.contracts import hookimpl
from termwise_searches.auto import Auto
from termwise_searches.backward import Backward
from termwise_searches.exhaustive import Exhaustive
from termwise_searches.forward import Forward
from termwise_searches.hybrid import Hybrid
from termwise_searches.lasso import Lasso

__all__ = ["Auto", "Backward", "Exhaustive", "Forward", "Hybrid", "Lasso"]

TERMWISE_CONTRACT = 1


@hookimpl
def termwise_searches() -> dict[str, type]:
    return {
        "auto": Auto,
        "backward": Backward,
        "exhaustive": Exhaustive,
        "forward": Forward,
        "hybrid": Hybrid,
        "lasso": Lasso,
    }
