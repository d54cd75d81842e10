"""Criteria that score predictions of rows that were held out. The core does the fitting."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from attrs import field, frozen, validators

from termwise.contracts import (
    TRAIN,
    UNUSED,
    Context,
    Fits,
    Floats,
    Folds,
    HeldOutTable,
    Ints,
    LeaveOneOut,
    Splits,
    TermwiseError,
)
from termwise_criteria.penalised import EBIC, Rising, log_models

_COUNT = [validators.instance_of((int, np.integer)), validators.ge(1), validators.le(10_000)]


class HeldOut(Rising):
    def score(self, fits: Fits, context: Context) -> Floats:
        return fits.held_out


def _read_once(folds: Any) -> Any:
    return list(folds) if isinstance(folds, Iterator) else folds


@frozen
class CV(HeldOut):
    """K-fold cross-validation: the pooled mean loss of the held-out rows.

    `folds` is a count, a label for each row, (train, test) pairs or a scikit-learn splitter.
    """

    folds: Any = field(default=10, converter=_read_once)
    shuffle: bool = True
    repeats: int = field(default=1, validator=_COUNT)
    gamma: float = field(default=0.0, validator=[validators.ge(0), validators.le(10)], kw_only=True)
    """Among many candidates, some lower the held-out loss by luck. This charges as `ebic` does."""

    def max_size(self, context: Context) -> int | None:
        return EBIC().max_size(context) if self.gamma else None

    def score(self, fits: Fits, context: Context) -> Floats:
        if not self.gamma:
            return fits.held_out
        scored = context.n if context.order is None else context.n / 2
        charge = 2 * self.gamma * log_models(context, fits.df.max(initial=0) + 1) / scored
        return fits.held_out * np.exp(charge)[fits.df]

    def splits(self, context: Context) -> Splits:
        if hasattr(self.folds, "split") and not isinstance(self.folds, str):
            found = list(self.folds.split(np.zeros((context.n, 1)), context.y, context.groups))
            if hasattr(self.folds, "test_fold"):  # PredefinedSplit counts the caller's rows
                return _given(found, context)
            return Folds(_from_pairs(found, context.n))
        if isinstance(self.folds, Iterable) and not isinstance(self.folds, str):
            return _given(list(self.folds), context)
        if not isinstance(self.folds, int | np.integer) or self.folds < 2:
            raise TermwiseError(f"cv needs 2 folds or more, not {self.folds!r}.")
        if context.order is not None:
            return Folds(_in_time(context, int(self.folds)), forward=True)
        units = _units(context) if self.shuffle else context.groups
        repeats = range(self.repeats if self.shuffle else 1)
        orders = (context.shuffled(r) if self.shuffle else np.arange(context.n) for r in repeats)
        return Folds(np.array([_deal(context, rows, int(self.folds), units) for rows in orders]))


@frozen
class LOO(HeldOut):
    """Leave-one-out cross-validation. A group, or a row with its copies, is left out whole."""

    def splits(self, context: Context) -> Splits:
        if context.order is not None:
            raise TermwiseError("loo would predict the past from the future. With order=, use cv.")
        units = _units(context)
        few_copies = context.groups is None and (units is None or units.max() > 0.95 * context.n)
        return LeaveOneOut() if few_copies or units is None else Folds(units)


@frozen
class Holdout(HeldOut):
    """The mean loss on a share of the rows (the latest, with `order=`), or on a test table."""

    share: float = field(default=0.25, validator=[validators.gt(0), validators.lt(1)])
    test: Any = None

    def splits(self, context: Context) -> Splits:
        if self.test is not None:
            return HeldOutTable(self.test)
        time: Any
        if context.order is not None:
            time = _times(context)
        else:
            time = _turns(context, context.shuffled(0), _units(context))
            if context.strata is not None and context.groups is None:
                # Each stratum's turns are spread from 0 to 1, so one cut takes a share of each.
                ends = np.zeros(context.strata.max() + 1, dtype=np.intp)
                np.maximum.at(ends, context.strata, time + 1)
                counts = np.diff(ends, prepend=0)
                time = (time - (ends - counts)[context.strata] + 0.5) / counts[context.strata]
        cut = np.sort(time)[min(round(context.n * (1 - self.share)), context.n - 1)]
        held = time >= cut if cut > time.min() else time > cut
        if not held.any():
            raise TermwiseError("holdout needs at least two rows, groups or times.")
        return Folds(np.where(held, 0, TRAIN))


def _units(context: Context) -> Ints | None:
    """Codes for the rows that must share a fold."""
    return context.copies() if context.groups is None else context.groups


def _turns(context: Context, rows: Ints, units: Ints | None) -> Ints:
    """Each row's turn, given an order of rows. A unit shares one; strata come one by one."""
    if context.strata is not None and context.groups is None:
        rows = rows[np.argsort(context.strata[rows], kind="stable")]
    if units is not None:
        first = np.unique(units[rows], return_index=True)[1]
        return np.asarray(np.argsort(np.argsort(first))[units])
    turns = np.empty_like(rows)
    turns[rows] = np.arange(context.n, dtype=rows.dtype)
    return turns


