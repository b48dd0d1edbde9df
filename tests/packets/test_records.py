import struct

import pytest
from polars.testing import assert_frame_equal

from flowjury.core.errors import InputError
from flowjury.packets.containers import is_capture
from flowjury.packets.records import MAX_INTERFACES, MAX_PACKET
from tests.packets import craft
from tests.packets.craft import START, metered, pcap, pcapng, talk, udp

FRAMES = [*talk("> S, < SA, > A, > PA 30, < PA 70, > FA, < FA, > A"), (0.5, udp())]
FILES = {
    "big-endian": pcap(FRAMES, order=">"),
    "nanoseconds": pcap(FRAMES, nano=True),
    "big-endian nanoseconds": pcap(FRAMES, order=">", nano=True),
    "modified": pcap(FRAMES, modified=True),
    "short snap length": pcap(FRAMES, snaplen=40),
    "pcapng": pcapng(FRAMES),
    "big-endian pcapng": pcapng(FRAMES, order=">", resolution=9),
    "binary clock": pcapng(FRAMES, resolution=128 + 30),
    "clock offset": pcapng(FRAMES, offset=START - 5),
    "old packet blocks": pcapng(FRAMES, order=">", old=True),
    "joined with cat": pcap(FRAMES[:2])
    + pcap(FRAMES[2:4], order=">")
    + pcapng(FRAMES[4:6])
    + pcapng(FRAMES[6:7], order=">")
    + pcap(FRAMES[7:], nano=True),
}


@pytest.mark.parametrize("piece", [1, 7, 1 << 20])
@pytest.mark.parametrize("name", FILES)
def test_every_container_cut_anywhere_gives_the_same_flows(name, piece):
    flows, tally = metered(FILES[name], piece=piece)
    assert is_capture(FILES[name][:4])
    assert_frame_equal(flows, metered(pcap(FRAMES))[0])
    assert flows.select("history", "src_bytes", "duration").rows() == [
        ("ShADdFf", 30, 0.006),
        ("D", None, None),
    ]
    assert flows["ts"][0].timestamp() == START
    assert not tally.skipped


def test_text_is_no_capture():
    assert not any(map(is_capture, [b"", b"\n\r", b"#separator \\x09", b"\x1f\x8b\x08\0"]))


def test_interfaces_have_their_own_links_and_clocks():
    head = craft.section() + craft.interface(101) + craft.interface(1, resolution=3)
    first = craft.packet_block(START * 10**6, udp())
    second = craft.packet_block((START + 2) * 1000, craft.ethernet(udp()), 1)
    untimed = craft.block(3, struct.pack("<I", len(udp())) + udp())
    flows, _ = metered(head + first + second + untimed)
    assert flows.select("src_packets", "duration").rows() == [(3, 2.0)]


@pytest.mark.parametrize("container", [pcap, pcapng])
def test_a_cut_capture_keeps_its_whole_packets_and_says_so(container):
    flows, tally = metered(container([udp(), udp(), udp(bytes(500))])[:-100], pcap([(1, udp())]))
    assert flows["src_packets"].to_list() == [3]
    assert tally.first_seen == {"packet cut short by the end of its capture": "0.pcap, packet 3"}


def test_damage_ends_its_file_and_is_placed():
    sound = pcap([udp(), udp()])
    damaged = sound + struct.pack("<IIII", START, 0, MAX_PACKET + 1, 60) + sound[24:]
    flows, tally = metered(damaged, pcap([(1, udp())]), piece=50)
    assert flows["src_packets"].to_list() == [3]
    (place,) = tally.first_seen.values()
    assert place.startswith(f"0.pcap, byte {len(sound)}: ")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pcap([])[:20], "ends inside its file header"),
        (b"not a capture at all", "no pcap or pcapng header"),
        (pcap([]) + b"\xff" * 40, "byte 24: a record has an impossible length"),
        (craft.section() + craft.packet_block(0, udp()), "impossible length or interface"),
        (craft.section() + struct.pack("<III", 6, 1 << 30, 0), "impossible length"),
        (craft.section() + craft.interface(resolution=40), "impossible clock"),
        (craft.section() + craft.interface() * (MAX_INTERFACES + 1), "more than 4,096 interfaces"),
    ],
    ids=range(7),
)
def test_a_file_with_no_sound_packet_is_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        metered(data)
