"""What the training rows cover: each variable's range, and the combinations of levels."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from termwise.contracts import Chunk, Floats, Subset
from termwise.core.design.blocks import Block
from termwise.core.design.design import Design
from termwise.core.design.table import Table


def ranges(blocks: Sequence[Block], table: Table) -> dict[str, tuple[float, float]]:
    """Of the variables that are read as numbers, by a basis that does not simply repeat."""
    encoders = (encoder for block in blocks for encoder in block.encoders)
    numeric = [e for e in encoders if e.part.basis is None or e.part.basis.takes == "number"]
    names = list(dict.fromkeys(name for encoder in numeric for name in encoder.part.variables))
    if not names:
        return {}
    ends = np.array(list(table.scan(lambda rows: partial(_ends, names), names)))
    lows, highs = np.fmin.reduce(ends[:, :, 0]).tolist(), np.fmax.reduce(ends[:, :, 1]).tolist()
    return {name: (a, b) for name, a, b in zip(names, lows, highs, strict=True) if a <= b}


def _ends(names: Sequence[str], table: Table) -> list[list[float]]:
    columns = (table.numbers(name, table.kind(name)) for name in names)
    return [[end.reduce(x, initial=np.nan) for end in (np.fmin, np.fmax)] for x in columns]


def undetermined(design: Design, subset: Subset, aliased: Sequence[str]) -> Floats | None:
    """The linear relations among the columns of the factors and their products, if there are any.

    Every training row obeys them. A new row that breaks one, such as a row from an empty cell, has
    a prediction that depends on which coefficient was set to 0.
    """
    factors = [_is_categorical(design.block(t)) for t in subset]
    own = tuple(t for t, is_factor in zip(subset, factors, strict=True) if is_factor)
    if not any(design.terms[t].name in aliased for t in own):
        return None
    from scipy.linalg import lapack, solve_triangular

    gram = np.sum(list(design.map(partial(_gram, int(design.intercept)), own)), axis=0)
    length = np.sqrt(np.maximum(gram.diagonal(), 1))
    r, order, rank, _ = lapack.dpstrf(gram / length / length[:, None], tol=1e-10)
    order, count = order - 1, len(gram) - rank
    relations = np.zeros((count, len(gram)))
    relations[:, order[:rank]] = -solve_triangular(r[:rank, :rank], r[:rank, rank:]).T
    relations[np.arange(count), order[rank:]] = 1
    relations *= length[order[rank:], None] / length
    widths = [len(design.terms[t].columns) for t in subset]
    places = np.repeat([True, *factors], [int(design.intercept), *widths])
    out = np.zeros((count, len(places)))
    out[:, places] = np.round(relations, 9)
    return out if count else None


def _is_categorical(block: Block) -> bool:
    return all(e.part.basis is not None and e.part.basis.has_levels for e in block.encoders)


def _gram(intercept: int, chunk: Chunk) -> Floats:
    x = np.column_stack([np.ones((len(chunk.x), intercept)), chunk.x])
    return np.asarray(x.T @ x)
