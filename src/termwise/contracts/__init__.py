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
from termwise.contracts.expr import Expansion, Expr
from termwise.contracts.family import Family
from termwise.contracts.search import (
    Cursor,
    LeastSquares,
    Move,
    Moves,
    Outcome,
    Problem,
    Rows,
    Search,
    Subset,
    Term,
)
from termwise.errors import TermwiseError
from termwise.hookspecs import CONTRACT_VERSION, hookimpl

__all__ = [
    "CONTRACT_VERSION",
    "TRAIN",
    "UNUSED",
    "Basis",
    "Bools",
    "Context",
    "Criterion",
    "Cursor",
    "DesignEffects",
    "Expansion",
    "Expr",
    "Family",
    "Fits",
    "Floats",
    "Folds",
    "HeldOutTable",
    "Ints",
    "Kind",
    "Labels",
    "LeastSquares",
    "LeaveOneOut",
    "Move",
    "Moves",
    "Outcome",
    "Problem",
    "Rows",
    "Search",
    "Splits",
    "State",
    "Subset",
    "Term",
    "TermwiseError",
    "expr",
    "hookimpl",
]
