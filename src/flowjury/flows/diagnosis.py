"""Saying what an input is, when it is not flows."""

import re
from collections.abc import Sequence

from flowjury.flows.errors import NoFlowsError, NotFlowsError, TableError
from flowjury.flows.format import ESSENTIAL
from flowjury.flows.formats import FORMATS
from flowjury.flows.layout import MAX_COLUMNS, json_record, split_header
from flowjury.flows.lines import decode
from flowjury.flows.quoting import rows_on_one_line

_ADDRESS = re.compile(r"\d{1,3}(\.\d{1,3}){3}|[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*[a-f][0-9a-f:]*")
_BINARY = {
    b"\x0c\xa5": "this is nfdump's binary format; pipe in `nfdump -r FILE -o csv`",
    b"\x83\x10\x00\x20": "this is Argus's binary format; docs/inputs.md shows how to print it",
}
_KNOWN = "Zeek, Suricata EVE, Argus, nfdump, CICFlowMeter, NetFlow, AWS VPC, pcap or flowjury's own"


def binary_error(name: str, head: bytes) -> NotFlowsError:
    hints = [hint for magic, hint in _BINARY.items() if head.startswith(magic)]
    return NotFlowsError(name, hints[0] if hints else "a binary file that is no capture or log")


def table_error(name: str, columns: Sequence[str]) -> TableError:
    found = max((each.locate(columns) for each in FORMATS.values()), key=len)
    lacks = {"times" if field == "ts" else "addresses" for field in ESSENTIAL if field not in found}
    what = " or ".join(sorted(lacks)) or "connection states or counts"
    return TableError(
        name,
        f"this table has no {what} that flowjury knows by name, so it cannot say which host did "
        "what and when, as detect must; train and classify can use it",
    )


def diagnose(name: str, lines: Sequence[bytes]) -> NotFlowsError:
    """The error for text that starts with these lines and has no header of a flow format."""
    lines = rows_on_one_line(b"".join(line.rstrip(b"\n") + b"\n" for line in lines)).split(b"\n")
    texts = [text for line in lines if (text := decode(line).strip("\r\n \ufeff"))]
    if not texts:
        return NoFlowsError(name, "the file is empty")
    record = {} if texts[0] == "[" else next(filter(None, map(json_record, texts[:2])), {})
    if any(text.startswith(("#fields", "#separator")) for text in texts) or "ts" in record:
        kinds = [text[6:] for text in texts if text.startswith("#path")] or [
            str(record.get("_path", ""))
        ]
        if kinds[0] == "conn":
            return NotFlowsError(name, "this conn.log's #fields lack ts, id.orig_h or id.resp_h")
        kind = f"Zeek's {kinds[0]:.40} log" if kinds[0] else "a log of other records"
        return NoFlowsError(name, f"this is {kind}, which holds no flows; give conn.log")
    if record:
        return NotFlowsError(name, _about_json(record))
    if texts[0].startswith(("[", "{")):
        return NotFlowsError(name, "the JSON is not one object a line; `jq -c` rewrites it so")
    rows = [split_header(text) for text in texts]
    names = max(rows[:10], key=lambda row: (row[0] != " ", len(row[1])))[1]
    if len(names) > MAX_COLUMNS:
        return NotFlowsError(name, f"more than {MAX_COLUMNS:,} columns")
    if sum(bool(_ADDRESS.fullmatch(cell.strip())) for cell in names) >= 2:
        return NotFlowsError(
            name, "the rows have no header; put back the line that names the columns (#fields)"
        )
    if texts[0].lower().startswith("@relation") or (
        rows[-1][0] != " " and sum(len(cells) == len(names) for _, cells in rows) > len(rows) / 2
    ):
        return table_error(name, names)
    return NotFlowsError(name, f"not in a format that holds flows ({_KNOWN})")


def _about_json(record: dict[str, object]) -> str:
    for key, value in record.items():
        if any(mark in str(value) for mark in ("event_type", "orig_h")):
            return f"the records are inside an envelope, under {key[:40]!r}; unwrap them with jq"
    return "these JSON records are not Zeek's, Suricata's or flowjury's flows"
