"""Pictures of a search: its scores, its terms, its errors and its path."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes

from termwise.contracts import Family, Floats
from termwise.core.design.sample import Sample
from termwise.core.plugins.registry import describe
from termwise.core.search.leaderboard import Entry
from termwise.core.search.run import Found
from termwise.errors import TermwiseError
from termwise.fitting.fit import fit_entry
from termwise.output.plots import canvas
from termwise.output.plots.canvas import BLUE, GREY, Where, caption, plain
from termwise.output.plots.rows import mean_loss
from termwise.output.summary import each_size_proved

MOST_ROWS = 40
SIZE = "Size (columns beside the intercept)"


def winners(found: Found) -> list[Entry]:
    """The best of each size, smallest first. The chosen model stands for its own size."""
    by_df = {entries[0].df: entries[0] for entries in found.by_size.values()}
    return sorted((by_df | {found.best.df: found.best}).values(), key=lambda entry: entry.df)


def scores(found: Found, where: Where) -> Axes:
    ax = canvas.panel(where)
    best = [entry for entry in winners(found) if entry.score < np.inf]
    others = [e for es in found.by_size.values() for e in es if e not in best and e.score < np.inf]
    line = ax.plot(_sizes(found, best), [e.score for e in best], "o-", color=BLUE, ms=5)[0]
    key = [(line, "Best of its size" if each_size_proved(found) else "Best seen of its size")]
    if others:
        dots = ax.plot(_sizes(found, others), [e.score for e in others], "x", color=GREY, ms=4)
        key.append((dots[0], "Runners-up"))
    key.append((canvas.ring(ax, _sizes(found, [found.best]), [found.best.score]), "Chosen"))
    canvas.log_if_wide(ax, [entry.score for entry in best + others])
    canvas.count_axis(ax)
    canvas.legend(ax, key)
    return caption(ax, "Score by size", SIZE, _score_label(found))


def terms(found: Found, where: Where) -> Axes:
    entries = winners(found)
    counts = Counter(t for entry in entries for t in entry.subset)
    kept = sorted(counts, key=lambda t: (t not in found.best.subset, -counts[t]))[:MOST_ROWS]
    first = {t: at for at, entry in reversed(list(enumerate(entries))) for t in entry.subset}
    shown = sorted(kept, key=lambda t: (first[t], -counts[t], t))
    ax = canvas.panel(where, canvas.room_for(len(shown)))
    title = "Terms in the best model seen of each size"
    if not shown:
        return canvas.nothing(ax, title, "No model with a term was seen.")
    if len(shown) < len(counts):
        title += f"\n({len(shown)} of {len(counts)} terms)"
    sizes = _sizes(found, entries)
    cells = [
        (size, shown.index(t), entry is found.best)
        for size, entry in zip(sizes, entries, strict=True)
        for t in entry.subset
        if t in kept
    ]
    key = []
    for chosen in (False, True):
        if picked := [(size, row) for size, row, best in cells if best == chosen]:
            size, row = np.transpose(picked)
            colour, hatch = (canvas.AMBER, "////") if chosen else (BLUE, None)
            bars = ax.barh(row, 0.86, 0.8, size - 0.43, color=colour, hatch=hatch, linewidth=0)
            key.append((bars, "Chosen" if chosen else "In"))
    canvas.name_rows(ax, [found.design.terms[t].name for t in shown], 34)
    ax.set_xlim(sizes[0] - 0.6, sizes[-1] + 0.6)
    ax.grid(axis="y", color="#dddddd", linewidth=0.6)
    ax.set_axisbelow(True)
    canvas.count_axis(ax)
    canvas.legend(ax, key, "beside")
    return caption(ax, title, SIZE)


def errors(found: Found, where: Where, test: Sample | None) -> Axes:
    entries, holdout = winners(found), found.solver.holdout
    if test is None and holdout is None:
        raise TermwiseError(
            f"{describe(found.criterion)} holds out no rows, so there is no test error to draw. "
            'Give fresh rows as test=, or search with criterion="cv".'
        )
    curves: dict[str, Floats] = {
        "Training": np.array([e.deviance for e in entries]) / found.design.sample.total_weight
    }
    if test is not None:
        curves["Test rows"] = np.array([mean_loss(fit_entry(found, e), test) for e in entries])
    if holdout is not None:
        losses = found.solver.measure([entry.subset for entry in entries]).held_out
        curves["Held out by the search (optimistic)"] = losses / holdout.weight
    ax, df = canvas.panel(where), [entry.df for entry in entries]
    key = []
    for at, (name, loss) in enumerate(curves.items()):
        finite = np.where(np.isfinite(loss), loss, np.nan)
        key.append((ax.plot(df, finite, **canvas.series(at, marked=True))[0], name))
    key.append((ax.axvline(found.best.df, color=GREY, linewidth=1, linestyle=":"), "Chosen"))
    canvas.log_if_wide(ax, list(curves.values()))
    canvas.count_axis(ax)
    canvas.legend(ax, key)
    name = loss_name(found.request.family)
    return caption(ax, "Error against complexity", "Degrees of freedom", name)


def path(found: Found, where: Where) -> Axes:
    if not found.path:
        raise TermwiseError(
            f"The search {describe(found.request.search)} has no path of steps. "
            'Use search="forward", "backward" or "hybrid".'
        )
    moves = ["Start", *_changes(found, found.path)]
    step = -(-len(moves) // MOST_ROWS)
    ax = canvas.panel(where, canvas.room_for(len(moves[::step])))
    score = [entry.score if entry.score < np.inf else np.nan for entry in found.path]
    ax.plot(score, np.arange(len(moves)) / step, "o-", color=BLUE, ms=5 if step == 1 else 2)
    for at, entry in enumerate(found.path):
        if entry.subset == found.best.subset:
            canvas.legend(ax, [(canvas.ring(ax, entry.score, at / step), "Chosen")], "beside")
    canvas.name_rows(ax, moves[::step])
    ax.set_ylim(len(moves) / step - 0.4, -0.6)
    ax.grid(axis="y", color="#dddddd", linewidth=0.6)
    title = "Steps of the search" + f" (1 in {step} named)" * (step > 1)
    return caption(ax, title, _score_label(found))


def gains(found: Found, where: Where) -> Axes:
    entries: list[Entry] = []
    for entry in winners(found):
        if not entries or entry.deviance < entries[-1].deviance:
            entries.append(entry)
    entries, title = entries[: MOST_ROWS + 1], "What each further term buys"
    ax = canvas.panel(where, canvas.room_for(len(entries)))
    if len(entries) < 2:
        return canvas.nothing(ax, title, "No model with a further term was seen.")
    # A shrunk model is scored by its distance from the full fit, so its own deviance is asked for.
    deviances = np.array([found.solver.solve(entry.subset).deviance for entry in entries])
    explained = 100 * (1 - deviances / found.solver.null_deviance)
    rows = np.arange(len(entries) - 1)
    ax.barh(rows, np.diff(explained), 0.7, explained[:-1], color=BLUE)
    for row, entry in enumerate(entries[1:]):
        if entry.subset == found.best.subset:
            canvas.legend(ax, [(canvas.ring(ax, explained[row + 1], row), "Chosen")], "beside")
    canvas.name_rows(ax, _changes(found, entries))
    ax.grid(axis="y", color="#dddddd", linewidth=0.6)
    return caption(ax, title, "Deviance explained in training (%)")


def _changes(found: Found, entries: Sequence[Entry]) -> list[str]:
    """The terms that come and go from each model to the next."""
    changes = []
    for before, after in pairwise(map(found.terms, entries)):
        added = [f"+ {term}" for term in after if term not in before]
        changes.append(" ".join(added + [f"− {term}" for term in before if term not in after]))
    return changes


def loss_name(family: Family) -> str:
    return "Mean squared error" if family.squared_error else "Mean deviance"


def _sizes(found: Found, entries: list[Entry]) -> list[int]:
    return [entry.df - found.design.intercept for entry in entries]


def _score_label(found: Found) -> str:
    return f"Score by {plain(describe(found.criterion), 30)} (lower wins)"
