"""Least squares on a table with far more columns than any model uses. It is read, not copied."""

from termwise.engine.wide.engine import WideEngine, is_wide

__all__ = ["WideEngine", "is_wide"]
