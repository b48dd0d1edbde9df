"""The geometry of timelines and pictures, which `incident.html` turns into SVG.

Every place is a percentage of the drawing, so it stretches to any width while its text does not.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple, Self

from flowjury.core.wording import counted, number
from flowjury.detection.incident import Incident, Picture
from flowjury.outputs import wording

HOUR, DAY = 3600, 86400
MOST_SLOTS = 60  # bars across a timeline
FEW_SLOTS = 12  # with fewer, bars are cut to when the incident began and ended
THINNEST = 0.8  # percent
MOST_MARKS = 500  # bars or points in a picture
MOST_TICKS = 6

_TICK_SECONDS = (60, 120, 300, 600, 900, 1800, *(HOUR * n for n in (1, 2, 3, 6, 12)))


class Mark(NamedTuple):
    x: float
    y: float  # from the top
    width: float = 0
    label: str = ""


class Tick(NamedTuple):
    at: float
    label: str


@dataclass(frozen=True)
class Span:
    """The stretch of time across a timeline, in epoch seconds."""

    start: float
    length: float
    step: int  # what one bar sums up: whole hours

    @classmethod
    def of(cls, incidents: Iterable[Incident], shortest: float = 60) -> Self:
        times = [time for incident in incidents for time in _ends(incident)] or [0]
        length = max(max(times) - min(times), shortest)
        start = (min(times) + max(times) - length) / 2
        step = HOUR * math.ceil(length / HOUR / MOST_SLOTS)
        if length >= FEW_SLOTS * step:
            start = min(times) // step * step
            length = (max(times) // step + 1) * step - start
        return cls(start, length, step)

    def ticks(self) -> list[Tick]:
        least = self.length / (MOST_TICKS - 1)
        step = next((size for size in _TICK_SECONDS if size >= least), math.ceil(least / DAY) * DAY)
        ticks = []
        for second in range(
            math.ceil(self.start / step) * step, int(self.start + self.length), step
        ):
            form = "%Y-%m" if self.length > 365 * DAY else "%H:%M" if second % DAY else "%b %d"
            ticks.append(
                Tick(self._place(second), datetime.fromtimestamp(second, UTC).strftime(form))
            )
        return ticks

    def bars(self, incident: Incident) -> list[Mark]:
        """A bar for each busy slot.

        Heights follow the square root of the flows, so that a burst does not flatten the rest.
        """
        first, last = _ends(incident)
        flows: Counter[int] = Counter()
        for hour, count in incident.timeline or [(int(first), incident.flows)]:
            flows[hour - hour % self.step] += count
        if self.length >= FEW_SLOTS * self.step:
            first, last = -math.inf, math.inf
        bars, peak = [], max([1, *flows.values()])
        gap = min(15 * self.step / self.length, 0.5)
        for slot, count in sorted(flows.items()):
            left = min(self._place(max(slot, first)), 100 - THINNEST)
            width = max(self._place(min(slot + self.step, last)) - left - gap, THINNEST)
            label = f"From {wording.moment(slot)[:-3]}: {counted(count, 'flow')}"
            bars.append(
                Mark(left, round(85 * (1 - math.sqrt(count / peak))), round(width, 2), label)
            )
        return bars

    def _place(self, second: float) -> float:
        return round(100 * (second - self.start) / self.length, 2)


class Plot(NamedTuple):
    marks: list[Mark]
    x_ticks: list[Tick]
    y_ticks: list[Tick]


def plot(picture: Picture) -> Plot:
    pairs = [p for p in zip(picture.x, picture.y, strict=True) if all(map(math.isfinite, p))]
    pairs = pairs[:: math.ceil(len(pairs) / MOST_MARKS) or 1]
    if not pairs:
        return Plot([], [], [])
    xs, ys = zip(*pairs, strict=True)
    bars = picture.style == "bars"
    gap = min((b - a for a, b in pairwise(sorted(set(xs)))), default=1) if bars else 0
    across = _Axis.over(min(xs) - gap, max(xs) + gap, xs)
    up = _Axis.over(min(0, *ys), max(ys), ys)
    width = min(max(85 * gap / (across.high - across.low), 0.5), 8) if bars else 0
    marks = [
        Mark(
            round(across.place(x) - width / 2, 2),
            # A bar that is not zero stays in sight.
            min(round(100 - up.place(y), 1), 99 if bars else 100),
            round(width, 2),
            f"{number(x)}: {number(y)}",
        )
        for x, y in pairs
        if y or not bars
    ]
    return Plot(marks, across.ticks(), [Tick(100 - at, label) for at, label in up.ticks()])


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float
    step: float

    @classmethod
    def over(cls, low: float, high: float, values: Sequence[float]) -> Self:
        """Round ends around the range, with steps of 1, 2 or 5 times a power of ten."""
        least = ((high - low) or abs(high) or 1) / (MOST_TICKS - 1)
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        if all(value == int(value) for value in values):
            step = max(step, 1)
        first = math.floor(low / step) * step
        if min(values) >= 0:
            first = max(first, min(low, 0))
        return cls(first, max(math.ceil(high / step) * step, first + step), step)

    def place(self, value: float) -> float:
        return 100 * (value - self.low) / (self.high - self.low)

    def ticks(self) -> list[Tick]:
        first, last = math.ceil(self.low / self.step - 1e-9), round(self.high / self.step)
        values = (n * self.step for n in range(first, last + 1))
        return [Tick(round(self.place(value), 2), _short(value)) for value in values]


def _short(value: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size and value % (size / 10) == 0:
            return f"{value / size:g}{suffix}"
    return f"{round(value, 9):,.10g}"


def _ends(incident: Incident) -> tuple[float, float]:
    return incident.first_seen.timestamp(), incident.last_seen.timestamp()
