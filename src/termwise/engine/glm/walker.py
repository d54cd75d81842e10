"""Steps from one model of a family to its neighbours, each of which needs a fit of its own."""

from collections.abc import Sequence
from copy import copy
from typing import Protocol

import numpy as np
from attrs import evolve

from termwise.contracts import Floats, Subset
from termwise.design.design import Design
from termwise.engine.base import Measures, Steps
from termwise.engine.glm.likelihood import Anchor
from termwise.engine.wide import least_squares_engine

MANY_STEPS = 1_000
SHORTLIST = 32
"""Steps for each df."""


class Fitter(Protocol):
    design: Design

    def anchor(self, eta: Floats) -> Anchor: ...
    def measure(self, subsets: Sequence[Subset], anchor: Anchor | None) -> Measures: ...
    def fit_batch(
        self, subsets: Sequence[Subset], anchor: Anchor | None
    ) -> tuple[Floats, list[int], Floats]: ...


class GlmWalker:
    """Each fit starts from the Hessian of the model that the walker stands on."""

    def __init__(self, engine: Fitter) -> None:
        self._engine = engine
        self._terms: Subset = ()
        self._anchor: Anchor | None = None

    def change(self, add: Subset, drop: Subset) -> Measures:
        self._terms = tuple(sorted({*self._terms}.difference(drop).union(add)))
        deviance, _, etas = self._engine.fit_batch([self._terms], self._anchor)
        if deviance[0] < np.inf:
            self._anchor = self._engine.anchor(etas[0])
        return self._engine.measure([self._terms], self._anchor)

    def neighbours(self, steps: Steps) -> Measures:
        subsets = [steps.subset(self._terms, index) for index in range(len(steps.add))]
        return self._engine.measure(subsets, self._anchor)

    def shortlist(self, steps: Steps) -> Steps:
        """By the anchor's least-squares problem: for an addition, that is Rao's score test."""
        design = copy(self._engine.design)
        # Reducing p columns takes about as long as p² / 100 fits. A wide table is not reduced.
        reducing = design.width**2 / 100 if design.width < design.sample.n else 0
        if self._anchor is None or len(steps.add) < max(MANY_STEPS, reducing):
            return steps
        curvature, pull = self._anchor
        design.sample = evolve(design.sample, y=pull / curvature, weights=curvature, offset=None)
        walker = least_squares_engine(design).walker()
        walker.change(self._terms, ())
        rss, df, _ = walker.neighbours(steps)
        order = np.lexsort((rss, df))
        place = np.arange(len(order)) - np.searchsorted(df[order], df[order])
        return steps.pick(np.sort(order[place < SHORTLIST]))
