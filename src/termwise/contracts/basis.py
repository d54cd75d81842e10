"""What a basis is: a way to turn a variable into columns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from attrs import frozen

from termwise.contracts.arrays import Floats, Ints
from termwise.contracts.expr import Expansion, Expr

State = Mapping[str, Any]
"""What a basis learns from the training rows. It must be JSON: lists, not arrays."""

Kind = Literal["number", "date", "labels"]


@frozen(eq=False)
class Labels:
    """A column of categories: row i has the level `levels[codes[i]]`. Some may be unused."""

    codes: Ints
    levels: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Labels":
        return type(self)(self.codes[rows], self.levels)


class Basis(ABC):
    """A family of shapes. Subclass it as a frozen attrs class whose fields are the call's options.

    `x` is finite and has no missing value. Raise `TermwiseError` (or `ValueError`) for options or
    values that make no sense; the core adds the name of the term.
    """

    @property
    def takes(self) -> Kind:
        """What `x` is: floats, `Labels`, or floats that must come from dates.

        A date arrives as days since 1970-01-01, so a basis of numbers also takes dates.
        """
        return "number"

    @property
    def has_levels(self) -> bool:
        """Whether the columns are indicators of levels, so that a combination can be unseen."""
        return self.takes == "labels"

    @property
    def censored(self) -> bool:
        """Whether it makes a censored response, from a time and an event."""
        return False

    @property
    def most_variables(self) -> int:
        """How many variables a call may name. With several, `x` has one column for each."""
        return 1

    def learn(self, x: Any, *, constant_in_model: bool) -> State:
        """Learn knots, scales or levels from the training values.

        Only where `constant_in_model` may the columns be centred, or a reference level dropped:
        elsewhere that would change the fit.
        """
        return {}

    @abstractmethod
    def columns(self, x: Any, state: State) -> Floats:
        """The columns, shaped (rows, width). Each row depends on that row of `x` alone."""

    def names(self, variables: Sequence[str], state: State) -> Sequence[str] | None:
        """A name for each coefficient. With None, the core numbers them after the term."""
        return None

    def readable(self, state: State) -> Floats | None:
        """Where `names` describe plainer columns than those computed, the map between them.

        It is M, shaped (1 + width, width), such that columns = [1, named columns] @ M.
        """
        return None

    def expressions(self, x: Any, state: State) -> Sequence[Expr] | Expansion | None:
        """The columns again, for the equation and the exports.

        `x` is an `Expr`, or a tuple of them for several variables. With None, the equation shows
        the state instead, and the model cannot be exported.
        """
        return None