def _deal(context: Context, rows: Ints, folds: int, units: Ints | None) -> Ints:
    """Consecutive runs, as scikit-learn's KFold cuts them; strata are dealt round instead."""
    turns = _turns(context, rows, units)
    count = int(turns.max()) + 1
    if count < 2:
        raise TermwiseError("cv needs at least two rows, and two groups if groups= is given.")
    folds = min(folds, count)
    if context.strata is not None and context.groups is None:
        return turns % folds
    sizes = count // folds + (np.arange(folds) < count % folds)
    return np.repeat(np.arange(folds, dtype=turns.dtype), sizes)[turns]


def _times(context: Context) -> Ints:
    """With groups too, a group's time is its last, so that it is never split."""
    assert context.order is not None
    if context.groups is None:
        return context.order
    last = np.zeros(context.groups.max() + 1, dtype=np.intp)
    np.maximum.at(last, context.groups, context.order)
    return last[context.groups]


def _in_time(context: Context, folds: int) -> Ints:
    """The earlier half is always fitted; the rest is cut into folds. Equal times stay together."""
    time = _times(context)
    before = np.searchsorted(np.sort(time), time)
    start = min(context.n // 2, before.max())
    if start == 0:
        raise TermwiseError("Folds in time need at least two different times in order=.")
    return np.where(before < start, TRAIN, (before - start) * folds // (context.n - start))


def _given(folds: list[Any], context: Context) -> Folds:
    """Labels or pairs that count the rows of the caller's table, some of which may be left out."""
    if folds and isinstance(folds[0], tuple | list) and np.ndim(folds[0][0]) == 1:
        return Folds(_from_pairs(folds, context.n_given)[:, context.rows])
    if len(folds) != context.n_given:
        raise TermwiseError(f"cv has {len(folds)} fold labels for {context.n_given} rows.")
    labels = np.unique(np.asarray(folds)[context.rows], return_inverse=True)[1]
    if not labels.any():
        raise TermwiseError("cv needs at least two different fold labels.")
    return Folds(labels)


def _from_pairs(pairs: Iterable[Any], n: int) -> Ints:
    splits = []
    for train, test in pairs:
        labels = np.full(n, UNUSED)
        labels[np.asarray(train)] = TRAIN
        if (labels[np.asarray(test)] == TRAIN).any():
            raise TermwiseError("A split of cv has a row in both its training and its test part.")
        labels[np.asarray(test)] = 0
        splits.append(labels)
    if not splits:
        raise TermwiseError("cv was given no splits.")
    stacked = np.array(splits)
    if ((stacked == 0).sum(axis=0) == 1).all() and (stacked != UNUSED).all():
        return np.asarray(stacked.argmax(axis=0)[None])  # a partition: one set of labels says it
    return stacked
