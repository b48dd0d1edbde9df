"""The console's questions to a store: filtered pages of incidents and of hosts."""

import glob
import sqlite3
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from typing import NamedTuple

from flowjury.detection.incident import SEVERITIES, Incident, Severity
from flowjury.store.database import Store
from flowjury.store.incidents import INCIDENTS, from_body
from flowjury.store.verdicts import Verdict

PAGE_SIZE = 50
_DEEP = 10_000  # rows; from here SQLite sorts them all faster than it keeps to a LIMIT

# A false alarm comes back for review if it grows worse than it was when dismissed.
_UNJUDGED = "(verdict IS NULL OR verdict = 'false' AND severity > judged_severity)"
_STANDS = "status != 'withdrawn'"
VIEWS = {
    "active": f"{_STANDS} AND ({_UNJUDGED} OR verdict = 'confirmed')",
    "unreviewed": f"{_STANDS} AND {_UNJUDGED}",
    "confirmed": "verdict = 'confirmed'",
    "false": "verdict = 'false'",
    "withdrawn": f"NOT {_STANDS}",
    "all": "1",
}
LEVELS: dict[str, str] = {
    "any": "1",
    "serious": "severity > 0",
    **{str(name): f"severity = {rank}" for rank, name in enumerate(SEVERITIES)},
}
ORDERS = {"worst": "severity DESC, score DESC, number", "latest": "last_seen DESC, number"}


@dataclass(frozen=True)
class Filter:
    words: str = ""  # each must occur; an address must occur whole
    severity: str = "any"
    kind: str = ""
    host: str = ""
    view: str = "active"
    order: str = "worst"


class Entry(NamedTuple):
    incident: Incident
    status: str
    verdict: Verdict | None


class HostEntry(NamedTuple):
    host: str
    counts: dict[Severity, int]
    worst: Incident
    last_seen: float


class Happening(NamedTuple):
    event: str
    severity: Severity
    last_seen: float
    summary: str


def find_incidents(store: Store, wanted: Filter, page: int = 1) -> tuple[list[Entry], int]:
    """One page of matches, and how many there are in all."""
    where, values = _where(wanted)
    ordered = f"SELECT number FROM {where} ORDER BY {ORDERS[wanted.order]}"
    skipped = (page - 1) * PAGE_SIZE
    with store.snapshot(INCIDENTS) as db:
        limit = f" LIMIT {skipped + PAGE_SIZE}" if skipped < _DEEP else ""
        rows = db.execute(ordered + limit, values).fetchall()
        total = len(rows)
        if total == skipped + PAGE_SIZE:  # there may be more
            (total,) = db.execute(f"SELECT count(*) FROM {where}", values).fetchone()
        numbers = [number for (number,) in rows[skipped : skipped + PAGE_SIZE]]
        return [_entry(db, number) for number in numbers], total


def next_unreviewed(store: Store, after: str) -> str | None:
    """The id of the next incident down the list that has no verdict, or else of the first."""
    where, _ = _where(Filter(view="unreviewed"))
    place = "severity, score, -number"
    with store.snapshot(INCIDENTS) as db:
        here = db.execute(f"SELECT {place} FROM incidents WHERE id = ?", [after]).fetchone()
        for side in "<>":
            found = db.execute(
                f"SELECT id FROM incidents WHERE number = (SELECT number FROM {where}"
                f" AND ({place}) {side} (?, ?, ?) ORDER BY {ORDERS['worst']} LIMIT 1)",
                here,
            ).fetchone()
            if found:
                return found[0]
    return None


def find_incident(store: Store, id: str) -> tuple[Entry, list[Happening]] | None:
    """An incident and its events, the latest first."""
    with store.snapshot(INCIDENTS) as db:
        found = db.execute("SELECT number FROM incidents WHERE id = ?", [id]).fetchone()
        if not found:
            return None
        rows = db.execute(
            "SELECT event, severity, last_seen, summary FROM history WHERE number = ?"
            " ORDER BY rowid DESC",
            found,
        )
        history = [Happening(event, SEVERITIES[rank], at, text) for event, rank, at, text in rows]
        return _entry(db, found[0]), history


def find_hosts(store: Store, page: int = 1) -> tuple[list[HostEntry], int]:
    """One page of the hosts with active incidents, by their worst, and how many there are."""
    active = f"incidents INDEXED BY incidents_by_host WHERE {VIEWS['active']}"
    with store.snapshot(INCIDENTS) as db:
        # Beside a lone max(), SQLite takes the other columns from the row that has the maximum.
        worst = db.execute(
            f"SELECT host, number, max(2 * severity + score) AS risk FROM {active}"
            " GROUP BY host ORDER BY risk DESC, host LIMIT ? OFFSET ?",
            [PAGE_SIZE, (page - 1) * PAGE_SIZE],
        )
        entries = []
        for host, number, _ in worst.fetchall():
            rows = db.execute(
                f"SELECT severity, count(*), max(last_seen) FROM {active} AND host = ?"
                " GROUP BY severity",
                [host],
            ).fetchall()
            counts = {SEVERITIES[rank]: count for rank, count, _ in rows}
            last_seen = max(row[2] for row in rows)
            entries.append(HostEntry(host, counts, _entry(db, number).incident, last_seen))
        (total,) = db.execute(f"SELECT count(DISTINCT host) FROM {active}").fetchone()
    return entries, total


def overview(store: Store) -> tuple[Counter[str], list[str]]:
    """Active incidents by severity and how many are "unreviewed"; then every kind stored."""
    counts: Counter[str] = Counter()
    with store.snapshot(INCIDENTS) as db:
        rows = db.execute(
            f"SELECT kind, severity, count(*) FILTER (WHERE {VIEWS['active']}),"
            f" count(*) FILTER (WHERE {VIEWS['unreviewed']}) FROM incidents GROUP BY 1, 2"
        ).fetchall()
    for _, rank, active, unreviewed in rows:
        counts.update({SEVERITIES[rank]: active, "unreviewed": unreviewed})
    return counts, list(dict.fromkeys(row[0] for row in rows))


def _where(wanted: Filter) -> tuple[str, list[object]]:
    """The table and its conditions. What the user typed is only ever a bound value."""
    tests: list[tuple[str, object]] = []
    tests += [("kind = ?", wanted.kind)] * bool(wanted.kind)
    tests += [("host = ?", wanted.host)] * bool(wanted.host)
    for word in dict.fromkeys(wanted.words.replace("\0", "\ufffd").casefold().split()):
        with suppress(ValueError):
            word = f" {ip_address(word)} "
        tests.append(("words GLOB ?", f"*{glob.escape(word)}*"))  # a third faster than instr
    if wanted.host:
        way = "INDEXED BY incidents_by_host"
    else:  # No index holds the words, and reading the table in order beats hopping about in it.
        way = "NOT INDEXED" if wanted.words.strip() else "INDEXED BY incidents_by_kind"
    conditions = " AND ".join(
        [VIEWS[wanted.view], LEVELS[wanted.severity], *(test for test, _ in tests)]
    )
    return f"incidents {way} WHERE {conditions}", [value for _, value in tests]


def _entry(db: sqlite3.Connection, number: int) -> Entry:
    body, status, verdict = db.execute(
        "SELECT body, status, verdict FROM incidents JOIN bodies USING (number) WHERE number = ?",
        [number],
    ).fetchone()
    return Entry(from_body(body), status, verdict)
