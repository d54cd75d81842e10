"""Results as the plain data that `--json` prints."""

from typing import Any

from termwise.core.search.leaderboard import Entry
from termwise.model import Model
from termwise.selection import Selection
from termwise.studies.results import Assessment, Inference

Record = dict[str, Any]


def model_record(model: Model) -> Record:
    figures = ("n", "df", "deviance", "train_rmse", "r2", "aic", "bic", "left_out", "notes")
    return {
        "formula": model.formula,
        "family": model.fitted.family_name,
        "terms": model.terms,
        "coef": model.coef,
        "equation": model.equation(),
        **{name: getattr(model, name) for name in figures},
    }


def selection_record(selection: Selection) -> Record:
    found = selection.found

    def brief(entry: Entry) -> Record:
        size = entry.df - found.design.intercept
        terms = found.terms(entry)
        return {"size": size, "terms": terms, "score": entry.score, "deviance": entry.deviance}

    return model_record(selection.best) | {
        "score": selection.best.score,
        "criterion": selection.criterion,
        "search": selection.search,
        "optimal": selection.optimal,
        "gap": selection.gap,
        "interrupted": found.interrupted,
        "per_size": found.request.options.per_size,
        "by_size": [brief(entries[0]) for entries in found.by_size.values()],
        "ranked": [brief(entry) for entry in found.ranked],
        "notes": list(dict.fromkeys([*selection.best.notes, *selection.notes])),
    }


def inference_record(inference: Inference) -> Record:
    tables = {"coef_table": inference.coefficients.rows, "tests": inference.tests.rows}
    return {"n": inference.n, "errors": inference.errors, **tables}


def assessment_record(assessment: Assessment) -> Record:
    figures = ["formula", "family", "rmse", "rmse_se", "skill", "log_loss", "brier", "auc"]
    if assessment.concordance is not None:
        figures.append("concordance")
    figures += ["chosen", "notes", "predictions", "fold"]
    return {
        "terms": assessment.fitted.terms,
        "n": assessment.fitted.n,
        "errors": assessment.table().rows,
        **{name: getattr(assessment, name) for name in figures},
    }
