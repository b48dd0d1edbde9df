"""Events that wait to be handed on. One leaves its queue only when it has been."""

import json
import secrets
from typing import Literal, NamedTuple

from flowjury.store.database import Schema, Store
from flowjury.store.incidents import Change, from_body

Queue = Literal["output", "webhook"]

MOST_QUEUED = 100_000  # past this, a queue loses its oldest events

OUTBOX = Schema(
    "outbox",
    (
        (
            """CREATE TABLE outbox (
                number INTEGER PRIMARY KEY AUTOINCREMENT,
                queue TEXT NOT NULL,
                token TEXT NOT NULL,  -- the same on every try, so that a receiver can drop repeats
                event TEXT NOT NULL,
                before TEXT,
                body TEXT NOT NULL    -- Incident.to_dict(), as JSON
            )""",
            "CREATE INDEX outbox_by_queue ON outbox (queue)",
        ),
    ),
)


class Queued(NamedTuple):
    number: int
    token: str
    change: Change


def enqueue(store: Store, queue: Queue, changes: list[Change]) -> int:
    """Returns how many old events had to make room."""
    if not changes:
        return 0
    rows = [
        (queue, secrets.token_hex(16), each.event, each.before, json.dumps(each.incident.to_dict()))
        for each in changes
    ]
    with store.transaction(OUTBOX) as db:
        db.executemany("INSERT INTO outbox VALUES (NULL, ?, ?, ?, ?, ?)", rows)
        return db.execute(
            "DELETE FROM outbox WHERE number IN (SELECT number FROM outbox WHERE queue = ?"
            " ORDER BY number DESC LIMIT -1 OFFSET ?)",
            [queue, max(MOST_QUEUED, len(rows))],
        ).rowcount


def oldest(store: Store, queue: Queue, count: int) -> list[Queued]:
    with store.snapshot(OUTBOX) as db:
        rows = db.execute(
            "SELECT number, token, event, body, before FROM outbox WHERE queue = ?"
            " ORDER BY number LIMIT ?",
            [queue, count],
        )
        return [
            Queued(number, token, Change(event, from_body(body), before))
            for number, token, event, body, before in rows
        ]


def acknowledge(store: Store, queue: Queue, number: int) -> None:
    """Take this event off the queue, with those before it."""
    with store.transaction(OUTBOX) as db:
        db.execute("DELETE FROM outbox WHERE queue = ? AND number <= ?", [queue, number])


def queue_length(store: Store, queue: Queue) -> int:
    with store.snapshot(OUTBOX) as db:
        return db.execute("SELECT count(*) FROM outbox WHERE queue = ?", [queue]).fetchone()[0]
