import numpy as np
import pytest

import gpuperm
from gpuperm.output import methods_paragraph
from tests.figures.examples import data, feature_result, model_result, with_settings

OPLS = {"name": "OPLS", "n_components": None, "n_orthogonal": 2, "scale": "unit"}
PLS = {"name": "PLS", "n_components": 3, "algorithm": "nipals", "scale": "pareto", "missing": "auto"}


def test_both_tests_share_their_common_sentences():
    text = methods_paragraph(feature_result(), model_result(), ["Values were log-transformed."])
    assert text.startswith("Values were log-transformed. The data comprised 36 samples and 60 features")
    assert text.endswith(f"gpuperm {gpuperm.__version__} with random seed 1.")
    assert text.count("scaled to unit variance") == 1
    for phrase in (
        "7-fold cross-validation with folds drawn at random",
        "2 repeats",
        "99 random permutations",
        "chosen again in every permutation",
        "Features were tested in direct orthogonal signal correction",
        "left out 1 feature with constant",
        "Besag-Clifford",
        f"{feature_result().n_refits:,} refits",
        "Benjamini-Hochberg false discovery rate of 0.05",
    ):
        assert phrase in text


@pytest.mark.parametrize(
    ("settings", "said", "unsaid"),
    [
        (dict(gpuperm.PUBLISHED), "random subsets of 30%", "false discovery"),
        (
            {"correction": "none", "filter_alpha": 0.1},
            "marginal p < 0.1 and refit p < 0.05",
            "false discovery",
        ),
        ({"n_permutations": 999}, "999 random permutations", "Besag"),
        ({"exact": True}, "All distinct arrangements", "Besag"),
        ({"null": "response", "statistic": "vip", "correction": "max_t"}, "max-T", "covariance"),
        ({"refit_osc": False}, "filter held fixed", "filter included"),
        ({"model": PLS}, "3 components, fitted by NIPALS", "orthogonal"),
        ({"model": OPLS}, "1 predictive and 2 orthogonal components", "None"),
        ({"model": PLS}, "Pareto-scaled", "unit variance"),
        ({"imputation": "half_min"}, "half the feature's smallest", "median"),
        ({"n_blocks": 3}, "within block (3 levels)", "groups"),
        ({"n_groups": 12, "grouping": "whole"}, "used group means", "within each"),
        ({"n_groups": 12, "grouping": "within"}, "only within each group (12 levels)", "group means"),
    ],
)
def test_the_feature_test_is_described_from_its_settings(settings, said, unsaid):
    text = methods_paragraph(with_settings(feature_result(), **settings))
    assert said in text
    assert unsaid not in text


@pytest.mark.parametrize(
    ("settings", "said", "unsaid"),
    [
        ({"model": PLS}, "partial least squares", "chosen"),
        ({"nested": True}, "inner cross-validation", "covariance"),
        ({"nested": False}, "chosen by cross-validation", "inner"),
        ({"folds": "supplied", "n_repeats": 1}, "predefined folds", "repeats"),
        ({"folds": "leave_one_out", "n_groups": 9, "grouping": "whole"}, "leave-one-group-out", "7-fold"),
        ({"exact": True}, "all distinct arrangements", "random permutations"),
    ],
)
def test_the_model_test_is_described_from_its_settings(settings, said, unsaid):
    text = methods_paragraph(model=with_settings(model_result(), **settings))
    assert said in text
    assert unsaid not in text


def test_the_count_that_max_t_chose_is_stated():
    result = gpuperm.feature_test(*data("spectrum"), null="response", correction="max_t", random_state=0)
    assert f"compared with {result.n_permutations[0]:,} random permutations" in methods_paragraph(result)


def test_both_rules_of_imputation_are_named():
    X = np.random.default_rng(0).standard_normal((12, 6))
    X[:, 0] += 10
    X[0, :2] = np.nan
    result = gpuperm.feature_test(X, np.arange(12.0), n_permutations=19, random_state=0)
    assert "where all its values were positive, and otherwise by its median" in methods_paragraph(
        result, None
    )


def test_a_feature_that_was_left_out_brings_no_rule_of_imputation():
    X, y = data("spectrum")
    X = np.exp(X)
    X.iloc[2:, 0] = np.nan
    result = gpuperm.feature_test(gpuperm.prepare(X, log=True).X, y, n_permutations=19, random_state=0)
    assert "Missing values" not in methods_paragraph(result)
