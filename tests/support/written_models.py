"""Models of every basis, shared by the tests of the equation, the exports and saving."""

from functools import cache

import numpy as np
import pandas as pd

import termwise as tw


def rows(n=120, seed=0):
    rng = np.random.default_rng(seed)
    x, z, u = rng.uniform(1, 9, n), rng.normal(size=n), rng.uniform(-1, 1, n)
    g = np.resize(["a", "b", "B", "c"], n)
    y = 3 + np.sin(x) + z * (g == "b") + u**3 + 0.1 * rng.normal(size=n)
    seconds = rng.integers(0, 900 * 86400, n)
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "g": g,
            "k": rng.choice([4, 6, 8], n),
            "flag": rng.random(n) < 0.5,
            "t": 1.7e9 + 86400 * u,
            "skewed": np.exp(3 * z),
            "day": np.datetime64("2020-01-01", "s") + seconds.astype("timedelta64[s]"),
            "wave": np.resize(np.array(["2021-03-01", "2021-09-01"], "datetime64[s]"), n),
            "gappy": np.where(np.arange(n) % 5, x + z**2, np.nan),
            "huge": np.where(np.arange(n) % 5, 1e13 * z, np.nan),
            "kind": [None if i % 7 == 0 else "pq"[i % 2] for i in range(n)],
            "y": np.abs(y) + 0.1,
            "visits": rng.poisson(x),
            "tries": 30,
            "ill": np.where(rng.random(n) < x / 10, "yes", "no"),
        }
    )


BASES = {
    "poly": "y ~ poly(x, 3)",
    "ns": "y ~ ns(x, 4)",
    "bs": "y ~ bs(x, 5, degree=2)",
    "piecewise": "y ~ piecewise(x, 3, degree=2)",
    "fourier": "y ~ fourier(x, 2, 6.5)",
    "factor": 'y ~ factor(g, reference="b") + factor(k)',
    "log": "y ~ log(x) + log(z, 10, shift=9)",
    "sqrt": "y ~ sqrt(x)",
    "exp": "y ~ exp(x, -0.5)",
    "center": "y ~ center(x):center(z)",
    "month": "y ~ month(day)",
    "weekday": "y ~ weekday(day)",
}
MODELS = {
    **{name: (formula, {}) for name, formula in BASES.items()},
    "empty": ("y ~ 1", {}),
    "aliased": ("y ~ x + center(x) + tries + flag", {}),
    "no intercept": ("y ~ 0 + g + poly(x, 3) + poly(z, 2):k", {}),
    "large offset": ("y ~ poly(t, 3)", {}),
    "large line": ("y ~ t + ns(t, 3):z", {}),
    "high degree": ("y ~ poly(x, 20)", {}),
    "several": ("y ~ poly(x, z, 3)", {}),
    "several through zero": ("y ~ 0 + poly(x, t, 2)", {}),
    "crowded ns": ("y ~ ns(skewed, 8)", {}),
    "crowded bs": ("y ~ bs(skewed, 7)", {}),
    "high bs": ("y ~ bs(x, 16, degree=16)", {}),
    "products": ("y ~ ns(x, 2) * poly(z, 2) + g * x", {}),
    "steps": ('y ~ piecewise(k, breaks=[6], closed="left") + piecewise(z, 1, 1)', {}),
    "nested": ("log(y) ~ ns(log(x), 3, clamp=True) + center(z, clamp=True) + sqrt(exp(z))", {}),
    "offset": ("y ~ x + offset(log(k))", {"weights": "x"}),
    "dates": ('y ~ day + fourier(day, 1, "year") + fourier(day, 1, "day") + factor(wave)', {}),
    "marked": ("y ~ poly(log(gappy), 2) + gappy:z + kind", {"missing": "indicator"}),
    "marked and huge": ("y ~ ns(x, 3):huge", {"missing": "indicator"}),
    "logistic": ("ill ~ poly(x, 2) + g", {"family": 'binomial(event="no")'}),
    "trials": ("visits ~ x", {"family": 'binomial(trials="tries")'}),
    "poisson": ("visits ~ z + offset(log(x))", {"family": "poisson"}),
}


@cache
def model(name):
    formula, options = MODELS[name]
    return tw.fit(formula, rows(), **options)


def new_rows():
    """Some training rows, and some a little beyond either end of them."""
    table = rows().iloc[:24].copy()
    table.loc[:1, "x"] = [0.8, 9.3]
    table.loc[2:3, "skewed"] = [0.0, 1.05 * rows()["skewed"].max()]
    table.loc[4:5, "z"] = [-3.5, 3.5]
    return table
