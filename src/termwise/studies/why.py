"""What it would cost to overrule the search on one variable or term."""

from termwise.contracts import Subset
from termwise.core.design.blocks import variables_of
from termwise.core.design.design import Design
from termwise.core.plugins import defaults
from termwise.core.plugins.registry import describe
from termwise.core.search.request import Request
from termwise.core.search.run import Found, choose
from termwise.errors import TermwiseError, passing_refusals
from termwise.fitting.fit import fit_entry
from termwise.studies.procedure import finished, repeated
from termwise.studies.results import Why

MOST_REASONS = 30
"""Each takes a search. A report passes this many only for the model's own variables."""


def why(found: Found, name: str) -> Why:
    """Search again, with the variable or term barred if it was chosen, and kept if it was not."""
    design, keep = found.design, found.request.options.keep
    keep = [keep] if isinstance(keep, str) else list(keep)
    terms = _terms(design, name)
    chosen = not terms.isdisjoint(found.best.subset)
    if chosen:
        keep = [kept for text in keep for kept in _still_kept(found, text, terms)]
    else:
        alone = name not in design.sample.table.columns or any(
            design.blocks[t].variables == (name,) and len(design.blocks[t].encoders) == 1
            for t in terms
        )
        keep.append(name if alone else design.terms[min(terms)].name)
    other = _forced(repeated(found, keep=keep, n_best=1), design, terms if chosen else set())
    if other is None:
        return Why(name=name, chosen=chosen, criterion=describe(found.criterion))
    return Why(
        name=name,
        chosen=chosen,
        criterion=describe(found.criterion),
        cost=other.best.score - found.best.score,
        formula=fit_entry(other, other.best).formula,
        proved=other.gap == 0,
    )


def _forced(request: Request, design: Design, barred: set[int]) -> Found | None:
    """None if no such model is legal and has a score."""
    # The search's own start may hold a barred term, so the default one has a second try.
    for attempt in (request, request.with_options(search=defaults.SEARCH)):
        with passing_refusals():
            return finished(choose(attempt, design, barred))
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
