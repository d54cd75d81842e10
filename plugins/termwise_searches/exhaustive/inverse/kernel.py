"""The fast walk, for a node whose free columns are far from dependent.

Each level of the stack is a node. With its fixed columns projected out, it keeps two fits:

    the largest model    RSS, coefficients b and C = inv(X'X), to bound what dropping must cost
    the smallest model   RSS, c = X'y and G = X'X, to find what adding two columns gains

Dropping a column changes C by rank one, and fixing it changes G by rank one. Sizes here count the
columns that a model takes from the first node's free ones. The kernels share this file because
Numba's cache notices changes only to a kernel's own file.
"""

from typing import NamedTuple

import numpy as np

from termwise.contracts import Bools, Floats, Ints
from termwise_searches.exhaustive.kernels import entry, index, inlined, routine
from termwise_searches.exhaustive.simd import (
    WIDTH,
    any_positive,
    below,
    full,
    larger,
    load,
    store,
)

OUT, IN, OPEN = 0, 1, 2
"""The states of a column."""
COEF, INVERSE, PRODUCT, GRAM, COLUMN, COST, RANK, SPARE = range(8)
"""Rows of `vectors`: b, the diagonal of C, c, the diagonal of G, which column each is, and the
least cost of dropping 1, 2, ... of them."""
FREE, SIZE, LOW, HIGH, FIRST_FREE = range(5)
"""Entries of `counts`. Sizes outside LOW to HIGH are ruled out or done."""
LARGEST, SMALLEST = range(2)
"""Entries of `rss`."""


class Levels(NamedTuple):
    inverse: Floats
    gram: Floats
    vectors: Floats
    counts: Ints
    rss: Floats


class Finds(NamedTuple):
    state: Ints
    """Of each column, on the way to the deepest node."""
    links: Ints
    """Rows (i, j): a model with column i must have column j."""
    chosen: Bools
    rss: Floats
    used: Ints
    """One number: the rows that are filled."""


# Bounds


@inlined
def dropping_costs(inverse: Floats, vectors: Floats, m: int) -> None:
    """Fill COST. Dropping the set D costs b'inv(C)b on D, which is at least 2u'b - u'Cu for any u.

    With u_j = t_j b_j / C_jj, the products in u'Cu can be shared out by row, so that the cost is at
    least a sum over D of one share for each column, and so the sum of the |D| smallest shares.
    """
    b, u, cost = vectors[COEF], vectors[SPARE], vectors[COST]
    for j in range(0, m, WIDTH):
        store(u, j, load(b, j) / load(vectors[INVERSE], j))
    for j in range(0, m, WIDTH):
        own, overlap = load(u, j), full(1e-300)
        for i in range(m):
            overlap = overlap + larger(load(inverse[i], j) * u[i] * own, 0.0)
        alone = own * load(b, j)
        store(cost, j, larger(alone * (alone / overlap), 0.0))
    # Sort by counting the smaller shares. Equal ones leave zeros, which the running maximum fills.
    for j in range(0, m, WIDTH):
        shares, smaller = load(cost, j), full(0.0)
        for i in range(m):
            smaller = smaller + below(cost[i], shares)
        store(vectors[RANK], j, smaller)
        store(u, j, full(0.0))
    for j in range(m):
        u[np.uint64(vectors[RANK, j])] = cost[j]
    share = total = 0.0
    for j in range(m):
        share = max(share, u[j])
        total += share
        cost[j] = total


@inlined
def narrow(levels: Levels, depth: int, ceilings: Floats) -> bool:
    """Rule out sizes at both ends of a new node's range, and say whether any is left."""
    count, cost = levels.counts[depth], levels.vectors[depth, COST]
    dropping_costs(levels.inverse[depth], levels.vectors[depth], count[FREE])
    low, high, rss = count[LOW], count[HIGH], levels.rss[depth, LARGEST]
    last = count[SIZE] + count[FREE] - 1
    while low <= high and rss + cost[last - low] > ceilings[low]:
        low += 1
    while low <= high and rss + cost[last - high] > ceilings[high]:
        high -= 1
    count[LOW], count[HIGH] = low, high
    return bool(low <= high)


