"""Sets a search up: the criterion's context, the folds, the limits and the first model."""

import time
from collections.abc import Callable, Collection
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from attrs import evolve

from termwise.contracts import Context, Family, Floats, HeldOutTable, Ints, Solver, Splits, Subset
from termwise.core.design.design import Design
from termwise.core.design.sample import Sample
from termwise.core.plugins.registry import describe
from termwise.core.search.constraints import Constraints
from termwise.core.search.criterion import charges_of, prepared
from termwise.core.search.holdout import by_piece, hold_rows, hold_table
from termwise.core.search.problem import Clock, SearchProblem
from termwise.core.search.ranking import Ranking
from termwise.core.search.request import Request
from termwise.core.search.scorer import Scorer
from termwise.errors import TermwiseError

PlainWinner = Callable[[Request, Design, Clock], Subset | None]


class Posed(NamedTuple):
    """A problem, with the parts of it that a search does not see."""

    problem: SearchProblem
    design: Design
    solved_rows: Sample
    """The rows that the solver has. Frequencies are cut into a piece for each fold."""
    ranking: Ranking
    clock: Clock


def pose(
    request: Request,
    design: Design | None = None,
    barred: Collection[int] = (),
    plain_winner: PlainWinner = lambda request, design, clock: None,
) -> Posed:
    """With the smallest model already offered.

    The search never sees the `barred` terms, but the criterion scores the rest as if it did.
    """
    options, limit = request.options, request.options.time_limit
    clock = Clock(None if limit is None else time.monotonic() + limit)
    request.family.check_criterion(describe(request.criterion).partition("(")[0])
    whole = design or request.design()
    sample, solver = whole.sample, request.solver(whole)
    context = _context(request, sample, solver)

    def by_case() -> Context:
        return context if sample.frequencies is None else _context(request, sample.cases(), solver)

    criterion, splits, cap = prepared(request.criterion, context, by_case)
    solved_rows = sample
    if splits is not None:
        solver, solved_rows = _holding_out(request, whole, splits)
        context = _context(request, sample, solver)
    if options.one_se and not (solver.holdout and solver.holdout.has_spread):
        what = "one fold, which gives no standard error" if solver.holdout else "no rows"
        raise TermwiseError(f"one_se= needs cv or loo: {describe(criterion)} holds out {what}.")
    charges, design = charges_of(criterion, context, len(whole.terms)), whole
    if barred:
        design, left = whole.without(barred)
        solver = _holding_out(request, design, splits)[0] if splits else request.solver(design)
        charges = None if charges is None else charges[left]
        context = evolve(context, terms=design.terms, coefficients=_coefficients(solver))

    constraints = _constraints(request, design, cap)
    scorer = Scorer(criterion, context, solver, charges)
    ranking = Ranking(constraints, scorer, options.n_best, options.per_size or options.one_se)
    ranking.entry(constraints.smallest())
    if limit and clock.seconds_left() == 0:  # set-up alone took longer, so the clock restarts
        clock.deadline = time.monotonic() + limit
    winner = partial(plain_winner, request, design, clock)
    return Posed(
        SearchProblem(design, ranking, clock, options, winner), design, solved_rows, ranking, clock
    )


def _holding_out(request: Request, design: Design, splits: Splits) -> tuple[Solver, Sample]:
    if isinstance(splits, HeldOutTable):
        test = design.chunk_of(request.sample_of(splits.data, design.sample))
        return request.solver(design, hold_table(splits, test)), design.sample
    splits, pieces = by_piece(splits, design)
    return request.solver(pieces, hold_rows(splits, pieces)), pieces.sample


def _constraints(request: Request, design: Design, cap: int | None) -> Constraints:
    most = request.options.max_size
    constraints = Constraints(design.terms, design.find(request.options.keep), most)
    kept = constraints.size(constraints.smallest())
    if kept > constraints.max_size:
        raise TermwiseError(f"The kept terms have {kept} columns, and max_size is {most}.")
    if most is None and cap is not None:
        constraints.max_size = min(constraints.max_size, kept + _room(design, cap))
    return constraints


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


def strata(family: Family, y: Floats) -> Ints | None:
    """The classes that folds should keep in proportion."""
    if not family.binary:
        return None
    return np.unique(np.sign(y) + (y == 1), return_inverse=True)[1]  # none, some or all


def _coefficients(solver: Solver) -> Callable[[Subset], Floats]:
    return lambda subset: solver.solve(subset).coefficients


def _context(request: Request, sample: Sample, solver: Solver) -> Context:
    family, n, terms = request.family, sample.n_cases, solver.design.terms

    def shuffled(repeat: int) -> Ints:
        return np.random.default_rng([request.options.seed, repeat]).permutation(sample.by_value)

    @cache
    def dispersion() -> float | None:
        deviance, df, *_ = solver.measure_union()
        return solver.scale * max(deviance[0], solver.rounding) / (n - df[0]) if df[0] < n else None

    return Context(
        n=n,
        n_candidates=len({term.group for term in terms}),
        intercept=solver.design.intercept,
        family=describe(family).partition("(")[0],
        squared_error=family.squared_error,
        extra_parameters=family.extra_parameters + family.shape_parameters,
        null_deviance=solver.scale * max(solver.null_deviance, solver.rounding),
        total_weight=solver.scale * sample.total_weight,
        rows=sample.rows,
        n_given=sample.n_given,
        y=sample.y,
        groups=sample.groups,
        order=sample.order,
        strata=strata(family, sample.y),
        shuffled=shuffled,
        dispersion=dispersion,
        terms=terms,
        coefficients=_coefficients(solver),
        copies=lambda: sample.copies,
        design_effects=cache(solver.design_effects),
    )
