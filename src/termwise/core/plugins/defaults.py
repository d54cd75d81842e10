"""The only names of built-in plugins that the core knows."""

FAMILY = "gaussian"
SOLVER = "irls"
"""For a family that names none."""
SHRINK = "shrink"
"""The solver for `shrink=`, and the criterion that then takes the place of the default."""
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
        "hinge",
        "smooth",
        "sqrt",
        "trend",
        "weekday",
    },
    "criterion": {CRITERION, FOLDS, HOLDOUT, SHRINK},
    "search": {SEARCH},
    "family": {FAMILY},
    "solver": {SOLVER, SHRINK, "least_squares"},
    "offer": {"automatic"},
}
"""Names that are used without being asked for. The built-in keeps them against any other claim."""
