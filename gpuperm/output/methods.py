"""A methods paragraph, written from what was actually run."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gpuperm._version import __version__
from gpuperm.analysis.results import CORRECTION_NAMES, FeatureResult, ModelResult, Result
from gpuperm.analysis.results.feature_summary import adjusted_for
from gpuperm.analysis.set_result import SetResult
from gpuperm.data.response import interaction_factors
from gpuperm.data.subsamples import ONE_OUT_OF
from gpuperm.models.statistics import statistic_named
from gpuperm.output.set_text import set_sentences
from gpuperm.resampling.counting import INTERVAL_DRAWS
from gpuperm.wording import counted, in_words

_MODELS = {
    "OPLSR": "direct orthogonal signal correction followed by SIMPLS (OPLSR; Lee and Lee, 2021)",
    "OPLS": "orthogonal projections to latent structures (O-PLS)",
    "OPLSDA": "O-PLS discriminant analysis (OPLS-DA)",
    "PLS": "partial least squares (PLS) regression",
    "PLSDA": "partial least squares discriminant analysis (PLS-DA)",
}
_SCALINGS = {
    "unit": "mean-centred and scaled to unit variance",
    "pareto": "mean-centred and Pareto-scaled",
    "center": "mean-centred without scaling",
}
_IMPUTATIONS = {
    "half_min": "half the feature's smallest observed value",
    "median": "the feature's median",
    "auto": "half the feature's minimum where all its values were positive, and otherwise by its median",
}


def methods_paragraph(
    features: FeatureResult | None = None,
    model: ModelResult | None = None,
    preparation: Sequence[str] = (),
    further: Sequence[str] = (),
    *,
    sets: SetResult | None = None,
) -> str:
    """Describe the tests of a data set, between the sentences of `preparation` and `further`."""
    return " ".join(methods_paragraphs(features, model, sets, preparation, further))


def methods_paragraphs(
    features: FeatureResult | None,
    model: ModelResult | None,
    sets: SetResult | None,
    preparation: Sequence[str],
    further: Sequence[str],
) -> list[str]:
    """One on the data, one on each test, and one on the rest."""
    results = [result for result in (model, features, sets) if result is not None]
    if not results:
        raise ValueError("There is nothing to describe. Give the result of a feature, model or set test.")
    topics = [[*preparation, *(sentence for result in results for sentence in _data(result))]]
    if model is not None:
        topics.append([_model(model, "Prediction was tested with"), *_design(model), *_model_test(model)])
    if features is not None:
        description = _model(features, "Features were tested in")
        if model is not None and _model(features, "") == _model(model, ""):
            description = "Features were tested in the same model."
        topics.append([description, *_design(features), *_feature_test(features), *_effects(features)])
    if sets is not None:
        name, terms = _MODELS[sets.settings["model"]["name"]], adjusted_for(sets)
        topics.append([*set_sentences(sets, name, in_words(terms) if terms else ""), *_design(sets)])
    seeds = in_words(list(dict.fromkeys(str(result.seed) for result in results)))
    topics.append([*further, f"The analysis was run in gpuperm {__version__} with random seed {seeds}."])
    paragraphs, said = [], set[str]()
    for sentences in topics:  # what the tests share is said once
        paragraphs.append(" ".join(sentence for sentence in dict.fromkeys(sentences) if sentence not in said))
        said.update(sentences)
    return paragraphs


def _data(result: Result) -> Iterator[str]:
    settings, several = result.settings, len(result.responses) > 1
    if result.classes:
        target = f"the classes {in_words(result.classes)}"
    elif factors := interaction_factors(result.responses[0], settings.get("covariates", ())):
        target = f"the interaction of {in_words(factors)} as the response"
    else:
        target = f"the response{'s' if several else ''} {in_words(result.responses)}"
    size = f"{counted(result.n_samples, 'sample')} and {counted(len(result.features), 'feature')}"
    yield f"The data comprised {size}, with {target}."
    if settings["imputation"]:
        yield f"Missing values were replaced by {_IMPUTATIONS[settings['imputation']]}."
    yield f"Features were {_SCALINGS[settings['model']['scale']]}."
    if several and not result.classes:
        yield f"Responses were {_SCALINGS['unit' if settings['model'].get('scale_y', True) else 'center']}."


def _model(result: Result, role: str) -> str:
    options = result.settings["model"]
    if isinstance(result, ModelResult):
        predictive, orthogonal = result.n_components, result.n_orthogonal
    else:
        independent_responses = len(result.classes) - 1 if result.classes else len(result.responses)
        predictive = options.get("n_components") or independent_responses
        orthogonal = options.get("n_orthogonal", 0)
    components = counted(predictive, "component")
    if "n_orthogonal" in options:
        components = f"{predictive} predictive and {counted(orthogonal, 'orthogonal component')}"
    details = f", fitted by {options['algorithm'].upper()}" if "algorithm" in options else ""
    if options.get("tol") is not None:
        details += f"; the filter ignored singular values below {options['tol']:g}"
    elif options.get("ridge") and orthogonal:
        details += ", with a ridge on XX′ " + (
            "chosen by marginal likelihood"
            if options["ridge"] == "auto"
            else f"of {options['ridge']:g} times its mean eigenvalue"
        )
    return f"{role} {_MODELS[options['name']]} with {components}{details}."


def _design(result: Result) -> Iterator[str]:
    settings = result.settings
    blocks, groups = _named(settings, "block"), _named(settings, "group")
    if settings["n_blocks"] and not settings.get("groups_cross_blocks"):
        yield f"Values were permuted only within {blocks}."
    if n_identical := settings.get("n_identical"):
        yield f"The {n_identical} samples that had an identical copy were kept together with it."
    if settings["grouping"] == "whole":
        yield f"The samples of each {groups} were permuted together."
    elif settings["grouping"] == "within":
        yield f"Values were permuted only within each {groups}."


def _named(settings: dict[str, Any], kind: str) -> str:
    """The columns of the blocks or groups, and how many there are: batch (3 levels)."""
    return f"{in_words(settings.get(f'{kind}s') or [kind])} ({counted(settings[f'n_{kind}s'], 'level')})"


def _model_test(result: ModelResult) -> Iterator[str]:
    settings = result.settings
    folds = f"{settings['n_folds']}-fold cross-validation"
    repeats = f", averaged over {settings['n_repeats']} repeats" if settings["n_repeats"] > 1 else ""
    scheme = {
        "random": f"{folds} with folds drawn at random, independently of the response{repeats}",
        "supplied": f"{folds} with predefined folds, within which the response was permuted",
        "leave_one_out": f"leave-one-{'group-' if settings['n_groups'] else ''}out cross-validation",
    }[settings["folds"]]
    whole = "each group stayed in one fold, and " if settings["n_groups"] else ""
    yield (
        f"Predictive ability (Q²) was estimated by {scheme}; {whole}centring and scaling were refitted in "
        "each training set."
    )
    if "covariates" in settings and (terms := adjusted_for(result)):  # earlier results were not adjusted
        paired = " (multilevel PLS)" if settings["grouping"] == "within" else ""
        yield (
            f"Features and response were adjusted for {in_words(terms)} within each training set{paired}, "
            "the response's residuals were permuted, and Q² is the share of the variation that this left."
        )
    if "auto" in (settings["model"].get("n_components"), settings["model"].get("n_orthogonal")):
        how = "an inner cross-validation of each training set" if settings["nested"] else "cross-validation"
        yield f"The number of components was chosen by {how}, and chosen again in every permutation."
    if settings["model"].get("ridge") == "auto" and settings["model"]["tol"] is None and result.n_orthogonal:
        yield "The ridge was chosen anew in every training set and permutation."
    if result.classes and settings.get("boundary") == "balanced":
        yield "Classes were assigned by a boundary midway between their mean held-out predictions."
    if result.classes:
        yield "The confidence interval of the AUROC is Newcombe's (2006) score interval."
    draws = counted(result.n_permutations, "random permutation")
    if settings["exact"]:
        draws = "all distinct arrangements"
    yield (
        f"The whole procedure was repeated for {draws} of the response, and the model was judged by the "
        f"permutation p-value of Q² at a level of {settings['alpha']:g}."
    )


def _feature_test(result: FeatureResult) -> Iterator[str]:
    settings = result.settings
    status = result.status.reshape(len(result.features), -1)[:, 0]
    if unusable := int(np.isin(status, ("constant", "too_few_values")).sum()):
        yield f"The feature test left out {counted(unusable, 'feature')} with constant or too few values."
    if settings["grouping"] == "whole":
        yield "The feature test used group means."
    if terms := adjusted_for(result):
        adjusted = in_words(terms)
        yield f"For the feature test, features and response were adjusted for {adjusted} by least squares."
    if settings.get("covariates") or settings.get("groups_cross_blocks"):
        yield "Their residuals were permuted, and adjusted again (Freedman and Lane, 1983)."
    if settings.get("chose_counts"):
        yield "Its numbers of components were chosen once, by 7-fold cross-validation."
    yield _null(result)
    if settings.get("unequal_spread"):
        yield (
            "Because the classes differed in spread, a marginal p-value below 0.01 was raised, where it was "
            "smaller, to that of the t distribution with Satterthwaite's degrees of freedom for the variance "
            "ratio of all features together."
        )
    if settings.get("separate_responses"):
        yield f"Each {'class, against the rest,' if result.classes else 'response'} had a model of its own."
    yield _counting(result)
    if settings["correction"] == "none":
        rule = result.rule.removesuffix(", uncorrected")
        yield f"Features were selected at {rule}, without correction for multiple testing."
    else:
        rate = f"{CORRECTION_NAMES[settings['correction']]} of {settings['alpha']:g}"
        family = "features and responses" if len(result.responses) > 1 else "features"
        yield f"Features were selected at a {rate}, over all usable {family}."
        yield "Those whose marginal p-value alone passed the same correction were called associated."


def _effects(result: FeatureResult) -> Iterator[str]:
    settings = result.settings
    if np.isfinite(result.difference).any():
        method = "HC2 standard errors with Satterthwaite's degrees of freedom"
        if settings["equal_variance"]:
            method = "ordinary least-squares standard errors"
        elif result.classes and not adjusted_for(result):
            method = "Welch's method"
        effects = "differences of class means" if result.classes else "slopes"
        level = f"{100 * (1 - settings['alpha']):g}%"
        yield f"The {level} confidence intervals of {effects} are from {method}, uncorrected."
    if np.isfinite(result.log2_fold_change_low).any():
        is_linear = settings["measured_as"] == "linear"
        means = "arithmetic means, with intervals by the delta method" if is_linear else "geometric means"
        yield f"Fold changes are ratios of {means}."
    if len(result.classes) > 2:
        yield "Each class was set against the rest, and Simes's rule joined these into an overall p-value."
    if n_subsamples := settings.get("stability"):
        subsamples = counted(n_subsamples, f"random {1 - 1 / ONE_OUT_OF:.0%} subsample")
        yield f"Stability is the share of {subsamples} in which the whole test found a feature again."


def _null(result: FeatureResult) -> str:
    settings = result.settings
    tested = statistic_named(settings["statistic"])
    statistic, refit = tested.label, "refitting the model"
    if settings["model"].get("n_orthogonal"):
        refit += ", orthogonal filter included" if settings["refit_osc"] else " with the filter held fixed"
    if settings["null"] == "response":
        scale = ", from the vector scaled to unit length," if tested.is_coefficient else ""
        return f"Each feature's {statistic}{scale} was tested by permuting the response and {refit}."
    moved = "that feature alone"
    if settings["null"] == "subset":
        moved = f"random subsets of {100 * settings['subset_fraction']:g}% of those features"
    marginal = "slope on the response (with its HC2 standard error)"
    if result.classes and adjusted_for(result):
        marginal = "adjusted difference of class means (with its HC2 standard error)"
    elif result.classes:
        marginal = "difference of class means (Welch's t)"
    if settings.get("equal_variance", True):
        marginal = "covariance with the response"
    return (
        f"Each feature's {marginal} was tested by permutation. For features with p < "
        f"{settings['filter_alpha']:g}, the {statistic} was then tested, two-sided, by permuting {moved} "
        f"and {refit}; a feature's p-value was the larger of the two."
    )


def _counting(result: FeatureResult) -> str:
    settings, refits = result.settings, counted(result.n_refits, "refit")
    if settings["exact"]:
        return f"All distinct arrangements were enumerated, for {refits} in all."
    stops, asked = settings["stopping_exceedances"], settings["n_permutations"]
    if stops is None or asked != "auto":
        draws = counted(result.n_permutations.max() if asked == "auto" else asked, "random permutation")
        return f"Each feature was compared with {draws}, for {refits} in all."
    sequentially = (
        "were drawn sequentially, with anytime-valid Besag-Clifford p-values (Fischer, Barry and Ramdas, "
        "arXiv:2404.15586), until rejection or"
    )
    splitting = "estimated by adaptive multilevel splitting (Cérou and Guyader, 2007), down to 1e-30"
    if settings.get("estimate_tails") and settings["null"] == "feature":
        return (
            f"Marginal permutations {sequentially} {stops['marginal']} exceedances, and these counts decided "
            f"which features were associated. Each feature past the filter was refitted under up to "
            f"{INTERVAL_DRAWS} permutations. Associated features' p-values that were too small to count were "
            f"{splitting}. This took {refits}."
        )
    marginal = "" if settings["null"] == "response" else f" ({stops['marginal']} for the marginal test)"
    counting = f"Permutations {sequentially} {stops['refit']} exceedances{marginal}, for {refits} in all."
    estimating = f" Marginal p-values that were too small to count were {splitting}."
    return counting + estimating * bool(settings.get("estimate_tails"))
