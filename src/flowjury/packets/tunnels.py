"""Stepping into tunnels. As in `links`, a step gives the inner layer and its offset."""

from flowjury.core.machine import Bytes, be16, be32, byte, step
from flowjury.packets.causes import CUT_HEADER, NOT_IP
from flowjury.packets.links import ETHERNET, IPV4, IPV6, LINK, PPP, WIFI

MAX_TUNNELS = 4  # one inside another; Zeek's limit too

IP_IN_IP, IP6_IN_IP, GRE = 4, 41, 47

# Tunnels over UDP, by the names that Zeek logs as the outer flow's service.
NAMES = (None, "vxlan", "geneve", "gtpv1", "teredo", "ayiya")
_VXLAN, _GENEVE, _GTP, _TEREDO, _AYIYA = range(1, 6)

_BRIDGING, _ERSPAN, _ERSPAN3, _PPTP = 0x6558, 0x88BE, 0x22EB, 0x880B
_TEREDO_PREFIX = 0x20010000


@step
def enter_gre(frame: Bytes, at: int) -> tuple[int, int]:
    if at + 4 > len(frame):
        return 0, -CUT_HEADER
    flags, kind = be16(frame, at), be16(frame, at + 2)
    if flags & 0x407E:  # source routing, or a later version
        return 0, -NOT_IP
    # A word each for a checksum, a key, a sequence number and an acknowledgement.
    at += 4 * (1 + (flags >> 15) + (flags >> 13 & 1) + (flags >> 12 & 1) + (flags >> 7 & 1))
    if kind == _BRIDGING:
        return ETHERNET, at
    if kind == _ERSPAN:  # type II has a sequence number and a header; type I has neither
        return ETHERNET, at + (8 if flags & 0x1000 else 0)
    if kind == _ERSPAN3:
        if at + 12 > len(frame):
            return 0, -CUT_HEADER
        detail = be16(frame, at + 10)
        return (IPV4 if detail >> 10 & 31 == 2 else ETHERNET), at + (20 if detail & 1 else 12)
    if kind == _PPTP:
        return PPP, at
    if 0x8200 <= kind <= 0x8370 and kind & 15 == 0:  # from Aruba's access points
        return WIFI, at
    return kind, at


@step
def enter_udp(frame: Bytes, at: int, ports: tuple[int, int]) -> tuple[int, int, int]:
    """Which tunnel a UDP payload is (0 for none), its inner layer and that layer's offset."""
    if at + 22 > len(frame):
        return 0, 0, 0
    first = byte(frame, at)
    if 4789 in ports and first & 8:
        return _VXLAN, ETHERNET, at + 8
    if 6081 in ports and first >> 6 == 0:
        kind = be16(frame, at + 2)
        return _GENEVE, (ETHERNET if kind == _BRIDGING else kind), at + 8 + 4 * first
    if 2152 in ports and first >> 4 == 3 and byte(frame, at + 1) == 0xFF:
        return _GTP, IPV4, _gtp_payload(frame, at)
    if 5072 in ports and byte(frame, at + 2) & 15 == 1:
        size = 8 + (1 << (first >> 4)) + 4 * (byte(frame, at + 1) >> 4)
        return _AYIYA, (IPV4 if byte(frame, at + 3) in (4, 41) else LINK - 1), at + size
    if 3544 in ports:
        if be16(frame, at) == 1:  # authentication
            at += 13 + byte(frame, at + 2) + byte(frame, at + 3)
        if at + 2 <= len(frame) and be16(frame, at) == 0:  # the origin's address
            at += 8
    # Teredo's relays use any port, so an IPv6 header with a Teredo address counts too.
    if at + 40 <= len(frame) and byte(frame, at) >> 4 == 6:
        addresses = (be32(frame, at + 8), be32(frame, at + 24))
        if 3544 in ports or _TEREDO_PREFIX in addresses:
            return _TEREDO, IPV6, at
    return 0, 0, 0


@step
def _gtp_payload(frame: Bytes, at: int) -> int:
    flags = byte(frame, at)
    at += 12 if flags & 7 else 8
    while flags & 4 and at < len(frame) and byte(frame, at - 1):  # a chain of extensions
        at += 4 * max(byte(frame, at), 1)
    return at
