"""The two ways of testing: one model on all the rows, or a new model for each fold."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from flowjury.core.errors import FlowjuryError
from flowjury.evaluation import robustness
from flowjury.evaluation.audit import among, fingerprints, in_training
from flowjury.evaluation.measure import Answers, Exam, ask, measure
from flowjury.evaluation.results import Evaluation, FoldScores
from flowjury.metrics.splits import ALWAYS_TRAINED, Codes, assign_folds
from flowjury.scoring.model import Model

SPLITS = ("capture", "time", "random")
MAX_FOLDS = 100


def try_model(
    model: Model,
    exam: Exam,
    training: pl.DataFrame | None = None,
    attack_flows: Sequence[pl.DataFrame] = (),
    home: Iterable[str] = (),
) -> Evaluation:
    """`training` is the training rows' features; `attack_flows` are those behind the channels."""
    trained_on = None if training is None else in_training(exam.features, training)
    answers = Answers(*ask(model, exam.frame, exam.key), exam.key.seen_by(model), trained_on)
    found = measure(exam, answers, model.training.method)
    if model.unit == "channel":
        counts = robustness.try_channels(model, attack_flows, home)
    elif unknown := robustness.unknown_columns(model, exam.frame):
        return _without_robustness(found, unknown)
    else:
        counts = robustness.try_rows(model, exam.frame.filter(exam.key.truth > 0))
    return replace(found, robustness=robustness.evasions(counts))


def cross_validate(
    fit: Callable[[Codes], Model], exam: Exam, split: str, n_folds: int, seed: int
) -> Evaluation:
    """Judge each row by a model that `fit` made from the rows of the other folds."""
    truth, fold = exam.key.truth, _folds(exam, split, n_folds, seed)
    numbers, prints = np.unique(fold), fingerprints(exam.features)
    predicted, scores = np.zeros_like(truth), np.zeros(len(truth))
    seen, trained_on = pl.Series(dtype=pl.Boolean).clear(len(truth)), np.zeros(len(truth), np.bool_)
    counts, unknown, folds = [], [], []
    for number in numbers:
        held, rest = np.flatnonzero(fold == number), np.flatnonzero(fold != number)
        model, rows = fit(rest), exam.frame[held]
        predicted[held], scores[held] = ask(model, rows, exam.key)
        seen = exam.key.seen_by(model).zip_with(pl.Series(fold == number), seen)
        trained_on[held] = among(prints[held], prints[rest])
        unknown += robustness.unknown_columns(model, rows)
        if model.unit != "channel" and not unknown:
            counts.append(robustness.try_rows(model, rows.filter(truth[held] > 0)))
        captures = exam.captures[held] if split == "capture" and exam.captures is not None else None
        folds.append(_fold_scores(truth[held], predicted[held], captures))
        logging.getLogger(__name__).info("Fold %d of %d is done.", len(folds), len(numbers))
    found = measure(exam, Answers(predicted, scores, seen, trained_on), model.training.method)
    found = replace(found, split=split, folds=folds)
    if unknown:
        return _without_robustness(found, unknown)
    return replace(found, robustness=robustness.evasions(np.sum(counts, axis=0)) if counts else [])


def _folds(exam: Exam, split: str, n_folds: int, seed: int) -> Codes:
    """Each row's fold. Whichever is held out, both attacks and normal rows remain."""
    truth, attack = exam.key.truth, (exam.key.truth > 0).astype(np.intp)
    if split == "capture":
        fold = _by_capture(exam.captures, attack, n_folds, seed)
    elif split == "time" and exam.times is None:
        raise FlowjuryError("a table has no times to split by; use --cross-validate random")
    else:
        times = exam.times.to_numpy() if split == "time" and exam.times is not None else None
        fold = assign_folds(truth, n_folds, times=times, seed=seed).fold
        # Leaving a class's only row untested would flatter the scores.
        fold[fold == ALWAYS_TRAINED] = 0
        fold = fold.max() - fold  # the earliest stretch first
    for side, name in enumerate(("normal rows", "attacks")):
        if not np.ptp(fold[attack == side]):
            where = "capture" if split == "capture" else "fold"
            raise FlowjuryError(
                f"all the {name} are in one {where}, so holding it out leaves none to learn from"
                + "; use --cross-validate time" * (split == "capture" and exam.times is not None)
            )
    return fold


def _by_capture(captures: pl.Series | None, attack: Codes, n_folds: int, seed: int) -> Codes:
    if captures is None:
        raise FlowjuryError(
            "splitting by capture needs several inputs; each file or folder named is one capture"
        )
    groups = captures.to_numpy().astype(np.intp)
    if captures.n_unique() <= n_folds:
        return groups
    fold = assign_folds(attack, n_folds, groups=groups, seed=seed).fold
    # Where that cut a capture to spread a side over the folds, the capture is made whole again.
    fold_of = np.zeros(groups.max() + 1, np.intp)
    np.maximum.at(fold_of, groups, fold)
    return fold_of[groups]


def _fold_scores(truth: Codes, predicted: Codes, captures: pl.Series | None) -> FoldScores:
    recall, false_alarms = (
        float(np.mean(predicted[own] > 0)) if own.any() else None for own in (truth > 0, truth == 0)
    )
    numbers = [] if captures is None else (captures.unique().sort() + 1).to_list()
    return FoldScores(len(truth), numbers, float(np.mean(truth == predicted)), recall, false_alarms)


def _without_robustness(found: Evaluation, unknown: list[str]) -> Evaluation:
    remark = (
        "There is no robustness table, since it is not known how padding or delay would change "
        f"a column such as {unknown[0][:40]}."
    )
    return replace(found, remarks=[*found.remarks, remark])
