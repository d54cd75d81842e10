"""How often each variable, shape and model wins when the rows are resampled."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple, TypeVar

from termwise.contracts import Ints
from termwise.core.design.blocks import variables_of
from termwise.errors import check_whole
from termwise.fitting.fit import fit_entry
from termwise.output.summary import left_out_notes
from termwise.studies.nested_cv import winner
from termwise.studies.parallel import Workers
from termwise.studies.procedure import Procedure, naming
from termwise.studies.resampling import Resampler, resampled
from termwise.studies.results import Stability

T = TypeVar("T")

MOST_REPEATS = 1_000_000


class _Winner(NamedTuple):
    formula: str
    terms: list[str]
    variables: list[str]
    size: int
    separated: bool


def stability_of(
    procedure: Procedure, repeats: int, share: float | None, workers: Workers
) -> Stability:
    check_whole("repeats", repeats, 1, MOST_REPEATS)
    request, design = procedure.learn()
    resampler = Resampler.of(request, design, share)
    one = partial(_winner, procedure, design.sample.rows, resampler)
    winners = list(workers.map(one, range(repeats), "resamples"))

    def shares(won: Iterable[T], offered: Iterable[T] = ()) -> dict[T, float]:
        counts = Counter(dict.fromkeys(offered, 0))
        counts.update(won)
        return {key: count / repeats for key, count in counts.most_common()}

    notes = left_out_notes(design.sample.left_out)
    if count := sum(w.separated for w in winners):
        notes.append(f"In {count} of {repeats} resamples the winner separates the classes.")
    return Stability(
        repeats=repeats,
        share=share,
        variables=shares((v for w in winners for v in w.variables), variables_of(design.blocks)),
        terms=shares((t for w in winners for t in w.terms), (t.name for t in design.terms)),
        models=shares(w.formula for w in winners),
        sizes=dict(sorted(shares(w.size for w in winners).items())),
        notes=tuple(notes),
    )


def _winner(procedure: Procedure, rows: Ints, resampler: Resampler, repeat: int) -> _Winner:
    counts = resampler.counts(repeat)
    with naming(f"resample {repeat}", rows[counts > 0]):
        found = winner(resampled(procedure, rows, counts))
        best = fit_entry(found, found.best)
    size = best.df - best.intercept
    return _Winner(best.formula, best.terms, variables_of(best.blocks), size, bool(best.separated))
