"""All that a plugin needs from the core."""

from termwise.contracts import expr
from termwise.contracts.arrays import Bools, Floats, Ints
from termwise.contracts.basis import Basis, Kind, Labels, State
from termwise.contracts.criterion import (
    TRAIN,
    UNUSED,
    Context,
    Criterion,
    DesignEffects,
    Fits,
    Folds,
    HeldOutTable,
    LeaveOneOut,
    Splits,
)
from termwise.contracts.data import Chunk, Design, Holdout, Sample, TermPart, weights_of
from termwise.contracts.expr import Expansion, Expr
from termwise.contracts.family import Family, OutOfRange
from termwise.contracts.hooks import CONTRACT_VERSION, hookimpl
from termwise.contracts.offer import Alternatives, Offer, Predictors, Shape
from termwise.contracts.refitting import RefitSolver, independent_columns
from termwise.contracts.search import (
    Cursor,
    LeastSquares,
    Move,
    Moves,
    Outcome,
    Problem,
    Rows,
    Search,
)
from termwise.contracts.solver import Estimates, Measures, Solution, Solver, Steps, Updater
from termwise.contracts.terms import Subset, Term
from termwise.errors import TermwiseError

__all__ = [
    "CONTRACT_VERSION",
    "TRAIN",
    "UNUSED",
    "Alternatives",
    "Basis",
    "Bools",
    "Chunk",
    "Context",
    "Criterion",
    "Cursor",
    "Design",
    "DesignEffects",
    "Estimates",
    "Expansion",
    "Expr",
    "Family",
    "Fits",
    "Floats",
    "Folds",
    "HeldOutTable",
    "Holdout",
    "Ints",
    "Kind",
    "Labels",
    "LeastSquares",
    "LeaveOneOut",
    "Measures",
    "Move",
    "Moves",
    "Offer",
    "OutOfRange",
    "Outcome",
    "Predictors",
    "Problem",
    "RefitSolver",
    "Rows",
    "Sample",
    "Search",
    "Shape",
    "Solution",
    "Solver",
    "Splits",
    "State",
    "Steps",
    "Subset",
    "Term",
    "TermPart",
    "TermwiseError",
    "Updater",
    "expr",
    "hookimpl",
    "independent_columns",
    "weights_of",
]
