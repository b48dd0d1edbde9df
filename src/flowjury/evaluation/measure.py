"""From a model's answers and the key to an evaluation."""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.evaluation.audit import audit
from flowjury.evaluation.labels import AnswerKey
from flowjury.evaluation.results import Binary, Evaluation, TypeRecall
from flowjury.metrics.confusion import Confusion
from flowjury.metrics.curves import rank_curves
from flowjury.metrics.intervals import Estimate, Mask, Sampling
from flowjury.metrics.splits import Codes
from flowjury.scoring.model import Model

MAX_TYPES = 1_000  # attack types that are listed, largest first

_STRETCHES = 20
_JUDGED_AT_ONCE = 500_000  # rows, each with every juror's vote for every class


@dataclass(frozen=True)
class Exam:
    """Labelled rows. Each frame and series has one value a row."""

    unit: str
    frame: pl.DataFrame  # what a model judges
    features: pl.DataFrame  # all that it could see of them
    key: AnswerKey
    captures: pl.Series | None = None  # numbered from 0, where there are several
    times: pl.Series | None = None


class Answers(NamedTuple):
    predicted: Codes  # classes of the key
    scores: NDArray[np.float64]
    seen: pl.Series  # whether training had the row's attack type
    trained_on: Mask | None = None  # whether it had the very row


def ask(model: Model, frame: pl.DataFrame, key: AnswerKey) -> tuple[Codes, NDArray[np.float64]]:
    predicted, scores = [], []
    for rows in frame.iter_slices(_JUDGED_AT_ONCE):
        verdicts = model.judge(rows)
        predicted.append(key.codes_of(model, verdicts.prediction))
        scores.append(verdicts.score)
    return np.concatenate(predicted), np.concatenate(scores)


def measure(exam: Exam, answers: Answers, method: str) -> Evaluation:
    key, (grouping, groups) = exam.key, _groups(exam)
    attack, flagged = key.truth > 0, answers.predicted > 0
    by_class = Confusion(key.truth, answers.predicted, len(key.classes), groups)
    by_side = Confusion(attack.astype(np.intp), flagged.astype(np.intp), 2, groups)
    sizes, caught = by_class.matrix.sum(axis=1), by_side.of_class(1)
    types = _type_cases(key.types, answers, groups)
    return Evaluation(
        unit=exam.unit,
        method=method,
        rows=len(attack),
        grouping=grouping,
        groups=len(attack) if groups is None else int(np.count_nonzero(np.bincount(groups))),
        classes=list(key.classes),
        confusion=by_class.matrix.tolist(),
        accuracy=by_class.accuracy(),
        macro_f1=by_class.macro_f1(),
        majority_class=key.classes[sizes.argmax()],
        majority_accuracy=float(sizes.max() / sizes.sum()),
        per_class={name: by_class.of_class(code) for code, name in enumerate(key.classes)},
        binary=Binary(
            accuracy=by_side.accuracy(),
            precision=caught.precision,
            recall=caught.recall,
            f1=caught.f1,
            false_alarm_rate=by_side.false_alarm_rate(),
            seen_recall=_recall(types.filter(seen=True)),
            unseen_recall=_recall(types.filter(seen=False)),
        ),
        curves=rank_curves(attack, answers.scores, groups),
        attack_types=_by_type(types),
        audit=audit(exam.features, key.truth, answers.predicted, answers.trained_on, groups),
        remarks=[*key.remarks, *_one_sided(attack)],
    )


def _groups(exam: Exam) -> tuple[str, Codes | None]:
    """The sets of rows that are likely to be right or wrong together."""
    if exam.captures is not None and exam.captures.n_unique() > 1:
        return "captures", exam.captures.to_numpy().astype(np.intp)
    if exam.times is not None and exam.times.n_unique() > 1:
        place = exam.times.rank("min").to_numpy().astype(np.intp) - 1
        return "stretches of time", place * _STRETCHES // len(place)
    return "rows", None


def _one_sided(attack: Mask) -> list[str]:
    if attack.all():
        return [
            "Every row is an attack, so false alarms cannot be measured, nor precision trusted."
        ]
    return [] if attack.any() else ["Every row is normal, so only false alarms can be measured."]


def _type_cases(types: pl.Series, answers: Answers, groups: Codes | None) -> pl.DataFrame:
    """The rows of named attacks, counted, largest type first."""
    rows = pl.DataFrame({"type": types, "seen": answers.seen, "flagged": answers.predicted > 0})
    rows = rows if groups is None else rows.with_columns(group=groups)
    cases = rows.drop_nulls("type").group_by("*").len()
    size = pl.col("len").cast(pl.Int64).sum().over("type", "seen")
    return cases.sort(-size, *rows.columns)


def _by_type(cases: pl.DataFrame) -> list[TypeRecall]:
    """In a cross-validation, one type may be listed both as seen and as unseen."""
    parts = islice(cases.group_by("type", "seen", maintain_order=True), MAX_TYPES)
    return [
        TypeRecall(name, seen, int(own["len"].sum()), _recall(own)) for (name, seen), own in parts
    ]


def _recall(cases: pl.DataFrame) -> Estimate | None:
    groups = cases["group"].to_numpy() if "group" in cases else None
    counts = cases["len"].to_numpy().astype(np.intp)
    return Sampling(counts, groups).share(cases["flagged"].to_numpy())
