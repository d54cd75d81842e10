"""Problems for the benchmarks, each as (X, y)."""

import numpy as np
from scipy.linalg import cholesky, toeplitz
from sklearn.datasets import load_diabetes


def response(X, effects, signal_to_noise, rng):
    """The sum of `effects` columns, picked at random, plus noise. The ratio is of variances."""
    mean = X[:, rng.choice(X.shape[1], effects, replace=False)].sum(axis=1)
    return rng.normal(mean, np.sqrt(mean.var() / signal_to_noise))


def autoregressive(n, p, rho, effects, signal_to_noise, seed):
    """Standard normal columns, whose correlation is `rho` to the power of their distance."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) @ cholesky(toeplitz(float(rho) ** np.arange(p)))
    return X, response(X, effects, signal_to_noise, rng)


def hidden_factors(n, p, effects, signal_to_noise, seed):
    """Each column is a mixture of the same five normal variables, plus noise of its own."""
    rng = np.random.default_rng(seed)
    scores, loadings = rng.normal(size=(n, 5)), rng.normal(size=(5, p))
    X = rng.normal(scores @ loadings)
    return X, response(X, effects, signal_to_noise, rng)


def diabetes(p):
    """The first `p` of the 64 columns of Efron et al. (2004): 10 plain, 9 squares, 45 products."""
    X, y = load_diabetes(return_X_y=True)
    X /= X.std(axis=0)
    left, right = np.triu_indices(10, 1)
    squares = np.delete(X, 1, axis=1) ** 2  # sex has two values, so its square adds nothing
    return np.hstack([X, squares, X[:, left] * X[:, right]])[:, :p], y
