"""A least-squares fit, one for each split, that is updated as terms come and go."""

from collections.abc import Sequence

import numpy as np

from termwise.contracts import Bools, Floats, Ints, Subset
from termwise.contracts.solver import Measures, Ragged, Steps
from termwise.core.design.design import Design
from termwise.solvers.least_squares import kernels
from termwise.solvers.least_squares.reduction import Factors, measures_of

_NONE = np.array([-1], dtype=np.intp)
_STAY = Steps(_NONE, _NONE, {})


class LeastSquaresUpdater:
    def __init__(self, splits: Sequence["Split"], design: Design) -> None:
        self.splits, self.starts, self.intercept = splits, design.starts, design.intercept
        self.widths = np.diff(self.starts)
        self.owner = np.repeat(np.arange(len(self.widths)), self.widths)
        self.each = Ragged(np.arange(design.width), self.starts)
        self.inside = np.zeros(design.width, dtype=bool)

    def change(self, add: Subset, drop: Subset) -> Measures:
        for terms, inside in ((drop, False), (add, True)):
            for term in terms:
                self.inside[self.starts[term] : self.starts[term + 1]] = inside
        for split in self.splits:
            split.become(self.inside)
        return self.neighbours(_STAY)

    def estimates(self, steps: Steps, always: bool = False) -> None:
        return None

    def neighbours(self, steps: Steps) -> Measures:
        adds = self.each
        if steps.margins:
            lists = [steps.margins.get(term, (term,)) for term in range(len(self.widths))]
            adds = Ragged.of(lists).columns(self.starts)
        widest = int((adds.bounds[1:] - adds.bounds[:-1]).max(initial=0))
        dropping = steps.drop.max(initial=-1) >= 0
        out = np.empty((len(self.splits), 3, len(steps.add)))
        for split, found in zip(self.splits, out, strict=True):
            u, ut, bounds = split.directions(self.owner, len(self.widths), dropping)
            kernels.neighbours(
                split.train, split.test, split.leverage(), split.rank, split.tolerance,
                split.aliased, self.owner, adds.items, adds.bounds, u, ut, bounds,
                steps.add, steps.drop, widest, found,
            )  # fmt: skip
        out[0, 2] = out[:, 2].sum(axis=0)
        return measures_of(out[0], self.intercept)


class Split:
    """The state that `kernels` describes."""

    def __init__(
        self, train: Floats, test: Floats, leverage: Floats, tolerance: float, most_rank: int
    ) -> None:
        self.train, self.test, self.base_leverage, self.tolerance = train, test, leverage, tolerance
        self.basis = np.empty((most_rank, test.shape[1]))
        self.pivots = np.empty(most_rank, dtype=np.intp)
        self.rank = 0
        self.aliased = np.empty(0, dtype=np.intp)

    @classmethod
    def each_of(cls, f: Factors) -> list["Split"]:
        return [
            cls(train.copy(), test.copy(), leverage[None], f.tolerance, min(train.shape))
            for train, test, leverage in zip(f.train, f.test, f.leverage, strict=True)
        ]

    def become(self, inside: Bools) -> None:
        state = self.train, self.test, self.basis, self.pivots
        for at in np.flatnonzero(~inside[self.pivots[: self.rank]])[::-1]:
            kernels.leave(*state, self.rank, at)
            self.rank -= 1
        waiting = inside.copy()
        waiting[self.pivots[: self.rank]] = False
        self.rank = kernels.enter(*state, self.rank, np.flatnonzero(waiting), self.tolerance)
        waiting[self.pivots[: self.rank]] = False
        self.aliased = np.flatnonzero(waiting)

    def leverage(self) -> Floats:
        if not self.base_leverage.size:
            return self.base_leverage
        basis = self.basis[: self.rank]
        return np.asarray(self.base_leverage + np.einsum("ij,ij->j", basis, basis))

    def directions(self, owner: Ints, n_terms: int, wanted: bool) -> tuple[Floats, Floats, Ints]:
        """What dropping each term would free, and the rows of the answer that are each term's."""
        k = self.rank if wanted else 0
        u, ut = np.zeros((k, k)), np.zeros((k, self.test.shape[1]))
        if not wanted:
            return u, ut, _NONE
        terms = owner[self.pivots[:k]]
        places = np.argsort(terms, kind="stable")
        bounds = np.searchsorted(terms[places], np.arange(n_terms + 1))
        first = bounds[terms[places]]
        kernels.directions(self.train, self.basis, self.pivots, k, places, first, u, ut)
        return u, ut, bounds
