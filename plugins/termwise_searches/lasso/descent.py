"""Block coordinate descent for the group lasso, compiled."""

import numpy as np

from termwise.compiled import kernel
from termwise.contracts import Floats, Ints

MOST_SWEEPS = 1000


@kernel()
def descend(
    z: Floats,
    starts: Ints,
    penalties: Floats,
    information: Floats,
    score: Floats,
    b: Floats,
    enough: float,
) -> None:
    """Minimise a quadratic loss plus the penalties, from b, until no block gains `enough`.

    The active blocks are swept until they settle, and then all are, to see if any other enters.
    """
    count, n = len(penalties), len(score)
    curvature, target = np.zeros(count), np.empty(len(b))
    active, everything = np.ones(count, np.bool_), True
    for _ in range(MOST_SWEEPS):
        most = 0.0
        for g in range(count):
            if starts[g] == starts[g + 1] or not (everything or active[g]):
                continue
            pull, held = 0.0, False
            for j in range(starts[g], starts[g + 1]):
                slope = 0.0
                for i in range(n):
                    slope += z[j, i] * score[i]
                target[j], pull, held = slope, pull + slope**2, held or b[j] != 0
            active[g] = held or np.sqrt(pull) > penalties[g]
            if not active[g]:
                continue
            if curvature[g] == 0:
                curvature[g] = _curvature(z, starts[g], starts[g + 1], information)
            length = 1e-300
            for j in range(starts[g], starts[g + 1]):
                target[j] = b[j] + target[j] / curvature[g]
                length += target[j] ** 2
            kept = max(1 - penalties[g] / (curvature[g] * np.sqrt(length)), 0.0)
            for j in range(starts[g], starts[g + 1]):
                change = kept * target[j] - b[j]
                b[j], most = kept * target[j], max(most, curvature[g] * change**2)
                for i in range(n):
                    score[i] -= change * information[i] * z[j, i]
        if most <= enough and everything:
            return
        everything = most <= enough


@kernel()
def _curvature(z: Floats, start: int, stop: int, information: Floats) -> float:
    """Gershgorin's bound on the largest eigenvalue of a block's information."""
    largest = 1e-300
    for j in range(start, stop):
        total = 0.0
        for k in range(start, stop):
            entry = 0.0
            for i in range(len(information)):
                entry += z[j, i] * information[i] * z[k, i]
            total += abs(entry)
        largest = max(largest, total)
    return largest
