import numpy as np
import pytest
from polars import col

from flowjury.simulation.network import simulate


def play(kind, fixed, seed=1, routable=False):
    traffic = simulate(seed, hosts=24, hours=3, attacks=[(kind, fixed)], routable=routable)
    return traffic.flows.filter(label="malicious"), traffic.attacks


@pytest.mark.parametrize(("period", "jitter"), [(5, 0.5), (300, 0)])
def test_a_beacon_keeps_its_period_and_jitter(period, jitter):
    flows, _ = play("beacon", {"period": period, "jitter": jitter})
    gaps = np.diff(flows["ts"].dt.epoch("us")) / 1e6 / period
    assert (gaps.min(), gaps.mean(), gaps.max()) == pytest.approx((1 - jitter, 1, 1 + jitter), 0.03)
    assert (flows["dst_bytes"] > 0).all()


def test_fixing_one_parameter_moves_no_unrelated_one():
    drawn, fixed = (play("beacon", given)[1][0].parameters for given in ({}, {"port": 4444}))
    assert fixed["port"] == 4444 != drawn["port"]
    assert all(drawn[name] == fixed[name] for name in ("host", "peer", "period", "jitter"))


def test_drawn_parameters_cover_their_range():
    beacons = simulate(1, hosts=3, hours=24, attacks=["beacon"] * 60).attacks
    periods, jitters = ([b.parameters[name] for b in beacons] for name in ("period", "jitter"))
    assert 5 <= min(periods) < 10 and 1800 < max(periods) <= 3600
    assert 0.45 < max(jitters) <= 0.5
    assert {80, 443} < {beacon.parameters["port"] for beacon in beacons}


@pytest.mark.parametrize(
    ("kind", "fixed", "measure", "expected"),
    [
        ("horizontal-scan", {"targets": 700, "inside": True}, col("dst_ip").n_unique(), 700),
        ("horizontal-scan", {}, col("dst_port").n_unique(), 1),
        ("vertical-scan", {"ports": 900}, col("dst_port").n_unique(), 900),
        ("icmp-scan", {"targets": 300}, (col("src_port") == 8).sum(), 300),
        ("slow-scan", {}, col("ts").diff().mean().dt.total_seconds() >= 14, True),
        ("flood", {"flows": 6000}, (col("dst_ip") == col("dst_ip").first()).sum(), 6000),
        ("packet-flood", {"seconds": 60, "rate": 5000}, col("src_packets").item(), 300_000),
        ("inbound-flood", {"flows": 6000, "spoofed": True}, col("src_ip").n_unique(), 6000),
        ("persistent-retry", {}, col("dst_bytes").sum(), 0),
        ("peer-rotation", {"peers": 40}, col("dst_ip").is_duplicated().all(), True),
        ("brute-force", {"attempts": 90, "refused": 0}, (col("dst_bytes") > 0).sum(), 90),
        ("inbound-brute-force", {}, col("src_ip").str.starts_with("198.").all(), True),
        ("spam", {}, col("dst_port").is_in([25, 587]).all(), True),
        ("bulk-upload", {"bytes": 1e9, "connections": 8}, col("src_bytes").sum(), 10**9),
        ("interactive-channel", {"seconds": 5000}, col("duration").sum().round(), 4900),
        ("dns-volume", {"queries": 2500}, (col("service") == "dns").sum(), 2500),
        ("lateral-spread", {"targets": 12}, col("dst_ip").str.starts_with("10.").sum(), 12),
        ("outbreak", {"hosts": 6}, col("src_ip").n_unique() / col("dst_ip").n_unique(), 6),
    ],
)
def test_each_attack_does_what_its_name_says(kind, fixed, measure, expected):
    assert play(kind, fixed)[0].select(measure).item() == expected


def test_a_scan_of_the_whole_internet():
    flows, [attack] = play("horizontal-scan", {"targets": 100_000}, routable=True)
    assert flows.height == attack.peers.n_unique() == 100_000
    assert attack.peers.str.extract(r"^(\d+)").n_unique() > 200
