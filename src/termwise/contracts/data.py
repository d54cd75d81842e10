"""What a solver is given: the rows, the candidate columns, and the rows to hold out."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np
from attrs import frozen

from termwise.contracts.arrays import Bools, Floats, Ints
from termwise.contracts.criterion import UNUSED, Folds, LeaveOneOut, Splits
from termwise.contracts.terms import Subset, Term

T = TypeVar("T")


@frozen(eq=False)
class Chunk:
    """Consecutive rows of the sample."""

    x: Floats
    y: Floats
    weights: Floats | None
    offset: Floats | None
    marks: Any = None
    """These rows of the array, shaped (..., rows), that `Design.map` was given."""


@frozen(eq=False)
class TermPart:
    """One factor of a term's product, as a penalty needs to know it."""

    width: int
    """Without the last column that marks missing values, if there is one."""
    marks_missing: bool
    has_levels: bool
    has_reference: bool
    """Whether one level has no column."""
    roughness: Floats | None
    """For a curve f with the coefficients b, ∫ f''² over the training range is b' roughness b."""


class Sample(Protocol):
    """The rows that every candidate is fitted to."""

    @property
    def n(self) -> int: ...
    @property
    def n_cases(self) -> int:
        """The rows, or the sum of their frequencies."""

    @property
    def counts(self) -> Floats:
        """How many cases each row stands for."""

    @property
    def y(self) -> Floats: ...
    @property
    def weights(self) -> Floats | None: ...
    @property
    def trials(self) -> Floats | None: ...
    @property
    def weight_scale(self) -> float:
        """What brings the weights to a mean of 1, where their scale means nothing; else 1."""

    @property
    def independent(self) -> bool:
        """False with groups, times, copied rows or sampling weights."""


class Design(Protocol):
    """The candidate terms, and their columns. The intercept is not among those."""

    @property
    def sample(self) -> Sample: ...
    @property
    def terms(self) -> Sequence[Term]: ...
    @property
    def intercept(self) -> bool: ...
    def columns_of(self, subset: Subset) -> Ints: ...

    def parts_of(self, term: int) -> Sequence[TermPart]:
        """The term's columns are the products of theirs, with the last varying fastest."""

    def chunk(self, rows: slice = ..., subset: Subset | None = None) -> Chunk:
        """The columns of some terms, or of all. They may be a view of the table: do not write."""

    def map(self, function: Callable[[Chunk], T], subset: Subset | None = None) -> Iterator[T]:
        """`function` of each chunk, in order, for a table that may not fit in memory."""


@frozen(eq=False, slots=False)
class Holdout:
    """A criterion's splits, checked. Rows that no fit could predict are not scored."""

    splits: Splits
    scored: Bools
    """Shaped (repeats, rows): the rows whose held-out loss counts."""
    weight: float
    """Of all the scored rows, in all repeats."""
    coverage: int
    """The held-out loss is at least this many times the training deviance."""
    extra: Chunk | None = None
    """Every term's columns at the rows of a separate test table."""
    notes: tuple[str, ...] = ()

    @cached_property
    def marks(self) -> Ints | None:
        """Twice each row's fold label, plus 1 if it is scored."""
        if not isinstance(self.splits, Folds):
            return None
        labels = self.splits.labels
        return np.asarray(
            2 * labels.astype(np.min_scalar_type(-2 * int(labels.max()) - 4)) + self.scored
        )

    @cached_property
    def fits(self) -> int:
        """How many times a model is fitted again."""
        one_out = isinstance(self.splits, LeaveOneOut)
        return int(self.scored.sum()) if one_out else max(len(self.folds), 1)

    @property
    def has_spread(self) -> bool:
        """Whether there are several held-out losses, from which to get a standard error."""
        return self.fits > 1

    @cached_property
    def folds(self) -> list[tuple[int, int]]:
        """Each repeat and fold that has rows to score."""
        repeats = enumerate(self.splits.labels if isinstance(self.splits, Folds) else ())
        return [
            (r, int(fold)) for r, labels in repeats for fold in np.unique(labels[self.scored[r]])
        ]

    def trains(self, label: Ints, fold: int) -> Bools:
        """Whether rows with this label are fitted when `fold` is held out."""
        forward = isinstance(self.splits, Folds) and self.splits.forward
        return np.asarray((label < fold if forward else label != fold) & (label != UNUSED))

    def masks(self) -> tuple[Bools, Bools]:
        """Shaped (folds, rows): the rows that are fitted, and those that are scored."""
        if not isinstance(self.splits, Folds):
            scored = np.eye(self.scored.shape[1], dtype=bool)[self.scored[0]]
            return ~scored, scored
        labels = self.splits.labels
        return (
            np.array([self.trains(labels[r], fold) for r, fold in self.folds]),
            np.array([(labels[r] == fold) & self.scored[r] for r, fold in self.folds]),
        )


class _Weighted(Protocol):
    @property
    def y(self) -> Floats: ...
    @property
    def weights(self) -> Floats | None: ...


def weights_of(rows: _Weighted) -> Floats:
    """The weights of a sample or a chunk, which are ones if none were given."""
    return np.ones(len(rows.y)) if rows.weights is None else rows.weights
