import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from flowjury.metrics.curves import MAX_POINTS, rank_curves


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 6)), max_size=30))
def test_curves_and_areas_match_scikit_learn_with_ties(rows):
    attack, scores = np.array([*rows, (True, 3), (False, 2)]).T
    attack, scores = attack == 1, scores / 6
    found = rank_curves(attack, scores)
    assert found.roc_auc.value == pytest.approx(metrics.roc_auc_score(attack, scores))
    assert found.average_precision.value == pytest.approx(
        metrics.average_precision_score(attack, scores)
    )
    roc = np.array(metrics.roc_curve(attack, scores, drop_intermediate=False))
    np.testing.assert_allclose([found.false_alarm_rate, found.recall, found.threshold], roc[:, 1:])
    np.testing.assert_allclose(
        found.precision, metrics.precision_recall_curve(attack, scores)[0][-2::-1]
    )


def test_one_kind_of_row_has_no_curves():
    assert rank_curves(np.ones(3, bool), np.arange(3.0)) is None
    assert rank_curves(np.zeros(3, bool), np.arange(3.0)) is None


def test_a_long_curve_is_thinned_and_keeps_its_shape():
    random = np.random.default_rng(0)
    attack = random.random(20_000) < 0.2
    found = rank_curves(attack, random.normal(2 * attack))
    assert len(found.recall) <= MAX_POINTS
    assert (found.false_alarm_rate[-1], found.recall[-1]) == (1, 1)
    area = metrics.auc(found.false_alarm_rate, found.recall)
    assert area == pytest.approx(found.roc_auc.value, abs=1e-3)


def test_grouped_intervals_cover_the_areas_of_the_whole_population():
    random = np.random.default_rng(0)

    def draw(n_groups):
        groups = np.arange(n_groups).repeat(200)
        attack = random.random(len(groups)) < 0.3
        return attack, random.normal(attack * random.normal(1.5, 1, n_groups)[groups]), groups

    whole = rank_curves(*draw(2000))
    samples = [rank_curves(*draw(20)) for _ in range(200)]
    for name in ("roc_auc", "average_precision"):
        truth, found = getattr(whole, name).value, [getattr(each, name) for each in samples]
        assert 0.9 <= np.mean([each.low <= truth <= each.high for each in found]) < 0.995
