"""What a search found."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from os import PathLike
from typing import Any, Literal, TypeVar

from termwise.contracts import Subset
from termwise.core.plugins.registry import describe
from termwise.core.search.leaderboard import Entry
from termwise.core.search.run import Found
from termwise.errors import TermwiseError, listing, passing_refusals
from termwise.fitting.fit import fit_entry_with_rows
from termwise.inference.sandwich import Errors
from termwise.model import Model
from termwise.output.grid import Grid, Page
from termwise.output.summary import selection_summary, size_table
from termwise.studies.assess import assess_procedure
from termwise.studies.folds import folding
from termwise.studies.fresh_rows import HeldRows
from termwise.studies.infer import fresh_data, infer
from termwise.studies.near_ties import near_ties
from termwise.studies.procedure import Procedure
from termwise.studies.resampling import SHARE
from termwise.studies.results import Assessment, Inference, NearTies, SizeCurve, Stability, Why
from termwise.studies.stability import stability_of
from termwise.studies.why import reasons, why

T = TypeVar("T")


class Selection:
    """The best models. Each is fitted when it is first asked for."""

    def __init__(
        self,
        found: Found,
        procedure: Procedure | None = None,
        nested: SizeCurve | None = None,
        held_out: HeldRows | None = None,
    ) -> None:
        self.found = found
        self.nested = nested
        """With `nested=`, the held-out loss of each size."""
        self._held = held_out
        self.held_out = None if held_out is None else held_out.rows
        """With `holdout=`, the positions of the rows that were set aside."""
        self._procedure = procedure or Procedure(found.request)
        self._models: dict[Subset, Model] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Selection, (self.found, self._procedure, self.nested, self._held)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _model(self, entry: Entry) -> Model:
        if entry.subset not in self._models:
            self._models[entry.subset] = Model(*fit_entry_with_rows(self.found, entry))
        return self._models[entry.subset]

    @property
    def best(self) -> Model:
        return self._model(self.found.best)

    @property
    def ranked(self) -> list[Model]:
        """The `n_best` models, best first."""
        return [self._model(entry) for entry in self.found.ranked]

    @cached_property
    def by_size(self) -> Mapping[int, Model]:
        """The best of each size that was seen. Only `per_size=True` searches every size."""
        return _BySize(self)

    def ranked_at(self, size: int) -> list[Model]:
        """With `per_size=True`, the `n_best` models of one size."""
        return [self._model(entry) for entry in self.found.by_size.get(size, ())]

    @property
    def path(self) -> list[Model]:
        """The models that a stepwise search went through, from its start."""
        return [self._model(entry) for entry in self.found.path]

    def moves(self) -> Grid:
        """What each step of the path added and dropped."""
        terms = self.found.terms
        return Grid(
            [
                {
                    "add": " + ".join(t for t in terms(after) if t not in terms(before)),
                    "drop": " + ".join(t for t in terms(before) if t not in terms(after)),
                    "df": after.df,
                    "deviance": after.deviance,
                    "score": after.score,
                }
                for before, after in pairwise(self.found.path)
            ]
        )

    @property
    def optimal(self) -> bool:
        """Whether it is proved that no other candidate scores lower.

        With `one_se` or `nested`, which choose the size, the proof is among models of each size.
        """
        return self.found.gap == 0

    @property
    def gap(self) -> float | None:
        """How much lower a score could be, in the criterion's units; None if there is no bound."""
        return self.found.gap

    @property
    def criterion(self) -> str:
        """The criterion that was used: what `auto` chose, if it was asked."""
        return describe(self.found.criterion)

    @property
    def search(self) -> str:
        return describe(self.found.request.search)

    @property
    def notes(self) -> tuple[str, ...]:
        return self.found.request.notes + self.found.notes

    def table(self) -> Grid:
        return size_table(self.found)

    def summary(self) -> Page:
        return selection_summary(self.found, self.best.fitted)

    def why(self, name: str) -> Why:
        """What it would cost to force a column or term out if it was chosen, or in if not."""
        return why(self.found, name)

    def near_ties(self, count: int = 10, by: Literal["auto", "aic", "bic"] = "auto") -> NearTies:
        """The best few models with their weights, and their averaged predictions.

        The weights come from the search's criterion if it is of AIC's or BIC's kind, else from AIC.
        """
        return near_ties(self.found, count, by)

    def assess(self, folds: Any = 10, *, client: Any = None) -> Assessment:
        """As `termwise.assess`, for this search."""
        workers = self._procedure.workers(client)
        return assess_procedure(self._procedure, self.found, folding(folds), workers)

    def stability(
        self, repeats: int = 100, *, share: float | None = SHARE, client: Any = None
    ) -> Stability:
        """As `termwise.stability`, for this search."""
        return stability_of(self._procedure, repeats, share, self._procedure.workers(client))

    def infer(
        self,
        fresh_rows: Any = None,
        *,
        errors: Errors = "auto",
        level: float = 0.95,
        groups: Any = None,
        weights: Any = None,
    ) -> Inference:
        """Tests and intervals from fitting the chosen terms to rows that the search never saw.

        Without `fresh_rows` it uses those that `holdout=` set aside. `errors` is as for `fit`.
        """
        if fresh_rows is not None:
            data = fresh_data(self.found, fresh_rows, weights, groups)
        elif self._held is None:
            raise TermwiseError(
                "infer needs rows that the search never saw. Give some, or set some aside with "
                "select(..., holdout=0.3)."
            )
        elif groups is not None or weights is not None:
            raise TermwiseError("For the holdout's rows, give groups= and weights= to select.")
        else:
            data = self._held.data
        return infer(self.found, data, errors, level)

    def plot(self, kind: str = "scores", ax: Any = None, *, test: Any = None) -> Any:
        """Draw "scores", "terms", "fits", "errors", "gains", "path" or "nested"; return the axes.

        "errors" also shows each model's error on the `test` rows, if they are given.
        """
        from termwise.output.plots import plot_selection

        return plot_selection(self.found, kind, ax, test=test, nested=self.nested)

    def report(
        self,
        path: str | PathLike[str],
        *,
        assessment: Assessment | None = None,
        stability: Stability | None = None,
    ) -> None:
        """Write one self-contained HTML page. Without an `assessment`, it runs `assess` itself."""
        from termwise.output.report import write_report

        write_report(
            path,
            self.found,
            whys=reasons(self.found),
            near_ties=_or_why_not(self.near_ties),
            assessment=assessment or _or_why_not(self.assess),
            stability=stability,
            asked=self._procedure.request,
            others={
                "nested": self._procedure.nested,
                "holdout": None if self.held_out is None else f"{len(self.held_out)} rows",
                "groups": self.found.request.groups_name,
            },
        )


def _or_why_not(study: Callable[[], T]) -> T | str:
    with passing_refusals() as refusals:
        return study()
    return str(refusals[0])


class _BySize(Mapping[int, Model]):
    def __init__(self, selection: Selection) -> None:
        self._selection, self._entries = selection, selection.found.by_size

    def __getitem__(self, size: int) -> Model:
        if size not in self._entries:
            raise KeyError(
                f"No model of size {size!r} was seen, only of {listing(self._entries, 20)}. "
                "per_size=True searches every size."
            )
        return self._selection._model(self._entries[size][0])

    def __iter__(self) -> Iterator[int]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return repr(dict(self))
