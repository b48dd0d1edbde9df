"""95% intervals for scores between 0 and 1, from rows that may come in groups.

Rows of one capture resemble each other, so they say less than their number suggests. The spread
between groups gives an effective number of rows, and that gives a Clopper-Pearson interval (Korn
and Graubard, 1998).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtri, stdtrit

from flowjury.metrics.splits import Codes

Mask = NDArray[np.bool_]

_TAIL = 0.025
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None = None  # None where there are groups, but no spread between them to go by
    high: float | None = None

    def through(self, rising: Callable[[float], float]) -> "Estimate":
        if self.low is None or self.high is None:
            return Estimate(rising(self.value))
        return Estimate(rising(self.value), rising(self.low), rising(self.high))


@dataclass(frozen=True)
class Sampling:
    """Cases, each standing for `counts` like rows of one group. Without groups, rows are apart."""

    counts: NDArray[np.intp]
    groups: Codes | None = None

    def share(self, hit: Mask, among: Mask | None = None) -> Estimate | None:
        """The share of the rows `among` that are a `hit`; None if there are none."""
        among = np.ones_like(hit) if among is None else among
        if not (rows := self.counts[among].sum()):
            return None
        value = self.counts[hit & among].sum() / rows
        return self.estimate(value, among * (hit - value) / rows, among)

    def estimate(
        self, value: float, influence: NDArray[np.float64], among: Mask | None = None
    ) -> Estimate:
        """`influence` is how much one more row of each case would change the value.

        The interval is never narrower than that of a share of the rows `among`.
        """
        value = min(max(float(value), 0.0), 1.0)
        inside = slice(None) if among is None else among
        rows = float(self.counts[inside].sum())
        if self.groups is None:
            variance, doubt = float(self.counts @ influence**2), 1.0
        else:
            n_groups = np.count_nonzero(np.bincount(self.groups[inside]))
            # Three captures that all score 100% do not show how much a fourth could differ.
            if n_groups < 2 or not _ROUNDING < value < 1 - _ROUNDING:
                return Estimate(value)
            totals = np.bincount(self.groups, self.counts * influence)
            variance = float(totals @ totals) * n_groups / (n_groups - 1)
            # A spread measured on few groups is itself unsure.
            doubt = (stdtrit(n_groups - 1, _TAIL) / ndtri(_TAIL)) ** 2
        if 0 < value * (1 - value) < rows * variance:
            rows = value * (1 - value) / variance
        hits, misses = value * rows / doubt, (1 - value) * rows / doubt
        low = betaincinv(hits, misses + 1, _TAIL) if hits else 0.0
        high = betaincinv(hits + 1, misses, 1 - _TAIL) if misses else 1.0
        return Estimate(value, float(low), float(high))
