"""From frames to packets: through links, IP headers, fragments and tunnels."""

import numpy as np

from flowjury.core.addresses import IPV4_PREFIX
from flowjury.core.compiled import frozen
from flowjury.core.machine import (
    Bytes,
    Record,
    Records,
    be16,
    be32,
    be64,
    byte,
    hot_step,
    stage,
    step,
)
from flowjury.packets.causes import BAD_IP, CUT_HEADER, NOT_IP, TOO_DEEP, skip
from flowjury.packets.fragments import DATAGRAM, HEAD_BYTES, MAX_DATAGRAMS, find_datagram, join
from flowjury.packets.layout import PACKET, TCP, UDP
from flowjury.packets.links import IPV4, LINK, find_ip
from flowjury.packets.records import BLOCK_FRAMES, MAX_PACKET
from flowjury.packets.transports import read_transport
from flowjury.packets.tunnels import GRE, IP6_IN_IP, IP_IN_IP, MAX_TUNNELS, enter_gre, enter_udp

_HOP_BY_HOP, _ROUTING, _FRAGMENT, _AUTHENTICATION, _NOTHING, _DESTINATION = 0, 43, 44, 51, 59, 60
_EXTENSIONS = (_HOP_BY_HOP, _ROUTING, _FRAGMENT, _AUTHENTICATION, _DESTINATION)
_HOME_ADDRESS = 201
_MORE = 1  # beside the offset in a fragment's word, as IPv6 has it


class Decoder:
    """Holds the fragments that wait for the rest of their packets."""

    def __init__(self) -> None:
        self._packets = np.zeros(BLOCK_FRAMES * (MAX_TUNNELS + 1), PACKET)
        self._datagrams = np.zeros(MAX_DATAGRAMS, DATAGRAM)
        self._heads = np.zeros(MAX_DATAGRAMS * HEAD_BYTES, np.uint8)

    def decode(self, data: Bytes, frames: Records, skips: Records) -> Records:
        """The packets in a block of frames. A UDP tunnel gives its own and the one inside."""
        heads, packets = self._heads, self._packets
        count = _decode(data, frames, packets, self._datagrams, heads, frozen(heads), skips)
        return packets[:count]

    def abandon_fragments(self) -> int:
        """Forget the fragments that still wait, and say how many they were."""
        waiting = self._datagrams["fragments"]
        count = int(waiting.sum())
        waiting[waiting > 0] = 0
        return count


@stage
def _decode(
    data: Bytes,
    frames: Records,
    packets: Records,
    datagrams: Records,
    heads: Bytes,
    heads_to_read: Bytes,
    skips: Records,
) -> int:
    count = 0
    for number in range(len(frames)):
        found: Record = frames[number]
        # Every step sees a slice that ends where its packet does.
        frame = data[found.at : found.at + found.captured]
        wire, layer, at, before = max(found.wire, found.captured), LINK + found.link, 0, count
        cause = TOO_DEEP
        for depth in range(MAX_TUNNELS + 1):
            packet: Record = packets[count]
            packet.time, packet.frame = found.time, number
            at = find_ip(frame, at, layer)
            size = identity = fragment = 0
            if at >= 0:
                # A mirror port may cut the packets that it sends through a tunnel.
                room = MAX_PACKET if depth else wire - at
                at, size, identity, fragment = _read_ip(frame, at, wire - at, room, packet)
            if at < 0:
                cause = -at
                break
            frame = frame[at : at + size]
            if fragment:
                place, offset = find_datagram(datagrams, packet, identity, skips), fragment & ~7
                datagram: Record = datagrams[place]
                start = place * HEAD_BYTES
                if offset == 0:
                    datagram.proto = packet.proto
                if not join(datagram, heads[start:], frame, offset, size, fragment & _MORE != 0):
                    cause = 0
                    break
                frame = heads_to_read[start : start + min(datagram.kept, datagram.size)]
                packet.proto, datagram.fragments = datagram.proto, 0
                header = packet.ip_bytes - size if identity >> 32 else 40
                size, packet.ip_bytes = datagram.size, header + datagram.size
                if identity >> 32 == 0:
                    at = _skip_extensions(frame, 0, packet)[0]
                    if at < 0:
                        cause = -at
                        break
                    frame, size = frame[at:], size - at
            wire = size
            if packet.proto == IP_IN_IP or packet.proto == IP6_IN_IP:
                layer, at = IPV4, 0
            elif packet.proto == GRE:
                layer, at = enter_gre(frame, 0)
            else:
                fault = NOT_IP if packet.proto == _NOTHING else read_transport(frame, size, packet)
                if not fault:
                    count += 1
                    if packet.proto == UDP:
                        ports = (packet.src_port, packet.dst_port)
                        packet.tunnel, layer, at = enter_udp(frame, 8, ports)
                if fault or not packet.tunnel:
                    cause = fault
                    break
            if at < 0:
                cause = -at
                break
        # ARP inside VXLAN is not lost: it counts in the tunnel's own flow.
        if cause and not (cause == NOT_IP and count > before):
            skip(skips, cause, number, 1)
    return count


