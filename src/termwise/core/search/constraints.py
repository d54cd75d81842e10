"""Which models are legal: alternatives, hierarchy, kept terms and size."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial

import numpy as np

from termwise.contracts import Bools, Ints, Subset, Term
from termwise.contracts.solver import Ragged, Steps
from termwise.errors import TermwiseError, listing


class Constraints:
    """A need is a set of terms of which a model must have one, as a margin or to keep it."""

    def __init__(self, terms: Sequence[Term], keep: Sequence[Subset], max_size: int | None) -> None:
        self.terms, self.keep = terms, tuple(keep)
        self._widths = [len(term.columns) for term in terms]
        self.widths = np.array(self._widths, dtype=np.intp)
        self.groups = np.array([term.group for term in terms], dtype=np.intp)
        widest = np.zeros(self.groups.max(initial=-1) + 1, dtype=np.intp)
        np.maximum.at(widest, self.groups, self.widths)
        self.full_size = int(widest.sum())
        self.max_size = self.full_size if max_size is None else min(int(max_size), self.full_size)
        self.has_alternatives = np.bincount(self.groups)[self.groups] > 1
        self.uneven = bool((self.widths > 1).any())

        # Two lists of pairs: (term, need that it has) and (need, term that meets it).
        number = {need: j for j, need in enumerate(dict.fromkeys(self.keep))}
        self._kept = np.arange(len(number))
        pairs = [
            (t, number.setdefault(need, len(number)))
            for t, term in enumerate(terms)
            for need in term.needs
        ]
        self._needer, self._needed = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
        self._cover, bounds = Ragged.of(list(number))
        self._covered = np.repeat(np.arange(len(number)), np.diff(bounds))
        self._n_needs = len(number)

    def size(self, subset: Iterable[int]) -> int:
        return sum(map(self._widths.__getitem__, subset))

    def legal(self, subset: Subset) -> bool:
        return self.coherent(subset) and self.size(subset) <= self.max_size

    def coherent(self, subset: Subset) -> bool:
        """Legal, but perhaps for its size."""
        if list(subset) != sorted(subset) or not all(0 <= t < len(self.terms) for t in subset):
            return False
        distinct = len({self.terms[t].group for t in subset}) == len(subset)
        return distinct and not self._unmet(set(subset))

    def _unmet(self, chosen: set[int], also: Sequence[Subset] = ()) -> list[Subset]:
        needs = [*self.keep, *also, *(need for t in chosen for need in self.terms[t].needs)]
        return [need for need in needs if chosen.isdisjoint(need)]

    def complete(self, including: Iterable[int], also: Sequence[Subset] = ()) -> Subset | None:
        """These terms with the narrowest that they need; None if those would clash."""
        chosen = set(including)
        while unmet := self._unmet(chosen, also):
            taken = {self.terms[t].group for t in chosen}
            free = [t for t in min(unmet, key=len) if self.terms[t].group not in taken]
            if not free:
                return None
            chosen.add(min(free, key=lambda t: (-sum(t in n for n in unmet), self.widths[t], t)))
        subset = tuple(sorted(chosen))
        return subset if len({self.terms[t].group for t in subset}) == len(subset) else None

    def smallest(self, including: Iterable[int] = ()) -> Subset:
        including = tuple(including)
        subset = self.complete(including)
        if subset is None:
            names = [self.terms[t].name for t in (*including, *(need[0] for need in self.keep))]
            raise TermwiseError(
                f"No model can hold all of {listing(names)}: some are alternatives to one "
                "another, or need margins that are."
            )
        return subset

    def largest(self) -> Subset:
        chosen = {self.terms[t].group: t for t in self.smallest()}
        members = defaultdict(list)
        for t, term in enumerate(self.terms):
            members[term.group].append(t)
        for group, alternatives in members.items():
            for t in sorted(alternatives, key=lambda t: -self.widths[t]):
                free = group not in chosen and not self.terms[t].needs
                if free or not self._unmet({*(chosen | {group: t}).values()}):
                    chosen[group] = t
                    break
        return tuple(sorted(chosen.values()))

    def steps(self, subset: Subset, add: bool, drop: bool, swap: bool, margins: bool) -> Steps:
        held = np.array(subset, dtype=np.intp)
        inside = np.zeros(len(self.terms), dtype=bool)
        inside[held] = True
        taken = np.zeros(self.groups.max(initial=-1) + 1, dtype=bool)
        taken[self.groups[held]] = True
        free = ~taken[self.groups]
        room = self.max_size - self.widths[held].sum()
        adds, drops, bundles = [held[:0]], [held[:0]], {}

        if add:
            ready = self._ready(inside)
            meeting = cache(partial(self._meeting, subset))
            fitting = free & (self.widths <= room)
            for t in np.flatnonzero(fitting & ~ready).tolist() if margins else ():
                bundle = self._bundle(subset, t, meeting)
                if bundle and self.size(bundle) <= room:
                    bundles[t], ready[t] = bundle, True
            adds.append(np.flatnonzero(fitting & ready))
            drops.append(np.full(len(adds[-1]), -1))
        if drop:
            drops.append(held[~self._needed_by(inside)[held]])
            adds.append(np.full(len(drops[-1]), -1))
        for old in held if swap else held[self.has_alternatives[held]]:
            growth = self.widths - self.widths[old]
            alternatives = (self.groups == self.groups[old]) & ~inside
            if not swap:
                alternatives &= (add & (growth >= 0)) | (drop & (growth <= 0))
            wanted = (alternatives | (free & swap)) & (growth <= max(room, 0))
            adds.append(np.flatnonzero(wanted & self._replaces(inside, old)))
            drops.append(np.full(len(adds[-1]), old))
        new, gone = np.concatenate(adds), np.concatenate(drops)
        order = np.argsort(new, kind="stable")
        return Steps(new[order], gone[order], bundles)

    def _meeting(self, subset: Subset, need: Subset) -> set[int] | None:
        """What the model must gain to meet one need; None if it cannot."""
        whole = self.complete(subset, also=[need])
        return None if whole is None else set(whole).difference(subset)

    def _bundle(
        self, subset: Subset, term: int, meeting: Callable[[Subset], set[int] | None]
    ) -> Subset | None:
        """A term with the margins that it lacks. A need that products share is met once."""
        bundle = {term}
        for gained in map(meeting, self.terms[term].needs):
            if gained is None:
                return None
            bundle |= gained
        if len({self.terms[t].group for t in bundle}) < len(bundle):  # one term must meet two needs
            bundle = set(self.complete((*subset, term)) or ()).difference(subset)
        return tuple(sorted(bundle))

    def _counts(self, inside: Bools) -> Ints:
        """How many of the model's terms meet each need."""
        return np.bincount(self._covered[inside[self._cover]], minlength=self._n_needs)

    def _required(self, inside: Bools) -> Bools:
        required = np.zeros(self._n_needs, dtype=bool)
        required[self._kept] = required[self._needed[inside[self._needer]]] = True
        return required

    def _ready(self, inside: Bools) -> Bools:
        """The terms whose needs the model meets."""
        ready = np.ones(len(self.terms), dtype=bool)
        if self._n_needs:
            ready[self._needer[self._counts(inside)[self._needed] == 0]] = False
        return ready

    def _needed_by(self, inside: Bools) -> Bools:
        """The terms that alone meet some need of the model."""
        needed = np.zeros(len(self.terms), dtype=bool)
        if self._n_needs:
            alone = self._required(inside) & (self._counts(inside) == 1)
            needed[self._cover[alone[self._covered]]] = True
        return needed

    def _replaces(self, inside: Bools, old: int) -> Bools | bool:
        """The terms that could stand in for `old`, as far as needs go."""
        if not self._n_needs:
            return True
        rest = inside.copy()
        rest[old] = False
        lost = self._required(rest) & (self._counts(rest) == 0)
        mended = np.bincount(self._cover[lost[self._covered]], minlength=len(self.terms))
        return np.asarray(self._ready(rest) & (mended == lost.sum()))
