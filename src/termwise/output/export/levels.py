"""Levels are text, but a category of numbers or booleans is not text where it is stored."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress

from termwise.contracts.expr import Expr
from termwise.core.design.table import level_name
from termwise.output.equation.tree import Equation


def levels_of(tree: Equation) -> dict[Expr, set[float | str | None]]:
    """For each input that is read as categories, the values that it may have."""
    levels: dict[Expr, set[float | str | None]] = defaultdict(set)
    for _, domain in tree.domains:
        for test in _memberships(domain):
            levels[test.args[0]].update(level.value for level in test.args[1:])
    return dict(levels)


def _memberships(expr: Expr) -> Iterator[Expr]:
    if expr.op == "among":
        yield expr
    for arg in expr.args if expr.op in ("and", "or") else ():
        yield from _memberships(arg)


class Spellings:
    """Other text that stands for the same level, such as 4.0 for 4, and true for 1."""

    def __init__(self, tree: Equation, truth: Mapping[str, str], whole: str = "{}") -> None:
        """`truth` and `whole` say how the language writes booleans and whole floats."""
        self.truth, self.whole = truth, whole
        self.numeric = {
            leaf
            for leaf, levels in levels_of(tree).items()
            if leaf.op == "label" and all(_is_number(str(level)) for level in levels)
        }

    def widened(self, expr: Expr) -> Expr:
        """A comparison with levels, as one with all their spellings."""
        if expr.op not in ("=", "among") or expr.args[0] not in self.numeric:
            return expr
        levels = [str(level.value) for level in expr.args[1:]]
        floats = [self.whole.format(level) for level in levels if level.lstrip("-").isdigit()]
        truths = [self.truth[level] for level in levels if level in self.truth]
        return expr.args[0].among(dict.fromkeys([*levels, *floats, *truths]))


def _is_number(level: str) -> bool:
    with suppress(ValueError):
        return level_name(float(level)) == level
    return False
