import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from flowjury.metrics.confusion import Confusion


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=1, max_size=30), st.booleans())
def test_scores_match_scikit_learn(rows, grouped):
    truth, predicted, groups = np.array(rows).T
    found = Confusion(truth, predicted, 4, groups if grouped else None)
    assert (found.matrix == metrics.confusion_matrix(truth, predicted, labels=range(4))).all()
    assert found.accuracy().value == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert found.macro_f1().value == pytest.approx(
        metrics.f1_score(truth, predicted, average="macro")
    )
    *expected, support = metrics.precision_recall_fscore_support(
        truth, predicted, labels=range(4), zero_division=np.nan
    )
    for code in range(4):
        own = found.of_class(code)
        values = [score.value if score else np.nan for score in (own.precision, own.recall, own.f1)]
        np.testing.assert_allclose(values, np.array(expected)[:, code])
        assert own.rows == support[code]


def test_f1_intervals_are_as_wide_as_the_spread_between_samples():
    random = np.random.default_rng(0)
    found = []
    for _ in range(300):
        truth = random.choice(3, 2000, p=[0.8, 0.15, 0.05])
        predicted = np.where(random.random(2000) < 0.8, truth, random.integers(0, 3, 2000))
        confusion = Confusion(truth, predicted, 3)
        found.append([confusion.macro_f1(), confusion.of_class(2).f1])
    for estimates in zip(*found, strict=True):
        width = np.mean([each.high - each.low for each in estimates])
        assert width == pytest.approx(3.92 * np.std([each.value for each in estimates]), rel=0.15)
