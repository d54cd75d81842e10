"""The models that nearly won, and what it would cost to overrule the search."""

from collections import defaultdict
from copy import copy
from typing import Literal

import numpy as np
from attrs import evolve

from termwise.choosing import Found, choose, pose
from termwise.contracts import Fits, Subset
from termwise.design.blocks import variables_of
from termwise.design.design import Design
from termwise.errors import TermwiseError, check_whole, passing_refusals, unknown
from termwise.job import Job
from termwise.registry import describe
from termwise.studies.procedure import finished, with_options
from termwise.studies.results import NearTies, Why

MOST_REASONS = 30
"""Each takes a search. A report passes this many only for the model's own variables."""


def near_ties(found: Found, count: int, by: Literal["auto", "aic", "bic"]) -> NearTies:
    check_whole("count", count, 1, 10_000)
    if by not in ("auto", "aic", "bic"):
        raise unknown("value", by, ["auto", "aic", "bic"], " for by=")
    found = finished(choose(_again(found, n_best=count), found.design))
    models = [found.fitted(entry) for entry in found.ranked]
    scores = np.array([entry.score for entry in found.ranked])
    if by == "auto" and _is_information_criterion(found):
        name, values = describe(found.criterion), scores
    else:
        name = "aic" if by == "auto" else by
        values = np.array([getattr(model, name) for model in models])
    weights = np.exp((values.min() - values) / 2)
    weights /= weights.sum()
    support: dict[str, float] = defaultdict(float)
    for model, weight in zip(models, weights.tolist(), strict=True):
        for variable in variables_of(model.blocks):
            support[variable] += weight
    notes = [] if found.gap == 0 else ["These are the best that the search saw: others may exist."]
    if found.design.sample.groups is not None or found.design.sample.order is not None:
        notes.append("The weights take the rows to be independent, so they are too decided.")
    return NearTies(
        models=tuple(models),
        criterion=describe(found.criterion),
        scores=scores,
        weighted_by=name,
        weights=weights,
        variables=dict(sorted(support.items(), key=lambda item: -item[1])),
        notes=tuple(notes),
    )


def _is_information_criterion(found: Found) -> bool:
    """Whether the score is -2 log L plus a penalty, so that exp(-score / 2) is a weight."""
    if found.engine.holdout:
        return False
    deviance = np.full(2, max(found.best.deviance, found.engine.rounding))
    fits = Fits(deviance, np.array([0.0, 1.0]), np.full(2, found.best.df), np.zeros(2))
    scores = found.criterion.score(fits, pose(_again(found), found.design).context)
    return bool(np.isclose(scores[0] - scores[1], 2))


def why(found: Found, name: str) -> Why:
    """Search again, with the variable or term barred if it was chosen, and kept if it was not."""
    design, keep = found.design, found.job.options.keep
    keep = [keep] if isinstance(keep, str) else list(keep)
    terms = _terms(design, name)
    chosen = not terms.isdisjoint(found.best.subset)
    if chosen:
        keep = [kept for text in keep for kept in _still_kept(found, text, terms)]
        design = copy(design)
        # A term that needs one of no terms can never enter.
        design.terms = [
            evolve(term, needs=((),)) if t in terms else term for t, term in enumerate(design.terms)
        ]
    else:
        alone = name not in design.sample.table.columns or any(
            design.blocks[t].variables == (name,) and len(design.blocks[t].encoders) == 1
            for t in terms
        )
        keep.append(name if alone else design.terms[min(terms)].name)
    other = _forced(_again(found, keep=keep, n_best=1), design)
    if other is None:
        return Why(name=name, chosen=chosen, criterion=describe(found.criterion))
    return Why(
        name=name,
        chosen=chosen,
        criterion=describe(found.criterion),
        cost=other.best.score - found.best.score,
        formula=other.fitted(other.best).formula,
        proved=other.gap == 0,
    )


def _forced(job: Job, design: Design) -> Found | None:
    """None if no such model is legal and has a score."""
    # The search's own start may hold a barred term, so the default one has a second try.
    for attempt in (job, with_options(job, search="auto")):
        with passing_refusals():
            return finished(choose(attempt, design))
    return None


def reasons(found: Found) -> list[Why]:
    """`why` for the model's variables and products, then for as many others as is affordable."""
    blocks = found.design.blocks
    chosen = [blocks[t] for t in found.best.subset]
    names = dict.fromkeys(variables_of(chosen))
    names |= {block.label: None for block in chosen if len(block.encoders) > 1}
    others = {v: None for v in variables_of(blocks) if v not in names}
    others |= {b.label: None for b in blocks if len(b.encoders) > 1 and b.label not in names}
    return [why(found, name) for name in [*names, *others][: max(len(names), MOST_REASONS)]]


def _again(found: Found, **changes: object) -> Job:
    """The same search for the lowest score, within the same limit of size."""
    options = found.job.options
    same = {"criterion": found.criterion, "max_size": found.max_size}
    every_size = {"per_size": options.per_size or options.one_se, "one_se": False}
    return with_options(found.job, **same, **every_size, **changes)


def _terms(design: Design, name: str) -> set[int]:
    """A column stands for every term that reads it."""
    if not isinstance(name, str):
        raise TermwiseError(f"why takes the name of a column or a term, not {name!r}.")
    if using := {t for t, block in enumerate(design.blocks) if name in block.variables}:
        return using
    matches = design.find(name)
    if len(matches) != 1:
        raise TermwiseError(f"why takes one column or term, and {name!r} has {len(matches)}.")
    return set(matches[0])


def _still_kept(found: Found, text: str, barred: set[int]) -> list[str]:
    needs: list[Subset] = found.design.find(text)
    possible = [need for need in needs if not barred.issuperset(need)]
    if len(possible) == len(needs):
        return [text]
    return [found.design.terms[t].name for need in possible for t in need if t in found.best.subset]
