"""`--method jury`: the members, features, weights and threshold that validate best."""

from dataclasses import replace

import numpy as np

from flowjury.learning.lesson import HeldOut, Lesson, Outcome
from flowjury.learning.members import MEMBERS, rare_class_weights
from flowjury.learning.swarm import ParticleSwarm, fit_weights
from flowjury.learning.threshold import choose_threshold
from flowjury.scoring.vote import Juror, Vote, attack_score


def fit_jury(lesson: Lesson) -> Outcome:
    def fit(part: Lesson) -> Vote:
        sample = part.sample(150_000)
        return Vote(tuple(Juror(n, m(sample, part.seed, part.compact)) for n, m in MEMBERS.items()))

    splits = list(lesson.splits(4))
    vote = fit(lesson)
    if not splits:
        return Outcome(replace(vote, threshold=0.5), None, {})
    ballots = np.concatenate([fit(lesson.take(a)).ballots(lesson.rows[b]) for _, a, b in splits], 1)
    truth = np.concatenate([lesson.classes[b] for _, _, b in splits])
    rare = rare_class_weights(truth, lesson.n_classes)
    swarm = ParticleSwarm(seed=lesson.seed)
    weights = fit_weights(ballots, truth, hard=False, row_weights=rare, swarm=swarm).position
    vote = Vote(tuple(replace(j, weight=w) for j, w in zip(vote.jurors, weights, strict=True)))
    shares = vote.shares(ballots)
    threshold = choose_threshold(attack_score(shares), truth > 0, lesson.false_alarms)
    return Outcome(replace(vote, threshold=threshold), HeldOut(splits[0][0], truth, shares), {})
