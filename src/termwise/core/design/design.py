"""Every candidate term, learned from the sample, and its columns in chunks of rows."""

from collections.abc import Callable, Collection, Iterator, Sequence
from copy import copy
from functools import cached_property, partial
from itertools import product
from typing import Any, TypeVar

import numpy as np
from attrs import evolve

from termwise.contracts import Chunk, Floats, Ints, Subset, Term, TermPart
from termwise.core.design.blocks import Block, matrix, variables_of
from termwise.core.design.encoders import MAX_WIDTH, Encoder, learn
from termwise.core.design.hierarchy import Hierarchy, Parts
from termwise.core.design.roughness import described
from termwise.core.design.sample import Sample
from termwise.core.design.table import Table, needs_memory
from termwise.core.formula.collector import paused_collector
from termwise.core.formula.parts import Part
from termwise.core.formula.terms import Formula, read_terms, variable
from termwise.errors import TermwiseError, unknown

T = TypeVar("T")

MAX_COLUMNS = 500_000
CHUNK = 8192
_NO_NEEDS: tuple[Subset, ...] = ()


class Design:
    @paused_collector()
    def __init__(self, formula: Formula, sample: Sample) -> None:
        self.formula, self.sample, self.intercept = formula, sample, formula.intercept
        learned: dict[tuple[Part, str, bool], Encoder] = {}

        def encoder(part: Part, centre: bool) -> Encoder:
            key = (part, part.label, centre and part.basis is not None)
            if key not in learned:
                learned[key] = learn(
                    part, sample.learning_table, constant_in_model=centre, mark=sample.marks_missing
                )
            return learned[key]

        self._parts, groups = _expand(formula)
        hierarchy = Hierarchy(self._parts, sample.table, encoder, self.intercept)
        self._blocks: dict[int, Block] = {}
        self._described: dict[Encoder, TermPart] = {}
        self.terms: list[Term] = []
        self.width = 0
        for index, (parts, group) in enumerate(zip(self._parts, groups, strict=True)):
            label, width, needs = parts[0].label, 1, _NO_NEEDS
            if len(parts) > 1 or parts[0].basis or sample.marks_missing:
                centre = [hierarchy.may_centre(parts, at) for at in range(len(parts))]
                block = self._blocks[index] = Block(tuple(map(encoder, parts, centre)))
                label, width, needs = block.label, block.width, hierarchy.needs(parts)
            if width > MAX_WIDTH or self.width + width > MAX_COLUMNS:
                raise TermwiseError(
                    f"{label} passes the limit of {MAX_WIDTH:,} columns in a term "
                    f"or {MAX_COLUMNS:,} in all."
                )
            self.terms.append(Term(label, range(self.width, self.width + width), group, needs))
            self.width += width
        self.starts: Ints = np.array([term.columns.start for term in self.terms] + [self.width])

    def block(self, index: int) -> Block:
        """A bare column's is made only when asked for, since a wide table has thousands."""
        if index in self._blocks:
            return self._blocks[index]
        return Block((learn(self._parts[index][0], self.sample.table, constant_in_model=False),))

    @cached_property
    def blocks(self) -> list[Block]:
        return [self.block(index) for index in range(len(self.terms))]

    def on(self, sample: Sample) -> "Design":
        """The same terms, as they were learned, at other rows of the same table."""
        other = copy(self)
        other.sample = sample
        return other

    def without(self, barred: Collection[int]) -> tuple["Design", list[int]]:
        """Less these terms and the products that need them; and the old numbers of those left."""
        gone = set(barred)
        for t, term in enumerate(self.terms):  # margins come before their products
            if any(gone.issuperset(need) for need in term.needs):
                gone.add(t)
        left = [t for t in range(len(self.terms)) if t not in gone]
        number, other = {old: new for new, old in enumerate(left)}, copy(self)
        for cached in ("blocks", "_from_matrix", "_by_parts"):
            vars(other).pop(cached, None)
        other._parts = [self._parts[t] for t in left]
        other._blocks = {number[t]: block for t, block in self._blocks.items() if t in number}
        other.starts = np.cumsum([0, *(len(self.terms[t].columns) for t in left)])
        other.width, other.terms = int(other.starts[-1]), []
        for new, term in enumerate(self.terms[t] for t in left):
            needs = tuple(tuple(number[t] for t in need if t in number) for need in term.needs)
            columns = range(other.starts[new], other.starts[new + 1])
            other.terms.append(Term(term.name, columns, term.group, needs))
        return other, left

    def parts_of(self, term: int) -> list[TermPart]:
        encoders = self.block(term).encoders
        for encoder in (e for e in encoders if e not in self._described):
            self._described[encoder] = described(encoder, self.sample.learning_table)
        return [self._described[encoder] for encoder in encoders]

    def columns_of(self, subset: Subset) -> Ints:
        return np.array([j for t in subset for j in self.terms[t].columns], dtype=np.intp)

    def chunk(self, rows: slice = slice(None), subset: Subset | None = None) -> Chunk:
        """The columns of some terms, or of all. They may be a view of the table: do not write."""
        table = self.sample.table
        if rows.stop is None and not table.in_memory:
            raise needs_memory("This family or study")
        make, names = self._maker(subset)
        return Chunk(make(table.take(rows).load(names)), *self._beside(rows, None))

    @property
    def step(self) -> int:
        """The rows in a chunk."""
        return max(CHUNK, 20 * self.width)

    def map(
        self, function: Callable[[Chunk], T], subset: Subset | None = None, marks: Any = None
    ) -> Iterator[T]:
        """`function` of each chunk, in order, so that a tall table's columns are never whole."""
        make, names = self._maker(subset)

        def task_for(rows: slice) -> Callable[[Table], list[T]]:
            return partial(_in_chunks, function, make, self.step, self._beside(rows, marks))

        for answers in self.sample.table.scan(task_for, names):
            yield from answers

    def _maker(self, subset: Subset | None) -> tuple[Callable[[Table], Floats], Collection[str]]:
        """What makes the columns from a table, and the variables that it reads."""
        if subset is None and self._from_matrix:
            return self._from_matrix, ()
        blocks = self.blocks if subset is None else [self.block(t) for t in subset]
        return partial(matrix, blocks), variables_of(blocks)

    def _beside(self, rows: slice, marks: Any) -> list[Any]:
        return _cut([self.sample.y, self.sample.weights, self.sample.offset, marks], rows)

    def chunk_of(self, other: Sample) -> Chunk:
        """Every term's columns at rows that nothing was learned from."""
        return Chunk(matrix(self.blocks, other.table), other.y, other.weights, other.offset)

    @cached_property
    def _from_matrix(self) -> Callable[[Table], Floats] | None:
        """What makes every term's columns, if some are bare columns of the table's matrix."""
        table = self.sample.table
        if not table.in_memory or not table.matrix.size or len(self._blocks) == len(self.terms):
            return None
        places: list[Any] = [table.columns[parts[0].variables[0]] for parts in self._parts]
        if set(map(type, places)) != {int}:
            places = [at if isinstance(at, int) else -1 for at in places]
        source = np.array(places)
        source[list(self._blocks)] = -1
        others = {int(self.starts[t]): self.block(t) for t in np.flatnonzero(source < 0).tolist()}
        return partial(_picked, np.repeat(source, np.diff(self.starts)), others)

    def as_written(self) -> Subset:
        """The caller's own terms, the widest of any alternatives, without those added to them."""
        chosen = {}
        for slots in (self.formula.as_written or self.formula).products:
            terms = [self.counterpart(parts) for parts in product(*slots)]
            if known := [t for t in terms if t is not None]:
                widest = max(known, key=lambda t: len(self.terms[t].columns))
                chosen[self.terms[widest].group] = widest
        return tuple(sorted(chosen.values()))

    def counterpart(self, parts: Parts) -> int | None:
        """The term with these parts. A bare column may have become its plainest shape."""
        if (key := frozenset(parts)) in self._by_parts or len(parts) > 1 or parts[0].basis:
            return self._by_parts.get(key)
        lone = (t for t, own in enumerate(self._parts) if len(own) == 1)
        return next((t for t in lone if self._parts[t][0].variables == parts[0].variables), None)

    def parts(self, index: int) -> Parts:
        return self._parts[index]

    @cached_property
    def _by_parts(self) -> dict[frozenset[Part], int]:
        return {frozenset(parts): index for index, parts in enumerate(self._parts)}

    def find(self, written: str | Sequence[str]) -> list[Subset]:
        """For each term written, the candidates that it means: a bare name means any shape."""
        found = []
        for text in [written] if isinstance(written, str) else written:
            if text in self.sample.table.columns:
                found.append(self._matches([[variable(text)]]))
            else:
                found += map(self._matches, read_terms(text, self.sample.table.names))
        return found

    def _matches(self, slots: Sequence[Sequence[Part]]) -> Subset:
        def fits(part: Part, slot: Sequence[Part]) -> bool:
            return any(part == p if p.basis else part.variables == p.variables for p in slot)

        def among(wanted: Sequence[Sequence[Part]]) -> Subset:
            return tuple(
                index
                for index, parts in enumerate(self._parts)
                if len(parts) == len(wanted)
                and all(any(fits(part, slot) for part in parts) for slot in wanted)
            )

        # Automatic curves are clamped, which whoever names one need not spell out.
        matches = among(slots) or among([[evolve(p, clamp=True) for p in slot] for slot in slots])
        if not matches:
            name = ":".join(slot[0].label for slot in slots)
            raise unknown("term", name, (term.name for term in self.terms), " for this formula")
        return matches


