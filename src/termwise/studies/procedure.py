"""All that `select` does, in a form that can be repeated on any of the rows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from termwise.choosing import Found
from termwise.contracts import Criterion, Ints
from termwise.design.design import Design
from termwise.design.sample import Sample
from termwise.errors import TermwiseError
from termwise.job import Job
from termwise.studies.parallel import Workers


@frozen(eq=False)
class Procedure:
    job: Job
    """On the caller's whole table."""
    nested: Criterion | None = None
    """The folds by which the size is chosen, if it is."""
    groups_name: str | None = None
    rows: Ints | None = None
    """The rows of the table that may be used, if not all."""
    left_out: Mapping[str, int] = field(factory=dict)

    def on(self, rows: Ints) -> "Procedure":
        """On these rows of the caller's table, as one of many runs."""
        return evolve(self.with_options(n_jobs=1, progress=False), rows=rows)

    def within(self, sample: Sample, positions: Ints) -> "Procedure":
        """On some of a sample's rows, which may be pieces of the caller's."""
        return self.counting(sample, positions).on(self.rows_of(sample, positions))

    def counting(self, sample: Sample, positions: Ints) -> "Procedure":
        """With the frequencies that these pieces of the caller's rows add up to."""
        data = self.job.data
        if data.frequencies is None:
            return self
        totals = np.bincount(sample.rows[positions], sample.counts[positions], len(data.table))
        return evolve(self, job=evolve(self.job, data=data.with_frequencies(totals.astype(float))))

    def rows_of(self, sample: Sample, positions: Ints) -> Ints:
        rows = sample.rows[positions]
        return rows if self.job.data.weighting != "frequency" else np.unique(rows)

    def with_options(self, **changes: Any) -> "Procedure":
        return evolve(self, job=with_options(self.job, **changes))

    def workers(self, client: Any = None) -> Workers:
        return Workers(self.job.options.n_jobs, self.job.options.progress, client)

    def learn(self) -> tuple[Job, Design]:
        """The job on the rows in use, and the terms as learned from those alone."""
        if self.rows is None:
            return self.job, self.job.design()
        job = self.job.take(self.rows)
        design = job.design()
        # Rows keep their numbers, so fold labels given for the whole table follow them.
        design.sample = evolve(
            design.sample,
            rows=self.rows[design.sample.rows],
            n_given=len(self.job.data.table),
            left_out=self.left_out,
        )
        return job, design


def with_options(job: Job, **changes: Any) -> Job:
    return evolve(job, options=evolve(job.options, **changes))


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
