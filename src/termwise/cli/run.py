"""What each command does."""

import inspect
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from math import prod
from pathlib import Path
from typing import Any

import termwise as tw
from termwise.cli import records
from termwise.cli.options import Keeping, Modelling, Reading, Searching, Showing
from termwise.cli.writing import as_csv, as_json, check_outputs
from termwise.core.design.table import Table
from termwise.core.plugins import registry
from termwise.errors import TermwiseError
from termwise.inference.sandwich import Errors
from termwise.output.export import export
from termwise.output.files import write_whole
from termwise.output.grid import Grid, Page
from termwise.output.summary import entry_row
from termwise.tables.files.columns import FileColumns
from termwise.tables.files.opening import open_sheet


@dataclass(frozen=True)
class Request:
    file: str
    formula: str
    reading: Reading
    modelling: Modelling
    searching: Searching | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)

    @property
    def keywords(self) -> dict[str, Any]:
        searching = self.searching.keywords() if self.searching else {}
        return {**asdict(self.modelling), **searching, **self.extra}

    @contextmanager
    def opened(self) -> Iterator[tuple[FileColumns, Table]]:
        weights, groups, order = map(self.keywords.get, ("weights", "groups", "order"))
        reserved = [name for name in (weights, groups, order) if name]
        with open_sheet(self.file, self.reading) as sheet:
            columns = FileColumns(sheet, self.reading)
            yield columns, columns.table_for(self.formula, reserved, [groups] if groups else [])


def select(
    request: Request, showing: Showing, keeping: Keeping, report: Path | None, errors: Errors
) -> None:
    _check(request, showing, save=keeping.save, report=report)
    keywords = request.keywords
    if errors != "auto" and keywords["holdout"] is None:
        raise TermwiseError("--errors needs --holdout, for rows that the search never saw.")
    with request.opened() as (columns, table):
        chosen = tw.select(request.formula, table, **keywords)
        if request.searching and request.searching.per_size is None and _is_small(chosen):
            keywords["per_size"] = True
            fuller = tw.select(request.formula, table, **keywords)
            same = fuller.optimal and fuller.best.terms == chosen.best.terms
            chosen = fuller if same else chosen
    record, after = records.selection_record(chosen), []
    if len(chosen.found.ranked) > 1:
        rows = [entry_row(chosen.found, entry) for entry in chosen.found.ranked]
        after += Page("The best of any size:", Grid(rows)).pieces
    if chosen.nested:
        record["nested"] = chosen.nested.table().rows
        after += chosen.nested.summary().pieces
    if chosen.held_out is not None:
        inference = chosen.infer(errors=errors)
        record["holdout"] = records.inference_record(inference)
        after += inference.summary().pieces
    page = Page(*chosen.summary().pieces, record["equation"], *after)
    _finish(chosen.best, page, record, showing, keeping, columns)
    _draw(chosen, showing)
    if chosen.found.interrupted:
        raise KeyboardInterrupt
    if report:
        chosen.report(report)


def _is_small(chosen: tw.Selection) -> bool:
    """Whether a second search, for the best of every size, is sure to be quick and to tell more."""
    found = chosen.found
    options, terms = found.request.options, found.design.terms
    if options.one_se or options.time_limit or chosen.nested or not chosen.optimal:
        return False
    models = prod(1 + shapes for shapes in Counter(term.group for term in terms).values())
    slow = found.solver.holdout or not found.solver.updates  # each model takes a fit of its own
    return found.design.sample.n <= 20_000 and models <= (2**8 if slow else 2**20)


def fit(request: Request, showing: Showing, keeping: Keeping) -> None:
    _check(request, showing, save=keeping.save)
    with request.opened() as (columns, table):
        model = tw.fit(request.formula, table, **request.keywords)
    record = records.model_record(model)
    record["coef_table"] = model.coef_table().rows
    page = Page(*model.summary().pieces, record["equation"])
    _finish(model, page, record, showing, keeping, columns)
    _draw(model, showing)


def assess(request: Request, showing: Showing) -> None:
    _check(request, showing)
    with request.opened() as (_, table):
        assessment = tw.assess(request.formula, table, **request.keywords)
    print(as_json(records.assessment_record(assessment)) if showing.json else assessment)
    _draw(assessment, showing)


def predict(
    saved: Path,
    file: str,
    reading: Reading,
    asked: Mapping[str, Any],
    contributions: bool,
    output: Path | None,
    json: bool,
) -> None:
    check_outputs([str(saved.absolute()), file], output=output)
    model = tw.load(saved)
    with open_sheet(file, reading) as sheet:
        columns = FileColumns(sheet, reading)
        table = columns.table_to_predict(model.fitted.encoders)
        predicted = model.predict(table, **asked)
        values = predicted if asked["interval"] else [predicted]
        added = dict(zip(("prediction", "lower", "upper"), values, strict=False))
        if contributions:
            added |= {f"share of {k}": v for k, v in model.contributions(table).items()}
        text = as_json(added) + "\n" if json else as_csv(columns, added)
    if output:
        write_whole(output, text.encode())
    else:
        print(text, end="")


def plugins(json: bool) -> None:
    installed = registry.installed()
    rows = [
        {
            "kind": plugin.kind,
            "name": plugin.name,
            "package": plugin.package,
            "summary": (inspect.getdoc(plugin.source) or "").partition("\n")[0],
            "options": []
            if plugin.kind == "solver"
            else list(inspect.signature(plugin.cls).parameters),
        }
        for plugin in installed.plugins()
    ]
    off = list(installed.disabled)
    if json:
        print(as_json({"plugins": rows, "faults": installed.faults, "disabled": off}))
        return
    table = Grid([{key: row[key] for key in row if key != "options"} for row in rows])
    notes = [*installed.faults, *(f"Switched off by TERMWISE_DISABLE: {name}." for name in off)]
    print(Page(table, "\n".join(notes)))


def _check(request: Request, showing: Showing, **outputs: Path | None) -> None:
    check_outputs([request.file], plot=showing.plot, **outputs)
    if showing.plot:
        from termwise.output.plots import picture_format

        picture_format(showing.plot)
    elif showing.plot_kind:
        raise TermwiseError("--plot-kind needs --plot, with the file to draw in.")


def _finish(
    model: tw.Model,
    page: Page,
    record: records.Record,
    showing: Showing,
    keeping: Keeping,
    columns: FileColumns,
) -> None:
    if keeping.save:
        model.save(keeping.save)
    if keeping.export:
        header = columns.sheet.names if keeping.export == "spreadsheet" else None
        record["export"] = export(
            model.fitted, keeping.export, columns=header, read_as=columns.read_as
        )
    if showing.json:
        print(as_json(record))
    else:
        print(record["export"] if keeping.export else page)


def _draw(result: Any, showing: Showing) -> None:
    if showing.plot:
        from termwise.output.plots import save_picture

        kind = [showing.plot_kind] if showing.plot_kind else []
        save_picture(showing.plot, lambda figure: result.plot(*kind, ax=figure))
