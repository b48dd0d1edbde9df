"""Stepping over link headers to the IP header.

A layer is an EtherType, or LINK plus one of tcpdump.org's link types. Each step returns the next
layer and its offset, or a negated cause as the offset.
"""

from flowjury.core.machine import Bytes, be16, be32, byte, hot_step, le16, le32, step
from flowjury.packets.causes import CUT_HEADER, NOT_IP, UNKNOWN_LINK

LINK = 1 << 16
ETHERNET, PPP, RAW, WIFI = LINK + 1, LINK + 9, LINK + 101, LINK + 105
_NULL, _FDDI, _PPP_HDLC, _PPP_ETHER, _CISCO_HDLC = (LINK + n for n in (0, 10, 50, 51, 104))
_LOOP, _COOKED, _RADIOTAP, _PPI, _NFLOG, _COOKED2 = (
    LINK + n for n in (108, 113, 127, 192, 239, 276)
)
_RAW_KINDS = (RAW, LINK + 12, LINK + 14, LINK + 228, LINK + 229)

IPV4, IPV6, MPLS = 0x0800, 0x86DD, 0x8847
_MPLS_MULTICAST, _PPPOE, _FABRICPATH, _VN_TAG, _BACKBONE = 0x8848, 0x8864, 0x8903, 0x8926, 0x88E7
_VLANS = (0x8100, 0x88A8, 0x9100, 0x9200)
_LLC = 1500  # up to here, Ethernet's type field is a length and an LLC header follows


@hot_step
def find_ip(frame: Bytes, at: int, layer: int) -> int:
    """The offset of the IP header, or a negated cause."""
    if layer == ETHERNET and at + 14 <= len(frame):
        layer, at = be16(frame, at + 12), at + 14
    while at >= 0 and layer != IPV4 and layer != IPV6:
        layer, at = _next_layer(frame, at, layer)
    return at


@step
def _next_layer(frame: Bytes, at: int, layer: int) -> tuple[int, int]:
    size, type_at = _fixed_header(layer)
    if size:
        if at + size > len(frame):
            return 0, -CUT_HEADER
        return (be16(frame, at + type_at) if type_at >= 0 else -type_at), at + size
    if layer in _RAW_KINDS:
        return IPV4, at  # the IP header gives its own version
    if layer in (PPP, _PPP_HDLC) and at + 4 <= len(frame):
        return _ppp(frame, at)
    if at + 8 > len(frame):
        return 0, -CUT_HEADER
    if layer <= _LLC:
        snap = be32(frame, at) == 0xAAAA0300 and be16(frame, at + 4) in (0, 0xF8)
        return be16(frame, at + 6), (at + 8 if snap else -NOT_IP)
    if layer in (MPLS, _MPLS_MULTICAST):
        if not byte(frame, at + 2) & 1:
            return MPLS, at + 4
        # The last label does not say what follows; a zero is a pseudowire's control word.
        version = byte(frame, at + 4) >> 4
        if version == 0:
            return ETHERNET, at + 8
        return IPV4, (at + 4 if version in (4, 6) else -NOT_IP)
    if layer in (_NULL, _LOOP):
        family = byte(frame, at) | byte(frame, at + 3)  # in the byte order of its writer
        return IPV4, (at + 4 if family in (2, 10, 23, 24, 28, 30) else -NOT_IP)
    if layer in (_RADIOTAP, _PPI):
        inner = WIFI if layer == _RADIOTAP else LINK + le32(frame, at + 4)
        return inner, at + max(le16(frame, at + 2), 8)
    if layer == WIFI:
        return _LLC, _wifi(frame, at)
    if layer == _NFLOG:
        return IPV4, _nflog(frame, at)
    return 0, -(UNKNOWN_LINK if layer >= LINK else NOT_IP)


@step
def _fixed_header(layer: int) -> tuple[int, int]:
    """A header's size, and the offset of its EtherType or else the next layer, negated."""
    if layer == ETHERNET:
        return 14, 12
    if layer in _VLANS or layer == _CISCO_HDLC:
        return 4, 2
    if layer == _COOKED:
        return 16, 14
    if layer == _COOKED2:
        return 20, 0
    if layer == _VN_TAG:
        return 6, 4
    if layer in (_PPPOE, _PPP_ETHER):
        return 6, -PPP
    if layer == _FABRICPATH:
        return 2, -ETHERNET
    if layer == _BACKBONE:
        return 4, -ETHERNET
    if layer == _FDDI:
        return 13, -_LLC
    return 0, 0


@step
def _ppp(frame: Bytes, at: int) -> tuple[int, int]:
    if be16(frame, at) in (0x0F00, 0x8F00):
        return _CISCO_HDLC, at
    if be16(frame, at) == 0xFF03:
        at += 2
    if byte(frame, at) & 1:  # the protocol number is compressed
        protocol, at = byte(frame, at), at + 1
    else:
        protocol, at = be16(frame, at), at + 2
    if protocol in (0x0281, 0x0283):
        return MPLS, at
    return IPV4, (at if protocol in (0x21, 0x57) else -NOT_IP)


@step
def _wifi(frame: Bytes, at: int) -> int:
    """The offset of the LLC header in an 802.11 data frame that is not encrypted."""
    kind, flags = byte(frame, at), byte(frame, at + 1)
    if kind & 0x4C != 0x08 or flags & 0x40:
        return -NOT_IP
    start = at
    at += 30 if flags & 3 == 3 else 24
    if kind & 0x80:  # quality of service
        if at + 2 > len(frame):
            return -CUT_HEADER
        aggregate = byte(frame, at) & 0x80
        at += (6 if flags & 0x80 else 2) + (14 if aggregate else 0)
    if at + 2 <= len(frame) and be16(frame, at) != 0xAAAA:
        at += (start - at) & 3  # some drivers pad the header to whole words
    return at


@step
def _nflog(frame: Bytes, at: int) -> int:
    """The offset of the payload among netfilter's attributes, which are in either byte order."""
    at += 4
    while at + 4 <= len(frame):
        big = byte(frame, at + 2) == 0
        size = be16(frame, at) if big else le16(frame, at)
        if byte(frame, at + (3 if big else 2)) == 9:
            return at + 4
        at += max(size + 3 & ~3, 4)
    return -NOT_IP
