"""The checks of a response family."""

from typing import Any

import numpy as np

from termwise.contracts import Expr, Family, Floats
from termwise.testing.evaluate import evaluate
from termwise.testing.running import CheckFailed, close, require


def sample_response(family: Family, y: Any) -> Floats:
    counts, events = [0, 1, 2, 3, 5, 8, 1, 0], [0, 1, 1, 0, 1, 0, 0, 1]
    positive, shares = [1, 2, 3, 5, 8, 1, 4, 2], [0.1, 0.2, 0.5, 0.7, 0.9, 0.4, 0.3, 0.6]
    usual = [events] if family.binary else [counts, positive, events, shares]
    for sample in usual if y is None else [y]:
        values = np.array(sample, dtype=float)
        try:
            family.check(values, np.ones(len(values)))
        except ValueError as error:
            refusal = error
        else:
            return values
    raise CheckFailed(f"check() refused the sample: {refusal} Give responses that suit, as y=.")


def _grid(family: Family, given: Any) -> tuple[Floats, Floats]:
    """Responses, and linear predictors shaped (models, rows) whose means lie among them."""
    y = sample_response(family, given)
    means = y.min() + np.ptp(y) * np.linspace(0.05, 0.95, 7)
    return y, np.repeat(np.asarray(family.link(means), dtype=float)[:, None], len(y), axis=1)


def _answers(family: Family, y: Floats, eta: Floats) -> list[Floats]:
    return [family.mean(eta), family.deviance(y, eta), *family.derivatives(y, eta)]


def answers_are_shaped_like_eta(family: Family, y: Any = None, **_: Any) -> None:
    y, eta = _grid(family, y)
    batch, single = (_answers(family, y.copy(), part.copy()) for part in (eta, eta[2]))
    require(
        all(np.shape(a) == eta.shape for a in batch)
        and all(close(a[2], b) for a, b in zip(batch, single, strict=True)),
        "mean(), deviance() and derivatives() must answer entry by entry, in the shape of eta, "
        "which may be (models, rows). Do not sum, and broadcast a constant with np.ones_like(eta).",
    )


def arguments_are_left_alone(family: Family, y: Any = None, **_: Any) -> None:
    y, eta = _grid(family, y)
    lent = y.copy(), eta.copy()
    _answers(family, *lent)
    require(
        all(map(np.array_equal, lent, (y, eta))),
        "It wrote to y or eta, which the core goes on using. Write a = a + b for a += b.",
    )


def the_link_inverts_the_mean(family: Family, y: Any = None, **_: Any) -> None:
    _y, eta = _grid(family, y)
    require(
        close(family.link(family.mean(eta.copy())), eta, 1e-7),
        "link(mean(eta)) is not eta. Make each the inverse of the other.",
    )


def the_deviance_is_least_at_y(family: Family, y: Any = None, **_: Any) -> None:
    y, eta = _grid(family, y)
    deviance, exact = family.deviance(y, eta), np.asarray(family.link(y))
    inner = np.isfinite(exact)
    least = family.deviance(y[inner], exact[inner])
    require(
        np.isfinite(deviance).all(),
        "deviance() is not finite at a valid mean. For y log y at 0, use scipy.special.xlogy.",
    )
    rounding = 1e-9 * np.abs(deviance).max()
    require(
        (deviance >= -rounding).all() and (np.abs(least) <= rounding).all(),
        "deviance() must be 0 where the mean is y, and more elsewhere. Give twice the drop in "
        "log-likelihood from that saturated fit.",
    )


def derivatives_match_the_deviance(family: Family, y: Any = None, **_: Any) -> None:
    if isinstance(family.solver, type):  # a solver of its own may fit a deviance with corners
        return
    y, eta = _grid(family, y)
    h = 1e-4 * np.maximum(np.abs(eta), 1e-2 * np.ptp(eta))
    below, at, above = (family.deviance(y, eta + step) for step in (-h, 0, h))
    score, curvature = family.derivatives(y, eta)
    require(
        close(score, (below - above) / (4 * h), 1e-4),
        "The first of derivatives() is not -D'/2, for the deviance D as eta varies.",
    )
    require(
        close(curvature, (below - 2 * at + above) / (2 * h**2), 1e-3),
        "The second of derivatives() is not D''/2. Give the observed curvature, not its mean.",
    )


def the_deviance_is_convex(family: Family, y: Any = None, **_: Any) -> None:
    if not family.convex:
        return
    y, eta = _grid(family, y)
    middle = family.deviance(y, (eta[1:] + eta[:-1]) / 2)
    ends = (family.deviance(y, eta[1:]) + family.deviance(y, eta[:-1])) / 2
    require(
        not (middle > ends + 1e-9 * np.abs(ends).max()).any(),
        "The deviance is not convex in eta, so a fit could stop at a local minimum, and an exact "
        "search would trust it. Use another link, or make convex False.",
    )


def the_likelihood_follows_the_deviance(family: Family, y: Any = None, **_: Any) -> None:
    y, eta = _grid(family, y)
    ones = np.ones(len(y))
    deviance = family.deviance(y, eta).sum(axis=1).min() * np.array([0.1, 0.5, 1, 2])
    loglik = np.asarray(family.loglik(deviance, y, ones, ones))
    require(
        loglik.shape == deviance.shape and (np.diff(loglik) < 0).all(),
        "loglik() must give a value for each total deviance, and fall as that rises.",
    )
    require(
        family.extra_parameters or close(np.diff(loglik), -np.diff(deviance) / 2, 1e-7),
        "With no dispersion to estimate, loglik() is a constant less half the deviance. If there "
        "is one, make extra_parameters 1.",
    )


def the_expression_matches_the_mean(family: Family, y: Any = None, **_: Any) -> None:
    _y, eta = _grid(family, y)
    leaf = Expr("variable", value="eta")
    written = family.expression(leaf)
    require(
        written is None or close(evaluate(written, {leaf: eta}), family.mean(eta), 1e-7),
        "expression() and mean() disagree, so the equation and the exports would be wrong.",
    )


CHECKS = (
    answers_are_shaped_like_eta,
    arguments_are_left_alone,
    the_link_inverts_the_mean,
    the_deviance_is_least_at_y,
    derivatives_match_the_deviance,
    the_deviance_is_convex,
    the_likelihood_follows_the_deviance,
    the_expression_matches_the_mean,
)
