"""The inner loops, compiled: a Gibbs sampler, and the sweep operator."""

import numpy as np

from termwise.compiled import kernel
from termwise.contracts import Bools, Floats, Ints


@kernel("void(f8[:, ::1], f8[::1], i8, f8)", _nrt=False)
def _move(gram: Floats, left: Floats, j: int, change: float) -> None:
    """Update the columns' products with the residual, once coefficient j has changed."""
    for i in range(len(left)):
        left[i] -= change * gram[j, i]


@kernel()
def gibbs(
    gram: Floats,
    products: Floats,
    b: Floats,
    starts: Ints,
    kinds: Ints,
    joint: Ints,
    local: Floats,
    shared: Floats,
    shared_scale: Floats,
    variance: Floats,
    normals: Floats,
    gammas: Floats,
    skipped: int,
    mean: Floats,
    squares: Floats,
) -> None:
    """Sample the horseshoe posterior, and add up the coefficients' means and mean squares.

    Component c has the prior variance σ² local[c] shared[kinds[c]]. A half-Cauchy scale is a
    mixture of inverse gammas, so each is drawn exactly given an auxiliary variable. `variance`
    holds σ², the response's sum of squares, and 1 if σ² is to be sampled. For each sweep, `gammas`
    has two random numbers for each component, two for each kind and one for σ².
    """
    p, count = len(b), len(kinds)
    left, precision, totals = products.copy(), np.empty(p), np.empty(len(shared))
    for j in range(p):
        _move(gram, left, j, b[j])
    share = 1 / (len(normals) - skipped)
    centre, is_joint = np.empty(p), np.zeros(p, np.bool_)
    for j in joint:
        is_joint[j] = True
    for sweep in range(len(normals)):
        sigma, draws = np.sqrt(variance[0]), gammas[sweep]
        for c in range(count):
            for j in range(starts[c], starts[c + 1]):
                precision[j] = 1 / min(max(local[c] * shared[kinds[c]], 1e-14), 1e12)
        _draw_jointly(gram, left, b, joint, precision, sigma, normals[sweep], centre)
        for j in range(p):
            if not is_joint[j]:
                total = gram[j, j] + precision[j]
                centre[j] = (left[j] + gram[j, j] * b[j]) / total
                new = centre[j] + sigma * normals[sweep, j] / np.sqrt(total)
                _move(gram, left, j, new - b[j])
                b[j] = new

        totals[:] = 0.0
        penalty = 0.0
        for c in range(count):
            size = 0.0
            for j in range(starts[c], starts[c + 1]):
                size += b[j] ** 2 / (2 * variance[0])
            auxiliary = draws[2 * c] / (1 + 1 / local[c])
            local[c] = (auxiliary + size / shared[kinds[c]]) / draws[2 * c + 1]
            totals[kinds[c]] += size / local[c]
        for k in range(len(shared)):
            auxiliary = draws[2 * (count + k)] / (1 / shared_scale[k] + 1 / shared[k])
            shared[k] = (auxiliary + totals[k]) / draws[2 * (count + k) + 1]
            penalty += totals[k] / shared[k] * variance[0]
        if variance[2]:
            rss = variance[1]
            for j in range(p):
                rss -= b[j] * (products[j] + left[j])
            variance[0] = (max(rss, 1e-12 * variance[1]) / 2 + penalty) / draws[-1]
        if sweep >= skipped:
            for j in range(p):
                mean[j] += share * centre[j]
                squares[j] += share * b[j] ** 2
            squares[p] += share * variance[0]


@kernel()
def _draw_jointly(
    gram: Floats,
    left: Floats,
    b: Floats,
    joint: Ints,
    precision: Floats,
    sigma: float,
    normals: Floats,
    centre: Floats,
) -> None:
    """Correlated columns would mix slowly one at a time, so these are drawn through Cholesky."""
    k = len(joint)
    factor, forward = np.empty((k, k)), np.empty((2, k))
    for i in range(k):
        for j in range(i + 1):
            value = gram[joint[i], joint[j]]
            for m in range(j):
                value -= factor[i, m] * factor[j, m]
            if i == j:
                least = precision[joint[i]] + 1e-13 * gram[joint[i], joint[i]]
                factor[i, i] = np.sqrt(max(value, 0.0) + least)
            else:
                factor[i, j] = value / factor[j, j]
        value = left[joint[i]] - precision[joint[i]] * b[joint[i]]
        for m in range(i):
            value -= factor[i, m] * forward[0, m]
        forward[0, i] = value / factor[i, i]
        forward[1, i] = forward[0, i] + sigma * normals[joint[i]]
    for i in range(k - 1, -1, -1):
        for row in range(2):
            forward[row, i] /= factor[i, i]
            for m in range(i):
                forward[row, m] -= factor[i, m] * forward[row, i]
        j = joint[i]
        centre[j] = b[j] + forward[0, i]
        b[j] += forward[1, i]
        _move(gram, left, j, forward[1, i])


@kernel("void(f8[:, ::1], i8, i8, b1)", _nrt=False)
def _sweep(a: Floats, size: int, j: int, leaving: bool) -> None:
    """Bring column j into the regression of the last on the others, or take it out."""
    inverse = 1 / a[j, j]
    for i in range(size):
        if i != j:
            slope = a[i, j] * inverse
            for k in range(size):
                a[i, k] -= slope * a[j, k]
            a[i, j] = -slope if leaving else slope
    for i in range(size):
        a[j, i] = a[i, j]
    a[j, j] = -inverse


@kernel()
def toggle(a: Floats, inside: Bools, columns: Ints) -> None:
    for j in columns:
        _sweep(a, len(a), j, inside[j])
        inside[j] = not inside[j]


@kernel()
def neighbours(
    a: Floats,
    inside: Bools,
    edf: Floats,
    items: Ints,
    bounds: Ints,
    add: Ints,
    drop: Ints,
    out: Floats,
) -> None:
    """The residual sum of squares, columns and effective df after each step.

    Only the columns that a step changes are swept, on a copy. `add` and `drop` each name a list of
    columns, which is `items[bounds[i] : bounds[i + 1]]`.
    """
    y, widest = len(inside), 1
    for i in range(len(bounds) - 1):
        widest = max(widest, 2 * (bounds[i + 1] - bounds[i]) + 1)
    small, changed = np.empty((widest, widest)), np.empty(widest, np.intp)
    wanted = np.full(y, -1)
    for step in range(len(add)):
        count = 0
        for j in items[bounds[add[step]] : bounds[add[step] + 1]]:
            if not inside[j]:
                changed[count], count = j, count + 1
            wanted[j] = step
        for j in items[bounds[drop[step]] : bounds[drop[step] + 1]]:
            if wanted[j] != step:
                changed[count], count = j, count + 1
        changed[count] = y
        for i in range(count + 1):
            for k in range(count + 1):
                small[i, k] = a[changed[i], changed[k]]
        for i in range(count):
            _sweep(small, count + 1, i, inside[changed[i]])
            sign = -1 if inside[changed[i]] else 1
            out[1, step] += sign
            out[2, step] += sign * edf[changed[i]]
        out[0, step] = small[count, count]
