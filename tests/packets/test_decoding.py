import random

import pytest

from flowjury.packets import causes
from flowjury.packets.causes import PHRASES
from flowjury.packets.fragments import MAX_DATAGRAMS
from flowjury.packets.tunnels import MAX_TUNNELS
from tests.packets import craft
from tests.packets.craft import (
    CLIENT,
    CLIENT6,
    LINKS,
    ROUTERS,
    SERVER,
    SERVER6,
    TUNNELS,
    X,
    fragments,
    icmp,
    ip,
    metered,
    pcap,
    udp,
    udp_datagram,
)

FOUR, SIX = udp(), udp(src=CLIENT6, dst=SERVER6)
COUNTS = ("src_ip", "dst_ip", "dst_port", "src_packets", "src_bytes", "src_ip_bytes")
TWO_FOURS, TWO_SIXES = (CLIENT, SERVER, 9999, 2, 10, 66), (CLIENT6, SERVER6, 9999, 2, 10, 106)


def counts(frames, link=101, snaplen=1 << 18):
    flows, tally = metered(pcap(frames, link, snaplen=snaplen))
    return flows.select(COUNTS).rows(), dict(tally.skipped)


@pytest.mark.parametrize("name", LINKS)
def test_links(name):
    link, wrap = LINKS[name]
    assert counts(map(wrap, [FOUR, SIX, FOUR, SIX]), link) == ([TWO_FOURS, TWO_SIXES], {})


@pytest.mark.parametrize("name", TUNNELS)
def test_tunnels_give_the_inner_flow_and_over_udp_the_outer_too(name):
    service, wrap = TUNNELS[name]
    flows, tally = metered(pcap([wrap(SIX)] * 2))
    assert flows.filter(src_ip=CLIENT6).select(COUNTS).rows() == [TWO_SIXES]
    outer = flows.filter(src_ip=ROUTERS[0]).select("service", "src_ip_bytes").rows()
    assert outer == ([(service, 2 * len(wrap(SIX)))] if service else [])
    assert not tally.skipped


def test_tunnels_nest_to_their_limit():
    packet, wrap = FOUR, TUNNELS["ip in ip"][1]
    for _ in range(MAX_TUNNELS):
        packet = wrap(packet)
    frames = [packet, packet, wrap(packet)]
    assert counts(frames) == ([TWO_FOURS], {PHRASES[causes.TOO_DEEP]: 1})


def test_a_mirror_may_cut_what_it_sends():
    mirrored = TUNNELS["erspan 2"][1](udp(bytes(1000))[:64])
    assert counts([mirrored] * 2) == ([(CLIENT, SERVER, 9999, 2, 2000, 2056)], {})


def test_ipv4_options_and_offloaded_lengths():
    with_options = ip(17, udp_datagram(b"hello"), options=bytes(8))
    no_length = FOUR[:2] + bytes(2) + FOUR[4:]
    assert counts([with_options, no_length])[0] == [(CLIENT, SERVER, 9999, 2, 10, 74)]


def test_ipv6_extensions_lead_to_the_final_addresses():
    home, final = SIX[8:24], SIX[24:40]
    chain = X("2b00") + bytes(6) + X("3c020201 00000000") + final
    chain += X("3302 01020000 c910") + home + X("1101") + bytes(10)
    packet = ip(0, chain + SIX[40:], "2001:db8::a", "2001:db8::b")
    assert counts([packet, SIX])[0] == [(*TWO_SIXES[:5], 106 + len(chain))]


@pytest.mark.parametrize("snaplen", [80, 2000])
@pytest.mark.parametrize(("ends", "header"), [((CLIENT, SERVER), 20), ((CLIENT6, SERVER6), 40)])
def test_fragments_in_any_order_are_one_packet(ends, header, snaplen):
    parts = [
        part
        for identity in range(50)
        for part in fragments(17, udp_datagram(bytes(3001)), 1000, *ends, identity)
    ]
    random.Random(1).shuffle(parts)
    expected = [(*ends, 9999, 50, 50 * 3001, 50 * (header + 3009))]
    assert counts(parts, snaplen=snaplen) == (expected, {})


def test_tiny_fragments_cannot_hide_a_header():
    syn = craft.talk("> S")[0][1][20:]
    flows, _ = metered(pcap(list(fragments(6, syn, 8))[::-1]))
    assert flows.select("dst_port", "history", "src_ip_bytes").rows() == [(9999, "S", 40)]


def test_a_fragmented_tunnel_is_unwrapped():
    outer = TUNNELS["vxlan"][1](udp(bytes(1470)))[20:]
    found, skipped = counts(fragments(17, outer, 1480, *ROUTERS))
    assert (CLIENT, SERVER, 9999, 1, None, 1498) in found
    assert not skipped


def test_every_fragment_that_stays_alone_is_counted():
    count, datagram = 2 * MAX_DATAGRAMS, udp_datagram(bytes(16))
    firsts = [next(fragments(17, datagram, 8, identity=identity)) for identity in range(count)]
    assert counts(firsts) == ([], {PHRASES[causes.ORPHAN]: count})


@pytest.mark.parametrize(
    ("link", "frame", "cause"),
    [
        (147, FOUR, causes.UNKNOWN_LINK),
        (1, craft.ethernet(bytes(28), 0x0806), causes.NOT_IP),
        (1, craft.MACS, causes.CUT_HEADER),
        (101, SIX[:30], causes.CUT_HEADER),
        (101, b"\x55" + FOUR[1:], causes.BAD_IP),
        (101, b"\x44" + FOUR[1:], causes.BAD_IP),
        (101, FOUR[:-1], causes.BAD_IP),
        (101, ip(17, bytes(100), fragment=0x1FFF), causes.BAD_IP),
        (101, ip(6, bytes(20)), causes.BAD_TRANSPORT),
        (101, ip(17, bytes(7)), causes.BAD_TRANSPORT),
    ],
    ids=range(10),
)
def test_what_cannot_be_decoded_is_counted_by_cause(link, frame, cause):
    flows, tally = metered(pcap([frame] * 3, link))
    assert flows.is_empty()
    assert tally.skipped == {PHRASES[cause]: 3}
    assert tally.first_seen[PHRASES[cause]].startswith("0.pcap, packet 1")


def test_icmp_replies_join_their_requests_and_errors_go_one_way():
    back = {"src": SERVER, "dst": CLIENT}
    frames = [icmp(8), icmp(0, **back), icmp(3, 3), icmp(3, 3, **back)]
    frames += [icmp(128, 0, CLIENT6, SERVER6), icmp(129, 0, SERVER6, CLIENT6), ip(132, bytes(12))]
    flows, _ = metered(pcap(frames))
    assert flows.select("src_ip", "proto", "src_port", "dst_port", "dst_bytes").rows() == [
        (CLIENT, "icmp", 8, 0, 20),
        (CLIENT, "icmp", 3, 3, None),
        (SERVER, "icmp", 3, 3, None),
        (CLIENT6, "icmp", 128, 129, 20),
        (CLIENT, "sctp", 0, 0, None),
    ]
    assert flows.select("state", "history").unique().rows() == [("OTH", None)]
