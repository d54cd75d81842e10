"""The hooks. Each only maps names to classes, so none is called while a search runs."""

from collections.abc import Mapping

import pluggy

CONTRACT_VERSION = 1
"""A plugin module states the version that it was written for as `TERMWISE_CONTRACT`."""

hookspec = pluggy.HookspecMarker("termwise")
hookimpl = pluggy.HookimplMarker("termwise")


@hookspec
def termwise_bases() -> Mapping[str, type]:  # type: ignore[empty-body]
    """`Basis` classes, by the name that a formula calls them."""


@hookspec
def termwise_criteria() -> Mapping[str, type]:  # type: ignore[empty-body]
    """`Criterion` classes, by the name that `criterion=` takes."""


@hookspec
def termwise_searches() -> Mapping[str, type]:  # type: ignore[empty-body]
    """`Search` classes, by the name that `search=` takes."""


@hookspec
def termwise_families() -> Mapping[str, type]:  # type: ignore[empty-body]
    """`Family` classes, by the name that `family=` takes."""


@hookspec
def termwise_solvers() -> Mapping[str, type]:  # type: ignore[empty-body]
    """`Solver` classes, by the name that `Family.solver` gives."""


@hookspec
def termwise_offers() -> Mapping[str, type]:  # type: ignore[empty-body]
    """`Offer` classes. All of them are asked for terms, so the name only lists them."""
