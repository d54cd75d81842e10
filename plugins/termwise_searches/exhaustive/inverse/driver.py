"""Lays out a node for the kernel, and reads back what it found and what it left open."""

import numpy as np

from termwise.contracts import Bools, Floats, Ints
from termwise_searches.exhaustive.factored import ENOUGH, MEMORY, Factored, Inverse
from termwise_searches.exhaustive.inverse import kernel as down
from termwise_searches.exhaustive.simd import WIDTH, padded
from termwise_searches.exhaustive.tree import Nodes, Progress


def descend(node: Factored, inverse: Inverse, work: float) -> Progress:
    m, node.slack = len(node.y), node.slack + inverse.error
    ceilings = np.concatenate([node.loosened(), np.full(m + 2, -np.inf)])
    levels = first_level(node, inverse, ceilings)
    chosen, rss = plain_models(levels, m)
    pairs = links(node)
    kept = rss <= ceilings[chosen.sum(axis=1)]
    kept &= (chosen[:, pairs[:, 0]] <= chosen[:, pairs[:, 1]]).all(axis=1)

    most = ENOUGH + m * m + 2  # the walk may try all pairs twice before it stops
    state, count = np.full(m, down.OPEN), np.zeros(1, dtype=np.intp)
    finds = down.Finds(state, pairs, np.empty((most, m), dtype=bool), np.empty(most), count)
    stopped, steps, spent = down.walk(levels, ceilings, finds, work, ENOUGH)

    chosen = np.vstack([chosen[kept], finds.chosen[: count[0]]])
    rss = np.concatenate([rss[kept], finds.rss[: count[0]]])
    found = node.candidates(node.terms, chosen[:, node.firsts], rss, chosen.sum(axis=1))
    return Progress(found, unwind(node, levels, state, stopped), steps + 1, spent + node.work)


def first_level(node: Factored, inverse: Inverse, ceilings: Floats) -> down.Levels:
    m = len(node.y)
    live = np.flatnonzero(ceilings[2:m] >= node.rss) + 2
    low, high = (live[0], live[-1]) if len(live) else (2, 0)
    depth = max(min(m - low + 2, MEMORY // (m + WIDTH) ** 2), 2)
    matrices, vectors = padded(2, depth, m, m + WIDTH), padded(depth, down.SPARE + 1, m + WIDTH)
    matrices[:, 0, :, :m] = inverse.matrix, inverse.gram + np.diag(np.full(m, np.nan))
    vectors[0, : down.COLUMN + 1, :m] = (
        inverse.coef,
        inverse.matrix.diagonal(),
        node.y @ node.x,
        inverse.gram.diagonal(),
        np.arange(m),
    )
    counts, rss = np.zeros((depth, 5), dtype=np.intp), np.zeros((depth, 2))
    counts[0], rss[0] = (m, 0, low, high, m), (node.rss, node.rss + node.y @ node.y)
    return down.Levels(matrices[0], matrices[1], vectors, counts, rss)


def plain_models(levels: down.Levels, m: int) -> tuple[Bools, Floats]:
    """Those that the walk leaves out, and their RSS: with no free column, with one, with all."""
    chosen = np.eye(m + 2, m, -1, dtype=bool)
    chosen[-1] = True
    largest, smallest = levels.rss[0]
    gains = levels.vectors[0, down.PRODUCT, :m] ** 2 / levels.vectors[0, down.GRAM, :m]
    return chosen, np.concatenate([[smallest], smallest - gains, [largest]])


def links(node: Factored) -> Ints:
    """Pairs of columns of which the first needs the second: within terms, and for margins.

    A clause with a choice of members is left out, and checked on the candidates.
    """
    firsts = node.firsts.tolist()
    pairs = [
        (firsts[owner], firsts[members[0]])
        for owner, members in node.clauses(node.terms)
        if owner >= 0 and len(members) == 1
    ]
    for t in np.flatnonzero(node.widths > 1):
        ring = range(firsts[t], firsts[t] + node.widths[t])
        pairs += zip(ring, [*ring[1:], ring[0]], strict=True)
    return np.array(pairs, dtype=np.intp).reshape(-1, 2)


def unwind(node: Factored, levels: down.Levels, state: Ints, stopped: int) -> Nodes:
    """A node for each level that the walk left open."""
    if stopped < 0:
        return node.node[:0]
    states = np.zeros((stopped + 1, len(state)), dtype=np.intp)
    floors = np.full((stopped + 1, node.room + 1), np.inf)
    for row, depth in enumerate(range(stopped, -1, -1)):
        free, size, low, high, first_free = levels.counts[depth].tolist()
        columns = levels.vectors[depth, down.COLUMN, :first_free].astype(np.intp)
        if depth < stopped:
            state[columns[free]], size = down.IN, size + 1
        states[row] = state
        state[columns] = down.OPEN
        sizes = np.arange(low, high + 1)
        costs = levels.vectors[depth, down.COST, size + free - sizes - 1]
        floors[row, sizes] = levels.rss[depth, down.LARGEST] + costs
    # The walk may have stopped part of the way through the columns of a term.
    fixed = np.logical_or.reduceat(states == down.IN, node.firsts, axis=1)
    untouched = np.logical_and.reduceat(states == down.OPEN, node.firsts, axis=1)
    return node.children(node.terms, fixed, untouched, floors)
