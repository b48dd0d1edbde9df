from dataclasses import dataclass, field

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowjury.scoring.vote import Juror, Vote


@dataclass
class Lookup:
    """Answers from a table, by the row's number, and counts the rows that it is asked about."""

    answers: np.ndarray
    asked: list = field(default_factory=list)
    n_inputs = 1

    @property
    def n_outputs(self):
        return self.answers.shape[1]

    def apply(self, rows):
        self.asked += rows[:, 0].tolist()
        return self.answers[rows[:, 0].astype(int)]


def jury(answers, weights, **rule):
    seats = enumerate(zip(answers, weights, strict=True))
    return Vote(tuple(Juror(str(n), (Lookup(np.array(a)),), w) for n, (a, w) in seats), **rule)


@given(
    st.lists(st.integers(0, 4), min_size=1, max_size=5).filter(any),
    st.integers(2, 4),
    st.booleans(),
    st.sampled_from([None, 1e-4, 0.25, 0.5, 0.9]),
)
def test_stopping_early_never_changes_a_verdict(weights, n_classes, hard, threshold):
    answers = np.random.default_rng(0).dirichlet([0.2] * n_classes, (len(weights), 500))
    vote, rows = jury(answers, weights, hard=hard, threshold=threshold), np.arange(500.0)[:, None]
    expected = vote.verdicts(vote.shares(vote.ballots(rows)))
    assert np.array_equal(vote.predict(rows), expected)
    assert np.array_equal(vote.predict(rows, any_attack=True) > 0, expected > 0)


def test_the_last_juror_is_asked_only_where_the_others_disagree():
    yes, no = [0.0, 1.0], [1.0, 0.0]
    vote = jury([[yes, no, yes], [yes, no, no], [no, yes, no]], [1, 1, 1], hard=True)
    assert vote.predict(np.arange(3.0)[:, None]).tolist() == [1, 0, 0]
    assert vote.jurors[2].parts[0].asked == [2]


@pytest.mark.parametrize(("threshold", "verdict"), [(None, 0), (0.5, 2), (0.55, 2), (0.6, 0)])
def test_a_threshold_counts_all_attack_classes_together(threshold, verdict):
    vote = jury([[[0.45, 0.25, 0.30]]], [1], threshold=threshold)
    assert vote.predict(np.zeros((1, 1))).tolist() == [verdict]
