"""A fitted model as versioned JSON. It holds no rows, and loading it runs none of it as code."""

import hashlib
import json
import math
from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any, get_args

import attrs
import numpy as np

from termwise import registry
from termwise.contracts import Floats, Kind
from termwise.design.blocks import Block
from termwise.design.formula import applied, variable
from termwise.design.parts import Encoder
from termwise.errors import TermwiseError
from termwise.fitted import Fitted, Sandwich
from termwise.output.files import checked_path, write_whole
from termwise.syntax import MAX_DEPTH, Call

FORMAT = "termwise model"
VERSION = 2


class _Damaged(Exception):
    """What is wrong with the file."""


def save(fitted: Fitted, path: str | PathLike[str]) -> None:
    document = {"format": FORMAT, "version": VERSION, "formula": fitted.formula}
    for field in attrs.fields(Fitted):
        document[field.name] = _written(getattr(fitted, field.name))
    document["family"] = fitted.family_name
    document["checksum"] = checksum(document)
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in document.items()]
    content = ("{\n" + ",\n".join(lines) + "\n}\n").encode()
    try:
        _read(content)
    except (TermwiseError, _Damaged) as error:
        raise TermwiseError(f"The model was not saved, as it would not load: {error}") from error
    write_whole(path, content)


def load(path: str | PathLike[str]) -> Fitted:
    try:
        return _read(checked_path(path).read_bytes())
    except OSError as error:
        raise TermwiseError(f"Cannot read {str(path)!r}: {error.strerror}.") from error
    except TermwiseError as error:
        raise TermwiseError(f"Cannot load {str(path)!r}: {error}") from error
    except _Damaged as error:
        raise TermwiseError(
            f"{str(path)!r} is damaged, or is not a saved model: {error}. "
            "Restore it from a copy, or fit the model and save it again."
        ) from error


def checksum(document: Mapping[str, Any]) -> str:
    """Of the values, not the text, so that a tool may lay the file out anew or write -0.0 as 0."""
    content = {key: value for key, value in document.items() if key != "checksum"}
    values = json.loads(json.dumps(content), parse_int=float, parse_float=lambda s: float(s) + 0.0)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _written(value: Any) -> Any:
    match value:
        case Encoder():
            return _written_part(value)
        case Sandwich():
            return _written(attrs.asdict(value))
        case Block():
            return _written(value.encoders)
        case np.ndarray():
            return value.tolist()
        case np.generic():
            return _written(value.item())
        case tuple() | list():
            return [_written(item) for item in value]
        case Mapping():
            return {key: _written(item) for key, item in value.items()}
        case float() if not math.isfinite(value):
            return str(value)  # JSON has no such numbers
    return value


def _written_part(encoder: Encoder) -> dict[str, Any]:
    part = encoder.part
    common = {"label": part.label, "names": list(encoder.names), "indicator": encoder.indicator}
    common["means"] = list(encoder.means)
    if part.call is None:
        return {"variable": part.variables[0], "kind": encoder.kind, "zone": encoder.zone, **common}
    if not _is_json(state := dict(encoder.state)):
        fault = "that is not JSON: it may hold lists, dicts with text keys, text and finite numbers"
        raise registry.broken(part.basis, f"learned a state for {part.label} {fault}")
    return {
        "basis": part.call.name,
        "package": registry.origin(part.basis),
        "args": _written(part.call.args),
        "options": _written(dict(part.call.options)),
        "inputs": _written(encoder.inputs),
        "state": state,
        "clamp": part.clamp,
        "limits": _written(encoder.limits),
        **common,
    }


def _is_json(value: object) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_json(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(map(_is_json, value))
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, str | int | None)


def _read(content: bytes) -> Fitted:
    try:
        document = json.loads(content, parse_constant=_finite, parse_float=_finite)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise _Damaged(f'it lacks "format": "{FORMAT}"')
        version = _get(document, "version", _count)
        if version > VERSION:
            raise TermwiseError(
                f"it has format version {version}, and this termwise reads up to {VERSION}. "
                "Upgrade termwise."
            )
        fitted = _fitted(document)
        if document.get("checksum") != checksum(document):
            raise _Damaged("its checksum shows that it was changed after it was saved")
    except TermwiseError:
        raise
    except (ValueError, RecursionError) as error:
        raise _Damaged(f"it is not valid JSON ({error})") from error
    return fitted


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(f"{text:.20} is not a finite number")
    return value


Reader = Callable[[Any], Any]
"""Takes a JSON value, and gives it in the type that the model holds, or raises TypeError."""


def _get(document: Any, key: str, reader: Reader) -> Any:
    if not isinstance(document, dict) or key not in document:
        raise _Damaged(f"{key!r} is missing")
    try:
        return reader(document[key])
    except TermwiseError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise _Damaged(f"{key!r} holds {document[key]!r:.40}") from error


def _checked(holds: Callable[[Any], bool], reader: Reader = lambda value: value) -> Reader:
    def read(value: Any) -> Any:
        if not holds(value := reader(value)):
            raise TypeError
        return value

    return read


def _typed(*kinds: type) -> Reader:
    return _checked(lambda value: type(value) in kinds)


def _each(reader: Reader) -> Reader:
    return lambda value: tuple(map(reader, _typed(list)(value)))


def _pair(reader: Reader) -> Reader:
    return _checked(lambda items: len(items) == 2, _each(reader))


