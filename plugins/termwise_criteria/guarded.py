"""The criteria that `auto` chooses between. Both charge a term for what luck could gain it."""

import math
from collections import Counter
from typing import ClassVar

import numpy as np
from attrs import field, frozen, validators

from termwise.contracts import Context, DesignEffects, Fits, Floats
from termwise_criteria.held_out import CV
from termwise_criteria.penalised import Information, log_models, size_cap

SLACK = 1.5
"""A term's design effect is a noisy estimate, so it is charged only past this multiple."""
FEWEST_ROWS = 50
"""With a known dispersion a few cells can hold many cases, so log n counts at least this many."""
SEPARATED = 2.0
"""About the deviance, for each df, that Firth's estimates leave where the classes are separated."""


@frozen
class GuardedBIC(Information):
    """Extended BIC that allows for small samples, and for noise that its family does not expect.

    In a small sample, a useless column gains about n / (n - df) times what BIC expects of it.
    Unlike AICc's correction, this one leaves a score to every model that is not saturated.
    """

    gamma: float = field(default=0.5, validator=[validators.ge(0), validators.le(10)])

    def max_size(self, context: Context) -> int | None:
        n = distinct_rows(context)
        return size_cap(n) if context.n_candidates >= n else None

    def charges(self, context: Context) -> Floats | None:
        usual = _log_rows(context) + 2 * self.gamma * math.log(max(context.n_candidates, 1))
        effects = context.design_effects()
        spread = 0 if effects is None else usual * effects.widths * _excess(effects)
        return np.asarray(spread + _choice_of_knot(context))

    def score(self, fits: Fits, context: Context) -> Floats:
        df, n = np.arange(fits.df.max(initial=0) + 1), distinct_rows(context)
        penalty = _log_rows(context) * (df + context.extra_parameters)
        penalty += 2 * self.gamma * log_models(context, len(df))
        misfit = -2 * fits.loglik
        if _is_binary(context):
            # n / 2 columns are enough to separate random labels, so each costs two rows.
            penalty *= n / np.maximum(n - 2 * df, 1)
            misfit = misfit + SEPARATED * fits.df * np.exp(
                -fits.deviance / (SEPARATED * fits.df + 1e-9)
            )
        elif context.extra_parameters:
            penalty *= np.where(df < n, n / np.maximum(n - df, 1), np.inf)
        else:
            rows = max(n, FEWEST_ROWS)
            penalty *= rows / np.maximum(rows - df, rows / 4)
        charged = penalty[fits.df]
        if (shrunk := fits.edf < fits.df).any():
            charged[shrunk] = np.interp(fits.edf[shrunk], df, penalty)
        return np.asarray(misfit / _overall(context) + charged + fits.charge)


@frozen
class GuardedCV(CV):
    """Cross-validation with a charge for luck, which grows as the rows depend on one another."""

    gamma: float = field(default=1.0, validator=[validators.ge(0), validators.le(10)], kw_only=True)
    ENTRY: ClassVar[float] = 1.0
    """What the first column pays, even if it is the only candidate."""

    def charges(self, context: Context) -> Floats | None:
        """Not by the column: the held-out loss already makes a wide term pay for its width."""
        usual = 2 + self.ENTRY + 2 * math.log(max(context.n_candidates, 1))
        effects = context.design_effects()
        spread = 0 if effects is None else usual * _excess(effects)
        return np.asarray(_overall(context) * (spread + _choice_of_knot(context)))

    def score(self, fits: Fits, context: Context) -> Floats:
        luck = 2 * self.gamma * log_models(context, fits.df.max(initial=0) + 1)[fits.df]
        luck += self.ENTRY * (fits.df > context.intercept)
        scored = context.n if context.order is None else context.n / 2
        charge = (_overall(context) * luck + fits.charge) / scored
        return np.asarray(fits.held_out * np.exp(np.minimum(charge, 300)))


def distinct_rows(context: Context) -> int:
    copies = context.copies()
    return context.n if copies is None else int(copies.max()) + 1


def _log_rows(context: Context) -> float:
    known = not context.extra_parameters and not _is_binary(context)
    return math.log(max(distinct_rows(context), FEWEST_ROWS if known else 1))


def _is_binary(context: Context) -> bool:
    """Whether each case is a single yes or no."""
    single = context.total_weight <= context.n * (1 + 1e-9)
    return single and context.strata is not None and not (context.y % 1).any()


def _overall(context: Context) -> float:
    effects = context.design_effects()
    return 1.0 if effects is None else effects.overall


def _choice_of_knot(context: Context) -> Floats:
    """2 log m for a term that is the best of m alike, as hinges at m knots are."""
    if context.n_candidates == len(context.terms):
        return np.zeros(len(context.terms))
    kinds = [(term.group, len(term.columns), term.name.partition("(")[0]) for term in context.terms]
    counts = Counter(kinds)
    return 2 * np.log([counts[kind] for kind in kinds])


def _excess(effects: DesignEffects) -> Floats:
    """By what share each term's penalty must rise to keep step with its own design effect."""
    return np.maximum(effects.by_term / (SLACK * effects.overall) - 1, 0)
