"""Tables for properties, in which Hypothesis draws each value, so that each one can shrink."""

import numpy as np
from hypothesis import strategies as st
from scipy import special, stats

from termwise.testing.strategies import as_normal


class Draws:
    """The methods of a NumPy generator that the tests use, with a drawn byte for each value."""

    def __init__(self, draw):
        self.draw, self.jitter = draw, np.random.default_rng(0)

    def normal(self, size):
        count = int(np.prod(size))
        cells = self.draw(st.binary(min_size=count, max_size=count))
        return as_normal(cells, self.jitter).reshape(size)

    def random(self, size):
        return special.ndtr(self.normal(size))

    def uniform(self, low, high, size):
        return low + (high - low) * self.random(size)

    def integers(self, low, high, size):
        return low + ((high - low) * self.random(size)).astype(int)

    def choice(self, values, size):
        return np.asarray(values)[self.integers(0, len(values), size)]

    def permutation(self, values):
        values = np.arange(values) if isinstance(values, int) else values
        return values[np.argsort(self.normal(len(values)))]

    def exponential(self, size):
        return -np.log(self.random(size))

    def logistic(self, size):
        return special.logit(self.random(size))

    def standard_cauchy(self, size):
        return np.tan(np.pi * (self.random(size) - 0.5))

    def poisson(self, mean):
        return stats.poisson.ppf(self.random(len(mean)), mean)


def generator(source):
    """Lets one function make a table from a seed, or from `Draws` in a property."""
    return source if isinstance(source, Draws) else np.random.default_rng(source)


@st.composite
def drawn(draw, make, *arguments):
    """What `make(draws, *arguments)` returns. An argument that is a strategy is drawn first."""
    given = [draw(a) if isinstance(a, st.SearchStrategy) else a for a in arguments]
    return make(Draws(draw), *given)
