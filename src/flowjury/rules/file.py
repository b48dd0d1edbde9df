"""Reading the rules file. docs/rules.md describes its format."""

import os
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path

from flowjury.rules import values
from flowjury.rules.document import Table, read_document
from flowjury.rules.lists import read_list
from flowjury.rules.matching import Match
from flowjury.rules.rules import Allow, Bad, Label, Rules

VERSION = 1
MAX_RULES = 10_000  # of each sort; every rule is a pass over the rows

_ALLOW_CONDITIONS = ("host", "peer", "name", "port", "proto", "kind")
_LABEL_CONDITIONS = ("host", "peer", "port", "proto", "since", "until")


def load_rules(
    path: str | os.PathLike[str], kinds: Mapping[str, Collection[str]] | None = None
) -> Rules:
    """Read a rules file and the list files that it names, or raise InputError with the line.

    `kinds` maps each kind of incident to the names of its thresholds. Without it, any kind and
    any threshold passes.
    """
    document = read_document(Path(path))
    if document.get("version", values.number) not in (None, VERSION):
        raise document.fault(f"this flowjury reads rules of version {VERSION} only", "version")
    document.only("section", ("allow", "bad", "label", "thresholds", "version"))
    allow, bad, labels = (_rules(document, sort) for sort in ("allow", "bad", "label"))
    defaults = [table for table in labels if table.values.get("default") is True]
    if len(defaults) > 1:
        raise defaults[1].fault(f"line {defaults[0].line()} already gives the default label")
    return Rules(
        allow=tuple(_allow(table, kinds) for table in allow),
        bad=tuple(rule for table in bad for rule in _bad(table)),
        labels=tuple(_label(table) for table in labels),
        thresholds=_thresholds(document.table("thresholds"), kinds),
        files=(document.path, *dict.fromkeys(file for table in bad for file in _files(table))),
    )


def _rules(document: Table, sort: str) -> list[Table]:
    tables = document.tables(sort)
    if len(tables) > MAX_RULES:
        raise tables[MAX_RULES].fault(f"over {MAX_RULES:,} {sort} rules; join some with lists")
    return tables


def _match(table: Table, end: str) -> Match:
    match = Match(
        hosts=table.get("host", values.addresses),
        peers=table.get("peer", values.addresses),
        names=table.get("name", values.names) or (),
        ports=table.get("port", values.ports) or (),
        protos=table.get("proto", values.protos) or (),
        since=table.get("since", values.start),
        until=table.get(end, values.end),
    )
    if match.since and match.until and match.until < match.since:
        raise table.fault(f"{end} is before since", end)
    return match


def _allow(table: Table, kinds: Collection[str] | None) -> Allow:
    table.only("key", (*_ALLOW_CONDITIONS, "reason", "expires"))
    if table.values.keys().isdisjoint(_ALLOW_CONDITIONS):
        conditions = ", ".join(_ALLOW_CONDITIONS)
        raise table.fault(f"this rule would hide everything; give any of {conditions}")
    return Allow(
        table.line(),
        table.need("reason", values.text),
        _match(table, "expires"),
        table.get("kind", partial(values.kinds, kinds)) or frozenset(),
    )


def _files(table: Table) -> list[Path]:
    names = table.get("file", values.texts) or []
    return [table.path.parent / name for name in names]


def _bad(table: Table) -> list[Bad]:
    table.only("key", ("address", "file", "reason"))
    inline, files = table.get("address", values.addresses), _files(table)
    if inline is None and not files:
        raise table.fault('this rule needs address = "..." or file = "..."')
    reason = table.get("reason", values.text)
    rules = []
    if inline is not None:
        rules.append(Bad(table.line(), reason or f"listed in {table.path.name}", inline))
    for file in files:
        if not file.is_file():
            raise table.fault(f"there is no list file {file}", "file")
        rules.append(Bad(table.line(), reason or f"listed in {file.name}", read_list(file)))
    return rules


def _label(table: Table) -> Label:
    table.only("key", (*_LABEL_CONDITIONS, "label", "detail", "default"))
    default = table.values.get("default", False)
    if default is not table.values.keys().isdisjoint(_LABEL_CONDITIONS):
        conditions = ", ".join(_LABEL_CONDITIONS)
        raise table.fault(f"give either default = true, or any of {conditions}")
    return Label(
        table.line(),
        table.need("label", values.label),
        table.get("detail", values.text),
        None if default else _match(table, "until"),
    )


# Incidents show these as percentages, and 85 in place of 0.85 would silently end a check.
_SHARES = ("_share", "steadiness", "jitter")


def _thresholds(
    section: Table, kinds: Mapping[str, Collection[str]] | None
) -> dict[str, dict[str, float]]:
    if kinds is not None:
        section.only("kind", kinds)
    found = {}
    for kind in section.values:
        table = section.table(kind)
        if kinds is not None:
            table.only(f"{kind} threshold", kinds[kind])
        found[kind] = {
            name: table.need(name, values.share if name.endswith(_SHARES) else values.number)
            for name in table.values
        }
    return found
