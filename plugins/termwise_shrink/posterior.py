"""The fit of every component at once."""

from typing import NamedTuple

import numpy as np

from termwise.contracts import Floats, Solver, weights_of
from termwise_shrink.components import KINDS, LINE, Components

SWEEPS = 300
WARM_UP = (20, 20, 30, 30)
"""Sweeps on each working problem before the last, outside least squares."""
SKIPPED = 0.2
SHARED_SCALES = (1.0, 0.1, 0.03, 0.03, 0.01)
"""The median of each kind of component's shared scale, in standard deviations of the noise."""
START = 0.1
"""The shared variances start this far below their medians, so that noise starts out shrunk."""
MOST_JOINT = 150
MOST_HALVINGS = 20


class Working(NamedTuple):
    """The deviance as a quadratic in the coefficients, with the intercept at its best."""

    gram: Floats
    products: Floats
    squares: float
    means: Floats
    """Of the columns, weighted by the information."""
    level: float
    """The working response's mean, weighted likewise."""
    information: float
    pearson: float


class Posterior(NamedTuple):
    working: Working
    mean: Floats
    penalty: Floats
    """For each column, the ridge penalty that stands in for its prior."""
    dispersion: float
    deviance: float


class Rows:
    """The components' columns, and the family's loss at any coefficients of them."""

    def __init__(self, base: Solver, components: Components) -> None:
        self.base, self.components = base, components
        sample = base.design.sample
        self.linear, self.intercept = base.family.squared_error, base.design.intercept
        # Least squares reads its rows once, so they need not be kept.
        self._kept = None if self.linear else list(components.matrices())
        self.start = np.zeros(sample.n)
        if self.intercept:
            weights = weights_of(sample)
            self.start += base.family.link(np.array([weights @ sample.y / weights.sum()]))[0]
            self.start += self.shift(self.start)

    def eta(self, level: float, b: Floats) -> Floats:
        return level + np.concatenate([b @ z for z in self._kept or self.components.matrices()])

    def shift(self, eta: Floats) -> float:
        """What the intercept must gain to be at its best, by Newton's method."""
        if not self.intercept:
            return 0.0
        total = 0.0
        for _ in range(100):
            score, information = self.base.derivatives_at(eta + total)
            step = float(score.sum() / information.sum())
            total += step if self.linear else float(np.clip(step, -2, 2))
            if self.linear or abs(step) < 1e-10:
                break
        return total

    def working(self, eta: Floats) -> Working:
        score, information = self.base.derivatives_at(eta)
        information = np.maximum(information, 1e-12 * information.mean())
        total, target = float(information.sum()), eta + score / information
        level = float(information @ target) / total * self.intercept
        width, done = self.components.starts[-1], 0
        gram, products, means = np.zeros((width, width)), np.zeros(width), np.zeros(width)
        for z in self._kept or self.components.matrices():
            rows = slice(done, done := done + z.shape[1])
            rooted = z * np.sqrt(information[rows])
            gram += rooted @ rooted.T
            products += z @ (information[rows] * (target[rows] - level))
            means += z @ information[rows] / total * self.intercept
        gram -= total * np.outer(means, means)
        squares = float(information @ (target - level) ** 2)
        # Σ (y - mean)² / Σ variance is far steadier than Pearson's sum where some means are tiny.
        sample = self.base.design.sample
        pearson = float((score**2 / sample.counts).sum()) / total * sample.weight_scale
        return Working(gram, products, squares, means, level, total, pearson)


def residual(working: Working, b: Floats) -> float:
    return max(working.squares - float(b @ (2 * working.products - working.gram @ b)), 0.0)


def fixed(rows: Rows, penalty: float) -> Posterior:
    """The least deviance plus `penalty` times the squares of the coefficients and the roughness."""
    components = rows.components
    spared = np.repeat([c.unpenalised for c in components.all], np.diff(components.starts))
    eta, b, working = rows.start, np.zeros(len(spared)), rows.working(rows.start)
    ridge = np.where(spared, 1e-12 * working.gram.diagonal(), penalty)
    for _ in range(100):
        new = np.linalg.solve(working.gram + np.diag(ridge), working.products)
        if rows.linear:
            return _finished(rows, working, new, ridge, None)
        gain = (new - b) @ (working.gram @ (new - b))
        b, eta = _damped(rows, working, b, new, eta, ridge)
        working = rows.working(eta)
        if gain < 1e-14 * working.squares:
            break
    return _finished(rows, working, b, ridge, eta)


