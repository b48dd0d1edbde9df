"""What the watcher has read: gathered, written to the store piece by piece, and read back."""

from collections.abc import Collection, Iterator

import numpy as np
import polars as pl

from flowjury.activity.table import Activity
from flowjury.core.errors import FlowjuryError, InputError
from flowjury.detection.detector import Detector
from flowjury.detection.settings import Settings
from flowjury.live.feed import Arrival
from flowjury.live.names import Names
from flowjury.live.retention import Calendar
from flowjury.store.database import Store
from flowjury.store.segments import (
    Segment,
    add_segment,
    drop_segments,
    read_segments,
    scattered_hours,
)
from flowjury.store.watching import read_state, save_state


class Memory:
    """Unless it is `lasting`, the store will not outlive the run, and no segment is written."""

    def __init__(self, store: Store, settings: Settings, retain_hours: int, lasting: bool) -> None:
        self._store, self._lasting = store, lasting
        self.calendar = Calendar(retain_hours, read_state(store).get("calendar"))
        self.names = Names(retain_hours)
        self.intake = Detector(settings)  # holds only what came since the last save
        self._pairs: list[pl.DataFrame] = []

    @property
    def unsaved(self) -> bool:
        return bool(len(self.intake.activity) or self._pairs)

    def load(self) -> Activity:
        activity, names = Activity(), []
        for hour, data in read_segments(self._store):
            if hour is None:
                names.append(data)
                continue
            try:
                activity.merge(Activity.from_bytes(data))
            except FlowjuryError as error:
                raise InputError(self._store.path, str(error)) from error
        self.names.load(names)
        return activity

    def take(self, arrival: Arrival) -> None:
        for batch in arrival.flows:
            self.intake.add(batch)
        self._pairs += [pairs for pairs in arrival.names if len(pairs)]

    def save(self) -> Activity:
        """Write what is new, and hand it over."""
        news, self.intake.activity = self.intake.activity, Activity()
        hours = news.hours()
        self.calendar.enter(hours)
        names = self._pairs and self.names.learn(self._pairs)
        self._pairs = []
        if self._lasting and hours:
            for segment in segments_of(news, hours):
                add_segment(self._store, segment)
            save_state(self._store, {"calendar": self.calendar.state})
        if self._lasting and names:
            add_segment(self._store, Segment.of(None, names))
        return news

    def scattered(self) -> dict[int, int]:
        """The hours to write anew, with the number of their segments. Names are seen to here."""
        counts = scattered_hours(self._store)
        if None in counts:
            whole = Segment.of(None, self.names.to_bytes())
            add_segment(self._store, whole, replacing=counts[None])
        return {hour: count for hour, count in counts.items() if hour is not None}

    def forget(self, hours: Collection[int]) -> None:
        self.calendar.forget(hours)
        drop_segments(self._store, hours)
        save_state(self._store, {"calendar": self.calendar.state})


def segments_of(activity: Activity, hours: Collection[int]) -> Iterator[Segment]:
    if not hours:
        return
    parts = []
    for cells in activity.settled():
        order = np.argsort(cells["hour"], kind="stable")
        parts.append((cells, order, cells["hour"][order]))
    for hour in hours:
        own = [
            cells.take(order[slice(*np.searchsorted(ordered, [hour, hour + 1]))])
            for cells, order, ordered in parts
        ]
        yield Segment.of(hour, Activity.of(*own).to_bytes())
