"""Lays out a node for the kernel, and reads back what it found and what it left open."""

import numpy as np

from termwise_searches.exhaustive.factored import ENOUGH, MEMORY, Factored
from termwise_searches.exhaustive.rotations import kernel as up
from termwise_searches.exhaustive.simd import WIDTH, padded
from termwise_searches.exhaustive.tree import Progress, flatten


def ascend(node: Factored, handover: int, work: float) -> Progress:
    """The node's last term is branched on first."""
    terms, plan = node.terms[::-1], make_plan(node, handover)
    levels = first_level(node)
    most = ENOUGH + len(levels.counts) + 3
    finds = up.Finds(
        np.zeros((most, len(terms)), dtype=bool), np.zeros(most), np.zeros((most, 3), np.intp)
    )
    count, steps, spent = up.walk(levels, plan, finds, work, ENOUGH)

    # The walk leaves out the model of the fixed terms alone: it takes the next, empty row.
    finds.rss[count], finds.facts[count] = node.rss + node.y @ node.y, (0, 0, -1)
    count += finds.rss[count] <= plan.ceilings[0]
    chosen, rss = finds.chosen[:count], finds.rss[:count]
    rank, top, first_free = finds.facts[:count].T
    single = first_free < 0
    found = node.candidates(terms, chosen[single], rss[single], rank[single])
    free = np.arange(len(terms)) >= first_free[~single, None]
    sizes = np.arange(node.room + 1)
    within = (sizes >= rank[~single, None]) & (sizes <= top[~single, None])
    floors = np.where(within, rss[~single, None], np.inf)
    opened = node.children(terms, chosen[~single], free, floors)
    return Progress(found, opened, steps + 1, spent + 2 * node.work)


def make_plan(node: Factored, handover: int) -> up.Plan:
    terms, ceilings = node.terms[::-1], node.loosened()
    group_ends = np.append(np.flatnonzero(np.diff(node.rules.groups[terms])) + 1, len(terms))
    starts = np.searchsorted(node.heights[1:], np.arange(len(node.y)), side="right")
    group = np.searchsorted(group_ends, np.arange(len(terms)), side="right")
    widest = np.zeros(len(group_ends), dtype=np.intp)
    np.maximum.at(widest, group, node.widths[::-1])
    return up.Plan(
        np.append((node.firsts + node.widths)[::-1], 0),
        group_ends[group],
        np.append(widest[::-1].cumsum()[::-1][group], 0),
        node.heights,
        starts - starts % WIDTH,
        *flatten(node.clauses(terms)),
        ceilings=ceilings,
        reach=np.maximum.accumulate(ceilings[::-1])[::-1].copy(),
        room=node.room,
        handover=handover,
        noise=node.noise,
        sure=node.sure,
    )


def first_level(node: Factored) -> up.Levels:
    rows, m = node.x.shape
    depth = min(len(node.terms), node.room + 1, MEMORY // ((rows + 1) * (m + WIDTH))) + 2
    levels = up.Levels(
        x=padded(depth, rows, m),
        y=np.zeros((depth, rows)),
        counts=np.zeros((depth, 5), dtype=np.intp),
        floor=np.full(depth, node.rss),
        term=np.zeros((node.widths.max() + 1, rows)),
        spare=padded(2, m + 1),
        taken=np.zeros(len(node.terms), dtype=bool),
    )
    levels.x[0, :, :m], levels.y[0], levels.counts[0, up.ROWS] = node.x, node.y, rows
    return levels
