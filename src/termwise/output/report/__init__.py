"""One self-contained page that lets a reviewer check a search."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from math import inf
from os import PathLike
from typing import TYPE_CHECKING

from termwise.core.design.sample import Data, Sample
from termwise.core.plugins.registry import describe
from termwise.core.search.request import Request
from termwise.core.search.run import Found
from termwise.fitted_model import Fitted
from termwise.fitting.fit import fit_entry
from termwise.output.equation import equation
from termwise.output.files import write_whole
from termwise.output.grid import Grid
from termwise.output.plots import plot_assessment, plot_model, plot_selection, plot_stability
from termwise.output.plots.rows import drawable, is_yes_or_no
from termwise.output.plots.search import winners
from termwise.output.report import record
from termwise.output.report.page import Code, Picture, Piece, page
from termwise.output.summary import model_summary, size_table, verdict

if TYPE_CHECKING:  # the results draw themselves, so they import this module
    from termwise.studies.results import Assessment, NearTies, Stability, Why

MOST_LISTED = 2000


def write_report(
    path: str | PathLike[str],
    found: Found,
    *,
    asked: Request,
    others: Mapping[str, object],
    whys: Sequence[Why],
    near_ties: NearTies | str,
    assessment: Assessment | str,
    stability: Stability | None = None,
) -> None:
    """A study that could not be had is given as the reason why, and the page says so.

    `asked` is the caller's request, on the whole table, and `others` the options that it lacks.
    """
    best = fit_entry(found, found.best)
    sections: dict[str, list[Piece]] = {
        "Equation": [
            Code(equation(best)),
            *(p for p in model_summary(best).pieces if p != best.formula),
        ],
        "Honest error": _error(assessment),
        "Why each term is in or out": _reasons(found, whys),
        "Near-ties": [
            _unavailable(near_ties) if isinstance(near_ties, str) else near_ties.summary()
        ],
        "Search": _search(found),
        **({"Stability": _stability(stability)} if stability else {}),
        "Effects and diagnostics": _pictures(found, best),
        "Rows": _rows(found.design.sample, asked.data),
        "Options and versions": [record.options(asked, others), record.versions(found)],
    }
    meaning = "A low score among these candidates does not make a model true, nor its terms causes."
    title = f"Model report: {best.response.part.label}"
    html = page(title, [Code(best.formula), verdict(found), meaning], sections)
    write_whole(path, html.encode())


def _unavailable(reason: str) -> str:
    return f"Not available. {reason}"


def _error(assessment: Assessment | str) -> list[Piece]:
    if isinstance(assessment, str):
        return [_unavailable(assessment), "The training error above is too small to stand for it."]
    kind = "calibration" if assessment.calibration or assessment.survival else "predictions"
    captions = {
        "errors": "The search beside a model with no terms and one with all. Lower is better.",
        kind: "Each row was predicted by a search that never saw it. "
        "Perfect predictions would lie on the dashed line.",
    }
    return [assessment.summary()] + [
        Picture(partial(plot_assessment, assessment, kind), caption)
        for kind, caption in captions.items()
    ]


def _reasons(found: Found, whys: Sequence[Why]) -> list[Piece]:
    rows = [
        {
            "Term": why.name,
            "Verdict": "in" if why.chosen else "out",
            "Cost": None if why.cost == inf else why.cost,
            "Best model with the opposite verdict": why.formula or "None is allowed.",
        }
        for why in sorted(whys, key=lambda why: (not why.chosen, why.cost * (1 - 2 * why.chosen)))
    ]
    meaning = (
        f"The cost is how much the score by {describe(found.criterion)} rises when a term that is "
        "in is forced out, or one that is out is forced in, and the search is run again. "
        "A small cost is a close call."
    )
    if any(why.cost < 0 for why in whys):
        meaning += " A negative cost marks a model that scores lower than the chosen one."
    if not all(why.proved for why in whys):
        meaning += " These searches were not all proved, so a better such model may exist."
    explained = {why.name for why in whys}
    rest = [
        block.label
        for t, block in enumerate(found.design.blocks)
        if t not in found.best.subset
        and block.label not in explained
        and not (len(block.encoders) == 1 and explained.issuperset(block.variables))
    ]
    return [
        meaning,
        Grid(rows),
        f"Also out, with no cost worked out: {_listed(rest)}." * bool(rest),
    ]


def _search(found: Found) -> list[Piece]:
    captions = {
        "scores": "The score ranks the models. It is no estimate of their error.",
        "terms": "Each column is one model.",
    }
    if len(winners(found)) == 1:
        captions.clear()
    if len(found.path) > 1:
        captions["path"] = "The terms that each step added (+) and dropped (−)."
    pictures = [Picture(partial(plot_selection, found, k), words) for k, words in captions.items()]
    candidates = _listed([term.name for term in found.design.terms]) or "none"
    return [*found.notes, size_table(found), *pictures, f"Candidate terms: {candidates}."]


def _stability(stability: Stability) -> list[Piece]:
    caption = "The whole search was repeated on each resample of the rows."
    return [stability.summary(), Picture(partial(plot_stability, stability, "variables"), caption)]


def _pictures(found: Found, best: Fitted) -> list[Piece]:
    sample = drawable(found.design.sample, best.variables)
    dots = "averaged in bins" if is_yes_or_no(best, sample) else "one by one"
    captions = {
        "fit": f"The model beside the training rows, {dots}.",
        "effects": f"Each term's effect about its mean. The points are partial residuals, {dots}.",
        "diagnostics": "Residuals of the training rows. "
        "The numbers are rows of the table, counting from 0.",
    }
    if len(best.variables) != 1 or best.family.censored:
        del captions["fit"]
    pictures = [
        Picture(partial(plot_model, best, sample, k), words) for k, words in captions.items()
    ]
    return [f"The points are {sample.n:,} rows, drawn at random." * (sample.n < best.n), *pictures]


def _rows(sample: Sample, data: Data) -> list[Piece]:
    left_out = {f"Left out for {reason}": count for reason, count in sample.left_out.items()}
    counts = {"Given": sample.n_given, **(left_out or {"Left out": 0}), "Used": sample.n}
    return [
        Grid([{"Rows": name, "Count": count} for name, count in counts.items()]),
        f"Columns read: {_listed(sorted(data.table.columns))}.",
        "SHA-256 of those columns, and of any weights, groups and order, in all the rows given:",
        Code(record.fingerprint(data)),
    ]


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_LISTED} more" * (len(names) > MOST_LISTED)
    return "; ".join(names[:MOST_LISTED]) + more
