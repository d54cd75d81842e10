"""A criterion's splits, checked, and with the rows that no fit could predict set aside."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from termwise.contracts import (
    UNUSED,
    Bools,
    Chunk,
    Floats,
    Folds,
    Holdout,
    Ints,
    LeaveOneOut,
    Splits,
)
from termwise.core.design.design import Design
from termwise.core.design.sample import MOST_CASES
from termwise.core.design.table import needs_memory
from termwise.errors import TermwiseError, listing

MOST_UNSCORED = 0.1


def hold_table(splits: Splits, extra: Chunk) -> Holdout:
    weight = len(extra.y) if extra.weights is None else extra.weights.sum()
    return Holdout(splits, np.ones((1, len(extra.y)), dtype=bool), float(weight), 0, extra)


def by_piece(splits: Folds | LeaveOneOut, design: Design) -> tuple[Folds | LeaveOneOut, Design]:
    """From splits of cases to splits of rows: a row is cut into a piece for each of its folds."""
    sample = design.sample
    if sample.frequencies is None:
        return splits, design
    rows = sample.row_of_each_case()
    if isinstance(splits, LeaveOneOut):
        if len(rows) * design.width > MOST_CASES:
            raise TermwiseError(f"{len(rows):,} cases are too many to leave out in turn. Use cv.")
        return splits, design.on(sample.pieces(rows, np.ones(len(rows))))
    piece = rows
    for labels in splits.labels - UNUSED:
        key = piece * (int(labels.max()) + 1) + labels
        _, first, piece = np.unique(key, return_index=True, return_inverse=True)
    pieces = sample.pieces(rows[first], np.bincount(piece).astype(float))
    return Folds(splits.labels[:, first], splits.forward), design.on(pieces)


def hold_rows(splits: Folds | LeaveOneOut, design: Design) -> Holdout:
    sample = design.sample
    if isinstance(splits, LeaveOneOut) and not sample.table.in_memory:
        raise needs_memory("Leave-one-out")
    labels = splits.labels if isinstance(splits, Folds) else np.arange(sample.n)[None]
    forward = isinstance(splits, Folds) and splits.forward
    if labels.shape[1] != sample.n or labels.dtype.kind != "i" or labels.min() < UNUSED:
        raise TermwiseError(f"Fold labels must be integers, one for each of {sample.n} rows.")
    scored = labels >= 0
    if not scored.any():
        raise TermwiseError("The folds hold out no row.")
    least_scored = max(scored.sum() - max(MOST_UNSCORED * scored.sum(), len(labels)), 1)
    notes = []
    for name, unseen in _unseen(design, labels, forward):
        rare = scored & unseen
        rows = sample.rows[rare.any(axis=0)].tolist()
        if rows and (scored & ~rare).sum() >= least_scored:
            scored &= ~rare
            notes.append(
                f"No model is scored on row {listing(rows)} (counting from 0): "
                f"no row that is fitted without it has its value of {name}."
            )
        elif rows:
            notes.append(f"{name} cannot be chosen: too many held-out rows have a value of it "
                         "that no fitted row has.")  # fmt: skip
    weight = scored.sum() if sample.weights is None else (scored * sample.weights).sum()
    # A fold's held-out loss is never below its loss under the fit to all rows.
    coverage = 0 if forward else int(scored.all(axis=1).sum())
    return Holdout(splits, scored, float(weight), coverage, None, tuple(notes))


def _unseen(design: Design, labels: Ints, forward: bool) -> Iterator[tuple[str, Bools]]:
    """By term, the held-out rows whose level is in no row that is fitted to predict them.

    A term has levels if its columns are two-valued, as a factor's are.
    """
    x = design.chunk(slice(0, 32)).x
    varied = np.cumsum(np.r_[0, ((x != x.min(axis=0)) & (x != x.max(axis=0))).any(axis=0)])
    for index in np.flatnonzero(np.diff(varied[design.starts]) == 0).tolist():
        term = design.terms[index]
        spans = np.concatenate(list(design.map(_label_spans, (index,), labels)), axis=1)
        levels, least, most = _by_level(spans[0, :, 0], spans[:, :, 1], spans[:, :, 2])
        lone = (least >= 0) & (least < np.inf) & (forward | (least == most))
        if lone.any() and len(levels) <= len(term.columns) + 1:
            mark = partial(_in_lone_fold, levels=levels, folds=np.where(lone, least, np.nan))
            yield term.name, np.hstack(list(design.map(mark, (index,), labels)))


def _levels(chunk: Chunk) -> Floats:
    """A number that stands for each row's pattern, summed in the same order in any chunk."""
    code = np.zeros(len(chunk.x))
    for j, column in enumerate(chunk.x.T):
        code += np.sin(j + 1) * column
    return code


def _by_level(levels: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
    """Each level once, with the least of its `low` and the most of its `high` in each repeat."""
    order = np.argsort(levels)
    distinct, starts = np.unique(levels[order], return_index=True)
    least = np.minimum.reduceat(low[:, order], starts, axis=1)
    return distinct, least, np.maximum.reduceat(high[:, order], starts, axis=1)


def _label_spans(chunk: Chunk) -> Floats:
    """Shaped (repeats, levels, 3): a level, and the least and the most fold label of its rows."""
    low = np.where(chunk.marks == UNUSED, np.inf, chunk.marks)
    return np.stack(np.broadcast_arrays(*_by_level(_levels(chunk), low, chunk.marks)), axis=2)


def _in_lone_fold(chunk: Chunk, levels: Floats, folds: Floats) -> Bools:
    return np.asarray(folds[:, np.searchsorted(levels, _levels(chunk))] == chunk.marks)
