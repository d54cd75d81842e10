"""How termwise refuses and warns."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any


class TermwiseError(ValueError):
    """A refusal. Its message names the column, term or plugin at fault, and the remedy."""


class PluginError(TermwiseError):
    """A plugin broke its contract. The message names the plugin and its package."""


class TermwiseWarning(UserWarning):
    """The result stands, but termwise did something that the caller may not expect."""


_quiet = ContextVar("quiet", default=False)


def warn(message: str) -> None:
    """Give a `TermwiseWarning` that points at the caller's own line."""
    if _quiet.get():
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] == "termwise":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, TermwiseWarning, stacklevel=level)


@contextmanager
def without_warnings() -> Iterator[None]:
    """Silence `warn` in this thread alone. Python's own filters are shared by all threads."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


@contextmanager
def passing_refusals() -> Iterator[list[TermwiseError]]:
    """Go on after a refusal, which the list then holds. A plugin's fault is still raised."""
    refusals: list[TermwiseError] = []
    try:
        yield refusals
    except PluginError:
        raise
    except TermwiseError as refusal:
        refusals.append(refusal)


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few items, for a message."""
    shown = [repr(item) for item in items]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def check_whole(option: str, value: Any, least: int, most: int | None = None) -> None:
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if whole and least <= int(value) and (most is None or int(value) <= most):
        return
    span = f", {least} or more" if most is None else f" from {least} to {most:,}"
    raise TermwiseError(f"{option}= must be a whole number{span}, not {value!r}.")


def check_choice(option: str, value: Any, choices: Iterable[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        shown = value if isinstance(value, str | int | float | None) else type(value).__name__
        raise unknown("value", shown, choices, f" for {option}=")


def check_share(option: str, value: Any, example: float) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise TermwiseError(
            f"{option}= must lie between 0 and 1, such as {example}, not {value!r}."
        )


def unknown(kind: str, name: object, known: Iterable[str], where: str = "") -> TermwiseError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    names = list(known)
    folded = {option.casefold(): option for option in names}
    near = get_close_matches(str(name)[:200].casefold(), folded, n=1, cutoff=0.5)
    if near:
        advice = f"Did you mean {folded[near[0]]!r}?"
    else:
        advice = f"Choose from {listing(names, 20)}." if names else "There is none to choose."
    return TermwiseError(f"Unknown {kind} {name!r}{where}. {advice}")
