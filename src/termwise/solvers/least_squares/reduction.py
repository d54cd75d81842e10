"""Shrinks any number of rows to about one for each column, with the same sums of squares.

If Z'Z = R'R, then every least-squares fit among the columns of Z can be made on R. Such factors
merge by stacking, so chunks of rows and folds are each read once.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from attrs import evolve, frozen

from termwise.contracts import Chunk, Floats, Holdout, LeaveOneOut, Measures, Subset, weights_of
from termwise.core.design.design import CHUNK, Design
from termwise.solvers.least_squares.aliasing import EPS, aliasing_tolerance
from termwise.solvers.least_squares.qr import upper

LEAST_EIGENVALUE = 1e-5
RIDGE = 1e-10
MANY_COLUMNS = 500

Shrink = Callable[[Floats], Floats]
Key = tuple[int, int, bool]  # repeat, fold label, scored


@frozen(eq=False)
class Factors:
    """Arrays shaped (splits, columns + 1, rows), with the response as the last column.

    Split 0 is fitted to all the rows. In each split the intercept is projected out, and the
    columns are divided by `scale`, which gives those of split 0 length 1.
    """

    train: Floats
    test: Floats
    leverage: Floats
    """Of the intercept at the test rows if they are left out one at a time; else it has no rows."""
    means: Floats
    scale: Floats
    tolerance: float


def triangle(z: Floats) -> Floats:
    """R with R'R = Z'Z, and no more rows than columns.

    The Cholesky factor of Z'Z is far cheaper than QR, but it squares the condition number. It is
    used only if Z'Z, scaled to a unit diagonal, has no eigenvalue under LEAST_EIGENVALUE, which
    keeps about 11 digits of any residual sum of squares.
    """
    if len(z) <= z.shape[1]:
        return z
    gram = z.T @ z
    try:
        np.linalg.cholesky(gram - np.diag(LEAST_EIGENVALUE * gram.diagonal()))
    except np.linalg.LinAlgError:
        return upper(z)
    return np.asarray(np.linalg.cholesky(gram).T, dtype=float)


def rough_triangle(z: Floats) -> Floats:
    """For ranking only: with a trace of ridge, Cholesky serves for dependent columns too."""
    if len(z) <= z.shape[1]:
        return z
    gram = z.T @ z
    gram += np.diag(RIDGE * gram.diagonal() + np.finfo(float).tiny)
    return np.asarray(np.linalg.cholesky(gram).T, dtype=float)


def augmented(chunk: Chunk, shift: Floats, intercept: bool) -> Floats:
    """[1, x, y] less `shift`, each row times the root of its weight."""
    n, p = chunk.x.shape
    by_rows = chunk.x.strides[0] > chunk.x.strides[1] and n > p
    z = np.empty((n, intercept + p + 1), order="C" if by_rows else "F")
    z[:, :intercept] = 1
    for slab in _slabs(p) if n <= p else [slice(None)]:
        np.subtract(chunk.x[:, slab], shift[:-1][slab], out=z[:, intercept:-1][:, slab])
    z[:, -1] = target(chunk) - shift[-1]
    if chunk.weights is not None:
        z *= np.sqrt(chunk.weights)[:, None]
    return z


def _slabs(width: int) -> list[slice]:
    """Runs of columns that are few enough to stay in the processor's cache."""
    return [slice(start, start + 32) for start in range(0, width, 32)]


def target(chunk: Chunk) -> Floats:
    return chunk.y if chunk.offset is None else chunk.y - chunk.offset


