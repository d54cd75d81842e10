"""Runs one search: from a job to what was found, as plain data."""

import time
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import numpy as np
from attrs import evolve, frozen

from termwise.contracts import (
    Context,
    Criterion,
    Family,
    Floats,
    HeldOutTable,
    Ints,
    Outcome,
    Subset,
)
from termwise.design.design import Design
from termwise.design.sample import A_GAP, Sample
from termwise.design_effects import design_effects
from termwise.engine.base import Engine
from termwise.engine.board import Entry
from termwise.engine.glm import GlmEngine
from termwise.engine.holdout import by_piece, hold_rows, hold_table
from termwise.engine.judge import Judge
from termwise.engine.problem import IllegalModel, SearchProblem
from termwise.engine.space import Space
from termwise.errors import TermwiseError, passing_refusals, warn, without_warnings
from termwise.fitted import Fitted
from termwise.fitting import engine_for, fit_subset, separated
from termwise.job import Job
from termwise.preparing import charges_of, prepared
from termwise.progress import search_progress
from termwise.registry import broken, describe


@frozen(eq=False, kw_only=True)
class Found:
    job: Job
    design: Design
    engine: Engine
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

    def fitted(self, entry: Entry) -> Fitted:
        return self.model(entry)[0]

    def model(self, entry: Entry) -> tuple[Fitted, Sample]:
        """A model with its rows. Gaps in the columns that it does not use have no say in either."""
        chosen: dict[str, Any] = {"criterion": describe(self.criterion), "score": entry.score}
        job, design, engine, subset = self.job, self.design, self.engine, entry.subset
        searched = design.sample
        if job.options.missing == "auto" and (searched.marks_gaps or A_GAP in searched.left_out):
            own_job = job.of_terms(design, subset)
            own = own_job.design()
            if own.sample.n != searched.n:
                others = {k: count for k, count in searched.left_out.items() if k != A_GAP}
                own.sample = evolve(own.sample, left_out={**own.sample.left_out, **others})
                design, engine = own, engine_for(own_job, own)
                subset = tuple(range(len(own.terms)))
        return fit_subset(job, design, engine, subset, False, **chosen), design.sample

    def terms(self, entry: Entry) -> list[str]:
        return [self.design.terms[t].name for t in entry.subset]


def pose(job: Job, design: Design | None = None) -> SearchProblem:
    """The problem that a job sets, with its smallest model already offered."""
    options = job.options
    deadline = None if options.time_limit is None else time.monotonic() + options.time_limit
    design = design or job.design()
    engine = engine_for(job, design)
    context = _context(job, design.sample, design, engine)
    sample = design.sample

    def by_case() -> Context:
        return (
            context if sample.frequencies is None else _context(job, sample.cases(), design, engine)
        )

    criterion, splits, cap = prepared(options.criterion, context, by_case)
    if isinstance(splits, HeldOutTable):
        held = design.chunk_of(job.sample_of(splits.data, sample))
        engine = engine.holding_out(hold_table(splits, held))
    elif splits is not None:
        splits, pieces = by_piece(splits, design)
        engine = engine if pieces is design else engine_for(job, pieces)
        engine = engine.holding_out(hold_rows(splits, pieces))
    if splits is not None:
        context = _context(job, sample, design, engine)
    if options.one_se and not (engine.holdout and engine.holdout.has_spread):
        what = "one fold, which gives no standard error" if engine.holdout else "no rows"
        raise TermwiseError(f"one_se= needs cv or loo: {describe(criterion)} holds out {what}.")

    space = Space(design.terms, design.find(options.keep), options.max_size)
    smallest = space.smallest()
    if not space.legal(smallest):
        raise TermwiseError(
            f"The kept terms have {space.size(smallest)} columns, and max_size is {space.max_size}."
        )
    if options.max_size is None and cap is not None:
        space.max_size = min(space.max_size, space.size(smallest) + _room(design, cap))
    problem = SearchProblem(
        design,
        space,
        Judge(criterion, context, engine, charges_of(criterion, context, len(design.terms))),
        per_size=options.per_size or options.one_se,
        n_best=options.n_best,
        n_jobs=options.n_jobs,
        seed=options.seed,
        deadline=deadline,
        plain_winner=partial(_plain_winner, job, design, deadline),
    )
    problem.entry(smallest)
    if options.time_limit and not problem.spend(0):
        # Setting up used all the time. Late with a model is better than late with none.
        problem.deadline = time.monotonic() + options.time_limit
    return problem


