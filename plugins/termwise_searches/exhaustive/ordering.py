"""The order of branching for the walk by rotations. The other walk chooses anew at each node."""

import numpy as np

from termwise.contracts import Ints, Subset
from termwise_searches.exhaustive.factored import MOST_DOWNWARD, Factored, Inverse

WORTH_PREPARING = 14
"""Free terms: a smaller node is quicker to finish than to factor again."""


def careful_order(node: Factored, inverse: Inverse | None, best: Subset) -> tuple[Ints, int]:
    """The order in which that walk branches, and how many terms it takes before it hands over.

    First come alternatives and, if they are few, terms that depend on others, since the rest may
    then suit the fast walk. Otherwise those that matter most come first.
    """
    terms, rules, x = node.terms, node.rules, node.x
    term_of = np.repeat(np.arange(len(terms)), node.widths)
    gains = (node.y @ x) ** 2 / np.maximum((x * x).sum(axis=0), node.sure**2)
    if inverse:
        gains = gains + inverse.coef**2 / inverse.matrix.diagonal()
    weight = np.bincount(term_of, gains, len(terms)) / np.maximum(node.widths, 1)
    dependent = np.bincount(term_of, node.lengths < 1e-4, len(terms)) > 0
    awkward = node.has_rivals() | (node.widths == 0)
    if 3 * (dependent & ~awkward).sum() <= (~awkward).sum():
        awkward |= dependent

    # Alternatives stay together, and margins come before their products.
    groups = np.unique(rules.groups[terms], return_inverse=True)[1]
    needs = np.bincount(rules.owners + 1, minlength=len(rules.widths) + 1)[terms + 1]
    is_best = np.isin(terms, best) & (inverse is None)
    keys = np.zeros((4, len(terms)))
    for key, values in zip(keys, (weight, is_best, needs, awkward), strict=True):
        np.maximum.at(key, groups, values)
    keys[2] *= -1
    order = np.lexsort((node.widths, groups, *-keys[:, groups]))

    columns_left = node.widths[order][::-1].cumsum()
    too_wide = int((columns_left > min(len(node.y), MOST_DOWNWARD)).sum())
    handover = max(int(awkward.sum()) or 4, too_wide)
    return terms[order], handover if len(terms) - handover >= WORTH_PREPARING else len(terms)
