"""The R of a QR factorisation.

Large ones run on one thread. SciPy has a BLAS of its own, whose threads would fight NumPy's; and
threads meet at every column, which makes QR ten times slower if another program has a core.
"""

import numpy as np

from termwise.contracts import Floats, Ints
from termwise.solvers.threads import one_blas_thread

FEW_CELLS = 50_000
"""Not worth loading SciPy for."""
BLOCK = 64


def upper(z: Floats) -> Floats:
    """As many rows as z has rows or columns. The recursive algorithm is the fastest on tall z."""
    if z.size <= FEW_CELLS:
        return np.asarray(np.linalg.qr(z, mode="r"))
    from scipy.linalg.lapack import dgeqrt

    with one_blas_thread():
        packed, _, _ = dgeqrt(min(BLOCK, *z.shape), z)
    return np.asarray(np.triu(packed[: min(z.shape)]))


def pivoted(x: Floats) -> tuple[Floats, Ints]:
    """R and the order of the columns, x's rows, when each next is the one of which most is left."""
    from scipy.linalg import qr

    with one_blas_thread():
        r, order = qr(x.T, mode="r", pivoting=True, check_finite=False)
    return r, order.astype(np.intp)
