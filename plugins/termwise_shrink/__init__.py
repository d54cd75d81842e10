"""`shrink=`: fit all that is offered under learned penalties, then keep the terms that matter.

    components   each term's columns as lines, curves and products, which are shrunk separately
    posterior    the full fit: the mean under a horseshoe prior, by the sampler in `kernels`
    solver       a smaller model is the nearest to the full fit that its terms allow
    criterion    what a term must buy to be kept

docs/shrinkage.md has the method.
"""

from termwise.contracts import hookimpl
from termwise_shrink.criterion import Shrink
from termwise_shrink.solver import ShrinkSolver

__all__ = ["Shrink", "ShrinkSolver"]

TERMWISE_CONTRACT = 1


@hookimpl
def termwise_solvers() -> dict[str, type]:
    return {"shrink": ShrinkSolver}


@hookimpl
def termwise_criteria() -> dict[str, type]:
    return {"shrink": Shrink}
