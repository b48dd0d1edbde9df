"""One list of checks for every behaviour, and the ordinary traffic that must not set any off."""

import json
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import flowjury
from flowjury.activity.channels import channels_of
from flowjury.core.home import Home
from flowjury.detection.behaviours import BEHAVIOURS
from flowjury.detection.detector import Detector
from flowjury.detection.incident import Incident
from flowjury.detection.settings import KINDS, Settings
from flowjury.detection.survey import Survey
from flowjury.detection.view import View
from flowjury.rules.file import load_rules
from flowjury.simulation.network import simulate
from tests.traffic import (
    ANSWERED,
    HOST,
    IGNORED,
    PEER,
    addresses,
    batch,
    browsing,
    detect,
    every,
    flows,
    office,
    serious,
)

RANDOM = np.random.default_rng(0)
LONG = ANSWERED | {"duration": 7000.0, "src_packets": 900, "dst_packets": 900}
LONG |= {"src_bytes": 40_000, "src_ip_bytes": 90_000}
UPLOAD = ANSWERED | {"src_bytes": 3 * 10**9, "src_ip_bytes": 4 * 10**9, "src_packets": 2 * 10**6}
UPLOAD |= {"dst_packets": 10**6, "duration": 250.0}
QUERY = ANSWERED | {"src_bytes": 40, "src_packets": 1, "dst_packets": 1, "proto": "udp"}
STREAM = IGNORED | {"proto": "udp", "duration": 100.0, "src_packets": 10**6, "src_ip_bytes": 10**9}


def ramp(count, step=1.0):
    return 5000 + np.arange(count) * step


ATTACKS = {
    "horizontal-scan": flows(ramp(300), dst=addresses("198.18", 300), port=23, ending=IGNORED),
    "slow-scan": flows(ramp(100, 120), dst=addresses("10.4", 100), port=445, ending=IGNORED),
    "vertical-scan": flows(ramp(500, 0.1), port=np.arange(1, 501), ending=IGNORED),
    "icmp-scan": flows(
        ramp(250), dst=addresses("10.4", 250), port=0, ending=IGNORED, proto="icmp", src_port=8
    ),
    "flood": flows(ramp(5000, 0.01), port=80, ending=IGNORED),
    "packet-flood": flows([5000], port=80, ending=STREAM),
    "inbound-flood": flows(ramp(9000, 0.01), addresses("198.18", 9000), HOST, 80, IGNORED),
    "inbound-probes": flows(ramp(900, 20), addresses("198.18", 900), HOST, np.arange(900), IGNORED),
    "beacon": flows(RANDOM.uniform(150, 450, 80).cumsum()),
    "repeated-contact": flows(RANDOM.exponential(200, 80).cumsum(), port=4321),
    "persistent-retry": flows(every(20, 4), port=4321, ending=IGNORED),
    "peer-rotation": flows(
        ramp(200, 60),
        dst=addresses("198.18", 40, 256) * 5,
        port=list(range(7000, 7040)) * 5,
        ending=IGNORED,
    ),
    "brute-force": flows(ramp(200, 2), port=22),
    "spam": flows(ramp(100), dst=addresses("198.18", 100, 256), port=25),
    "bulk-upload": flows([5000], port=4321, ending=UPLOAD),
    "interactive-channel": flows([5000], port=4321, ending=LONG),
    "dns-volume": flows(ramp(9000, 0.3), dst="10.0.0.1", port=53, ending=QUERY),
    "lateral-spread": flows(ramp(30, 10), dst=addresses("10.4", 30), port=445),
}
each_kind = pytest.mark.parametrize("kind", [behaviour.kind for behaviour in BEHAVIOURS])


@cache
def incidents(kind):
    return list(detect(browsing(), ATTACKS[kind]))


@each_kind
def test_its_attack_is_one_incident_of_its_kind(kind):
    (incident,) = incidents(kind)
    attack = ATTACKS[kind]
    assert (incident.kind, incident.host, incident.flows) == (kind, HOST, len(attack))
    assert incident.at_least("medium") == (kind != "inbound-probes")
    assert (incident.first_seen, incident.last_seen) == (attack["ts"].min(), attack["ts"].max())
    assert sum(count for _, count in incident.timeline) == len(attack)


