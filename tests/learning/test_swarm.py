import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from flowjury.learning.swarm import ParticleSwarm, fit_weights


def test_the_swarm_finds_the_deepest_of_many_pits_and_repeats_itself():
    def rastrigin(swarm):
        x = 10 * (swarm - [0.23, 0.71])
        return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)

    found = ParticleSwarm(steps=100).minimise(rastrigin, 2)
    assert found.position == pytest.approx([0.23, 0.71], abs=1e-3)
    assert (np.diff(found.history) <= 0).all()
    assert np.array_equal(found.history, ParticleSwarm(steps=100).minimise(rastrigin, 2).history)


def test_soft_weights_are_scipy_s_optimum():
    right = np.random.default_rng(0).beta([[4], [3]], 1, (2, 500)).round(4)
    found = fit_weights(np.stack([right, 1 - right], axis=2), np.zeros(500, int), hard=False)
    best = minimize_scalar(lambda w: -np.log([w, 1 - w] @ right).mean(), bounds=(0, 1))
    assert found.position == pytest.approx([best.x, 1 - best.x], abs=1e-3)


def test_one_good_hard_voter_outweighs_two_that_err_together():
    truth = np.arange(100) % 2
    wrong = np.where(np.arange(100) < 30, 1 - truth, truth)
    found = fit_weights(np.eye(2)[[wrong, wrong, truth]], truth, hard=True)
    assert found.cost == 0
    assert found.position[2] > 0.5
