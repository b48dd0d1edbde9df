"""`--method jury`: the features, members, weights and threshold that validate best."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowjury.learning.lesson import HeldOut, Lesson, Outcome, Sample
from flowjury.learning.members import MEMBERS, boosted_trees, rare_class_weights
from flowjury.learning.novelty import novelty_chain, try_novelty, with_novelty
from flowjury.learning.selection import EnsembleSelector
from flowjury.learning.swarm import Optimum, ParticleSwarm, fit_weights, log_loss
from flowjury.learning.threshold import (
    DEFAULT_FALSE_ALARMS,
    USUAL_BUDGETS,
    choose_threshold,
    least_threshold,
)
from flowjury.scoring.distinct import distinct_rows
from flowjury.scoring.part import Matrix
from flowjury.scoring.vote import Codes, Juror, Vote, attack_score

MAX_ROWS = 200_000  # distinct rows in one fit; past this, the largest attack types are thinned

_FOLDS = 4
_FOLD_ROWS = 100_000
_NOVELTY_ROWS = 30_000
_RANKING_ROWS = 4_000
_FEATURE_TRIAL_ROWS = 12_000
_FEW_FEATURES = 8  # so few are not worth halving
_FEATURE_GAIN = 0.15  # half the features must beat all of them by this share of the loss
_SEAT_GAIN = 0.01  # a member must cut the loss by this share to be worth asking
# Extra trees lose to boosted ones on the attacks that validation holds, but hedge best on those
# that it does not: with NSL-KDD's attack types left out in turn, this share lifts their recall
# by one to five points.
_HEDGE, _HEDGE_WEIGHT = "extra trees", 0.15

Split = tuple[str, Codes, Codes]


def fit_jury(lesson: Lesson) -> Outcome:
    splits = list(lesson.splits(_FOLDS))
    if not splits:  # one row a class
        vote = _fit(lesson, lesson.sample(), {_HEDGE: 1.0})
        return Outcome(replace(vote, threshold=0.5), None, {})
    kept = _choose_features(lesson, splits)
    lesson = lesson if kept is None else lesson.columns(kept)

    everyone = dict.fromkeys(MEMBERS, 1.0)
    samples = [lesson.take(fitting).sample(_FOLD_ROWS) for _, fitting, _ in splits]
    tests = [lesson.rows[held] for _, _, held in splits]
    truth = np.concatenate([lesson.classes[held] for _, _, held in splits])
    folds = zip(samples, tests, strict=True)
    ballots = np.concatenate([_ballots(_fit(lesson, s, everyone), t) for s, t in folds], axis=1)
    rare = rare_class_weights(truth, lesson.n_classes)
    found = _hedged(_choose_members(ballots, truth, rare, lesson.seed))
    weights = {name: float(weight) for name, weight in zip(MEMBERS, found, strict=True) if weight}
    shares = np.tensordot(found, ballots, axes=1)
    alone = (round(log_loss(ballot, truth, rare), 5) for ballot in ballots)
    choices: dict[str, Any] = {"loss_alone": dict(zip(MEMBERS, alone, strict=True))}
    choices["loss_together"] = round(log_loss(shares, truth, rare), 5)

    vote = _fit(lesson, lesson.sample(MAX_ROWS), weights)
    if trial := try_novelty(lesson, lambda sample: _fit(lesson, sample, weights)):
        choices["novelty"] = trial._asdict()
    if trial and trial.weight:
        chain = novelty_chain(lesson.sample(_NOVELTY_ROWS), lesson.seed)
        vote = with_novelty(vote, chain, trial.weight)
        shares = (1 - trial.weight) * shares + trial.weight * _held_out_novelty(lesson, splits)

    thresholds = _thresholds(vote, lesson, shares, truth)
    choices["thresholds"] = {"default" if b is None else str(b): t for b, t in thresholds.items()}
    vote = replace(vote, threshold=thresholds[lesson.false_alarms])
    return Outcome(vote, HeldOut(splits[0][0], truth, shares), choices, kept)


def _fit(lesson: Lesson, sample: Sample, weights: Mapping[str, float]) -> Vote:
    chains = {name: MEMBERS[name](sample, lesson.seed, lesson.compact) for name in weights}
    return Vote(tuple(Juror(name, chains[name], weight) for name, weight in weights.items()))


def _ballots(vote: Vote, rows: Matrix) -> NDArray[np.float64]:
    rows, inverse, _ = distinct_rows(rows)
    return vote.ballots(rows).take(inverse, axis=1)


def _choose_features(lesson: Lesson, splits: list[Split]) -> Codes | None:
    """The better half of the features, if boosted trees gain by it in every fold."""
    if len(lesson.names) <= _FEW_FEATURES:
        return None

    def better_half(part: Lesson) -> Codes:
        sample = part.sample(_RANKING_ROWS)
        selector = EnsembleSelector((len(lesson.names) + 1) // 2, random_state=lesson.seed)
        return selector.fit(sample.rows, sample.classes).get_support(indices=True)

    def loss(part: Lesson, test: Lesson) -> float:
        (trees,) = boosted_trees(part.sample(_FEATURE_TRIAL_ROWS), lesson.seed, lesson.compact)
        rare = rare_class_weights(test.classes, lesson.n_classes)
        return log_loss(trees.apply(test.rows), test.classes, rare)

    for _, fitting, held in splits:
        part, test = lesson.take(fitting), lesson.take(held)
        half = better_half(part)
        if loss(part.columns(half), test.columns(half)) >= (1 - _FEATURE_GAIN) * loss(part, test):
            return None
    return better_half(lesson)


def _choose_members(
    ballots: NDArray[np.float64], truth: Codes, row_weights: NDArray[np.float64], seed: int
) -> NDArray[np.float64]:
    """The members' weights, after dismissing, dearest first, each that the others can spare."""

    def weigh(seats: list[int]) -> Optimum:
        swarm = ParticleSwarm(particles=20, steps=30, seed=seed)
        return fit_weights(ballots[seats], truth, hard=False, row_weights=row_weights, swarm=swarm)

    seats = list(range(len(ballots)))
    found = weigh(seats)
    good_enough = found.cost * (1 + _SEAT_GAIN)
    for seat in reversed(range(len(ballots))):
        others = [other for other in seats if other != seat]
        if others and (without := weigh(others)).cost <= good_enough:
            seats, found = others, without
    return np.bincount(seats, found.position, len(ballots)).astype(np.float64)


