"""Judging a table that never stops growing.

A round judges the whole table in a thread of its own, while new activity waits beside it. Rounds
take longer as the table grows, so between them a glance looks at the last moments alone. A host
that stands out there is judged at once on all of its activity, against the last round's survey.
"""

import time
from collections import deque
from collections.abc import Collection, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

import numpy as np
import polars as pl

from flowjury.activity.channels import channels_of
from flowjury.activity.table import Activity
from flowjury.core.addresses import parse_addresses
from flowjury.detection.detector import Judgement, judge
from flowjury.detection.incident import Incident
from flowjury.detection.settings import Settings
from flowjury.detection.survey import Survey
from flowjury.live.memory import segments_of
from flowjury.store.segments import Segment

REST = 2.0  # after a round, for each second that it took: rounds use a third of the time at most
QUICK_SECONDS = 0.2  # while rounds are as quick as this, no glance is needed
GLANCE_CELLS = 30_000  # the most that a glance looks at, unless the last save alone had more
GLANCE_SECONDS = 120.0


@dataclass(frozen=True)
class Round:
    judgement: Judgement
    survey: Survey
    rewritten: list[Segment]
    seconds: float


class Judge:
    def __init__(self, table: Activity) -> None:
        self._table = table  # while a round runs, only its thread changes this
        self._waiting: list[Activity] = []
        self._forgotten: set[int] = set()
        self._recent: deque[tuple[float, Activity]] = deque()
        self._thread = ThreadPoolExecutor(1, "flowjury-judge")
        self._merging: Future[None] | None = None
        self._running: Future[Round] | None = None
        self._rested_at = 0.0
        self._early: dict[str, Incident] = {}  # from glances since the last round began
        self._tried: set[tuple[str, str]] = set()  # what those glances looked into
        self.last: Round | None = None
        self.incidents: dict[str, Incident] = {}
        self.stale = True  # something has changed since the last round began

    @property
    def cells(self) -> int:
        return len(self._table)

    @property
    def running(self) -> bool:
        return self._running is not None

    @property
    def due(self) -> bool:
        return self.stale and not self.running and time.monotonic() >= self._rested_at

    @property
    def quick(self) -> bool:
        return self.last is None or self.last.seconds <= QUICK_SECONDS

    def add(self, news: Activity) -> None:
        self.stale = True
        if len(news):
            self._waiting.append(news)
            self._recent.append((now := time.monotonic(), news))
            while len(self._recent) > 1 and (
                self._recent[0][0] < now - GLANCE_SECONDS
                or sum(len(part) for _, part in self._recent) > GLANCE_CELLS
            ):
                self._recent.popleft()

    def forget(self, hours: Collection[int]) -> None:
        self._forgotten.update(hours)
        for part in self._waiting:
            part.drop_hours(hours)
        self._recent.clear()
        self.stale = True

    def reconsider(self) -> None:
        """The settings have changed."""
        self.stale, self._rested_at = True, 0.0

    def begin(self, settings: Settings, rewrite: Collection[int]) -> None:
        """Start a round, which also makes a segment of each hour in `rewrite`."""
        self._merging = self._thread.submit(self._merge, self._waiting, self._forgotten)
        self._running = self._thread.submit(self._round, settings, rewrite, time.monotonic())
        self._waiting, self._forgotten, self._early, self._tried = [], set(), {}, set()
        self.stale = False

    def pause(self, seconds: float | None) -> None:
        """Wait so long, or until the round ends."""
        if self._running:
            wait([self._running], seconds)
        elif seconds:
            time.sleep(seconds)

    def collect(self) -> Round | None:
        """The round, if it has just ended."""
        if not (self._merging and self._running and self._running.done()):
            return None
        self._merging.result()
        self.last, self._running = self._running.result(), None
        self._rested_at = time.monotonic() + REST * self.last.seconds
        self.incidents = {incident.id: incident for incident in self.last.judgement.incidents}
        self._raise(self._early.values())
        return self.last

    def glance(self, settings: Settings) -> bool:
        """Whether the last moments open an incident or make one worse."""
        if not (self.last and self._merging and self._recent):
            return False
        recent = Activity()
        for _, part in self._recent:
            recent.merge(part)
        leads = [
            incident
            for incident in judge(channels_of(recent), self.last.survey, settings).incidents
            if self._is_news(incident) and (incident.id, incident.severity) not in self._tried
        ]
        if not leads:
            return False
        self._tried.update((incident.id, incident.severity) for incident in leads)
        self._merging.result()
        history = _of_hosts([self._table, *self._waiting], [incident.host for incident in leads])
        raised = self._raise(judge(channels_of(history), self.last.survey, settings).incidents)
        self._early |= raised
        return bool(raised)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _is_news(self, incident: Incident) -> bool:
        known = self.incidents.get(incident.id)
        return known is None or not known.at_least(incident.severity)

    def _raise(self, incidents: Iterable[Incident]) -> dict[str, Incident]:
        """Only a round, which sees the whole network as it is, lowers or withdraws."""
        raised = {incident.id: incident for incident in incidents if self._is_news(incident)}
        self.incidents |= raised
        return raised

    def _merge(self, waiting: list[Activity], forgotten: set[int]) -> None:
        if forgotten:
            self._table.drop_hours(forgotten)
        for part in waiting:
            self._table.merge(part)
        self._table.settled()  # from here on, reading the table changes nothing

    def _round(self, settings: Settings, rewrite: Collection[int], began: float) -> Round:
        channels = channels_of(self._table)
        survey = Survey.of(channels)
        judgement = judge(channels, survey, settings)
        del channels
        rewritten = list(segments_of(self._table, rewrite))
        return Round(judgement, survey, rewritten, time.monotonic() - began)


def _of_hosts(tables: list[Activity], hosts: list[str]) -> Activity:
    """All the activity of these hosts, and of any IPv6 hosts whose addresses end as theirs do."""
    _, low, _ = parse_addresses(pl.Series(hosts))
    chosen = Activity()
    for table in tables:
        own = [
            cells.take(np.flatnonzero(np.isin(cells["host_lo"], low))) for cells in table.settled()
        ]
        chosen.merge(Activity.of(*own))
    return chosen
