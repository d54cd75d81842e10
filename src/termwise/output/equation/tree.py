"""A fitted model as a sum of expressions. The text and every export are written from this."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import count, product
from math import ceil, inf, log10, prod
from operator import and_, mul, or_

import numpy as np
from attrs import Factory, define, evolve, frozen

from termwise.contracts import Floats
from termwise.contracts.expr import Expansion, Expr, apply, clamp, leaf, minimum, where
from termwise.core.design.encoders import Encoder, with_indicator
from termwise.core.formula.parts import Part
from termwise.core.plugins.registry import blaming, broken
from termwise.errors import TermwiseError
from termwise.fitted_model import Fitted

MAX_SUMMANDS = 1_000_000
LEAST_DIGITS = 8
MAX_SIZE = 1e12
"""Of the products in a sum, beside the spread of the response. Past it, rounding shows."""
ETA = Expr("eta")


@frozen
class Summand:
    coefficient: float
    factors: tuple[Expr, ...]
    """Their product is what the coefficient multiplies. The constant has none."""
    digits: int
    """Enough that rounding the coefficient is lost in the spread of the response."""


@frozen
class Equation:
    """Beside those of `contracts.expr`, its expressions use these operations.

    "variable", "date" (as days) and "label" are leaves that read a column. "missing" and "present"
    test such a leaf. "named" gives a name to an expression that recurs. "opaque" is a column of a
    basis that gives no expressions. "eta" is the sum. "probability", "mean" and "statistic" mark
    the left side.
    """

    left: Expr
    link: Expr
    """The linear predictor: `ETA`, perhaps held under a ceiling."""
    mean: Expr | None
    """From `ETA` to the response's scale: `ETA` itself for least squares, None if not known."""
    summands: Sequence[Summand]
    inputs: Sequence[Expr]
    """The leaves that prediction reads, one for each variable."""
    required: Sequence[Expr]
    """Those without which there is no prediction."""
    domains: Sequence[tuple[str, Expr]]
    """For a term, the comparison that a row must pass."""
    definitions: Sequence[Expr]
    notes: Sequence[str]
    opaque: Sequence[Part]
    inexact: Sequence[str]
    """The terms that floating point cannot compute as they are written here."""


def build(fitted: Fitted) -> Equation:
    reader = _Reader(taken={*fitted.variables, *fitted.response.part.variables})
    if fitted.family.censored:
        left = Expr("variable", value=fitted.response.part.variables[1])
    else:
        left = _Reader(taken=set(), notes=reader.notes).single(fitted.response)
    link = ETA
    if fitted.ceiling is not None:
        link = minimum(ETA, sum(map(reader.single, fitted.offsets), leaf(fitted.ceiling)))
    mean: Expr | None = link
    family = fitted.family
    if not family.squared_error:
        if family.trials_column:
            left = left / Expr("variable", value=family.trials_column)
        event = left.equals(fitted.classes[1] if fitted.classes else 1)
        one_trial = family.binary and not family.trials_column
        if one_trial:
            left = apply("probability", event)
        elif family.statistic == "mean":
            left = apply("mean", left)
        else:
            left = apply("statistic", Expr("opaque", value=family.statistic), left)
        reader.notes.append(f"the family is {fitted.family_name}")
        with blaming(family, "in expression()"):
            mean = family.expression(link)
    scales, weights = _scales(fitted), np.abs(fitted.coefficients)
    sums, inexact = _Sums(), []
    relations = [] if fitted.undetermined is None else [(r, _Sums()) for r in fitted.undetermined]
    start = int(fitted.intercept)
    if fitted.intercept:
        sums.add((), fitted.coefficients[0], float(weights[0]) * float(scales[0]))
        for relation, total in relations:
            total.add((), relation[0], 0.0)
    for block in fitted.blocks:
        own = slice(start, start + block.width)
        expansions = [reader.expand(encoder) for encoder in block.encoders]
        # A curve's column may be small on the data and large between, so count the largest.
        shape = [len(encoder.names) for encoder in block.encoders]
        curves = tuple(axis for axis, e in enumerate(expansions) if e.loss > 1)
        loss = prod(e.loss for e in expansions)
        with np.errstate(all="ignore"):
            largest = scales[own].reshape(shape).max(axis=curves, keepdims=True)
            size = loss * float((weights[own].reshape(shape) * largest).sum())
        if loss > 1 and MAX_SIZE < size < inf:
            inexact.append(block.label)
            reader.notes.append(f"{block.label}: its terms cancel, so use predict() for numbers")
        for factors, coefficient in _multiply(expansions, fitted.coefficients[own]):
            sums.add(factors, coefficient, size)
        for relation, total in (pair for pair in relations if pair[0][own].any()):
            for factors, coefficient in _multiply(expansions, relation[own]):
                total.add(factors, coefficient, 0.0)
        start = own.stop
    reader.domains += [("the combination of levels", abs(t.whole()) < 1e-6) for _, t in relations]
    for offset in fitted.offsets:
        sums.add((reader.single(offset),), 1.0, 0.0)
    required = {v for e in fitted.encoders if not e.indicator for v in e.part.variables}
    return Equation(
        left,
        link,
        mean,
        sums.summands(),
        [reader.leaves[name] for name in fitted.variables],
        [reader.leaves[name] for name in fitted.variables if name in required],
        list(dict.fromkeys(reader.domains)),
        list(reader.named.values()),
        list(dict.fromkeys(reader.notes)),
        reader.opaque,
        inexact,
    )


