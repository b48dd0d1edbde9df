"""What ports are ordinarily for: standard and widely deployed services, and nothing else."""

from collections.abc import Iterable

import polars as pl

from flowjury.activity.cell import SERVICES
from flowjury.activity.intake import ICMP, TCP, UDP

WEB = (80, 443)
SECOND_WEB = (8080, 8443)
SPARE_WEB = (8000, 8008, 8081, 8088, 8880, 8888, 9443)
DNS = (53, 853)
MAIL_TRANSFER = (25, 465, 587)
# Housekeeping that runs on timers and fails harmlessly: names, time, leases, discovery, logging.
UPKEEP = (
    *(*DNS, 37, 67, 68, 123, 137, 138, 319, 320, 427, 546, 547, 1900, 3702, 4460, 5351, 5353),
    *(5355, 7680, 17500),
)
ONE_WAY = (514, 2055, 4739, 4789, 6081, 6343, 8472)  # UDP logs, flow exports and overlays
TRACEROUTE = (33434, 33600)
ECHO_AND_QUERIES = (8, 13, 15, 17, 128)  # the ICMP types that ask; the rest report or answer

LOGIN = {
    21: "FTP",
    22: "SSH",
    23: "Telnet",
    2222: "SSH",
    2323: "Telnet",
    3389: "Remote Desktop",
    5900: "VNC",
    5901: "VNC",
    5985: "WinRM",
    5986: "WinRM",
}
# These ask for a password too, but ordinary clients also open them again and again.
BUSY_LOGIN = {
    110: "POP3",
    143: "IMAP",
    993: "IMAP",
    995: "POP3",
    587: "mail submission",
    445: "SMB",
    1433: "SQL Server",
    1521: "Oracle",
    3306: "MySQL",
    5432: "PostgreSQL",
    6379: "Redis",
}
REMOTE_CONTROL = (22, 23, 135, 139, 445, 2323, 3389, 5900, 5985, 5986)

_BOTH = (
    *(*WEB, *DNS, 37, 88, 389, 1194, 4460, 7680),
    *(*range(3478, 3498), 5349, *range(19302, 19310), *range(8801, 8811)),  # calls
    *(5060, 5061, 5938, 3074, *range(27000, 27101)),  # telephony, remote support, game stores
)
_TCP = (
    *(*MAIL_TRANSFER, 20, 21, 22, 43, 110, 143, 554, 636, 873, 990, 993, 995, 1723, 1935, 3128),
    *(3389, 4070, 4244, 5222, 5223, 5228, 5229, 5230, 2195, 2196, 2197),  # push and chat
    *(1883, 8883, 8886, 5671, 5672, 6514, 9418, 11371, 32400),  # device and developer clouds
    *(1433, 3306, 5432, 6379, 9092, 9093, 27017),  # hosted databases and queues
)
_UDP = (
    *UPKEEP,
    *ONE_WAY,
    161,
    162,
    500,
    1701,
    2408,
    3544,
    4500,
    5004,
    5683,
    5684,
    9993,
    41641,
    51820,
)

port, proto = pl.col("port"), pl.col("proto")
is_tcp, is_udp, is_icmp = proto == TCP, proto == UDP, proto == ICMP


def among(ports: Iterable[int]) -> pl.Expr:
    """TCP or UDP to one of these ports."""
    return (is_tcp | is_udp) & port.is_in(list(ports)).fill_null(False)


# Over TCP only a few of those ports are upkeep; the rest are as good a place to hide as any.
is_upkeep = (
    is_udp & (port.is_in(UPKEEP) | port.is_between(*TRACEROUTE))
    | is_tcp & (port.is_in([*DNS, 37, 4460, 7680]) | (port == 17500) & pl.col("peer_home"))
).fill_null(False)

_web_unproven = ~pl.col("service").is_in([SERVICES.index(name) + 1 for name in ("http", "ssl")])

# 1 for a port that no common service uses, 0 for one that some does, and between for the web's
# other ports: more where the sensor did not see the web spoken there.
oddness = (
    pl.when(port.is_null() | ~(is_tcp | is_udp) | port.is_in(_BOTH))
    .then(0.0)
    .when(is_tcp & port.is_in(_TCP) | is_udp & (port.is_in(_UDP) | port.is_between(*TRACEROUTE)))
    .then(0.0)
    .when(is_tcp & port.is_in(SECOND_WEB))
    .then(0.4 + 0.25 * _web_unproven)
    .when(is_tcp & port.is_in(SPARE_WEB))
    .then(0.625 + 0.25 * _web_unproven)
    .otherwise(1.0)
    .cast(pl.Float32)
)
