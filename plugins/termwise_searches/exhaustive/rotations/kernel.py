"""The careful walk, for alternatives, dependent columns and wide data. It only rotates.

Each level of the stack is a model, with its columns projected out of the terms that may follow.
Those form a staircase whose tall end is the next term. To pass over that term is to cut it off,
and the rows that it alone reached then add to a floor under every model that is left.

Terms are numbered in the order of branching, so their columns run from right to left. Sizes count
what a model adds to the first node's fixed terms.
"""

from typing import NamedTuple

import numpy as np

from termwise.contracts import Bools, Floats, Ints
from termwise_searches.exhaustive.kernels import entry, index, inlined, routine
from termwise_searches.exhaustive.simd import WIDTH, full, load, store

NEXT, ROWS, WIDE, RANK, TAKEN = range(5)
"""Entries of `counts`: the next term, the rows in use, the model's width, the rank that it surely
has, and the term that made it."""


class Plan(NamedTuple):
    ends: Ints
    """Term t has the columns from ends[t + 1] to ends[t]."""
    after: Ints
    """The first term that is no alternative to t."""
    widest: Ints
    """The most columns that a model can take from term t and those after it."""
    heights: Ints
    """The rows that the first 0, 1, ... columns reach."""
    starts: Ints
    """The first column that reaches each row, rounded down to whole lanes."""
    owners: Ints
    members: Ints
    bounds: Ints
    """The clauses, as `tree.flatten` gives them."""
    ceilings: Floats
    reach: Floats
    """The highest ceiling at each size or above."""
    room: int
    handover: int
    """A node that gets to this term is given back, to be prepared anew."""
    noise: float
    sure: float
    """What is left of a column is nothing up to `noise`, and surely adds rank above `sure`."""


class Levels(NamedTuple):
    x: Floats
    y: Floats
    counts: Ints
    floor: Floats
    term: Floats
    """The columns of the term being tried, and y after them."""
    spare: Floats
    taken: Bools


class Finds(NamedTuple):
    chosen: Bools
    rss: Floats
    facts: Ints
    """The least and the most size, and the first free term or -1 for a single model."""


@inlined
def may_place(plan: Plan, rss: float, low: int, high: int) -> bool:
    """Whether a model with this RSS could place, at some size from `low` to `high`."""
    if low <= plan.room and rss <= plan.reach[low]:
        for size in range(low, min(high, plan.room) + 1):
            if rss <= plan.ceilings[size]:
                return True
    return False


@routine
def feasible(plan: Plan, taken: Bools, first_free: int) -> bool:
    """Whether each clause in force is met, or could be by a free term."""
    for clause in range(len(plan.owners)):
        if plan.owners[clause] < 0 or taken[plan.owners[clause]]:
            met = False
            for k in range(plan.bounds[clause], plan.bounds[clause + 1]):
                met |= taken[plan.members[k]] or plan.members[k] >= first_free
            if not met:
                return False
    return True


@inlined
def is_needed(plan: Plan, t: int) -> bool:
    needed = False
    for member in plan.members:
        needed |= member == t
    return needed


@routine
def record(finds: Finds, row: int, taken: Bools, rss: float, facts: tuple[int, int, int]) -> int:
    for t in range(len(taken)):
        finds.chosen[row, t] = taken[t]
    finds.rss[row] = rss
    finds.facts[row, 0], finds.facts[row, 1], finds.facts[row, 2] = facts
    return row + 1


@inlined
def gather(levels: Levels, depth: int, first: int, width: int, top: int, rows: int) -> None:
    x, y, term = levels.x[depth], levels.y[depth], levels.term
    for i in range(top, rows):
        for j in range(width):
            term[j, i - top] = x[i, first + j]
        term[width, i - top] = y[i]


@inlined
def residual(term: Floats, width: int, rows: int, plan: Plan) -> tuple[float, int]:
    """The RSS of y on the gathered columns, and their sure rank, by modified Gram-Schmidt."""
    rank, square = 0, 0.0
    for j in range(width + 1):
        square = 0.0
        for i in range(rows):
            square += term[j, i] * term[j, i]
        if j < width and square > plan.noise * plan.noise:
            rank += square > plan.sure * plan.sure
            for k in range(j + 1, width + 1):
                slope = 0.0
                for i in range(rows):
                    slope += term[j, i] * term[k, i]
                slope /= square
                for i in range(rows):
                    term[k, i] -= slope * term[j, i]
    return square, rank


