"""The search tree: its nodes, and the rules that say which models a node may hold."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple, Protocol

import numpy as np
from attrs import frozen

from termwise.contracts import Bools, Floats, Ints, Problem, Subset
from termwise_searches.exhaustive.cost_model import has_alternatives


@frozen(eq=False)
class Nodes:
    """One node a row. It stands for every legal model from `fixed` to `fixed | free`."""

    fixed: Bools
    free: Bools
    floors: Floats
    """By size, a loss that none of its models goes under."""
    share: Floats
    """Of the whole search, for the progress bar."""

    def __len__(self) -> int:
        return len(self.share)

    def __getitem__(self, rows: slice | Bools | Ints) -> "Nodes":
        return Nodes(self.fixed[rows], self.free[rows], self.floors[rows], self.share[rows])

    @staticmethod
    def join(parts: Sequence["Nodes"]) -> "Nodes":
        if len(parts) == 1:
            return parts[0]
        fields = ((part.fixed, part.free, part.floors, part.share) for part in parts)
        return Nodes(*map(np.concatenate, zip(*fields, strict=True)))

    def under(self, ceilings: Floats) -> "Nodes":
        """Those that might hold a model that places."""
        return self[np.asarray(((self.floors <= ceilings) & (self.floors < np.inf)).any(axis=1))]

    @property
    def alive(self) -> Bools:
        return np.asarray((self.floors < np.inf).any(axis=1))

    @cached_property
    def lowest(self) -> Floats:
        return np.asarray(self.floors.min(axis=0, initial=np.inf))


class Candidates(NamedTuple):
    """Legal models that might place, one a row."""

    chosen: Bools
    size: Ints
    loss: Floats
    """A floor under the loss; minus infinity if that or the size is in doubt."""

    def pick(self, rows: Bools | Ints) -> "Candidates":
        return Candidates(*(field[rows] for field in self))  # type: ignore[arg-type]


class Progress(NamedTuple):
    """What became of some nodes: each of their models is here, or cannot place."""

    found: Candidates
    open: Nodes
    """The last is to be explored first."""
    steps: int
    work: float
    """A count of operations, scaled to be about a nanosecond each."""


class Walker(Protocol):
    """A way to explore nodes. `explore` changes nothing, so a lost task can be run again."""

    @property
    def portable(self) -> bool:
        """Whether it may run in another thread or process."""

    @property
    def batch(self) -> int:
        """The most nodes that one task should have."""

    def explore(self, nodes: Nodes, ceilings: Floats, work: float) -> Progress:
        """Get somewhere, and return after about this much work."""


class Rules:
    """Legality, for many nodes at once.

    A clause is a set of terms of which a model needs one if it has the clause's owner. The owner
    of a kept set is -1.
    """

    def __init__(self, problem: Problem) -> None:
        terms = problem.terms
        self.max_size = problem.max_size
        self.widths = np.array([len(term.columns) for term in terms], dtype=np.intp)
        self.first_column = np.array([term.columns.start for term in terms], dtype=np.intp)
        self.groups = np.array([term.group for term in terms], dtype=np.intp)
        self.clauses = [(-1, kept) for kept in problem.keep]
        self.clauses += [(t, need) for t, term in enumerate(terms) for need in term.needs]
        self.owners, self.members, self.bounds = flatten(self.clauses)
        self.has_rivals = has_alternatives(terms)
        self.plain = not (self.clauses or self.has_rivals or (self.widths != 1).any())

    def root(self) -> Nodes:
        free = np.ones((1, len(self.widths)), dtype=bool)
        return self.settle(Nodes(~free, free, np.zeros((1, self.max_size + 1)), np.ones(1)))

    def columns(self, terms: Ints) -> Ints:
        widths = self.widths[terms]
        offsets = np.repeat(self.first_column[terms] - (widths.cumsum() - widths), widths)
        return np.asarray(offsets + np.arange(len(offsets)))

    def settle(self, nodes: Nodes) -> Nodes:
        """Draw the consequences of each node's choices. One with no legal model is not `alive`."""
        fixed, free = nodes.fixed, nodes.free
        while True:
            room = self.max_size - fixed @ self.widths
            possible = room >= 0
            free = free & ~fixed & (self.widths <= room[:, None])
            if self.has_rivals:
                taken = np.zeros((len(fixed), self.groups.max() + 1), dtype=bool)
                rows, terms = fixed.nonzero()
                taken[rows, self.groups[terms]] = True
                possible &= taken.sum(axis=1) == fixed.sum(axis=1)
                free &= ~taken[:, self.groups]
            if not self.clauses:
                break
            options = self._count(fixed | free)
            binding = fixed[:, self.owners] | (self.owners < 0)
            possible &= ~(binding & (options == 0)).any(axis=1)
            lost, forced = np.zeros_like(free), np.zeros_like(free)
            rows, clauses = ((options == 0) & ~binding).nonzero()
            lost[rows, self.owners[clauses]] = True
            rows, at = np.repeat(binding & (options == 1), np.diff(self.bounds), axis=1).nonzero()
            forced[rows, self.members[at]] = True
            if not (free & (lost | forced))[possible].any():
                break
            fixed, free = fixed | (forced & free), free & ~lost
        return Nodes(fixed, free, np.where(possible[:, None], nodes.floors, np.inf), nodes.share)

    def legal(self, chosen: Bools) -> Bools:
        """For models that are within `max_size` and have no two alternatives."""
        if not self.clauses:
            return np.ones(len(chosen), dtype=bool)
        binding = chosen[:, self.owners] | (self.owners < 0)
        return np.asarray(~(binding & (self._count(chosen) == 0)).any(axis=1))

    def _count(self, present: Bools) -> Ints:
        """How many terms of each clause are present."""
        sums = np.zeros((len(present), len(self.members) + 1), dtype=np.intp)
        np.cumsum(present[:, self.members], axis=1, out=sums[:, 1:])
        return np.diff(sums[:, self.bounds], axis=1)


def flatten(clauses: Sequence[tuple[int, Sequence[int]]]) -> tuple[Ints, Ints, Ints]:
    """Owners, all members end to end, and where each clause's members start and stop."""
    owners = np.array([owner for owner, _ in clauses], dtype=np.intp)
    members = np.fromiter(chain.from_iterable(terms for _, terms in clauses), dtype=np.intp)
    return owners, members, np.cumsum([0, *(len(terms) for _, terms in clauses)])


def subsets(chosen: Bools) -> list[Subset]:
    terms = tuple(chosen.nonzero()[1].tolist())
    return [terms[a:b] for a, b in pairwise([0, *chosen.sum(axis=1).cumsum().tolist()])]
