"""Cuts the terms into components: blocks of columns whose coefficients share one prior variance.

A spline is a line and a curve, and a product has a component for each pair of its parts' pieces.
Each is what is left once the term's margins, and the narrower shapes within it, are taken out.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from termwise.contracts import Chunk, Design, Floats, Ints, Subset, TermPart, weights_of

LINE, CURVE, BEND, PRODUCT, SURFACE = KINDS = range(5)
NOTHING = 1e-9
"""A share of a column's variance that is only rounding error."""
GENTLY = 0.05
LEAST_SIZE = (0.0, 0.0, 0.0, 0.3, 0.5)
"""For each kind, the least share of its variance that a component is taken to have left."""
ROWS = 4096


class Component(NamedTuple):
    kind: int
    columns: Ints
    """The design's columns that it is made from."""
    weights: Floats
    """Shaped (columns, width): its own columns are those, centred, times these."""
    unpenalised: bool = False


class _Piece(NamedTuple):
    curved: bool
    factor: Floats
    """Times its transpose, it is the prior covariance of the part's coefficients, up to scale."""


class Components:
    """With `scaled`, each component has a total variance of 1. Otherwise it keeps its units."""

    def __init__(self, design: Design, scaled: bool) -> None:
        self.design, self._scaled = design, scaled
        self.all: list[Component] = []
        self.of_term: dict[int, list[int]] = {}
        """The components that a model with this term is free to use."""
        self.within: dict[tuple[int, int], Floats] = {}
        """For a narrow term and a wide one, the wide one's coefficients of the other's columns."""
        self._pieces = cache(_pieces)
        self._held = design.chunk() if design.sample.n <= ROWS else None
        groups = defaultdict(list)
        for t, term in enumerate(design.terms):
            groups[term.group].append(t)
        needed = {
            group: tuple(sorted({*terms, *(m for t in terms for m in self._narrowest(t))}))
            for group, terms in groups.items()
        }
        columns = [design.columns_of(terms) for terms in needed.values()]
        self.means, grams = self._covariances(columns)
        for terms, own, gram in zip(groups.values(), columns, grams, strict=True):
            self._cut(sorted(terms, key=lambda t: len(design.terms[t].columns)), own, gram)
        self.starts = np.cumsum([0, *(c.weights.shape[1] for c in self.all)])

    def chunks(self) -> Iterator[Chunk]:
        for start in range(0, self.design.sample.n, ROWS):
            yield self._held or self.design.chunk(slice(start, start + ROWS))

    def matrices(self) -> Iterator[Floats]:
        """The components' columns, a chunk at a time, each shaped (columns, rows)."""
        for chunk in self.chunks():
            x, z = chunk.x.T - self.means[:, None], np.empty((self.starts[-1], len(chunk.y)))
            for component, start, stop in zip(self.all, self.starts, self.starts[1:], strict=False):
                np.matmul(component.weights.T, x[component.columns], out=z[start:stop])
            yield z

    def columns_of(self, term: int) -> list[int]:
        return [j for c in self.of_term[term] for j in range(self.starts[c], self.starts[c + 1])]

    def in_terms(self, subset: Subset, b: Floats) -> Floats:
        """Coefficients of the components, shaped (their columns, m), as those of the terms."""
        terms, whole = self.design.terms, np.zeros((len(self.means), b.shape[1]))
        for c in {c for t in subset for c in self.of_term[t]}:
            whole[self.all[c].columns] += (
                self.all[c].weights @ b[self.starts[c] : self.starts[c + 1]]
            )
        for (narrow, wide), mapping in self.within.items():
            if wide in subset:
                whole[terms[wide].columns] += mapping @ whole[terms[narrow].columns]
        return whole[self.design.columns_of(subset)]

    def _narrowest(self, term: int) -> list[int]:
        terms = self.design.terms
        needs = terms[term].needs if self._scaled else ()
        return [min(need, key=lambda t: len(terms[t].columns)) for need in needs]

    def _margins(self, term: int) -> list[int]:
        """Those that are within any model that holds this term."""
        pairs = zip(self._narrowest(term), self.design.terms[term].needs, strict=False)
        return [m for m, need in pairs if all(t == m or (m, t) in self.within for t in need)]

    def _covariances(self, sets: Sequence[Ints]) -> tuple[Floats, list[Floats]]:
        """Every column's mean, and the covariance within each set of columns."""
        origin, total = None, float(weights_of(self.design.sample).sum())
        sums, grams = 0.0, [np.zeros((len(columns), len(columns))) for columns in sets]
        for chunk in self.chunks():
            origin = chunk.x[0] * self.design.intercept if origin is None else origin
            root = np.sqrt(weights_of(chunk) / total)
            x = (chunk.x.T - origin[:, None]) * root
            sums += x @ root * self.design.intercept
            for gram, part in zip(grams, (x[columns] for columns in sets), strict=True):
                gram += part @ part.T
        means = np.asarray(sums)
        return origin + means, [
            g - np.outer(means[c], means[c]) for g, c in zip(grams, sets, strict=True)
        ]

    def _cut(self, terms: Sequence[int], columns: Ints, gram: Floats) -> None:
        """Make the components of one set of alternatives, from the narrowest to the widest."""
        sd = np.sqrt(np.maximum(gram.diagonal(), 0))
        sd = np.where(sd > 1e-12 * np.abs(self.means[columns]), sd, np.inf)
        gram = gram / sd / sd[:, None]  # from here on, the columns have variance 1
        place = {t: np.searchsorted(columns, self.design.terms[t].columns) for t in terms}
        unit, finite_sd = np.eye(len(columns)), np.where(sd < np.inf, sd, 0)
        for count, t in enumerate(terms):
            inner = self._inner(t, terms[:count], place, gram, sd)
            self.of_term[t] = list(dict.fromkeys(c for u in inner for c in self.of_term[u]))
            known = [j for u in (*self._margins(t), *inner) for j in self.design.terms[u].columns]
            taken = unit[:, np.searchsorted(columns, known)]
            for kind, unpenalised, factor in self._factors(t):
                weights = unit[:, place[t]] @ (factor * finite_sd[place[t], None])
                size = float((weights * (gram @ weights)).sum())
                among, towards = taken.T @ gram @ taken, taken.T @ gram @ weights
                left = _independent(weights - taken @ _solve(among, towards), gram, size)
                if left.size and kind >= PRODUCT:
                    # Where two variables are tied, an exact residual is tiny on the rows and wild
                    # off them. So it is taken gently, and is not blown up to full size.
                    left = weights - taken @ _solve(among, towards, GENTLY)
                if (weights := left).size:
                    variance = (weights * (gram @ weights)).sum()
                    normal = weights / np.sqrt(max(variance, LEAST_SIZE[kind] * size))
                    used = np.flatnonzero(weights.any(axis=1))
                    own = ((normal if self._scaled else weights) / sd[:, None])[used]
                    self.of_term[t].append(len(self.all))
                    self.all.append(Component(kind, columns[used], own, unpenalised))
                    taken = np.column_stack([taken, normal])

    def _inner(
        self, t: int, narrower: Sequence[int], place: dict[int, Ints], gram: Floats, sd: Floats
    ) -> list[int]:
        """The narrower alternatives that this term spans, whose margins it also has."""
        own, terms = place[t], self.design.terms
        narrower = [u for u in narrower if len(place[u]) < len(own)]
        if not narrower:
            return []
        fitted = _solve(gram[np.ix_(own, own)], gram[own])
        left = gram.diagonal() - (gram[own] * fitted).sum(axis=0)
        inner = []
        for u in narrower:
            implied = all(any({*a} <= {*b} for a in terms[t].needs) for b in terms[u].needs)
            if left[place[u]].max() < NOTHING and implied:
                mapping = (
                    fitted[:, place[u]] / sd[own, None] * np.nan_to_num(sd[place[u]], posinf=0)
                )
                self.within[u, t] = mapping
                inner.append(u)
        return inner

    def _factors(self, term: int) -> Iterator[tuple[int, bool, Floats]]:
        """Each piece of a term: its kind, whether a fixed penalty spares it, and its factor."""
        parts = self.design.parts_of(term)
        for pieces in product(*map(self._pieces, parts)):
            factor = reduce(_kron, [piece.factor for piece in pieces])
            curved = any(piece.curved for piece in pieces)
            if len(parts) > 1:
                kind = SURFACE if curved else PRODUCT
            else:
                kind = LINE if not curved else BEND if factor.shape[1] == 1 else CURVE
            yield kind, not curved and any(part.roughness is not None for part in parts), factor


