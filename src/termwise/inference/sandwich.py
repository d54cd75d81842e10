"""Standard errors for rows that vary more than their family says, or depend on one another."""

import math
from typing import Literal, get_args

import numpy as np
from attrs import evolve

from termwise.contracts import Floats, Ints, weights_of
from termwise.core.design.blocks import readable
from termwise.core.design.sample import Sample
from termwise.errors import TermwiseError, check_choice
from termwise.fitted_model import Fitted, Sandwich
from termwise.inference.classical import reference_df
from termwise.inference.survival import score_residuals
from termwise.solvers.least_squares.reduction import triangle

Errors = Literal["auto", "classical", "robust", "clustered", "hac"]

OVERDISPERSED = 0.05
"""The level of Pearson's test, below which counts are taken to be overdispersed."""


def with_errors(fitted: Fitted, sample: Sample, errors: Errors) -> Fitted:
    """The fit with the standard errors that were asked for, or that its rows call for."""
    check_choice("errors", errors, get_args(Errors))
    kind = _suited(fitted, sample) if errors == "auto" else errors
    if kind == "clustered" and sample.groups is None:
        raise TermwiseError('errors="clustered" needs groups=: a column\'s name, or a value a row.')
    if kind == "hac" and sample.order is None:
        raise TermwiseError('errors="hac" needs order=: a column\'s name, or a time for each row.')
    if kind == "classical" or not fitted.df:
        return fitted

    # In these coordinates the information is the identity.
    x, weights = fitted.columns(sample.table) @ fitted.covariance_factor, weights_of(sample)
    if fitted.family.censored:  # Lin and Wei's sandwich, which takes no account of leverage
        q, scores = np.zeros_like(x), score_residuals(fitted, sample, x)
    else:
        eta = fitted.linear_predictor(sample.table)
        score, information = fitted.family.score_and_information(sample.y, eta)
        q, scores = x * np.sqrt(weights * information)[:, None], x * (weights * score)[:, None]
    df = reference_df(fitted)
    if kind == "clustered" and sample.groups is not None:
        if not (df := float(sample.groups.max())):
            raise TermwiseError("Clustered errors need at least two groups, and far more.")
        moves, lost = _jackknife(q, scores, sample.groups)
    elif kind == "hac" and sample.order is not None:
        moves, df = _newey_west(scores, sample.order)
        moves, lost = moves * math.sqrt(fitted.n / max(fitted.n - fitted.df, 1)), x[:0]
    else:
        moves, lost = _case_by_case(q, scores, sample.counts)
    root = triangle(moves).T
    if kind == "overdispersed":
        # From a few large counts the sandwich is unsteady, so no direction goes under Pearson's.
        assert fitted.pearson is not None
        variances, axes = np.linalg.eigh(root @ root.T)
        root, lost = axes * np.sqrt(np.maximum(variances, fitted.pearson)), x[:0]
        fitted, df = evolve(fitted, dispersion=fitted.pearson), fitted.n - fitted.df
    sandwich = Sandwich(kind, fitted.covariance_factor @ root, df, _resting_on(fitted, lost))
    return evolve(fitted, sandwich=sandwich)


def _suited(fitted: Fitted, sample: Sample) -> str:
    if sample.groups is not None:
        return "clustered"
    if sample.order is not None:
        return "hac"
    if sample.weighting == "sampling":
        return "robust"
    spare = fitted.n - fitted.df
    estimated = fitted.extra_parameters or sample.weighting == "precision"
    if (
        estimated
        or fitted.family.shape_parameters
        or fitted.pearson is None
        or not fitted.pearson > 1
    ):
        return "classical"
    from scipy.special import chdtrc

    return "overdispersed" if chdtrc(spare, spare * fitted.pearson) < OVERDISPERSED else "classical"


def _case_by_case(q: Floats, scores: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """HC3: as `_jackknife`, where each case is a cluster and a row stands for `counts` of them."""
    spare = 1 - (q**2).sum(axis=1) / counts
    gone = spare < 1e-8
    return scores / (np.sqrt(counts) * np.where(gone, np.inf, spare))[:, None], q[gone]


def _jackknife(q: Floats, scores: Floats, clusters: Ints) -> tuple[Floats, Floats]:
    """CR3: how the estimates move as each cluster is left out, and the directions lost with one.

    The move is inv(I - Q'Q) s, for the cluster's rows Q and its score s.
    """
    sizes, order = np.bincount(clusters), np.argsort(clusters, kind="stable")
    moves, lost = [], []
    for size in np.unique(sizes):  # clusters of one size are solved together
        members = order[sizes[clusters[order]] == size].reshape(-1, size)
        _, singular, axes = np.linalg.svd(q[members], full_matrices=False)
        left, total = 1 - singular**2, scores[members].sum(axis=1)
        gone = left < 1e-8
        along = np.einsum("gak,gk->ga", axes, total) * singular**2 / np.where(gone, np.inf, left)
        moves.append(total + np.einsum("ga,gak->gk", along, axes))
        lost.append(axes[gone])
    return np.vstack(moves), np.vstack(lost)


def _newey_west(scores: Floats, order: Ints) -> tuple[Floats, float]:
    """Moving sums whose cross-products are Newey and West's estimate, and its degrees of freedom.

    Sums over S times weigh a lag of j by 1 - j / S. A long window, S = 1.3 √T, leaves little bias,
    and the estimate is then about chi-squared on 1.5 T / S df.
    """
    times = int(order.max()) + 1
    window = math.ceil(1.3 * math.sqrt(times))
    by_time = np.zeros((times + 2 * window, scores.shape[1]))
    np.add.at(by_time, order + window, scores)
    totals = np.cumsum(by_time, axis=0)
    return (totals[window:] - totals[:-window]) / math.sqrt(window), 1.5 * times / window


def _resting_on(fitted: Fitted, directions: Floats) -> tuple[int, ...]:
    """The named coefficients that move along any of these directions."""
    rows = readable(fitted.blocks, fitted.intercept)[1] @ fitted.covariance_factor
    moved = np.linalg.norm(rows @ directions.T, axis=1) > 1e-6 * np.linalg.norm(rows, axis=1)
    return tuple(np.flatnonzero(moved).tolist())
