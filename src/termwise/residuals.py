"""How a model meets each of its rows, under any family. None is least squares."""

import numpy as np
from attrs import frozen

from termwise.contracts import Family, Floats
from termwise.design.sample import Sample, weights_of
from termwise.fitted import Fitted
from termwise.inference import dispersion


def row_losses(family: Family | None, y: Floats, eta: Floats) -> Floats:
    """Squared error, or the family's deviance: infinite where there is no valid prediction."""
    with np.errstate(all="ignore"):
        losses = (y - eta) ** 2 if family is None else family.deviance(y, eta)
    return np.where(np.isnan(losses), np.inf, losses)


def score_and_information(family: Family | None, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
    """Of each row, unweighted. The information is Fisher's: the curvature that is expected."""
    if family is None:
        return y - eta, np.ones(len(y))
    return family.derivatives(y, eta)[0], family.derivatives(family.mean(eta), eta)[1]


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
    mean, losses = fitted.mean(eta), row_losses(fitted.family, y, eta)
    with np.errstate(all="ignore"):
        score, fisher = score_and_information(fitted.family, y, eta)
        working, information = np.nan_to_num(score / fisher, posinf=0, neginf=0), weights * fisher
        deviance = np.copysign(np.sqrt(weights * np.maximum(losses, 0)), y - mean)
        leverage = ((x @ fitted.root) ** 2).sum(axis=1) * information
        scale = np.sqrt(dispersion(fitted) * (1 - leverage))
        scale[~(scale > 0) | (leverage > 1 - 1e-9)] = np.nan
    pearson = working * np.sqrt(information) / scale
    return Residuals(mean, deviance, working, information, leverage, deviance / scale, pearson)
