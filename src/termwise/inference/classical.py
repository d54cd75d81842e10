"""Classical standard errors, intervals and diagnostics of a fitted model."""

from typing import NamedTuple, cast

import numpy as np

from termwise.contracts import Floats
from termwise.core.design.blocks import readable
from termwise.errors import TermwiseError, check_share
from termwise.fitted_model import Fitted


class Interval(NamedTuple):
    fit: Floats
    lower: Floats
    upper: Floats


def refuse_if_chosen(fitted: Fitted) -> None:
    if fitted.criterion is not None and not fitted.shrunk:
        raise TermwiseError(
            "A search chose this model on these rows, so classical p-values and intervals would "
            "be too small. Use Selection.infer on fresh rows, or assess for prediction intervals."
        )


def refuse_if_no_errors(fitted: Fitted) -> None:
    if np.isnan(fitted.dispersion) and fitted.n > fitted.edf:
        raise TermwiseError(
            f"The family {fitted.family_name} gives no standard errors, so there are no tests or "
            "intervals. Use stability to see how firm the terms are, or assess for the error."
        )


def reference_df(fitted: Fitted) -> float:
    """Of Student's t. With no dispersion to estimate it is infinite, which gives the normal."""
    if fitted.sandwich:
        return fitted.sandwich.df
    return fitted.n - fitted.edf if fitted.extra_parameters else np.inf


def quantile(level: float, df: float) -> float:
    """How many standard errors a two-sided interval reaches."""
    from scipy.special import stdtrit

    check_share("level", level, 0.95)
    return float(stdtrit(df, (1 + level) / 2))


def covariance_root(fitted: Fitted) -> Floats:
    """Times its transpose, it is the covariance of the computed coefficients."""
    return (
        fitted.sandwich.factor
        if fitted.sandwich
        else fitted.covariance_factor * np.sqrt(fitted.dispersion)
    )


def coefficient_rows(fitted: Fitted, level: float = 0.95) -> list[dict[str, object]]:
    """The table of estimates."""
    from scipy.special import stdtr

    root, df = covariance_root(fitted), reference_df(fitted)
    names, mapping = readable(fitted.blocks, fitted.intercept)
    estimate = mapping @ fitted.coefficients
    se = np.linalg.norm(mapping @ root, axis=1)
    se[~(mapping @ fitted.covariance_factor).any(axis=1)] = np.nan
    se[list(fitted.sandwich.unsupported if fitted.sandwich else ())] = np.nan
    with np.errstate(all="ignore"):
        t = estimate / se
    reach = quantile(level, df) * se
    columns = (estimate, se, t, 2 * stdtr(df, -np.abs(t)), estimate - reach, estimate + reach)
    keys = ("name", "estimate", "se", "z" if df == np.inf else "t", "p", "lower", "upper")
    table = dict(zip(keys, [names, *(column.tolist() for column in columns)], strict=True))
    if fitted.shrunk:  # a posterior gives no test
        table = {key: table[key] for key in ("name", "estimate", "se", "lower", "upper")}
    rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    return rows[1:] if fitted.family.censored else rows  # its intercept only centres


def covariance(fitted: Fitted) -> Floats:
    """Of the named coefficients."""
    refuse_if_no_errors(fitted)
    refuse_if_chosen(fitted)
    root = readable(fitted.blocks, fitted.intercept)[1] @ covariance_root(fitted)
    root = root[int(fitted.family.censored) :]
    return root @ root.T


@np.errstate(all="ignore")
def ratio_rows(fitted: Fitted, level: float) -> list[dict[str, object]]:
    """exp of each estimate and of its limits."""
    mean = fitted.family.mean(np.array([-1.0, 1.0]))
    if not any(np.allclose(np.log(what), [-1, 1]) for what in (mean, mean / (1 - mean))):
        raise TermwiseError(
            f"The coefficients of {fitted.family_name} are not the logs of ratios. "
            "That needs a log or logit link."
        )
    keys = {"ratio": "estimate"}
    if fitted.criterion is None or fitted.shrunk:
        keys |= {"lower": "lower", "upper": "upper"}
    return [
        {"name": row["name"], **{k: float(np.exp(cast(float, row[v]))) for k, v in keys.items()}}
        for row in coefficient_rows(fitted, level)
    ]


def interval(
    fitted: Fitted, x: Floats, fit: Floats, kind: str, level: float, weights: Floats | float
) -> Interval:
    """On the link scale."""
    refuse_if_no_errors(fitted)
    refuse_if_chosen(fitted)
    if kind not in ("confidence", "prediction"):
        raise TermwiseError(f'interval= is "confidence" or "prediction", not {kind!r}.')
    variance = ((x @ covariance_root(fitted)) ** 2).sum(axis=1)
    if kind == "prediction":
        if not fitted.family.squared_error:
            raise TermwiseError(
                f"Prediction intervals are for least squares, and the family is "
                f'{fitted.family_name}. interval="confidence" gives one for the mean.'
            )
        with np.errstate(divide="ignore"):
            variance += np.divide(fitted.dispersion, weights)
    reach = quantile(level, reference_df(fitted)) * np.sqrt(variance)
    return Interval(fit, fit - reach, fit + reach)


def on_response_scale(fitted: Fitted, limits: Interval) -> Interval:
    """The limits change places under a link that falls as the mean rises."""
    fit, one, other = map(fitted.mean, limits)
    return Interval(fit, np.minimum(one, other), np.maximum(one, other))


def correlation(fitted: Fitted) -> Floats:
    """Between the computed columns, from inv(X'X); NaN for one that is aliased."""
    root = fitted.covariance_factor[int(fitted.intercept) :]
    live = root.any(axis=1)
    scaled = root[live] / np.linalg.norm(root[live], axis=1, keepdims=True)
    r = np.linalg.pinv(scaled, rcond=0)
    r /= np.linalg.norm(r, axis=0)
    out = np.full((len(root), len(root)), np.nan)
    out[np.ix_(live, live)] = r.T @ r
    return out


def vif(fitted: Fitted) -> dict[str, float]:
    """Fox and Monette's generalised variance inflation: det R11 det R22 / det R."""
    r = correlation(fitted)
    live = ~np.isnan(r.diagonal())
    owner = fitted.term_of_column
    r, owner_of_live = r[np.ix_(live, live)], owner[live]
    inverse = np.linalg.inv(r)
    out = {}
    for t, label in enumerate(fitted.terms):
        own = np.ix_(owner_of_live == t, owner_of_live == t)
        inflation = float(np.linalg.det(r[own] @ inverse[own]))
        out[label] = inflation if live[owner == t].all() else np.inf
    return out
