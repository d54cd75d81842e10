"""An independent answer: columns built by hand, every model refitted, and legality by name."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from hypothesis import strategies as st
from scipy.special import ndtr

from termwise.testing.strategies import normals


@dataclass
class Case:
    formula: str
    data: dict
    weights: np.ndarray | None
    groups: list  # of dicts: a term's name to its columns
    needs: dict  # a term's name to the sets of terms of which it needs one each

    def models(self):
        for choice in product(*[[None, *group] for group in self.groups]):
            terms = [term for term in choice if term]
            if all(need & set(terms) for term in terms for need in self.needs.get(term, [])):
                yield terms

    def matrix(self, terms):
        columns = {name: x for group in self.groups for name, x in group.items()}
        return np.column_stack([np.ones(len(self.data["y"])), *(columns[term] for term in terms)])

    @property
    def w(self):
        return np.ones(len(self.data["y"])) if self.weights is None else self.weights

    def solve(self, terms, rows=slice(None)):
        """Residuals at every row of the fit to some, and its rank."""
        x, y, root = self.matrix(terms), self.data["y"], np.sqrt(self.w)
        b, _, rank, _ = np.linalg.lstsq((x * root[:, None])[rows], (y * root)[rows], rcond=1e-10)
        return y - x @ b, rank

    def rss(self, terms):
        return self.w @ self.solve(terms)[0] ** 2

    def cv(self, terms, labels):
        total = 0
        for fold in np.unique(labels):
            held = labels == fold
            total += self.w[held] @ self.solve(terms, ~held)[0][held] ** 2
        return total / self.w.sum()

    def aic(self, terms):
        n, rank = len(self.w), self.solve(terms)[1]
        deviance = n * np.log(2 * np.pi * self.rss(terms) / n) + n - np.log(self.w).sum()
        return deviance + 2 * (rank + 1)


@st.composite
def problems(draw):
    """Small problems with factors, hierarchy, alternatives, weights and dependent columns."""
    noise, shared, ranks, heavy, *own = draw(normals((48, 70), 8)).T
    a, b, c, x = own + draw(st.sampled_from([0, 1.5])) * shared
    g = ranks.argsort().argsort() % 3
    dummies = np.column_stack([g == 1, g == 2]).astype(float)
    data = {"a": a, "b": b, "c": c, "x": x, "ab": a + b, "g": np.array(["p", "q", "r"])[g]}
    written, groups, needs = ["a", "b", "c"], [{"a": a}, {"b": b}, {"c": c}], {}
    if draw(st.booleans()):
        written.append("ab")
        groups.append({"ab": a + b})
    if curved := draw(st.booleans()):
        written.append("poly(x, range(1, 4))")
        groups.append({f"poly(x, {d})": np.vander(x, d + 1)[:, :-1] for d in (1, 2, 3)})
    if draw(st.booleans()):
        written.append("g")
        groups.append({"g": dummies})
        if draw(st.booleans()):
            written.append("a:g")
            groups.append({"a:g": dummies * a[:, None]})
            needs["a:g"] = [{"a"}, {"g"}]
    if curved and draw(st.booleans()):
        written.append("x:c")
        groups.append({"x:c": x * c})
        needs["x:c"] = [{"c"}, {f"poly(x, {d})" for d in (1, 2, 3)}]
    effects = np.column_stack([a, b, c, x, x**2, dummies, dummies[:, 0] * a, x * c])
    sizes = [draw(st.just(0) | st.integers(-20, 20)) / 10 for _ in effects.T]
    data["y"] = effects @ sizes + noise
    weights = 0.2 + 2.8 * ndtr(heavy) if draw(st.booleans()) else None
    return Case("y ~ " + " + ".join(written), data, weights, groups, needs)
