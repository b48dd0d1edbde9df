"""Turning cases into incidents: the sentence, the peers, sample flows and ways to follow up."""

import hashlib
import shlex
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from flowjury.activity.channels import Channels, direction, protocol_name
from flowjury.activity.grouping import Indices
from flowjury.core.addresses import address_text
from flowjury.core.community import community_id
from flowjury.core.schema import real_port
from flowjury.detection.behaviour import MEDIUM, Row
from flowjury.detection.incident import Incident, Peer, Reason, Sample
from flowjury.detection.pictures import picture_of
from flowjury.detection.ranking import Case, Finding
from flowjury.rules.render import allow_rule

PEERS, SAMPLES = 5, 3  # shown per incident
_EPOCH = datetime.fromtimestamp(0, UTC)


def incidents_of(cases: Sequence[Case], channels: Channels, frame: pl.DataFrame) -> list[Incident]:
    """`frame` is the view's. Everything that needs the tables is fetched for all cases at once."""
    if not cases:
        return []
    findings = [f for case in cases for f in (case.lead, *case.agreeing, *case.further)]
    shown = sorted({channel for finding in findings for channel in finding.ids[:PEERS].tolist()})
    rows = frame[shown].select(
        *("id", "host_hi", "host_lo", "peer_hi", "peer_lo", "port", "flows", "name", "inbound"),
        proto=protocol_name,
        direction=direction,
    )
    samples = channels.samples_of(np.array(shown))
    facts = {
        row["id"]: row | {"ip": address_text(row["peer_hi"], row["peer_lo"]), "sample": sample}
        for row, sample in zip(rows.to_dicts(), samples, strict=True)
    }
    timing = _timing([case.lead.ids for case in cases], channels)
    return [
        _incident(case, facts, when, channels) for case, when in zip(cases, timing, strict=True)
    ]


def _timing(members: list[Indices], channels: Channels) -> list[Row]:
    ids, sizes = np.concatenate(members), np.array([len(own) for own in members])
    hours = channels.hours_of(ids)
    owners = np.repeat(np.arange(len(members)), sizes).take(hours["place"].to_numpy())
    starts = sizes.cumsum() - sizes
    return (
        hours.group_by("hour", case=pl.Series(owners, dtype=pl.Int32))
        .agg(pl.col("flows").cast(pl.Int64).sum())
        .sort("case", "hour")
        .group_by("case", maintain_order=True)
        .agg("flows", hours=pl.col("hour").cast(pl.Int64) * 3600)
        .with_columns(
            first=np.minimum.reduceat(channels.values("first", ids), starts),
            last=np.maximum.reduceat(channels.values("last", ids), starts),
        )
        .to_dicts()
    )


def _incident(case: Case, facts: dict[int, Row], when: Row, channels: Channels) -> Incident:
    lead, behaviour = case.lead, case.lead.behaviour
    top = [facts[channel] for channel in lead.ids[:PEERS]]
    host = address_text(top[0]["host_hi"], top[0]["host_lo"])
    action, reasons = _describe(lead, facts)
    name = "|".join(map(str, (behaviour.kind, host, lead.inbound, *lead.key)))
    whole = [lead, *case.agreeing]
    peer = top[0]["ip"] if lead.one_peer else None
    port = _port(top[0]) if lead.one_port else None
    return Incident(
        id=hashlib.sha256(name.encode()).hexdigest()[:16],
        kind=behaviour.kind,
        severity=case.severity,
        host=host,
        direction=top[0]["direction"],
        first_seen=_time(when["first"]),
        last_seen=_time(when["last"]),
        flows=lead.row["flows"],
        score=case.score,
        summary=f"{host} {action}.",
        reasons=[_rounded(reason) for reason in reasons + _other_reasons(case, facts)],
        peers=[
            Peer(f["ip"], f["port"], f["proto"], f["flows"], f["name"])
            for f in top + [facts[other.ids[0]] for other in case.further[:PEERS]]
        ],
        samples=[_sample(host, fact) for fact in top[:SAMPLES]],
        techniques=list(dict.fromkeys(t for f in whole for t in f.behaviour.techniques)),
        votes=lead.votes,
        filter=_display_filter(host, peer, port, top[0]["proto"]),
        search=_search(host, peer, port),
        mute=allow_rule(
            # One channel is muted whatever it is called; a wider pattern, by its kinds alone.
            kind=None if peer and port else sorted({finding.behaviour.kind for finding in whole}),
            host=host,
            peer=peer,
            port=port,
            reason="say why this is expected",
        ),
        timeline=list(zip(when["hours"], when["flows"], strict=True)),
        picture=picture_of(lead, channels) if case.points >= MEDIUM else None,
    )


def _describe(finding: Finding, facts: dict[int, Row]) -> tuple[str, list[Reason]]:
    top = facts[finding.ids[0]]
    service = top["proto"] if _port(top) is None else f"{top['port']}/{top['proto']}"
    words = {
        "peer_text": f"{top['ip']} ({top['name']})" if top["name"] else top["ip"],
        "service": service + " and other ports" * (not finding.one_port and _port(top) is not None),
    }
    return finding.behaviour.describe(finding.row | words)


def _other_reasons(case: Case, facts: dict[int, Row]) -> list[Reason]:
    reasons, told = [], {case.lead.behaviour.kind}
    for finding in case.agreeing:
        if finding.behaviour.kind not in told:
            told.add(finding.behaviour.kind)
            first = _describe(finding, facts)[1][0]
            what = f"also {finding.behaviour.kind}; {first.what}"
            reasons.append(Reason(what, first.value, first.unit, first.usual))
    if case.lead.convicted:
        vote = 100 * sum(case.lead.votes.values()) / len(case.lead.votes)
        reasons.append(Reason("jurors' vote for attack", vote, "%", "near 0%"))
    if case.lead.familiar:
        reasons.append(Reason("traffic that the baseline knows", 100, "%", ""))
    if case.further:
        kinds = ", ".join(sorted({finding.behaviour.kind for finding in case.further}))
        reasons.append(
            Reason(f"further findings on this host ({kinds})", len(case.further), "", "")
        )
    return reasons


def _rounded(reason: Reason) -> Reason:
    return Reason(reason.what, round(reason.value, 2), reason.unit, reason.usual)


def _port(fact: Row) -> int | None:
    return real_port(fact["port"], fact["proto"])


def _time(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=microseconds)


def _sample(host: str, fact: Row) -> Sample:
    start, other_port, uid = fact["sample"]
    source, target = (fact["ip"], host) if fact["inbound"] else (host, fact["ip"])
    ports = (fact["port"], other_port) if fact["proto"] == "icmp" else (other_port, fact["port"])
    flow = (source, ports[0], target, ports[1], fact["proto"])
    return Sample(_time(start), uid, *flow, community_id(*flow))


def _display_filter(host: str, peer: str | None, port: int | None, proto: str) -> str:
    terms = [f"{'ipv6' if ':' in ip else 'ip'}.addr == {ip}" for ip in (host, peer) if ip]
    if port is not None and proto in ("tcp", "udp"):
        terms.append(f"{proto}.port == {port}")
    return " && ".join(terms)


def _search(host: str, peer: str | None, port: int | None) -> str:
    words = [shlex.quote(str(word)) for word in (host, peer, port) if word is not None]
    return " | ".join([f"zgrep -hFw {words[0]} $LOGS", *(f"grep -Fw {w}" for w in words[1:])])
