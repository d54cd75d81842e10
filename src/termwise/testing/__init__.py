"""Checks that a plugin keeps its contract. They need neither pytest nor Hypothesis.

Each takes what `select` would: an object, a class, a function, or a name with its options.
`termwise.testing.strategies` has tables, formulas and problems for tests of your own.
"""

from collections.abc import Iterable
from typing import Any

from termwise.core.plugins import registry
from termwise.core.plugins.discovery import kind_of
from termwise.errors import TermwiseError
from termwise.testing import basis, criterion, family, offer, search, solver
from termwise.testing.cases import brute_force, legal_models, make_problem
from termwise.testing.running import Check, CheckFailed, run_all

__all__ = [
    "Check",
    "CheckFailed",
    "brute_force",
    "check_basis",
    "check_criterion",
    "check_family",
    "check_offer",
    "check_search",
    "check_solver",
    "legal_models",
    "make_problem",
    "parametrize_with_checks",
]

_CHECKS: dict[str, tuple[Any, ...]] = {
    "basis": basis.CHECKS,
    "criterion": criterion.CHECKS,
    "search": search.CHECKS,
    "family": family.CHECKS,
    "offer": offer.CHECKS,
}


def check_basis(basis: object, *, x: Any = None) -> None:
    """Raise `CheckFailed`, with every fault found and how to mend it.

    A call leaves out the variable: `"ns(4)"`.
    `x` is a sample of values, for a basis that does not take numbers from 0.5 to 10.
    """
    _check("basis", basis, x=x)


def check_criterion(criterion: object) -> None:
    """Raise `CheckFailed`, with every fault found and how to mend it."""
    _check("criterion", criterion)


def check_search(search: object, *, random: bool = False) -> None:
    """Raise `CheckFailed`, with every fault found and how to mend it.

    With `random`, different seeds must also make the search look in different places.
    """
    _check("search", search, random=random)


def check_family(family: object, *, y: Any = None) -> None:
    """Raise `CheckFailed`, with every fault found and how to mend it.

    `y` is a sample of responses, for a family that takes neither counts nor 0 and 1.
    """
    _check("family", family, y=y)


def check_solver(family: object, *, y: Any = None) -> None:
    """Raise `CheckFailed` for the faults of the solver that this family names.

    `y` is as for `check_family`.
    """
    run_all([Check(test, {"y": y}) for test in solver.CHECKS], registry.resolve("family", family))


def check_offer(offer: object) -> None:
    """Raise `CheckFailed`, with every fault found and how to mend it."""
    _check("offer", offer)


def _check(kind: str, given: object, **options: Any) -> None:
    run_all([Check(test, options) for test in _CHECKS[kind]], registry.resolve(kind, given))


def parametrize_with_checks(plugins: Iterable[object], **options: Any) -> Any:
    """A pytest decorator that makes one test of each check of each plugin object.

    The test takes `plugin` and `check`, and calls `check(plugin)`. The options are those of the
    functions above, for plugins of that kind.
    """
    import pytest

    cases = []
    for given in plugins:
        kind = kind_of(given)
        if kind not in _CHECKS:
            raise TermwiseError(
                f"Give a Basis, Criterion, Search, Family or Offer, not {given!r:.80}."
            )
        plugin = registry.resolve(kind, given)
        for check in (Check(test, options) for test in _CHECKS[kind]):
            name = f"{registry.describe(plugin)}-{check.name}"
            cases.append(pytest.param(plugin, check, id=name))
    return pytest.mark.parametrize(("plugin", "check"), cases)
