from datetime import timedelta
from ipaddress import ip_address, ip_network

import polars as pl
import pytest
from polars import col

from flowjury.core.errors import FlowjuryError
from flowjury.core.schema import FLOW
from flowjury.simulation.attacks import ATTACKS
from flowjury.simulation.network import START, simulate
from flowjury.simulation.ordinary import HABITS


@pytest.fixture(scope="module")
def day():
    return simulate(3, hosts=60, hours=24, attacks=list(ATTACKS), ipv6=0.3)


def caused(traffic, cause):
    return traffic.flows.filter(traffic.causes == cause)


def test_a_day_holds_every_habit_and_attack(day):
    assert day.flows.schema == FLOW
    assert set(day.causes) == {*HABITS, "lookups", "outage", *ATTACKS}
    assert day.hosts["ip"].n_unique() == 60


def test_flows_are_possible(day):
    tcp, state, history = col("proto") == "tcp", col("state"), col("history")
    end = col("ts") + pl.duration(microseconds=(col("duration") * 1e6).cast(pl.Int64))
    checks = day.flows.select(
        complete=pl.all_horizontal(col("ts", "src_ip", "dst_ip", "proto", "state").is_not_null()),
        in_order=col("ts").diff() >= timedelta(0),
        within=(col("ts") >= START) & (end <= START + timedelta(hours=24, milliseconds=1)),
        own_uid=col("uid").is_unique(),
        two_ends=col("src_ip") != col("dst_ip"),
        one_family=col("src_ip").str.contains(":") == col("dst_ip").str.contains(":"),
        headers=col("src_ip_bytes") >= col("src_bytes") + 28 * col("src_packets"),
        fits_sent=col("src_ip_bytes") <= 1500 * col("src_packets"),
        fits_received=col("dst_ip_bytes") <= 1500 * col("dst_packets"),
        unanswered=(col("proto") == "icmp") | ((state == "S0") == (col("dst_packets") == 0)),
        data=~tcp | (history.str.contains("D") == (col("src_bytes") > 0)),
        closed=~tcp | (state != "SF") | history.str.contains("Ff|fF"),
    )
    assert [check.name for check in checks if not check.all()] == []


def test_addresses_are_canonical_and_name_no_real_party(day):
    texts = {*day.flows["src_ip"], *day.flows["dst_ip"]}
    addresses = [ip_address(text) for text in texts]
    assert {str(address) for address in addresses} == texts
    assert {address.version for address in addresses} == {4, 6}
    assert not [address for address in addresses if address.is_global and not address.is_multicast]


def test_services_have_their_own_networks(day):
    habits = ("streaming", "cloud-storage", "update-checks", "agents", "push-channels")
    outside = [caused(day, habit).filter(~col("dst_ip").str.contains(":")) for habit in habits]
    blocks = [{ip_network((ip, 24), False) for ip in set(flows["dst_ip"])} for flows in outside]
    assert len(set().union(*blocks)) == sum(map(len, blocks))


def test_the_truth_describes_the_labelled_flows(day):
    assert {attack.kind for attack in day.attacks} == set(ATTACKS)
    ordinary = set(day.flows.filter(label="benign")["src_ip"])
    counted = 0
    for attack in day.attacks:
        own, other = ("dst_ip", "src_ip") if "inbound" in attack.kind else ("src_ip", "dst_ip")
        flows = day.flows.filter(col(own) == attack.host, label_detail=attack.kind)
        assert set(flows[other]) == set(attack.peers)
        assert attack.start == flows["ts"].min()
        assert attack.end >= flows["ts"].max() - timedelta(milliseconds=1)
        assert attack.host in ordinary
        counted += flows.height
    assert counted == day.flows.filter(label="malicious").height


def test_the_seed_decides_everything():
    first, again, other = (simulate(seed, hours=1, attacks=["beacon"]) for seed in (1, 1, 2))
    assert first.flows.equals(again.flows)
    assert not first.flows.equals(other.flows)


def test_attacks_leave_ordinary_traffic_alone():
    clean, mixed = (simulate(1, hours=1, attacks=kinds).flows for kinds in ([], ["spam"]))
    assert clean.drop("uid").equals(mixed.filter(label="benign").drop("uid"))


def test_another_start_is_another_day_of_the_same_network():
    days = [simulate(5, start=START - timedelta(days=back), outage=0) for back in (0, 1)]
    devices = [
        set(caused(day, "vendor-clouds").select("src_ip", "dst_port").rows()) for day in days
    ]
    sites = [set(caused(day, "browsing")["dst_ip"]) for day in days]
    assert devices[0] == devices[1]
    assert sites[0] & sites[1] and sites[0] != sites[1]


def test_nothing_crosses_a_link_that_is_down():
    traffic = simulate(2, hours=2, outage=600)
    failed = caused(traffic, "outage")
    first, last = failed["ts"].min(), failed["ts"].max()
    crossing = col("src_ip").str.starts_with("198.") | col("dst_ip").str.starts_with("198.")
    assert timedelta(seconds=500) < last - first <= timedelta(seconds=600)
    assert set(traffic.flows.filter(crossing, col("ts").is_between(first, last))["state"]) == {"S0"}
    assert failed["src_ip"].n_unique() > 10


@pytest.mark.parametrize("hosts", [2, 3, 7])
def test_tiny_networks_and_short_runs(hosts):
    traffic = simulate(hosts, hosts=hosts, hours=0.05, attacks=list(ATTACKS))
    assert {attack.kind for attack in traffic.attacks} == set(ATTACKS)


def test_the_largest_network():
    traffic = simulate(1, hosts=50_000, hours=0.01, outage=0)
    assert traffic.hosts["ip"].n_unique() == 50_000
    assert traffic.flows["src_ip"].n_unique() > 5000


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"hosts": 50_001}, "50,000 hosts"),
        ({"hosts": 50_000, "hours": 24}, "host-hours"),
        ({"attacks": ["becon"]}, "unknown attack"),
        ({"attacks": [("beacon", {"perod": 5})]}, "no parameter 'perod'"),
        ({"attacks": [("beacon", {"host": "10.9.9.9"})]}, "not a host"),
        ({"attacks": [("beacon", {"start": 1e9})]}, "no flow within the run"),
        ({"attacks": [("icmp-scan", {"targets": 100_000})]}, "routable=True"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(FlowjuryError, match=cause):
        simulate(1, **{"hosts": 3, "hours": 0.1} | options)
