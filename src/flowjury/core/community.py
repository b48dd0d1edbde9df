"""Community ID, version 1 with seed 0: the flow hash that Zeek, Suricata and others share."""

import base64
import hashlib
import socket
import struct

from flowjury.core.schema import ICMP_REPLIES, PROTOCOLS

_ICMP, _ICMP6 = 1, 58
_WITH_PORTS = {_ICMP, _ICMP6, 6, 17, 132}
# Message types that answer each other, and so stand in for a pair of ports.
_COUNTERPARTS = {
    number: pairs | {reply: request for request, reply in pairs.items()}
    for number, pairs in zip((_ICMP, _ICMP6), ICMP_REPLIES, strict=True)
}


def community_id(
    src_ip: str, src_port: int | None, dst_ip: str, dst_port: int | None, proto: str
) -> str | None:
    """The flow's ID, or None where its protocol or the ports that the ID needs are unknown."""
    source, target = _packed(src_ip), _packed(dst_ip)
    number = int(proto) if proto.isdecimal() else PROTOCOLS.get(proto)
    if number is None or number > 255:
        return None
    if number == _ICMP and len(source) == 16:
        number = _ICMP6
    ends = [(source, b""), (target, b"")]
    two_way = True
    if number in _COUNTERPARTS and src_port is not None:
        two_way = src_port in _COUNTERPARTS[number]
        dst_port = _COUNTERPARTS[number].get(src_port, dst_port)
    if number in _WITH_PORTS:
        if src_port is None or dst_port is None:
            return None
        ends = [(source, src_port.to_bytes(2)), (target, dst_port.to_bytes(2))]
    (low, low_port), (high, high_port) = sorted(ends) if two_way else ends
    data = bytes(2) + low + high + struct.pack("BB", number, 0) + low_port + high_port
    return "1:" + base64.b64encode(hashlib.sha1(data, usedforsecurity=False).digest()).decode()


def _packed(ip: str) -> bytes:
    return socket.inet_pton(socket.AF_INET6 if ":" in ip else socket.AF_INET, ip)
