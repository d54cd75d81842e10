"""A fitted model as versioned JSON. It holds no rows, and loading it runs none of it as code."""

import hashlib
import json
import math
from collections.abc import Mapping
from os import PathLike
from typing import Any

from attrs import frozen

from termwise.contracts import Floats
from termwise.errors import TermwiseError
from termwise.fitted_model import Fitted
from termwise.output.files import checked_path, write_whole
from termwise.output.schema import Damaged, check_single, converter, structured

FORMAT = "termwise model"
VERSION = 2


def save(fitted: Fitted, path: str | PathLike[str]) -> None:
    document = {"format": FORMAT, "version": VERSION, "formula": fitted.formula}
    document |= converter.unstructure(fitted)
    document["checksum"] = checksum(document)
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in document.items()]
    content = ("{\n" + ",\n".join(lines) + "\n}\n").encode()
    try:
        _read(content)
    except (TermwiseError, Damaged) as error:
        raise TermwiseError(f"The model was not saved, as it would not load: {error}") from error
    write_whole(path, content)


def load(path: str | PathLike[str]) -> Fitted:
    try:
        return _read(checked_path(path).read_bytes())
    except OSError as error:
        raise TermwiseError(f"Cannot read {str(path)!r}: {error.strerror}.") from error
    except TermwiseError as error:
        raise TermwiseError(f"Cannot load {str(path)!r}: {error}") from error
    except Damaged as error:
        raise TermwiseError(
            f"{str(path)!r} is damaged, or is not a saved model: {error}. "
            "Restore it from a copy, or fit the model and save it again."
        ) from error


def checksum(document: Mapping[str, Any]) -> str:
    """Of the values, not the text, so that a tool may lay the file out anew or write -0.0 as 0."""
    content = {key: value for key, value in document.items() if key != "checksum"}
    values = json.loads(json.dumps(content), parse_int=float, parse_float=lambda s: float(s) + 0.0)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _read(content: bytes) -> Fitted:
    try:
        document = json.loads(content, parse_constant=_finite, parse_float=_finite)
    except (ValueError, RecursionError) as error:
        raise Damaged(f"it is not valid JSON ({error})") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise Damaged(f'it lacks "format": "{FORMAT}"')
    version = structured(document, _Header).version
    if version > VERSION:
        raise TermwiseError(
            f"it has format version {version}, and this termwise reads up to {VERSION}. "
            "Upgrade termwise."
        )
    fitted = structured(_from_version_1(document) if version == 1 else document, Fitted)
    _check(fitted)
    if document.get("checksum") != checksum(document):
        raise Damaged("its checksum shows that it was changed after it was saved")
    return fitted


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(f"{text:.20} is not a finite number")
    return value


@frozen
class _Header:
    version: int


@frozen
class _Version1:
    """What version 1 holds of the figures that version 2 adds. Least squares left two as null."""

    root: Floats
    n: int
    deviance: float
    dispersion: float | None
    squares: float | None


def _from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    old = structured(document, _Version1)
    df = old.root.shape[-1] if old.root.ndim == 2 else 0
    if old.squares is not None:
        return document | {"edf": df}
    dispersion = old.deviance / (old.n - df) if old.n > df else "nan"
    return document | {"edf": df, "dispersion": dispersion, "squares": document["deviance"]}


def _check(fitted: Fitted) -> None:
    """What the types cannot say."""
    width = fitted.intercept + sum(block.width for block in fitted.blocks)
    factors = [fitted.covariance_factor, *([fitted.sandwich.factor] if fitted.sandwich else [])]
    factors += [] if fitted.undetermined is None else [fitted.undetermined.T]
    shaped = fitted.coefficients.shape == (width,) and all(f.ndim == 2 for f in factors)
    if not (shaped and all(len(f) == width for f in factors) and fitted.df <= width):
        raise Damaged("its coefficients do not match its terms")
    if fitted.n < max(fitted.edf, 1) or not fitted.total_weight > 0:
        raise Damaged("it counts too few rows")
    for encoder in (fitted.response, *fitted.offsets):
        check_single(encoder)
