"""What both studies do with repeated runs: share them out, sum them up, and decide claims."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from flowjury.metrics.means import mean_interval

Spread = Callable[..., Iterable[Any]]  # like `map`, such as a cluster's

HOLDS, FAILS, NOISE = "holds", "fails", "within noise"


class Difference(NamedTuple):
    """In points of accuracy. The interval is NaN for a single run."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, gains: ArrayLike, confidence: float = 0.95) -> "Difference":
        """From one paired difference a run."""
        return cls(*map(float, mean_interval(gains, confidence)))

    @property
    def verdict(self) -> str:
        return HOLDS if self.low > 0 else FAILS if self.high < 0 else NOISE


def plus_minus(values: ArrayLike, form: str = ".2f") -> str:
    """The mean and half its 95% interval, as `90.67 ± 0.12`. One run gives only the mean."""
    mean, _, high = mean_interval(values)
    return f"{mean:{form}}" + ("" if math.isnan(high) else f" ± {high - mean:.2f}")
