"""The models that nearly won."""

from collections import defaultdict
from typing import Literal

import numpy as np

from termwise.core.design.blocks import variables_of
from termwise.core.plugins.registry import describe
from termwise.core.search.pose import pose
from termwise.core.search.run import Found, choose
from termwise.errors import TermwiseError, check_whole, unknown
from termwise.fitting.fit import fit_entry
from termwise.studies.procedure import finished, repeated
from termwise.studies.results import NearTies


def near_ties(found: Found, count: int, by: Literal["auto", "aic", "bic"]) -> NearTies:
    check_whole("count", count, 1, 10_000)
    if by not in ("auto", "aic", "bic"):
        raise unknown("value", by, ["auto", "aic", "bic"], " for by=")
    found = finished(choose(repeated(found, n_best=count), found.design))
    models = [fit_entry(found, entry) for entry in found.ranked]
    scores = np.array([entry.score for entry in found.ranked])
    if by == "auto" and found.criterion.is_information(
        pose(repeated(found), found.design).problem.context
    ):
        name, values = describe(found.criterion), scores
    else:
        name = "aic" if by == "auto" else by
        values = np.array([getattr(model, name) for model in models])
        if np.isnan(values).any():
            raise TermwiseError(
                f"The family {models[0].family_name} has no likelihood to weigh models by {name}. "
                "Search by the default criterion, and leave out by=."
            )
    weights = np.exp((values.min() - values) / 2)
    weights /= weights.sum()
    support: dict[str, float] = defaultdict(float)
    for model, weight in zip(models, weights.tolist(), strict=True):
        for variable in variables_of(model.blocks):
            support[variable] += weight
    notes = [] if found.gap == 0 else ["These are the best that the search saw: others may exist."]
    if found.design.sample.groups is not None or found.design.sample.order is not None:
        notes.append("The weights take the rows to be independent, so they are too decided.")
    return NearTies(
        models=tuple(models),
        criterion=describe(found.criterion),
        scores=scores,
        weighted_by=name,
        weights=weights,
        variables=dict(sorted(support.items(), key=lambda item: -item[1])),
        notes=tuple(notes),
    )
