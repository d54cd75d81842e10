"""Valid tests and intervals for a chosen model, from refitting it on fresh rows."""

from typing import Any

import numpy as np
from attrs import evolve

from termwise.core.design.response import coded, read_by
from termwise.core.design.sample import Data
from termwise.core.search.run import Found
from termwise.errors import TermwiseError
from termwise.fitted_model import Fitted
from termwise.fitting.fit import fit_all, fit_entry
from termwise.inference.classical import (
    coefficient_rows,
    covariance_root,
    reference_df,
    refuse_if_no_errors,
)
from termwise.inference.sandwich import Errors
from termwise.output.grid import Grid
from termwise.output.summary import left_out_notes
from termwise.studies.fresh_rows import refuse_seen, shared_groups
from termwise.studies.results import Inference
from termwise.tables.frames import column_names
from termwise.tables.rows import by_row, row_weights


def fresh_data(found: Found, rows: Any, weights: Any, groups: Any) -> Data:
    """Another table, read as the search's was. It is refused if the search saw its rows."""
    request, seen = found.request, found.design.sample.table
    groups_name = request.groups_name
    given, family = column_names(rows), request.family
    best = fit_entry(found, found.best)
    needed = [*request.formula.response.variables, *best.variables]
    names = {*needed, *read_by(family), *(v for v in seen.names if v in given)}
    table = best.read(rows, names).load(names)
    table, trials = coded(table, request.formula.response, family, request.classes)
    refuse_seen(table, seen)
    if (
        groups_name
        and groups_name in table.columns
        and (count := shared_groups(table, seen, groups_name))
    ):
        raise TermwiseError(
            f"The search saw {count} of these rows' groups in {groups_name!r}, so the rows are not "
            "fresh. Give new groups, or set some aside with select(..., holdout=0.3)."
        )

    def named(option: str, name: str | None) -> str | None:
        if name not in given:
            raise TermwiseError(f"The search had {option}=, so give the fresh rows' {option}= too.")
        return name

    if weights is None and request.weights_name is not None:
        weights = named("weights", request.weights_name)
    if groups is None and request.data.groups is not None:
        groups = named("groups", groups_name)
    weights = None if weights is None else row_weights(rows, weights, table.n)
    groups = None if groups is None else by_row(rows, groups, "groups", table.n)
    order = (
        by_row(rows, request.order_name, "order", table.n) if request.order_name in given else None
    )
    weighting = None if weights is None else request.data.weighting or "precision"
    return Data(table, weights, groups, order, weighting=weighting).with_trials(trials)


def infer(found: Found, data: Data, errors: Errors, level: float) -> Inference:
    request = evolve(found.request.of_terms(found.design, found.best.subset), data=data, notes=())
    fitted, design = fit_all(request, errors)
    refuse_if_no_errors(fitted)
    sample, sandwich = design.sample, fitted.sandwich
    if fitted.n <= fitted.df:
        raise TermwiseError(
            f"{fitted.n} fresh rows cannot test {fitted.df} coefficients. Give more rows."
        )
    notes = [*left_out_notes(sample.left_out), *fitted.notes]
    if unsupported := bool(sandwich and sandwich.unsupported):
        notes.append("A coefficient that rests on one row or group alone has no standard error.")
    kind = sandwich.kind if sandwich else "classical"
    if found.design.sample.order is not None and kind not in ("clustered", "hac"):
        notes.append("These errors take the rows to be independent. In time, give order=.")
    return Inference(
        fitted=fitted,
        errors=kind,
        coefficients=Grid(coefficient_rows(fitted, level)),
        tests=Grid([] if unsupported else _tests(fitted)),
        notes=tuple(notes),
    )


def _tests(fitted: Fitted) -> list[dict[str, object]]:
    """Wald's test of each whole term, but for the margins of a product."""
    from scipy.special import chdtrc, fdtrc

    root, df = covariance_root(fitted), reference_df(fitted)
    products = [set(block.variables) for block in fitted.blocks if len(block.encoders) > 1]
    stop, rows = int(fitted.intercept), []
    for block in fitted.blocks:
        start, stop = stop, stop + block.width
        own = start + np.flatnonzero(fitted.covariance_factor[start:stop].any(axis=1))
        if not len(own) or any(set(block.variables) < other for other in products):
            continue
        f = p = np.nan
        scale = np.linalg.norm(root[own], axis=1)
        if scale.all() and len(own) <= df:
            z = np.linalg.lstsq(root[own] / scale[:, None], fitted.coefficients[own] / scale)[0]
            f = float(z @ z) / len(own)
            p = float(chdtrc(len(own), z @ z) if df == np.inf else fdtrc(len(own), df, f))
        rows.append({"term": block.label, "df": len(own), "f": f, "p": p})
    return rows
