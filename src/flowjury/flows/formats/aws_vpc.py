"""AWS VPC flow logs, in the default format or a custom one, as text or Parquet."""

import polars as pl

from flowjury.core.schema import TIME
from flowjury.flows import derive
from flowjury.flows.checks import protocol_names
from flowjury.flows.format import Format
from flowjury.flows.ledger import Ledger
from flowjury.packets.layout import ACK, SYN

_DEFAULT = (
    "version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes "
    "start end action log-status"
)


def _translate(frame: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    for status, cause in ("NODATA", "interval without traffic"), ("SKIPDATA", "gap that AWS left"):
        frame = ledger.drop(frame, pl.col("status") == status, f"{cause} ({status})")
    flags = pl.col("src_flags")
    return frame.with_columns(protocol_names(frame["proto"])).with_columns(
        # Through a gateway, srcaddr and dstaddr are the interface's own.
        src_ip=pl.coalesce("packet_src", "src_ip"),
        dst_ip=pl.coalesce("packet_dst", "dst_ip"),
        src_port=pl.when(~derive.ICMP).then("src_port"),
        dst_port=pl.when(~derive.ICMP).then("dst_port"),
        duration=(pl.col("end") - pl.col("ts")).dt.total_microseconds() / 1e6,
        # AWS reports ACK only together with SYN.
        src_flags=pl.when(flags & SYN > 0).then(flags).otherwise(flags | ACK),
        dst_flags=0,
        dst_packets=0,
        dst_ip_bytes=0,
    )


AWS_VPC = Format(
    "AWS VPC",
    fields={
        "ts": (TIME, ["start"]),
        "end": (TIME, ["end"]),
        "sensor": (pl.String, ["interface-id"]),
        "src_ip": (pl.String, ["srcaddr"]),
        "dst_ip": (pl.String, ["dstaddr"]),
        "packet_src": (pl.String, ["pkt-srcaddr"]),
        "packet_dst": (pl.String, ["pkt-dstaddr"]),
        "src_port": (pl.UInt16, ["srcport"]),
        "dst_port": (pl.UInt16, ["dstport"]),
        "proto": (pl.String, ["protocol"]),
        "src_packets": (pl.Int64, ["packets"]),
        "src_ip_bytes": (pl.Int64, ["bytes"]),
        "src_flags": (pl.UInt8, ["tcp-flags"]),
        "status": (pl.String, ["log-status"]),
    },
    translate=_translate,
    joined=True,
    headerless=(rb"2 (\d{12}|unknown) eni-\w+( \S+){11}\s*$", _DEFAULT),
)