@routine
def record(finds: Finds, columns: Floats, m: int, rest: int, i: int, j: int, rss: float) -> None:
    """Note the model with free columns i and j in, and the other free columns in state `rest`."""
    row = finds.used[0]
    chosen = finds.chosen[row]
    for k in range(len(finds.state)):
        chosen[k] = finds.state[k] == IN
    for k in range(m):
        chosen[index(columns[k])] = (rest == IN) | (k == i) | (k == j)
    for link in range(len(finds.links)):
        if chosen[finds.links[link, 0]] and not chosen[finds.links[link, 1]]:
            return
    finds.rss[row] = rss
    finds.used[0] = row + 1


@inlined
def try_pairs(levels: Levels, depth: int, ceilings: Floats, finds: Finds) -> None:
    """Settle the models with just two free columns, where the bound from above is weakest.

    A pair gains (c_i² G_jj + c_j² G_ii - 2 c_i c_j G_ij) / (G_ii G_jj - G_ij²).
    """
    count, vectors, gram = levels.counts[depth], levels.vectors[depth], levels.gram[depth]
    m, size, rss = count[FREE], count[SIZE] + 2, levels.rss[depth, SMALLEST]
    if count[LOW] > size or size > count[HIGH]:
        return
    count[LOW] = size + 1
    c, g, needed = vectors[PRODUCT], vectors[GRAM], rss - ceilings[size]
    store(g, m, full(np.nan))  # like the diagonal of `gram`, it fails every comparison
    for first in range(0, m, WIDTH):
        cj, gj = load(c, first), load(g, first)
        surplus = cj * cj - needed * gj
        for i in range(first + 1, m):
            gij = load(gram[i], first)
            if any_positive(
                surplus * g[i] + c[i] * c[i] * gj + gij * (needed * gij - 2 * c[i] * cj)
            ):
                for j in range(first, min(i, first + WIDTH)):
                    slope = gram[i, j] / g[i]
                    left = c[j] - slope * c[i]
                    gain = c[i] * c[i] / g[i] + left * left / (g[j] - slope * gram[i, j])
                    if gain >= needed:
                        record(finds, vectors[COLUMN], m, index(OUT), i, j, rss - gain)


# Ordering


@inlined
def choose(vectors: Floats, m: int, finds: Finds) -> tuple[int, int]:
    """The column to branch on, and the state that a link forces on it, or else OPEN.

    It is the one that matters most, when dropped from the largest model or added to the smallest.
    """
    for link in range(len(finds.links)):
        has, needs = finds.links[link, 0], finds.links[link, 1]
        if finds.state[has] == IN and finds.state[needs] == OPEN:
            column, forced = needs, IN
        elif finds.state[has] == OPEN and finds.state[needs] == OUT:
            column, forced = has, OUT
        else:
            continue
        for j in range(m):
            if vectors[COLUMN, j] == column:
                return j, forced
    weight = vectors[SPARE]
    for j in range(0, m, WIDTH):
        b, c = load(vectors[COEF], j), load(vectors[PRODUCT], j)
        store(weight, j, b * b / load(vectors[INVERSE], j) + 0.7 * c * c / load(vectors[GRAM], j))
    best, most = 0, -1.0
    for j in range(m):
        if weight[j] > most:
            best, most = j, weight[j]
    return best, OPEN


@inlined
def retire(matrix: Floats, j: int, m: int) -> None:
    """Put row j in row m, and what was column and row m in the place of j."""
    moved, pivot = matrix[j], matrix[m]
    for k in range(0, m + 1, WIDTH):
        lanes = load(moved, k)
        store(moved, k, load(pivot, k))
        store(pivot, k, lanes)
    for i in range(m):
        matrix[i, j] = moved[i]
    moved[j], pivot[j] = moved[m], pivot[m]


# The walk


