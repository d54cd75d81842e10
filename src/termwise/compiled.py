"""The decorator for Numba kernels, for the core and for plugins. Importing it loads Numba."""

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event

F = TypeVar("F", bound=Callable[..., Any])


class _Notice(event.Listener):  # type: ignore[misc]
    """Explains the pause, once. Numba sends no event for a kernel that it finds in its cache."""

    def __init__(self) -> None:
        self.kernels: set[object] = set()
        self.given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"] in self.kernels:
            self.given = True
            print("termwise: compiling, which takes a few seconds once.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


_notice = _Notice()
event.register("numba:compile", _notice)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """A cache whose faults cost only a compilation, and which any change to the package empties.

    Numba's own watches the kernel's file alone, and not those of the kernels that it calls.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        package = function.__module__.partition(".")[0]
        stamp = self._cache_file._source_stamp
        self._cache_file._source_stamp = stamp, _digest(package)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with self._emptied_on_fault():
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with self._emptied_on_fault():
            super().save_overload(sig, data)

    @contextmanager
    def _emptied_on_fault(self) -> Iterator[None]:
        try:
            yield
        except Exception:  # unpickling a damaged file can raise anything
            # The index is written first, so it may now point to an older kernel's data.
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()


@cache
def _digest(package: str) -> str:
    """Of a package's source, and of the settings in this file."""
    folders = getattr(sys.modules.get(package), "__path__", ())
    files = sorted(file for folder in folders for file in Path(folder).rglob("*.py"))
    sources = (file.read_bytes() for file in [Path(__file__), *files] if file.is_file())
    return hashlib.sha256(b"".join(sources)).hexdigest()


def kernel(signature: str | None = None, **options: Any) -> Callable[[F], F]:
    """Compile a function without the GIL, cached on disk where some folder is writable.

    Sums may be reordered, so that loops vectorise; infinities keep their meaning. A `signature`
    compiles the function at once, and only once however its callers spell their integers.
    """
    settings = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}

    def decorate(function: F) -> F:
        compiled = numba.njit(**settings | options)(function)
        if not numba.config.DISABLE_JIT:
            with suppress(RuntimeError):  # no folder to cache in
                compiled._cache = _Cache(function)
            _notice.kernels.add(compiled)
            if signature:
                compiled.compile(signature)
                compiled.disable_compile()
        return cast(F, compiled)

    return decorate
