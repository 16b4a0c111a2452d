"""`set_test`: which bands or pathways carry the signal?"""

from dataclasses import replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpuperm.analysis.model_test import default_model
from gpuperm.analysis.set_result import SetResult
from gpuperm.crossval.folds import make_folds
from gpuperm.crossval.set_fits import SetFits, training_data
from gpuperm.crossval.set_folds import HeldOutSearch, search_in_folds, squares_to_explain
from gpuperm.crossval.set_scores import draw_flops, n_refits
from gpuperm.crossval.set_search import (
    TIE,
    Search,
    n_reaching,
    on_one_scale,
    rounds_of_draws,
)
from gpuperm.data.dataset import collect
from gpuperm.data.permutations import resolution_sentence
from gpuperm.data.sets import make_sets
from gpuperm.execution.machine import check_memory
from gpuperm.execution.run import open_run
from gpuperm.models.specification import ModelSpecification
from gpuperm.options import RunOptions, SetOptions, ValidationOptions, check_flag
from gpuperm.resampling.corrections import adjust, fewest_together
from gpuperm.resampling.counting import p_from_counts
from gpuperm.wording import some


def set_test(
    X: ArrayLike,
    y: ArrayLike,
    sets: Any = None,
    model: Any = None,
    *,
    cv: Any = SetOptions.cv,
    n_permutations: int = SetOptions.n_permutations,
    alpha: float = SetOptions.alpha,
    correction: str = SetOptions.correction,
    max_components: int = SetOptions.max_components,
    join_identical: bool = SetOptions.join_identical,
    validate_search: bool = True,
    blocks: Any = None,
    groups: Any = None,
    covariates: Any = None,
    positive_class: Any = None,
    random_state: Any = None,
    backend: Any = RunOptions.backend,
    n_jobs: int | None = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> SetResult:
    """Test each set of features alone, and select the few sets that suffice to predict y.

    Parameters
    ----------
    sets
        A number of bands (on a spectrum) or of clusters of correlated features; a list of (low, high)
        positions; a mapping from a set's name to feature names, as `read_gmt` gives; or a label for each
        feature. The default is 20 bands or clusters. Sets may overlap, and differ in size.
    model, cv, max_components
        As in `model_test`. The folds are drawn once.
    n_permutations
        For each set alone. The steps of the search stop sooner, once they are decided.
    alpha
        The level at which a set is associated, and at which a step of the search passes.
    correction
        Over the sets, for `associated`: ``"max_t"``, or for hundreds of pathways ``"fdr_bh"``; or any other
        of `feature_test`'s. The search always uses max-T.
    validate_search
        Whether to repeat the search in outer folds, for `q2_selected`, `q2_all` and `fold_share`. That is
        most of the time, and changes no selection.
    X, y, join_identical, blocks, groups, covariates, positive_class
        As in `model_test`.
    random_state, backend, n_jobs, checkpoint, progress
        As in `feature_test`.
    """
    options, run_options = SetOptions.among(locals()), RunOptions.among(locals())
    check_flag("validate_search", validate_search)
    given = None if model is None else ModelSpecification.of(model)
    dataset = collect(
        X, y, blocks, groups, positive_class, given is not None and given.is_classifier, covariates
    )
    specification = (given or default_model(dataset)).for_classes(len(dataset.response.classes))

    with open_run(run_options) as run:
        folds = make_folds(
            dataset, ValidationOptions(cv=cv, n_repeats=1, join_identical=join_identical), run.seed, X
        )
        design = folds.design
        data = training_data(run, dataset, folds, specification)
        defined = make_sets(sets, dataset, data.matrix)
        fits = SetFits(data, folds, defined.members, options.max_components)
        rounds = rounds_of_draws(options.alpha, options.n_permutations)
        search = Search(run, "Sets", fits, options.alpha, rounds)
        if not search.sets:
            raise ValueError("No set can be tested: all their features are constant, or have too few values.")
        check_memory(
            5 * len(search.sets) * options.n_permutations,
            f"Keeping {options.n_permutations:,} permutations of {len(search.sets):,} sets",
            "Lower n_permutations.",
        )
        settings = {
            "model": specification.described(),
            "n_folds": folds.n_folds,
            "folds": folds.kind,
            "max_components": options.max_components,
            "join_identical": options.join_identical,
        }
        sizes, columns = np.array(list(map(len, defined.members))), np.concatenate(defined.members)
        arrays = design.identifying_arrays(dataset, folds.labels, design.row_terms, sizes, columns)
        run.claim({"test": "set", **settings, "n_sets": len(sizes)}, options.n_permutations, arrays, None)

        permutations = design.permute(
            data.responses if design.nuisance.n_covariates else data.y, run.seed, options.n_permutations
        )
        n_draws, is_exact = permutations.count or options.n_permutations, permutations.count > 0
        with run.computing(n_draws * sum(draw_flops(fits, (number,)) for number in search.sets), None):
            null = replace(search.null_of_nothing(), permutations=permutations)
            alone = search.alone(null, n_draws, is_main=True)
            tested = _test_alone(alone.unexplained, is_exact, options)
            found = search.select(alone, tested.p_step)
            held_out = HeldOutSearch(np.nan, np.nan, np.full(len(sizes), np.nan), 0)
            if validate_search:
                held_out = search_in_folds(run, dataset, fits, defined.members, options)
            squares = squares_to_explain(run, fits)

    def per_set(values: np.ndarray, blank: Any = np.nan) -> np.ndarray:
        spread = np.full(len(sizes), blank)
        spread[search.sets] = values
        return spread

    def rmsecv(q2: Any) -> Any:
        n_values = len(design.rows) * data.response_map.shape[1]
        return dataset.response.unit * np.sqrt((1 - q2) * squares / n_values)

    names, step = np.array(defined.names, dtype=object), np.zeros(len(sizes), int)
    step[list(found.chosen)] = 1 + np.arange(len(found.chosen))
    q2 = per_set(1 - alone.unexplained[:, 0])
    means = np.where(data.matrix.status == "too_few_values", np.nan, data.matrix.means)
    return SetResult(
        sets=names,
        n_features=sizes,
        member_columns=columns,
        q2=q2,
        rmsecv=rmsecv(q2),
        n_components=per_set(alone.counts.sum(axis=1), 0),
        p_value=per_set(tested.p_value),
        p_adjusted=per_set(tested.p_adjusted),
        associated=per_set(tested.p_adjusted <= options.alpha, False),
        step=step,
        p_step=found.p_step,
        fold_share=held_out.fold_share,
        q2_selected=held_out.q2_selected,
        rmsecv_selected=float(rmsecv(held_out.q2_selected)),
        q2_all=held_out.q2_all,
        rmsecv_all=float(rmsecv(held_out.q2_all)),
        n_permutations=n_draws,
        unmatched=np.array(defined.unmatched, dtype=object),
        axis=defined.axis,
        mean_spectrum=None if defined.axis is None else means,
        features=dataset.features,
        responses=dataset.response.names,
        classes=dataset.response.classes,
        n_samples=len(design.rows),
        n_refits=n_refits(run),
        seed=run.seed,
        settings={
            **settings,
            **design.settings,
            "sets": defined.kind,
            "alpha": options.alpha,
            "correction": options.correction,
            "n_permutations": options.n_permutations,
            "exact": is_exact,
            "n_outer_folds": held_out.n_folds,
            "imputation": data.matrix.imputation,
            "backend": run.workers.name,
        },
        notes=(
            *dataset.notes,
            *design.notes,
            *defined.notes,
            *_listed("Not tested, since no feature in them varies", names[np.isnan(q2)]),
            *tested.notes,
            *_listed("Selected at first, but made needless by later ones", names[list(found.dropped)]),
        ),
    )


class _TestedAlone(NamedTuple):
    """`p_step` compares each set with the best of all, as the first step of the search does."""

    p_value: np.ndarray
    p_adjusted: np.ndarray
    p_step: np.ndarray
    notes: list[str]


def _test_alone(unexplained: np.ndarray, is_exact: bool, options: SetOptions) -> _TestedAlone:
    statistics, n_draws = on_one_scale(-np.log(unexplained)), unexplained.shape[1] - 1
    observed, null = statistics[:, 0], statistics[:, 1:]

    def p_values(values: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        return p_from_counts(np.count_nonzero(values >= thresholds[:, None] - TIE, axis=1), n_draws, is_exact)

    p_value, correction, notes = p_values(null, observed), options.correction, []
    if correction == "max_t":  # step down: each set meets the best of itself and all that are weaker
        order, p_adjusted = np.argsort(observed, kind="stable"), np.empty(len(observed))
        stepped = p_values(np.maximum.accumulate(null[order]), observed[order])
        p_adjusted[order] = np.maximum.accumulate(stepped[::-1])[::-1]
    else:
        p_adjusted = adjust(p_value, correction)
    smallest = float(p_values(null, null.max(axis=1)).min()) if is_exact else 1 / (1 + n_draws)
    needed = fewest_together(smallest, correction, len(observed), options.alpha)
    if needed != 1:
        limit = "no set can pass" if needed is None else f"sets can pass only if {needed} do together"
        notes.append(resolution_sentence(smallest, n_draws, is_exact, limit))
    return _TestedAlone(p_value, p_adjusted, p_from_counts(n_reaching(statistics), n_draws, is_exact), notes)


def _listed(title: str, names: np.ndarray) -> list[str]:
    return [f"{title}: {some(names)}."] if len(names) else []