def _picked(source: Ints, others: dict[int, Block], table: Table) -> Floats:
    """Column j is `source[j]` of the table's matrix, except where one of `others` starts."""
    if not others and (np.diff(source) == 1).all():
        return table.matrix[:, source[0] : source[-1] + 1]
    out = table.matrix[:, source]
    made: dict[Encoder, Floats] = {}
    for start, block in others.items():
        out[:, start : start + block.width] = block.columns(table, made)
    return out


def _cut(arrays: list[Any], rows: slice) -> list[Any]:
    return [None if array is None else array[..., rows] for array in arrays]


def _in_chunks(
    function: Callable[[Chunk], T],
    make: Callable[[Table], Floats],
    step: int,
    beside: list[Any],
    table: Table,
) -> list[T]:
    cuts = [slice(start, start + step) for start in range(0, len(table), step)]
    return [function(Chunk(make(table.take(rows)), *_cut(beside, rows))) for rows in cuts]


def _expand(formula: Formula) -> tuple[list[Parts], Sequence[int]]:
    """Each choice among a product's alternatives is a term. Its group is the product's number."""
    terms = [parts for slots in formula.products for parts in product(*slots)]
    if len(terms) == len(formula.products):
        return terms, range(len(terms))
    first: dict[frozenset[Part], tuple[Parts, int]] = {}
    for group, slots in enumerate(formula.products):
        for parts in product(*slots):
            if len(key := frozenset(parts)) == len(parts):
                first.setdefault(key, (parts, group))
    return [parts for parts, _ in first.values()], [group for _, group in first.values()]
