"""Keeping incidents, and telling what changed.

A stored incident has one of three statuses:

- `open`: the watcher's detector reports it now;
- `kept`: `detect` found it, or its flows have aged out of the watcher's detector;
- `withdrawn`: later flows or a new rule took it back.
"""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from flowjury.detection.incident import SEVERITIES, Incident, Severity
from flowjury.store.database import Schema, Store

Event = Literal["opened", "changed", "withdrawn"]

KEPT_DAYS = 90  # a watcher then forgets incidents that are not open and were never triaged
HISTORY_LENGTH = 50  # events remembered per incident

# Times are epoch seconds, and a severity is its index in SEVERITIES. Lists scan `incidents`, so
# the bulky JSON has a table of its own.
INCIDENTS = Schema(
    "incidents",
    (
        (
            """CREATE TABLE incidents (
                number INTEGER PRIMARY KEY,
                id TEXT NOT NULL UNIQUE,
                status TEXT NOT NULL,
                host TEXT NOT NULL,
                kind TEXT NOT NULL,
                severity INTEGER NOT NULL,
                score REAL NOT NULL,
                first_seen REAL NOT NULL,
                last_seen REAL NOT NULL,
                verdict TEXT,             -- 'confirmed', 'false' or null
                judged_severity INTEGER,  -- the severity when the verdict was given
                words TEXT NOT NULL,      -- what a search looks in
                digest BLOB NOT NULL,     -- of the body
                saved_at REAL NOT NULL    -- by the wall clock
            )""",
            "CREATE INDEX incidents_by_status ON incidents (status, saved_at)",
            # These two hold every column that the console's lists filter on.
            """CREATE INDEX incidents_by_host ON incidents
                (host, severity, score, last_seen, status, verdict, judged_severity)""",
            """CREATE INDEX incidents_by_kind ON incidents
                (kind, severity, score, last_seen, status, verdict, judged_severity)""",
            """CREATE TABLE bodies (
                number INTEGER PRIMARY KEY REFERENCES incidents ON DELETE CASCADE,
                body TEXT NOT NULL  -- Incident.to_dict(), as JSON
            )""",
            """CREATE TABLE history (
                number INTEGER NOT NULL REFERENCES incidents ON DELETE CASCADE,
                event TEXT NOT NULL,
                severity INTEGER NOT NULL,
                last_seen REAL NOT NULL,
                summary TEXT NOT NULL
            )""",
            "CREATE INDEX history_by_incident ON history (number)",
            """CREATE TABLE verdicts (
                number INTEGER PRIMARY KEY REFERENCES incidents,
                note TEXT NOT NULL,
                judged_at REAL NOT NULL,
                body TEXT NOT NULL  -- the incident as it was judged
            )""",
        ),
    ),
)


@dataclass(frozen=True)
class Change:
    event: Event
    incident: Incident
    before: Severity | None  # None when opened


class _Known(NamedTuple):
    number: int
    status: str
    severity: int
    first_seen: float
    last_seen: float
    digest: bytes


_KNOWN = ", ".join(_Known._fields)


def add_incidents(store: Store, incidents: Iterable[Incident]) -> list[Change]:
    """Keep the result of one `detect` run.

    Other runs may have read other logs, so nothing is withdrawn, and an incident does not replace
    a later sighting of itself.
    """
    changes = []
    with store.transaction(INCIDENTS) as db:
        for incident in incidents:
            known = _look_up(db, incident.id)
            if known is None or incident.last_seen.timestamp() >= known.last_seen:
                status = "open" if known and known.status == "open" else "kept"
                changes += _save(db, incident, known, status)
    return changes