def _scales(fitted: Fitted) -> Floats:
    """The root mean square of each column, in standard deviations of the response."""
    norms = np.linalg.norm(fitted.covariance_factor, axis=1)
    used = norms > 0
    lengths = np.zeros(len(norms))
    with np.errstate(all="ignore"):
        if used.any():
            # inv(X'X) = WW', so the columns of inv(W) are as long as those of X.
            inverse = np.linalg.pinv(fitted.covariance_factor[used] / norms[used, None], rcond=0)
            lengths[used] = np.linalg.norm(inverse, axis=0) / norms[used]
        return np.asarray(lengths / np.sqrt(fitted.null_deviance))


def _multiply(
    expansions: Sequence[Expansion], coefficients: Floats
) -> Iterator[tuple[tuple[Expr, ...], float]]:
    """Multiply out one term: each product of its parts' expressions, with its coefficient."""
    choices = [[None] * (e.matrix is not None) + list(e.terms) for e in expansions]
    if prod(map(len, choices)) > MAX_SUMMANDS:
        raise TermwiseError(f"The equation would have over {MAX_SUMMANDS:,} terms. Use predict().")
    widths = [len(e.terms) if e.matrix is None else e.matrix.shape[1] for e in expansions]
    weights = coefficients.reshape(widths)
    for axis, expansion in enumerate(expansions):
        if expansion.matrix is not None:
            weights = np.moveaxis(np.tensordot(expansion.matrix, weights, (1, axis)), 0, axis)
    for choice, weight in zip(product(*choices), weights.ravel().tolist(), strict=True):
        yield tuple(factor for factor in choice if factor is not None), weight


@define
class _Sums:
    """Collects like terms. The constant comes first."""

    found: dict[object, tuple[tuple[Expr, ...], float, float]] = Factory(dict)

    def add(self, factors: tuple[Expr, ...], coefficient: float, size: float) -> None:
        if coefficient:
            key = frozenset(Counter(factors).items())
            factors, total, total_size = self.found.get(key, (factors, 0.0, 0.0))
            self.found[key] = factors, total + float(coefficient), total_size + float(size)

    def whole(self) -> Expr:
        """As one expression, added in pairs so that it is not deep."""
        terms = [reduce(mul, factors, leaf(total)) for factors, total, _ in self.found.values()]
        while len(terms) > 1:
            terms = [sum(terms[j + 1 : j + 2], terms[j]) for j in range(0, len(terms), 2)]
        return terms[0] if terms else leaf(0)

    def summands(self) -> list[Summand]:
        found = sorted(self.found.values(), key=lambda item: bool(item[0]))
        return [
            Summand(total, factors, LEAST_DIGITS + ceil(log10(max(size, 1))) if size < 1e8 else 17)
            for factors, total, size in found
        ] or [Summand(0.0, (), 1)]


