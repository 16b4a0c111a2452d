"""What both tests say of themselves in a result."""

from dataclasses import asdict
from typing import Any

from gpuperm.inputs.model import ModelSettings


def describe_model(model: ModelSettings) -> dict[str, Any]:
    """The model's name and the parameters that it has."""
    foreign = {
        "OPLSR": ["algorithm"],
        "PLS": ["n_orthogonal", "tol", "ridge"],
        "OPLS": ["tol", "ridge", "algorithm"],
    }
    lacking = foreign[model.name.removesuffix("DA")] + ["scale_y"] * model.is_classifier
    return {key: value for key, value in asdict(model).items() if key not in lacking}


def resolution_sentence(smallest_p: float, count: float, is_design: bool, consequence: str) -> str:
    """Why p can be no smaller: the design has only `count` arrangements, or only so many were drawn."""
    cause = (
        f"This design has only {count:,.0f} arrangements of y"
        if is_design
        else f"There are only {count:,.0f} permutations"
    )
    remedy = "More samples would lower it." if is_design else "Raise n_permutations."
    return f"{cause}, so the smallest attainable p-value is {smallest_p:.2g}, and {consequence}. {remedy}"
