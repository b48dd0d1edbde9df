from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flowjury.evaluation.robustness import CHANGES, disguise
from flowjury.simulation.network import simulate
from flowjury.tables import nslkdd

FIELDS = ["proto", "duration", "src_bytes", "src_packets", "src_ip_bytes", "dst_packets"]
FLOWS = pl.DataFrame(
    [
        ("tcp", None, None, 1, 60, 0),  # an unanswered SYN
        ("tcp", 2.0, 300, 8, 724, 7),
        ("udp", None, None, 1, 70, 0),
        ("udp", 0.5, 2900, 2, 2956, 2),  # nearly full
        ("tcp", 1.0, None, 5, 900, 4),  # from a source that counts whole packets
    ],
    FIELDS,
    orient="row",
)


def test_padding_grows_payload_and_packet_bytes_together_where_there_is_room():
    padded = disguise(FLOWS, "padded", 100)
    assert padded["src_bytes"].to_list() == [None, 800, None, 2944, None]
    assert padded["src_ip_bytes"].to_list() == [60, 1224, 170, 3000, 1100]


def test_a_count_that_cannot_grow_stays():
    wild = FLOWS.with_columns(src_bytes=2**63 - 1)
    assert disguise(wild, "padded", 100)["src_bytes"].equals(wild["src_bytes"])


def test_a_single_packet_has_no_duration_to_stretch():
    assert disguise(FLOWS, "delayed", 10)["duration"].to_list() == [None, 12, None, 10.5, 11]
    assert disguise(FLOWS, "slowed", 10)["duration"].to_list() == [None, 20, None, 5, 10]


def test_tables_with_zeeks_names_change_alike():
    names = {"src_bytes": "orig_bytes", "src_packets": "orig_pkts", "src_ip_bytes": "orig_ip_bytes"}
    table = FLOWS.rename(names).with_columns(proto_tcp=pl.col("proto") == "tcp").drop("proto")
    expected = disguise(FLOWS, "padded", 10).rename(names).drop("proto")
    assert_frame_equal(disguise(table, "padded", 10).drop("proto_tcp"), expected)


def test_slowing_thins_nslkdds_two_second_windows():
    table = pl.DataFrame({name: [1.0, 511.0] for name in nslkdd.FEATURES})
    slowed = disguise(table, "slowed", 10)
    assert slowed["count"].to_list() == slowed["srv_count"].to_list() == [1, 52]
    assert slowed["dst_host_count"].to_list() == [1, 511]


@pytest.fixture(scope="module")
def attacks():
    flows = simulate(0, hosts=4, hours=1, attacks=["beacon", "horizontal-scan"]).flows
    return flows.filter(label="malicious")


@pytest.mark.parametrize(("change", "amount"), CHANGES[1:])
def test_changed_flows_keep_their_headers_gaps_and_other_fields(attacks, change, amount):
    changed = disguise(attacks, change, amount)
    moved = ["src_bytes", "src_ip_bytes"] if change == "padded" else ["ts", "duration"]
    assert_frame_equal(changed.drop(moved), attacks.drop(moved))
    assert_frame_equal(changed.null_count(), attacks.null_count())
    headers = pl.col("src_ip_bytes") - pl.col("src_bytes")
    assert_frame_equal(changed.select(headers), attacks.select(headers))
    for name in moved:
        assert (changed[name] >= attacks[name]).all()
        assert (changed[name] > attacks[name]).any()


def test_slowing_stretches_a_beacons_period_and_delay_blurs_it(attacks):
    beacon = attacks.filter(label_detail="beacon")
    assert (disguise(beacon, "slowed", 5)["ts"].diff() == beacon["ts"].diff() * 5).all()
    late = disguise(beacon, "delayed", 10)["ts"] - beacon["ts"]
    assert timedelta(0) <= late.min() < timedelta(seconds=3) < late.max() < timedelta(seconds=10)
