"""The factors of a term, as they are written."""

from attrs import frozen

from termwise.contracts import Basis
from termwise.core.syntax import Call


@frozen(eq=False)
class Part:
    """A variable, or a basis applied to parts: `age`, `ns(log(age), 4)`."""

    label: str
    variables: tuple[str, ...]
    basis: Basis | None = None
    inputs: tuple["Part", ...] = ()
    call: Call | None = None
    """The basis's name and literal options, from which a saved model makes it again."""
    clamp: bool = False
    """Hold the inputs to their training range."""

    def __eq__(self, other: object) -> bool:
        """The same shape, however it is spelt: `ns(x, 3)` is `ns(x, df=3)`."""
        if not isinstance(other, Part) or self.variables != other.variables:
            return False
        mine, theirs = [(p.basis, p.inputs, p.clamp) for p in (self, other)]
        return self.label == other.label or mine == theirs

    def __hash__(self) -> int:
        return hash(self.variables)
