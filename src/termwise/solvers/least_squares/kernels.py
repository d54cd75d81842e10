"""Least squares by orthogonal updates, compiled.

Arrays are those of `Factors`: a column of the design is a contiguous row here. What is done to a
column's training part is done to its test part too, so the response's test part is always the
held-out residual, and cross-validation needs no refit.

For a model of rank k, the first k coordinates of `train` lie in its span: there its independent
columns, `pivots`, form the triangle R. The other coordinates hold what is left of every column.
`basis` holds the k directions at the test rows, and `test` what they leave unexplained there.
"""

from functools import partial

import numpy as np

from termwise.compiled import kernel
from termwise.contracts import Floats, Ints

UNSEEN = 1e-12  # a test part of this squared length, where training has none, cannot be predicted

lean = partial(kernel, _nrt=False)
"""For a kernel that makes no array. Counting references would cost more than a short loop."""


@lean("f8(f8[:, ::1], i8, f8[:, ::1], i8, i8, i8)")
def dot(a: Floats, i: int, b: Floats, j: int, start: int, stop: int) -> float:
    total = 0.0
    for r in range(np.uint64(start), np.uint64(stop)):
        total += a[i, r] * b[j, r]
    return total


@lean("void(f8[:, ::1], i8, f8, f8[:, ::1], i8, i8, i8)")
def add(a: Floats, i: int, times: float, b: Floats, j: int, start: int, stop: int) -> None:
    for r in range(np.uint64(start), np.uint64(stop)):
        a[i, r] += times * b[j, r]


@lean("void(f8[:, ::1], i8, f8[:, ::1], i8, i8, i8)")
def copy(a: Floats, i: int, b: Floats, j: int, start: int, stop: int) -> None:
    for r in range(np.uint64(start), np.uint64(stop)):
        a[i, r] = b[j, r]


@lean("Tuple((i8, f8, f8))(f8[:, ::1], f8[:, ::1], f8[:, ::1], i8, i8, f8)")
def eliminate(
    train: Floats, test: Floats, leverage: Floats, width: int, rows: int, tolerance: float
) -> tuple[int, float, float]:
    """Rank, RSS and held-out loss of column `width` on those before, by modified Gram-Schmidt."""
    t, one_out = test.shape[1], leverage.shape[1]
    rank, loss = 0, 0.0
    for j in range(width):
        size = dot(train, j, train, j, 0, rows)
        if size <= tolerance**2:
            if dot(test, j, test, j, 0, t) > UNSEEN:
                loss = np.inf
            continue
        rank += 1
        for c in range(j + 1, width + 1):
            slope = dot(train, j, train, c, 0, rows) / size
            add(train, c, -slope, train, j, 0, rows)
            add(test, c, -slope, test, j, 0, t)
        for r in range(one_out):
            leverage[0, r] += test[j, r] ** 2 * (1 / size)
    for r in range(one_out):
        left = 1 - leverage[0, r]
        loss += (test[width, r] / left) ** 2 if left > 1e-10 else np.inf
    if not one_out:
        loss += dot(test, width, test, width, 0, t)
    return rank, dot(train, width, train, width, 0, rows), loss


@kernel()
def measure(
    train: Floats,
    test: Floats,
    leverage: Floats,
    tolerance: float,
    columns: Ints,
    bounds: Ints,
    widest: int,
    out: Floats,
) -> None:
    """Fit each list of columns, and write its rank, RSS and held-out loss in a column of `out`."""
    y, m, t = train.shape[1] - 1, train.shape[2], test.shape[2]
    work, work_test = np.empty((widest + 1, m)), np.empty((widest + 1, t))
    work_leverage = np.empty((1, leverage.shape[1]))
    for s in range(len(train)):
        a, e = train[s], test[s]
        for model in range(len(bounds) - 1):
            width = bounds[model + 1] - bounds[model]
            for j in range(width + 1):
                c = columns[bounds[model] + j] if j < width else y
                copy(work, j, a, c, 0, m)
                copy(work_test, j, e, c, 0, t)
            copy(work_leverage, 0, leverage, s, 0, leverage.shape[1])
            rank, rss, loss = eliminate(work, work_test, work_leverage, width, m, tolerance)
            out[2, model] += loss
            if s == 0:
                out[0, model], out[1, model] = rank, rss


