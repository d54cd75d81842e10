"""Runs the pieces of a study: here, in joblib's processes or on a Dask cluster.

Every piece runs on one thread and draws from its own seed, so the answer is the same anywhere.
"""

import sys
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

from attrs import frozen

from termwise.core.plugins.registry import Portable
from termwise.errors import TermwiseError, without_warnings
from termwise.output.progress import Bar
from termwise.solvers.threads import one_blas_thread

T = TypeVar("T")
R = TypeVar("R")

WORTH_PROCESSES = 6.0
"""Seconds of work left. With less, starting processes costs more than it saves."""


@frozen
class Workers:
    n_jobs: int = 1
    progress: bool | None = False
    client: Any = None

    def __attrs_post_init__(self) -> None:
        if self.client is not None and not hasattr(self.client, "scheduler_info"):
            raise TermwiseError(
                f"client= takes a dask.distributed.Client, not {type(self.client).__name__}."
            )

    def map(
        self, function: Callable[[T], R], items: Sequence[T], noun: str
    ) -> Generator[R, None, None]:
        """`function` of each item, in order."""
        if self.client is None:
            answers = _on_this_machine(function, items, self.n_jobs)
        else:
            answers = _on_dask(function, items, self.client)
        with Bar(self.progress) as bar, closing(answers):
            for done, answer in enumerate(answers, start=1):
                bar.show(f"{done} of {len(items)} {noun}", done / len(items))
                yield answer


def _quietly(function: Callable[[T], R], item: T) -> R:
    """A study counts what its fits would warn of, and says it once."""
    with without_warnings():
        return function(item)


def _elsewhere(function: Callable[[T], R], item: T) -> R:
    with one_blas_thread():
        return _quietly(function, item)


def _on_this_machine(
    function: Callable[[T], R], items: Sequence[T], n_jobs: int
) -> Generator[R, None, None]:
    done = 0
    with one_blas_thread():
        if n_jobs == 1 or not _backend_chosen():
            spent = 0.0
            while done < len(items):
                start = time.monotonic()
                answer = _quietly(function, items[done])
                spent += (time.monotonic() - start) * bool(done)  # the first may also compile
                done += 1
                yield answer
                left = len(items) - done
                if n_jobs > 1 and done > 1 and spent / (done - 1) * left > WORTH_PROCESSES:
                    break
        if done < len(items):
            from joblib import Parallel, delayed

            task = delayed(partial(_elsewhere, Portable(function)))
            in_order = "generator" if _backend().supports_return_generator else "list"
            yield from Parallel(n_jobs, return_as=in_order)(map(task, items[done:]))


def _backend() -> Any:
    from joblib.parallel import get_active_backend

    return get_active_backend()[0]


def _backend_chosen() -> bool:
    """Whether the caller is within `joblib.parallel_config` for a backend of their own."""
    if "joblib" not in sys.modules:
        return False
    from joblib.parallel import BACKENDS

    return not isinstance(_backend(), (BACKENDS["loky"], BACKENDS["threading"]))


def _on_dask(
    function: Callable[[T], R], items: Sequence[T], client: Any
) -> Generator[R, None, None]:
    # The rows travel once, as a task's result: unlike scattered data, that outlives its worker.
    task = client.submit(partial, partial(_elsewhere, Portable(function)), pure=False)
    futures = client.map(_call, [task] * len(items), list(items), pure=False)
    try:
        for future in futures:
            yield future.result()
    finally:
        client.cancel([*futures, task])


def _call(function: Callable[[T], R], item: T) -> R:
    return function(item)
