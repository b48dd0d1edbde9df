"""Writing incidents in each format: all at once for `detect`, one event at a time for `watch`."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, TextIO

import polars as pl

from flowjury.core.text import for_spreadsheet, printable
from flowjury.detection.incident import Incident, Severity
from flowjury.outputs import wording
from flowjury.outputs.alerts import Record, ecs_document, eve_alert
from flowjury.outputs.table import Layout, event_lines, table_lines

Format = Literal["table", "jsonl", "csv", "eve", "ecs"]

_CSV = pl.Schema(
    {
        **dict.fromkeys(["id", "kind", "severity", "host", "direction"], pl.String),
        **dict.fromkeys(["first_seen", "last_seen"], pl.String),
        "flows": pl.Int64,
        "score": pl.Float64,
        **dict.fromkeys(["summary", "reasons", "peers", "techniques"], pl.String),
        **dict.fromkeys(["uids", "community_ids"], pl.String),
    }
)


def jsonl_record(incident: Incident, event: str | None = None) -> Record:
    return ({"event": event} if event else {}) | incident.to_dict()


RECORDS: dict[str, Callable[[Incident, str | None], Record]] = {
    "jsonl": jsonl_record,
    "eve": eve_alert,
    "ecs": ecs_document,
}


def write_incidents(
    incidents: Iterable[Incident],
    format: Format,
    stream: TextIO,
    *,
    min_severity: Severity | None = None,
    explain: bool = False,
) -> None:
    """Write every incident of `min_severity` or worse.

    Without one, the machine formats write all, and the table sums up the low ones and the long
    tail. `explain` adds votes, techniques, the filter and the allow rule to the table.
    """
    everything = list(incidents)
    chosen = [incident for incident in everything if incident.at_least(min_severity or "low")]
    lines: Iterable[str]
    if format == "csv":
        stream.write(_csv(chosen).write_csv())
        return
    if format != "table":
        lines = (_json(incident, format, None) for incident in chosen)
    elif everything and not chosen:
        lines = [f"No incidents of {min_severity} severity; {wording.severities(everything)}."]
    else:
        lines = table_lines(chosen, Layout.of(stream, explain), short=min_severity is None)
    stream.writelines(f"{line}\n" for line in lines)


class EventWriter:
    """Writes an incident each time that it is opened, changed or withdrawn, and flushes."""

    def __init__(self, format: Format, stream: TextIO, *, explain: bool = False) -> None:
        self._format, self._stream, self._explain = format, stream, explain
        self._begun = False

    def write(self, event: str, incident: Incident) -> None:
        if self._format == "table":
            lines = event_lines(event, incident, Layout.of(self._stream, self._explain))
            text = "".join(f"{line}\n" for line in lines)
        elif self._format == "csv":
            row = _csv([incident]).select(pl.lit(event).alias("event"), pl.all())
            text = row.write_csv(include_header=not self._begun)
        else:
            text = _json(incident, self._format, event) + "\n"
        self._begun = True
        self._stream.write(text)
        self._stream.flush()


def _json(incident: Incident, format: str, event: str | None) -> str:
    # ASCII only, so that no control character reaches a terminal.
    return json.dumps(RECORDS[format](incident, event), separators=(",", ":"))


def _csv(incidents: Sequence[Incident]) -> pl.DataFrame:
    rows = []
    for incident in incidents:
        lists = {
            "reasons": map(wording.reason_text, incident.reasons),
            "peers": map(wording.peer_text, incident.peers),
            "techniques": incident.techniques,
            "uids": (sample.uid for sample in incident.samples),
            "community_ids": (sample.community_id for sample in incident.samples),
        }
        # Not semicolons: where those are the separator, a spreadsheet would start a new cell.
        row = incident.to_dict() | {k: " | ".join(filter(None, v)) for k, v in lists.items()}
        rows.append([printable(v) or None if isinstance(v := row[k], str) else v for k in _CSV])
    return for_spreadsheet(pl.DataFrame(rows, schema=_CSV, orient="row"))