@lean()
def enter(
    a: Floats, e: Floats, basis: Floats, pivots: Ints, k: int, columns: Ints, tolerance: float
) -> int:
    """Bring in each of `columns` that adds to the rank, by a Householder reflection."""
    m, t = a.shape[1], e.shape[1]
    for j in columns:
        length = np.sqrt(dot(a, j, a, j, k, m))
        if length <= tolerance:
            continue
        corner = -length if a[j, k] > 0 else length
        a[j, k] -= corner  # column j is now the reflection's normal
        for r in range(t):
            basis[k, r] = e[j, r] / corner
        for c in range(len(a)):
            if c != j:
                add(a, c, dot(a, j, a, c, k, m) / (corner * a[j, k]), a, j, k, m)
                add(e, c, -a[c, k], basis, k, 0, t)
        for r in range(k, m):
            a[j, r] = 0.0
        for r in range(t):
            e[j, r] = 0.0
        a[j, k], pivots[k] = corner, j
        k += 1
    return k


@lean()
def leave(a: Floats, e: Floats, basis: Floats, pivots: Ints, k: int, at: int) -> None:
    """Drop the pivot in place `at`: Givens rotations turn its direction into the last."""
    t = e.shape[1]
    for i in range(at, k - 1):
        j = pivots[i] = pivots[i + 1]
        length = np.sqrt(a[j, i] ** 2 + a[j, i + 1] ** 2)
        cos, sin = a[j, i] / length, a[j, i + 1] / length
        for c in range(len(a)):
            u, v = a[c, i], a[c, i + 1]
            a[c, i], a[c, i + 1] = cos * u + sin * v, cos * v - sin * u
        a[j, i + 1] = 0.0
        for r in range(t):
            u, v = basis[i, r], basis[i + 1, r]
            basis[i, r], basis[i + 1, r] = cos * u + sin * v, cos * v - sin * u
    for c in range(len(a)):
        add(e, c, a[c, k - 1], basis, k - 1, 0, t)


@lean()
def directions(
    a: Floats, basis: Floats, pivots: Ints, k: int, places: Ints, first: Ints, u: Floats, ut: Floats
) -> None:
    """Orthonormal directions that the model loses with a term: rows of inv(R), and at test rows.

    Row d is for the pivot in `places[d]`, and its term's rows begin at `first[d]`.
    """
    for d in range(len(places)):
        at = places[d]
        for i in range(at, k):
            u[d, i] = ((i == at) - dot(a, pivots[i], u, d, at, i)) / a[pivots[i], i]
        for _ in range(2):  # twice is enough
            for earlier in range(first[d], d):
                add(u, d, -dot(u, d, u, earlier, 0, k), u, earlier, 0, k)
        length = np.sqrt(dot(u, d, u, d, 0, k))
        for i in range(k):
            u[d, i] /= length
            add(ut, d, u[d, i], basis, i, 0, ut.shape[1])