@hot_step
def _read_ip(
    frame: Bytes, at: int, wire: int, room: int, packet: Record
) -> tuple[int, int, int, int]:
    """Fill in addresses, protocol and length.

    Gives the payload's offset (or a negated cause) and size, the packet's identity, and its
    fragment word, which is 0 in a whole packet. Only an IPv4 identity is 2**32 or more.
    """
    if at + 20 > len(frame):
        return -CUT_HEADER, 0, 0, 0
    version = byte(frame, at) >> 4
    if version == 4:
        start, total = at + 4 * (byte(frame, at) & 15), be16(frame, at + 2)
        if start < at + 20:
            return -BAD_IP, 0, 0, 0
        packet.src_hi, packet.src_lo = 0, IPV4_PREFIX | be32(frame, at + 12)
        packet.dst_hi, packet.dst_lo = 0, IPV4_PREFIX | be32(frame, at + 16)
        packet.proto = byte(frame, at + 9)
        identity = 1 << 32 | packet.proto << 16 | be16(frame, at + 4)
        fragment = (be16(frame, at + 6) & 0x1FFF) << 3 | byte(frame, at + 6) >> 5 & _MORE
    elif version == 6:
        if at + 40 > len(frame):
            return -CUT_HEADER, 0, 0, 0
        packet.src_hi, packet.src_lo = be64(frame, at + 8), be64(frame, at + 16)
        packet.dst_hi, packet.dst_lo = be64(frame, at + 24), be64(frame, at + 32)
        packet.proto, total = byte(frame, at + 6), 40 + be16(frame, at + 4)
        if total == 40 and packet.proto in (TCP, _HOP_BY_HOP):  # offloaded, or a jumbogram
            total = 0
        start, identity, fragment = _skip_extensions(frame, at + 40, packet)
        if start < 0:
            return start, 0, 0, 0
    else:
        return -BAD_IP, 0, 0, 0
    if total == 0:  # the sender left segmentation to its card
        total = wire
    size = at + total - start
    if size < 0 or total > room or (fragment and (fragment & ~7) + size > 0xFFFF):
        return -BAD_IP, 0, 0, 0
    packet.ip_bytes = total
    return (start if start <= len(frame) else -CUT_HEADER), size, identity, fragment


@step
def _skip_extensions(frame: Bytes, at: int, packet: Record) -> tuple[int, int, int]:
    """Follow IPv6's headers to the payload or a fragment: its offset, identity and word."""
    while packet.proto in _EXTENSIONS:
        if at + 8 > len(frame):
            return -CUT_HEADER, 0, 0
        kind, units = packet.proto, byte(frame, at + 1)
        packet.proto = byte(frame, at)
        if kind == _FRAGMENT:
            if be16(frame, at + 2) & ~6:
                return at + 8, be32(frame, at + 4), be16(frame, at + 2) & ~6
            units = 0
        end = at + 8 + units * (4 if kind == _AUTHENTICATION else 8)
        if end > len(frame):
            return -CUT_HEADER, 0, 0
        # A flow is between its final addresses, not those of a hop or a mobile's present place.
        if kind == _ROUTING and units >= 2 and byte(frame, at + 3):
            if byte(frame, at + 2) in (0, 2):
                packet.dst_hi, packet.dst_lo = be64(frame, end - 16), be64(frame, end - 8)
            elif byte(frame, at + 2) == 4:  # segment routing lists the last hop first
                packet.dst_hi, packet.dst_lo = be64(frame, at + 8), be64(frame, at + 16)
        elif kind == _DESTINATION:
            at += 2
            while at + 18 <= end:
                if be16(frame, at) == _HOME_ADDRESS << 8 | 16:
                    packet.src_hi, packet.src_lo = be64(frame, at + 2), be64(frame, at + 10)
                at += 2 + byte(frame, at + 1) if byte(frame, at) else 1
        at = end
    return at, 0, 0