def reduce(
    design: Design, holdout: Holdout | None, subset: Subset | None = None, shrink: Shrink = triangle
) -> Factors:
    """The factors of some terms' columns, or of all."""
    first = design.chunk(slice(0, CHUNK), subset)
    weights = weights_of(first)
    shift = np.append(weights @ first.x, weights @ target(first)) * design.intercept / weights.sum()
    one_out = holdout is not None and isinstance(holdout.splits, LeaveOneOut)
    cut = partial(_pieces, shift=shift, intercept=design.intercept, one_out=one_out, shrink=shrink)
    merge = partial(_merge, shrink=shrink)
    marks = holdout.marks if holdout else None
    whole_first = [cut(evolve(first, marks=marks))] if design.sample.n <= CHUNK else None
    stacks: dict[Key, list[Floats]] = defaultdict(list)
    for found in whole_first or design.map(cut, subset, marks):
        for key, piece in found.items():
            stacks[key].append(piece)
            if len(stacks[key]) > 16 and not one_out:
                stacks[key] = [merge(stacks[key])]
    pieces = {k: np.vstack(stack) if one_out else merge(stack) for k, stack in stacks.items()}

    whole = merge([piece for key, piece in pieces.items() if key[0] == 0])
    trains, tests = [whole], [whole[:0]]
    if holdout and one_out:
        tests = [pieces[0, 0, True] * holdout.scored.T]
    elif holdout and holdout.extra:
        tests = [triangle(augmented(holdout.extra, shift, design.intercept))]
    elif holdout:
        stacked = np.vstack(list(pieces.values()))
        repeats, labels, _ = np.repeat(list(pieces), list(map(len, pieces.values())), axis=0).T
        for repeat, fold in holdout.folds:
            rows = stacked[(repeats == repeat) & holdout.trains(labels, fold)]
            trains.append(shrink(rows) if _worth_shrinking(rows, subset is not None) else rows)
            tests.append(pieces[repeat, fold, True])
    return _standardise(_stack(trains), _stack(tests), shift, design, one_out)


def _worth_shrinking(rows: Floats, one_fit: bool) -> bool:
    """A triangle of few rows would not repay its cost for one fit, or for many columns."""
    p: int = rows.shape[1]
    return len(rows) >= p * (10 if one_fit else 2 if p > MANY_COLUMNS else 1)


def _pieces(
    chunk: Chunk, shift: Floats, intercept: bool, one_out: bool, shrink: Shrink
) -> dict[Key, Floats]:
    z = augmented(chunk, shift, intercept)
    if chunk.marks is None:
        return {(0, 0, True): z if one_out else shrink(z)}
    found = {}
    for repeat, code in enumerate(chunk.marks):
        order = np.argsort(code, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(code[order])) + 1):
            label, scored = divmod(int(code[group[0]]), 2)
            found[repeat, label, bool(scored)] = shrink(z[group])
    return found


def _merge(pieces: Sequence[Floats], shrink: Shrink) -> Floats:
    return shrink(pieces[0] if len(pieces) == 1 else np.vstack(pieces))


def _stack(factors: Sequence[Floats]) -> Floats:
    """Transposed, so that a column is contiguous, and padded with rows of zeros."""
    if len(factors) == 1:
        return np.ascontiguousarray(factors[0].T)[None]
    out = np.zeros((len(factors), factors[0].shape[1], max(map(len, factors))))
    for split, factor in enumerate(factors):
        out[split, :, : len(factor)] = factor.T
    return out


def _standardise(
    train: Floats, test: Floats, shift: Floats, design: Design, one_out: bool
) -> Factors:
    leverage = np.zeros((len(test), test.shape[2] * one_out))
    means = shift.copy()
    if design.intercept:
        ones, test_ones = train[:, :1], test[:, :1]
        train, test = train[:, 1:], test[:, 1:]
        weight = np.maximum((ones**2).sum(axis=2, keepdims=True), np.finfo(float).tiny)
        centre = train @ ones.transpose(0, 2, 1) / weight
        for slab in _slabs(train.shape[1]):
            train[:, slab] -= centre[:, slab] * ones
        test = test - centre * test_ones
        means += centre[0, :, 0]
        leverage += (test_ones**2 / weight)[:, 0, : leverage.shape[1]]

    scale, noise = scales(np.sqrt(np.einsum("ij,ij->i", train[0], train[0])), means, design)
    train *= 1 / scale[:, None]
    tolerance = aliasing_tolerance(train[0, :-1], noise, design)
    train, test = np.ascontiguousarray(train), np.ascontiguousarray(test / scale[:, None])
    return Factors(train, test, leverage, means, scale, tolerance)


def scales(length: Floats, means: Floats, design: Design) -> tuple[Floats, float]:
    """`Factors.scale`, infinite for a constant column; and the most rounding in a scaled one.

    Rounding in the data is relative to a column's size before centring.
    """
    noise = 8 * EPS * np.abs(means) * np.sqrt(design.sample.total_weight)
    scale = np.where(length > noise, length, np.inf)
    scale[-1] = 1
    return scale, float((noise / scale)[:-1].max(initial=0))


def measures_of(rows: Floats, intercept: bool) -> Measures:
    """From a kernel's three rows: the rank beside the intercept, the RSS and the held-out loss."""
    return Measures(rows[1], rows[0].astype(np.intp) + intercept, rows[2])
