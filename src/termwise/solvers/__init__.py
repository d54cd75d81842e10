"""The built-in solvers, and the Gaussian family. They are plugins, found by entry point.

A plugin may build on them, by subclassing or by composition.
"""

from termwise.contracts import hookimpl
from termwise.solvers.cox.solver import CoxSolver
from termwise.solvers.gaussian import Gaussian
from termwise.solvers.glm.profile import ProfileSolver
from termwise.solvers.glm.solver import IrlsSolver
from termwise.solvers.least_squares.solver import LeastSquaresSolver
from termwise.solvers.least_squares.wide_solver import WideSolver

__all__ = ["Gaussian", "IrlsSolver", "LeastSquaresSolver"]

TERMWISE_CONTRACT = 1


@hookimpl
def termwise_solvers() -> dict[str, type]:
    return {
        "irls": IrlsSolver,
        "least_squares": WideSolver,
        "profile": ProfileSolver,
        "cox": CoxSolver,
    }


@hookimpl
def termwise_families() -> dict[str, type]:
    return {"gaussian": Gaussian}