def _hedged(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    seat = list(MEMBERS).index(_HEDGE)
    if weights[seat] < _HEDGE_WEIGHT:
        weights = weights * (1 - _HEDGE_WEIGHT) / (1 - weights[seat])
        weights[seat] = _HEDGE_WEIGHT
    return weights


def _held_out_novelty(lesson: Lesson, splits: list[Split]) -> Matrix:
    votes = []
    for _, fitting, held in splits:
        chain = novelty_chain(lesson.take(fitting).sample(_NOVELTY_ROWS), lesson.seed)
        votes.append(Juror("", chain).ask(lesson.rows[held]))
    return np.concatenate(votes)


def _thresholds(
    vote: Vote, lesson: Lesson, shares: Matrix, truth: Codes
) -> dict[float | None, float]:
    """For each budget (None is the default rule), from the held-out votes.

    The final members are not the validated ones, and identical rows cross a threshold together.
    So a budget must also hold on the normal rows that the final members were fitted on.
    """
    own = attack_score(vote.shares(_ballots(vote, lesson.rows[lesson.classes == 0])))
    return {
        budget: max(
            choose_threshold(attack_score(shares), truth > 0, budget),
            least_threshold(own, DEFAULT_FALSE_ALARMS if budget is None else budget),
        )
        for budget in (None, *USUAL_BUDGETS, lesson.false_alarms)
    }
