"""Triage: a person's verdict on an incident. It outlasts every later sync."""

import time
from dataclasses import dataclass
from typing import Literal

from flowjury.core.errors import FlowjuryError
from flowjury.detection.incident import Incident
from flowjury.store.database import Store
from flowjury.store.incidents import INCIDENTS, from_body

Verdict = Literal["confirmed", "false"]

LONGEST_NOTE = 10_000  # characters


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict | None  # None for a note alone
    note: str
    judged_at: float  # epoch seconds
    incident: Incident  # as it stood when it was judged


def judge(store: Store, id: str, verdict: Verdict | None, note: str = "") -> None:
    """Replace an incident's verdict and note. With neither, forget that it was judged."""
    if len(note) > LONGEST_NOTE:
        raise FlowjuryError(f"a note may have {LONGEST_NOTE:,} characters; this has {len(note):,}")
    with store.transaction(INCIDENTS) as db:
        found = db.execute(
            "UPDATE incidents SET verdict = ?, judged_severity = severity WHERE id = ?",
            [verdict, id],
        )
        if not found.rowcount:
            raise FlowjuryError(f"the store has no incident {id}")
        (number,) = db.execute("SELECT number FROM incidents WHERE id = ?", [id]).fetchone()
        db.execute("DELETE FROM verdicts WHERE number = ?", [number])
        if verdict or note:
            db.execute(
                "INSERT INTO verdicts SELECT number, ?, ?, body FROM bodies WHERE number = ?",
                [note, time.time(), number],
            )


def read_judgements(store: Store, id: str | None = None) -> list[Judgement]:
    """All of them, or the one for this incident, in the order they were given."""
    where, values = ("", []) if id is None else ("WHERE id = ?", [id])
    with store.snapshot(INCIDENTS) as db:
        rows = db.execute(
            "SELECT verdict, note, judged_at, body FROM verdicts JOIN incidents USING (number)"
            f" {where} ORDER BY judged_at",
            values,
        )
        return [Judgement(verdict, note, at, from_body(body)) for verdict, note, at, body in rows]
