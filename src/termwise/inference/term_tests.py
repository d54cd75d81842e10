"""Wald tests of whole terms, and of what a curve adds to its line."""

from collections.abc import Iterator

import numpy as np

from termwise.contracts import Floats
from termwise.core.design.sample import Sample
from termwise.errors import TermwiseError
from termwise.fitted_model import Fitted
from termwise.inference import classical


def term_tests(fitted: Fitted, sample: Sample) -> list[dict[str, object]]:
    classical.refuse_if_no_errors(fitted)
    classical.refuse_if_chosen(fitted)
    if fitted.shrunk:
        raise TermwiseError("A shrunk model has no tests. coef_table gives posterior intervals.")
    return [
        {"term": term, "tests": what, **_wald(fitted, contrasts)}
        for term, what, contrasts in _hypotheses(fitted, sample)
    ]


def _hypotheses(fitted: Fitted, sample: Sample) -> Iterator[tuple[str, str, Floats]]:
    """Each says that its rows, times the coefficients, are 0."""
    table = sample.learning_table.load(fitted.variables)
    unit = np.eye(len(fitted.coefficients))[int(fitted.intercept) :]
    owner = fitted.term_of_column
    for t, block in enumerate(fitted.blocks):
        # Beside its products, a term's own coefficients depend on the origin and the reference.
        within = [u for u, b in enumerate(fitted.blocks) if {*block.variables} < {*b.variables}]
        what = "with its products" if within else "whole term"
        yield block.label, what, unit[np.isin(owner, [t, *within])]
        first, basis = block.encoders[0], block.encoders[0].part.basis
        if within or len(block.encoders) > 1 or len(first.inputs) != 1 or first.indicator:
            continue
        if basis is None or basis.has_levels or basis.takes != "number" or block.width == 1:
            continue
        x, line = block.columns(table), first.inputs[0].columns(table)
        x, line = x - x.mean(axis=0), line - line.mean(axis=0)
        bends = x - line @ np.linalg.lstsq(line, x, rcond=None)[0]
        size = np.linalg.norm(x, axis=0) + 1e-300
        _, values, axes = np.linalg.svd(bends / size, full_matrices=False)
        curved = axes[values > 1e-8] * size
        if len(curved) == block.width - 1:  # otherwise it does not span the line
            yield block.label, "non-linear part", curved @ unit[owner == t]


def _wald(fitted: Fitted, contrasts: Floats) -> dict[str, float]:
    """The statistic over its df. With a known dispersion, df times it is χ²."""
    from scipy.special import chdtrc, fdtrc

    root = contrasts @ classical.covariance_root(fitted)
    live = (contrasts @ fitted.covariance_factor).any(axis=1)
    df, se = int(live.sum()), np.linalg.norm(root[live], axis=1)
    # There may be too few groups for so many contrasts, or no residual df at all.
    if not (df and (se > 0).all()) or np.linalg.matrix_rank(root[live] / se[:, None]) < df:
        return {"df": df, "F": np.nan, "p": np.nan}
    z = contrasts[live] @ fitted.coefficients / se
    whitened = np.linalg.lstsq(root[live] / se[:, None], z, rcond=None)[0]
    f, spare = float(whitened @ whitened) / df, classical.reference_df(fitted)
    p = chdtrc(df, df * f) if spare == np.inf else fdtrc(df, spare, f)
    return {"df": df, "F": f, "p": float(p)}
