"""Which host began a flow, when its first packet seems to be the server's."""

import numpy as np

from flowjury.core.addresses import IPV4_PREFIX
from flowjury.core.machine import LOW32, Record, hot_step
from flowjury.packets.layout import ACK, DNS_REPLY, NTP_REPLY, SYN, TCP, UDP

# Zeek's likely_server_ports, as its default scripts fill it.
# fmt: off
TCP_SERVERS = (
    21, 22, 25, 53, 79, 80, 81, 88, 135, 139, 143, 389, 443, 445, 465, 502, 563, 585, 587, 614,
    631, 636, 989, 990, 992, 993, 995, 1080, 1434, 1883, 2811, 3128, 3268, 3306, 3389, 5222, 5223,
    5269, 5432, 6379, 6666, 6667, 6668, 6669, 8000, 8080, 8888, 20000,
)
UDP_SERVERS = (
    53, 67, 88, 123, 137, 161, 162, 389, 443, 514, 1812, 2123, 2152, 3389, 3544, 4789, 5060, 5072,
    5353, 5355, 6081, 20000,
)
# fmt: on
DNS_PORTS = (53, 137, 5353, 5355)
_NTP_PORT = 123

_SERVERS = np.zeros((2, max(TCP_SERVERS + UDP_SERVERS) + 2), np.bool_)
_SERVERS[0, TCP_SERVERS] = _SERVERS[1, UDP_SERVERS] = True


@hot_step
def _is_server(port: int, proto: int) -> bool:
    return _SERVERS[0 if proto == TCP else 1, min(port, _SERVERS.shape[1] - 1)]


@hot_step
def comes_from_server(packet: Record) -> bool:
    """Whether the ports say that a flow's first packet is the responder's."""
    if packet.proto != TCP and packet.proto != UDP:
        return False
    if packet.flags & (SYN | ACK) == SYN or not _is_server(packet.src_port, packet.proto):
        return False
    if packet.dst_hi == 0 and packet.dst_lo == IPV4_PREFIX | LOW32:  # a broadcast begins nothing
        return False
    if not _is_server(packet.dst_port, packet.proto):
        return True
    return packet.proto == TCP and not packet.flags & SYN and packet.src_port < packet.dst_port


@hot_step
def is_reply(packet: Record) -> bool:
    """Whether a UDP packet to a server's port is, by its payload, a DNS or NTP reply."""
    if packet.marks & NTP_REPLY and packet.dst_port == _NTP_PORT:
        return True
    multicast = packet.dst_hi >> 56 == -1 or (
        packet.dst_hi == 0 and packet.dst_lo >> 28 == IPV4_PREFIX >> 28 | 14
    )
    return packet.marks & DNS_REPLY != 0 and packet.dst_port in DNS_PORTS and not multicast
