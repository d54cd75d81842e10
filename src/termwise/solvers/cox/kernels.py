"""Sums over risk sets. Rows are sorted by stratum and then from the latest time to the earliest.

The events that tie form a group. `groups` has a column for each: its first row at risk that no
earlier group has, its first event, its end, and 1 if it opens a stratum.
"""

import numpy as np

from termwise.compiled import kernel
from termwise.contracts import Bools, Floats, Ints


@kernel()
def over_risk_sets(values: Floats, groups: Ints, out: Floats) -> None:
    """For the k-th of d tied events: the sum over all at risk, less k/d of that over the ties."""
    for m in range(len(values)):
        row, sums, total, event = values[m], out[m], 0.0, 0
        for g in range(groups.shape[1]):
            if groups[3, g]:
                total = 0.0
            for i in range(groups[0, g], groups[1, g]):
                total += row[i]
            tied, count = 0.0, groups[2, g] - groups[1, g]
            for i in range(groups[1, g], groups[2, g]):
                tied += row[i]
            share = tied / count
            for k in range(count):
                sums[event + k] = total + share * (count - k)
            total += tied
            event += count


@kernel()
def over_events(values: Floats, groups: Ints, out: Floats) -> None:
    """The transpose of `over_risk_sets`: for each row, the sum over the events that it risked."""
    for m in range(len(values)):
        row, sums, total, event = values[m], out[m], 0.0, values.shape[1]
        for g in range(groups.shape[1] - 1, -1, -1):
            count = groups[2, g] - groups[1, g]
            event -= count
            whole, partial = 0.0, 0.0
            for k in range(count):
                whole += row[event + k]
                partial += row[event + k] * (count - k)
            for i in range(groups[1, g], groups[2, g]):
                sums[i] = total + partial / count
            total += whole
            for i in range(groups[0, g], groups[1, g]):
                sums[i] = total
            if groups[3, g]:
                total = 0.0


@kernel()
def ordered_pairs(ranks: Ints, weights: Floats, runs: Ints, events: Bools) -> tuple[float, float]:
    """In one stratum, the weight of the pairs whose ranks fit their times, and of all pairs.

    A run is the rows that share a time and an outcome. A Fenwick tree holds those that outlast it.
    """
    tree, right, pairs, later = np.zeros(len(ranks) + 2), 0.0, 0.0, 0.0
    for run in range(len(runs) - 1):
        for i in range(runs[run], runs[run + 1]):
            if events[i]:
                pairs += weights[i] * later
                for node in (ranks[i], ranks[i] + 1):  # below, then up to: a tie counts half
                    at = node
                    while at > 0:
                        right += weights[i] * tree[at] / 2
                        at -= at & -at
        for i in range(runs[run], runs[run + 1]):
            later += weights[i]
            at = ranks[i] + 1
            while at < len(tree):
                tree[at] += weights[i]
                at += at & -at
    return right, pairs
