"""A request to fit or to select, with its table read and its options checked."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

from attrs import evolve, frozen

from termwise.contracts import (
    Bools,
    Criterion,
    Family,
    Holdout,
    Ints,
    OutOfRange,
    Search,
    Solver,
    Subset,
    weights_of,
)
from termwise.core.design.censoring import check_censoring
from termwise.core.design.design import Design
from termwise.core.design.offers import with_offers
from termwise.core.design.response import Classes
from termwise.core.design.sample import Data, Sample, draw
from termwise.core.formula.terms import Formula
from termwise.core.options import Missing, Options
from termwise.core.plugins import defaults, registry
from termwise.errors import TermwiseError


@frozen(eq=False, slots=False, kw_only=True)
class Request:
    formula: Formula
    data: Data
    family: Family
    options: Options
    read: Callable[["Request", Any], Data]
    """Reads another table with the same columns, as this one was read."""
    weights_name: str | None = None
    """The column of weights, or "" if they came as an array."""
    groups_name: str | None = None
    order_name: str | None = None
    notes: tuple[str, ...] = ()
    classes: Classes | None = None
    """The response's labels. `data` holds 0 and 1 in their place."""
    array_width: int = 0
    """How many of the names x0, x1, ... the caller's table had."""

    @cached_property
    def criterion(self) -> Criterion:
        criterion = cast(Criterion, registry.resolve("criterion", self.options.criterion))
        if self.options.shrink is not False and registry.describe(criterion) == defaults.CRITERION:
            return cast(Criterion, registry.resolve("criterion", defaults.SHRINK))
        return criterion

    @cached_property
    def search(self) -> Search:
        return cast(Search, registry.resolve("search", self.options.search))

    @property
    def automatic(self) -> bool:
        return bool(self.options.curves or self.options.interactions)

    def with_options(self, **changes: Any) -> "Request":
        return evolve(self, options=replace(self.options, **changes))

    def take(self, rows: Ints | Bools) -> "Request":
        """The same request on some of the rows. Nothing has been learned from the others."""
        return evolve(self, data=self.data.take(rows))

    def of_terms(self, design: Design, subset: Subset) -> "Request":
        """The request to fit some of a design's terms, as `fit` would be given them."""
        blocks = [design.block(t) for t in subset]
        products = tuple(tuple((encoder.part,) for encoder in block.encoders) for block in blocks)
        plain = self.with_options(curves=False, interactions=False)
        return evolve(plain, formula=evolve(self.formula, products=products))

    def design(self) -> Design:
        sample, formula = self.draw(self.data), self.formula
        if self.automatic:
            table = sample.learning_table
            formula = with_offers(formula, table, self.options, self.family, self.order_name)
        return Design(formula, sample)

    def solver(self, design: Design, holdout: Holdout | None = None) -> Solver:
        named = self.family.solver or defaults.SOLVER
        make = registry.installed().find("solver", named).cls if isinstance(named, str) else named
        solver: Solver = make(design, self.family, holdout)
        if self.options.shrink is False:
            return solver
        penalty = None if self.options.shrink is True else self.options.shrink
        shrinking = registry.installed().find("solver", defaults.SHRINK).cls
        return cast(Solver, shrinking(solver.settled(), penalty, self.options.seed))

    def draw(self, data: Data, missing: Missing | None = None) -> Sample:
        """The usable rows, with a response that the family accepts."""
        check_censoring(self.family, self.formula.response, data.table)
        sample = draw(self.formula, data, missing or self.options.missing)
        response = f"The response {self.formula.response.label}"
        with registry.blaming(self.family, "in check()", refusing=response):
            try:
                self.family.check(sample.y, weights_of(sample))
            except OutOfRange as fault:
                first = fault.rows.argmax()
                where = f"Row {sample.rows[first]} (counting from 0) has {sample.y[first]:g}."
                raise TermwiseError(f"{fault} {where}") from None
        return sample

    def sample_of(self, other: Any, training: Sample) -> Sample:
        """The rows of another table that a model of these training rows can predict."""
        data = self.read(self, other)
        if not training.marks_missing:
            return self.draw(data, "drop")
        unmarked = [v for v in self.formula.predictors if not training.table.lacking([v]).any()]
        return self.draw(data.take(~data.table.lacking(unmarked)), "indicator")
