"""What the checks share: how one is run, and how it fails."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from attrs import frozen

from termwise.core.plugins.registry import describe, origin
from termwise.errors import TermwiseError


class CheckFailed(AssertionError):
    """A plugin broke its contract. The message says how to mend it."""


@frozen
class Check:
    """One check, with its options. Call it with the plugin."""

    test: Callable[..., None]
    options: Mapping[str, Any]

    @property
    def name(self) -> str:
        return self.test.__name__

    def __call__(self, plugin: object) -> None:
        try:
            own = copy.deepcopy(plugin)  # so that no check sees what another left behind
        except Exception as error:
            raise CheckFailed(
                f"It cannot be copied, so it cannot reach a worker process: {error!r}. "
                "Keep only plain values in its fields."
            ) from error
        try:
            with np.errstate(all="ignore"):
                self.test(own, **self.options)
        except CheckFailed:
            raise
        except Exception as error:
            said = str(error) if isinstance(error, TermwiseError) else f"It raised {error!r}."
            raise CheckFailed(said) from error


def run_all(checks: Sequence[Check], plugin: object) -> None:
    """Raise one error that lists each different fault."""
    faults: dict[str, str] = {}
    cause = None
    for check in checks:
        try:
            check(plugin)
        except CheckFailed as failure:
            faults.setdefault(str(failure), check.name)
            cause = cause or failure.__cause__
    if faults:
        lines = [f"{describe(plugin)} ({origin(plugin)}) breaks its contract."]
        lines += [f"- {name}: {fault}" for fault, name in faults.items()]
        raise CheckFailed("\n".join(lines)) from cause


def require(holds: object, fault: str) -> None:
    if not holds:
        raise CheckFailed(fault)


def close(a: Any, b: Any, tolerance: float = 1e-9) -> bool:
    """The same shape, and equal to within this share of each column's largest finite value."""
    a, b = np.asarray(a, dtype=float), np.asarray(b, dtype=float)
    if a.shape != b.shape:
        return False
    scale = np.abs(np.where(np.isfinite(b), b, 0)).max(axis=0, initial=0)
    return bool(
        ((a == b) | (np.abs(a - b) <= tolerance * (scale + 1e-3 * scale.max(initial=0)))).all()
    )
