"""The only names of built-in plugins that the core knows."""

FAMILY = "gaussian"
SOLVER = "irls"
"""For a family that names none."""
CRITERION = "auto"
SEARCH = "auto"
FACTOR = "factor"
"""The basis for a column of text."""
FOLDS = "cv"
"""What cuts the folds of a study."""
HOLDOUT = "holdout"
"""What sets rows aside for `holdout=`."""

RESERVED = {
    "basis": {
        FACTOR,
        "center",
        "clamp",
        "fourier",
        "log",
        "ns",
        "poly",
        "sqrt",
        "trend",
        "weekday",
    },
    "criterion": {CRITERION, FOLDS, HOLDOUT},
    "search": {SEARCH},
    "family": {FAMILY},
    "solver": {SOLVER, "least_squares"},
    "offer": {"automatic"},
}
"""Names that are used without being asked for. The built-in keeps them against any other claim."""
