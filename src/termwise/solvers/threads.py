"""Holds the linear algebra libraries to one thread, safely when several threads ask at once."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_holders = 0
_limits: dict[bool, Any] = {}


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is shared by the whole process, so the last to leave restores it."""
    global _holders
    with _lock:
        has_scipy = "scipy.linalg" in sys.modules  # which brings a BLAS of its own
        if has_scipy not in _limits:
            _limits[has_scipy] = _libraries(has_scipy).limit(limits=1)
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            while _limits and not _holders:
                _limits.popitem()[1].restore_original_limits()


@cache
def _libraries(has_scipy: bool) -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