def _room(design: Design, cap: int) -> int:
    """The columns that a criterion's cap allows, such that it bars no term that was written.

    A term such as a factor is one choice however many columns it has, so those beyond its first
    are added, as far as half the rows. A formula with fewer columns than rows fits whole.
    """
    widths = np.diff(design.starts)
    if design.formula.as_written is not None or (widths > 1).any():
        widths = widths[list(design.as_written())]
    n, extra = design.sample.n_cases, widths - 1
    room = max(cap + extra.max(initial=0), min(cap + extra.sum(), n // 2))
    whole = widths.sum() if design.formula.as_written is not None and widths.sum() < n else 0
    return int(max(room, whole))


def _plain_winner(job: Job, design: Design, deadline: float | None) -> Subset | None:
    if design.formula.as_written is None:
        return None
    left = None if deadline is None else max(deadline - time.monotonic(), 0)
    changes: dict[str, Any] = {"curves": False, "interactions": False, "time_limit": left}
    changes |= {"per_size": False, "one_se": False, "n_best": 1, "progress": False}
    plain = Design(design.formula.as_written, design.sample)
    # `keep` may name a shape that only the larger search has.
    with passing_refusals(), without_warnings():
        found = choose(evolve(job, options=evolve(job.options, **changes)), plain)
        if found.interrupted:
            raise KeyboardInterrupt
        terms = (design.counterpart(plain.parts(t)) for t in found.best.subset)
        return tuple(sorted({t for t in terms if t is not None}))
    return None


def copy_notes(sample: Sample) -> list[str]:
    copies = vars(sample).get("copies")  # only if the criterion or the folds have looked
    if copies is None:
        return []
    return [
        f"{sample.n_cases - copies.max() - 1} of {sample.n_cases} rows are exact copies of others, "
        "as after a bad join. They were not counted as new evidence, and share their rows' folds."
    ]


def _cap_notes(problem: SearchProblem, best: Entry) -> list[str]:
    """A note if a step that would lower the score is barred by the size alone."""
    space = Space(problem.terms, problem.keep, None)
    if space.max_size == problem.max_size or best.width + space.widths.max() <= problem.max_size:
        return []
    steps = space.steps(best.subset, add=True, drop=False, swap=False, margins=False)
    walker, judge = problem.judge.engine.walker(), problem.judge
    walker.change(best.subset, ())
    estimates = walker.estimates(steps)
    measures = estimates.measures if estimates else walker.neighbours(steps)
    scores = judge.scores(judge.charged_steps(measures, best.subset, steps))
    if not (scores < best.score - best.slack).any():
        return []
    return [
        f"The criterion limits a model to {problem.max_size} columns on this many rows, and a "
        "larger one would score lower. Give max_size= to lift the limit."
    ]


def choose(job: Job, design: Design | None = None) -> Found:
    """After Ctrl-C this returns the best so far as `interrupted`: a caller's loop must stop."""
    problem, search = pose(job, design), job.options.search
    interrupted = False
    try:
        with search_progress(problem, job.options.progress):
            outcome = search.run(problem)
        if not isinstance(outcome, Outcome):
            kind = type(outcome).__name__
            raise broken(search, f"returned {kind}, not an Outcome. Offer models; return Outcome()")
        path = tuple(map(problem.entry, outcome.path))
        best = problem.overall.entries[0]
        best = best if outcome.chosen is None else problem.entry(outcome.chosen)
    except KeyboardInterrupt:
        outcome, path, best, interrupted = Outcome(), (), problem.overall.entries[0], True
    except IllegalModel as error:
        raise broken(search, str(error)) from None
    except TermwiseError:
        raise
    except Exception as error:
        raise broken(search, f"failed with {error!r}") from error

    judge = problem.judge
    notes = list(judge.engine.holdout.notes if judge.engine.holdout else ())
    by_size = {k: tuple(s.entries) for k, s in sorted(problem.by_size.items()) if s.entries}
    if best.score == np.inf:
        raise TermwiseError(
            f"{describe(judge.criterion)} can score no model that was tried on {judge.context.n} "
            "rows. Give more rows, keep fewer terms or use another criterion."
        )
    if job.options.one_se:
        limit = max(_one_error_up(judge, best.subset), best.score)
        best = next(entries[0] for entries in by_size.values() if entries[0].score <= limit)
        notes.append(f"The smallest model within one standard error ({limit:.6g}) was chosen.")
    notes += copy_notes(problem.design.sample)
    if job.options.max_size is None and not interrupted:
        notes += _cap_notes(problem, best)
    gap = problem.gap() if outcome.gap is None else outcome.gap
    if isinstance(judge.engine, GlmEngine):
        failures = _failures(judge.engine)
        gap, notes = None if failures else gap, notes + failures
        for note in (*failures, *separated(judge.engine, best.subset)[1]):
            warn(note)
    others = [e for e in problem.overall.entries if e.subset != best.subset and e.score < np.inf]
    if outcome.chosen is not None and not job.options.one_se:
        others = [entry for entry in others if entry.score >= best.score - best.slack]
    return Found(
        job=job,
        design=problem.design,
        engine=judge.engine,
        criterion=judge.criterion,
        max_size=problem.max_size,
        best=best,
        ranked=(best, *others)[: problem.n_best],
        by_size=by_size,
        path=path,
        gap=gap,
        work=problem.work,
        interrupted=interrupted,
        notes=tuple(notes),
    )


def _one_error_up(judge: Judge, subset: Subset) -> float:
    """The model's score, had its mean held-out loss been one standard error higher."""
    engine = judge.engine
    assert engine.holdout is not None
    errors, measures = engine.fold_errors(subset), judge.charged(engine.measure([subset]), [subset])
    more = errors.std(ddof=1) / np.sqrt(len(errors)) * engine.holdout.weight
    return float(judge.scores(measures._replace(held_out=measures.held_out + more))[0])


def _failures(engine: GlmEngine) -> list[str]:
    """A note if some fits did not converge. One of them might have won, so nothing is proved."""
    if not engine.failures:
        return []
    smallest = min(engine.failures, key=lambda subset: (len(subset), subset))
    terms = " + ".join(engine.design.terms[t].name for t in smallest) or "no terms"
    return [
        f"Models that did not converge were passed over: {len(engine.failures)}, "
        f"of which the smallest has {terms}."
    ]


def strata(family: Family | None, y: Floats) -> Ints | None:
    """The classes that folds should keep in proportion."""
    if family is None or not family.binary:
        return None
    return np.unique(np.sign(y) + (y == 1), return_inverse=True)[1]  # none, some or all


def _context(job: Job, sample: Sample, design: Design, engine: Engine) -> Context:
    family, n = job.options.family, sample.n_cases

    def shuffled(repeat: int) -> Ints:
        return np.random.default_rng([job.options.seed, repeat]).permutation(sample.by_value)

    @cache
    def dispersion() -> float | None:
        deviance, df, *_ = engine.measure_union()
        return engine.scale * max(deviance[0], engine.rounding) / (n - df[0]) if df[0] < n else None

    return Context(
        n=n,
        n_candidates=len({term.group for term in design.terms}),
        intercept=design.intercept,
        family=describe(family).partition("(")[0] if family else "gaussian",
        extra_parameters=family.extra_parameters if family else 1,
        null_deviance=engine.scale * max(engine.null_deviance, engine.rounding),
        total_weight=engine.scale * sample.total_weight,
        rows=sample.rows,
        n_given=sample.n_given,
        y=sample.y,
        groups=sample.groups,
        order=sample.order,
        strata=strata(family, sample.y),
        shuffled=shuffled,
        dispersion=dispersion,
        copies=lambda: sample.copies,
        design_effects=cache(partial(design_effects, design, engine, family)),
    )
