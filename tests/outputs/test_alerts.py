"""The field lists are from Suricata's etc/schema.json and from ECS 9.4's ecs_flat."""

import json
import re
from datetime import datetime
from ipaddress import ip_address

import pytest

from flowjury.detection.incident import Sample
from flowjury.outputs.alerts import ecs_document, eve_alert
from tests.incident_examples import COMMUNITY_ID, START, incident


def of(kind):
    return lambda value: type(value) is kind


def each(check):
    return lambda values: type(values) is list and all(map(check, values))


def among(*allowed):
    return allowed.__contains__


def fields(names, check):
    return dict.fromkeys(names.split(), check)


EVE = {
    "timestamp": re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+[+-]\d+").fullmatch,
    "event_type": among("alert"),
    "alert.action": among("allowed", "blocked"),
    **fields("src_ip dest_ip", ip_address),
    **fields("proto community_id alert.signature alert.category", of(str)),
    **fields("src_port dest_port icmp_type", of(int)),
    **fields("alert.gid alert.signature_id alert.rev alert.severity", of(int)),
    **fields("alert.metadata.signature_severity alert.metadata.mitre_technique_id", each(of(str))),
}
ECS = {
    **fields("@timestamp event.start event.end", datetime.fromisoformat),
    **fields("ecs.version message observer.type observer.product rule.id rule.name", of(str)),
    **fields("event.module event.dataset event.id event.action event.reason", of(str)),
    **fields("network.transport network.iana_number network.community_id", of(str)),
    **fields("event.duration event.severity source.port destination.port", of(int)),
    **fields("source.ip destination.ip", ip_address),
    **fields("host.ip related.ip", each(ip_address)),
    **fields("related.hosts threat.technique.id threat.technique.subtechnique.id", each(of(str))),
    "threat.framework": of(str),
    "event.risk_score": of(float),
    "event.kind": among("alert"),
    "event.category": each(among("intrusion_detection", "network")),
    "event.type": each(among("allowed", "denied", "info")),
    "network.direction": among("inbound", "outbound", "internal", "external"),
}


def flat(record, prefix=""):
    pairs = {}
    for name, value in record.items():
        if isinstance(value, dict):
            pairs |= flat(value, f"{prefix}{name}.") if name != "flowjury" else {}
        else:
            pairs[prefix + name] = value
    return pairs


def with_flow(*flow):
    return incident(samples=[Sample(START, None, *flow, None)])


PING6 = with_flow("fd00::1", 128, "fd00::2", 129, "icmp")
CASES = [
    incident(),
    PING6,
    with_flow("10.0.0.5", None, "10.0.0.6", None, "89"),
    with_flow("10.0.0.5", None, "10.0.0.6", None, "unknown"),
    incident(samples=[], direction="inbound"),
    incident(samples=[], peers=[], techniques=[], reasons=[]),
]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("shape", "documented"), [(eve_alert, EVE), (ecs_document, ECS)])
def test_every_field_is_documented_and_of_its_type(shape, documented, case):
    for name, value in flat(json.loads(json.dumps(shape(case, "opened")))).items():
        assert documented[name](value), name


def test_an_eve_alert_is_laid_out_as_suricatas_own(data):
    lines = (data / "formats" / "suricata-eve.json").read_text().splitlines()
    theirs = flat(next(json.loads(line) for line in lines if '"event_type":"alert"' in line))
    ours = flat(eve_alert(incident(techniques=[])))
    assert ours.pop("community_id") == COMMUNITY_ID  # that sensor has the field switched off
    assert {name: type(theirs[name]) for name in ours} == {k: type(v) for k, v in ours.items()}


def test_each_format_has_its_own_scales():
    eve, ecs = flat(eve_alert(incident())), flat(ecs_document(incident()))
    assert (eve["alert.severity"], eve["proto"], eve["dest_port"]) == (1, "TCP", 443)
    assert eve_alert(incident(severity="low"))["alert"]["severity"] == 3
    assert ecs["event.duration"] == 3 * 3600 * 10**9
    assert eve["community_id"] == ecs["network.community_id"] == COMMUNITY_ID
    assert ecs["threat.technique.id"] == ["T1071"]
    assert ecs["threat.technique.subtechnique.id"] == ["T1071.001"]


def test_icmp_has_a_type_and_no_ports():
    eve, ecs = flat(eve_alert(PING6)), flat(ecs_document(PING6))
    assert (eve["proto"], eve["icmp_type"], ecs["network.iana_number"]) == ("IPv6-ICMP", 128, "58")
    assert not [name for name in eve | ecs if name.endswith(("_port", ".port"))]


def test_a_tunnel_has_no_ports():
    tunnel = incident(samples=[Sample(START, None, "10.0.0.5", 0, "192.0.2.1", 0, "gre", None)])
    fields = flat(eve_alert(tunnel)) | flat(ecs_document(tunnel))
    assert fields["proto"] == "GRE"
    assert not [name for name in fields if name.endswith(("_port", ".port"))]


def test_an_unknown_protocol_is_left_out():
    vague = with_flow("10.0.0.5", None, "10.0.0.6", None, "unknown")
    fields = flat(eve_alert(vague)) | flat(ecs_document(vague))
    assert not fields.keys() & {"proto", "network.transport", "network.iana_number"}


def test_the_events_of_one_incident_have_different_ecs_ids():
    first, second = (ecs_document(incident(), event) for event in ("opened", "withdrawn"))
    assert first["event"]["id"] != second["event"]["id"]
    assert first["flowjury"]["id"] == second["flowjury"]["id"] == "a"
