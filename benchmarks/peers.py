"""What gpuperm is timed against. Each function returns seconds for one refit or one permutation."""

import numpy as np

from benchmarks.timing import QUICK, best_time
from tests import oracle


def _column_refit(X, fit):
    X, order = X.copy(), np.random.default_rng(0).permutation(len(X))

    def refit():
        X[:, 0] = X[order, 0]
        fit(X)

    return best_time(refit)


def textbook_refit(X, y, tol=None):
    """DOSC with one component and SIMPLS with two, in plain NumPy, on X that is already scaled."""
    return _column_refit(X, lambda X: oracle.oplsr(X, y[:, None], 2, 1, tol))


def ikpls_refit(X, y):
    """Plain PLS with no filter, on X that is already scaled. Three components match OPLSR's one plus two."""
    from ikpls.numpy import PLS

    options = {"center_X": False, "center_Y": False, "scale_X": False, "scale_Y": False, "copy": False}
    models = [PLS(algorithm=algorithm, **options) for algorithm in (1, 2)[: 1 + (X.shape[1] < len(X))]]
    return min(_column_refit(X, lambda X, model=model: model.fit(X, y, 3)) for model in models)


def ikpls_jax_permutation(X, y):
    """Seven-fold PRESS of two components, batched over permutations at the best batch size and algorithm.

    Each fold is scaled once beforehand, and compilation is left out.
    """
    import jax
    from ikpls.jax import PLS

    jax.config.update("jax_enable_x64", True)
    rng = np.random.default_rng(0)
    labels = rng.permutation(len(X)) % 7
    folds = []
    for fold in range(7):
        train, test = np.flatnonzero(labels != fold), np.flatnonzero(labels == fold)
        scaled = oracle.scaled(X, like=X[train])
        folds.append(tuple(map(jax.numpy.asarray, (scaled[train], scaled[test], train, test))))
    times = []
    for algorithm in (1, 2)[: 1 + (X.shape[1] < 1000 and not QUICK)]:
        model = PLS(algorithm=algorithm, center_X=False, center_Y=False, scale_X=False, scale_Y=False)

        def press(y, X_train, X_test, train, test, model=model):
            mean = y[train].mean()
            coefficients = model.stateless_fit(X_train, (y[train] - mean)[:, None], 2)[0][-1]
            return ((y[test] - mean - (X_test @ coefficients)[:, 0]) ** 2).sum()

        batched = jax.jit(jax.vmap(press, (0, None, None, None, None)))
        for size in (16,) if QUICK else (16, 64) if X.size > 1e7 else (16, 32, 64, 256):
            ys = jax.numpy.asarray(rng.permuted(np.tile(y, (size, 1)), axis=1))

            def batch(ys=ys, batched=batched):
                return sum(batched(ys, *fold) for fold in folds).block_until_ready()

            times.append(best_time(batch, 0.3) / size)
    return min(times)
