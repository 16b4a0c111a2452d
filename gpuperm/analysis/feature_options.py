"""The options of the feature test, and which of them go together."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuperm.inference.corrections import CORRECTIONS
from gpuperm.inference.permutations import (
    ENUMERATED,
    MOST_ENUMERATED,
)
from gpuperm.inference.selection import (
    Rule,
)
from gpuperm.inputs.model import ModelSettings
from gpuperm.inputs.options import check_choice, check_count, check_flag, check_share
from gpuperm_kernels.recipe import Statistic

STATISTICS = {
    "beta_a": Statistic.BETA_A,
    "beta_b": Statistic.BETA_B,
    "studentized": Statistic.STUDENTIZED,
    "vip": Statistic.VIP,
}

MAX_T_DRAWS = 9999


@dataclass(frozen=True)
class FeatureOptions:
    statistic: str
    null: str
    subset_fraction: float
    refit_osc: bool
    filter_alpha: float
    alpha: float
    correction: str
    n_permutations: Any
    equal_variance: bool
    join_identical: bool

    def __post_init__(self) -> None:
        check_share("subset_fraction", self.subset_fraction, allow_one=True)
        check_share("filter_alpha", self.filter_alpha, allow_one=True)
        check_share("alpha", self.alpha)
        check_choice("correction", self.correction, CORRECTIONS)
        check_count("n_permutations", self.n_permutations, or_auto=True)
        check_flag("equal_variance", self.equal_variance)
        check_flag("join_identical", self.join_identical)
        if self.correction == "max_t" and self.null != "response":
            raise ValueError(
                'correction="max_t" needs null="response", the only null that is joint over the features.'
            )

    def resolved(self, shape: tuple[int, int], tol: float | None) -> "FeatureOptions":
        """With "auto" decided where it can be, and plain Python values."""
        statistic = self.statistic
        if statistic == "auto":
            is_standard = tol is None and self.refit_osc and self.null != "response"
            statistic = "studentized" if is_standard and shape[1] >= shape[0] else "beta_b"
        plain = {name: value.item() for name, value in vars(self).items() if isinstance(value, np.generic)}
        return replace(replace(self, **plain), statistic=statistic)

    @property
    def count(self) -> int | None:
        """The fixed number of draws, if there is one."""
        if self.n_permutations != "auto":
            return self.n_permutations
        return MAX_T_DRAWS if self.correction == "max_t" else None

    @property
    def most_enumerated(self) -> int:
        return ENUMERATED if self.n_permutations == "auto" else min(self.n_permutations, MOST_ENUMERATED)

    @property
    def rule(self) -> Rule:
        return Rule(self.alpha, self.correction, None if self.null == "response" else self.filter_alpha)


def check_statistic(
    statistic: str, null: str, refit_osc: bool, model: ModelSettings, n_responses: int
) -> None:
    check_choice("statistic", statistic, ("auto", *STATISTICS))
    check_choice("null", null, ("feature", "subset", "response"))
    if statistic == "studentized" and (model.tol is not None or not refit_osc or null == "response"):
        raise ValueError(
            'statistic="studentized" needs DOSC refitted and uncut for a permuted column, so it cannot go '
            'with tol, refit_osc=False or null="response". Use statistic="beta_b".'
        )
    if statistic == "vip" and null != "response":
        raise ValueError('statistic="vip" needs null="response".')
    if null == "response" and not refit_osc:
        raise ValueError(
            'With null="response" the filter must be refitted, because it looks at y; drop refit_osc=False.'
        )
    if null == "response" and model.is_automatic:
        raise ValueError(
            'With null="response" the counts cannot be "auto", because choosing them looks at y and no '
            "marginal test makes up for that. Give fixed counts."
        )
    if model.is_opls and (statistic == "beta_a" or not refit_osc):
        raise ValueError('statistic="beta_a" and refit_osc=False belong to OPLSR; use that model.')
    if model.is_opls and n_responses > 1 and null != "response":
        raise ValueError(
            'With several responses or classes, O-PLS needs null="response"; or use OPLSR or PLS.'
        )
