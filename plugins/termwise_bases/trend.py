"""A curve in time that can forecast."""

import numpy as np
from attrs import evolve, frozen

from termwise.contracts import Basis, Floats, State
from termwise.contracts.expr import Expansion, Expr, clamp, maximum, minimum
from termwise_bases.splines import NaturalSpline

RECENT = 1 / 3
"""The share of the range over which the slope at each end is taken."""


@frozen
class Trend(Basis):
    """`trend(x, df)`: a natural spline that carries on at its mean slope over the nearest third.

    The slope at the very end of a wiggly spline is mostly noise.
    """

    df: int

    def __attrs_post_init__(self) -> None:
        NaturalSpline(self.df)  # which checks the option

    def learn(self, x: Floats, *, constant_in_model: bool) -> State:
        return NaturalSpline(self.df).learn(x, constant_in_model=constant_in_model)

    def columns(self, x: Floats, state: State) -> Floats:
        low, high = state["knots"][0], state["knots"][-1]
        beyond = np.column_stack([np.minimum(x - low, 0), np.maximum(x - high, 0)])
        inside = NaturalSpline(self.df).columns(np.clip(x, low, high), state)
        return np.asarray(inside + beyond @ self._slopes(state))

    def expressions(self, x: Expr, state: State) -> Expansion:
        low, high = state["knots"][0], state["knots"][-1]
        inside = NaturalSpline(self.df).expressions(clamp(x, low, high), state)
        assert inside.matrix is not None
        terms = [*inside.terms, minimum(x - low, 0), maximum(x - high, 0)]
        return evolve(inside, terms=terms, matrix=np.vstack([inside.matrix, self._slopes(state)]))

    def _slopes(self, state: State) -> Floats:
        """Of each column, by least squares: a row for the low end, and one for the high."""
        low, high = state["knots"][0], state["knots"][-1]
        span = np.linspace(0, RECENT * (high - low), 33)
        centred = span - span.mean()
        ends = [low + span, high - span[::-1]]
        curves = [NaturalSpline(self.df).columns(points, state) for points in ends]
        return np.asarray(centred @ np.array(curves) / (centred @ centred))
