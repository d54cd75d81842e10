"""Which terms a product needs beside it, and so which of its parts may be centred."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from itertools import combinations, permutations

import numpy as np

from termwise.contracts import Floats, Subset
from termwise.core.design.encoders import Encoder
from termwise.core.design.table import Table
from termwise.core.formula.parts import Part

Parts = tuple[Part, ...]

MOST_ROWS = 200_000  # evenly spaced rows on which spans are compared
MOST_VALUES = 2_000  # the same, for the distinct values of one number


class Hierarchy:
    """A margin of a product is the product of some of its parts.

    A term covers a margin if it spans it: `ns(x, 3)` covers `x`, and `log(x)` does not.
    """

    def __init__(
        self,
        terms: Sequence[Parts],
        table: Table,
        learn: Callable[[Part, bool], Encoder],
        intercept: bool,
    ) -> None:
        self.terms, self.intercept = terms, intercept
        self._covers: dict[Parts, Subset] = {}
        rows = cache(partial(_telling_rows, table))
        self.spans = cache(partial(_spans, cache(partial(_basis, rows, learn, intercept))))

    def needs(self, parts: Parts) -> tuple[Subset, ...]:
        """For each margin that the formula offers, the terms that cover it."""
        margins = (m for k in range(1, len(parts)) for m in combinations(parts, k))
        return tuple(dict.fromkeys(filter(None, map(self.covers, margins))))

    def may_centre(self, parts: Parts, at: int) -> bool:
        """Centring a part adds multiples of the other parts' products, so all must be there."""
        rest = parts[:at] + parts[at + 1 :]
        margins = (m for k in range(1, len(parts)) for m in combinations(rest, k))
        return self.intercept and all(map(self.covers, margins))

    @cached_property
    def by_variables(self) -> dict[tuple[str, ...], list[int]]:
        found = defaultdict(list)
        for index, parts in enumerate(self.terms):
            found[_variables(parts)].append(index)
        return found

    def covers(self, margin: Parts) -> Subset:
        if margin not in self._covers:
            self._covers[margin] = self._covering(margin)
        return self._covers[margin]

    def _covering(self, margin: Parts) -> Subset:
        return tuple(
            index
            for index in self.by_variables.get(_variables(margin), [])
            if len(self.terms[index]) == len(margin)
            and any(all(map(self.spans, order, margin)) for order in self._orders(index, margin))
        )

    def _orders(self, index: int, margin: Parts) -> list[Parts]:
        """The ways to pair a term's parts with the margin's, variable for variable."""
        parts = self.terms[index]
        if len({part.variables for part in parts}) < len(parts):
            return list(permutations(parts))
        match = {part.variables: part for part in parts}
        return [tuple(match.get(part.variables, parts[0]) for part in margin)]


def _spans(basis: Callable[[Part], Floats], wide: Part, narrow: Part) -> bool:
    if wide == narrow or wide.variables != narrow.variables:
        return wide == narrow
    span, wanted = basis(wide), basis(narrow)
    left = wanted - span @ (span.T @ wanted)
    return bool(np.abs(left).max(initial=0) < 1e-7)


def _telling_rows(table: Table, variables: tuple[str, ...]) -> Table:
    """Enough rows to tell one shape of these variables from another."""
    table = table.take(slice(None, None, 1 + len(table) // MOST_ROWS)).load(variables)
    if len(table) <= MOST_VALUES or [table.kind(name) for name in variables] != ["number"]:
        return table
    _, firsts = np.unique(table.numbers(variables[0], "number"), return_index=True)
    spaced = firsts[:: 1 + len(firsts) // MOST_VALUES]
    # The last two are the largest value and, if there is one, a missing value.
    return table.only(variables).take(np.union1d(spaced, firsts[-2:]))


def _basis(
    rows: Callable[[tuple[str, ...]], Table],
    learn: Callable[[Part, bool], Encoder],
    intercept: bool,
    part: Part,
) -> Floats:
    """An orthonormal basis of the part's columns, less their means beside an intercept."""
    x = learn(part, intercept).columns(rows(part.variables))
    u, s, _ = np.linalg.svd(x - x.mean(axis=0) * intercept, full_matrices=False)
    return np.asarray(u[:, s > 1e-8 * s.max(initial=0)])


def _variables(parts: Parts) -> tuple[str, ...]:
    return tuple(sorted(v for part in parts for v in part.variables))