@each_kind
def test_it_explains_itself_with_real_flows(kind):
    (incident,) = incidents(kind)
    assert incident.summary.startswith(HOST) and incident.reasons and incident.techniques
    assert (
        Incident.from_dict(json.loads(json.dumps(incident.to_dict(), allow_nan=False))) == incident
    )
    logged = set(
        ATTACKS[kind].select("ts", "uid", "src_ip", "src_port", "dst_ip", "dst_port").rows()
    )
    assert {tuple(vars(sample).values())[:6] for sample in incident.samples} <= logged


@each_kind
def test_its_own_rule_mutes_it(kind, tmp_path):
    (tmp_path / "rules.toml").write_text(incidents(kind)[0].mute)
    found = detect(browsing(), ATTACKS[kind], rules=load_rules(tmp_path / "rules.toml", KINDS))
    assert not [
        incident for incident in found if incident.at_least("medium") or incident.kind == kind
    ]
    assert "Allow rules hid 1 incident" in " ".join(found.notes)


@each_kind
def test_it_copes_with_a_source_that_gives_only_endpoints(kind):
    bare = ATTACKS[kind].select("ts", "src_ip", "dst_ip", "dst_port", "proto")
    found = flowjury.detect(bare)
    assert all("None" not in incident.summary for incident in found)
    assert not {incident.kind for incident in found} & {"persistent-retry", "horizontal-scan"}
    assert "bulk-upload" in next(note for note in found.notes if note.startswith("Too little"))


@pytest.mark.parametrize("home", [(), "192.168.0.0/16"])
@pytest.mark.parametrize(
    "lacking",
    [("src_bytes", "dst_bytes", "state"), ("src_packets", "dst_packets"), ("duration", "src_port")],
)
def test_a_missing_field_never_voids_a_findings_points(lacking, home):
    detector = Detector(Settings(home=Home.parse(home)))
    detector.add(batch(pl.concat(ATTACKS.values()).drop(*lacking, "src_ip_bytes", "dst_ip_bytes")))
    channels = channels_of(detector.activity)
    view = View.of(channels, Survey.of(channels))
    points = {each.kind: each().find(view).collect()["points"] for each in BEHAVIOURS}
    assert [kind for kind, own in points.items() if own.has_nulls() or own.is_nan().any()] == []
    assert sum(len(own) > 0 for own in points.values()) >= 9


def outage():
    """Every host calls a few services, and for half an hour nothing outside answers."""
    hosts = [f"10.0.0.{n}" for n in range(1, 7)]
    services = addresses("198.18", 14, 256)
    working = np.append(np.arange(0, 14400), np.arange(16200, 27000))
    calls = [
        flows(seconds, host, service, ending=ending)
        for host in hosts
        for service in services
        for seconds, ending in (
            (RANDOM.choice(working, 60), ANSWERED),
            (every(40, 0.5, 14400), IGNORED),
        )
    ]
    return pl.concat(calls)


