"""Least squares on a table with far more columns than any model uses. It is read, not copied."""

from termwise.engine.wide.engine import least_squares_engine

__all__ = ["least_squares_engine"]
