"""The `flow` events of Suricata's EVE log."""

import polars as pl

from flowjury.core.schema import TIME
from flowjury.flows import derive
from flowjury.flows.checks import each_distinct, protocol_names
from flowjury.flows.format import Format
from flowjury.flows.ledger import Ledger
from flowjury.packets.layout import SYN

_SERVICES = {"failed": None, "unknown": None, "tls": "ssl", "krb5": "krb", "dcerpc": "dce_rpc"}


def _translate(frame: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    other = each_distinct(frame["event_type"], lambda name: name.strip().lower()).ne_missing("flow")
    frame = ledger.drop(frame, other, "EVE event of a type other than flow")
    src, dst = (pl.col(name).str.to_integer(base=16, strict=False) for name in derive.FLAGS)
    tracked = src + dst > 0  # both are 00 for a connection that Suricata picked up midstream
    frame = frame.with_columns(
        protocol_names(frame["proto"]),
        each_distinct(frame["service"], lambda name: _SERVICES.get(name, name)),
        duration=(pl.col("end") - pl.col("ts")).dt.total_microseconds() / 1e6,
        src_flags=pl.when(tracked).then(src & 0xFF),
        dst_flags=pl.when(tracked).then(dst & 0xFF),
    ).with_columns(
        pl.when(pl.col("duration") >= 0).then("duration"),
        src_ip_bytes=derive.without_ethernet(pl.col("src_frame_bytes"), pl.col("src_packets")),
        dst_ip_bytes=derive.without_ethernet(pl.col("dst_frame_bytes"), pl.col("dst_packets")),
    )
    frame = derive.with_icmp_ports(frame, pl.col("icmp_type"), pl.col("icmp_code"))
    midstream = derive.TCP & (pl.col("src_flags") & SYN == 0).fill_null(True)
    return derive.completed(derive.turned(frame, midstream & derive.from_service_port()))


SURICATA = Format(
    "Suricata EVE",
    fields={
        "event_type": (pl.String, ["event_type"]),
        "ts": (TIME, ["flow.start"]),  # `timestamp` is when the event was written
        "end": (TIME, ["flow.end"]),
        "uid": (pl.String, ["flow_id"]),
        "src_ip": (pl.String, ["src_ip"]),
        "src_port": (pl.UInt16, ["src_port"]),
        "dst_ip": (pl.String, ["dest_ip"]),
        "dst_port": (pl.UInt16, ["dest_port"]),
        "proto": (pl.String, ["proto"]),
        "service": (pl.String, ["app_proto"]),
        "icmp_type": (pl.UInt16, ["icmp_type"]),
        "icmp_code": (pl.UInt16, ["icmp_code"]),
        "src_packets": (pl.Int64, ["flow.pkts_toserver"]),
        "dst_packets": (pl.Int64, ["flow.pkts_toclient"]),
        "src_frame_bytes": (pl.Int64, ["flow.bytes_toserver"]),
        "dst_frame_bytes": (pl.Int64, ["flow.bytes_toclient"]),
        "src_flags": (pl.String, ["tcp.tcp_flags_ts"]),
        "dst_flags": (pl.String, ["tcp.tcp_flags_tc"]),
    },
    translate=_translate,
    recognises=lambda found, _: "event_type" in found,
)
