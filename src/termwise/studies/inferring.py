"""Valid tests and intervals for a chosen model, from refitting it on fresh rows."""

from typing import Any, Literal, get_args

import numpy as np
from attrs import evolve

from termwise.choosing import Found
from termwise.contracts import Floats, Ints
from termwise.design.blocks import readable
from termwise.design.frames import column_names
from termwise.design.response import coded, trials_of
from termwise.design.rows import by_row, row_weights
from termwise.design.sample import Data, Sample, weights_of
from termwise.engine.reduction import triangle
from termwise.errors import TermwiseError, unknown
from termwise.fitted import Fitted
from termwise.fitting import fit_all
from termwise.inference import coefficient_rows, dispersion, reference_df
from termwise.job import Job
from termwise.output.grid import Grid
from termwise.output.summary import left_out_notes
from termwise.residuals import score_and_information
from termwise.studies.fresh import refuse_seen, shared_groups
from termwise.studies.procedure import with_options
from termwise.studies.results import Inference

Errors = Literal["auto", "classical", "robust", "clustered"]


def fresh_data(found: Found, rows: Any, weights: Any, groups: Any, groups_name: str | None) -> Data:
    """Another table, read as the search's was. It is refused if the search saw its rows."""
    job, seen = found.job, found.design.sample.table
    given, family = column_names(rows), job.options.family
    best = found.fitted(found.best)
    needed = [*job.formula.response.variables, *best.variables]
    names = {*needed, *trials_of(family), *(v for v in seen.names if v in given)}
    table = best.read(rows, names).load(names)
    table, trials = coded(table, job.formula.response, family, job.classes)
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

    if weights is None and job.weights_name is not None:
        weights = named("weights", job.weights_name)
    if groups is None and job.data.groups is not None:
        groups = named("groups", groups_name)
    weights = None if weights is None else row_weights(rows, weights, table.n)
    groups = None if groups is None else by_row(rows, groups, "groups", table.n)
    return Data(table, weights, groups).with_trials(trials)


def infer(found: Found, data: Data, errors: Errors, level: float) -> Inference:
    if errors not in get_args(Errors):
        raise unknown("value", errors, get_args(Errors), " for errors=")
    if errors == "auto":
        errors = "classical" if data.groups is None else "clustered"
    if errors == "clustered" and data.groups is None:
        raise TermwiseError('errors="clustered" needs groups=: a column\'s name, or a value a row.')
    fitted, design = fit_all(_chosen_job(found, data))
    sample, root, df = design.sample, None, None
    if sample.n <= fitted.df:
        raise TermwiseError(
            f"{sample.n} fresh rows cannot test {fitted.df} coefficients. Give more rows."
        )
    unsupported: list[int] = []
    if errors != "classical":
        clusters = np.arange(sample.n)
        if errors == "clustered" and sample.groups is not None:
            clusters, df = sample.groups, float(sample.groups.max())
            if not df:
                raise TermwiseError("Clustered errors need at least two groups, and far more.")
        root, lost = _jackknife(fitted, sample, clusters)
        unsupported = _resting_on(fitted, lost)
    rows = coefficient_rows(fitted, level, root, df)
    for j in unsupported:
        rows[j] |= dict.fromkeys(list(rows[j])[2:], np.nan)
    notes = left_out_notes(sample.left_out)
    notes += fitted.notes
    if unsupported:
        notes.append("A coefficient that rests on one row or group alone has no standard error.")
    if found.design.sample.order is not None and errors != "clustered":
        notes.append("These errors take the rows to be independent. In time, cluster by period.")
    tests = [] if unsupported else _tests(fitted, root, df)
    return Inference(
        fitted=fitted, errors=errors, coefficients=Grid(rows), tests=Grid(tests), notes=tuple(notes)
    )


def _chosen_job(found: Found, data: Data) -> Job:
    blocks = [found.design.block(t) for t in found.best.subset]
    products = tuple(tuple((encoder.part,) for encoder in block.encoders) for block in blocks)
    job = with_options(found.job, curves=False, interactions=False)
    return evolve(job, formula=evolve(job.formula, products=products), data=data, notes=())


def _jackknife(fitted: Fitted, sample: Sample, clusters: Ints) -> tuple[Floats, Floats]:
    """A root of the covariance, from how the estimates move as each cluster is left out.

    This is CR3, and HC3 where each row is a cluster. In coordinates where the information is the
    identity, the move is inv(I - Q'Q) s, for the cluster's rows Q and its score s. Also returned
    are the directions that cannot be estimated without some one cluster.
    """
    eta, weights = fitted.linear_predictor(sample.table), weights_of(sample)
    score, information = score_and_information(fitted.family, sample.y, eta)
    x = fitted.columns(sample.table) @ fitted.root
    q, scores = x * np.sqrt(weights * information)[:, None], x * (weights * score)[:, None]
    sizes, order = np.bincount(clusters), np.argsort(clusters, kind="stable")
    moves, lost = [], []
    for size in np.unique(sizes):  # clusters of one size are solved together
        members = order[sizes[clusters[order]] == size].reshape(-1, size)
        _, singular, axes = np.linalg.svd(q[members], full_matrices=False)
        left, total = 1 - singular**2, scores[members].sum(axis=1)
        gone = left < 1e-8
        along = np.einsum("gak,gk->ga", axes, total) * singular**2 / np.where(gone, np.inf, left)
        moves.append(total + np.einsum("ga,gak->gk", along, axes))
        lost.append(axes[gone])
    return fitted.root @ triangle(np.vstack(moves)).T, np.vstack(lost)


def _resting_on(fitted: Fitted, directions: Floats) -> list[int]:
    """The named coefficients that move along any of these directions."""
    rows = readable(fitted.blocks, fitted.intercept)[1] @ fitted.root
    moved = np.linalg.norm(rows @ directions.T, axis=1) > 1e-6 * np.linalg.norm(rows, axis=1)
    return np.flatnonzero(moved).tolist()


def _tests(fitted: Fitted, root: Floats | None, df: float | None) -> list[dict[str, object]]:
    """Wald's test of each whole term, but for the margins of a product."""
    from scipy.special import chdtrc, fdtrc

    root = fitted.root * np.sqrt(dispersion(fitted)) if root is None else root
    df = reference_df(fitted) if df is None else df
    products = [set(block.variables) for block in fitted.blocks if len(block.encoders) > 1]
    stop, rows = int(fitted.intercept), []
    for block in fitted.blocks:
        start, stop = stop, stop + block.width
        own = start + np.flatnonzero(fitted.root[start:stop].any(axis=1))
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
