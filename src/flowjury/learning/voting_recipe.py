"""`--method voting`: the ensemble of Bamhdi, Abrar and Masoodi (2021).

A decision tree chooses ten features. Five classifiers learn from four fifths of the rows, and a
particle swarm weighs their hard votes for accuracy on the other fifth. What the paper leaves open
is as scikit-learn has it.
"""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.svm import SVC

from flowjury.core.errors import FlowjuryError
from flowjury.core.threads import cores
from flowjury.learning.knn import TieAwareKNN
from flowjury.learning.lesson import HeldOut, Lesson, Outcome
from flowjury.learning.members import Chain
from flowjury.learning.perceptron import fit_perceptron
from flowjury.learning.selection import TreeSelector
from flowjury.learning.swarm import ParticleSwarm, fit_weights
from flowjury.learning.tree_parts import forest_part
from flowjury.scoring.distinct import distinct_rows
from flowjury.scoring.kernels import KernelProjection
from flowjury.scoring.perceptron import Softmax
from flowjury.scoring.scaling import fit_scaling
from flowjury.scoring.vote import Juror, Vote

FEATURES = 10
NEIGHBOURS = 5
MAX_ROWS = 150_000  # more than NSL-KDD has; an SVM's time grows as the square of its rows


def fit_voting(lesson: Lesson) -> Outcome:
    lesson = _within_limit(lesson)
    split, fitting, held = next(lesson.splits(5), ("", np.arange(0), np.arange(0)))
    if len(fitting) < NEIGHBOURS:
        raise FlowjuryError(
            f"the voting method needs at least {NEIGHBOURS + 2} labelled rows, "
            f"and there are {len(lesson.rows)}"
        )
    selector = TreeSelector(FEATURES, random_state=lesson.seed)
    ranking = selector.fit(lesson.rows[fitting], lesson.classes[fitting]).ranking_[:FEATURES]
    lesson = lesson.columns(ranking)
    scaling = fit_scaling(lesson.rows[fitting])
    scaled = replace(lesson.take(fitting), rows=scaling.apply(lesson.rows[fitting]))
    with ThreadPoolExecutor(cores()) as pool:  # the slowest start first
        jobs = {name: pool.submit(fit, scaled) for name, fit in reversed(MEMBERS.items())}
        jurors = [Juror(name, (scaling, *jobs[name].result())) for name in MEMBERS]
    rows, inverse, _ = distinct_rows(lesson.rows[held])
    ballots = Vote(tuple(jurors), hard=True).ballots(rows)[:, inverse]
    truth = lesson.classes[held]
    found = fit_weights(ballots, truth, hard=True, swarm=ParticleSwarm(seed=lesson.seed))
    weighted = (replace(j, weight=float(w)) for j, w in zip(jurors, found.position, strict=True))
    vote = Vote(tuple(weighted), hard=True)
    choices = {"swarm_accuracy": (1 - found.history).round(6).tolist()}
    return Outcome(vote, HeldOut(split, truth, vote.shares(ballots)), choices, ranking)


def _within_limit(lesson: Lesson) -> Lesson:
    if len(lesson.rows) <= MAX_ROWS:
        return lesson
    logging.getLogger(__name__).info(
        "The voting method learns from a random %s of the %s rows.",
        *(f"{count:,}" for count in (MAX_ROWS, len(lesson.rows))),
    )
    chosen = np.random.default_rng(lesson.seed).random(len(lesson.rows))
    chosen[np.unique(lesson.classes, return_index=True)[1]] = 0  # no class is lost
    return lesson.take(np.sort(chosen.argsort(kind="stable")[:MAX_ROWS]))


def _random_forest(lesson: Lesson) -> Chain:
    forest = RandomForestClassifier(25, random_state=lesson.seed)
    return (forest_part(forest.fit(lesson.rows, lesson.classes)),)


def _extra_trees(lesson: Lesson) -> Chain:
    rows, classes, weights, _ = lesson.sample()
    forest = ExtraTreesClassifier(random_state=lesson.seed)
    return (forest_part(forest.fit(rows, classes, weights)),)


def _neighbours(lesson: Lesson) -> Chain:
    return (TieAwareKNN(NEIGHBOURS).fit(lesson.rows, lesson.classes).part_,)


def _perceptron(lesson: Lesson) -> Chain:
    return fit_perceptron(lesson.rows, lesson.classes, lesson.n_classes, lesson.seed)


def _support_vectors(lesson: Lesson) -> Chain:
    """A weight multiplies a row's penalty, so the distinct rows have the optimum of all rows."""
    rows, classes, weights, n_classes = lesson.sample()

    def against_the_rest(code: int) -> SVC:
        return SVC(gamma=1 / rows.shape[1]).fit(rows, classes == code, weights)

    with ThreadPoolExecutor(cores()) as pool:
        return machine_parts(
            list(pool.map(against_the_rest, range(int(n_classes == 2), n_classes)))
        )


def machine_parts(machines: list[SVC]) -> Chain:
    """One RBF machine a class (for two classes, the second's alone), sharing support vectors."""
    vectors, inverse, _ = distinct_rows(np.concatenate([m.support_vectors_ for m in machines]))
    width = max(len(machines), 2)
    codes = np.arange(width)[-len(machines) :]
    coefficients, offsets = np.zeros((len(vectors), width)), np.zeros(width)
    owners = np.repeat(codes, [len(machine.support_vectors_) for machine in machines])
    np.add.at(coefficients, (inverse, owners), np.concatenate([m.dual_coef_[0] for m in machines]))
    offsets[codes] = [machine.intercept_[0] for machine in machines]
    margins = KernelProjection(vectors, coefficients, offsets, "rbf", float(machines[0].gamma))
    return margins, Softmax(width)


# Cheapest to ask first.
MEMBERS: dict[str, Callable[[Lesson], Chain]] = {
    "random forest": _random_forest,
    "MLP": _perceptron,
    "KNN": _neighbours,
    "extra trees": _extra_trees,
    "SVM": _support_vectors,
}