def _optional(reader: Reader) -> Reader:
    return lambda value: None if value is None else reader(value)


_text, _flag, _object = _typed(str), _typed(bool), _typed(dict)
_count = _checked(lambda value: 0 <= value < 2**63, _typed(int))


def _number(value: Any) -> float:
    return float(_typed(int, float)(value))


def _statistic(value: Any) -> float:
    return float(value) if value in ("inf", "-inf", "nan") else _number(value)


def _array(value: Any) -> Floats:
    return np.array(_each(_number)(value), dtype=float)


def _matrix(rows: Any) -> Floats:
    return np.array(_each(_array)(rows) or np.empty((0, 0)))


def _sandwich(entry: Any) -> Sandwich:
    readers = {"kind": _text, "root": _matrix, "df": _statistic, "unsupported": _each(_count)}
    return Sandwich(*(_get(entry, key, reader) for key, reader in readers.items()))


def _literal(value: Any) -> Any:
    return (
        _each(_literal)(value)
        if type(value) is list
        else _typed(str, int, float, bool, type(None))(value)
    )


_PLAIN: Mapping[object, Reader] = {
    bool: _flag,
    int: _count,
    float: _statistic,
    str: _text,
    float | None: _optional(_statistic),
    str | None: _optional(_text),
    tuple[str, ...]: _each(_text),
    tuple[str, str] | None: _optional(_pair(_text)),
    Mapping[str, int]: lambda value: {k: _count(v) for k, v in _object(value).items()},
}
"""By annotation, so that a plain field of `Fitted` is saved without a word here."""


def _fitted(document: dict[str, Any]) -> Fitted:
    special: Mapping[str, Reader] = {
        "response": _single,
        "blocks": _each(lambda parts: Block(_checked(bool, _each(_encoder))(parts))),
        "offsets": _each(_single),
        "coefficients": _array,
        "root": _matrix,
        "undetermined": _optional(_matrix),
        "ranges": lambda value: {k: _pair(_number)(v) for k, v in _object(value).items()},
        "sandwich": _optional(_sandwich),
        "family": lambda name: (
            None if name == "gaussian" else registry.resolve("family", _text(name))
        ),
    }
    fitted = Fitted(
        **{
            field.name: _get(document, field.name, special.get(field.name) or _PLAIN[field.type])
            for field in attrs.fields(Fitted)
            if field.name in document or field.default is attrs.NOTHING
        }
    )
    width = fitted.intercept + sum(block.width for block in fitted.blocks)
    if not fitted.df <= width == len(fitted.coefficients) == len(fitted.root):
        raise _Damaged("its coefficients do not match its terms")
    if fitted.n < max(fitted.df, 1) or not fitted.total_weight > 0:
        raise _Damaged("it counts too few rows")
    if fitted.family and fitted.dispersion is None:
        raise _Damaged("its family has no dispersion")
    return fitted


def _single(entry: Any, depth: int = 0) -> Encoder:
    encoder = _encoder(entry, depth)
    if len(encoder.names) != 1 or encoder.indicator:
        raise _Damaged(f"{encoder.part.label!r:.80} is not one column")
    return encoder


def _encoder(entry: Any, depth: int = 0) -> Encoder:
    label, names = _get(entry, "label", _text), _get(entry, "names", _checked(bool, _each(_text)))
    indicator = _get(entry, "indicator", _flag)
    width = len(names) - indicator
    means = _get(entry, "means", _each(_number)) if "means" in entry else ()
    if depth > MAX_DEPTH or ("variable" in entry and width != 1):
        raise _Damaged(f"{label!r:.80} has the wrong shape")
    if "variable" in entry:
        part = variable(_get(entry, "variable", _text))
        kind = _get(entry, "kind", _checked(get_args(Kind).__contains__))
        return Encoder(
            attrs.evolve(part, label=label),
            names,
            kind,
            indicator=indicator,
            means=means,
            zone=entry.get("zone"),
        )

    options = _get(
        entry, "options", lambda o: tuple((k, _literal(v)) for k, v in _object(o).items())
    )
    call = Call(_get(entry, "basis", _text), _get(entry, "args", _each(_literal)), options)
    inputs = _get(entry, "inputs", _each(lambda inner: _single(inner, depth + 1)))
    try:
        registry.installed().find("basis", call.name)
    except TermwiseError as error:
        raise TermwiseError(
            f"{label} needs the basis {call.name!r}, from {_get(entry, 'package', _text)}."
            f" Install that package, or register the basis again. {error}"
        ) from error
    part = applied(call, [inner.part for inner in inputs], _get(entry, "clamp", _flag))
    limits = _get(
        entry, "limits", _checked(lambda v: len(v) in (0, len(inputs)), _each(_pair(_number)))
    )
    state = _get(entry, "state", _object)
    encoder = Encoder(
        attrs.evolve(part, label=label), names, "number", inputs, state, limits, indicator, means
    )
    try:
        plain = encoder.readable()
        plain = None if plain is None else plain.astype(float, casting="safe")
    except Exception as error:
        raise _Damaged(f"the state of {label!r:.80} makes no sense to its basis") from error
    if plain is not None and plain.shape != (1 + len(names), len(names)):
        raise _Damaged(f"the state of {label!r:.80} does not match its columns")
    return encoder
