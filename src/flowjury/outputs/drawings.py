"""The geometry of timelines and pictures, which `incident.html` turns into SVG.

Every place is a percentage of the drawing, so it stretches to any width while its text does not.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple, Self

from flowjury.detection.incident import SEVERITIES, Incident, Picture
from flowjury.outputs import wording

HOUR, DAY = 3600, 86400
MOST_SLOTS = 96  # bars across a timeline
MOST_MARKS = 500  # bars or points in a picture
MOST_TICKS = 6

_TICK_HOURS = (1, 2, 3, 6, 12, 24, 48, 7 * 24, 14 * 24, 28 * 24)


class Mark(NamedTuple):
    x: float
    y: float  # from the top
    width: float = 0
    label: str = ""
    tone: str = ""


class Tick(NamedTuple):
    at: float
    label: str


@dataclass(frozen=True)
class Span:
    """A stretch of time cut into equal slots of whole hours."""

    start: int  # epoch seconds
    step: int
    slots: int

    @classmethod
    def of(cls, incidents: Iterable[Incident]) -> Self:
        hours = [hour // HOUR for incident in incidents for hour, _ in _timeline(incident)] or [0]
        length = max(hours) - min(hours) + 1
        step = math.ceil(length / MOST_SLOTS)
        return cls(min(hours) * HOUR, step * HOUR, math.ceil(length / step))

    def ticks(self) -> list[Tick]:
        length = self.step * self.slots
        least = length / MOST_TICKS
        step = next(
            (hours * HOUR for hours in _TICK_HOURS if hours * HOUR >= least),
            math.ceil(least / DAY) * DAY,
        )
        ticks = []
        for second in range(math.ceil(self.start / step) * step, self.start + length, step):
            time = datetime.fromtimestamp(second, UTC)
            form = "%Y-%m" if length > 365 * DAY else "%H:%M" if second % DAY else "%b %d"
            ticks.append(Tick(round(100 * (second - self.start) / length, 2), time.strftime(form)))
        return ticks

    def bars(self, incidents: Iterable[Incident]) -> list[Mark]:
        """A bar for each busy slot, in the colour of its worst incident.

        Heights follow the square root of the flows, so that a flood does not flatten a beacon.
        """
        flows: dict[int, int] = {}
        worst: dict[int, int] = {}
        for incident in incidents:
            rank = SEVERITIES.index(incident.severity)
            for hour, count in _timeline(incident):
                slot = (hour - self.start) // self.step
                flows[slot] = flows.get(slot, 0) + count
                worst[slot] = max(worst.get(slot, 0), rank)
        peak, width = max([1, *flows.values()]), 100 / self.slots
        return [
            Mark(
                round(slot * width, 2),
                round(85 * (1 - math.sqrt(count / peak))),
                round(0.86 * width, 2),
                f"{wording.moment(self.start + slot * self.step)[:-3]} UTC: "
                + wording.counted(count, "flow"),
                SEVERITIES[worst[slot]],
            )
            for slot, count in sorted(flows.items())
        ]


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
            f"{wording.number(x)}: {wording.number(y)}",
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


def _timeline(incident: Incident) -> list[tuple[int, int]]:
    return incident.timeline or [(int(incident.first_seen.timestamp()), incident.flows)]
