"""A trained model: its features, its jury, and what is known of it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.core.threads import in_slices
from flowjury.features.encoder import LARGEST, Encoder, refuse_missing
from flowjury.features.flows import FLOW_FEATURES, flow_features, flow_inputs
from flowjury.scoring.checks import check_array, check_number, check_texts, require
from flowjury.scoring.distinct import distinct_rows
from flowjury.scoring.part import Matrix
from flowjury.scoring.vote import Codes, Vote, attack_score

Unit = Literal["flow", "channel", "table"]

MAX_CLASSES = 100  # the most detailed public labelling has 34
_SLICE = 1 << 15  # rows


@dataclass(frozen=True)
class Verdicts:
    """One entry per row."""

    prediction: pl.Series  # the class's name
    attack: NDArray[np.bool_]
    score: NDArray[np.float64]  # the share of the vote that is not for normal
    votes: dict[str, NDArray[np.float64]]  # juror -> its own share that is not for normal
    shares: Matrix  # (rows, classes), in the order of `Model.classes`


@dataclass(frozen=True)
class Validation:
    """How the recipe scored on training rows that it was not fitted on."""

    split: str  # "by capture", "by time" or "at random"
    confusion: list[list[int]]  # [true class][predicted class]


@dataclass(frozen=True)
class Training:
    """What a model was trained on. It holds no row, address or file name."""

    method: str
    seed: int
    rows: list[int]  # per class
    attack_types: list[str] = field(default_factory=list)  # the detailed labels that it saw
    choices: dict[str, Any] = field(default_factory=dict)  # what the recipe settled on
    validation: Validation | None = None  # None where there were too few rows to hold any out


@dataclass(frozen=True, eq=False)
class Model:
    """Judges batches of flows (unit "flow") or frames of named features (the other units)."""

    unit: Unit
    classes: tuple[str, ...]  # normal first
    encoder: Encoder
    vote: Vote
    usual: NDArray[np.float64]  # each encoded column's median among normal rows
    training: Training

    def __post_init__(self) -> None:
        require(self.unit in ("flow", "channel", "table"), "the unit is unknown")
        check_texts("the classes", self.classes)
        require(2 <= len(self.classes) <= MAX_CLASSES, "too few or too many classes")
        require(len(self.classes) == self.vote.n_classes, "the jurors have other classes")
        _check_encoder(self.encoder)
        require(len(self.encoder.owners) == self.vote.n_inputs, "the jurors have other features")
        require(self.unit != "flow" or set(self.features) <= set(FLOW_FEATURES), "unknown feature")
        check_array("usual", self.usual, np.float64, (self.vote.n_inputs,))
        _check_training(self.training, len(self.classes))

    @property
    def normal(self) -> str:
        return self.classes[0]

    @property
    def threshold(self) -> float | None:
        """The score that makes a row an attack; None where the plain winner of the vote counts."""
        return self.vote.threshold

    @property
    def false_alarm_rate(self) -> float | None:
        """The share of held-out normal rows that it flagged; None if none could be held out."""
        validation = self.training.validation
        normal = validation.confusion[0] if validation else [0]
        return sum(normal[1:]) / sum(normal) if sum(normal) else None

    @property
    def features(self) -> tuple[str, ...]:
        return self.encoder.names

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The columns that a frame must have."""
        return flow_inputs(self.features) if self.unit == "flow" else self.features

    def feature_frame(self, frame: pl.DataFrame) -> pl.DataFrame:
        refuse_missing(self.inputs, frame.columns)
        if self.unit == "flow":
            return flow_features(frame, self.features)
        return pl.DataFrame([frame[name] for name in self.features])

    def encode(self, frame: pl.DataFrame) -> Matrix:
        """The rows as the jurors see them."""
        return self.encoder.encode(self.feature_frame(frame))

    def judge(self, frame: pl.DataFrame) -> Verdicts:
        """Ask every juror about every row."""
        names = [juror.name for juror in self.vote.jurors]
        codes, score = np.empty(len(frame), np.intp), np.empty(len(frame))
        votes = np.empty((len(names), len(frame)))
        shares = np.empty((len(frame), len(self.classes)))

        def work(place: slice, rows: Matrix, inverse: Codes) -> None:
            ballots = self.vote.ballots(rows)
            summed = self.vote.shares(ballots)
            codes[place] = self.vote.verdicts(summed)[inverse]
            score[place] = attack_score(summed)[inverse]
            votes[:, place] = attack_score(ballots).take(inverse, axis=1)
            shares[place] = summed.take(inverse, axis=0)

        self._on_distinct_rows(frame, work)
        by_juror = dict(zip(names, votes, strict=True))
        return Verdicts(self._named(codes), codes > 0, score, by_juror, shares)

    def predict(self, frame: pl.DataFrame) -> pl.Series:
        """`judge(frame).prediction`, asking only as many jurors as each row needs."""
        return self._named(self._codes(frame, any_attack=False))

    def attacks(self, frame: pl.DataFrame) -> NDArray[np.bool_]:
        """`judge(frame).attack`, asking only as many jurors as each row needs."""
        return self._codes(frame, any_attack=True) > 0

    def _codes(self, frame: pl.DataFrame, any_attack: bool) -> Codes:
        codes = np.empty(len(frame), np.intp)

        def work(place: slice, rows: Matrix, inverse: Codes) -> None:
            codes[place] = self.vote.predict(rows, any_attack=any_attack)[inverse]

        self._on_distinct_rows(frame, work)
        return codes

    def _on_distinct_rows(
        self, frame: pl.DataFrame, work: Callable[[slice, Matrix, Codes], None]
    ) -> None:
        """A slice at a time and on all cores, so that the matrices stay small and in the cache."""
        refuse_missing(self.inputs, frame.columns)

        def one(place: slice) -> None:
            rows, inverse, _ = distinct_rows(self.encode(frame[place]))
            work(place, rows, inverse)

        in_slices(one, len(frame), _SLICE)

    def _named(self, codes: NDArray[np.intp]) -> pl.Series:
        return pl.Series("prediction", self.classes, pl.String).gather(codes)


def _check_encoder(encoder: Encoder) -> None:
    check_texts("the features", encoder.names)
    require(type(encoder.one_hot) is bool, "one_hot is not true or false")
    for feature in encoder.features:
        check_number("a fill value", feature.fill, -LARGEST, LARGEST)
        if feature.categories is not None:
            check_texts("the categories", feature.categories)
            require(feature.categories, "a feature has no categories")


def _check_training(training: Training, n_classes: int) -> None:
    check_texts("the method", (training.method,))
    check_number("the seed", training.seed)
    check_texts("the attack types", tuple(training.attack_types))
    require(isinstance(training.choices, dict), "the choices are no mapping")
    counts = [training.rows]
    if training.validation:
        check_texts("the split", (training.validation.split,))
        require(len(training.validation.confusion) == n_classes, "the counts have other classes")
        counts += training.validation.confusion
    for row in counts:
        require(len(row) == n_classes, "the counts have other classes")
        require(all(type(n) is int and 0 <= n < 2**50 for n in row), "a count is out of range")
