"""What is timed: each way to call gpuperm, in Python and as a command."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import gpuperm
from gpuperm import OPLS, OPLSDA, OPLSR, OSC, PLS, PLSDA, selection

RESPONSE_COLUMNS = {"y": ["y"], "three_responses": ["y1", "y2", "y3"], "three_classes": ["label"]}
DESIGN_COLUMNS = {"blocks": "batches", "groups": "subjects"}


@dataclass(frozen=True)
class Case:
    """`response` and `design` name attributes of `Data`. `flags` say the same as `model` and `options`."""

    label: str
    model: Any = None
    flags: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    response: str = "y"
    design: str | None = None

    def test(self, function: Callable[..., Any], data, **options):
        design = {self.design: getattr(data, DESIGN_COLUMNS[self.design])} if self.design else {}
        y = getattr(data, self.response)
        return function(data.X, y, self.model, **self.options | design | options, random_state=0)

    def fit(self, data):
        return self.model.fit(data.X, getattr(data, self.response))


def _feature_case(label, model=None, flags="", **options):
    about = {key: options.pop(key) for key in ("response", "design") if key in options}
    spelled = (f"--{key} {value}" for key, value in options.items())
    return Case(label, model, " ".join([flags, *spelled]), options, **about)


FEATURE_TESTS = [
    _feature_case("feature null, studentized", statistic="studentized"),
    _feature_case("feature null, beta_b", statistic="beta_b"),
    _feature_case("feature null, beta_a", statistic="beta_a"),
    Case("feature null, filter fixed", None, "--no-refit-osc", {"refit_osc": False}),
    _feature_case("feature null, PLS", PLS(3), "--model pls --n-components 3"),
    _feature_case("feature null, tol", OPLSR(tol=1e-3, scale="center"), "--tol 1e-3 --scale center"),
    _feature_case("feature null, 2 orthogonal", OPLSR(2, 2), "--n-orthogonal 2"),
    _feature_case("feature null, 3 responses", response="three_responses"),
    _feature_case("feature null, blocks", design="blocks"),
    _feature_case("feature null, groups", design="groups"),
    _feature_case("subset null, beta_b", null="subset", statistic="beta_b"),
    _feature_case("subset null, studentized", null="subset", statistic="studentized"),
    _feature_case("response null, beta_b", null="response"),
    _feature_case("response null, max-T", null="response", correction="max_t"),
    _feature_case("response null, VIP", PLS(2), "--model pls", null="response", statistic="vip"),
]

_PLS_FLAGS = "--model pls --n-components 2"
MODEL_TESTS = [
    Case("PLS", PLS(2), _PLS_FLAGS),
    Case("OPLS", OPLS(1), "--model opls --n-orthogonal 1"),
    Case("OPLSR", OPLSR(), "--model oplsr --n-components 2"),
    Case("PLS, 3 responses", PLS(2), _PLS_FLAGS, response="three_responses"),
    Case("PLSDA, 3 classes", PLSDA(2), _PLS_FLAGS, response="three_classes"),
    Case("OPLSDA, 3 classes", OPLSDA(1), "--model opls --n-orthogonal 1", response="three_classes"),
    Case("PLS, blocks", PLS(2), _PLS_FLAGS, design="blocks"),
    Case("PLS, groups", PLS(2), _PLS_FLAGS, design="groups"),
    Case("nested choice (default)"),
]

ESTIMATORS = [
    Case("PLS", PLS(2)),
    Case("PLS, 10 components", PLS(10)),
    Case("PLS, 3 responses", PLS(2), response="three_responses"),
    Case("PLSDA, 3 classes", PLSDA(2), response="three_classes"),
    Case("OPLS", OPLS(1)),
    Case("OPLSDA, 3 classes", OPLSDA(1), response="three_classes"),
    Case("OPLSR", OPLSR()),
    Case("OSC", OSC()),
]

# The labels are the names that `compare` knows.
SELECTORS = [
    Case(name, selection.METHODS[name](), f"--methods {name} --n-splits 2")
    for name in ("fdr", "vip", "pls", "pcr", "lasso", "elastic_net", "sparse_pls", "sparse_pls_elastic_net")
] + [
    Case("permutation", gpuperm.PermutationSelector(random_state=0), "--methods permutation --n-splits 2"),
    Case("genetic", gpuperm.GeneticSelector(outer_cv=None, random_state=0), "--methods genetic --n-splits 2"),
]
