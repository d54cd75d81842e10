"""Branch and bound for any family and criterion: many nodes at a time, under any bound."""

from typing import Protocol

import numpy as np
from attrs import evolve, frozen

from termwise.contracts import Bools, Floats, Ints, Problem
from termwise_searches.exhaustive.cost_model import SLICE, floor_work
from termwise_searches.exhaustive.tree import Candidates, Nodes, Progress, Rules, subsets


class Bound(Protocol):
    @property
    def portable(self) -> bool: ...
    @property
    def work(self) -> float:
        """For one node."""

    def __call__(self, nodes: Nodes, grown: Bools) -> tuple[Floats, Ints]:
        """For each node, a floor under the loss of its models, and the least size of any.

        A node has `grown` if it has all the terms of its parent, and a floor from it.
        """


@frozen(eq=False)
class Deviance:
    """Dropping terms never lowers the deviance, so a node's largest model bounds the others."""

    problem: Problem
    portable = False

    @property
    def work(self) -> float:
        return floor_work(self.problem)

    def __call__(self, nodes: Nodes, grown: Bools) -> tuple[Floats, Ints]:
        floors = np.zeros(len(nodes))
        wanted = ~grown & nodes.free.any(axis=1)  # a single model may as well be offered
        if wanted.any():
            floors[wanted] = self.problem.deviance_floors(
                subsets((nodes.fixed | nodes.free)[wanted])
            )
        return floors, self.problem.ranks(subsets(nodes.fixed))


@frozen(eq=False)
class Batched:
    """With no bound it enumerates."""

    rules: Rules
    order: Ints
    """The terms, in the order in which to branch on them."""
    bound: Bound | None
    offer_work: float
    """For one model."""

    @property
    def portable(self) -> bool:
        return self.bound is not None and self.bound.portable

    @property
    def batch(self) -> int:
        each = max(self.offer_work, self.bound.work if self.bound else 0)
        return int(np.clip(SLICE / each, 1, 1024))

    def explore(self, nodes: Nodes, ceilings: Floats, work: float) -> Progress:
        """Split each node in two: the models without its first free term, and those with it."""
        split = nodes[np.repeat(np.arange(len(nodes)), 2)]
        parents = split.fixed | split.free
        rows, term = np.arange(len(split)), self.order[split.free[:, self.order].argmax(axis=1)]
        split.fixed[rows[1::2], term[1::2]] |= split.free[rows[1::2], term[1::2]]
        split.free[rows, term] = False
        split = self.rules.settle(evolve(split, share=split.share / 2))
        grown = ((split.fixed | split.free) == parents).all(axis=1) & (split.floors.min(axis=1) > 0)
        children, grown = split[split.alive], grown[split.alive]

        if self.bound and len(children):
            floors, least = self.bound(children, grown)
            most = (children.fixed | children.free) @ self.rules.widths
            sizes = np.arange(len(ceilings))
            within = (sizes >= least[:, None]) & (sizes <= most[:, None])
            floors = np.where(within, np.maximum(children.floors, floors[:, None]), np.inf)
            children = evolve(children, floors=floors).under(ceilings)

        is_open = np.asarray(children.free.any(axis=1))
        chosen = children.fixed[~is_open]
        found = Candidates(chosen, np.zeros(len(chosen), np.intp), np.full(len(chosen), -np.inf))
        work = 1e5 + len(grown) * (500 + (self.bound.work if self.bound else 0))
        return Progress(found, children[is_open], len(grown), work)
