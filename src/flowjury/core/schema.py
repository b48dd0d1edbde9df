"""The flow: one conversation between an originator (`src`) and a responder (`dst`).

What a source does not give is null, never 0. Time, both addresses and `proto` are never null.
"""

import polars as pl

TIME = pl.Datetime("us", "UTC")

# Zeek's connection states. Other sources' states are translated to these.
STATE = pl.Enum(
    ["S0", "S1", "SF", "REJ", "S2", "S3", "RSTO", "RSTR", "RSTOS0", "RSTRH", "SH", "SHR", "OTH"]
)

FLOW = pl.Schema(
    {
        "ts": TIME,  # start
        "uid": pl.String(),  # the source's own name for the flow
        "src_ip": pl.String(),
        "src_port": pl.UInt16(),  # for ICMP, the type
        "dst_ip": pl.String(),
        "dst_port": pl.UInt16(),  # for ICMP, the code (or the reply's type, as Zeek logs it)
        "proto": pl.String(),  # a name in PROTOCOLS, else the IP protocol number in decimal
        "service": pl.String(),  # the application protocol, where the sensor recognised one
        "duration": pl.Float64(),  # seconds
        "src_bytes": pl.Int64(),  # payload; for TCP from sequence numbers, so at times wild
        "dst_bytes": pl.Int64(),
        "src_packets": pl.Int64(),
        "dst_packets": pl.Int64(),
        "src_ip_bytes": pl.Int64(),  # IP headers and payload, without link headers
        "dst_ip_bytes": pl.Int64(),
        "state": STATE,
        "history": pl.String(),  # Zeek's letters, upper case for the originator
        "label": pl.String(),  # null when unlabelled
        "label_detail": pl.String(),
    }
)

# A batch is what readers hand on: the flow, and what they learned while checking it.
BATCH = pl.Schema(
    {
        **FLOW,
        "src_local": pl.Boolean(),  # the sensor's own word that the address is at home
        "dst_local": pl.Boolean(),
        "missed_bytes": pl.Int64(),  # payload that Zeek knows it did not see
        "src_hi": pl.UInt64(),  # the address as a number: see core.addresses
        "src_lo": pl.UInt64(),
        "dst_hi": pl.UInt64(),
        "dst_lo": pl.UInt64(),
    }
)

# As in Zeek, ICMPv6 (58) is also "icmp"; the addresses tell the two apart.
PROTOCOLS = {"icmp": 1, "igmp": 2, "tcp": 6, "udp": 17, "gre": 47, "esp": 50, "ah": 51, "sctp": 132}
UNKNOWN_PROTOCOL = "unknown"  # where a source gives neither name nor number


# For ICMP and ICMPv6, the type that answers each type of request.
ICMP_REPLIES = (
    {8: 0, 10: 9, 13: 14, 15: 16, 17: 18},
    {128: 129, 130: 131, 133: 134, 135: 136, 139: 140, 144: 145},
)

# Labels, in lower case, that name the normal class, and those that mean "no label".
NORMAL_LABELS = frozenset({"normal", "benign", "0"})
NO_LABELS = frozenset({"", "-", "(empty)", "background", "unknown", "no label"})


def real_port(port: int | None, proto: str) -> int | None:
    """None where the protocol has no ports: logs keep ICMP's type and code there, or else 0."""
    filler = proto == "icmp" or (port == 0 and proto not in ("tcp", "udp", "sctp"))
    return None if filler else port
