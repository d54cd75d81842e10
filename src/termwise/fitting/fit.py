"""From a design and a choice of its terms to a fitted model."""

import numpy as np
from attrs import evolve

from termwise.contracts import Solution, Solver, Subset, weights_of
from termwise.core.design.design import Design
from termwise.core.design.sample import MISSING_PREDICTOR, Sample
from termwise.core.plugins.registry import describe
from termwise.core.search.leaderboard import Entry
from termwise.core.search.request import Request
from termwise.core.search.run import Found
from termwise.errors import TermwiseError, listing, warn
from termwise.fitted_model import Fitted
from termwise.fitting.coverage import ranges, undetermined
from termwise.inference.sandwich import Errors, with_errors
from termwise.inference.survival import baselines


def fit_all(request: Request, errors: Errors = "auto") -> tuple[Fitted, Design]:
    """The model with every term of the formula."""
    for slots in request.formula.products:
        for slot in slots:
            if len(slot) > 1:
                raise TermwiseError(
                    f"{listing((part.label for part in slot), 3)} are alternatives. "
                    "Give fit one of them, or let select choose."
                )
    design = request.design()
    subset = tuple(range(len(design.terms)))
    solver = request.solver(design).settled(subset)
    solution = solver.solve_precisely(subset)
    fitted = fit_subset(request, design, solver, subset, solution)
    for caution in solver.cautions(subset):
        warn(caution)
    if solution.dispersion is not None:  # a sandwich needs the derivatives that it does not use
        if errors not in ("auto", "classical"):
            by = "shrink=" if fitted.shrunk else f"the family {fitted.family_name}"
            raise TermwiseError(f"A fit by {by} has no {errors} errors. Leave out errors=.")
        return fitted, design
    return with_errors(fitted, design.sample, errors), design


def fit_entry(found: Found, entry: Entry) -> Fitted:
    return fit_entry_with_rows(found, entry)[0]


def fit_entry_with_rows(found: Found, entry: Entry) -> tuple[Fitted, Sample]:
    """A model that a search placed. Missing values in columns that it does not use have no say."""
    request, design, solver, subset = found.request, found.design, found.solver, entry.subset
    searched = design.sample
    any_missing = searched.marks_missing or MISSING_PREDICTOR in searched.left_out
    if request.options.missing == "auto" and any_missing:
        own = request.of_terms(design, subset).design()
        if own.sample.n != searched.n:
            others = {k: count for k, count in searched.left_out.items() if k != MISSING_PREDICTOR}
            own.sample = evolve(own.sample, left_out={**own.sample.left_out, **others})
            design, solver, subset = own, request.solver(own), tuple(range(len(own.terms)))
    fitted = fit_subset(request, design, solver, subset)
    return evolve(fitted, criterion=describe(found.criterion), score=entry.score), design.sample


def fit_subset(
    request: Request,
    design: Design,
    solver: Solver,
    subset: Subset,
    solution: Solution | None = None,
) -> Fitted:
    solver = solver.settled(subset)
    sample, solution = design.sample, solution or solver.solve(subset)
    blocks = tuple(design.block(t) for t in subset)
    names = [block.label for block in blocks for _ in range(block.width)]
    live = [row.any() for row in solution.covariance_factor[int(design.intercept) :]]
    notes = list(request.notes)
    if aliased := dict.fromkeys(name for name, ok in zip(names, live, strict=True) if not ok):
        notes.append(
            f"Columns of {listing(aliased)} add nothing to those before them, "
            "and have the coefficient 0."
        )
    rank = solution.covariance_factor.shape[1]
    edf = float(rank if solution.edf is None else solution.edf)
    spare = sample.n_cases - edf
    fitted = Fitted(
        response=sample.response,
        intercept=design.intercept,
        blocks=blocks,
        offsets=sample.offsets,
        family=solver.family,
        classes=request.classes,
        coefficients=solution.coefficients,
        covariance_factor=solution.covariance_factor,
        edf=edf,
        shrunk=solver.penalises,
        n=sample.n_cases,
        deviance=solution.deviance,
        null_deviance=solver.null_deviance,
        loglik=float(solver.loglik(np.array([solution.deviance]))[0]),
        rss=solution.deviance,
        dispersion=solution.dispersion or (solution.deviance / spare if spare > 0 else np.nan),
        total_weight=sample.total_weight,
        weights=request.weights_name,
        weighting=sample.weighting,
        ranges=ranges(blocks, sample.table),
        undetermined=undetermined(design, subset, list(aliased)),
        array_width=request.array_width,
        left_out=sample.left_out,
        separated=tuple(design.terms[t].name for t in solver.separated(subset)),
        notes=(*notes, *solver.cautions(subset)),
    )
    if request.family.squared_error:  # its figures need no pass over the rows
        return fitted
    return _with_figures_from_rows(fitted, request, sample, solution)


def _with_figures_from_rows(
    fitted: Fitted, request: Request, sample: Sample, solution: Solution
) -> Fitted:
    family, y, weights = fitted.family, sample.y, weights_of(sample)
    if family.censored:
        return _with_baselines(fitted, request, sample, solution)
    eta, pearson = fitted.linear_predictor(sample.table), None
    yes_or_no = family.binary and sample.trials is None and not (y % 1).any()
    if not (yes_or_no or np.isnan(fitted.dispersion)):
        with np.errstate(all="ignore"):
            score, information = family.score_and_information(y, eta)
            squares = np.nan_to_num(score**2 / information, posinf=np.inf)
        spare = fitted.n - fitted.edf
        pearson = float(weights @ squares) / spare if spare > 0 else np.nan
    # Precisions have no scale of their own, so the dispersion must carry it.
    estimated = family.extra_parameters or sample.weighting == "precision"
    dispersion = pearson if estimated and pearson is not None else 1 / sample.weight_scale
    with np.errstate(all="ignore"):
        loglik = family.reported_loglik(y, eta, weights, dispersion)
    return evolve(
        fitted,
        loglik=fitted.loglik if loglik is None else loglik,
        dispersion=dispersion if solution.dispersion is None else solution.dispersion,
        pearson=pearson,
        rss=float(weights @ (y - family.mean(eta)) ** 2),
        ceiling=_ceiling(fitted, request, sample),
    )


def _with_baselines(fitted: Fitted, request: Request, sample: Sample, solution: Solution) -> Fitted:
    """A Cox model's intercept is set so that hazards are relative to the average row's."""
    terms = fitted.columns(sample.table) @ fitted.coefficients
    coefficients = fitted.coefficients.copy()
    coefficients[0] -= np.average(terms, weights=weights_of(sample))
    fitted = evolve(fitted, coefficients=coefficients)
    return evolve(
        fitted,
        dispersion=solution.dispersion or 1 / sample.weight_scale,
        rss=np.nan,
        ceiling=_ceiling(fitted, request, sample),
        baselines=baselines(fitted, sample),
    )


def _ceiling(fitted: Fitted, request: Request, sample: Sample) -> float | None:
    """Several terms at their extremes multiply under a log link. Only a trend may pass the data."""
    timed = any(v == request.order_name or sample.table.kind(v) == "date" for v in fitted.variables)
    if timed or not (request.automatic and fitted.family.explosive and fitted.blocks):
        return None
    return float((fitted.linear_predictor(sample.table) - fitted.offset(sample.table)).max())
