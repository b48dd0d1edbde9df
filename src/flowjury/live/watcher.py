"""The watcher's loop: read, save, judge, tell.

A save writes the new activity and the read positions in one transaction, and only what was saved
is judged. So whenever the process dies, the store holds a state from which the same input leads
to the same incidents.
"""

import logging
import time
from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import replace
from threading import Event

from flowjury.core.tally import Tally
from flowjury.detection.incident import SEVERITIES
from flowjury.detection.settings import Settings
from flowjury.live.events import Events
from flowjury.live.feed import Arrival, Input
from flowjury.live.health import Health
from flowjury.live.judging import Judge
from flowjury.live.memory import Memory
from flowjury.live.metrics import Figures, Metrics
from flowjury.live.reloading import RulesWatch
from flowjury.store.database import Store
from flowjury.store.feeds import HEARTBEAT_SECONDS
from flowjury.store.incidents import Change
from flowjury.store.segments import add_segment

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.1
SAVE_SECONDS = 0.25  # between saves while rows come, and so between judgements
BACKLOG_SAVE_SECONDS = 1.0
METRICS_SECONDS = 1.0
MOST_CELLS = 10_000_000  # past this, the oldest hours are forgotten early
_ENOUGH_FLOWS = 1000  # to say that the home networks look wrong


class Watcher:
    def __init__(
        self,
        source: Input,
        store: Store,
        memory: Memory,
        health: Health,
        events: Events,
        metrics: Metrics | None,
        tally: Tally,
    ) -> None:
        self._input, self._store, self._memory = source, store, memory
        self._health, self._events, self._metrics, self._tally = health, events, metrics, tally
        self._rules = RulesWatch(memory.intake.settings.rules)
        self._judge = Judge(memory.load())
        self._rewriting: dict[int, int] = {}  # hour -> the segments that the round sums up
        self._overdue: list[int] = []  # hours to forget once the round has judged them
        self._notes: list[str] = []  # of the last round
        self._next_save = self._next_heartbeat = self._next_figures = 0.0
        self._warned: set[str] = set()

    def run(self, stop: Event) -> Generator[Change, None, None]:
        try:
            arrival = Arrival()
            while not (arrival.ended or stop.is_set()):
                self._take(arrival := self._input.read())
                yield from self._turn(behind=arrival.more)
                if not (arrival.more or arrival.ended):
                    self._judge.pause(POLL_SECONDS)
            if not arrival.ended:
                self._take(self._input.stop())
            yield from self._conclude()
            if arrival.fault:
                raise arrival.fault
        except GeneratorExit:  # at a yield, where everything that was read can be saved
            self._take(self._input.stop())
            self._save(stopped=True)
            raise
        finally:
            self._judge.close()

    @property
    def _settings(self) -> Settings:
        return replace(self._memory.intake.settings, names=self._memory.names.best)

    def _take(self, arrival: Arrival) -> None:
        self._memory.take(arrival)
        if self._health.observe(arrival.flows):
            self._next_heartbeat = 0.0

    def _turn(self, behind: bool) -> Iterator[Change]:
        judge, calendar, now = self._judge, self._memory.calendar, time.monotonic()
        if rules := self._rules.changed():
            self._memory.intake.settings = replace(self._memory.intake.settings, rules=rules)
            judge.reconsider()
        news = self._memory.unsaved and now >= self._next_save
        if news or now >= self._next_heartbeat:
            news = self._save()
            self._next_save = now + (BACKLOG_SAVE_SECONDS if behind else SAVE_SECONDS)
        # Reading a backlog must not run so far ahead of the rounds that memory grows.
        urgent = calendar.excess > max(calendar.retain_hours // 4, 1)
        if urgent:
            judge.pause(None)
        self._collect()
        covered = judge.due and judge.quick
        if news and not (behind or covered) and judge.glance(self._settings):
            self._events.record(judge.incidents.values(), calendar.horizon)
        yield from self._events.hand_on()
        if judge.due or (urgent and judge.stale and not judge.running):
            self._begin()
        if self._metrics and now >= self._next_figures:
            self._next_figures = now + METRICS_SECONDS
            self._metrics.publish(self._figures())

    def _conclude(self) -> Iterator[Change]:
        self._save()
        while self._judge.running or self._judge.stale:
            if not self._judge.running:
                self._begin()
            self._judge.pause(None)
            self._collect()
            yield from self._events.hand_on()
        self._health.record(self._notes, stopped=True)
        if self._metrics:
            self._metrics.publish(self._figures(), last=True)
        for note in self._notes:
            self._tally.note(note)
        counts = ", ".join(f"{n:,} {name}" for name, n in self._open().items())
        self._tally.note(f"Open incidents: {counts}.")

    def _save(self, *, stopped: bool = False) -> bool:
        """True if there was anything new to judge."""
        with self._store.transaction():
            unsaved = self._memory.unsaved
            if unsaved:
                self._judge.add(self._memory.save())
            self._input.save(self._store)
            self._health.record(self._notes, stopped=stopped)
        self._next_heartbeat = time.monotonic() + HEARTBEAT_SECONDS / 2
        return unsaved

    def _begin(self) -> None:
        crowded = self._judge.cells > MOST_CELLS
        self._overdue = self._memory.calendar.overdue(crowded=crowded)
        if crowded:
            self._warn(f"Over {MOST_CELLS:,} cells are in memory, so old hours are let go early.")
        scattered = self._memory.scattered().items()
        self._rewriting = {hour: count for hour, count in scattered if hour not in self._overdue}
        self._memory.names.recount()
        self._judge.begin(self._settings, list(self._rewriting))

    def _collect(self) -> None:
        if not (done := self._judge.collect()):
            return
        with self._store.transaction():
            self._events.record(self._judge.incidents.values(), self._memory.calendar.horizon)
            for segment in done.rewritten:
                assert segment.hour is not None
                add_segment(self._store, segment, replacing=self._rewriting[segment.hour])
            if self._overdue:
                self._memory.forget(self._overdue)
                self._judge.forget(self._overdue)
        self._notes = done.judgement.notes(self._settings)
        for note in self._notes:
            if "--home" in note and done.judgement.coverage.flows >= _ENOUGH_FLOWS:
                self._warn(note, topic="home")

    def _warn(self, text: str, topic: str = "memory") -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            logger.warning("%s", text)

    def _open(self) -> dict[str, int]:
        counts = Counter(incident.severity for incident in self._judge.incidents.values())
        return {severity: counts[severity] for severity in reversed(SEVERITIES)}

    def _figures(self) -> Figures:
        last, webhook = self._judge.last, self._events.webhook
        return {
            "rows_total": self._tally.rows,
            "skipped_total": self._tally.skipped,
            "events_total": self._events.counts,
            "incidents": self._open() if last else None,
            "input_silent": int(self._health.silent),
            "last_row_timestamp_seconds": self._health.last_row_at,
            "backlog_bytes": self._input.backlog(),
            "cells": self._judge.cells,
            "round_seconds": last.seconds if last else None,
            "rules_refused": int(self._rules.fault is not None),
            "webhook_posts_total": webhook.counts if webhook else None,
            "webhook_queue": self._events.unposted() if webhook else None,
            "updated_timestamp_seconds": time.time(),
        }
