"""Reads what a plugin module offers, and says what is wrong with one that cannot be used."""

import inspect
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import pluggy

from termwise.contracts import Basis, Criterion, Family, Offer, Search, Solver
from termwise.contracts import hooks as hookspecs
from termwise.core.syntax import quote
from termwise.errors import PluginError, unknown


class Kind(NamedTuple):
    base: type
    hook: str


KINDS = {
    "basis": Kind(Basis, "termwise_bases"),
    "criterion": Kind(Criterion, "termwise_criteria"),
    "search": Kind(Search, "termwise_searches"),
    "family": Kind(Family, "termwise_families"),
    "solver": Kind(Solver, "termwise_solvers"),
    "offer": Kind(Offer, "termwise_offers"),
}
_OF_THE_CORE = {"basis": ("c", "offset", "oneof", "range")}
"""Words of the formula language."""


def kind_of(plugin: object) -> str | None:
    """Which contract a class, or an object's class, is written to."""
    cls = plugin if isinstance(plugin, type) else type(plugin)
    return next((kind for kind, (base, _) in KINDS.items() if issubclass(cls, base)), None)


def offers(module: object) -> Iterator[tuple[str, str, type]]:
    """The kind, name and class of each plugin in a module."""
    version = getattr(module, "TERMWISE_CONTRACT", 1)
    if version != hookspecs.CONTRACT_VERSION:
        raise PluginError(
            f"It was written for contract version {version!r}, and this termwise has version "
            f"{hookspecs.CONTRACT_VERSION}. Upgrade the older of the two."
        )
    manager = pluggy.PluginManager("termwise")
    manager.add_hookspecs(hookspecs)
    manager.register(module)
    _check_hooks(module, {caller.name for caller in manager.get_hookcallers(module) or ()})
    for kind, (base, hook) in KINDS.items():
        for caller in getattr(manager.hook, hook).get_hookimpls():
            offer = caller.function()
            if not isinstance(offer, Mapping):
                raise PluginError(f"{hook} must return a dict from names to classes.")
            for name, cls in offer.items():
                check_name(kind, name)
                if not (isinstance(cls, type) and issubclass(cls, base)):
                    raise PluginError(f"Its {kind} {name!r} must be a subclass of {base.__name__}.")
                check_complete(cls)
                yield kind, name, cls


def _check_hooks(module: object, marked: set[str]) -> None:
    hooks = [hook for _, hook in KINDS.values()]
    for name in sorted(marked.difference(hooks)):
        raise unknown("hook", name, hooks)
    for name in hooks:
        if name not in marked and inspect.isroutine(getattr(module, name, None)):
            raise PluginError(f"{name} lacks the decorator @hookimpl, from termwise.contracts.")
    if not marked:
        raise PluginError(f"It has no hook. Put @hookimpl on one of {', '.join(hooks)}.")


def check_name(kind: str, name: object) -> None:
    if not isinstance(name, str) or quote(name) != name:
        raise PluginError(
            f"{name!r} cannot name a plugin. Use letters, digits and _, and start with a letter."
        )
    if name in _OF_THE_CORE.get(kind, ()):
        raise PluginError(f"The {kind} {name!r} is taken by termwise itself. Choose another.")


def check_complete(cls: type) -> None:
    if missing := sorted(getattr(cls, "__abstractmethods__", ())):
        raise PluginError(f"The class {cls.__name__} must define {', '.join(missing)}.")
