"""A feed's health in words."""

from typing import NamedTuple

from flowjury.core.wording import counted
from flowjury.store.feeds import HEARTBEAT_SECONDS, Feed

LOST_SECONDS = 3 * HEARTBEAT_SECONDS  # a watcher that says nothing for this long has died


class Health(NamedTuple):
    feed: Feed
    state: str
    tone: str
    trouble: str | None  # why an empty list of incidents would prove nothing


def health(feed: Feed, now: float) -> Health:
    if feed.state == "finished":
        return Health(feed, "finished", "", None)
    if feed.state == "stopped":
        return Health(feed, "stopped", "medium", f"was stopped {ago(feed.recorded_at, now)}")
    if now - feed.recorded_at > LOST_SECONDS:
        trouble = f"lost its watcher {ago(feed.recorded_at, now)}"
        return Health(feed, "not responding", "high", trouble)
    if feed.state == "silent":
        trouble = "has given no rows yet"
        if feed.last_row_at is not None:
            trouble = f"gave its last row {ago(feed.last_row_at, now)}"
        return Health(feed, "silent", "high", trouble)
    return Health(feed, "reading", "reading", None)


def ago(then: float, now: float) -> str:
    for size, unit in ((86400, "day"), (3600, "hour"), (60, "minute")):
        if now - then >= size:
            return f"{counted(int((now - then) // size), unit)} ago"
    return "just now"
