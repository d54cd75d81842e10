"""A scored model, and the rule that orders models and breaks ties."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from termwise.contracts import Subset


class Entry(NamedTuple):
    subset: Subset
    score: float
    slack: float
    """A score that is higher by no more than this ties."""
    deviance: float
    df: int
    width: int

    @property
    def simplicity(self) -> tuple[int, int, Subset]:
        return self.df, self.width, self.subset


def ranking(entries: Iterable[Entry], count: int) -> list[Entry]:
    """Lowest score first. Ties go to the least df, then to the terms that were written first."""
    waiting = sorted(entries, key=lambda entry: entry.score)
    ranked: list[Entry] = []
    start = 0
    while start < len(waiting) and len(ranked) < count:
        stop, limit = start + 1, waiting[start].score + waiting[start].slack
        while stop < len(waiting) and waiting[stop].score <= limit:
            stop += 1
        ranked += sorted(waiting[start:stop], key=lambda entry: entry.simplicity)
        start = stop
    return ranked[:count]


class Leaderboard:
    """The best few of the entries that it is shown."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.entries: list[Entry] = []
        self.limit = math.inf
        """The highest score that could still place or tie."""

    def add(self, entries: Iterable[Entry]) -> None:
        merged = {entry.subset: entry for entry in (*entries, *self.entries)}
        self.entries = ranking(merged.values(), self.count)
        if len(self.entries) == self.count:
            self.limit = max(entry.score + entry.slack for entry in self.entries)
