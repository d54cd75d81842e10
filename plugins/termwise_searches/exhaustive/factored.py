"""One least-squares node, made ready for a walk, and the way back from the walk's results."""

from typing import NamedTuple

import numpy as np
from attrs import frozen

from termwise.contracts import Bools, Floats, Ints, LeastSquares
from termwise_searches.exhaustive.echelon import echelon
from termwise_searches.exhaustive.tree import Candidates, Nodes, Rules

EPS = float(np.finfo(float).eps)
ENOUGH = 200
"""Finds, after which it pays to go back for lower ceilings."""
MEMORY = 2**23
"""Floats, in a walk's stack of matrices."""
MOST_DOWNWARD = 400
"""Free columns."""
GROWTH = 1.4
"""About how much a free term multiplies a node's work. Only the progress bar relies on it."""


@frozen(eq=False)
class Reduced:
    """What all nodes share."""

    rules: Rules
    squares: LeastSquares
    columns: Floats
    """One to a row, with y last."""
    n: int


class Inverse(NamedTuple):
    """inv(X'X), X'X and the coefficients, of a node's free columns."""

    matrix: Floats
    gram: Floats
    coef: Floats
    error: float
    """The most by which rounding could move an RSS that is worked out from these."""
    is_accurate: bool


class Factored:
    """One node, with its fixed terms projected out of its free ones, which form a staircase."""

    def __init__(self, data: Reduced, node: Nodes, terms: Ints, ceilings: Floats) -> None:
        rules, problem = data.rules, data.squares
        self.n, self.rules, self.node, self.terms = data.n, rules, node, terms
        self.widths = rules.widths[terms]
        self.firsts = self.widths.cumsum() - self.widths
        self.noise, self.sure = problem.tolerance / 100, problem.tolerance * 30
        fixed = rules.columns(np.flatnonzero(node.fixed[0]))
        a = data.columns[np.concatenate([fixed, rules.columns(terms), [-1]])]
        heights, lengths = np.zeros(len(a), dtype=np.intp), np.zeros(len(a) - 1)
        echelon(a, self.noise, heights[1:], lengths)
        self.work = 1e5 + a.size * min(a.shape) / 4

        width = len(fixed)
        top, bottom, y = heights[width], heights[-1], a[-1]
        self.x, self.y = a[width:-1, top:bottom].T, y[top:bottom]
        self.heights, self.lengths = heights[width:] - top, lengths[width:]
        self.rss = problem.rss + float(y[bottom:] @ y[bottom:])
        # The fixed terms have at least this rank, and at most `doubt` more.
        self.rank = int((lengths[:width] > self.sure).sum())
        self.doubt, self.room = width - self.rank, rules.max_size - width

        # Moving the columns by ε moves a residual by ε times the coefficients, which these gauge.
        stepped = lengths > self.noise
        coefficients = np.abs(y[:bottom]) @ (1 / np.maximum(lengths[stepped], problem.tolerance))
        error = (10 * EPS + lengths[~stepped].max(initial=0)) * (coefficients + np.sqrt(y @ y))
        # No RSS is above the smallest model's, so a ceiling there is as good as infinite.
        most = 2 * (self.rss + float(self.y @ self.y)) + problem.rounding
        live = np.where((node.floors[0] <= ceilings) & (node.floors[0] < np.inf), ceilings, -1)
        live = np.minimum(live[self.rank :], most)
        self.ceilings = live[: self.room + 1].copy()
        for extra in range(1, self.doubt + 1):
            np.maximum(self.ceilings, live[extra : extra + self.room + 1], out=self.ceilings)
        self.slack = error * (2 * np.sqrt(np.maximum(self.ceilings, 0)) + error)

    def loosened(self) -> Floats:
        """The ceilings by the number of columns added, with room for rounding error."""
        return np.where(self.ceilings < 0, -np.inf, self.ceilings + self.slack)

    def has_rivals(self) -> Bools:
        groups = self.rules.groups[self.terms]
        return np.bincount(groups)[groups] > 1

    def inverse(self) -> Inverse | None:
        """None if the free terms cannot all be fitted together."""
        if len(self.lengths) > MOST_DOWNWARD or self.lengths.min(initial=1) <= self.sure:
            return None
        if not self.widths.all() or (self.rules.has_rivals and self.has_rivals().any()):
            return None
        root = np.linalg.inv(self.x)
        matrix, gram = root @ root.T, self.x.T @ self.x
        inflation = float(matrix.diagonal() @ gram.diagonal())
        error = 16 * EPS * inflation * float(self.y @ self.y)
        variance = self.ceilings[self.ceilings > 0].min(initial=np.inf) / self.n
        is_accurate = inflation < 1e11 and error <= variance / 20
        is_accurate &= matrix.diagonal().max(initial=0) * self.sure**2 < 1
        return Inverse(matrix, gram, root @ self.y, error, is_accurate)

    def clauses(self, terms: Ints) -> list[tuple[int, list[int]]]:
        """Those still to be met, in terms of positions in `terms`. A fixed owner becomes -1."""
        if not self.rules.clauses:
            return []
        at = {t: i for i, t in enumerate(terms.tolist())}
        fixed = {-1, *np.flatnonzero(self.node.fixed[0]).tolist()}
        return [
            (at.get(owner, -1), [at[t] for t in members if t in at])
            for owner, members in self.rules.clauses
            if (owner in at or owner in fixed) and fixed.isdisjoint(members)
        ]

    def candidates(self, terms: Ints, chosen: Bools, rss: Floats, rank: Ints) -> Candidates:
        width = chosen @ self.rules.widths[terms]
        loss = np.where(width - rank + self.doubt, -np.inf, rss - self.slack[rank])
        return Candidates(self._spread(terms, chosen) | self.node.fixed, self.rank + rank, loss)

    def children(self, terms: Ints, fixed: Bools, free: Bools, by_added: Floats) -> Nodes:
        """Nodes within this one, from their floors by the number of columns added."""
        if not len(fixed):
            return self.node[:0]
        floors = np.full((len(fixed), self.rules.max_size + 1), np.inf)
        for first in range(self.rank, self.rank + self.doubt + 1):
            part = floors[:, first : first + self.room + 1]
            np.minimum(part, by_added - self.slack, out=part)
        fixed, free = self._spread(terms, fixed) | self.node.fixed, self._spread(terms, free)
        choices = free @ (1 / np.bincount(self.rules.groups)[self.rules.groups])
        bulk = GROWTH ** (choices - choices.max())
        share = self.node.share * bulk / bulk.sum()
        nodes = self.rules.settle(Nodes(fixed, free, np.maximum(floors, self.node.floors), share))
        return nodes[nodes.alive]

    def _spread(self, terms: Ints, chosen: Bools) -> Bools:
        spread = np.zeros((len(chosen), len(self.rules.widths)), dtype=bool)
        spread[:, terms] = chosen
        return spread
