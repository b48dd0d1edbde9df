"""From the incidents that stand to the events that each listener has yet to get."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import get_args

from flowjury.core.wording import counted
from flowjury.detection.incident import SEVERITIES, Incident, Severity
from flowjury.live.webhook import Webhook
from flowjury.store.database import Store
from flowjury.store.incidents import Change, Event, sync_incidents
from flowjury.store.outbox import MOST_QUEUED, acknowledge, enqueue, oldest, queue_length

logger = logging.getLogger(__name__)

_AT_ONCE = 100  # events handed on between two notes of that in the store


class Events:
    def __init__(self, store: Store, min_severity: Severity, webhook: Webhook | None) -> None:
        self._store, self._least, self.webhook = store, min_severity, webhook
        self.counts: Counter[Event] = Counter(dict.fromkeys(get_args(Event), 0))
        self._waiting = True  # an earlier run may have left some
        self._overflowed = False

    def record(self, incidents: Iterable[Incident], horizon: datetime | None) -> None:
        with self._store.transaction():
            changes = sync_incidents(self._store, incidents, horizon=horizon)
            seen = [each for change in changes if (each := as_seen(change, self._least))]
            enqueue(self._store, "output", seen)
            lost = enqueue(self._store, "webhook", seen) if self.webhook else 0
        self.counts.update(change.event for change in changes)
        self._waiting |= bool(seen)
        if self.webhook and lost:
            self.webhook.counts["dropped"] += lost
            if not self._overflowed:
                most = counted(MOST_QUEUED, "event")
                logger.warning("The webhook's queue is past %s, and loses its oldest.", most)
            self._overflowed = True

    def hand_on(self) -> Iterator[Change]:
        """Call this outside any transaction. A kill may repeat an event, but loses none."""
        if not self._waiting:
            return
        if self.webhook:
            self.webhook.wake()
        while queued := oldest(self._store, "output", _AT_ONCE):
            yield from (each.change for each in queued)
            acknowledge(self._store, "output", queued[-1].number)
        self._waiting = False

    def unposted(self) -> int:
        return queue_length(self._store, "webhook")


def as_seen(change: Change, least: Severity) -> Change | None:
    """The event for a listener who hears nothing of incidents below `least`."""
    heard = change.before is not None and change.before in SEVERITIES[SEVERITIES.index(least) :]
    if heard:
        return change
    return Change("opened", change.incident, None) if change.incident.at_least(least) else None
