"""Runs one search: from a job to what was found, as plain data."""

import time
import warnings
from collections.abc import Mapping
from functools import cache

import numpy as np
from attrs import frozen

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
from termwise.engine.base import Engine
from termwise.engine.board import Entry
from termwise.engine.glm import GlmEngine
from termwise.engine.holdout import hold_rows, hold_table
from termwise.engine.judge import Judge
from termwise.engine.problem import IllegalModel, SearchProblem
from termwise.engine.space import Space
from termwise.errors import TermwiseError, TermwiseWarning
from termwise.fitted import Fitted
from termwise.fitting import engine_for, fit_subset, separated
from termwise.job import Job
from termwise.preparing import prepared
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
        chosen = {"criterion": describe(self.criterion), "score": entry.score}
        return fit_subset(self.job, self.design, self.engine, entry.subset, False, **chosen)

    def terms(self, entry: Entry) -> list[str]:
        return [self.design.terms[t].name for t in entry.subset]


def pose(job: Job, design: Design | None = None) -> SearchProblem:
    """The problem that a job sets, with its smallest model already offered."""
    options = job.options
    deadline = None if options.time_limit is None else time.monotonic() + options.time_limit
    design = design or job.design()
    engine = engine_for(job, design)
    context = _context(job, design, engine)
    criterion, splits, cap = prepared(options.criterion, context)
    if isinstance(splits, HeldOutTable):
        engine = engine.holding_out(hold_table(splits, design.chunk_of(job.sample_of(splits.data))))
    elif splits is not None:
        engine = engine.holding_out(hold_rows(splits, design))
    if options.one_se and not (engine.holdout and engine.holdout.has_spread):
        held = "one fold, which gives no standard error" if engine.holdout else "no rows"
        raise TermwiseError(f"one_se= needs cv or loo: {describe(criterion)} holds out {held}.")

    space = Space(design.terms, design.find(options.keep), options.max_size)
    smallest = space.smallest()
    if not space.legal(smallest):
        raise TermwiseError(
            f"The kept terms have {space.size(smallest)} columns, and max_size is {space.max_size}."
        )
    if options.max_size is None and cap is not None:
        space.max_size = min(space.max_size, space.size(smallest) + cap)
    problem = SearchProblem(
        design,
        space,
        Judge(criterion, context, engine),
        per_size=options.per_size or options.one_se,
        n_best=options.n_best,
        n_jobs=options.n_jobs,
        seed=options.seed,
        deadline=deadline,
    )
    problem.entry(smallest)
    if options.time_limit and not problem.spend(0):
        # Setting up used all the time. Late with a model is better than late with none.
        problem.deadline = time.monotonic() + options.time_limit
    return problem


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
    gap = problem.gap() if outcome.gap is None else outcome.gap
    if isinstance(judge.engine, GlmEngine):
        failures = _failures(judge.engine)
        gap, notes = None if failures else gap, notes + failures
        for note in (*failures, *separated(judge.engine, best.subset)[1]):
            warnings.warn(note, TermwiseWarning, stacklevel=3)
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
    errors, measures = engine.fold_errors(subset), engine.measure([subset])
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


def _context(job: Job, design: Design, engine: Engine) -> Context:
    sample, family = design.sample, job.options.family

    def shuffled(repeat: int) -> Ints:
        return np.random.default_rng([job.options.seed, repeat]).permutation(sample.by_value)

    @cache
    def dispersion() -> float | None:
        deviance, df, _ = engine.measure_union()
        return max(deviance[0], engine.rounding) / (sample.n - df[0]) if df[0] < sample.n else None

    return Context(
        n=sample.n,
        n_candidates=len({term.group for term in design.terms}),
        intercept=design.intercept,
        family=describe(family).partition("(")[0] if family else "gaussian",
        extra_parameters=family.extra_parameters if family else 1,
        null_deviance=max(engine.null_deviance, engine.rounding),
        total_weight=sample.total_weight,
        rows=sample.rows,
        n_given=sample.n_given,
        y=sample.y,
        groups=sample.groups,
        order=sample.order,
        strata=strata(family, sample.y),
        shuffled=shuffled,
        dispersion=dispersion,
    )
