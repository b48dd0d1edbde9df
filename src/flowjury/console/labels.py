"""Verdicts as label rules, so that `flowjury train --rules` can learn from triage."""

from collections.abc import Iterable, Iterator

from flowjury.core.schema import UNKNOWN_PROTOCOL
from flowjury.core.text import printable
from flowjury.rules.render import label_rule
from flowjury.store.verdicts import Judgement

_LABELS = {"confirmed": "malicious", "false": "benign"}
_HEADING = "# Verdicts from the flowjury console. Use them with: flowjury train --rules FILE\n"


def label_rules(judgements: Iterable[Judgement]) -> str:
    """A rules file. The first rule to match a flow wins, so confirmed incidents come first."""
    judged = sorted(judgements, key=lambda judgement: judgement.verdict != "confirmed")
    return "\n".join([_HEADING, *(rule for one in judged for rule in _rules(one))])


def _rules(judgement: Judgement) -> Iterator[str]:
    """One rule for each peer that the judge saw: a wider one would label innocent flows too."""
    if judgement.verdict is None:
        return
    incident = judgement.incident
    comment = f"# {printable(incident.summary)}\n"
    if judgement.note:
        comment += f"# Note: {printable(judgement.note)}\n"
    for peer in incident.peers:
        yield comment + label_rule(
            label=_LABELS[judgement.verdict],
            detail=incident.kind if judgement.verdict == "confirmed" else None,
            host=incident.host,
            peer=peer.ip,
            port=None if peer.proto == "icmp" else peer.port,
            proto=None if peer.proto == UNKNOWN_PROTOCOL else peer.proto,
            since=incident.first_seen,
            until=incident.last_seen,
        )
        comment = ""