def _pieces(part: TermPart) -> list[_Piece]:
    """A part's plain piece, and its curve. A rough shape has a small prior variance."""
    pieces = [_Piece(False, np.eye(part.width))]
    if part.has_reference:
        # Levels vary independently, so their differences from the reference share its deviation.
        pieces = [_Piece(False, np.linalg.cholesky(np.eye(part.width) + 1).astype(float))]
    elif part.roughness is not None:
        diagonal = part.roughness.diagonal()
        bends = diagonal > 1e-16 * diagonal.max()
        scale = np.where(bends, diagonal, diagonal.max() or 1) ** -0.5
        values, axes = np.linalg.eigh(part.roughness * scale * scale[:, None])
        rough, axes = values > 1e-11 * values.max(), axes * scale[:, None]
        pieces = [
            _Piece(False, axes[:, ~rough]),
            _Piece(True, axes[:, rough] / values[rough] ** 0.5),
        ]
    if part.marks_missing:
        pieces = [_Piece(piece.curved, np.pad(piece.factor, ((0, 1), (0, 0)))) for piece in pieces]
        pieces.insert(0, _Piece(False, np.eye(part.width + 1)[:, -1:]))
    return [piece for piece in pieces if piece.factor.size]


def _kron(a: Floats, b: Floats) -> Floats:
    """The Kronecker product. NumPy's is slow on matrices this small."""
    return (a[:, None, :, None] * b[:, None, :]).reshape(len(a) * len(b), -1)


def _solve(gram: Floats, right: Floats, ridge: float = 1e-12) -> Floats:
    """Least squares among columns of variance 1 or less, some of which may be dependent."""
    return np.asarray(np.linalg.solve(gram + ridge * np.eye(len(gram)), right), dtype=float)


def _independent(weights: Floats, gram: Floats, size: float) -> Floats:
    """The same prior, without the directions that have nothing left of the variance `size`."""
    covariance = weights.T @ gram @ weights
    if len(covariance) == 1:
        return weights if covariance[0, 0] > NOTHING * size else weights[:, :0]
    values, axes = np.linalg.eigh(covariance)
    kept = values > NOTHING * size
    # Equal variances, as of a balanced factor, would leave their axes to rounding error.
    tied = (np.diff(values) < 1e-6 * values[1:]).any()
    return weights if tied and kept.all() else weights @ axes[:, kept][:, ::-1]