def learned(rows: Rows, seed: int) -> Posterior:
    """The posterior mean under a horseshoe prior: a scale for each component, and for each kind."""
    eta = rows.start
    working = rows.working(eta)
    b = np.zeros(len(working.products))
    if working.squares <= 1e-26 * working.information * working.level**2:  # a constant response
        return _finished(rows, working, b, np.full(len(b), 1e12 * working.information), eta, 1e-280)
    sampler = _Sampler(rows, seed, working)
    for sweeps in () if rows.linear else WARM_UP:
        new, ridge, _ = sampler.run(working, sweeps)
        b, eta = _damped(rows, working, b, new, eta, ridge)
        working = rows.working(eta)
    new, ridge, dispersion = sampler.run(working, SWEEPS)
    if rows.linear:
        return _finished(rows, working, new, ridge, None, dispersion)
    b, eta = _damped(rows, working, b, new, eta, ridge, slack=float(len(b)) * dispersion)
    return _finished(rows, working, b, ridge, eta, dispersion)


def _damped(
    rows: Rows,
    working: Working,
    b: Floats,
    new: Floats,
    eta: Floats,
    ridge: Floats,
    slack: float = 0,
) -> tuple[Floats, Floats]:
    """The step from b towards `new`, halved until it does not raise the penalised deviance."""
    allowed = rows.base.deviance_at(eta) + max(ridge @ b**2, ridge @ new**2) + slack
    target = rows.eta(working.level - float(working.means @ new), new)
    for _ in range(MOST_HALVINGS):
        if rows.base.deviance_at(target) + ridge @ new**2 <= allowed:
            return new, target + rows.shift(target)
        new, target = (b + new) / 2, (eta + target) / 2
    return b, eta


def _finished(
    rows: Rows,
    working: Working,
    b: Floats,
    ridge: Floats,
    eta: Floats | None,
    dispersion: float = np.nan,
) -> Posterior:
    deviance = residual(working, b) if eta is None else rows.base.deviance_at(eta)
    return Posterior(working, b, ridge, dispersion, deviance)


class _Sampler:
    """One chain, which goes on from each working problem to the next."""

    def __init__(self, rows: Rows, seed: int, working: Working) -> None:
        base, components, sample = rows.base, rows.components, rows.base.design.sample
        self._rows, self._rng = rows, np.random.default_rng(seed)
        self._starts = components.starts
        self._kinds = np.array([c.kind for c in components.all], dtype=np.intp)
        widths = np.diff(self._starts)
        lines = np.flatnonzero(np.repeat(self._kinds == LINE, widths))
        self._joint = lines if len(lines) <= MOST_JOINT else lines[:0]
        # Rows that depend on one another carry less evidence, by the design effect.
        effects = None if sample.independent else base.design_effects()
        self._effect = 1.0 if effects is None else effects.overall
        self._weight = sample.weight_scale / self._effect
        self._single = base.family.binary and sample.trials is None and not (sample.y % 1).any()
        # The signs of the columns are arbitrary, and must not decide where the chain goes.
        self._signs = np.where(working.products < 0, -1.0, 1.0)
        self._b, self._local = np.zeros(len(self._signs)), np.ones(len(widths))
        n = sample.n_cases / self._effect
        self._scales = np.array(SHARED_SCALES) ** 2
        # More lines than rows could fit any noise, so most of them must be near 0.
        self._scales[LINE] /= max(len(lines) / n, 1) ** 4
        self._shared = self._scales * START
        self._variance = np.array([self._weight * working.squares / n or 1.0, 0, rows.linear])
        of_kinds = np.bincount(self._kinds, widths, len(KINDS))
        shapes = [(1, (1 + width) / 2) for width in (*widths, *of_kinds)]
        self._shapes = np.append(shapes, (max(n - rows.intercept, 1) + widths.sum()) / 2)

    def run(self, working: Working, sweeps: int) -> tuple[Floats, Floats, float]:
        """The mean, the ridge penalties that match the posterior's spread, and the dispersion."""
        from termwise_shrink.kernels import gibbs

        weight = self._weight
        if not self._rows.linear:
            weight /= self._dispersion(working)
            self._variance[0] = 1
        self._variance[1] = weight * working.squares
        normals = self._rng.standard_normal((sweeps, len(self._b))) * self._signs
        gammas = self._rng.standard_gamma(self._shapes, (sweeps, len(self._shapes)))
        mean, squares = np.zeros(len(self._b)), np.zeros(len(self._b) + 1)
        gibbs(
            weight * working.gram, weight * working.products, self._b, self._starts, self._kinds,
            self._joint, self._local, self._shared, self._scales, self._variance, normals, gammas,
            int(SKIPPED * sweeps), mean, squares,
        )  # fmt: skip
        widths, dispersion = np.diff(self._starts), float(squares[-1]) / weight
        prior = np.add.reduceat(squares[:-1], self._starts[:-1]) / widths if len(widths) else mean
        return mean, np.repeat(dispersion / np.maximum(prior, 1e-300), widths), dispersion

    def _dispersion(self, working: Working) -> float:
        """Pearson's, beyond what the design effect has allowed for."""
        family = self._rows.base.family
        if self._single or self._effect > 1:
            return 1.0
        return max(working.pearson, 1e-12 if family.extra_parameters else 1.0)
