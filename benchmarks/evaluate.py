"""Scoring verdicts: per-class scores, the confusion matrix, both curves and their areas."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

import flowjury
from benchmarks.harness import FLOWJURY, Row, time_call, time_command
from flowjury.metrics.confusion import Confusion
from flowjury.metrics.curves import rank_curves
from flowjury.metrics.splits import Codes
from flowjury.simulation.network import simulate

SIZES = (2_000, 200_000, 2_000_000)
HOSTS = (5, 50, 500)  # for eight hours
CLASSES = 5


def ours(truth: Codes, predicted: Codes, scores: NDArray[np.float64]) -> list[float]:
    confusion, curves = Confusion(truth, predicted, CLASSES), rank_curves(truth > 0, scores)
    assert curves is not None
    for code in range(CLASSES):
        confusion.of_class(code)
    return [confusion.macro_f1().value, curves.roc_auc.value, curves.average_precision.value]


def with_scikit_learn(truth: Codes, predicted: Codes, scores: NDArray[np.float64]) -> list[float]:
    metrics.confusion_matrix(truth, predicted)
    f1 = metrics.precision_recall_fscore_support(truth, predicted)[2]
    false_alarms, caught, _ = metrics.roc_curve(truth > 0, scores)
    precision, recall, _ = metrics.precision_recall_curve(truth > 0, scores)
    return [f1.mean(), metrics.auc(false_alarms, caught), -np.diff(recall) @ precision[:-1]]


def run(scratch: Path) -> Iterator[Row]:
    random = np.random.default_rng(0)
    for size in SIZES:
        truth, guess = random.integers(CLASSES, size=(2, size))
        predicted = np.where(random.random(size) < 0.9, truth, guess)
        rows = truth, predicted, random.normal(2 * (predicted > 0))
        np.testing.assert_allclose(ours(*rows), with_scikit_learn(*rows))
        yield Row(
            "Scores and curves",
            "Python",
            f"{size:,} verdicts",
            time_call(partial(ours, *rows)),
            {"scikit-learn": time_call(partial(with_scikit_learn, *rows))},
            "Ours also gives intervals.",
        )
    model, log = scratch / "evaluate.fjm", scratch / "evaluate.log"
    attacks = ["beacon", "horizontal-scan", "brute-force"]
    flowjury.train(simulate(0, hosts=10, hours=4, attacks=attacks).flows, model)
    for hosts in HOSTS:
        flows = simulate(1, hosts=hosts, hours=8, attacks=attacks).flows
        flowjury.convert(flows, log)
        cost = time_command([*FLOWJURY, "evaluate", log, "--model", model])
        remark = "With the leak audit and the robustness table."
        yield Row("evaluate", "command", f"{len(flows):,} flows", cost, remark=remark)
