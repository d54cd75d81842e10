"""Pictures. Each takes and returns matplotlib axes. Import this late: it loads matplotlib."""

from __future__ import annotations

from collections.abc import Callable
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from termwise.contracts import Family
from termwise.core.design.sample import Sample
from termwise.core.search.run import Found
from termwise.errors import TermwiseError, listing
from termwise.fitted_model import Fitted
from termwise.inference.residuals import residuals
from termwise.output.files import write_whole
from termwise.output.plots import canvas, diagnostics, effects, fits, search, studies, trade_off
from termwise.output.plots.canvas import Where
from termwise.output.plots.rows import drawable, is_yes_or_no

if TYPE_CHECKING:  # the results draw themselves, so they import this module
    from termwise.studies.results import Assessment, BiasVariance, SizeCurve, Stability

FORMATS = ("png", "svg", "pdf")

_BY_TERM = {"effects": effects.effects, "basis": effects.basis}
_DIAGNOSTICS = {
    "residuals": diagnostics.against_fitted,
    "qq": diagnostics.quantiles,
    "spread": diagnostics.spread,
    "leverage": diagnostics.leverage,
    "calibration": diagnostics.calibration,
}


def plot_model(
    fitted: Fitted,
    sample: Sample | None,
    kind: str = "effects",
    ax: Where = None,
    term: str | None = None,
) -> Any:
    """One axes, or an array of them for a picture of several panels."""
    _check(kind, "effects", "fit", "basis", "diagnostics", *_DIAGNOSTICS)
    if sample is None:
        raise TermwiseError("Pictures need the training rows, which a saved model does not hold.")
    _needs_seen_responses(fitted.family, kind)
    sample = drawable(sample, fitted.variables)
    if kind in _BY_TERM:
        return _one_or_many(_BY_TERM[kind](fitted, sample, ax, term))
    _only_for(term, "term", '"effects" and "basis"')
    if kind == "fit":
        return fits.fit(fitted, sample, ax)
    kinds = [kind]
    if kind == "diagnostics":
        between = ["calibration"] if is_yes_or_no(fitted, sample) else ["qq", "spread"]
        if fitted.family.censored:  # its residuals are not meant to look normal
            between = []
        kinds = ["residuals", *between, "leverage"]
    found, axes = residuals(fitted, sample), canvas.panels(ax, len(kinds))
    for name, each in zip(kinds, axes, strict=True):
        _DIAGNOSTICS[name](each, fitted, sample, found)
    return _one_or_many(axes)


def plot_selection(
    found: Found,
    kind: str = "scores",
    ax: Where = None,
    *,
    test: Any = None,
    nested: SizeCurve | None = None,
) -> Axes:
    _check(kind, "scores", "terms", "fits", "errors", "gains", "path", "nested")
    _needs_seen_responses(found.request.family, kind)
    if kind == "errors" and found.request.family.censored:
        raise TermwiseError('A Cox model has no error for each row. Draw "scores" or "nested".')
    if kind == "errors":
        return search.errors(
            found, ax, None if test is None else found.request.sample_of(test, found.design.sample)
        )
    _only_for(test, "test", '"errors"')
    if kind == "nested":
        if nested is None:
            raise TermwiseError('The picture "nested" needs a search that was given nested=True.')
        return studies.size_curve(nested, ax, search.loss_name(found.request.family))
    pictures = {
        "scores": search.scores,
        "terms": search.terms,
        "fits": fits.rising,
        "gains": search.gains,
        "path": search.path,
    }
    return pictures[kind](found, ax)


def plot_bias_variance(
    result: BiasVariance,
    kind: str = "parts",
    ax: Where = None,
    alternative: int | str | None = None,
) -> Any:
    _check(kind, "parts", "errors", "fan", "by_x")
    if kind in ("fan", "by_x"):
        draw = trade_off.fan if kind == "fan" else trade_off.by_x
        return _one_or_many(draw(result, ax, alternative))
    _only_for(alternative, "alternative", '"fan" and "by_x"')
    return (trade_off.parts if kind == "parts" else trade_off.errors)(result, ax)


def plot_assessment(
    result: Assessment, kind: str = "errors", ax: Where = None, time: float | None = None
) -> Axes:
    if kind == "calibration" and result.survival:
        return studies.calibration_at(
            result, ax, result.survival.usual_time if time is None else time
        )
    _only_for(time, "time", 'a Cox model\'s "calibration"')
    _needs_seen_responses(result.fitted.family, kind)
    pictures = {
        "errors": studies.errors,
        "predictions": studies.predictions,
        "calibration": studies.calibration,
    }
    _check(kind, *pictures)
    return pictures[kind](result, ax)


def plot_stability(result: Stability, kind: str = "variables", ax: Where = None) -> Axes:
    shares = {"variables": result.variables, "terms": result.terms, "models": result.models}
    _check(kind, *shares)
    return studies.wins(shares[kind], kind, result.repeats, ax)


def picture_format(path: str | PathLike[str]) -> str:
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in FORMATS:
        raise TermwiseError(f"The picture {str(path)!r} must end in .png, .svg or .pdf.")
    return suffix


def save_picture(path: str | PathLike[str], draw: Callable[[Figure], object]) -> None:
    """Have `draw` fill an empty figure, and write it. No display is needed."""
    suffix, figure, content = picture_format(path), Figure(), BytesIO()
    draw(figure)
    figure.savefig(content, format=suffix, dpi=150)
    write_whole(path, content.getvalue())


def _check(kind: str, *known: str) -> None:
    if not isinstance(kind, str):
        raise TermwiseError(f"The kind of picture comes first, such as {known[0]!r}, then ax=.")
    if kind not in known:
        raise TermwiseError(f"There is no picture {kind!r}. Choose from {listing(known, 20)}.")


def _needs_seen_responses(family: Family, kind: str) -> None:
    if family.censored and kind in ("fit", "fits", "predictions", "calibration"):
        raise TermwiseError(
            f'The picture {kind!r} cannot show censored times. Draw a model\'s "effects", or the '
            '"calibration" of assess.'
        )


def _only_for(given: object, option: str, kinds: str) -> None:
    if given is not None:
        raise TermwiseError(f"{option}= goes only with {kinds}.")


def _one_or_many(axes: list[Axes]) -> Any:
    return axes[0] if len(axes) == 1 else np.array(axes, dtype=object)