@inlined
def eliminate(matrix: Floats, old: Floats, out: Floats, new: Floats, m: int, at: int) -> float:
    """Eliminate column m from a matrix, its vector (row `at`) and its diagonal (the next row).

    Return the change in the RSS.
    """
    pivot, inverse, value = matrix[m], 1 / old[at + 1, m], old[at, m]
    for j in range(0, m, WIDTH):
        slopes = load(pivot, j) * inverse
        store(new[at], j, load(old[at], j) - value * slopes)
        store(new[at + 1], j, load(old[at + 1], j) - load(pivot, j) * slopes)
        for i in range(m):
            store(out[i], j, load(matrix[i], j) - pivot[i] * slopes)
    return float(value * value * inverse)


@inlined
def drop(levels: Levels, depth: int, ceilings: Floats, finds: Finds) -> bool:
    """Make the next level the node without the retired column; False if it can be pruned."""
    count, old, new = levels.counts[depth], levels.vectors[depth], levels.vectors[depth + 1]
    m, low, high = count[FREE], count[LOW], count[HIGH]
    top = count[SIZE] + m
    rss = levels.rss[depth, LARGEST] + old[COEF, m] * old[COEF, m] / old[INVERSE, m]
    if low <= top <= high and rss <= ceilings[top]:
        record(finds, old[COLUMN], m, index(IN), m, m, rss)
    high = min(high, top - 1)
    while low <= high and rss > ceilings[high]:
        high -= 1
    if low > high:
        return False

    child = levels.counts[depth + 1]
    child[FREE], child[SIZE], child[LOW], child[HIGH] = m, count[SIZE], low, high
    child[FIRST_FREE] = m
    levels.rss[depth + 1, LARGEST] = rss
    levels.rss[depth + 1, SMALLEST] = levels.rss[depth, SMALLEST]
    eliminate(levels.inverse[depth], old, levels.inverse[depth + 1], new, m, index(COEF))
    if not narrow(levels, depth + 1, ceilings):
        return False
    for j in range(0, m, WIDTH):
        for row in range(PRODUCT, COLUMN + 1):
            store(new[row], j, load(old[row], j))
        for i in range(m):
            store(levels.gram[depth + 1, i], j, load(levels.gram[depth, i], j))
    return True


@entry
def walk(
    levels: Levels, ceilings: Floats, finds: Finds, budget: float, enough: int
) -> tuple[int, int, float]:
    """Explore from level 0, whose largest model and those of under two columns are settled.

    Return the depth at which it stopped (-1 at the end), its steps and its work. The levels above
    that depth have yet to fix their retired column.
    """
    depth, steps, work = index(0), 0, 0.0
    narrow(levels, depth, ceilings)
    while True:
        try_pairs(levels, depth, ceilings, finds)
        count, vectors = levels.counts[depth], levels.vectors[depth]
        # Each level that is left open costs a new start, so wait a while for a shallow stack.
        tired = work > budget * (1 + depth / 40) or depth + 1 == len(levels.counts)
        if steps and (tired or finds.used[0] >= enough):
            return depth, steps, work

        if count[LOW] <= count[HIGH]:
            j, forced = choose(vectors, count[FREE], finds)
            m = count[FREE] = count[FREE] - 1
            steps, work = steps + 1, work + 200 + m * m / 2
            retire(levels.inverse[depth], j, m)
            retire(levels.gram[depth], j, m)
            for row in range(COLUMN + 1):
                vectors[row, j], vectors[row, m] = vectors[row, m], vectors[row, j]
            finds.state[index(vectors[COLUMN, m])] = OUT
            deeper = forced != IN and drop(levels, depth, ceilings, finds)
            if forced == OUT:
                count[HIGH] = -1
            if deeper:
                depth += 1
                continue
        else:
            for j in range(count[FIRST_FREE]):
                finds.state[index(vectors[COLUMN, j])] = OPEN
            depth -= 1
            if depth < 0:
                return depth, steps, work
            count, vectors = levels.counts[depth], levels.vectors[depth]

        # The models without the retired column are done, so fix it.
        m, gram = count[FREE], levels.gram[depth]
        finds.state[index(vectors[COLUMN, m])] = IN
        count[SIZE] += 1
        if count[LOW] <= count[HIGH]:
            gain = eliminate(gram, vectors, gram, vectors, m, index(PRODUCT))
            levels.rss[depth, SMALLEST] -= gain
