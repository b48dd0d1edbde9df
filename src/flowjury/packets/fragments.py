"""Joining IP fragments. Flows need only a packet's length and first bytes, so no more is kept."""

import numpy as np

from flowjury.core.machine import Bytes, Record, Records, byte, mix, step
from flowjury.packets.causes import ORPHAN, skip
from flowjury.packets.layout import SECOND

MAX_DATAGRAMS = 8192  # being joined at one time; past that the oldest is given up, and counted
HEAD_BYTES = 320  # room for the headers of tunnels and of the packet inside them
_PATIENCE = 300 * SECOND  # as Zeek's frag_timeout
_WAYS = 8  # the places that one datagram may take

DATAGRAM = np.dtype(
    [
        ("src_hi", "i8"),
        ("src_lo", "i8"),
        ("dst_hi", "i8"),
        ("dst_lo", "i8"),
        ("identity", "i8"),
        ("time", "i8"),
        ("fragments", "i8"),  # 0 in a free place
        ("size", "i8"),  # 0 until the last fragment comes
        ("whole", "i8"),  # the 8-byte units that are present from the start
        ("kept", "i8"),  # the bytes of the head that were captured
        ("proto", "i8"),
        ("units", "u1", (1025,)),  # a bit for each, and room for one that is never set
    ]
)


@step
def join(datagram: Record, head: Bytes, payload: Bytes, offset: int, size: int, more: bool) -> bool:
    """Add a fragment of `size` bytes, of which `payload` was captured. True if now whole."""
    datagram.fragments += 1
    if not more:
        datagram.size = offset + size
    units = datagram.units
    for unit in range(offset >> 3, (offset + size + (0 if more else 7)) >> 3):
        units[unit >> 3] = byte(units, unit >> 3) | 1 << (unit & 7)
    while byte(units, datagram.whole >> 3) >> (datagram.whole & 7) & 1:
        datagram.whole += 1
    for at in range(min(len(payload), HEAD_BYTES - offset)):
        head[offset + at] = byte(payload, at)
    if len(payload) < size:
        datagram.kept = min(datagram.kept, offset + len(payload))
    return datagram.size > 0 and 8 * datagram.whole >= datagram.size


@step
def find_datagram(datagrams: Records, packet: Record, identity: int, skips: Records) -> int:
    """The place of the datagram that this fragment belongs to, which is started if need be."""
    key = mix(mix(mix(packet.src_lo ^ packet.src_hi) ^ packet.dst_lo) ^ identity)
    first = key & (len(datagrams) - _WAYS)
    chosen, oldest = first, 1 << 62
    for place in range(first, first + _WAYS):
        datagram: Record = datagrams[place]
        if (
            datagram.fragments
            and datagram.identity == identity
            and datagram.src_lo == packet.src_lo
            and datagram.dst_lo == packet.dst_lo
            and datagram.src_hi == packet.src_hi
            and datagram.dst_hi == packet.dst_hi
            and abs(packet.time - datagram.time) < _PATIENCE
        ):
            return place
        since = datagram.time if datagram.fragments else -1
        if since < oldest:
            chosen, oldest = place, since
    datagram = datagrams[chosen]
    skip(skips, ORPHAN, packet.frame, datagram.fragments)
    datagram.src_hi, datagram.src_lo = packet.src_hi, packet.src_lo
    datagram.dst_hi, datagram.dst_lo = packet.dst_hi, packet.dst_lo
    datagram.identity, datagram.time, datagram.kept = identity, packet.time, HEAD_BYTES
    datagram.fragments = datagram.size = datagram.whole = 0
    for at in range(len(datagram.units)):
        datagram.units[at] = 0
    return chosen
