"""All that `select` does, in a form that can be repeated on any of the rows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from termwise.contracts import Criterion, Ints
from termwise.core.design.design import Design
from termwise.core.design.sample import Sample
from termwise.core.search.request import Request
from termwise.core.search.run import Found, choose
from termwise.errors import TermwiseError
from termwise.output.progress import search_progress
from termwise.studies.parallel import Workers


@frozen(eq=False)
class Procedure:
    request: Request
    """On the caller's whole table."""
    nested: Criterion | None = None
    """The folds by which the size is chosen, if it is."""
    progress: bool | None = False
    rows: Ints | None = None
    """The rows of the table that may be used, if not all."""
    left_out: Mapping[str, int] = field(factory=dict)

    def on(self, rows: Ints) -> "Procedure":
        """On these rows of the caller's table, as one of many runs."""
        return evolve(self.with_options(n_jobs=1), rows=rows, progress=False)

    def within(self, sample: Sample, positions: Ints) -> "Procedure":
        """On some of a sample's rows, which may be pieces of the caller's."""
        return self.counting(sample, positions).on(self.rows_of(sample, positions))

    def counting(self, sample: Sample, positions: Ints) -> "Procedure":
        """With the frequencies that these pieces of the caller's rows add up to."""
        data = self.request.data
        if data.frequencies is None:
            return self
        totals = np.bincount(sample.rows[positions], sample.counts[positions], len(data.table))
        return evolve(
            self, request=evolve(self.request, data=data.with_frequencies(totals.astype(float)))
        )

    def rows_of(self, sample: Sample, positions: Ints) -> Ints:
        rows = sample.rows[positions]
        return rows if self.request.data.weighting != "frequency" else np.unique(rows)

    def with_options(self, **changes: Any) -> "Procedure":
        return evolve(self, request=self.request.with_options(**changes))

    def workers(self, client: Any = None) -> Workers:
        return Workers(self.request.options.n_jobs or 1, self.progress, client)

    def choose(self) -> Found:
        """One search, with a progress bar if it is wanted."""
        return choose(*self.learn(), watch=partial(search_progress, self.progress))

    def learn(self) -> tuple[Request, Design]:
        """The request on the rows in use, and the terms as learned from those alone."""
        if self.rows is None:
            return self.request, self.request.design()
        request = self.request.take(self.rows)
        design = request.design()
        # Rows keep their numbers, so fold labels given for the whole table follow them.
        design.sample = evolve(
            design.sample,
            rows=self.rows[design.sample.rows],
            n_given=len(self.request.data.table),
            left_out=self.left_out,
        )
        return request, design


def finished(found: Found) -> Found:
    """One search among many, where Ctrl-C must stop them all."""
    if found.interrupted:
        raise KeyboardInterrupt
    return found


@contextmanager
def naming(piece: str, rows: Ints) -> Iterator[None]:
    """Say where a refusal arose, since the whole table may not deserve it."""
    try:
        yield
    except TermwiseError as error:
        raise type(error)(f"In {piece}, on {len(rows)} of the rows: {error}") from error


def repeated(found: Found, **changes: object) -> Request:
    """The same search for the lowest score, within the same limit of size."""
    options = found.request.options
    same = {"criterion": found.criterion, "max_size": found.max_size}
    every_size = {"per_size": options.per_size or options.one_se, "one_se": False}
    return found.request.with_options(**same, **every_size, **changes)
