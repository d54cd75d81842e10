"""Candidate terms, and models made of them."""

from attrs import frozen

Subset = tuple[int, ...]
"""A model, as sorted indices into `Problem.terms`."""


@frozen
class Term:
    """A block of columns that enters or leaves whole."""

    name: str
    columns: range
    group: int
    """A model has at most one term of a group."""
    needs: tuple[Subset, ...] = ()
    """Its margins: it enters only beside one term from each tuple."""
