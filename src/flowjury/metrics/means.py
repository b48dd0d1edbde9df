"""How sure a mean over repeated runs is."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit


def mean_interval(values: ArrayLike, confidence: float = 0.95) -> tuple[Any, Any, Any]:
    """The mean down the first axis, and the ends of its Student's t interval (NaN for one run)."""
    values = np.asarray(values, np.float64)
    mean, runs = values.mean(axis=0), len(values)
    if runs < 2:
        return mean, mean * np.nan, mean * np.nan
    half = stdtrit(runs - 1, (1 + confidence) / 2) * values.std(axis=0, ddof=1) / np.sqrt(runs)
    return mean, mean - half, mean + half