ORDINARY = {
    "time servers, some dead": pl.concat(
        flows(every(64, 8), dst=peer, port=123, ending=IGNORED if n % 2 else QUERY, proto="udp")
        for n, peer in enumerate(addresses("198.18", 16, 256))
    ),
    "a dead name server": flows(every(5, 8), dst="10.0.0.1", port=53, ending=IGNORED, proto="udp"),
    "discovery": flows(every(10, 8), dst="239.255.255.250", port=9999, ending=IGNORED, proto="udp"),
    "a mail program": flows(every(90, 8) + RANDOM.uniform(0, 200, 320), dst="198.19.0.1", port=993),
    "a phone fetching mail from outside": flows(RANDOM.uniform(0, 28800, 400), PEER, HOST, 993),
    "an application and its database": flows(
        RANDOM.uniform(0, 28800, 9000), dst="10.0.0.9", port=3306
    ),
    "a check of the SSH banner": flows(ramp(200, 2), dst="10.0.0.9", port=22, src_bytes=30),
    "broken IPv6": flows(
        ramp(600, 30), "fd00::5", [f"2001:db8:{n % 150 + 1:x}::1" for n in range(600)], 443, IGNORED
    ),
    "blocked trackers": flows(
        RANDOM.uniform(0, 28800, 117), dst=addresses("198.18", 13, 256) * 9, ending=IGNORED
    ),
    "an overlay network": flows([9], dst="10.0.0.9", port=4789, ending=STREAM),
    "a public time server": flows(
        np.linspace(0, 7200, 30_000), addresses("198.18", 30_000), HOST, 123, QUERY
    ),
    "a source without ports": flows(every(30, 2), port=None, src_port=None, ending=IGNORED),
    "an update check": flows(every(900, 8)),
    "a push channel": flows([0], port=5228, ending=LONG),
    "a wide fan-out": flows(ramp(3000), dst=addresses("198.18", 3000, 16)),
    "a service that all hosts poll": pl.concat(
        flows(every(30, 8), f"10.0.0.{n}") for n in range(1, 31)
    ),
    "a resolver": pl.concat(
        [flows(ramp(9000, 0.3), dst="198.18.0.1", port=53, ending=QUERY)]
        + [flows([n], f"10.0.0.{n}", HOST, 53, QUERY) for n in range(10, 20)]
    ),
    "a mail server": pl.concat([ATTACKS["spam"], flows(ramp(9), addresses("192.0", 9), HOST, 25)]),
    "one visit to a strange port": flows([5000, 5001], port=31337),
    "a monitor pinging its list": flows(
        every(2, 8), dst=addresses("10.4", 60) * 240, port=0, proto="icmp", src_port=8
    ),
    "a sensor that sees one direction": flows(
        ramp(900, 9),
        dst=addresses("198.18", 300, 64) * 3,
        ending=ANSWERED | {"state": "S0", "dst_packets": 0, "dst_bytes": 0, "dst_ip_bytes": 0},
    ),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_traffic_is_never_medium(name):
    assert serious(browsing(), ORDINARY[name]) == []


def test_an_outage_is_excused_and_the_same_failures_without_one_are_not():
    traffic = outage()
    assert list(detect(traffic)) == []
    assert "peer-rotation" in {incident.kind for incident in serious(traffic.filter(state="S0"))}


def test_an_outbreak_is_found_though_many_hosts_share_its_peer():
    infected = [f"10.0.0.{n}" for n in range(1, 21)]
    calls = [flows(every(300, 5, start=10_000 + 60 * n), host) for n, host in enumerate(infected)]
    assert sorted(incident.host for incident in serious(office(), *calls)) == sorted(infected)


def test_a_blocked_address_is_one_incident_ranked_by_what_else_the_host_does():
    retries = flows(every(60, 8), ending=IGNORED)
    (alone,) = detect(browsing(), retries)
    assert alone.severity == "low" and "never answered" in alone.summary
    beside_a_scan = {i.id: i for i in detect(browsing(), retries, ATTACKS["horizontal-scan"])}
    assert beside_a_scan[alone.id].severity == "medium"


def test_a_host_that_does_everything_has_five_incidents_to_read():
    found = detect(
        *ATTACKS.values(), *(flows(every(20, 4), port=p, ending=IGNORED) for p in (7, 9))
    )
    assert len(found) == 5 == len({incident.kind for incident in found})
    assert any(reason.what.startswith("further") for i in found for reason in i.reasons)


def test_a_clean_simulated_office_is_quiet():
    found = serious(simulate(11, hosts=120, hours=24).flows)
    assert len(found) <= 3 and all(incident.severity == "medium" for incident in found)


def test_the_bundled_jury_votes_and_raises_nothing_alone():
    detector = Detector(replace(Settings(), behaviours=()))
    detector.add(batch(pl.concat(ATTACKS.values())))
    assert detector.judge().incidents == []
    assert list(incidents("persistent-retry")[0].votes) == [
        j.name for j in Settings().jury.vote.jurors
    ]


def test_a_threshold_from_the_rules_takes_effect(tmp_path):
    (tmp_path / "rules.toml").write_text("[thresholds.horizontal-scan]\ntargets = 301\n")
    assert serious(ATTACKS["horizontal-scan"], rules=tmp_path / "rules.toml") == []


def test_a_rule_for_part_of_a_scan_leaves_the_rest_to_be_judged(tmp_path):
    rules = tmp_path / "rules.toml"
    rules.write_text('[[allow]]\npeer = "198.18.0.0/24"\nreason = "our lab"\n')
    (incident,) = detect(ATTACKS["horizontal-scan"], rules=rules)
    assert incident.flows == 300 - 255


def test_a_listed_address_is_found_in_the_midst_of_a_scan(tmp_path):
    rules = tmp_path / "rules.toml"
    rules.write_text(f'[[bad]]\naddress = "{PEER}"\nreason = "a feed"\n')
    scan = flows(ramp(50_001, 0.01), dst=[*addresses("198.18", 50_000), PEER], ending=IGNORED)
    (listed,) = (i for i in detect(scan, rules=rules) if i.kind == "known-bad")
    assert (listed.severity, listed.peers[0].ip) == ("high", PEER) and "a feed" in listed.summary


def test_the_docs_give_every_threshold_its_default():
    rows = (Path(__file__).parents[2] / "docs" / "detections.md").read_text().splitlines()
    for behaviour in BEHAVIOURS:
        row = next(row for row in rows if row.startswith(f"| `{behaviour.kind}`"))
        stated = {name: float(value) for name, value in re.findall(r"`(\w+)` ([\d.e]+)", row)}
        defaults = vars(behaviour())
        assert stated.items() <= defaults.items()
        assert "as above" in row or stated == defaults


def test_a_scan_past_the_caps_is_not_also_a_scan_of_its_samples_ports():
    scan = flows(ramp(3000, 0.1), dst=addresses("198.18", 3000), port=23, ending=IGNORED)
    (incident,) = detect(scan)
    assert incident.kind == "horizontal-scan"
    assert not any("vertical" in reason.what for reason in incident.reasons)


def test_one_wild_timestamp_does_not_make_every_peer_new():
    retries = flows(every(60, 8), ending=IGNORED)
    assert serious(office(), retries, flows([-1.7e9], dst="198.19.0.1")) == []


def test_a_burst_too_short_for_a_retry_is_a_flood():
    refused = flows(ramp(900, 0.016), port=902, ending=IGNORED | {"state": "REJ", "dst_packets": 1})
    assert [incident.kind for incident in serious(refused)] == ["flood"]


VARIANTS = {
    "a reflected flood": (
        "packet-flood",
        flows(
            ramp(300, 0.1),
            addresses("198.18", 300),
            HOST,
            40000,
            STREAM,
            src_port=123,
            src_packets=9000,
        ),
    ),
    "a flood over random ports": (
        "packet-flood",
        flows(ramp(40), port=np.arange(40) + 5000, ending=STREAM, src_packets=9000, duration=2.0),
    ),
    "a FIN scan": (
        "vertical-scan",
        flows(ramp(500, 0.1), port=np.arange(500), ending=IGNORED, state="RSTR", dst_packets=1),
    ),
    "a few ports on a few machines": (
        "horizontal-scan",
        flows(
            ramp(180),
            dst=addresses("10.4", 15) * 12,
            port=np.arange(180) // 15 + 700,
            ending=IGNORED,
        ),
    ),
    "a sweep from the DNS port": (
        "horizontal-scan",
        flows(
            ramp(300),
            dst=addresses("10.4", 300),
            port=11211,
            ending=IGNORED,
            proto="udp",
            src_port=53,
        ),
    ),
    "a beacon on the time port's number": ("beacon", flows(every(300, 8), port=123)),
    "password spraying": (
        "brute-force",
        flows(ramp(90), dst=addresses("198.18", 30, 256) * 3, port=22),
    ),
    "a ping tunnel": (
        "bulk-upload",
        flows(
            [9], port=0, ending=UPLOAD, proto="icmp", src_port=8, dst_bytes=10**9, duration=20000.0
        ),
    ),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_do_not_slip_between_behaviours(name):
    kind, attack = VARIANTS[name]
    assert [(i.kind, i.host) for i in serious(browsing(), attack)] == [(kind, HOST)]


def test_an_upload_to_its_server_makes_a_beacon_worse():
    (before,) = serious(browsing(), ATTACKS["beacon"])
    (after,) = serious(browsing(), ATTACKS["beacon"], flows(ramp(6, 100), ending=UPLOAD))
    assert after.id == before.id and after.score > before.score


def test_replying_to_a_listed_scanner_is_low_and_a_listed_originator_is_high(tmp_path):
    rules = tmp_path / "rules.toml"
    rules.write_text(f'[[bad]]\naddress = "{PEER}"\nreason = "a feed"\n')
    reset = flows([1], src_port=443, port=51000, ending=IGNORED | {"state": "OTH"})
    assert [i.severity for i in detect(reset, rules=rules)] == ["low"]
    assert [i.severity for i in detect(flows([1], PEER, "192.0.2.4"), rules=rules)] == ["high"]


def test_a_scan_does_not_make_its_hosts_ordinary_timer_an_incident():
    timer, scan = flows(every(100, 8)), ATTACKS["horizontal-scan"]
    assert [i.kind for i in serious(browsing(), timer, scan)] == ["horizontal-scan"]
