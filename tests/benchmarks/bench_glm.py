"""Logistic searches against R's `step` and `glm`, scikit-learn and abess."""

import numpy as np
from harness import Result, installed, r_timed, timed
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

import termwise as tw


def logistic(n, p, true, rho=0.35, seed=1):
    """Columns i and j have correlation rho ** |i - j|; the effects run from weak to strong."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    beta = np.zeros(p)
    beta[rng.choice(p, true, replace=False)] = np.linspace(0.2, 1, true) * rng.choice([-1, 1], true)
    return X, (rng.random(n) < 1 / (1 + np.exp(-X @ beta))).astype(float)


def stepwise():
    X, y = logistic(5000, 40, 10)
    found, seconds = timed(
        lambda: tw.select(X, y, family="binomial", criterion="aic", search="hybrid").best
    )
    step = "step(glm(y ~ 1, binomial, d), reformulate(colnames(X)), trace = 0)"
    terms, peer = r_timed("stats", step, "labels(terms(fit))", X, y)
    assert terms is None or set(terms) == set(found.terms)
    work = "Logistic hybrid by AIC, 5,000 × 40"
    return Result(work, seconds, "R step", peer, 20, f"{len(found.terms)} terms")


def negative_binomial():
    X, _ = logistic(5000, 30, 10)
    rng = np.random.default_rng(2)
    mean = np.exp(1 + X[:, :10] @ np.linspace(0.03, 0.3, 10))
    y = rng.poisson(rng.gamma(2, mean / 2)).astype(float)
    options = {"family": "negative_binomial", "criterion": "aic", "search": "hybrid"}
    found, seconds = timed(lambda: tw.select(X, y, **options).best)
    step = "stepAIC(glm.nb(y ~ 1, d), reformulate(colnames(X)), trace = 0)"
    terms, peer = r_timed("MASS", step, "labels(terms(fit))", X, y)
    assert terms is None or set(terms) == set(found.terms)
    work = "Negative binomial hybrid by AIC, 5,000 × 30"
    return Result(work, seconds, "R stepAIC", peer, 30, f"{len(found.terms)} terms")


def survival(n=5000, p=30):
    """Censored times, with ties. The first ten columns matter, and the last is the event."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    death = rng.exponential(np.exp(-X[:, :10] @ np.linspace(0.05, 0.5, 10)))
    end = rng.exponential(2, n)
    return np.column_stack([X, death < end]), np.minimum(death, end).round(3) + 0.001


def cox():
    X, y = survival()
    table = {f"x{j}": column for j, column in enumerate(X.T)} | {"y": y}
    formula = "Surv(y, x30) ~ ."
    found, seconds = timed(
        lambda: tw.select(formula, table, family="cox", criterion="aic", search="hybrid").best
    )
    step = "step(coxph(Surv(y, x30) ~ 1, d), reformulate(colnames(X)[1:30]), trace = 0)"
    terms, peer = r_timed("survival", step, "labels(terms(fit))", X, y)
    assert terms is None or set(terms) == set(found.terms)
    note = f"{len(found.terms)} terms"
    yield Result("Cox hybrid by AIC, 5,000 × 30", seconds, "R step", peer, 30, note)
    model, seconds = timed(lambda: tw.fit(formula, table, family="cox"))
    aic, peer = r_timed("survival", f"coxph({formula}, d)", "AIC(fit)", X, y)
    assert aic is None or np.isclose(aic[0], model.aic)
    yield Result("One Cox fit, 5,000 × 30", seconds, "R coxph", peer, 1)


def proof(criterion):
    X, y = logistic(1000, 25, 8)
    found, seconds = timed(
        lambda: tw.select(X, y, family="binomial", criterion=criterion, search="exhaustive")
    )
    assert found.optimal
    deviance, peer = r_timed("stats", "glm(y ~ ., binomial, d)", "deviance(fit)", X, y)
    assert deviance is None or np.isclose(deviance[0], tw.fit(X, y, family="binomial").deviance)
    work = f"Best logistic model by {criterion.upper()}, proved, 1,000 × 25"
    note = "1,000 times R's quickest fit"
    return Result(work, seconds, "R glm, 1,000 fits", peer and 1000 * peer, 1, note)


def forward_cv():
    X, y = logistic(2000, 30, 8)
    options = {"criterion": "cv(5, shuffle=False)", "search": "forward", "per_size": True}
    model, seconds = timed(
        lambda: tw.select(X, y, family="binomial", max_size=8, **options).by_size[8]
    )
    selector = SequentialFeatureSelector(
        LogisticRegression(C=np.inf), n_features_to_select=8, cv=KFold(5), scoring="neg_log_loss"
    )
    _, peer = timed(lambda: selector.fit(X, y), warm=False)
    assert {f"x{j}" for j in selector.get_support(indices=True)} == set(model.terms)
    work = "Logistic forward to 8 of 30 by 5-fold CV, 2,000 rows"
    return Result(work, seconds, "SequentialFeatureSelector", peer, 10)


def wide():
    X, y = logistic(1000, 10_000, 10)
    best, seconds = timed(lambda: tw.select(X, y, family="binomial").best)
    peer, note = None, f"{best.size} terms"
    if installed("abess"):
        import abess

        fit, peer = timed(lambda: abess.LogisticRegression().fit(X, y), warm=False)
        theirs = {f"x{j}" for j in np.flatnonzero(fit.coef_)}
        note += f"; abess {len(theirs)}, with {len(theirs & set(best.terms))} in common"
    return Result("Logistic defaults, 1,000 × 10,000", seconds, "abess", peer, 10, note)


def run(long):
    yield stepwise()
    yield negative_binomial()
    yield from cox()
    yield forward_cv()
    yield wide()
    yield proof("aic")
    yield proof("bic")
