"""Feed health: what each input has given, so that a dead sensor is not taken for a quiet one."""

import json
from dataclasses import asdict, dataclass, field
from typing import Literal

from flowjury.store.database import Schema, Store

HEARTBEAT_SECONDS = 60  # a live watcher records its feed at least this often

FEEDS = Schema("feeds", (("CREATE TABLE feeds (name TEXT PRIMARY KEY, body TEXT NOT NULL)",),))


@dataclass(frozen=True)
class Feed:
    """Times are epoch seconds."""

    name: str  # the input, as the user gave it
    # A watcher is "reading", has found its input "silent", or has "stopped"; `detect` "finished".
    state: Literal["reading", "silent", "stopped", "finished"]
    recorded_at: float  # by the wall clock
    rows: int
    skipped: int
    last_row_at: float | None = None  # when a row last came, by the wall clock
    latest_flow: float | None = None  # by the flows' own clock
    notes: list[str] = field(default_factory=list)  # such as Tally.lines()


def record_feed(store: Store, feed: Feed) -> None:
    """A run of `detect` never takes the place of a watcher of the same input."""
    # Escaped, here and by JSON, because a file's name need not be valid Unicode.
    key = ascii(feed.name) + " finished" * (feed.state == "finished")
    with store.transaction(FEEDS) as db:
        db.execute("REPLACE INTO feeds VALUES (?, ?)", [key, json.dumps(asdict(feed))])


def read_feeds(store: Store) -> list[Feed]:
    """The latest first."""
    with store.snapshot(FEEDS) as db:
        feeds = [Feed(**json.loads(body)) for (body,) in db.execute("SELECT body FROM feeds")]
    return sorted(feeds, key=lambda feed: -feed.recorded_at)
