"""Finds plugins by entry point, on first use, and makes their objects from names."""

import inspect
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import EntryPoint, entry_points
from threading import RLock
from typing import Any, Generic, Literal, ParamSpec, TypeVar

import attrs

from termwise.core.plugins.adapters import WRAPPERS, FromFunction, FromObject, Wrapper
from termwise.core.plugins.defaults import LACKING, RESERVED, YIELDING
from termwise.core.plugins.discovery import KINDS, check_complete, check_name, kind_of, offers
from termwise.core.syntax import Call, literal, parse_call
from termwise.errors import PluginError, TermwiseError, unknown, warn

T = TypeVar("T")
P = ParamSpec("P")

_AT_RUN_TIME = "registered at run time"


@attrs.frozen
class Plugin:
    kind: str
    name: str
    cls: Callable[..., Any]
    """The class, or what stands in for one: called with the options, it gives the object."""
    package: str

    @property
    def source(self) -> object:
        """The class, function or object that its author wrote."""
        if isinstance(self.cls, FromFunction):
            return self.cls.function
        return self.cls.plugin if isinstance(self.cls, FromObject) else self.cls

    @property
    def yields(self) -> bool:
        """Whether it is a built-in that gives up its name to another plugin."""
        return self.name in YIELDING.get(self.kind, ()) and self.package.startswith("termwise ")


@attrs.define
class Registry:
    claims: dict[tuple[str, str], list[Plugin]] = attrs.field(factory=dict)
    faults: list[str] = attrs.field(factory=list)
    disabled: list[str] = attrs.field(factory=list)
    """The entry points that were switched off, each with its package."""

    def load(self, points: Iterable[EntryPoint], disabled: Iterable[str] = ()) -> None:
        """One by one, since pluggy's own loader stops at the first broken entry point."""
        off = {_normal(name) for name in disabled}
        for point in sorted(points, key=lambda point: _project(point) != "termwise"):
            project = _project(point)
            package = f"{project} {point.dist.version}" if point.dist else project
            if off & {_normal(project), _normal(point.name)}:
                self.disabled.append(f"{point.name!r} of {package}")
                continue
            try:
                offered = [Plugin(*offer, package) for offer in offers(point.load())]
            except (Exception, SystemExit) as error:
                reason = error if isinstance(error, TermwiseError) else f"It raised {error!r}."
                self.faults.append(f"Plugin {point.name!r} of {package} was passed over. {reason}")
                continue
            for plugin in offered:
                self._add(plugin)

    def _add(self, plugin: Plugin) -> None:
        claims = self.claims.setdefault((plugin.kind, plugin.name), [])
        if any(claim.cls is plugin.cls for claim in claims):
            return
        if claims and plugin.name in RESERVED[plugin.kind]:
            self.faults.append(
                f"The {plugin.kind} {plugin.name!r} of {plugin.package} was passed over. "
                f"The name is taken by {claims[0].package}."
            )
            return
        claims[:] = [claim for claim in claims if not claim.yields]
        claims.append(plugin)
        if len(claims) > 1:
            self.faults.append(_dispute(claims))

    def find(self, kind: str, name: str) -> Plugin:
        claims = self.claims.get((kind, name))
        if not claims:
            error = unknown(kind, name, sorted(n for k, n in self.claims if k == kind))
            if lacking := LACKING.get(kind, {}).get(name.casefold()):
                error = TermwiseError(f"The {kind} {name!r} is lacking: {lacking}")
            off = [f"TERMWISE_DISABLE has switched off {point}." for point in self.disabled]
            raise TermwiseError(" ".join([str(error), *self.faults, *off]))
        if len(claims) > 1:
            raise PluginError(_dispute(claims))
        return claims[0]

    def every(self, kind: str) -> list[Plugin]:
        """Those of one kind whose names are not in dispute, with the built-in ones first."""
        return [
            claims[0] for key, claims in self.claims.items() if key[0] == kind and len(claims) == 1
        ]

    def plugins(self) -> list[Plugin]:
        return [plugin for key in sorted(self.claims) for plugin in self.claims[key]]


def _project(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.strip().lower())


def _dispute(claims: list[Plugin]) -> str:
    packages = " and ".join(plugin.package for plugin in claims)
    return (
        f"The {claims[0].kind} {claims[0].name!r} is claimed by {packages}, so it cannot be used. "
        "Uninstall one, or name it in TERMWISE_DISABLE."
    )


_installed: Registry | None = None
_loading = RLock()


def installed() -> Registry:
    """The registry of this process. It is there before any warning, which may be an error."""
    global _installed
    with _loading:
        if _installed is None:
            _installed = Registry()  # a plugin may use termwise as it is imported
            disabled = os.getenv("TERMWISE_DISABLE", "").split(",")
            try:
                _installed.load(entry_points(group="termwise"), disabled)
            except BaseException:  # Ctrl-C must not leave half a registry
                _installed = None
                raise
            for fault in _installed.faults:
                warn(fault)
        return _installed