def sync_incidents(
    store: Store, incidents: Iterable[Incident], *, horizon: datetime | None = None
) -> list[Change]:
    """Make the open incidents those that a watcher's detector reports now.

    The detector has forgotten flows before `horizon`. An incident that weakens or vanishes after
    losing flows that way was not wrong: it stays as it was, and raises no event.
    """
    forgotten = horizon.timestamp() if horizon else float("-inf")
    changes = []
    with store.transaction(INCIDENTS) as db:
        rows = db.execute(f"SELECT id, {_KNOWN} FROM incidents WHERE status = 'open'")
        missing = {row[0]: _Known(*row[1:]) for row in rows}
        for incident in incidents:
            known = missing.pop(incident.id, None) or _look_up(db, incident.id)
            if not (known and _is_fading(incident, known, forgotten)):
                changes += _save(db, incident, known, "open")
        for known in missing.values():
            changes += _close(db, known, aged=known.first_seen < forgotten)
        db.execute(
            "DELETE FROM incidents WHERE status IN ('kept', 'withdrawn') AND saved_at < ?"
            " AND number NOT IN (SELECT number FROM verdicts)",
            [time.time() - KEPT_DAYS * 86400],
        )
    return changes


def from_body(body: str) -> Incident:
    return Incident.from_dict(json.loads(body))


def _look_up(db: sqlite3.Connection, id: str) -> _Known | None:
    row = db.execute(f"SELECT {_KNOWN} FROM incidents WHERE id = ?", [id]).fetchone()
    return row and _Known(*row)


def _is_fading(incident: Incident, known: _Known, forgotten: float) -> bool:
    return (
        known.status != "withdrawn"
        and known.first_seen < forgotten
        and incident.last_seen.timestamp() <= known.last_seen
        and SEVERITIES.index(incident.severity) <= known.severity
    )


def _save(
    db: sqlite3.Connection, incident: Incident, known: _Known | None, status: str
) -> list[Change]:
    body = json.dumps(incident.to_dict(), separators=(",", ":"))
    digest = hashlib.sha256(body.encode()).digest()[:12]
    if known and (known.digest, known.status) == (digest, status):
        return []
    row = {
        "id": incident.id,
        "status": status,
        "host": incident.host,
        "kind": incident.kind,
        "severity": SEVERITIES.index(incident.severity),
        "score": incident.score,
        "first_seen": incident.first_seen.timestamp(),
        "last_seen": incident.last_seen.timestamp(),
        "words": _words(incident),
        "digest": digest,
        "saved_at": time.time(),
    }
    columns, marks = ", ".join(row), ", ".join(f":{name}" for name in row)
    if known:
        number = known.number
        db.execute(f"UPDATE incidents SET ({columns}) = ({marks}) WHERE id = :id", row)
    else:
        number = (
            db.execute(f"INSERT INTO incidents ({columns}) VALUES ({marks})", row).lastrowid or 0
        )
    db.execute("REPLACE INTO bodies VALUES (?, ?)", [number, body])
    if known is None or known.status != status:
        return [_remember(db, number, Change("opened", incident, None))]
    if known.severity != row["severity"]:
        return [_remember(db, number, Change("changed", incident, SEVERITIES[known.severity]))]
    return []


def _close(db: sqlite3.Connection, known: _Known, aged: bool) -> list[Change]:
    db.execute(
        "UPDATE incidents SET status = ?, saved_at = ? WHERE number = ?",
        ["kept" if aged else "withdrawn", time.time(), known.number],
    )
    if aged:
        return []
    (body,) = db.execute("SELECT body FROM bodies WHERE number = ?", [known.number]).fetchone()
    incident = from_body(body)
    return [_remember(db, known.number, Change("withdrawn", incident, incident.severity))]


def _remember(db: sqlite3.Connection, number: int, change: Change) -> Change:
    incident = change.incident
    severity, last_seen = SEVERITIES.index(incident.severity), incident.last_seen.timestamp()
    db.execute(
        "INSERT INTO history VALUES (?, ?, ?, ?, ?)",
        [number, change.event, severity, last_seen, incident.summary],
    )
    db.execute(
        "DELETE FROM history WHERE rowid IN"
        " (SELECT rowid FROM history WHERE number = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
        [number, HISTORY_LENGTH],
    )
    return change


def _words(incident: Incident) -> str:
    """Lower case, each word once and between spaces, so that an address can be matched whole."""
    texts = [incident.id, incident.host, incident.kind, incident.summary, *incident.techniques]
    for peer in incident.peers:
        texts += [
            peer.ip,
            peer.name or "",
            f"{peer.port}/{peer.proto}" if peer.port else peer.proto,
        ]
    return f" {' '.join(dict.fromkeys(' '.join(texts).casefold().split()))} "
