import tracemalloc
from ipaddress import IPv4Address, IPv6Address

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from flowjury.core.addresses import address_text
from flowjury.core.schema import BATCH
from flowjury.core.tally import Tally
from flowjury.packets.meter import FlowMeter
from tests.packets.craft import CLIENT, SERVER, metered, pcap, talk, udp

REPLY = {"src": SERVER, "dst": CLIENT}


def scan(count, seconds):
    """One packet from each of `count` addresses."""
    packet = udp()
    return [(seconds * n / count, packet[:12] + n.to_bytes(4) + packet[16:]) for n in range(count)]


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        ([udp(), udp(b"", 9999, 40000, **REPLY)], (CLIENT, "SF", "Dd")),
        ([udp(b"", 53, 40000, **REPLY)], (CLIENT, "SHR", "^d")),
        ([udp(b"", 67, 68, SERVER, "255.255.255.255")], (SERVER, "S0", "D")),
        ([udp(b"\0\0\x84" + bytes(9), 5353, 5353, **REPLY)], (CLIENT, "S0", "D^")),
        ([udp(b"\0\0\x84" + bytes(9), 5353, 5353, SERVER, "224.0.0.251")], (SERVER, "S0", "D")),
        ([udp(b"\x24" + bytes(47), 123, 123, **REPLY)], (CLIENT, "S0", "D^")),
    ],
    ids=range(6),
)
def test_the_originator_of_udp(frames, expected):
    assert metered(pcap(frames))[0].select("src_ip", "state", "history").rows() == [expected]


@pytest.mark.parametrize(
    ("port", "times", "packets"),
    [
        (9999, [0, 59, 118, 179], [3, 1]),
        (53, [0, 5, 10, 15, 20, 25], [6]),
        (53, [0, 0.5, 10.5], [2, 1]),
        (53, [0, 8, 18], [2, 1]),
        (9999, [1000, 999, 1001, 500, 501], [2, 3]),  # disorder, then an earlier recording
    ],
)
def test_timeouts_of_udp(port, times, packets):
    flows, _ = metered(pcap([(time, udp(dport=port)) for time in times]))
    assert flows["src_packets"].to_list() == packets


def test_flows_continue_across_files():
    packets = talk("> S, < SA, > A, > PA 10, +100, < PA 10, > FA, < FA")
    parts = metered(pcap(packets[:2]), pcap([]), pcap(packets[2:]))[0]
    assert len(parts) == 1
    assert_frame_equal(parts, metered(pcap(packets))[0])


def test_an_idle_link_still_gives_up_its_flows():
    meter = FlowMeter(Tally())
    first = meter.feed(pcap([*talk("> S"), (0, udp())]))
    assert first.is_empty() and first.schema == BATCH
    assert [meter.advance(s)["proto"].to_list() for s in (3, 3, 50, 5)] == [
        [],
        ["tcp"],
        [],
        ["udp"],
    ]
    assert meter.finish().is_empty()


def test_ended_flows_wait_until_they_are_enough():
    meter = FlowMeter(Tally())
    assert meter.feed(pcap(scan(50, 5000)), least=51).is_empty()
    assert len(meter.feed(b"", least=40)) + len(meter.finish()) == 50


def test_a_growing_table_loses_no_flow():
    once = scan(100_000, 1)
    flows, tally = metered(pcap(once + once), max_flows=1 << 20)
    assert flows["src_packets"].value_counts().rows() == [(2, 100_000)]
    assert flows["uid"].n_unique() == 100_000
    assert not tally.notes


def test_a_full_table_ends_flows_early_and_says_so():
    lasting = talk("> S, < SA, > A, +2, > FA, < FA")
    flows, tally = metered(pcap(lasting[:3] + scan(3000, 1) + lasting[3:]), max_flows=256)
    assert flows.filter(proto="udp").height == 3000
    assert flows.filter(proto="tcp")["history"].to_list() == ["ShAFf"]
    (note,) = tally.notes
    assert 3001 - 256 <= int(note.split()[1].replace(",", "")) < 3000


def test_memory_follows_live_flows():
    def peak(count):
        data, meter = pcap(scan(count, count / 10)), FlowMeter(Tally())
        tracemalloc.start()
        rows = sum(len(meter.feed(data[at : at + 2**19])) for at in range(0, len(data), 2**19))
        assert rows + len(meter.finish()) == count
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(200_000) < 1.2 * peak(30_000)


groups = st.lists(st.sampled_from([0, 0, 0, 1, 0xAB, 0xF00, 0xFFFF]), min_size=8, max_size=8)
sixes = groups.map(lambda parts: IPv6Address(b"".join(part.to_bytes(2) for part in parts)))


@given(st.lists(st.ip_addresses(v=4) | sixes, min_size=1, max_size=30))
def test_addresses_are_written_as_the_standard_library_does(addresses):
    texts = [str(address) for address in addresses]
    flows, _ = metered(pcap([udp(b"", n + 1000, 9999, text, text) for n, text in enumerate(texts)]))
    expected = [a if isinstance(a, IPv4Address) else a.ipv4_mapped or a for a in addresses]
    assert flows["src_ip"].to_list() == [str(address) for address in expected]
    halves = flows.select(pl.col("dst_hi", "dst_lo")).rows()
    assert flows["dst_ip"].to_list() == [address_text(*pair) for pair in halves]