def register(name: str, plugin: T, kind: Literal["basis", "criterion", "search"] = "basis") -> T:
    """Give a name to a plugin's class, an object of it, or a function of the given `kind`.

    The name lasts for this process, and replaces what was registered under it before.
    """
    found = kind_of(plugin)
    check_name(found or kind, name)
    cls: Callable[..., Any]
    if found and isinstance(plugin, type):
        check_complete(cls := plugin)
    elif found:
        cls = FromObject(plugin)
    elif isinstance(plugin, type) or not callable(plugin):
        raise TermwiseError(
            f"Cannot register {plugin!r:.80} as {name!r}. Give a function, or a subclass of "
            "Basis, Criterion, Search, Family, Solver or Offer, or an object of one."
        )
    elif kind in WRAPPERS:
        cls = FromFunction(WRAPPERS[kind], plugin)
    else:
        raise unknown("kind", kind, WRAPPERS, " of function")
    key, claims = (found or kind, name), installed().claims
    for taken in claims.get(key, []):
        if taken.package != _AT_RUN_TIME and not taken.yields:
            raise PluginError(f"The {key[0]} {name!r} is taken by {taken.package}. Choose another.")
    claims[key] = [Plugin(*key, cls, _AT_RUN_TIME)]
    return plugin


@attrs.frozen
class Portable(Generic[P, T]):
    """A function that takes the names registered here along to a worker process."""

    function: Callable[P, T]
    registered: list[Plugin] = attrs.field(
        factory=lambda: [p for p in installed().plugins() if p.package == _AT_RUN_TIME]
    )

    def __call__(self, *args: P.args, **options: P.kwargs) -> T:
        installed().claims.update({(p.kind, p.name): [p] for p in self.registered})
        return self.function(*args, **options)


def build(kind: str, call: Call) -> Any:
    """The object that a call such as `cv(folds=5)` stands for."""
    plugin = installed().find(kind, call.name)
    try:
        return plugin.cls(*call.args, **dict(call.options))
    except Exception as error:
        known = inspect.signature(plugin.cls).parameters
        takes_any = any(option.kind is option.VAR_KEYWORD for option in known.values())
        for key, _ in call.options:
            if key not in known and not takes_any:
                raise unknown("option", key, known, f" of {call.name}") from None
        if not isinstance(error, ValueError | TypeError):
            raise PluginError(
                f"The {kind} {call.written()[:200]} ({plugin.package}) failed with {error!r}."
            ) from error
        reason = str(error.args[0] if error.args else error).split("__init__() ")[-1]
        raise TermwiseError(
            f"The {kind} {call.written()[:200]} is not valid: {reason.rstrip('.')}. "
            f"Its options are: {', '.join(known) or 'none'}."
        ) from error


def resolve(kind: str, given: object) -> Any:
    """An object from a name, a call in a string, a class, an object or a plain function."""
    if isinstance(given, str):
        return build(kind, parse_call(given))
    if kind_of(given) == kind:
        if not isinstance(given, type):
            return given
        check_complete(given)
        try:
            return given()
        except TypeError as error:
            raise TermwiseError(f"Give {given.__name__}(...) with its options: {error}.") from error
    if callable(given) and not isinstance(given, type) and kind in WRAPPERS:
        return WRAPPERS[kind](given)
    cls = given if isinstance(given, type) else type(given)
    raise TermwiseError(
        f"{kind}= takes a name or a {KINDS[kind].base.__name__}, not {cls.__name__}."
    )


def _claim(plugin: object) -> Plugin | None:
    source = plugin.function if isinstance(plugin, Wrapper) else type(plugin)
    plugins = installed().plugins()
    return next((p for it in (plugin, source) for p in plugins if p.source is it), None)


def origin(plugin: object) -> str:
    """The package that an object came from or, if none offers it, its module."""
    if (claim := _claim(plugin)) and claim.package != _AT_RUN_TIME:
        return claim.package
    source = plugin.function if isinstance(plugin, Wrapper) else type(plugin)
    return getattr(source, "__module__", None) or type(source).__module__


def describe(plugin: object) -> str:
    """An object as a user would ask for it, with the options that are not at their defaults."""
    cls, claim = type(plugin), _claim(plugin)
    if claim and claim.source is plugin:
        return claim.name
    if isinstance(plugin, Wrapper):
        name = claim.name if claim else getattr(plugin.function, "__name__", "function")
        return Call(name, plugin.args, tuple(plugin.options.items())).written().removesuffix("()")
    options = []
    for field in attrs.fields(cls) if attrs.has(cls) else ():
        value = getattr(plugin, field.name)
        if not isinstance(value, str | int | float | None):
            options += [f"{field.alias}=..."] * (value is not field.default)
        elif value != field.default:
            options.append(f"{field.alias}={literal(value)}")
    name = claim.name if claim else cls.__name__
    return f"{name}({', '.join(options)})" if options else name


def broken(plugin: object, fault: str) -> PluginError:
    """The error for a plugin that broke its contract."""
    kind = kind_of(plugin) or "plugin"
    return PluginError(f"The {kind} {describe(plugin)} ({origin(plugin)}) {fault}.")


@contextmanager
def blaming(plugin: object, during: str = "", refusing: str | None = None) -> Iterator[None]:
    """Name the plugin and its package if it crashes `during` something, such as "in score()".

    A `TermwiseError` passes as it is. With `refusing`, any `ValueError` is a refusal of that.
    """
    try:
        yield
    except PluginError:
        raise
    except Exception as error:
        if refusing is not None and isinstance(error, ValueError):
            raise TermwiseError(f"{refusing}: {error}") from error
        if isinstance(error, TermwiseError):
            raise
        raise broken(
            plugin, " ".join(filter(None, ["failed", during, f"with {error!r}"]))
        ) from error
