"""Training sets drawn from a known truth."""

import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from attrs import frozen

from termwise.contracts import Floats, Ints, Labels
from termwise.core.syntax import Name, names_in, parse_formula
from termwise.errors import TermwiseError, listing
from termwise.tables.frames import read

POINTS = 1000
"""At least so many values are drawn from a sampler, to judge the fits at."""
NOISE_DRAWS = 200
MOST_CELLS = 200_000_000


@frozen(slots=False)
class World:
    """The truth, the x at which it is seen, and the noise about it."""

    formula: str
    truth: Callable[[Any], Any]
    x: Any
    noise_sd: Any
    respond: Callable[[np.random.Generator, Floats], Any] | None
    seed: int

    def __attrs_post_init__(self) -> None:
        if not callable(self.truth):
            raise TermwiseError("truth= must be a function that gives the mean response at x.")
        if self.x is None:
            raise TermwiseError("With truth=, give x=: values, or a function of a NumPy generator.")
        if inspect.isfunction(self.x):
            try:
                inspect.signature(self.x).bind(None)
            except TypeError:
                raise TermwiseError(
                    "A sampler takes a NumPy generator alone, as in x=lambda rng: rng.random(100)."
                ) from None
        if (self.noise_sd is None) == (self.respond is None):
            raise TermwiseError(
                "With truth=, give either noise_sd=, or respond= to draw responses about the mean."
            )

    def rng(self, *key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))

    def look(self, rng: np.random.Generator) -> "Glimpse":
        """One draw of x, or the fixed x."""
        x = self.x(rng) if callable(self.x) else self.x
        x = np.asarray(x) if isinstance(x, list | tuple | range) else x
        shape = getattr(x, "shape", ())
        bare = isinstance(x, np.ndarray) and not x.dtype.names
        lone = (
            shape[1:] in ((), (1,)) if bare else len(shape) == 1 and not isinstance(x, np.ndarray)
        )
        table = read({self._variable: x} if lone else x)
        columns = {name: plain(table[name]) for name in table.names}
        mean = _one_each(self.truth(x), len(table), "truth")
        if self.noise_sd is None:
            return Glimpse(columns, mean, np.full(len(mean), np.nan))
        sd = self.noise_sd(x) if callable(self.noise_sd) else self.noise_sd
        sd = _one_each(sd, len(table), "noise_sd")
        if (sd < 0).any():
            raise TermwiseError("noise_sd= must be zero or more.")
        return Glimpse(columns, mean, sd)

    def observe(self, rng: np.random.Generator, glimpse: "Glimpse") -> Floats:
        if self.respond is None:
            return glimpse.mean + glimpse.sd * rng.standard_normal(len(glimpse.mean))
        return _one_each(self.respond(rng, glimpse.mean.copy()), len(glimpse.mean), "respond")

    def simulate(self, repeats: int) -> "Simulation":
        """The points first, then a training set for each repeat, all in one table."""
        draws = [self.look(self.rng(0, 0))]
        while callable(self.x) and sum(len(draw.mean) for draw in draws) < POINTS:
            draws.append(self.look(self.rng(0, len(draws))))
        points = _joined(draws)
        if repeats * len(draws[0].mean) * (len(points.columns) + 1) > MOST_CELLS:
            raise TermwiseError(
                f"That would simulate more than {MOST_CELLS:,} values, which is the limit. "
                "Lower repeats=, or the number of rows."
            )
        glimpses, responses = [points], [self.observe(self.rng(1), points)]
        for repeat in range(repeats):
            rng = self.rng(2, repeat)
            glimpses.append(self.look(rng) if callable(self.x) else points)
            responses.append(self.observe(rng, glimpses[-1]))
        noise = points.sd**2
        if self.respond is not None:
            rng = self.rng(3)
            noise = np.zeros(len(points.mean))
            for _ in range(NOISE_DRAWS):
                noise += (self.observe(rng, points) - points.mean) ** 2 / NOISE_DRAWS
        left = parse_formula(self.formula)[0]
        if not isinstance(left, Name):
            raise TermwiseError("With truth=, the left of '~' is a bare name, such as y.")
        whole = _joined(glimpses)
        table = whole.columns | {left.text: np.concatenate(responses)}
        return Simulation(
            table, whole.mean, points.mean, noise, np.cumsum([len(y) for y in responses])
        )

    @cached_property
    def _variable(self) -> str:
        """The name that the formula gives to a lone array of x."""
        names = list(dict.fromkeys(names_in(parse_formula(self.formula)[1])))
        if len(names) > 1:
            raise TermwiseError(f"The formula reads {listing(names)}, so x= must be a table.")
        return names[0] if names else "x"


@frozen(eq=False)
class Glimpse:
    columns: dict[str, Any]
    mean: Floats
    sd: Floats


@frozen(eq=False)
class Simulation:
    table: dict[str, Any]
    means: Floats
    """The true mean at each row of the table."""
    truth: Floats
    noise: Floats
    """The variance of the response at each point."""
    ends: Ints
    """Of the points among the table's rows, then of each training set."""


def training_rows(ends: Ints, repeat: int) -> tuple[Ints, Ints]:
    rows = np.arange(ends[repeat], ends[repeat + 1])
    return rows, np.ones(len(rows), dtype=np.intp)


def plain(column: Any) -> Any:
    if isinstance(column, Labels):
        return np.array([*column.levels, None], dtype=object)[column.codes]
    return column


def _joined(glimpses: list[Glimpse]) -> Glimpse:
    names = glimpses[0].columns.keys()
    if any(glimpse.columns.keys() != names for glimpse in glimpses):
        raise TermwiseError("x= must give the same columns each time.")
    return Glimpse(
        {name: np.concatenate([g.columns[name] for g in glimpses]) for name in names},
        np.concatenate([g.mean for g in glimpses]),
        np.concatenate([g.sd for g in glimpses]),
    )


def _one_each(values: Any, n: int, option: str) -> Floats:
    if not n:
        raise TermwiseError("x= has no rows.")
    array = np.asarray(values)
    array = array[:, 0] if array.shape == (n, 1) else array
    if (
        array.shape not in ((), (n,))
        or array.dtype.kind not in "biuf"
        or not np.isfinite(array).all()
    ):
        raise TermwiseError(f"{option}= must give one finite number for each of the {n} rows of x.")
    return np.broadcast_to(array, n).astype(float)