@lean("void(f8[:, ::1], i8, i8[::1], i8, i8, f8, f8[:, ::1], f8[:, ::1])")
def compress(
    a: Floats, k: int, chosen: Ints, start: int, last: int, rss: float, work: Floats, out: Floats
) -> None:
    """The triangular factor of what the model leaves of `chosen[start : last + 1]`."""
    m, width = a.shape[1], last - start
    if width == 1:
        j = chosen[start]
        length = np.sqrt(dot(a, j, a, j, k, m))
        along = dot(a, j, a, chosen[last], k, m) / length if length > 0 else 0.0
        if along**2 < 0.99 * rss:  # the subtraction loses at most two digits
            out[0, 0], out[1, 0], out[1, 1] = length, along, np.sqrt(rss - along**2)
            return
    for j in range(width + 1):
        copy(work, j, a, chosen[start + j], k, m)
    for j in range(width + 1):
        length = out[j, j] = np.sqrt(dot(work, j, work, j, k, m))
        for c in range(j + 1, width + 1):
            out[c, j] = 0.0
            if length > 0:
                out[c, j] = dot(work, j, work, c, k, m) / length
                add(work, c, -out[c, j] / length, work, j, k, m)


@kernel()
def neighbours(
    a: Floats,
    e: Floats,
    leverage: Floats,
    k: int,
    tolerance: float,
    aliased: Ints,
    owner: Ints,
    adds: Ints,
    add_bounds: Ints,
    u: Floats,
    ut: Floats,
    drop_bounds: Ints,
    add_term: Ints,
    drop_term: Ints,
    widest: int,
    out: Floats,
) -> None:
    """Rank, RSS and held-out loss after each step, from a regression with a handful of rows.

    Its rows are the triangle of what the model leaves of the new columns, then the directions that
    the dropped term frees. Aliased columns are tried again, since a drop may revive them.
    """
    y, m, t, one_out = len(a) - 1, a.shape[1], e.shape[1], leverage.shape[1]
    most = len(aliased) + widest + 1
    chosen = np.empty(most, np.intp)
    work, corner = np.empty((widest + 1, m)), np.empty((widest + 1, widest + 1))
    small, small_test = np.empty((most, 2 * widest + 1)), np.empty((most, t))
    small_leverage = np.empty((1, one_out))
    rss = dot(a, y, a, y, k, m)
    start = len(aliased)
    for j in range(start):
        chosen[j] = aliased[j]
    width = 0
    for step in range(len(add_term)):
        new, old = add_term[step], drop_term[step]
        if step == 0 or new != add_term[step - 1]:
            width = add_bounds[new + 1] - add_bounds[new] if new >= 0 else 0
            for j in range(width):
                chosen[start + j] = adds[add_bounds[new] + j]
            chosen[start + width] = y
            compress(a, k, chosen, start, start + width, rss, work, corner)
        low, high = (drop_bounds[old], drop_bounds[old + 1]) if old >= 0 else (0, 0)
        if width == 1 and high - low <= 1 and start + t == 0:  # the usual step, in closed form
            c, size, along, total = chosen[0], corner[0, 0] ** 2, corner[0, 0] * corner[1, 0], rss
            for d in range(low, high):
                of_c, of_y = dot(u, d, a, c, 0, k), dot(u, d, a, y, 0, k)
                size, along, total = size + of_c**2, along + of_c * of_y, total + of_y**2
            if size > tolerance**2 and along**2 < 0.99 * size * total:
                out[0, step], out[2, step] = k + 1 - (high - low), 0.0
                out[1, step] = total - along**2 / size
                continue
        count = 0
        for j in range(start + width + 1):
            c = chosen[j]
            if j < start and owner[c] == old:
                continue
            for r in range(width + 1):
                small[count, r] = corner[j - start, r] if r <= j - start else 0.0
            copy(small_test, count, e, c, 0, t)
            for d in range(low, high):
                along = small[count, width + 1 + d - low] = dot(u, d, a, c, 0, k)
                add(small_test, count, along, ut, d, 0, t)
            count += 1
        copy(small_leverage, 0, leverage, 0, 0, one_out)
        for d in range(low, high):
            for r in range(one_out):
                small_leverage[0, r] -= ut[d, r] ** 2
        rows = width + 1 + high - low
        rank, left, loss = eliminate(small, small_test, small_leverage, count - 1, rows, tolerance)
        out[0, step], out[1, step], out[2, step] = k - (high - low) + rank, left, loss
