"""The group lasso: half the deviance, plus λ √width times the length of each term's fit.

Each term's columns are made orthonormal, so units and the coding of a factor have no say.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from termwise.contracts import Floats, Ints, Problem, Solver, weights_of

NEWTON_STEPS = 25
MOST_HALVINGS = 20
TOLERANCE = 1e-9
"""A gain that is too small to go on for, as a share of the null deviance."""
SATURATED = 1e-3
"""The share of the null deviance at which the path ends, since only separation lies beyond."""


class Blocks(NamedTuple):
    z: Floats
    """Shaped (columns, rows): each term's, and last the intercept's."""
    starts: Ints
    penalties: Floats

    def lengths(self, b: Floats) -> Floats:
        owners = np.repeat(np.arange(len(self.penalties)), np.diff(self.starts))
        return np.sqrt(np.bincount(owners, b**2, len(self.penalties)))


class _Squares(NamedTuple):
    """The loss of least squares, on the few rows that it has been reduced to."""

    y: Floats
    rss: float

    def deviance_at(self, eta: Floats) -> float:
        return self.rss + float(((self.y - eta) ** 2).sum())

    def derivatives_at(self, eta: Floats) -> tuple[Floats, Floats]:
        return self.y - eta, np.ones(len(eta))


def lasso_path(problem: Problem, shares: Floats) -> Iterator[Floats]:
    """The length of each term's fit, at these shares of the penalty that keeps them all out."""
    loss: Solver | _Squares = problem.solver
    if reduced := problem.least_squares():
        loss, eta = _Squares(reduced.y, reduced.rss), np.zeros(len(reduced.y))
        x, weights, intercept = reduced.x, np.ones(len(eta)), False
    else:
        design, link = problem.solver.design, problem.solver.family.link
        rows = design.chunk(slice(0, design.sample.n))
        x, weights, intercept = rows.x, weights_of(rows), design.intercept
        eta = np.zeros(len(x))
        if intercept and rows.offset is None:
            eta += link(np.array([weights @ rows.y / weights.sum()]))[0]
    blocks, b = _blocks(problem, x, weights / weights.sum(), intercept)
    eta = _fit(loss, blocks, 1e150, b, eta)
    null, penalised = loss.deviance_at(eta), blocks.penalties > 0
    pull = blocks.lengths(blocks.z @ loss.derivatives_at(eta)[0])
    largest = (pull[penalised] / blocks.penalties[penalised]).max(initial=0)
    for share in shares[shares < 1] if largest else ():
        eta = _fit(loss, blocks, share * largest, b, eta)
        yield blocks.lengths(b)[:-1]
        if loss.deviance_at(eta) < SATURATED * null and not reduced:
            return


def _blocks(problem: Problem, x: Floats, weights: Floats, intercept: bool) -> tuple[Blocks, Floats]:
    """With the coefficients to start from. Kept terms and the intercept bear no penalty."""
    parts, root = [], np.sqrt(weights)[:, None]
    for term in problem.terms:
        columns = x[:, term.columns]
        size = np.linalg.norm(root * columns, axis=0)
        columns = (columns - intercept * (weights @ columns)) / np.where(size > 0, size, 1)
        _, values, axes = np.linalg.svd(root * columns, full_matrices=False)
        parts.append((axes / np.maximum(values, 1e-300)[:, None])[values > 1e-9] @ columns.T)
    parts.append(np.ones((int(intercept), len(x))))
    widths = np.array([len(part) for part in parts])
    penalties = np.sqrt(widths)
    penalties[[*problem.smallest(), -1]] = 0
    starts = np.append(0, np.cumsum(widths))
    return Blocks(np.ascontiguousarray(np.vstack(parts)), starts, penalties), np.zeros(starts[-1])


def _fit(loss: Solver | _Squares, blocks: Blocks, penalty: float, b: Floats, eta: Floats) -> Floats:
    """Proximal Newton steps, which change b in place. Returns the linear predictor."""
    from termwise_searches.lasso.descent import descend

    penalties = penalty * blocks.penalties

    def objective(b: Floats, eta: Floats) -> float:
        return loss.deviance_at(eta) / 2 + float(penalties @ blocks.lengths(b))

    current = objective(b, eta)
    for _ in range(NEWTON_STEPS):
        score, information = loss.derivatives_at(eta)
        new, enough = b.copy(), TOLERANCE * current
        descend(blocks.z, blocks.starts, penalties, information, score.copy(), new, enough)
        step = new - b
        change = step @ blocks.z
        for _ in range(MOST_HALVINGS):
            with np.errstate(over="ignore", invalid="ignore"):
                gain = current - objective(b + step, eta + change)
            if gain >= -enough:
                break
            step, change = step / 2, change / 2
        else:
            break
        b += step
        eta, current = eta + change, current - gain
        if gain <= 100 * enough or isinstance(loss, _Squares):
            break
    return eta