@define
class _Reader:
    """Turns encoders into expansions, and gathers what must be said or checked beside them."""

    taken: set[str]
    notes: list[str] = Factory(list)
    leaves: dict[str, Expr] = Factory(dict)
    domains: list[tuple[str, Expr]] = Factory(list)
    named: dict[Expr, Expr] = Factory(dict)
    opaque: list[Part] = Factory(list)

    def expand(self, encoder: Encoder) -> Expansion:
        if encoder.indicator:
            return self._marked(encoder)
        part = encoder.part
        if part.basis is None:
            op = {"number": "variable", "date": "date", "labels": "label"}[encoder.kind]
            name = part.variables[0]
            return Expansion([self.leaves.setdefault(name, Expr(op, value=name))])

        inputs = [self.single(inner) for inner in encoder.inputs]
        for i, limits in enumerate(encoder.limits):
            inputs[i] = clamp(inputs[i], *limits)
        if len(encoder.names) > 1:
            inputs = [self._name(x) if x.args else x for x in inputs]
        expansion = _ask(encoder, inputs)
        if expansion is None:
            self.opaque.append(part)
            state = json.dumps(dict(encoder.state), ensure_ascii=False)
            held = "".join(f", held between {a!r} and {b!r}" for a, b in encoder.limits)
            self.notes.append(f"{part.label}: computed by its basis from the state {state}{held}")
            terms = [Expr("opaque", value=name) for name in encoder.names]
            return Expansion(terms, encoder.readable())
        if expansion.domain is not None:
            self.domains.append((part.label, expansion.domain))
        if expansion.note:
            self.notes.append(f"{part.label}: {expansion.note}")
        return expansion

    def single(self, encoder: Encoder) -> Expr:
        """The one column of an input, an offset or the response."""
        parts = [
            weight * factors[0] if factors else leaf(weight)
            for factors, weight in _multiply([self.expand(encoder)], np.ones(1))
            if weight
        ]
        return sum(parts[1:], parts[0]) if parts else leaf(0)

    def _name(self, x: Expr) -> Expr:
        if x not in self.named:
            name = next(f"u{i}" for i in count(1) if f"u{i}" not in self.taken)
            self.taken.add(name)
            self.named[x] = Expr("named", (x,), name)
        return self.named[x]

    def _marked(self, encoder: Encoder) -> Expansion:
        """A part with a last column that marks the rows where a variable is missing."""
        before = len(self.domains)
        bare = self.expand(evolve(encoder, names=encoder.names[:-1], indicator=False))
        leaves = [self.leaves[name] for name in encoder.part.variables]
        missing = reduce(or_, [apply("missing", x) for x in leaves])
        present = reduce(and_, [apply("present", x) for x in leaves])
        checks = [(encoder.part.label, present), *self.domains[before:]]
        self.domains[before:] = [(label, missing | check) for label, check in checks]
        means = encoder.means if bare.matrix is None else ()
        fills = means or [0.0] * len(bare.terms)
        terms = [where(missing, fill, t) for fill, t in zip(fills, bare.terms, strict=True)]
        return Expansion([*terms, missing], with_indicator(bare.matrix, means), bare.loss)


def _ask(encoder: Encoder, inputs: Sequence[Expr]) -> Expansion | None:
    """Call the basis, and hold it to its contract."""
    part, width = encoder.part, len(encoder.names)
    assert part.basis is not None
    with blaming(part.basis, f"to write out {part.label}"):
        given = part.basis.expressions(inputs[0] if len(inputs) == 1 else (*inputs,), encoder.state)
        if given is None:
            return None
        made = given if isinstance(given, Expansion) else Expansion(list(given))
        terms, domain = [leaf(term) for term in made.terms], made.domain
        if part.basis.takes == "labels" and inputs[0].op != "label":
            terms = [_with_values(term, inputs[0]) for term in terms]
            domain = None if domain is None else _with_values(domain, inputs[0])
        matrix = None if made.matrix is None else np.asarray(made.matrix, dtype=float)
    if (len(terms) != width) if matrix is None else (matrix.shape != (1 + len(terms), width)):
        raise broken(part.basis, f"did not write out the {width} columns of {part.label}")
    if matrix is not None and not np.isfinite(matrix).all():
        raise TermwiseError(f"The coefficients of {part.label} overflow. Rescale its variable.")
    return evolve(made, terms=terms, domain=domain, matrix=matrix)


def _with_values(expr: Expr, x: Expr) -> Expr:
    """Levels are text. Where they came from numbers or dates, compare with those instead."""
    if expr is x:
        return expr
    if expr.op == "text" and x.op == "date":
        return leaf(float(np.datetime64(str(expr.value), "us").astype(np.int64) / 86_400e6))
    if expr.op == "text":
        return leaf(float(str(expr.value)))
    return evolve(expr, args=tuple(_with_values(arg, x) for arg in expr.args))
