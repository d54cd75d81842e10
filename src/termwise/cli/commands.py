"""The commands and their help. The work is in `run`, which `--help` never imports."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Group, Parameter

from termwise import __version__
from termwise.cli.options import Keeping, Modelling, Reading, Searching, Showing

app = App(
    name="termwise",
    help="""Find the simplest regression formula that predicts well.

    For example:

      termwise select example:mtcars "mpg ~ poly(hp, range(1, 6)) + wt + qsec"
      termwise select sales.csv "sales ~ ." --curves --save model.json
      termwise assess sales.csv "sales ~ ." --curves
      termwise predict model.json new.csv
    """,
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=lambda value: value or None),
    group_arguments=Group("Arguments", sort_key=0),
    group_parameters=Group("Options", sort_key=0.5),
    print_error=False,
    exit_on_error=False,
    suppress_keyboard_interrupt=False,
    result_action="return_none",
)

File = Annotated[
    str,
    Parameter(
        help="A CSV, TSV, Excel or Parquet file; - for standard input; or example:NAME, with "
        "birthwt, co2, cosine, hitters, mtcars, wage or warpbreaks.",
    ),
]
Formula = Annotated[
    str, Parameter(help='Such as "y ~ x + ns(z, 4)". A dot stands for all the other columns.')
]
Errors = Literal["auto", "classical", "robust", "clustered", "hac"]
MODELLING, SEARCHING, SHOWING = Modelling(), Searching(), Showing()
KEEPING, READING = Keeping(), Reading()


@app.command(sort_key=1)
def select(
    file: File,
    formula: Formula,
    /,
    *,
    n_best: int = 1,
    holdout: float | None = None,
    errors: Errors = "auto",
    report: Path | None = None,
    modelling: Modelling = MODELLING,
    searching: Searching = SEARCHING,
    showing: Showing = SHOWING,
    keeping: Keeping = KEEPING,
    reading: Reading = READING,
) -> None:
    """Choose the best model among a formula's terms.

    For example:

      termwise select example:mtcars "mpg ~ ." --search exhaustive --n-best 5
      termwise select example:hitters "Salary ~ ." --criterion "cv(folds=5)" --json
      termwise select example:birthwt "low ~ ." --family binomial --report a.html

    Args:
        n_best: How many of the best models to list.
        holdout: A share of the rows, such as 0.3, to keep from the search for valid tests.
        errors: The standard errors of those tests. auto is clustered with --groups.
        report: Write an HTML page that explains the choice, with its honest error.
    """
    from termwise.cli import run

    extra = {"n_best": n_best, "holdout": holdout}
    request = run.Request(file, formula, reading, modelling, searching, extra)
    run.select(request, showing, keeping, report, errors)


@app.command(sort_key=2)
def fit(
    file: File,
    formula: Formula,
    /,
    *,
    errors: Errors = "auto",
    modelling: Modelling = MODELLING,
    showing: Showing = SHOWING,
    keeping: Keeping = KEEPING,
    reading: Reading = READING,
) -> None:
    """Fit one model, with no search.

    For example:

      termwise fit example:mtcars "mpg ~ poly(hp, 2) + wt" --save cars.json
      termwise fit example:warpbreaks "breaks ~ wool * tension" --family poisson
      termwise fit example:wage "wage ~ ns(age, 4)" --export sql

    Args:
        errors: The standard errors. auto allows for --groups, --order and overdispersion.
    """
    from termwise.cli import run

    run.fit(
        run.Request(file, formula, reading, modelling, None, {"errors": errors}), showing, keeping
    )


@app.command(sort_key=3)
def assess(
    file: File,
    formula: Formula,
    /,
    *,
    folds: int | str = 10,
    modelling: Modelling = MODELLING,
    searching: Searching = SEARCHING,
    showing: Showing = SHOWING,
    reading: Reading = READING,
) -> None:
    """Measure the error on new rows, by repeating the whole search in each fold.

    For example:

      termwise assess example:hitters "Salary ~ ." --search forward
      termwise assess visits.csv "cost ~ ." --groups clinic --plot errors.png

    Args:
        folds: How many parts to split the rows into, or a call such as "cv(5, repeats=3)".
    """
    from termwise.cli import run

    run.assess(run.Request(file, formula, reading, modelling, searching, {"folds": folds}), showing)


@app.command(sort_key=4)
def predict(
    model: Path,
    file: File,
    /,
    *,
    interval: Literal["confidence", "prediction"] | None = None,
    level: float = 0.95,
    weights: float | str | None = None,
    scale: Literal["response", "link"] = "response",
    contributions: bool = False,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    json: bool = False,
    reading: Reading = READING,
) -> None:
    """Print a file's rows as CSV, each with a saved model's prediction.

    For example:

      termwise predict cars.json new.csv -o predicted.csv
      cat new.csv | termwise predict cars.json - --interval prediction --json

    Args:
        model: A file that --save wrote.
        interval: Add the limits for the mean, or for a new value. For models from fit.
        level: The share that the interval should cover.
        weights: A column or a number, for a weighted model's prediction interval.
        scale: link gives the linear predictor, such as the log odds.
        contributions: Add each term's share of the linear predictor.
        output: Write to this file.
        json: Give the new columns alone, as JSON.
    """
    from termwise.cli import run

    asked = {"interval": interval, "level": level, "weights": weights, "scale": scale}
    run.predict(model, file, reading, asked, contributions, output, json)


@app.command(sort_key=5)
def plugins(*, json: bool = False) -> None:
    """List the installed bases, criteria, searches and families, and where each came from.

    Args:
        json: Print JSON.
    """
    from termwise.cli import run

    run.plugins(json)
