"""What a search is, and the problem that it is given.

The core owns legality, scores, ties, the best models so far and the budget. A search only decides
where to look.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol

import numpy as np
from attrs import field, frozen, validators

from termwise.contracts.arrays import Bools, Floats, Ints
from termwise.contracts.criterion import Context, Splits
from termwise.contracts.terms import Subset, Term

if TYPE_CHECKING:
    from termwise.contracts.solver import Solver


@frozen
class Move:
    """One step from a cursor's model. Both `add` and `drop` are set in a swap."""

    add: int | None
    drop: int | None
    subset: Subset
    """The model that it leads to."""
    score: float
    deviance: float
    df: int
    improves: bool
    """It beats the cursor's model, or ties with it and is simpler."""


class Moves(Protocol):
    """The legal steps from one model, scored by updating its fit."""

    @property
    def score(self) -> Floats: ...
    @property
    def deviance(self) -> Floats: ...
    @property
    def df(self) -> Ints: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: int) -> Move: ...
    def __iter__(self) -> Iterator[Move]: ...

    def best(self, among: Bools | None = None) -> Move | None:
        """The lowest score, with ties broken by the core's rule. None if there is no move."""


class Cursor(Protocol):
    """A model that can be changed a term at a time. Each model that it visits is offered."""

    @property
    def subset(self) -> Subset: ...
    @property
    def score(self) -> float: ...
    @property
    def deviance(self) -> float: ...
    @property
    def df(self) -> int: ...
    @property
    def path(self) -> tuple[Subset, ...]: ...

    def moves(
        self,
        *,
        add: bool = False,
        drop: bool = False,
        swap: bool = False,
        margins: bool = False,
        shortlist: bool = False,
        estimated: bool = False,
    ) -> Moves:
        """Score the legal steps of the given kinds.

        Changing to a wider alternative counts as adding, and to a narrower one as dropping.
        With `margins`, a product may bring in the margins that it lacks. With `shortlist`, where
        each step needs its own fit and all would take long, only the most promising are given.
        With `estimated`, all are then given, with scores that are only estimates.
        """

    def apply(self, move: Move) -> None:
        """Take a step that `moves` gave, or a copy of one with another legal `subset`."""


@frozen(eq=False)
class LeastSquares:
    """The problem in few rows: RSS(S) = rss + min |y - x[:, S] b|² over the columns S.

    Weights are applied, the intercept is projected out, and each column has length 1 (or 0 if it
    is constant). `x` has at most one row more than it has columns, and may be singular.
    """

    x: Floats
    y: Floats
    rss: float
    tolerance: float
    """A column adds nothing to the rank if what is left of it is no longer than this."""
    rounding: float
    """Any smaller RSS counts as this much, so that exact fits tie."""


@frozen(eq=False)
class Rows:
    """The rows themselves, each times the root of its weight, for bounds on held-out loss.

    The columns are those of `LeastSquares`: centred if there is an intercept, and of length 1.
    """

    x: Floats
    y: Floats
    constant: Floats | None
    """The intercept's column, of length 1."""
    splits: Splits
    scored: Bools
    """False, shaped (repeats, rows), for a held-out row whose loss is not counted."""


class Problem(Protocol):
    """All that a search may know and do."""

    @property
    def terms(self) -> Sequence[Term]: ...
    @property
    def keep(self) -> tuple[Subset, ...]:
        """A model has at least one term from each tuple."""

    @property
    def max_size(self) -> int:
        """The most columns that a model's terms may have."""

    @property
    def per_size(self) -> bool: ...
    @property
    def n_best(self) -> int: ...
    @property
    def n_jobs(self) -> int: ...
    @property
    def context(self) -> Context: ...
    @property
    def rng(self) -> np.random.Generator: ...
    @property
    def best(self) -> Subset:
        """The best model so far. The smallest is offered before a search starts."""

    @property
    def holds_out(self) -> bool:
        """Whether the criterion scores rows that were held out."""

    @property
    def updates(self) -> bool:
        """Whether neighbouring models are scored by cheap updates, and not by a fit for each."""

    @property
    def solver(self) -> "Solver":
        """For a search that needs the columns or the family's derivatives, as the lasso does."""

    def legal(self, subset: Subset) -> bool:
        """Whether it obeys alternatives, hierarchy, `keep` and `max_size`."""

    def smallest(self, including: Iterable[int] = ()) -> Subset:
        """These terms, the kept ones and their margins."""

    def largest(self) -> Subset:
        """The widest term of each group that hierarchy allows. It may pass `max_size`."""

    def find(self, terms: str | Sequence[str]) -> Subset:
        """The terms written as in a formula."""

    def plain_winner(self) -> Subset | None:
        """What this search chooses without `curves=` and `interactions=`; None if neither is on."""

    def cursor(self, start: Subset | None = None) -> Cursor:
        """A cursor at `start`, or at the smallest model."""

    def offer(self, subsets: Sequence[Subset]) -> Floats:
        """Fit and rank legal models, and return their scores. Large batches are the fastest.

        Only a model that would place is checked for legality; `check_search` checks them all.
        """

    def spend(self, work: int = 1, done: float | None = None) -> bool:
        """Count models looked at, and the share `done` if known. False means stop now."""

    def budget(self, work: float) -> AbstractContextManager[None]:
        """Within it, `spend` also says stop once the solver has done about so many operations."""

    def least_squares(self) -> LeastSquares | None:
        """None unless the solver is least squares."""

    def rows(self) -> Rows | None:
        """None unless the solver is least squares, rows are held out, and all are in memory."""

    def ranks(self, subsets: Sequence[Subset]) -> Ints:
        """For each set of terms, legal or not, how many independent columns it has."""

    def deviance_floors(self, subsets: Sequence[Subset]) -> Floats:
        """For each set of terms, legal or not, a deviance that no model within it goes under."""

    def ceilings(self, *, held_out: bool = False, tolerance: float = 0.0) -> Floats:
        """By size, the most deviance with which a model could still place or tie.

        Size here is rank less the intercept, from 0 to `max_size`. A ceiling is infinite where
        the criterion has no floor or the solver no bounds, and negative where nothing can place.
        With `held_out`, it limits the weighted sum of held-out losses instead. With a `tolerance`,
        a model must win by that much, in the criterion's units.
        """

    def report(self, unexplored: Floats, *, held_out: bool = False) -> None:
        """Give, by size, the least deviance among models neither offered nor ruled out.

        The core turns the last report into the gap, also after Ctrl-C.
        """


@frozen
class Outcome:
    """What a search has to say beyond the models that it offered."""

    gap: float | None = field(default=None, validator=validators.optional(validators.ge(0)))
    """The most by which any model could beat those found: 0 claims a proof."""
    path: tuple[Subset, ...] = ()
    chosen: Subset | None = None
    """The answer, for a search whose own rule overrides the best score."""


class Search(ABC):
    """A way to look for models. Subclass it as a frozen attrs class of its options."""

    @abstractmethod
    def run(self, problem: Problem) -> Outcome:
        """Offer models, or walk a cursor, for as long as `problem.spend` allows."""
