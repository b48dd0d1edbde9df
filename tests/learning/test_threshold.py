import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from flowjury.learning.threshold import choose_threshold

RANDOM = np.random.default_rng(0)
ATTACK = RANDOM.random(2000) < 0.3
SCORES = np.where(ATTACK, RANDOM.beta(4, 2, 2000), RANDOM.beta(1, 5, 2000)).round(2)


def test_the_default_has_the_best_f1_within_one_percent_of_false_alarms():
    allowed = [t for t in np.unique(SCORES) if (SCORES[~ATTACK] >= t).mean() <= 0.01]
    flagged = choose_threshold(SCORES, ATTACK) <= SCORES
    assert f1_score(ATTACK, flagged) == max(f1_score(ATTACK, t <= SCORES) for t in allowed)
    assert flagged[~ATTACK].mean() <= 0.01


@given(st.floats(0, 0.99))
def test_a_budget_is_spent_as_far_as_tied_scores_allow(budget):
    normal, threshold = SCORES[~ATTACK], choose_threshold(SCORES, ATTACK, budget)
    assert (normal >= threshold).mean() <= budget
    assert (normal >= normal[normal < threshold].max()).mean() > budget


def test_classes_far_apart_are_cut_in_the_middle():
    assert choose_threshold(np.array([0.0, 0.125, 0.875, 1.0]), np.arange(4) > 1) == 0.5
