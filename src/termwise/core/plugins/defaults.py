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
    "solver": {SOLVER, SHRINK, "least_squares", "profile"},
    "offer": {"automatic"},
}
"""Names that are used without being asked for. The built-in keeps them against any other claim."""

YIELDING = {"family": {"cox", "gamma", "negative_binomial", "quasipoisson", "tweedie"}}
"""Names that a user's own plugin may well have. The built-in gives them up to any other claim."""

_CLASSES = 'termwise has no family for more than two classes. For one of them, use "binomial".'
_ORDERED = 'termwise has no family for ordered classes. For one cut between them, use "binomial".'
LACKING = {
    "family": {
        **dict.fromkeys(("multinomial", "multinom", "categorical", "softmax"), _CLASSES),
        **dict.fromkeys(("ordinal", "ordered", "polr", "cumulative"), _ORDERED),
    },
    "basis": {"strata": "for a Cox model's strata, give family=\"cox(strata='column')\"."},
}
"""Names that are no misspellings, with what to say of each unless a plugin provides it."""
