"""Steps from one model of a family to its neighbours, each of which needs a fit of its own."""

from collections.abc import Sequence
from typing import Protocol

from termwise.contracts import Floats, Subset
from termwise.design.design import Design
from termwise.engine.base import Estimates, Measures, Steps
from termwise.engine.glm.likelihood import Anchor
from termwise.engine.glm.working import working_engine
from termwise.engine.holdout import Holdout

MUCH_WORK = 1_000_000
"""Rows times fits: about a tenth of a second."""
SET_UP = 1_000
"""A fit costs this many rows more than it has."""
FEWEST_RIVALS, MOST_RIVALS = 6, 40


class Fitter(Protocol):
    design: Design
    holdout: Holdout | None

    @property
    def columns(self) -> Floats: ...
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
        if deviance[0] < float("inf"):
            self._anchor = self._engine.anchor(etas[0])
        return self._engine.measure([self._terms], self._anchor)

    def neighbours(self, steps: Steps) -> Measures:
        subsets = [steps.subset(self._terms, index) for index in range(len(steps.add))]
        return self._engine.measure(subsets, self._anchor)

    def estimates(self, steps: Steps, always: bool = False) -> Estimates | None:
        """By the anchor's least-squares problem: for an addition, that is Rao's score test."""
        engine, holdout = self._engine, self._engine.holdout
        n, p = engine.design.sample.n, engine.design.width
        work = (n + SET_UP) * (1 + (holdout.fits if holdout else 0))
        # With fewer rows the estimates are worse, and the fits that check them are cheaper.
        rivals = max(MOST_RIVALS * SET_UP // work, FEWEST_RIVALS)
        reducing = p / 20 + p * p / 3000 if p < n else 0  # as a number of fits
        worthwhile = always or len(steps.add) >= rivals + max(MUCH_WORK / work, reducing)
        if self._anchor is None or not worthwhile:
            return None
        folds = holdout if holdout and not holdout.extra and p < n else None
        walker = working_engine(engine.design, engine.columns, self._anchor, folds).walker()
        start, near = walker.change(self._terms, ()), walker.neighbours(steps)
        here = engine.measure([self._terms], self._anchor)
        change, held_out = near.deviance - start.deviance, near.held_out - start.held_out
        if holdout and not folds:  # as AIC estimates it
            share = holdout.weight / engine.design.sample.total_weight
            held_out = share * (
                change + 2 * (near.df - start.df) / engine.design.sample.weight_scale
            )
        return Estimates(
            Measures(here.deviance + change, near.df, here.held_out + held_out), rivals
        )
