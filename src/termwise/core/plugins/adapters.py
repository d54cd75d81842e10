"""Plain functions and ready-made objects as plugins."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from attrs import field, frozen

from termwise.contracts import (
    Basis,
    Context,
    Criterion,
    Fits,
    Floats,
    Outcome,
    Problem,
    Search,
    State,
)
from termwise.errors import TermwiseError


@frozen
class Wrapper:
    """A function, and the options that follow the arguments which the core gives it."""

    leading: ClassVar[int] = 1
    """How many arguments the core gives."""

    function: Callable[..., Any]
    args: tuple[Any, ...] = ()
    options: Mapping[str, Any] = field(factory=dict, hash=False)

    def call(self, *given: object) -> Any:
        return self.function(*given, *self.args, **self.options)


class FunctionBasis(Wrapper, Basis):
    """`f(x, ...)` gives the columns. It learns nothing."""

    def learn(self, x: Floats, *, constant_in_model: bool) -> State:
        # A function that uses x.mean(), say, would fit well and then predict wrongly.
        probe = np.quantile(x, np.linspace(0, 1, 16), method="nearest")
        with np.errstate(all="ignore"):
            whole, half = self.columns(probe, {}), self.columns(probe[7::-1], {})
        if len(whole) == len(probe) and not _same(whole[7::-1], half):
            raise TermwiseError(
                "the function's value for one row depends on the other rows, so it would predict "
                "wrongly. Write a Basis class, and move what comes from the data into learn()."
            )
        return {}

    def columns(self, x: Floats, state: State) -> Floats:
        return np.atleast_1d(np.asarray(self.call(x.copy()), dtype=float))


def _same(a: Floats, b: Floats) -> bool:
    rounding = 1e-9 * np.abs(a[np.isfinite(a)]).max(initial=0)
    return a.shape == b.shape and np.allclose(a, b, rtol=0, atol=rounding, equal_nan=True)


class FunctionCriterion(Wrapper, Criterion):
    """`f(fits, context, ...)` gives the scores. It has no floor."""

    leading = 2

    def score(self, fits: Fits, context: Context) -> Floats:
        return np.asarray(self.call(fits, context))


class FunctionSearch(Wrapper, Search):
    """`f(problem, ...)` offers models. It need return nothing."""

    def run(self, problem: Problem) -> Outcome:
        outcome = self.call(problem)
        return Outcome() if outcome is None else outcome


WRAPPERS: dict[str, type[Wrapper]] = {
    "basis": FunctionBasis,
    "criterion": FunctionCriterion,
    "search": FunctionSearch,
}


@frozen
class FromFunction:
    """Stands in for a class: called with options, it gives the plugin."""

    wrapper: type[Wrapper]
    function: Callable[..., Any]

    @property
    def __signature__(self) -> inspect.Signature:
        try:
            whole = list(inspect.signature(self.function).parameters.values())
        except ValueError:  # many compiled functions have none
            whole = []
        ufunc = isinstance(self.function, np.ufunc)  # its next argument is where to write
        return inspect.Signature([] if ufunc else whole[self.wrapper.leading :])

    def __call__(self, *args: Any, **options: Any) -> Wrapper:
        self.__signature__.bind(*args, **options)
        return self.wrapper(self.function, args, options)


@frozen
class FromObject:
    """Stands in for a class whose options are already chosen."""

    plugin: object

    def __call__(self) -> object:
        return self.plugin
