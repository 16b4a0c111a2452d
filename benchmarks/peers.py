"""What gpuperm is timed against: seconds for one refit, one permutation or one fit.

Refits and permutations leave out the peer's set-up: its X is scaled beforehand, and JAX has compiled.
"""

from functools import cache

import numpy as np
from ikpls.numpy import PLS as IKPLS
from sklearn.cross_decomposition import PLSRegression

from benchmarks.timing import QUICK, best_time, seconds
from tests import oracle

AS_GIVEN = {"center_X": False, "center_Y": False, "scale_X": False, "scale_Y": False}


def algorithms(X):
    """ikpls's second algorithm forms X'X, which repays only where that is small."""
    return (1, 2) if X.shape[1] <= len(X) else (1,)


def centred(y):
    """As columns; classes as indicators."""
    y = (y[:, None] == np.unique(y)).astype(float) if y.dtype.kind == "U" else y.reshape(len(y), -1)
    return y - y.mean(axis=0)


def _textbook_time(fit, X):
    # An SVD of a large X takes seconds, and needs no warming up.
    return seconds(fit) if X.size > 5e6 else best_time(fit)


@cache
def textbook_refit(data, n_rows=None, tol=None):
    """DOSC with one component and SIMPLS with two, in plain NumPy. Other options cost it at least as much."""
    X, Y = oracle.scaled(data.X[:n_rows]), centred(data.y[:n_rows])
    return _textbook_time(lambda: oracle.oplsr(X, Y, 2, 1, tol), X)


@cache
def ikpls_refit(data, response, n_components):
    """Plain PLS, with no filter."""
    X, Y = oracle.scaled(data.X), centred(getattr(data, response))
    models = [IKPLS(algorithm, **AS_GIVEN, copy=False) for algorithm in algorithms(X)]
    return min(best_time(lambda model=model: model.fit(X, Y, n_components), 0.1) for model in models)


@cache
def jax_fit(data, response, n_components, held_share):
    """ikpls on one training set, batched over permutations of y at its best batch size and algorithm.

    It returns the held-out PRESS of each number of components, or with nothing held out the coefficients.
    """
    import jax
    from ikpls.jax import PLS

    jax.config.update("jax_enable_x64", True)
    Y, n_train = centred(getattr(data, response)), round(len(data.X) * (1 - held_share))
    X = jax.numpy.asarray(oracle.scaled(data.X, like=data.X[:n_train]))
    train, held, rng = X[:n_train], X[n_train:], np.random.default_rng(0)
    times = []
    for algorithm in algorithms(data.X):
        model = PLS(algorithm=algorithm, **AS_GIVEN)

        def fit(Y, train, held, model=model):
            Y = Y - Y[:n_train].mean(axis=0)
            coefficients = model.stateless_fit(train, Y[:n_train], n_components)[0]
            return ((Y[n_train:] - held @ coefficients) ** 2).sum((1, 2)) if held_share else coefficients[-1]

        batched = jax.jit(jax.vmap(fit, (0, None, None)))
        for size in (16,) if QUICK else (64,) if X.size > 1e7 else (16, 64, 256):
            Ys = jax.numpy.asarray(np.stack([rng.permutation(Y) for _ in range(size)]))

            def batch(Ys=Ys, batched=batched):
                return batched(Ys, train, held).block_until_ready()

            batch()
            times.append(best_time(batch, 0.05) / size)
    return min(times)


def ikpls_fit(X, y, n_components):
    Y = centred(y)
    models = [IKPLS(algorithm) for algorithm in algorithms(X)]
    return "ikpls", min(best_time(lambda model=model: model.fit(X, Y, n_components), 0.1) for model in models)


def scikit_learn_fit(X, y, n_components):
    Y = centred(y)
    return "scikit-learn", best_time(lambda: PLSRegression(n_components).fit(X, Y), 0.1)


def opls(X, Y, n_components):
    """Trygg and Wold's filter with one component, by deflation; then NIPALS."""
    cross = X.T @ Y
    basis = np.linalg.svd(cross, full_matrices=False)[0][:, :n_components]
    loading = X.T @ (X @ basis[:, 0])
    score = X @ (loading - basis @ (basis.T @ loading))
    return oracle.nipals(X - np.outer(score, score @ X / (score @ score)), Y, n_components)


def textbook_fit(fit, X, y):
    """`fit(X, Y)`, with the scaling of X."""
    Y = centred(y)
    return "textbook", _textbook_time(lambda: fit((X - X.mean(axis=0)) / X.std(axis=0), Y), X)


@cache
def textbook_opls_fold(data, response):
    n_train = round(len(data.X) * 6 / 7)
    X, Y = oracle.scaled(data.X[:n_train]), centred(getattr(data, response)[:n_train])
    return best_time(lambda: opls(X, Y, 2))
