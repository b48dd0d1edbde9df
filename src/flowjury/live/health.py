"""How the input is doing, told to the user as it happens and to the store."""

import logging
import time
from datetime import UTC, datetime
from typing import Any, Literal

import polars as pl

from flowjury.core.tally import Tally
from flowjury.core.wording import duration
from flowjury.store.database import Store
from flowjury.store.feeds import Feed, read_feeds, record_feed

logger = logging.getLogger(__name__)

MOST_NOTES = 100  # kept for the store and the closing account; every one is shown when it is made


class Health:
    def __init__(self, name: str, store: Store, tally: Tally, silence_seconds: float) -> None:
        self._name, self._store, self._tally, self._patience = name, store, tally, silence_seconds
        earlier = [f for f in read_feeds(store) if f.name == name and f.state != "finished"]
        self._before = earlier[0] if earlier else Feed(name, "stopped", 0, 0, 0)
        self.last_row_at, self.latest_flow = self._before.last_row_at, self._before.latest_flow
        self.silent = False
        self._quiet_since = time.monotonic()
        self._causes: set[str] = set()
        self._notes_said = 0

    def observe(self, flows: list[pl.DataFrame]) -> bool:
        """Take note of a turn's flows. True if the input has just fallen silent or come back."""
        self._say_news()
        was_silent, quiet = self.silent, time.monotonic() - self._quiet_since
        self.silent = not flows and quiet >= self._patience
        if flows:
            latest: Any = flows[-1]["ts"].to_physical().max()
            self.last_row_at, self.latest_flow = time.time(), latest / 1e6
            self._quiet_since = time.monotonic()
        if self.silent and not was_silent:
            last = "it has given no row yet"
            if self.last_row_at is not None:
                moment = datetime.fromtimestamp(self.last_row_at, UTC)
                last = f"its last row came at {moment:%Y-%m-%d %H:%M:%S} UTC"
            logger.warning("%s is silent: %s. Is the sensor running?", self._name, last)
        elif was_silent and not self.silent:
            logger.warning("%s gives rows again, after %s.", self._name, duration(round(quiet)))
        return self.silent != was_silent

    def record(self, notes: list[str], *, stopped: bool = False) -> None:
        """The totals run on from earlier runs."""
        state: Literal["reading", "silent"] = "silent" if self.silent else "reading"
        feed = Feed(
            self._name,
            "stopped" if stopped else state,
            time.time(),
            self._before.rows + self._tally.rows,
            self._before.skipped + self._tally.skipped.total(),
            self.last_row_at,
            self.latest_flow,
            self._tally.lines() + notes,
        )
        record_feed(self._store, feed)

    def _say_news(self) -> None:
        tally = self._tally
        for cause in tally.skipped.keys() - self._causes:
            self._causes.add(cause)
            logger.warning("Skipping: %s (first at %s).", cause, tally.first_seen[cause])
        for note in tally.notes[self._notes_said :]:
            logger.warning("%s", note)
        del tally.notes[:-MOST_NOTES]
        self._notes_said = len(tally.notes)
