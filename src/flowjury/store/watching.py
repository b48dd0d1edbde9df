"""A watcher's own part of the store: its lock, its read positions and its other small state."""

import fcntl
import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from flowjury.core.errors import InputError
from flowjury.store.database import Schema, Store

POSITION_DAYS = 90  # a position is forgotten when its log has not been seen for this long

WATCHING = Schema(
    "watching",
    (
        (
            "CREATE TABLE watch_state (name TEXT PRIMARY KEY, body TEXT NOT NULL)",
            """CREATE TABLE positions (
                log TEXT PRIMARY KEY,   -- a digest of the log's first row
                body TEXT NOT NULL,     -- JSON
                saved_at REAL NOT NULL  -- by the wall clock
            )""",
            "CREATE INDEX positions_by_age ON positions (saved_at)",
        ),
    ),
)


@contextmanager
def only_watcher(store: Store) -> Iterator[None]:
    """Keep other watchers out. The system lifts the lock when the process ends, however it ends."""
    # A file of its own: closing a second descriptor of the store would drop SQLite's locks.
    path = store.path.resolve()
    with path.with_name(f"{path.name}-watch").open("a+b", buffering=0) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            holder = os.pread(lock.fileno(), 20, 0).decode(errors="replace")
            who = f"another watcher (process {holder})" if holder.isdigit() else "another watcher"
            cause = f"{who} is using this store; stop it, or give this one a store of its own"
            raise InputError(store.path, cause) from error
        try:
            lock.truncate(0)
            lock.write(b"%d" % os.getpid())
        except OSError as error:
            raise InputError(store.path, f"cannot write here: {error.strerror}") from error
        yield


def read_state(store: Store) -> dict[str, Any]:
    with store.snapshot(WATCHING) as db:
        return {name: json.loads(body) for name, body in db.execute("SELECT * FROM watch_state")}


def save_state(store: Store, state: Mapping[str, Any]) -> None:
    with store.transaction(WATCHING) as db:
        rows = [(name, json.dumps(value)) for name, value in state.items()]
        db.executemany("REPLACE INTO watch_state VALUES (?, ?)", rows)


def read_position(store: Store, log: str) -> dict[str, Any] | None:
    with store.snapshot(WATCHING) as db:
        row = db.execute("SELECT body FROM positions WHERE log = ?", [log]).fetchone()
    return row and json.loads(row[0])


def save_positions(store: Store, positions: Mapping[str, Mapping[str, Any]]) -> None:
    now = time.time()
    with store.transaction(WATCHING) as db:
        rows = [(log, json.dumps(position), now) for log, position in positions.items()]
        db.executemany("REPLACE INTO positions VALUES (?, ?, ?)", rows)
        db.execute("DELETE FROM positions WHERE saved_at < ?", [now - POSITION_DAYS * 86400])
