"""Fitting the novelty juror, and trying whether it helps against attacks that training lacks."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowjury.learning.lesson import Lesson, Sample
from flowjury.learning.members import Chain
from flowjury.learning.threshold import USUAL_BUDGETS, choose_threshold
from flowjury.learning.weighted_rows import cluster_rows
from flowjury.metrics.splits import assign_folds
from flowjury.scoring.distinct import distinct_rows
from flowjury.scoring.novelty import Novelty, nearest_distance
from flowjury.scoring.scaling import fit_scaling
from flowjury.scoring.vote import Codes, Juror, Vote, attack_score

NAME = "novelty"

_CENTRES = 256
_ODD_SHARE = 0.01  # a row as far out as this share of normal rows gets half the juror's vote
_LEAST_NORMAL_ROWS = 300  # distinct ones; with fewer, that share cannot be measured
_WEIGHTS = (0.0, 0.03, 0.1, 0.2)  # its shares of the whole vote that are tried
_TRIALS = 4  # with more attack types than this, several are left out at a time
_TRIAL_ROWS = 12_000  # to fit on
_TRIAL_TEST_ROWS = (10_000, 400)  # of normal traffic, and of each attack type
_LEAST_GAIN = 0.005  # in recall of unseen types, after any loss on the seen ones


def novelty_chain(sample: Sample, seed: int) -> Chain:
    scaling = fit_scaling(sample.rows, log=True)
    normal = sample.classes == 0
    rows, weights = scaling.apply(sample.rows[normal]), sample.weights[normal]
    # Rows lie nearer to centres that they helped to make, so every other row only measures.
    centres, _ = cluster_rows(rows[::2], weights[::2, None], _CENTRES, np.random.RandomState(seed))
    if len(rows) > 1:
        rows, weights = rows[1::2], weights[1::2]
    distances, same = np.unique(nearest_distance(rows, centres).round(6), return_inverse=True)
    as_far = np.bincount(same, weights)[::-1].cumsum()[::-1] / weights.sum()
    knots = np.unique(np.searchsorted(-as_far, -np.geomspace(1, as_far[-1], 48)[:-1]))
    knots = knots[knots < len(distances)]
    votes = np.append(_ODD_SHARE / (_ODD_SHARE + as_far[knots]), 1.0)
    distances = np.append(distances[knots], distances[-1] + 1)
    return scaling, Novelty(np.ascontiguousarray(centres), distances, votes, sample.n_classes)


class Trial(NamedTuple):
    weight: float  # 0 where the juror does not earn a seat
    recall_without: float  # of the attack types that were left out
    recall_with: float


def try_novelty(lesson: Lesson, fit_others: Callable[[Sample], Vote]) -> Trial | None:
    """Leave each attack type out of training once, and see what weight catches most of it.

    Every weight gets its own thresholds, and recall is the mean over a few budgets, so the jury
    is the same whichever the user gives. None where there are too few attack types or normal rows.
    """
    sizes = np.bincount(lesson.types[lesson.classes > 0])
    largest_first = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    normal_rows = distinct_rows(lesson.rows[lesson.classes == 0]).rows
    if len(largest_first) < 2 or len(normal_rows) < _LEAST_NORMAL_ROWS:
        return None
    fold, _ = assign_folds(
        lesson.classes, _TRIALS, groups=lesson.groups, times=lesson.times, seed=lesson.seed
    )
    normal_folds = np.unique(fold[lesson.classes == 0])
    caught = np.zeros((2, len(_WEIGHTS)))  # of seen types, and of unseen ones
    met = np.zeros((2, 1))
    for trial in range(min(_TRIALS, len(largest_first))):
        unseen = np.isin(lesson.types, largest_first[trial::_TRIALS])
        held = unseen | (fold == normal_folds[trial % len(normal_folds)])
        if not lesson.classes[~held].any():
            continue
        sample = lesson.take(~held).sample(_TRIAL_ROWS)
        test = _a_few_of_each(lesson, np.flatnonzero(held))
        rows, attack, new = lesson.rows[test], lesson.classes[test] > 0, unseen[test]
        others = fit_others(sample)
        usual = attack_score(others.shares(others.ballots(rows)))
        novel = attack_score(Juror(NAME, novelty_chain(sample, lesson.seed)).ask(rows))
        # A type counts as the root of its size: a flood is not everything, nor two rows much.
        worth = np.bincount(lesson.types[test])[lesson.types[test]] ** -0.5
        kinds = np.stack([attack & ~new, new]) * worth
        met[:, 0] += kinds.sum(axis=1)
        for place, weight in enumerate(_WEIGHTS):
            scores = (1 - weight) * usual + weight * novel
            for budget in (None, *USUAL_BUDGETS):
                threshold = choose_threshold(scores[~new], attack[~new], budget)
                caught[:, place] += kinds @ (scores >= threshold) / (1 + len(USUAL_BUDGETS))
    if not met[1, 0]:
        return None
    seen, recall = caught / np.maximum(met, 1e-9)
    gain = recall - recall[0] - np.maximum(seen[0] - seen, 0)
    best = int(gain.argmax()) if gain.max() >= _LEAST_GAIN else 0
    return Trial(_WEIGHTS[best], round(float(recall[0]), 4), round(float(recall[best]), 4))


def with_novelty(vote: Vote, chain: Chain, weight: float) -> Vote:
    weights = (1 - weight) * vote.weights
    others = (replace(j, weight=float(w)) for j, w in zip(vote.jurors, weights, strict=True))
    return replace(vote, jurors=(*others, Juror(NAME, chain, weight)))


def _a_few_of_each(lesson: Lesson, rows: Codes) -> NDArray[np.intp]:
    rows = np.random.default_rng(lesson.seed).permutation(rows)
    of_type = (rows[lesson.types[rows] == code] for code in np.unique(lesson.types[rows]))
    return np.concatenate([r[: _TRIAL_TEST_ROWS[bool(lesson.classes[r[0]])]] for r in of_type])
