"""What the defaults find in noise, in grouped rows and in wide tables, and what intervals cover.

Run this file for the figures of docs/automatic.md and docs/shrinkage.md.
"""

import numpy as np

import termwise as tw

SHRUNK = {"curves": True, "interactions": True, "shrink": True}


def empty_share(n, p, runs=100, family="gaussian", **options):
    """How often pure noise gives the model with no terms."""
    empty = 0
    for seed in range(runs):
        rng = np.random.default_rng([seed, n, p])
        X, z = rng.normal(size=(n, p)), rng.normal(size=n)
        y = {"gaussian": z, "binomial": z > 0, "poisson": rng.poisson(3, n)}[family]
        empty += not tw.select(X, 1.0 * y, family=family, **options).best.terms
    return empty / runs


def grouped_error(p, criterion, runs=20):
    """The RMSE on new groups. Five columns matter, and a group shifts both y and every column."""
    errors, groups = [], np.arange(2200) // 5
    for seed in range(runs):
        rng = np.random.default_rng([seed, p])
        X = rng.normal(size=(2200, p)) + 0.5 * rng.normal(size=(440, p))[groups]
        noise = rng.normal(size=2200) + 0.5 * rng.normal(size=440)[groups]
        y = X[:, :5] @ [1, 0.7, 0.5, 0.3, 0.2] + noise
        best = tw.select(X[:200], y[:200], groups=groups[:200], criterion=criterion).best
        errors.append(np.sqrt(np.mean((y[200:] - best.predict(X[200:])) ** 2)))
    return np.mean(errors)


def recovery(rho, snr, runs=10):
    """Of 10 true columns in 1,000 by 10,000: the mean found and false, and the exact share."""
    from abess import LinearRegression

    counts = {"termwise": [], "abess": []}
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(10_000, 1000)).T
        for j in range(1, X.shape[1]):
            X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
        true = set(rng.choice(X.shape[1], 10, replace=False).tolist())
        signal = X[:, list(true)].sum(axis=1)
        y = signal + rng.normal(size=len(X)) * signal.std() / np.sqrt(snr)
        found = {
            "termwise": {int(term[1:]) for term in tw.select(X, y).best.terms},
            "abess": set(np.flatnonzero(LinearRegression().fit(X, y).coef_).tolist()),
        }
        for method, chosen in found.items():
            counts[method].append((len(chosen & true), len(chosen - true), chosen == true))
    return {method: np.mean(rows, axis=0) for method, rows in counts.items()}


def shrunk(n, p, runs=20):
    """On noise, the RMSE over the empty model's. With a signal, the coverage of 95% intervals."""
    ratios, covered = [], []
    for seed in range(runs):
        rng = np.random.default_rng([seed, n, p])
        X, new, noise = rng.normal(size=(n, p)), rng.normal(size=(2000, p)), rng.normal(size=n)
        predicted = tw.select(X, noise, **SHRUNK).best.predict(new)
        ratios.append(np.sqrt((1 + np.mean(predicted**2)) / (1 + noise.mean() ** 2)))
        mean = np.sin(1.5 * X[:, 0]) + 0.5 * X[:, 1] * (1 + X[:, 2]) + 0.1 * X[:, 3:].sum(axis=1)
        limits = tw.select(X, mean + noise, **SHRUNK).best.predict(X, "confidence")
        covered.append(np.mean((limits.lower <= mean) & (mean <= limits.upper)))
    return np.mean(ratios), np.mean(covered)


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_noise():
    both = {"curves": True, "interactions": True}
    modes = [{}, {"curves": True}, both, {"family": "binomial"}, {"family": "poisson"}]
    print_row("Rows by columns", "defaults", "curves", "and interactions", "binomial", "poisson")
    for n, p in [(30, 5), (100, 10), (200, 10), (50, 20), (50, 200)]:
        cells = ("" if m is both and p > n else f"{empty_share(n, p, **m):.0%}" for m in modes)
        print_row(f"{n} by {p}", *cells)


def print_grouped():
    widths = (10, 20, 50, 100, 400)
    print_row("Columns", *map(str, widths))
    for criterion in ("cv", "cv(gamma=1)"):
        print_row(criterion, *(f"{grouped_error(p, criterion):.2f}" for p in widths))


def print_recovery():
    print_row("Correlation", "Signal to noise", "termwise", "abess")
    for rho, snr in [(0, 1), (0, 0.3), (0.8, 1), (0.8, 0.3)]:
        cells = ("{:.1f}, {:.1f}, {:.0%}".format(*row) for row in recovery(rho, snr).values())
        print_row(f"{rho:g}", f"{snr:g}", *cells)


def print_shrunk():
    print_row("Rows by columns", "Error on noise", "Coverage")
    for n, p in [(50, 5), (200, 10), (1000, 10)]:
        print_row(f"{n} by {p}", "{:.3f} | {:.0%}".format(*shrunk(n, p)))


if __name__ == "__main__":
    print_shrunk()
    print_noise()
    print_grouped()
    print_recovery()
