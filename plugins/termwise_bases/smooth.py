"""A spline whose columns run from the smoothest to the roughest."""

import numpy as np
from attrs import evolve, frozen

from termwise.contracts import Basis, Floats, State, TermwiseError
from termwise.contracts.expr import Expansion, Expr, clamp
from termwise_bases.options import check_whole
from termwise_bases.splines import NaturalSpline

MOST_DF = 10
MOST_POINTS = 4000
"""Past this many rows, the curves are made uncorrelated on quantiles, and on the knots."""


@frozen
class Smooth(Basis):
    """`smooth(x, df)`: the line, and the smoothest df - 1 curves of one natural spline.

    The curves are uncorrelated with the line and each other, as in Demmler and Reinsch's basis,
    so a smaller df is part of a larger one. Past the data they stay level, and the line goes on.
    """

    df: int = MOST_DF

    def __attrs_post_init__(self) -> None:
        check_whole("df", self.df, 1, MOST_DF)

    def learn(self, x: Floats, *, constant_in_model: bool) -> State:
        x, spline = np.sort(x), NaturalSpline(MOST_DF)
        state = spline.learn(x, constant_in_model=constant_in_model)
        mean = float(x.mean())
        if len(x) > MOST_POINTS:
            x = np.append(x[:: 1 + len(x) // MOST_POINTS], state["knots"])
        columns = np.column_stack([np.ones(len(x)), spline.columns(x, state)])
        size = columns.shape[1]
        if size == 2:
            return {**state, "mean": mean, "curves": [[], []]}
        whiten = np.linalg.inv(np.linalg.qr(columns, mode="r")) * np.sqrt(len(x))
        roughness = np.pad(spline.roughness(state), ((1, 0), (1, 0)))
        _, axes = np.linalg.eigh(whiten.T @ roughness @ whiten)
        curves = whiten @ axes[:, 2 : self.df + 1]  # the first two have no roughness: 1 and x
        curves *= np.where(columns[-1] @ curves < 0, -1, 1)
        return {**state, "mean": mean, "curves": curves.tolist()}

    def columns(self, x: Floats, state: State) -> Floats:
        curves, knots = self._curves(state), state["knots"]
        spline = NaturalSpline(MOST_DF).columns(np.clip(x, knots[0], knots[-1]), state)
        return np.column_stack([x - state["mean"], curves[0] + spline @ curves[1:]])

    def expressions(self, x: Expr, state: State) -> Expansion:
        curves, knots = self._curves(state), state["knots"]
        spline = NaturalSpline(MOST_DF).expressions(clamp(x, knots[0], knots[-1]), state)
        assert spline.matrix is not None
        matrix = np.pad(spline.matrix @ curves[1:], ((0, 1), (1, 0)))
        matrix[0, 1:] += curves[0]
        matrix[-1, 0] = 1
        loss = spline.loss * np.abs(curves).sum(axis=0).max(initial=1)
        return evolve(spline, terms=[*spline.terms, x - state["mean"]], matrix=matrix, loss=loss)

    def _curves(self, state: State) -> Floats:
        """Each is a column of weights: for the constant, and then for the spline's columns."""
        curves = np.array(state["curves"], dtype=float)
        if curves.ndim != 2 or len(curves) != len(state["knots"]):
            raise TermwiseError("its curves do not match its knots.")
        return curves
