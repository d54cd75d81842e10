"""How a model meets each of its rows."""

import numpy as np
from attrs import frozen

from termwise.contracts import Family, Floats, weights_of
from termwise.core.design.sample import Sample
from termwise.fitted_model import Fitted
from termwise.inference.survival import events_and_expected


def row_losses(family: Family, y: Floats, eta: Floats) -> Floats:
    """Each row's deviance, which is infinite where there is no valid prediction."""
    with np.errstate(all="ignore"):
        losses = family.deviance(y, eta)
    return np.where(np.isnan(losses), np.inf, losses)


@frozen(eq=False)
class Residuals:
    mean: Floats
    deviance: Floats
    """The signed root of each row's weighted deviance."""
    working: Floats
    """On the scale of the linear predictor."""
    information: Floats
    """The weight of each working residual."""
    leverage: Floats
    standardised: Floats
    """NaN where the fit must pass through the row, or no residual is left."""
    pearson: Floats
    """Standardised too. Cook's distance is made from it. For least squares the two are equal."""


def residuals(fitted: Fitted, sample: Sample) -> Residuals:
    x, y, weights = fitted.columns(sample.table), sample.y, weights_of(sample)
    eta = fitted.link(x, sample.table)
    with np.errstate(all="ignore"):
        if fitted.family.censored:  # given the baseline hazard, the events are Poisson counts
            y, mean = events_and_expected(fitted, sample)
            losses = 2 * (mean - y - np.log(np.where(y > 0, mean, 1)))
            score, fisher = y - mean, mean
        else:
            mean, losses = fitted.mean(eta), row_losses(fitted.family, y, eta)
            score, fisher = fitted.family.score_and_information(y, eta)
        working, information = np.nan_to_num(score / fisher, posinf=0, neginf=0), weights * fisher
        deviance = np.copysign(np.sqrt(weights * np.maximum(losses, 0)), y - mean)
        leverage = ((x @ fitted.covariance_factor) ** 2).sum(axis=1) * information
        scale = np.sqrt(fitted.dispersion * (1 - leverage))
        scale[~(scale > 0) | (leverage > 1 - 1e-9)] = np.nan
    pearson = working * np.sqrt(information) / scale
    return Residuals(mean, deviance, working, information, leverage, deviance / scale, pearson)
