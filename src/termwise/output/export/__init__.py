"""The fitted equation in forms that work without termwise."""

from collections.abc import Mapping, Sequence

from termwise.core.plugins.registry import origin
from termwise.errors import TermwiseError, unknown
from termwise.fitted_model import Fitted
from termwise.output.equation.notation import check_digits
from termwise.output.equation.tree import build
from termwise.output.export.latex import latex
from termwise.output.export.python import python
from termwise.output.export.spreadsheet import spreadsheet
from termwise.output.export.sql import dialect, sql

TARGETS = ("latex", "python", "sql", "sqlite", "postgresql", "spreadsheet")


def export(
    fitted: Fitted,
    to: str,
    *,
    scale: str = "response",
    digits: int | None = None,
    columns: Sequence[str] | None = None,
    read_as: Mapping[str, str] | None = None,
) -> str:
    """What `predict` computes on this `scale`.

    `digits` rounds the coefficients in LaTeX. `columns` is the header row of a spreadsheet, and
    `read_as` has the model's name for any that it spells in another way.
    """
    if to not in TARGETS:
        raise unknown("export format", to, TARGETS)
    if scale not in ("response", "link"):
        raise unknown("value", scale, ("response", "link"), " for scale=")
    if digits is not None and to != "latex":
        raise TermwiseError("digits is for LaTeX. The other exports keep every digit.")
    if columns is not None and to != "spreadsheet":
        raise TermwiseError("columns is for a spreadsheet. The other exports find columns by name.")
    check_digits(digits)
    tree = build(fitted)
    for part in tree.opaque:
        raise TermwiseError(
            f"{part.label} cannot be exported: its basis, from {origin(part.basis)}, has no"
            " expressions() method. Save the model instead, or ask the basis's author to add one."
        )
    for label in tree.inexact:
        raise TermwiseError(
            f"{label} cannot be exported: written out, its terms cancel and lose their digits."
            " Lower its degree, or save the model instead."
        )
    mean = tree.link if scale == "link" else tree.mean
    if mean is None:
        raise TermwiseError(
            f"The family {fitted.family_name} ({origin(fitted.family)}) gives no expression for its"
            ' mean. Export the linear predictor with scale="link", or save the model instead.'
        )
    if to == "latex":
        return latex(tree, mean, digits)
    if to == "python":
        return python(tree, mean)
    if to == "spreadsheet":
        header = fitted.variables if columns is None else list(columns)
        return spreadsheet(tree, mean, header, read_as or {})
    return sql(tree, mean, dialect(to, tree, fitted.ranges))
