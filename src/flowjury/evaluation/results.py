"""What an evaluation found. Scores are shares from 0 to 1; None has no rows to be a share of."""

from dataclasses import asdict, dataclass, field
from typing import Any

from flowjury.metrics.confusion import ClassScores
from flowjury.metrics.curves import Curves
from flowjury.metrics.intervals import Estimate


@dataclass(frozen=True)
class Binary:
    """Any attack against normal."""

    accuracy: Estimate | None
    precision: Estimate | None
    recall: Estimate | None
    f1: Estimate | None
    false_alarm_rate: Estimate | None
    seen_recall: Estimate | None  # of the attack types that training had
    unseen_recall: Estimate | None


@dataclass(frozen=True)
class TypeRecall:
    name: str
    seen: bool | None  # in training; None where the model did not record its types
    rows: int
    recall: Estimate | None  # flagged as any attack


@dataclass(frozen=True)
class FoldScores:
    rows: int
    captures: list[int]  # the inputs that it holds, from 1, when split by capture
    accuracy: float
    recall: float | None
    false_alarm_rate: float | None


@dataclass(frozen=True)
class Overlap:
    """Test rows whose features all equal those of a training row."""

    rows: int
    accuracy: Estimate | None  # on those rows
    accuracy_elsewhere: Estimate | None


@dataclass(frozen=True)
class Audit:
    overlap: Overlap | None  # None where the training rows were not given
    distinct_rows: int
    conflicting_rows: int  # those that have a twin of another class
    ceiling: float  # the accuracy of giving each set of twins its commonest class
    best_columns: dict[str, float]  # column -> balanced accuracy alone, attack against normal
    giveaways: list[str]  # the columns that all but give the label away


@dataclass(frozen=True)
class Evasion:
    """The attack rows after one change."""

    change: str  # "none", "padded", "delayed" or "slowed"
    amount: float  # bytes a packet, seconds, or a factor
    rows: int
    changed: int
    recall: float


@dataclass(frozen=True)
class Evaluation:
    """Intervals are 95%, and treat rows as independent only where `grouping` is "rows"."""

    unit: str
    method: str
    rows: int
    grouping: str  # "captures", "stretches of time" or "rows"
    groups: int
    classes: list[str]  # normal first
    confusion: list[list[int]]  # [true class][predicted class]
    accuracy: Estimate | None
    macro_f1: Estimate
    majority_class: str
    majority_accuracy: float  # of always answering that class
    per_class: dict[str, ClassScores]
    binary: Binary
    curves: Curves | None  # None without both attacks and normal rows
    attack_types: list[TypeRecall]
    audit: Audit
    robustness: list[Evasion] = field(default_factory=list)
    split: str | None = None  # of a cross-validation: "capture", "time" or "random"
    folds: list[FoldScores] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # on how to read the scores

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
