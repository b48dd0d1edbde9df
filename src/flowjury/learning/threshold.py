"""The score at which a row becomes an attack."""

import numpy as np
from numpy.typing import NDArray

DEFAULT_FALSE_ALARMS = 0.01  # the most that the default threshold may cost
USUAL_BUDGETS = (0.01, 0.02, 0.05)  # a jury records the threshold that each would set

_LEAST_SCORE = 1e-12  # scores differ by less than this only through rounding


def choose_threshold(
    scores: NDArray[np.float64], attack: NDArray[np.bool_], false_alarms: float | None = None
) -> float:
    """From held-out rows: the best F1 within the default budget, or all of a given budget."""
    if attack.all():
        return 0.5
    if false_alarms is not None:
        return least_threshold(scores[~attack], false_alarms)
    # A candidate lies midway between two scores that occurred, as far from either as can be.
    levels = np.unique(np.concatenate([scores.round(12), [0.0, 1.0]]))
    candidates = (levels[:-1] + levels[1:]) / 2
    floor = least_threshold(scores[~attack], DEFAULT_FALSE_ALARMS)
    false, caught = (
        len(own) - np.searchsorted(own, candidates)
        for own in (np.sort(scores[~attack]), np.sort(scores[attack]))
    )
    allowed = false <= int(DEFAULT_FALSE_ALARMS * np.count_nonzero(~attack))
    f1 = np.where(allowed, 2 * caught / np.maximum(caught + false + attack.sum(), 1), 0)
    return float(candidates[f1.argmax()]) if f1.any() else max(floor, 0.5)


def least_threshold(normal_scores: NDArray[np.float64], false_alarms: float) -> float:
    """The lowest threshold that flags at most this share of these normal rows."""
    allowed = min(int(false_alarms * len(normal_scores)), len(normal_scores) - 1)
    highest_spared = float(np.partition(normal_scores, -allowed - 1)[-allowed - 1])
    return highest_spared * (1 + 1e-9) + _LEAST_SCORE
