"""Least squares: factor each node afresh, and give it to the walk that suits it."""

import numpy as np

from termwise.contracts import Floats, LeastSquares, Subset
from termwise_searches.exhaustive.factored import ENOUGH, Factored, Reduced
from termwise_searches.exhaustive.inverse.driver import descend
from termwise_searches.exhaustive.ordering import careful_order
from termwise_searches.exhaustive.rotations.driver import ascend
from termwise_searches.exhaustive.tree import Candidates, Nodes, Progress, Rules


class Squares:
    portable = True
    batch = 16

    def __init__(self, rules: Rules, squares: LeastSquares, n: int, best: Subset) -> None:
        self.data = Reduced(rules, squares, np.vstack([squares.x.T, squares.y]), n)
        self.rules, self.best = rules, best

    def explore(self, nodes: Nodes, ceilings: Floats, work: float) -> Progress:
        """Take nodes from the end, until one is left unfinished or the work is done."""
        left, steps, spent = len(nodes), 0, 0.0
        found = [Candidates(nodes.fixed[:0], np.zeros(0, np.intp), np.zeros(0))]
        opened = nodes[:0]
        while left and spent < work and not opened and sum(len(f.loss) for f in found) < ENOUGH:
            left -= 1
            progress = self._visit(nodes[left : left + 1], ceilings, max(work - spent, work / 2))
            found.append(progress.found.pick(self.rules.legal(progress.found.chosen)))
            opened, steps, spent = progress.open, steps + progress.steps, spent + progress.work
        merged = Candidates(*map(np.concatenate, zip(*found, strict=True)))
        return Progress(merged, Nodes.join([nodes[:left], opened]), steps, spent)

    def _visit(self, nodes: Nodes, ceilings: Floats, work: float) -> Progress:
        node = Factored(self.data, nodes, np.flatnonzero(nodes.free[0]), ceilings)
        inverse = node.inverse()
        if inverse and inverse.is_accurate:
            return descend(node, inverse, work)
        order, handover = careful_order(node, inverse, self.best)
        return ascend(Factored(self.data, nodes, order[::-1], ceilings), handover, work)
