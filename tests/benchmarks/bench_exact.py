"""The exact search beside lmSubsets and leaps, and on problems that they cannot take."""

import time

import numpy as np
from harness import Result, r_timed, timed
from inputs import autoregressive, diabetes, hidden_factors

import termwise as tw

SEED = 2027
GOALS = {
    "every size": {"criterion": "rmse", "per_size": True},
    "AIC": {"criterion": "aic"},
    "BIC": {"criterion": "bic"},
}
SLOW_PEER = {("chain-60", "every size"), ("diabetes-64", "BIC")}
"""lmSubsets takes from ten seconds to a few minutes."""
NO_PEER = {("diabetes-64", "AIC"), ("diabetes-64", "every size")}
"""lmSubsets takes too long to wait for."""
ENDLESS = {("independent-100", "every size")}


def prove(*data, **options):
    found = tw.select(*data, search="exhaustive", progress=False, **options)
    assert found.optimal
    return found


def beside_lmsubsets(name, X, y, goal, peer=True):
    found, seconds = timed(lambda: prove(X, y, **GOALS[goal]), warm=peer)
    if goal == "every size":
        rss = [found.by_size[size].rss for size in range(1, X.shape[1] + 1)]
        call, answer = "lmSubsets(X, y)", "na.omit(fit$submodel$RSS)"
    else:
        rss = [found.best.rss]
        call, answer = f'lmSelect(X, y, penalty = "{goal}")', "as.numeric(deviance(fit))"
    theirs, peer_seconds = r_timed("lmSubsets", call, answer, X, y) if peer else (None, None)
    if theirs is None:
        return Result(f"{name}, {goal}", seconds)
    np.testing.assert_allclose(rss, theirs[-len(rss) :], rtol=1e-8)
    return Result(
        f"{name}, {goal}", seconds, "lmSubsets", peer_seconds, 4 if peer_seconds >= 0.25 else 1
    )


def beside_leaps(X, y):
    found, seconds = timed(lambda: prove(X, y, **GOALS["every size"]))
    call = "regsubsets(X, y, nvmax = ncol(X), really.big = TRUE)"
    theirs, peer_seconds = r_timed("leaps", call, "summary(fit)$rss", X, y)
    if theirs:
        rss = [found.by_size[size].rss for size in range(1, X.shape[1] + 1)]
        np.testing.assert_allclose(rss, theirs, rtol=1e-8)
    return Result("independent-40, every size", seconds, "leaps", peer_seconds, 100)


def independent(p):
    return autoregressive(1000, p, 0, p // 2, p // 2, SEED)


def tables():
    for p in (40, 50, 100):
        yield f"independent-{p}", *independent(p)
    for p in (50, 60):
        yield f"chain-{p}", *autoregressive(500, p, 0.8, 10, 2, SEED)
    yield "factors-50", *hidden_factors(200, 50, 10, 3, SEED)
    for p in (50, 64):
        yield f"diabetes-{p}", *diabetes(p)
    for name, response in (("mtcars", "mpg"), ("hitters", "Salary")):
        table = {k: v for k, v in tw.example(name).items() if v.dtype.kind in "fi"}
        y = table.pop(response).astype(float)
        known = ~np.isnan(y)
        yield name, np.column_stack(list(table.values()))[known].astype(float), y[known]


def mixed_terms():
    """Factors, lines and splines in turn: 25 terms."""
    X, _ = autoregressive(1000, 25, 0.5, 1, 1, SEED)
    rng = np.random.default_rng(SEED)
    data = {"y": 0.3 * np.sin(X) @ (rng.random(25) < 0.5) + 2 * rng.normal(size=1000)}
    for j, x in enumerate(X.T):
        data[f"v{j}"] = x if j % 3 else np.digitize(x, np.linspace(-1, 1, 2 + j % 4))
    terms = [("factor(v{})", "v{}", "ns(v{}, 4)")[j % 3].format(j) for j in range(25)]
    return "y ~ " + " + ".join(terms), data


def curved():
    X = np.exp(0.3 * autoregressive(1000, 8, 0.3, 1, 1, SEED)[0])
    noise = np.random.default_rng(SEED + 1).normal(size=1000)
    y = np.sin(4 * X[:, 0]) + X[:, 1] + np.log(X[:, 2]) + (X[:, 3] - 1) ** 2 + 0.5 * noise
    return "y ~ .", {"y": y} | {f"v{j}": x for j, x in enumerate(X.T)}


def beyond_lmsubsets(yardstick):
    peer = "lmSubsets on independent-40"
    for goal in ("aic", "bic"):
        for name, data, options in (
            ("25 terms of mixed width", mixed_terms(), {}),
            ("8 variables with curves", curved(), {"curves": True}),
        ):
            _, seconds = timed(lambda d=data, o=options, g=goal: prove(*d, criterion=g, **o))
            yield Result(f"{name}, {goal.upper()}", seconds, peer, yardstick, 1 / 20)
    for name, n, p, options in (
        ("leave-one-out, 100 × 30", 100, 30, {"criterion": "loo"}),
        ("10-fold CV, 500 × 24", 500, 24, {"criterion": "cv(folds=10)"}),
        ("up to 4 columns, 100 × 200", 100, 200, {"criterion": "bic", "max_size": 4}),
    ):
        data = autoregressive(n, p, 0.5, 6, 3, SEED)
        yield Result(name, timed(lambda d=data, o=options: prove(*d, **o))[1])


def logistic():
    X, _ = autoregressive(1000, 25, 0.3, 1, 1, SEED)
    y = 1.0 * (0.4 * X[:, ::4].sum(axis=1) + np.random.default_rng(SEED).logistic(size=1000) > 0)
    _, seconds = timed(lambda: prove(X, y, criterion="aic", family="binomial"))
    _, one_fit = r_timed("stats", "glm(y ~ ., binomial, d)", "fit$deviance", X, y)
    return Result(
        "logistic, 1,000 × 25, AIC", seconds, "1,000 glm fits", one_fit and 1000 * one_fit, 1
    )


def stopping(X, y, limit=1.0):
    start = time.perf_counter()
    found = tw.select(
        X, y, search="exhaustive", time_limit=limit, progress=False, **GOALS["every size"]
    )
    late = time.perf_counter() - start - limit
    return Result(
        "independent-100, every size: time past a limit of 1 s", late, note=f"gap {found.gap:.3g}"
    )


def run(long):
    results = []
    for name, X, y in tables():
        for goal in GOALS:
            case = name, goal
            if case in ENDLESS:
                yield stopping(X, y)
            elif long or case not in SLOW_PEER | NO_PEER:
                results.append(beside_lmsubsets(name, X, y, goal, case not in NO_PEER))
                yield results[-1]
    if slow := [(r.seconds, r.peer_seconds) for r in results if r.target == 4]:
        ours, theirs = np.exp(np.log(slow).mean(axis=0))
        yield Result(f"geometric mean of the {len(slow)} slow cases", ours, "lmSubsets", theirs, 10)
    if long:
        yield beside_leaps(*independent(40))
    yield from beyond_lmsubsets(results[0].peer_seconds)
    yield logistic()
