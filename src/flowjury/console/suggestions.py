"""Rules made from verdicts: one to mute a false alarm, and labels for `train --rules`."""

import tomllib
from collections.abc import Iterable
from typing import Any

from flowjury.core.schema import UNKNOWN_PROTOCOL, real_port
from flowjury.core.text import printable
from flowjury.detection.incident import Incident
from flowjury.rules.render import allow_rule, label_rule
from flowjury.store.verdicts import Judgement

_LABELS = {"confirmed": "malicious", "false": "benign"}
_HEADING = "# Verdicts from the flowjury console. Use them with: flowjury train --rules FILE\n"


def offered_allow_rule(incident: Incident, note: str) -> str:
    """The incident's own, with the first line of the note as its reason."""
    if not (incident.mute and note):
        return incident.mute
    muted = _muted(incident)
    muted["reason"] = note.split("\n")[0]
    return allow_rule(**muted)


def label_rules(judgements: Iterable[Judgement]) -> str:
    """A rules file. The first rule to match a flow wins, so the narrowest come first."""
    rules = []
    for judgement in judgements:
        if judgement.verdict is None:
            continue
        incident, confirmed = judgement.incident, judgement.verdict == "confirmed"
        comments = [incident.summary, *filter(None, [judgement.note])]
        for peer, port, proto in _scopes(incident):
            rule = label_rule(
                label=_LABELS[judgement.verdict],
                detail=incident.kind if confirmed else None,
                host=incident.host,
                peer=peer,
                port=real_port(port, proto),
                proto=None if proto == UNKNOWN_PROTOCOL else proto,
                since=incident.first_seen,
                until=incident.last_seen,
            )
            text = "".join(f"# {printable(comment)}\n" for comment in comments) + rule
            rules.append((peer is None, port is None, not confirmed, text))
            comments = []
    rules.sort(key=lambda rule: rule[:3])
    return "\n".join([_HEADING, *(text for *_, text in rules)])


def _scopes(incident: Incident) -> list[tuple[str | None, int | None, str]]:
    """The peer or port that the incident is about or, with neither, its listed peers.

    A rule for the host alone would label all of its innocent traffic too.
    """
    muted = _muted(incident)
    if incident.peers and muted.keys() & {"peer", "port"}:
        return [(muted.get("peer"), muted.get("port"), incident.peers[0].proto)]
    return [(peer.ip, peer.port, peer.proto) for peer in incident.peers]


def _muted(incident: Incident) -> dict[str, Any]:
    return tomllib.loads(incident.mute)["allow"][0] if incident.mute else {}
