"""What an offer is: terms that `curves=` and `interactions=` add without their being written."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from attrs import frozen

from termwise.contracts.arrays import Floats
from termwise.contracts.basis import Kind, Labels


@frozen
class Shape:
    """A column, or a basis of one: `Shape("age", "ns", (4,))` is `ns(age, 4)`. Shapes nest."""

    of: "str | Shape"
    basis: str | None = None
    args: tuple[Any, ...] = ()
    options: tuple[tuple[str, Any], ...] = ()
    clamp: bool = False

    @property
    def variable(self) -> str:
        return self.of if isinstance(self.of, str) else self.of.variable


Alternatives = Sequence[Shape]
"""A model has at most one of them."""


class Predictors(Protocol):
    """The formula's bare columns at the training rows. The response is not to be seen."""

    @property
    def curved(self) -> Sequence[str]:
        """Those that `curves=` asks for, but for the factors."""

    @property
    def crossed(self) -> Sequence[str]:
        """Those that `interactions=` asks for."""

    @property
    def explosive(self) -> bool:
        """Whether the mean can grow much faster than the linear predictor, as under a log link."""

    @property
    def shrinking(self) -> bool:
        """Whether `shrink=` is on, so that a term may be more flexible than the rows bear."""

    def kind(self, name: str) -> Kind:
        """It is "labels" for any column that the formula takes as a factor."""

    def is_time(self, name: str) -> bool:
        """Whether it holds dates, or is the `order=` column."""

    def numbers(self, name: str) -> Floats:
        """With NaN for a missing value. A date is days since 1970."""

    def labels(self, name: str) -> Labels:
        """Any column as levels, with the code -1 for a missing value."""

    def columns(self, shape: Shape) -> Floats:
        """Shaped (rows, width), with NaN in the rows that lack its variable."""


class Offer:
    """Every installed offer is asked, whenever `curves=` or `interactions=` is on."""

    def line(self, name: str, predictors: Predictors) -> Shape | None:
        """What should stand in for a bare column of numbers or dates, if anything."""
        return None

    def shapes(self, name: str, predictors: Predictors) -> Alternatives:
        """Alternatives to one of the `curved` columns."""
        return ()

    def terms(self, predictors: Predictors) -> Iterable[Sequence[Alternatives]]:
        """Further terms. Each is a product of one or more sets of alternatives."""
        return ()
