"""Runs one search: from a request to what was found, as plain data."""

from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext

import numpy as np
from attrs import frozen

from termwise.contracts import Criterion, Outcome, Search, Solver, Subset
from termwise.core.design.design import Design
from termwise.core.plugins.registry import blaming, broken, describe
from termwise.core.search.constraints import Constraints
from termwise.core.search.cursor import updater_of
from termwise.core.search.leaderboard import Entry
from termwise.core.search.one_se import smallest_within, standard_error
from termwise.core.search.pose import Posed, pose
from termwise.core.search.problem import Clock
from termwise.core.search.ranking import IllegalModel, Ranking
from termwise.core.search.request import Request
from termwise.core.search.scorer import Scorer
from termwise.errors import TermwiseError, passing_refusals, warn, without_warnings

Watch = Callable[[Posed], AbstractContextManager[object]]
"""What surrounds the search while it runs, such as a progress bar."""


@frozen(eq=False, kw_only=True)
class Found:
    request: Request
    design: Design
    solver: Solver
    criterion: Criterion
    """The one that was used: what `auto` chose, if it was asked."""
    max_size: int
    best: Entry
    ranked: tuple[Entry, ...]
    by_size: Mapping[int, tuple[Entry, ...]]
    path: tuple[Entry, ...]
    gap: float | None
    work: int
    interrupted: bool
    notes: tuple[str, ...]

    def terms(self, entry: Entry) -> list[str]:
        return [self.design.terms[t].name for t in entry.subset]


def choose(
    request: Request,
    design: Design | None = None,
    barred: Collection[int] = (),
    watch: Watch = nullcontext,
) -> Found:
    """After Ctrl-C this returns the best so far as `interrupted`: a caller's loop must stop."""
    posed = pose(request, design, barred, plain_winner)
    ranking, scorer, options = posed.ranking, posed.ranking.scorer, request.options
    try:
        with watch(posed):
            outcome, best, path = _run(request.search, posed)
        interrupted = False
    except KeyboardInterrupt:
        outcome, best, path, interrupted = Outcome(), ranking.best, (), True
    if best.score == np.inf:
        raise TermwiseError(
            f"{describe(scorer.criterion)} can score no model that was tried on {scorer.context.n} "
            "rows. Give more rows, keep fewer terms or use another criterion."
        )

    solver = scorer.solver
    notes = [*(solver.holdout.notes if solver.holdout else ()), *posed.design.sample.copy_notes()]
    by_size = {k: tuple(s.entries) for k, s in sorted(ranking.by_size.items()) if s.entries}
    if options.one_se:
        limit = max(_one_error_up(scorer, best.subset), best.score)
        best = by_size[smallest_within({k: e[0].score for k, e in by_size.items()}, limit)][0]
        notes.append(f"The smallest model within one standard error ({limit:.6g}) was chosen.")
    if options.max_size is None and not interrupted:
        notes += _cap_notes(ranking, best)
    notes += solver.notes
    gap = ranking.gap() if outcome.gap is None else outcome.gap
    if failures := _failures(solver):
        gap, notes = None, notes + failures
    for note in (*failures, *solver.cautions(best.subset)):
        warn(note)
    others = [e for e in ranking.overall.entries if e.subset != best.subset and e.score < np.inf]
    if outcome.chosen is not None and not options.one_se:
        others = [entry for entry in others if entry.score >= best.score - best.slack]
    return Found(
        request=request,
        design=posed.design,
        solver=solver,
        criterion=scorer.criterion,
        max_size=ranking.constraints.max_size,
        best=best,
        ranked=(best, *others)[: ranking.n_best],
        by_size=by_size,
        path=path,
        gap=gap,
        work=posed.clock.models,
        interrupted=interrupted,
        notes=tuple(notes),
    )


def _run(search: Search, posed: Posed) -> tuple[Outcome, Entry, tuple[Entry, ...]]:
    """What the search says, its answer and its path."""
    ranking = posed.ranking
    try:
        with blaming(search):
            outcome = search.run(posed.problem)
            if not isinstance(outcome, Outcome):
                wrong = f"returned {type(outcome).__name__}, not an Outcome"
                raise broken(search, f"{wrong}. Offer models; return Outcome()")
            path = tuple(map(ranking.entry, outcome.path))
            best = ranking.best if outcome.chosen is None else ranking.entry(outcome.chosen)
    except IllegalModel as error:
        raise broken(search, str(error)) from None
    return outcome, best, path


def plain_winner(request: Request, design: Design, clock: Clock) -> Subset | None:
    """What the search chooses among the formula's own terms, as terms of this design."""
    if design.formula.as_written is None or request.options.shrink is not False:
        return None
    plain = Design(design.formula.as_written, design.sample)
    request = request.with_options(
        curves=False, interactions=False, time_limit=clock.seconds_left()
    )
    with passing_refusals(), without_warnings():  # `keep` may name a shape that it lacks
        found = choose(request.with_options(per_size=False, one_se=False, n_best=1), plain)
        if found.interrupted:
            raise KeyboardInterrupt
        terms = (design.counterpart(plain.parts(t)) for t in found.best.subset)
        return tuple(sorted({t for t in terms if t is not None}))
    return None


def _cap_notes(ranking: Ranking, best: Entry) -> list[str]:
    """A note if a step that would lower the score is barred by the size alone."""
    capped, scorer = ranking.constraints, ranking.scorer
    if capped.max_size == capped.full_size or best.width + capped.widths.max() <= capped.max_size:
        return []
    uncapped = Constraints(capped.terms, capped.keep, None)
    steps = uncapped.steps(best.subset, add=True, drop=False, swap=False, margins=False)
    updater = updater_of(scorer.solver)
    updater.change(best.subset, ())
    estimates = updater.estimates(steps)
    measures = estimates.measures if estimates else updater.neighbours(steps)
    scores = scorer.scores(scorer.described_steps(measures, best.subset, steps))
    if not (scores < best.score - best.slack).any():
        return []
    return [
        f"The criterion limits a model to {capped.max_size} columns on this many rows, and a "
        "larger one would score lower. Give max_size= to lift the limit."
    ]


def _one_error_up(scorer: Scorer, subset: Subset) -> float:
    """The model's score, had its mean held-out loss been one standard error higher."""
    solver = scorer.solver
    assert solver.holdout is not None
    measures = scorer.described(solver.measure([subset]), [subset])
    more = standard_error(solver.fold_errors(subset)) * solver.holdout.weight
    return float(scorer.scores(measures._replace(held_out=measures.held_out + more))[0])


def _failures(solver: Solver) -> list[str]:
    """A note if some fits did not converge. One of them might have won, so nothing is proved."""
    if not solver.failures:
        return []
    smallest = min(solver.failures, key=lambda subset: (len(subset), subset))
    terms = " + ".join(solver.design.terms[t].name for t in smallest) or "no terms"
    return [
        f"Models that did not converge were passed over: {len(solver.failures)}, "
        f"of which the smallest has {terms}."
    ]
