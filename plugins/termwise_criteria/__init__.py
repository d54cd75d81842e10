"""The built-in criteria."""

from termwise.contracts import hookimpl
from termwise_criteria.auto import Auto
from termwise_criteria.guarded import GuardedBIC, GuardedCV
from termwise_criteria.held_out import CV, LOO, Holdout
from termwise_criteria.penalised import AIC, BIC, EBIC, GCV, RMSE, AdjR2, AICc, BICc, Cp

__all__ = [
    "AIC", "BIC", "CV", "EBIC", "GCV", "LOO", "RMSE",
    "AICc", "AdjR2", "Auto", "BICc", "Cp", "GuardedBIC", "GuardedCV", "Holdout",
]  # fmt: skip

TERMWISE_CONTRACT = 1


@hookimpl
def termwise_criteria() -> dict[str, type]:
    return {
        "adj_r2": AdjR2,
        "aic": AIC,
        "aicc": AICc,
        "auto": Auto,
        "bic": BIC,
        "bicc": BICc,
        "cp": Cp,
        "cv": CV,
        "ebic": EBIC,
        "gcv": GCV,
        "guarded_bic": GuardedBIC,
        "guarded_cv": GuardedCV,
        "holdout": Holdout,
        "loo": LOO,
        "rmse": RMSE,
    }
