"""From a design and a choice of its terms to a fitted model."""

from typing import Any

import numpy as np
from attrs import evolve

from termwise.contracts import Subset
from termwise.design.coverage import ranges, undetermined
from termwise.design.design import Design
from termwise.engine.base import Engine
from termwise.engine.glm import GlmEngine
from termwise.engine.wide import least_squares_engine
from termwise.errors import TermwiseError, listing, warn
from termwise.fitted import Fitted
from termwise.job import Job
from termwise.residuals import score_and_information
from termwise.sandwich import Errors, with_errors


def engine_for(job: Job, design: Design) -> Engine:
    family = job.options.family
    return GlmEngine(design, family) if family else least_squares_engine(design)


def fit_all(job: Job, errors: Errors = "auto") -> tuple[Fitted, Design]:
    """The model with every term of the formula."""
    for slots in job.formula.products:
        for slot in slots:
            if len(slot) > 1:
                raise TermwiseError(
                    f"{listing((part.label for part in slot), 3)} are alternatives. "
                    "Give fit one of them, or let select choose."
                )
    design = job.design()
    subset = tuple(range(len(design.terms)))
    engine = engine_for(job, design)
    fitted = fit_subset(job, design, engine, subset, refine=True)
    if fitted.separated:
        warn(fitted.notes[-1])
    return with_errors(fitted, design.sample, errors), design


def fit_subset(
    job: Job, design: Design, engine: Engine, subset: Subset, refine: bool = False, **chosen: Any
) -> Fitted:
    sample = design.sample
    solution = engine.solve(subset, refine=refine)
    blocks = tuple(design.block(t) for t in subset)
    names = [block.label for block in blocks for _ in range(block.width)]
    live = [row.any() for row in solution.root[int(design.intercept) :]]
    notes = list(job.notes)
    if aliased := dict.fromkeys(name for name, ok in zip(names, live, strict=True) if not ok):
        notes.append(
            f"Columns of {listing(aliased)} add nothing to those before them, "
            "and have the coefficient 0."
        )
    fitted = Fitted(
        response=sample.response,
        intercept=design.intercept,
        blocks=blocks,
        offsets=sample.offsets,
        coefficients=solution.coefficients,
        root=solution.root,
        n=sample.n_cases,
        deviance=solution.deviance,
        null_deviance=engine.null_deviance,
        loglik=float(engine.loglik(np.array([solution.deviance]))[0]),
        total_weight=sample.total_weight,
        weights=job.weights_name,
        weighting=sample.weighting,
        ranges=ranges(blocks, sample.table),
        undetermined=undetermined(design, subset, list(aliased)),
        array_width=job.array_width,
        left_out=sample.left_out,
        notes=tuple(notes),
        **chosen,
    )
    if isinstance(engine, GlmEngine):
        return _with_family(fitted, job, engine, subset)
    return fitted


def _with_family(fitted: Fitted, job: Job, engine: GlmEngine, subset: Subset) -> Fitted:
    family, y, weights = engine.family, engine.likelihood.y, engine.likelihood.weights
    eta = fitted.linear_predictor(engine.design.sample.table)
    mean, sample, pearson = family.mean(eta), engine.design.sample, None
    if not (family.binary and sample.trials is None and not (y % 1).any()):
        with np.errstate(all="ignore"):
            score, information = score_and_information(family, y, eta)
            squares = np.nan_to_num(score**2 / information, posinf=np.inf)
        spare = fitted.n - fitted.df
        pearson = float(weights @ squares) / spare if spare else np.nan
    # Precisions have no scale of their own, so the dispersion must carry it.
    free = family.extra_parameters or sample.weighting == "precision"
    dispersion = pearson if free and pearson is not None else engine.scale**-1
    terms, notes = separated(engine, subset)
    # Several terms at their extremes multiply under a log link. Only a trend may pass the data.
    automatic = job.automatic and not family.binary and bool(subset)
    timed = any(v == job.order_name or sample.table.kind(v) == "date" for v in fitted.variables)
    highest = float((eta - fitted.offset(sample.table)).max())
    return evolve(
        fitted,
        family=family,
        classes=job.classes,
        dispersion=dispersion,
        pearson=pearson,
        ceiling=highest if automatic and not timed else None,
        squares=float(weights @ (y - mean) ** 2),
        separated=terms,
        notes=fitted.notes + notes,
    )


def separated(engine: GlmEngine, subset: Subset) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The terms that separate a model's rows, and a note if there are any."""
    terms, rows = engine.separation(subset)
    names = tuple(engine.design.terms[t].name for t in terms)
    if not names:
        return (), ()
    note = (
        f"Separation by {listing(names)}: {rows} of {engine.design.sample.n} rows are fitted "
        "perfectly, so maximum likelihood has no finite answer. The estimates are Firth's, which "
        "are finite. For firmer ones, merge rare levels or give more rows."
    )
    return names, (note,)
