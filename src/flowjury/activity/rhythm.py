"""How evenly a channel's flows are spaced in time."""

from typing import Any

import numpy as np

from flowjury.activity import cell as c
from flowjury.core.machine import stage

# An interval is "steady" between these multiples of the median. That takes in a timer with 50%
# jitter either way, and 44% of the intervals between random events.
SHORTEST, LONGEST = 0.42, 1.65
_BURST = 1  # starts this many seconds apart are one check-in


@stage
def intervals(cells: c.Cells, rows: Any, times: Any, gaps: Any) -> int:
    """Fill `gaps` with the seconds between one channel's check-ins; return how many there are.

    `times` is scratch space; both need room for every start of `cells[rows]`. No interval spans
    the start times that a full cell has dropped.
    """
    count = 0
    for row in rows:
        cell = cells[row]
        for index in range(c.STARTS - 1, -1, -1):
            second = np.int64(cell.starts[index])
            if second:
                after_a_hole = index == c.STARTS - 1 and second > cell.first // c.SECOND + 1
                times[count] = (np.int64(cell.hour) * 3600 + second) * 2 + (not after_a_hole)
                count += 1
    sort(times, count)
    found, beat = 0, times[0] >> 1
    for index in range(1, count):
        now = times[index] >> 1
        if now - (times[index - 1] >> 1) > _BURST:
            if times[index] & 1:
                gaps[found] = now - beat
                found += 1
            beat = now
    return found


@stage
def measure(gaps: Any, count: int, scratch: Any) -> tuple[int, float, float, float]:
    """The number of intervals, their median, the share that are steady, and the jitter.

    Jitter is the median distance from the median, less the clock's one second, as a share of it.
    Where each check-in is a burst of flows, the short gaps inside the bursts are left out.
    """
    sort(gaps, count)
    best = _steadiness(gaps, 0, count, scratch)
    if best[2] < 0.8:
        short = 0
        while gaps[short] * 10 < gaps[count * 7 // 8]:
            short += 1
        between_bursts = _steadiness(gaps, short, count, scratch)
        if between_bursts[0] >= 12 and between_bursts[2] > max(best[2], 0.9):
            return between_bursts
    return best


@stage
def _steadiness(gaps: Any, start: int, end: int, scratch: Any) -> tuple[int, float, float, float]:
    count = end - start
    median = (gaps[start + (count - 1) // 2] + gaps[start + count // 2]) / 2
    steady = 0
    for index in range(count):
        gap = gaps[start + index]
        steady += SHORTEST * median - 0.5 <= gap <= LONGEST * median + 0.5
        scratch[index] = abs(2 * gap - np.int64(2 * median))
    sort(scratch, count)
    return count, median, steady / count, max(scratch[count // 2] / 2 - 0.5, 0.0) / median


@stage
def sort(values: Any, count: int) -> None:
    """Shell sort of the first `count` values: Numba's own sort takes seconds to compile."""
    step = 1
    while step < count // 9:
        step = 3 * step + 1
    while step:
        for index in range(step, count):
            value, place = values[index], index
            while place >= step and values[place - step] > value:
                values[place] = values[place - step]
                place -= step
            values[place] = value
        step //= 3
