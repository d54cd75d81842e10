"""How each type in a fitted model is written as JSON, and checked as it is read back."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import cattrs
import numpy as np
from attrs import evolve, frozen
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from termwise.contracts import Family, Floats, Kind
from termwise.core.design.blocks import Block
from termwise.core.design.encoders import Encoder
from termwise.core.formula.terms import applied, variable
from termwise.core.plugins import registry
from termwise.core.syntax import Call
from termwise.errors import TermwiseError
from termwise.fitted_model import Fitted, Sandwich

T = TypeVar("T")


class Damaged(Exception):
    """What is wrong with the file."""


@frozen(kw_only=True)
class _Columns:
    label: str
    names: tuple[str, ...]
    indicator: bool
    means: tuple[float, ...] = ()


@frozen(kw_only=True)
class _Variable(_Columns):
    variable: str
    kind: Kind
    zone: str | None = None


@frozen(kw_only=True)
class _Applied(_Columns):
    basis: str
    package: str
    args: list[Any]
    options: dict[str, Any]
    inputs: tuple[Encoder, ...]
    state: dict[str, Any]
    clamp: bool
    limits: tuple[tuple[float, float], ...]


def structured(document: Any, kind: type[T]) -> T:
    """The document as that type. A fault is named by the key that holds it."""
    try:
        return converter.structure(document, kind)
    except RecursionError:
        raise Damaged("its terms are nested too deeply") from None
    except cattrs.BaseValidationError as error:
        key, cause = None, error
        while isinstance(cause, cattrs.BaseValidationError):
            cause = cause.exceptions[0]  # type: ignore[assignment]
            notes = getattr(cause, "__notes__", ())
            key = next(
                (n.name for n in notes if isinstance(n, cattrs.AttributeValidationNote)), key
            )
        if isinstance(cause, TermwiseError | Damaged):
            raise cause from None
        if isinstance(cause, KeyError):
            raise Damaged(f"{cause.args[0]!r} is missing") from error
        raise Damaged(f"{_KEYS.get(str(key), key)!r} holds {cause!s:.60}") from error


def check_single(encoder: Encoder) -> None:
    if len(encoder.names) != 1 or encoder.indicator:
        raise Damaged(f"{encoder.part.label!r:.80} is not one column")


def _exactly(*kinds: type) -> Callable[[Any, Any], Any]:
    """cattrs would convert, and so read "no" as True."""

    def check(value: Any, _: Any) -> Any:
        if type(value) not in kinds or (type(value) is int and abs(value) >= 2**63):
            raise TypeError(repr(value))
        return value

    return check


def _read_float(value: Any, _: Any) -> float:
    """JSON has no infinite or undefined numbers, so they are written as text."""
    return float(value if value in ("inf", "-inf", "nan") else _exactly(int, float)(value, _))


def _read_count(value: Any, _: Any) -> int:
    if _exactly(int)(value, _) < 0:
        raise ValueError(value)
    return int(value)


def _read_array(value: Any, _: Any) -> Floats:
    array = np.array(_exactly(list)(value, _))
    if array.dtype.kind not in "if":
        raise TypeError(repr(value))
    return array.astype(float)


def _read_matrix(value: Any, _: Any) -> Floats:
    return _read_array(value, _) if value != [] else np.empty((0, 0))


def _literal(value: Any) -> Any:
    """An option of a basis, as the parser would give it."""
    if isinstance(value, dict):
        raise Damaged("an option of a basis is not a number, text or list")
    return tuple(map(_literal, value)) if isinstance(value, list) else value


def _is_json(value: object) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_json(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(map(_is_json, value))
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, str | int | None)


def _write_encoder(encoder: Encoder) -> Any:
    part = encoder.part
    common: dict[str, Any] = {"label": part.label, "names": encoder.names}
    common |= {"indicator": encoder.indicator, "means": encoder.means}
    if part.call is None:
        plain = _Variable(
            variable=part.variables[0], kind=encoder.kind, zone=encoder.zone, **common
        )
        return converter.unstructure(plain)
    if not _is_json(state := dict(encoder.state)):
        fault = "that is not JSON: it may hold lists, dicts with text keys, text and finite numbers"
        raise registry.broken(part.basis, f"learned a state for {part.label} {fault}")
    entry = _Applied(
        basis=part.call.name,
        package=registry.origin(part.basis),
        args=list(part.call.args),
        options=dict(part.call.options),
        inputs=encoder.inputs,
        state=state,
        clamp=part.clamp,
        limits=encoder.limits,
        **common,
    )
    return converter.unstructure(entry)


def _read_encoder(value: Any, _: Any) -> Encoder:
    if "variable" in _exactly(dict)(value, _):
        entry: _Columns = (plain := converter.structure(value, _Variable))
        encoder = Encoder(variable(plain.variable), plain.names, plain.kind, zone=plain.zone)
        sound = len(plain.names) == 1 + plain.indicator
    else:
        entry = based = converter.structure(value, _Applied)
        encoder = _with_basis(based)
        sound = bool(based.names) and len(based.limits) in (0, len(based.inputs))
    if not sound or len(entry.means) not in (0, len(entry.names) - entry.indicator):
        raise Damaged(f"{entry.label!r:.80} has the wrong shape")
    part = evolve(encoder.part, label=entry.label)
    encoder = evolve(encoder, part=part, indicator=entry.indicator, means=entry.means)
    try:
        mapping = encoder.readable()
        mapping = None if mapping is None else mapping.astype(float, casting="safe")
    except Exception as error:
        raise Damaged(f"the state of {entry.label!r:.80} makes no sense to its basis") from error
    if mapping is not None and mapping.shape != (1 + len(entry.names), len(entry.names)):
        raise Damaged(f"the state of {entry.label!r:.80} does not match its columns")
    return encoder


def _with_basis(entry: _Applied) -> Encoder:
    try:
        registry.installed().find("basis", entry.basis)
    except TermwiseError as error:
        raise TermwiseError(
            f"{entry.label} needs the basis {entry.basis!r}, from {entry.package}."
            f" Install that package, or register the basis again. {error}"
        ) from error
    for inner in entry.inputs:
        check_single(inner)
    options = tuple((key, _literal(value)) for key, value in entry.options.items())
    call = Call(entry.basis, _literal(entry.args), options)
    part = applied(call, [inner.part for inner in entry.inputs], entry.clamp)
    return Encoder(part, entry.names, "number", entry.inputs, entry.state, entry.limits)


def _read_block(value: Any, _: Any) -> Block:
    if not _exactly(list)(value, _):
        raise Damaged("a term has no parts")
    return Block(converter.structure(value, tuple[Encoder, ...]))


_KEYS = {"covariance_factor": "root", "factor": "root", "rss": "squares"}
"""The fields that the format has other names for."""

converter = cattrs.Converter()
converter.register_structure_hook(str, _exactly(str))
converter.register_structure_hook(bool, _exactly(bool))
converter.register_structure_hook(int, _read_count)
converter.register_structure_hook(float, _read_float)
converter.register_structure_hook(Encoder, _read_encoder)
converter.register_structure_hook(Block, _read_block)
converter.register_structure_hook(
    Family, lambda v, _: registry.resolve("family", _exactly(str)(v, _))
)
converter.register_structure_hook_func(lambda kind: kind == Floats, _read_array)
converter.register_unstructure_hook(float, lambda v: float(v) if math.isfinite(v) else str(v))
converter.register_unstructure_hook(int, int)
converter.register_unstructure_hook(Encoder, _write_encoder)
converter.register_unstructure_hook(Block, lambda block: list(map(_write_encoder, block.encoders)))
converter.register_unstructure_hook(Family, registry.describe)
converter.register_unstructure_hook_func(lambda kind: kind == Floats, np.ndarray.tolist)
converter.register_unstructure_hook(bool, bool)
for cls in (Sandwich, Fitted):
    renamed: dict[str, Any] = {
        name: override(rename=key, struct_hook=_read_matrix if key == "root" else None)
        for name, key in _KEYS.items()
    }
    converter.register_structure_hook(cls, make_dict_structure_fn(cls, converter, **renamed))
    converter.register_unstructure_hook(cls, make_dict_unstructure_fn(cls, converter, **renamed))
