from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold

from gpuperm import PLS, GeneticSelector
from gpuperm.selection import genetic
from gpuperm.selection.evolution import Generation, breed
from gpuperm.selection.training import TuningData
from tests.estimators.support import latent_data
from tests.selection.support import plain_press


def small(**settings):
    defaults = {"population_size": 30, "patience": 10, "cv": KFold(4), "outer_cv": None, "random_state": 0}
    return GeneticSelector(3, **defaults | settings)


def fitness_of(X, y, backend="cpu"):
    return genetic.Fitness(
        TuningData(X, y.reshape(len(X), -1), None, "unit", "auto"), KFold(4), None, 3, backend, 0
    )


def test_fitness_is_q2_at_the_best_number_of_components_in_any_batches(monkeypatch):
    X, y = latent_data(22, 15)
    masks = np.random.default_rng(0).random((7, 15)) < 0.4
    splits = list(KFold(4).split(X))
    expected = [1 - plain_press(X[:, mask], y[:, None], splits, 3).min() / (22 * y.var()) for mask in masks]
    assert_allclose(fitness_of(X, y)(masks), expected, atol=1e-9)
    monkeypatch.setattr(genetic, "HOST_VALUES", 1)
    assert_allclose(fitness_of(X, y)(masks), expected, atol=1e-9)


@pytest.mark.gpu
@pytest.mark.parametrize("n_responses", [1, 2])
def test_the_gpu_agrees_with_the_cpu(n_responses):
    X, y = latent_data(30, 40, n_responses)
    masks = np.random.default_rng(0).random((200, 40)) < np.linspace(0.02, 1, 200)[:, None]
    assert_allclose(fitness_of(X, y, "cuda").press(masks), fitness_of(X, y).press(masks), rtol=1e-9)
    on_gpu, on_cpu = (small(backend=backend).fit(X, y) for backend in ("cuda", "cpu"))
    assert_array_equal(on_gpu.support_, on_cpu.support_)


def test_finds_the_best_of_all_subsets():
    X, y = latent_data(24, 8)
    masks = np.array(list(product([False, True], repeat=8))[1:])
    selector = GeneticSelector(3, cv=KFold(4), outer_cv=None, random_state=0).fit(X, y)
    assert_array_equal(selector.support_, masks[fitness_of(X, y)(masks).argmax()])


def test_a_child_must_be_fitter_than_the_worst_and_not_dominated():
    def admitted(size, fitness):
        population = Generation(np.arange(6) < np.array([[3], [5]]), np.array([0.8, 0.2]))
        population.offer(np.arange(6) < size, fitness)
        assert population.fitness[0] == 0.8
        return population.fitness[1] == fitness

    assert [admitted(*child) for child in [(1, 0.1), (4, 0.5), (3, 0.5), (6, 0.9)]] == [
        False,
        False,
        True,
        True,
    ]


def test_parents_are_drawn_in_proportion_to_their_rank():
    population = Generation(np.eye(4, dtype=bool), np.array([0.5, -90, 0.51, 0.1]))
    assert_allclose(
        population.parents(20000, np.random.default_rng(0)).mean(axis=0), [0.3, 0.1, 0.4, 0.2], atol=0.015
    )


def test_crossover_swaps_one_tail_and_mutation_flips_one_bit():
    zeros, rng = np.zeros((50, 9), dtype=bool), np.random.default_rng(0)
    first, second = np.split(breed(zeros, ~zeros, 1, rng), 2)
    assert_array_equal(first, ~second)
    assert (np.diff(first).sum(axis=1) == 1).all()
    assert breed(zeros, ~zeros, 0, rng).sum(axis=1).tolist() == [1] * 50 + [8] * 50


def test_a_descriptor_that_differs_in_three_samples_is_dropped():
    X, y = latent_data(24, 5)
    X[:, 0] = np.arange(24) % 8 == 0
    y += 1000 * X[:, 0]
    assert not small().fit(X, y).support_[0]
    assert small(near_constant=2).fit(X, y).support_[0]


def test_predictivity_repeats_the_search_in_each_outer_fold():
    X, y = latent_data(24, 12)
    press = 0
    for train, held in KFold(3).split(X):
        inner = small().fit(X[train], y[train])
        model = PLS(inner.n_components_).fit(inner.transform(X[train]), y[train])
        press += np.sum((y[held] - model.predict(inner.transform(X[held]))) ** 2)
    assert small(outer_cv=KFold(3)).fit(X, y).q2_ == pytest.approx(1 - press / (24 * y.var()))


def test_on_noise_the_fitness_is_high_and_the_predictivity_is_not():
    rng = np.random.default_rng(0)
    fits = [small(outer_cv=3).fit(rng.normal(size=(24, 40)), rng.normal(size=24)) for _ in range(6)]
    assert np.mean([fit.fitness_ for fit in fits]) > 0.4
    assert np.mean([fit.q2_ for fit in fits]) < 0


def test_a_search_that_is_cut_short_says_so():
    with pytest.warns(ConvergenceWarning, match="raise max_generations"):
        small(max_generations=2).fit(*latent_data(24, 30))
