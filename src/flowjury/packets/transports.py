"""Reading TCP, UDP and ICMP headers.

`segment` is what was captured of an IP packet's payload, and `size` is that payload's length.
"""

import numpy as np

from flowjury.core.machine import LOW32, Bytes, Record, be16, be32, byte, hot_step, le32
from flowjury.core.schema import ICMP_REPLIES
from flowjury.packets.causes import BAD_TRANSPORT, CUT_HEADER
from flowjury.packets.layout import (
    DNS_REPLY,
    ICMP,
    ICMP6,
    NTP_REPLY,
    ONE_WAY,
    SSH_BANNER,
    SUM_RIGHT,
    SUM_WRONG,
    TCP,
    UDP,
    ZERO_WINDOW,
)

_SSH = int.from_bytes(b"SSH-")
_ETHERNET_MTU = 1500  # a longer packet may have been merged by the card, which spoils its sum


def _counterparts(pairs: dict[int, int]) -> list[int]:
    both_ways = pairs | {reply: request for request, reply in pairs.items()}
    return [both_ways.get(kind, -1) for kind in range(256)]


# For ICMP and ICMPv6, the type that answers each type or is answered by it.
COUNTERPARTS = np.array([_counterparts(pairs) for pairs in ICMP_REPLIES])


@hot_step
def read_transport(segment: Bytes, size: int, packet: Record) -> int:
    """Fill in the packet's ports, payload size and marks. Gives 0, or why it cannot."""
    packet.marks = packet.flags = packet.tunnel = packet.seq = 0
    proto = packet.proto
    if proto != TCP and proto != UDP and proto != ICMP and proto != ICMP6:
        packet.src_port = packet.dst_port = packet.size = 0
        return 0
    header = 20 if proto == TCP else 8
    if len(segment) < header:
        return BAD_TRANSPORT if size < header else CUT_HEADER
    if proto != TCP and proto != UDP:
        packet.src_port, packet.size = byte(segment, 0), size - 8
        packet.dst_port = COUNTERPARTS[0 if proto == ICMP else 1, packet.src_port]
        if packet.dst_port < 0:
            packet.dst_port, packet.marks = byte(segment, 1), ONE_WAY
        return 0
    packet.src_port, packet.dst_port = be16(segment, 0), be16(segment, 2)
    if proto == TCP:
        header = 4 * (byte(segment, 12) >> 4)
        if header < 20 or header > size:
            return BAD_TRANSPORT
        packet.seq, packet.ack, packet.flags = be32(segment, 4), be32(segment, 8), byte(segment, 13)
        packet.size = size - header
        if be16(segment, 14) == 0:
            packet.marks = ZERO_WINDOW
        if header + 4 <= len(segment) and be32(segment, header) == _SSH:
            packet.marks |= SSH_BANNER
    else:
        packet.size = max(be16(segment, 4) - 8, 0)
        if packet.size >= 12 and len(segment) > 10 and byte(segment, 10) & 0x80:
            packet.marks = DNS_REPLY
        if packet.size >= 48 and len(segment) > 8 and byte(segment, 8) & 7 == 4:
            packet.marks |= NTP_REPLY
    if len(segment) == size and packet.ip_bytes <= _ETHERNET_MTU:
        packet.marks |= _judge_checksum(segment, be16(segment, 16 if proto == TCP else 6), packet)
    return 0


@hot_step
def _judge_checksum(segment: Bytes, stated: int, packet: Record) -> int:
    """SUM_RIGHT, SUM_WRONG, or 0 where the sender left the sum out or left it to its card."""
    partial, size = packet.proto, len(segment)
    for half in (packet.src_hi, packet.src_lo, packet.dst_hi, packet.dst_lo):
        partial += (half >> 32 & LOW32) + (half & LOW32)
    total = 0
    for word in range(size >> 2):
        total += le32(segment, 4 * word)
    total += le32(segment, size - 4) >> 32 - 8 * (size & 3)  # the bytes after the last whole word
    # One's complement sums are taken modulo 65535, where swapping bytes multiplies by 256.
    if (256 * total + partial + size) % 0xFFFF == 0:
        return SUM_RIGHT
    if stated == 0 or (partial - stated) % 0xFFFF == 0 or (partial + size - stated) % 0xFFFF == 0:
        return 0
    return SUM_WRONG
