"""A term as learned from rows: the product of its parts' columns."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import product
from math import prod

import numpy as np
from attrs import frozen

from termwise.contracts import Floats
from termwise.core.design.encoders import Encoder
from termwise.core.design.table import LARGEST, Table
from termwise.errors import TermwiseError

INTERCEPT = "Intercept"


@frozen(eq=False)
class Block:
    """Every product of one column from each encoder. The last encoder's column varies fastest."""

    encoders: tuple[Encoder, ...]

    @property
    def label(self) -> str:
        return ":".join([encoder.part.label for encoder in self.encoders])

    @property
    def width(self) -> int:
        return prod([len(encoder.names) for encoder in self.encoders])

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(v for e in self.encoders for v in e.part.variables))

    def columns(self, table: Table, made: dict[Encoder, Floats] | None = None) -> Floats:
        """Shaped (rows, width). `made` shares the encoders' columns between blocks."""
        made = {} if made is None else made
        for encoder in self.encoders:
            if encoder not in made:
                made[encoder] = encoder.columns(table)
        if len(self.encoders) == 1:
            return made[self.encoders[0]]
        with np.errstate(over="ignore", invalid="ignore"):
            products = reduce(_row_products, [made[encoder] for encoder in self.encoders])
        if not max(products.max(initial=0), -products.min(initial=0)) <= LARGEST**1.5:
            raise TermwiseError(f"{self.label} has a value too large to square. Rescale its parts.")
        return products


def _row_products(a: Floats, b: Floats) -> Floats:
    return (a[:, :, None] * b[:, None, :]).reshape(len(a), a.shape[1] * b.shape[1])


def variables_of(blocks: Iterable[Block]) -> list[str]:
    return list({name: None for block in blocks for name in block.variables})


def matrix(blocks: Sequence[Block], table: Table) -> Floats:
    """The blocks' columns side by side."""
    out = np.empty((len(table), sum(block.width for block in blocks)), order="F")
    made: dict[Encoder, Floats] = {}
    start = 0
    for block in blocks:
        out[:, start : start + block.width] = block.columns(table, made)
        start += block.width
    return out


def readable(blocks: Sequence[Block], intercept: bool) -> tuple[list[str], Floats]:
    """Names for display, and the matrix that maps computed coefficients to theirs.

    A centred column is a plain column plus a constant, so a product of such columns also adds to
    the coefficients of its margins.
    """
    found: dict[frozenset[tuple[tuple[str, ...], str]], int] = {frozenset(): 0} if intercept else {}
    names = [INTERCEPT] * intercept
    entries = []
    start = int(intercept)
    for block in blocks:
        maps = [encoder.readable() for encoder in block.encoders]
        factors = [[(e.part.variables, name) for name in e.names] for e in block.encoders]
        options = [f if m is None else [None, *f] for f, m in zip(factors, maps, strict=True)]
        whole = reduce(
            lambda a, b: np.asarray(np.kron(a, b), dtype=float),
            [np.eye(len(f)) if m is None else m for f, m in zip(factors, maps, strict=True)],
        )
        for choice, row in zip(product(*options), whole, strict=True):
            key = frozenset(item for item in choice if item)
            if key not in found and (all(choice) or row.any()):
                found[key] = len(names)
                names.append(":".join(item[1] for item in choice if item) or INTERCEPT)
            if key in found:
                entries.append((found[key], start, row))
        start += block.width
    out = np.zeros((len(names), start))
    out[: int(intercept), : int(intercept)] = 1
    for at, first, row in entries:
        out[at, first : first + len(row)] += row
    return distinct(names), out


def distinct(names: list[str]) -> list[str]:
    """Level `1` of `a` and a column `a1` would share a name, and one coefficient would be lost."""
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "'"
        taken[name] = None
    return list(taken)
