"""nProbe's two-way NetFlow records, as in the University of Queensland's data sets.

Version 2 of those sets has no start times, which makes it a table; version 3 has them.
"""

from datetime import UTC, datetime, timedelta

import polars as pl

from flowjury.core.schema import TIME
from flowjury.flows import derive
from flowjury.flows.checks import protocol_names
from flowjury.flows.format import Format
from flowjury.flows.ledger import Ledger

_CLASSES = {"0": "benign", "1": "malicious"}
# nProbe writes FIRST_SWITCHED in seconds since 1970. Other collectors leave it as it was sent, in
# milliseconds of uptime, which taken for seconds would stretch every interval a thousandfold.
_EARLIEST = datetime(2002, 1, 1, tzinfo=UTC)
_UPTIME = "time that looks like the exporter's uptime; export FLOW_START_MILLISECONDS"


def _translate(frame: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    latest = datetime.now(UTC) + timedelta(days=366)
    frame = ledger.drop(frame, ~frame["ts"].is_between(_EARLIEST, latest), _UPTIME)
    span = (pl.col("end") - pl.col("ts")).dt.total_microseconds() / 1e6
    frame = frame.with_columns(
        protocol_names(frame["proto"]),
        pl.col("label").replace(_CLASSES),
        pl.when(pl.col("src_flags") > 0).then(pl.col(derive.FLAGS)),
        pl.when(pl.col("label_detail").str.to_lowercase() != "benign").then("label_detail"),
        src_ip=pl.coalesce("src_ip", "src_ipv6"),
        dst_ip=pl.coalesce("dst_ip", "dst_ipv6"),
        duration=pl.coalesce(span, pl.col("milliseconds") / 1e3),
    )
    if frame["src_ipv6"].count():
        six = pl.col("src_ip") == "0.0.0.0", pl.col("src_ipv6") != "::"
        frame = frame.with_columns(
            pl.when(*six).then(f"{side}_ipv6").otherwise(f"{side}_ip").alias(f"{side}_ip")
            for side in ("src", "dst")
        )
    return derive.completed(
        derive.with_icmp_ports(frame, pl.col("icmp") // 256, pl.col("icmp") % 256)
    )


NETFLOW = Format(
    "NetFlow",
    fields={
        "ts": (TIME, ["FLOW_START_MILLISECONDS", "FIRST_SWITCHED"]),
        "end": (TIME, ["FLOW_END_MILLISECONDS", "LAST_SWITCHED"]),
        "milliseconds": (pl.Float64, ["FLOW_DURATION_MILLISECONDS"]),
        "src_ip": (pl.String, ["IPV4_SRC_ADDR"]),
        "dst_ip": (pl.String, ["IPV4_DST_ADDR"]),
        "src_ipv6": (pl.String, ["IPV6_SRC_ADDR"]),
        "dst_ipv6": (pl.String, ["IPV6_DST_ADDR"]),
        "src_port": (pl.UInt16, ["L4_SRC_PORT"]),
        "dst_port": (pl.UInt16, ["L4_DST_PORT"]),
        "proto": (pl.String, ["PROTOCOL"]),
        "src_ip_bytes": (pl.Int64, ["IN_BYTES"]),
        "src_packets": (pl.Int64, ["IN_PKTS"]),
        "dst_ip_bytes": (pl.Int64, ["OUT_BYTES"]),
        "dst_packets": (pl.Int64, ["OUT_PKTS"]),
        "src_flags": (pl.UInt16, ["CLIENT_TCP_FLAGS"]),
        "dst_flags": (pl.UInt16, ["SERVER_TCP_FLAGS"]),
        "icmp": (pl.UInt16, ["ICMP_TYPE"]),
        "label": (pl.String, ["Label"]),
        "label_detail": (pl.String, ["Attack"]),
    },
    translate=_translate,
)
