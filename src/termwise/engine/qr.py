"""The R of a QR factorisation.

Large ones run on one thread. SciPy has a BLAS of its own, whose threads would fight NumPy's; and
threads meet at every column, which makes QR ten times slower if another program has a core.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from termwise.contracts import Floats, Ints

FEW_CELLS = 50_000
"""Not worth loading SciPy for."""
BLOCK = 64
_ONE_AT_A_TIME = threading.Lock()  # or a thread could restore the limit that another had set


def upper(z: Floats) -> Floats:
    """As many rows as z has rows or columns. The recursive algorithm is the fastest on tall z."""
    if z.size <= FEW_CELLS:
        return np.asarray(np.linalg.qr(z, mode="r"))
    from scipy.linalg.lapack import dgeqrt

    with _one_thread():
        packed, _, _ = dgeqrt(min(BLOCK, *z.shape), z)
    return np.asarray(np.triu(packed[: min(z.shape)]))


def pivoted(x: Floats) -> tuple[Floats, Ints]:
    """R and the order of the columns, x's rows, when each next is the one of which most is left."""
    from scipy.linalg import qr

    with _one_thread():
        r, order = qr(x.T, mode="r", pivoting=True, check_finite=False)
    return r, order.astype(np.intp)


@contextmanager
def _one_thread() -> Iterator[None]:
    with _ONE_AT_A_TIME, _thread_pools().limit(limits=1, user_api="blas"):
        yield


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
