"""From a design and a choice of its terms to a fitted model."""

import warnings
from typing import Any

import numpy as np
from attrs import evolve

from termwise.contracts import Subset
from termwise.design.design import Design
from termwise.engine.base import Engine
from termwise.engine.glm import GlmEngine, separation
from termwise.engine.wide import least_squares_engine
from termwise.errors import TermwiseError, TermwiseWarning, listing
from termwise.fitted import Fitted
from termwise.job import Job
from termwise.residuals import score_and_information


def engine_for(job: Job, design: Design) -> Engine:
    family = job.options.family
    return GlmEngine(design, family) if family else least_squares_engine(design)


def fit_all(job: Job) -> tuple[Fitted, Design]:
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
        warnings.warn(fitted.notes[-1], TermwiseWarning, stacklevel=3)
    return fitted, design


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
        n=sample.n,
        deviance=solution.deviance,
        null_deviance=engine.null_deviance,
        loglik=float(engine.loglik(np.array([solution.deviance]))[0]),
        total_weight=sample.total_weight,
        weights=job.weights_name,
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
    mean, dispersion = family.mean(eta), 1.0
    if family.extra_parameters:
        score, information = score_and_information(family, y, eta)
        spare = fitted.n - fitted.df
        dispersion = float(weights @ (score**2 / information)) / spare if spare else np.nan
    terms, notes = separated(engine, subset)
    return evolve(
        fitted,
        family=family,
        classes=job.classes,
        dispersion=dispersion,
        squares=float(weights @ (y - mean) ** 2),
        separated=terms,
        notes=fitted.notes + notes,
    )


def separated(engine: GlmEngine, subset: Subset) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The terms that separate a model's rows, and a note if there are any."""
    terms, rows = separation(engine, subset)
    names = tuple(engine.design.terms[t].name for t in terms)
    if not names:
        return (), ()
    note = (
        f"Separation by {listing(names)}: {rows} of {engine.design.sample.n} rows are fitted "
        "perfectly, so some coefficients have no finite estimate. Those shown are where the fit "
        "stopped, and their standard errors and tests mean nothing. Merge rare levels, leave the "
        "term out or give more rows."
    )
    return names, (note,)
