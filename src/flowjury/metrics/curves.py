"""How well a score ranks attacks above normal rows, whatever the threshold."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from flowjury.metrics.intervals import Estimate, Mask, Sampling
from flowjury.metrics.splits import Codes

MAX_POINTS = 400  # of a curve as it is kept; the areas are measured on all of them


@dataclass(frozen=True)
class Curves:
    """The ROC and precision-recall curves. Point n flags every score of `threshold[n]` or more."""

    roc_auc: Estimate
    average_precision: Estimate
    threshold: list[float]  # falling
    false_alarm_rate: list[float]
    recall: list[float]
    precision: list[float]


def rank_curves(
    attack: Mask, scores: NDArray[np.float64], groups: Codes | None = None
) -> Curves | None:
    """None unless there are both attacks and normal rows."""
    if attack.all() or not attack.any():
        return None
    levels, level = np.unique(-scores, return_inverse=True)
    attacks, normals = (np.bincount(level[own], minlength=len(levels)) for own in (attack, ~attack))
    caught, false = attacks.cumsum(), normals.cumsum()
    n_attacks, n_normals = caught[-1], false[-1]
    recall, false_rate, precision = caught / n_attacks, false / n_normals, caught / (caught + false)
    sampling = Sampling(np.ones(len(scores), np.intp), groups)
    scarcer = min(attack, ~attack, key=lambda own: _units(own, groups))

    def area(
        value: float, of_attack: NDArray[np.float64], of_normal: NDArray[np.float64]
    ) -> Estimate:
        influence = np.where(attack, of_attack[level], of_normal[level])
        return sampling.estimate(value, influence, scarcer)

    # DeLong's placements: the share of the other kind that a row is rightly ranked against.
    beats, beaten_by = 1 - false_rate + normals / n_normals / 2, recall - attacks / n_attacks / 2
    auc = attacks @ beats / n_attacks
    average = attacks @ precision / n_attacks
    # One more row changes the precision at its own level and at every lower one.
    step = attacks / (caught + false) / n_attacks
    raised, lowered = ((step * share)[::-1].cumsum()[::-1] for share in (1 - precision, precision))
    kept = _landmarks(recall, false_rate)
    return Curves(
        area(auc, (beats - auc) / n_attacks, (beaten_by - auc) / n_normals),
        area(average, (precision - average) / n_attacks + raised, -lowered),
        *(values[kept].tolist() for values in (-levels, false_rate, recall, precision)),
    )


def _units(rows: Mask, groups: Codes | None) -> tuple[int, int]:
    """How many groups and rows these are."""
    return 0 if groups is None else int(np.count_nonzero(np.bincount(groups[rows]))), rows.sum()


def _landmarks(recall: NDArray[np.float64], false_rate: NDArray[np.float64]) -> Codes:
    """Points spread evenly along the curve, more of them at low false-alarm rates."""
    if len(recall) <= MAX_POINTS:
        return np.arange(len(recall))
    along = recall + np.sqrt(false_rate)
    after = np.searchsorted(along, np.linspace(along[0], along[-1], MAX_POINTS // 2))
    return np.unique([after, np.maximum(after - 1, 0)])  # both ends of a jump
