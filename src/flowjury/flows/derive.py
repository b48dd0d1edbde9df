"""Zeek's view of a flow, from what coarser sources give. What cannot be derived stays null."""

import polars as pl

from flowjury.core.schema import ICMP_REPLIES, STATE
from flowjury.packets.layout import FIN, PSH, RST, SYN

FLAGS = ("src_flags", "dst_flags")  # the TCP flags of each side's packets, ORed
SIDED = ("ip", "port", "hi", "lo", "bytes", "packets", "ip_bytes", "flags")
WELL_KNOWN, EPHEMERAL = 1024, 32768  # where the usual server ports end, and client ports start
_ETHERNET = 14

TCP, UDP, ICMP = (pl.col("proto") == name for name in ("tcp", "udp", "icmp"))
_IPV6 = pl.col("src_ip").str.contains(":", literal=True)
IP_HEADER = pl.when(_IPV6).then(40).otherwise(20)


def flag_bits(letters: str) -> int:
    """`...AP.SF` or `FSPA` as the bits of a TCP header."""
    return sum(1 << bit for bit, letter in enumerate("FSRPA") if letter in letters)


def without_ethernet(frame_bytes: pl.Expr, packets: pl.Expr) -> pl.Expr:
    """IP bytes. Null where the frames are too small to have had an Ethernet header."""
    ip_bytes = frame_bytes - _ETHERNET * packets
    return pl.when(ip_bytes >= packets * (IP_HEADER + pl.when(TCP).then(20).otherwise(0))).then(
        ip_bytes
    )


def with_icmp_ports(frame: pl.DataFrame, kind: pl.Expr, code: pl.Expr) -> pl.DataFrame:
    """As in Zeek: the type, then the type that answers it or, if there is none, the code."""
    if not (frame["proto"] == "icmp").any():
        return frame
    four, six = (
        kind.replace_strict(pairs | {b: a for a, b in pairs.items()}, default=code)
        for pairs in ICMP_REPLIES
    )
    ports = {"src_port": kind, "dst_port": pl.when(_IPV6).then(six).otherwise(four)}
    return frame.with_columns(
        pl.when(ICMP).then(port.cast(pl.UInt16, strict=False)).otherwise(name).alias(name)
        for name, port in ports.items()
    )


def is_icmp_request() -> pl.Expr:
    four, six = (pl.col("src_port").is_in(list(pairs)) for pairs in ICMP_REPLIES)
    return ICMP & pl.when(_IPV6).then(six).otherwise(four)


def from_service_port(source: str = "src", target: str = "dst") -> pl.Expr:
    """True for what runs from a well-known port to another kind, and so is likely a reply."""
    low, high = pl.col(f"{source}_port"), pl.col(f"{target}_port")
    served = low.is_between(1, WELL_KNOWN - 1) & (high >= WELL_KNOWN)
    dhcp = (low == 67) & (high == 68)
    return ((TCP | UDP) & (served | dhcp)).fill_null(False)


def turned(frame: pl.DataFrame, where: pl.Expr) -> pl.DataFrame:
    """Swap originator and responder in some rows."""
    frame = frame.with_columns(_turn=where.fill_null(False))
    if not frame["_turn"].any():
        return frame
    return frame.with_columns(
        pl.when("_turn").then(f"{other}_{name}").otherwise(f"{side}_{name}").alias(f"{side}_{name}")
        for name in SIDED
        for side, other in (("src", "dst"), ("dst", "src"))
        if f"{side}_{name}" in frame
    )


def _tcp_state(src: int, dst: int) -> str:
    """The state that each side's flags suggest. Their order is lost, so two FINs outrank a RST."""
    if src & SYN and not dst & SYN and (not dst or dst & RST) and not (src | dst) & PSH:
        return "REJ" if dst else "RSTOS0" if src & RST else "SH" if src & FIN else "S0"
    if not src:
        return "RSTRH" if dst & RST else "SHR" if dst & FIN else "OTH"
    if src & dst & FIN:
        return "SF"
    if (src | dst) & RST:
        return "RSTO" if src & RST else "RSTR"
    if not dst:
        return "SH" if src & FIN else "S0" if src & SYN else "OTH"
    if not (src | dst) & SYN:
        return "OTH"
    return "S2" if src & FIN else "S3" if dst & FIN else "S1"


_TCP_STATES = pl.Series([_tcp_state(s, d) for s in range(32) for d in range(32)], dtype=STATE)


_IS_TCP, _IS_UDP, _IS_ICMP, _HEADER = map(pl.col, ("is_tcp", "is_udp", "is_icmp", "ip_header"))


def completed(frame: pl.DataFrame) -> pl.DataFrame:
    """Add the state and the payload bytes, where the flags and counts settle them."""
    absent = [name for name in (*FLAGS, "src_bytes", "dst_bytes") if name not in frame]
    frame = frame.with_columns(pl.lit(None, pl.Int64).alias(name) for name in absent)
    # Worked out once, since each is asked many times.
    frame = frame.with_columns(is_tcp=TCP, is_udp=UDP, is_icmp=ICMP, ip_header=IP_HEADER)
    sent, answers = pl.col("src_packets"), pl.col("dst_packets")
    src, dst = (pl.col(name).cast(pl.UInt16) & 31 for name in FLAGS)
    index = frame.select(src * 32 + pl.when(answers == 0).then(0).otherwise(dst)).to_series()
    # Without flags: up to three packets of a SYN's size, each answered by a bare header.
    bare = _HEADER + 20
    refused = (
        (sent == answers)
        & (sent <= 3)
        & (pl.col("dst_ip_bytes") == answers * bare)
        & pl.col("src_ip_bytes").is_between(sent * (bare + 4), sent * (bare + 24))
    )
    by_flags = pl.lit(_TCP_STATES.gather(index))
    choices = [
        (~(_IS_TCP | _IS_UDP), "OTH"),
        (answers == 0, "S0"),
        (_IS_UDP & (sent == 0), "SHR"),
        (_IS_UDP & (answers > 0), "SF"),
        (refused, "REJ"),
    ]
    states = [pl.when(case).then(pl.lit(state, STATE)) for case, state in choices]
    frame = frame.with_columns(state=pl.coalesce(pl.when(_IS_TCP).then(by_flags), *states))
    return frame.with_columns(_payload(side) for side in ("src", "dst"))


def _payload(side: str) -> pl.Expr:
    """TCP's options vary, so its payload is known only where there was none."""
    packets, flags = pl.col(f"{side}_packets"), pl.col(f"{side}_flags")
    datagrams = pl.col(f"{side}_ip_bytes") - packets * (_HEADER + 8)
    never_open = (pl.col("state") == "REJ") | (flags == SYN) & (pl.col("state") == "S0")
    return pl.coalesce(
        f"{side}_bytes",
        pl.when((packets == 0) | _IS_TCP & never_open).then(0),
        pl.when((_IS_UDP | _IS_ICMP) & (datagrams >= 0)).then(datagrams),
    )
