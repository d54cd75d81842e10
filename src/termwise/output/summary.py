"""A model and a search, in words and tables."""

from collections.abc import Mapping
from math import isclose, isnan

import numpy as np

from termwise.core.plugins.registry import describe
from termwise.core.search.leaderboard import Entry
from termwise.core.search.run import Found
from termwise.fitted_model import Fitted
from termwise.inference.classical import coefficient_rows
from termwise.output.grid import Grid, Page

ERRORS = {
    "robust": "The standard errors are robust to unequal spread (HC3).",
    "clustered": "The standard errors are clustered by group (CR3).",
    "hac": "The standard errors allow for correlation in time (Newey and West).",
    "overdispersed": "The standard errors allow for overdispersion.",
}


def model_summary(fitted: Fitted) -> Page:
    if fitted.shrunk:
        table = Grid(coefficient_rows(fitted))
        caution = "The estimates are shrunk. Their errors and intervals are those of the posterior."
    elif fitted.criterion is None:
        table = Grid(coefficient_rows(fitted))
        caution = ERRORS[fitted.sandwich.kind] if fitted.sandwich else ""
        if fitted.family.censored:
            caution = caution.replace("HC3", "Lin and Wei").replace("CR3", "Lin and Wei")
    else:
        table = Grid([{"name": name, "estimate": value} for name, value in fitted.coef.items()])
        caution = (
            f"A search chose this model by {fitted.criterion}, so p-values from the same rows "
            "would mislead. Selection.infer gives them on fresh rows."
        )
    if fitted.family.censored:
        ratios = fitted.mean(np.array(list(fitted.coef.values()))).tolist()
        table = Grid([{**row, "hazard ratio": r} for row, r in zip(table, ratios, strict=True)])
    fit = f"Training RMSE {fitted.train_rmse:.4g}, R² {fitted.r2:.4f}"
    if not fitted.family.squared_error:
        fit = f"Deviance {fitted.deviance:.6g} (without terms, {fitted.null_deviance:.6g})"
        if fitted.pearson is not None:
            fit += f", dispersion {fitted.pearson:.4g}"
    df = f"{fitted.edf:.3g} effective df" if fitted.shrunk else f"{fitted.edf:.0f} df"
    if not isnan(fitted.loglik):
        fit += f", AIC {fitted.aic:.6g}, BIC {fitted.bic:.6g}"
    figures = f"{fitted.n} rows, {df}. {fit}."
    return Page(fitted.formula, table, figures, "\n".join(remarks(fitted)), caution)


def remarks(fitted: Fitted) -> list[str]:
    lines = [] if fitted.family.squared_error else [f"Family: {fitted.family_name}."]
    if fitted.classes:
        lines.append(f"The event is {fitted.classes[1]!r}, as against {fitted.classes[0]!r}.")
    if any(encoder.means for encoder in fitted.encoders):
        lines.append("Rows with a gap were kept. missing(x) compares them with the term's mean.")
    return [*lines, *left_out_notes(fitted.left_out), *fitted.notes]


def left_out_notes(counts: Mapping[str, int]) -> list[str]:
    return [f"Rows left out for {reason}: {count}." for reason, count in counts.items()]


def size_table(found: Found) -> Grid:
    """The best models of each size. The winner is starred."""
    entries = [entry for entries in found.by_size.values() for entry in entries]
    if all(entry.subset != found.best.subset for entry in entries):
        entries = sorted([*entries, found.best], key=lambda entry: entry.df)
    return Grid([entry_row(found, entry) for entry in entries])


def entry_row(found: Found, entry: Entry) -> dict[str, object]:
    null = found.solver.null_deviance
    fit = {"train_rmse": (entry.deviance / found.design.sample.total_weight) ** 0.5}
    return {
        "best": "*" * (entry.subset == found.best.subset),
        "size": entry.df - found.design.intercept,
        "score": entry.score,
        **(fit if found.request.family.squared_error else {"deviance": entry.deviance}),
        "r2": round(1 - entry.deviance / null, 12) + 0.0 if null else float("nan"),
        "terms": " + ".join(found.terms(entry)) or "(none)",
    }


def verdict(found: Found) -> str:
    """What was searched, and how far the answer is proved."""
    options = found.request.options
    if found.gap == 0:
        claim = f"Proved: no other model of size {found.max_size} or less scores lower."
    elif found.gap is None or _says_nothing(found.gap, found):
        claim = "Not proved: a model that was not tried may score lower."
    else:
        claim = f"Not proved: a model that was not tried may score up to {found.gap:.4g} lower."
    outscored = any(e[0].score + e[0].slack < found.best.score for e in found.by_size.values())
    if each_size_proved(found) and (options.one_se or outscored):
        claim = "The best model of each size is proved."
    stopped = " The search was interrupted." * found.interrupted
    return (
        f"Search: {describe(found.request.search)}. Criterion: {describe(found.criterion)} "
        f"(lower wins). Candidate terms: {len(found.design.terms)}.\n{claim}{stopped}"
    )


def _says_nothing(gap: float, found: Found) -> bool:
    """Whether the gap dwarfs the range of the scores seen, or rules out only a negative error.

    A bound from an exact fit does one or the other: its log-likelihood is huge, and its error 0.
    """
    seen = [*found.ranked, *(entry for entries in found.by_size.values() for entry in entries)]
    scores = [entry.score for entry in seen]
    dwarfs = gap > 3 * (max(scores) - min(scores))
    return dwarfs or any(isclose(gap, score, rel_tol=1e-4) for score in scores)


def each_size_proved(found: Found) -> bool:
    return found.gap == 0 and (found.request.options.per_size or found.request.options.one_se)


def selection_summary(found: Found, best: Fitted) -> Page:
    proved = each_size_proved(found)
    heading = "The best of each size:" if proved else "The best that were seen of each size:"
    spread = [] if best.pearson is None else [f"Dispersion, by Pearson: {best.pearson:.4g}."]
    notes = "\n".join([*remarks(best), *spread, *found.notes])
    return Page(heading, size_table(found), f"Best: {best.formula}\n{verdict(found)}", notes)
