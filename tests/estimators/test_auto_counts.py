import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from gpuperm import OPLS, OPLSDA, OPLSR, PLS, PLSDA
from gpuperm.crossval.repeat import choose_counts
from gpuperm.data.dataset import collect
from gpuperm.models.specification import ModelSpecification
from tests.estimators.support import assert_close, latent_data, two_class_data

AUTOMATIC = [
    PLS("auto"),
    OPLS("auto"),
    OPLSR("auto", "auto"),
    OPLSR(2, "auto"),
    PLSDA("auto"),
    OPLSDA("auto"),
]


@pytest.mark.parametrize("model", AUTOMATIC, ids=repr)
@pytest.mark.parametrize("shape", [(40, 60), (40, 6), (8, 20)])
def test_an_automatic_model_is_the_model_with_the_chosen_counts(model, shape):
    X, y = two_class_data(*shape)
    X[0, 0] = np.nan
    fitted = clone(model).fit(X, y)
    counts = {"n_components": fitted.n_components_, "n_orthogonal": fitted.n_orthogonal_}
    assert tuple(counts.values()) == choose_counts(collect(X, y), ModelSpecification.of(model))
    assert fitted.get_params() == model.get_params()
    fixed = clone(model).set_params(**{name: counts[name] for name in counts.keys() & model.get_params()})
    assert_close(fitted.coef_, fixed.fit(X, y).coef_)


@pytest.mark.parametrize("model", [PLS("auto"), OPLSDA("auto")], ids=repr)
def test_scikit_learn_checks(model):
    assert sum(result["status"] == "passed" for result in check_estimator(model, on_skip=None)) > 40


def test_the_choice_predicts_better_than_one_component_or_ten():
    X, Y = latent_data(540, 30, 3)
    scores = {count: PLS(count).fit(X[:40], Y[:40]).score(X[40:], Y[40:]) for count in (1, 10, "auto")}
    assert max(scores, key=scores.get) == "auto"
