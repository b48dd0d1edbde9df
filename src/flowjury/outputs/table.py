"""Incidents for a person at a terminal: worst host first, a sentence each, then the numbers."""

import os
import shutil
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self, TextIO

from flowjury.core.text import printable
from flowjury.core.wording import counted
from flowjury.detection.incident import Incident
from flowjury.outputs import wording

# What the short form shows. The rest is counted, in a line that says how to see it.
SHOWN_INCIDENTS = 12  # in full; the host that reaches this number is still finished
NAMED_HOSTS = 20  # after those, in a line each
SHOWN_PEERS = 2
SHOWN_KINDS = 3

WIDEST = 110  # longer lines are hard to read, however wide the terminal
NARROWEST = 30

_ANSI = {"high": "1;31", "medium": "1;33", "low": "36", "strong": "1", "faint": "2"}


@dataclass(frozen=True)
class Layout:
    width: int | None  # None for a pipe, where one fact stays on one line for grep
    colour: bool
    explain: bool

    @classmethod
    def of(cls, stream: TextIO, explain: bool) -> Self:
        if not stream.isatty():
            return cls(None, False, explain)
        plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
        return cls(
            min(max(shutil.get_terminal_size().columns, NARROWEST), WIDEST), not plain, explain
        )

    @property
    def margin(self) -> int:
        """Room for the severity, left of an incident. A narrow terminal has none to spare."""
        return 10 if self.width is None or self.width >= 60 else 2

    def paint(self, text: str, style: str | None) -> str:
        return f"\x1b[{_ANSI[style]}m{text}\x1b[0m" if self.colour and style else text

    def lines(self, text: str, indent: int, style: str | None = None, hang: int = 0) -> list[str]:
        """Text made inert, wrapped between words so that an address can be copied whole."""
        parts = [printable(text)]
        if self.width:
            parts = textwrap.wrap(
                parts[0],
                self.width - indent,
                subsequent_indent=" " * hang,
                break_long_words=False,
                break_on_hyphens=False,
            )
        return [" " * indent + self.paint(part, style) for part in parts or [""]]

    def heading(self, title: str, aside: str) -> list[str]:
        lines = self.lines(title, 0, "strong") + self.lines(aside, 2, "faint")
        return lines if self.width and len(title + aside) + 2 > self.width else ["".join(lines)]


def table_lines(incidents: Sequence[Incident], layout: Layout, short: bool) -> Iterator[str]:
    """The short form leaves out low incidents and the long tail."""
    if not incidents:
        yield "No incidents."
        return
    hosts = wording.by_host(incidents)
    left_out: list[Incident] = []
    further: list[list[Incident]] = []
    room = SHOWN_INCIDENTS if short else len(incidents)
    for host, own in hosts.items():
        shown = [incident for incident in own if not short or incident.severity != "low"]
        if shown and room <= 0:
            further.append(own)
            shown = []
        room -= len(shown)
        left_out += own[len(shown) :]
        if shown:
            yield from layout.heading(host, wording.severities(own))
            for incident in shown:
                yield from incident_lines(incident, layout)
                yield ""
    if further:
        yield from _host_list(further[:NAMED_HOSTS], layout)
    total = f"{counted(len(incidents), 'incident')} on {counted(len(hosts), 'host')}"
    yield from layout.lines(f"{total}: {wording.severities(incidents)}.", 0, "strong")
    if left_out:
        yield from layout.lines(_left_out(left_out), 0)


def event_lines(event: str, incident: Incident, layout: Layout) -> Iterator[str]:
    yield from layout.heading(
        f"{incident.host}  {event}", f"{wording.moment(incident.last_seen)} UTC"
    )
    if event == "withdrawn":
        yield from layout.lines(f"Was {incident.severity}: {incident.summary}", 2, "faint")
    else:
        yield from incident_lines(incident, layout)
    yield ""


def incident_lines(incident: Incident, layout: Layout) -> Iterator[str]:
    margin = layout.margin
    badge = "  " + layout.paint(incident.severity.upper(), incident.severity)
    sentence = layout.lines(incident.summary, margin)
    if margin > len("  MEDIUM"):
        sentence[0] = badge + sentence[0][2 + len(incident.severity) :]
    else:
        yield badge
    yield from sentence
    when = wording.period(incident.first_seen, incident.last_seen)
    yield from layout.lines(
        f"{incident.kind}, {counted(incident.flows, 'flow')}, {when}", margin, "faint"
    )
    for reason in incident.reasons:
        yield from layout.lines(f"- {wording.reason_text(reason)}", margin, hang=2)
    peers = list(dict.fromkeys(map(wording.peer_text, incident.peers)))
    if len(peers) > 1 or (peers and incident.peers[0].ip not in incident.summary):
        listed = ", ".join(peers if layout.explain else peers[:SHOWN_PEERS])
        yield from layout.lines(f"- peers include {listed}", margin, hang=2)
    if layout.explain:
        yield from _explanation(incident, layout)


def _explanation(incident: Incident, layout: Layout) -> Iterator[str]:
    votes = ", ".join(f"{juror} {vote:.2f}" for juror, vote in incident.votes.items())
    facts = {
        "id": f"{incident.id}, score {incident.score:.2f}",
        "votes for attack": votes,
        "ATT&CK": ", ".join(incident.techniques),
    }
    for name, text in facts.items():
        if text:
            yield from layout.lines(f"- {name}: {text}", layout.margin, hang=2)
    to_copy = {
        "see it in Wireshark": incident.filter,
        "find it in a text log (set LOGS to its files)": incident.search,
        "mute it, in a --rules file": incident.mute,
    }
    for name, text in to_copy.items():
        if text:
            yield from layout.lines(f"- {name}:", layout.margin, hang=2)
            # Never wrapped, so that it can be pasted.
            for line in text.strip().split("\n"):
                yield " " * (layout.margin + 4) + printable(line)


def _host_list(hosts: Sequence[Sequence[Incident]], layout: Layout) -> Iterator[str]:
    yield layout.paint("Next worst hosts", "strong")
    widest = max(len(own[0].host) for own in hosts)
    for own in hosts:
        kinds = ", ".join(dict.fromkeys(one.kind for one in own if one.severity != "low"))
        text = f"{own[0].severity.upper():8}{own[0].host:{widest}}  {kinds}"
        yield from layout.lines(text, 2, hang=8)
    yield ""


def _left_out(incidents: Sequence[Incident]) -> str:
    kinds = Counter(incident.kind for incident in incidents)
    commonest = [f"{count:,} {kind}" for kind, count in kinds.most_common(SHOWN_KINDS)]
    listed = ", ".join(commonest + ["..."] * (len(kinds) > SHOWN_KINDS))
    hosts = counted(len({incident.host for incident in incidents}), "host")
    serious = any(incident.severity != "low" for incident in incidents)
    return (
        f"Not shown{' in full' * serious}: {wording.severities(incidents)} on {hosts} ({listed}). "
        f"To list them, add --min-severity {'medium or low' if serious else 'low'}."
    )
