"""The checks of an offer."""

from typing import Any

import numpy as np

from termwise.arguments import SearchArguments, prepare
from termwise.contracts import Offer
from termwise.core.design.design import Design
from termwise.core.design.offers import with_offers
from termwise.testing.running import require


def _design(offer: Offer, rows: Any = slice(None)) -> Design:
    """On awkward columns: skewed, two-valued, constant, with missing values, text and dates."""
    rng = np.random.default_rng(0)
    table = {
        "plain": rng.normal(size=90),
        "skewed": rng.lognormal(0, 2, 90),
        "flag": np.resize([0.0, 1.0], 90),
        "constant": np.ones(90),
        "patchy": np.where(np.arange(90) % 4, rng.normal(size=90), np.nan),
        "text": np.resize(["p", "q", "r"], 90),
        "day": np.datetime64("2024-01-01") + np.arange(90),
        "y": rng.normal(size=90),
    }
    table = {name: column[rows] for name, column in table.items()}
    request = prepare(SearchArguments("y ~ .", table, curves=True, interactions=True))
    sample, options = request.draw(request.data), request.options
    formula = with_offers(request.formula, sample.table, options, request.family, None, [offer])
    return Design(formula, sample)


def every_term_can_be_made(offer: Offer, **_: Any) -> None:
    require(np.isfinite(_design(offer).chunk().x).all(), "A term has a value that is not finite.")


def the_order_of_the_rows_has_no_say(offer: Offer, **_: Any) -> None:
    one, other = (_design(offer, rows).terms for rows in (slice(None), slice(None, None, -1)))
    require(
        [term.name for term in one] == [term.name for term in other],
        "Other terms are offered when the rows are reversed. Go by the values alone.",
    )


CHECKS = (every_term_can_be_made, the_order_of_the_rows_has_no_say)