@inlined
def take(
    levels: Levels, depth: int, width: int, columns: int, plan: Plan
) -> tuple[int, int, float]:
    """Project the gathered term out of the first `columns`, into the next level.

    Rotations gather each of its columns into one row, from the bottom up, and that row is left
    out. The staircase keeps its shape. Return the rows left, the sure rank and the RSS in them.
    """
    source, x, term, carry = levels.x[depth], levels.x[depth + 1], levels.term, levels.spare[0]
    rows, rank = levels.counts[depth, ROWS], 0
    for i in range(min(rows, plan.heights[columns])):
        for c in range(plan.starts[i], columns, WIDTH):
            store(x[i], c, load(source[i], c))
    for j in range(width):
        square = 0.0
        for i in range(rows):
            square += term[j, i] * term[j, i]
        if square <= plan.noise * plan.noise:
            continue
        rank += square > plan.sure * plan.sure
        for c in range(0, columns, WIDTH):
            store(carry, c, full(0.0))
        held, length, square = levels.spare[1], 0.0, 0.0
        for k in range(width + 1):
            held[k] = 0.0
        for i in range(rows - 1, -1, -1):
            square += term[j, i] * term[j, i]
            longer = np.sqrt(square)
            cos, sin = (term[j, i] / longer, length / longer) if longer > 1e-150 else (1.0, 0.0)
            length = longer
            for k in range(j + 1, width + 1):
                own, carried = term[k, i], held[k]
                held[k], term[k, i] = cos * own + sin * carried, cos * carried - sin * own
            if i < plan.heights[columns]:
                for c in range(plan.starts[i], columns, WIDTH):
                    row, carried = load(x[i], c), load(carry, c)
                    store(carry, c, cos * row + sin * carried)
                    store(x[i], c, cos * carried - sin * row)
        rows -= 1
    rss = 0.0
    for i in range(rows):
        levels.y[depth + 1, i] = term[width, i]
        rss += term[width, i] * term[width, i]
    return rows, rank, rss


@inlined
def one_more_could(levels: Levels, depth: int, columns: int, needed: float, plan: Plan) -> bool:
    """Whether any single column lowers the RSS by `needed`."""
    x, y, products, squares = levels.x[depth], levels.y[depth], levels.spare[0], levels.spare[1]
    rows = levels.counts[depth, ROWS]
    for c in range(0, columns, WIDTH):
        product, square = full(0.0), full(0.0)
        for i in range(min(rows, plan.heights[min(c + WIDTH, columns)])):
            lanes = load(x[i], c)
            product, square = product + y[i] * lanes, square + lanes * lanes
        store(products, c, product)
        store(squares, c, square)
    could = False
    for c in range(columns):
        could |= products[c] * products[c] >= needed * squares[c]
    return could


@entry
def walk(
    levels: Levels, plan: Plan, finds: Finds, budget: float, enough: int
) -> tuple[int, int, float]:
    """Explore from level 0, whose own model is settled. Return the finds, steps and work.

    The finds are models, and nodes that are left open: the last of those is the shallowest.
    """
    depth, found, steps, work = index(0), index(0), 0, 0.0
    taken, n_terms, tired = levels.taken, len(levels.taken), False
    while depth >= 0:
        count = levels.counts[depth]
        t, wide, rank = count[NEXT], count[WIDE], count[RANK]
        while count[ROWS] > plan.heights[plan.ends[t]]:
            count[ROWS] -= 1
            levels.floor[depth] += levels.y[depth, count[ROWS]] ** 2
        floor, rows = levels.floor[depth], count[ROWS]

        # A model is ranked only if it has more rank than any legal model within it.
        least = rank + feasible(plan, taken, n_terms)
        most = wide + min(rows, plan.widest[t])
        done = t == n_terms or not may_place(plan, floor, least, most)
        done = done or not feasible(plan, taken, t)
        # Each level that is left open costs a new start, so wait a while for a shallow stack.
        tired |= steps > 0 and (work > budget * (1 + min(depth, 8) / 4) or found >= enough)
        hand_over = t >= plan.handover and plan.room - wide > 3
        if not done and (tired or hand_over or depth + 1 == len(levels.counts)):
            found, done = record(finds, found, taken, floor, (rank, most, t)), True
        if done:
            if depth:
                taken[count[TAKEN]] = False
            depth -= 1
            continue

        count[NEXT] += 1
        first, width = plan.ends[t + 1], plan.ends[t] - plan.ends[t + 1]
        wide += width
        if wide > plan.room:
            continue
        # Bound the term's subtree by the rows that no later term reaches, or fit its one model.
        columns = plan.ends[plan.after[t]]
        is_last = wide == plan.room or plan.after[t] == n_terms
        top = 0 if is_last else min(rows, plan.heights[columns])
        steps, work = steps + 1, work + 60 + (rows - top) * (width + 1) * (1 + width / 4)
        gather(levels, depth, first, width, top, rows)
        rss, gained = residual(levels.term, width, rows - top, plan)
        if not may_place(plan, floor + rss, rank + gained, wide if is_last else most):
            continue

        if not is_last:
            gather(levels, depth, first, width, index(0), rows)
            left, gained, rss = take(levels, depth, width, columns, plan)
            work += rows * (width + 1) * (5 + width / 2 + columns / 16)
            if left == rows and not is_needed(plan, t):  # any model could drop it at no loss
                continue
            child = levels.counts[depth + 1]
            child[NEXT], child[ROWS], child[TAKEN] = plan.after[t], left, t
            child[WIDE], child[RANK], levels.floor[depth + 1] = wide, rank + gained, floor

        taken[t], rank, rss = True, rank + gained, floor + rss
        is_legal = feasible(plan, taken, n_terms)
        if is_legal and may_place(plan, rss, rank, wide):
            found = record(finds, found, taken, rss, (rank, wide, index(-1)))
        if not is_last and wide + 1 == plan.room:
            needed = rss * (1 - 1e-13) - plan.reach[rank + is_legal]
            is_last = not one_more_could(levels, depth + 1, columns, needed, plan)
        taken[t] = not is_last
        depth += not is_last
    return found, steps, work
