"""NetFlow and IPFIX as `nfdump -o csv` prints them, in the long form and the short (1.7.5 on)."""

import polars as pl

from flowjury.core.schema import TIME
from flowjury.flows import derive
from flowjury.flows.checks import each_distinct, protocol_names
from flowjury.flows.format import ESSENTIAL, Format
from flowjury.flows.ledger import Ledger


def _translate(frame: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:

    frame = frame.with_columns(
        protocol_names(frame["proto"]),
        pl.col("dst_packets", "dst_ip_bytes").fill_null(0),  # the reply has a row of its own
        pl.coalesce("duration", (pl.col("end") - pl.col("ts")).dt.total_microseconds() / 1e6),
        flags=each_distinct(frame["flags"], derive.flag_bits, pl.Int64),
        dst_port=pl.col("target_port").cast(pl.UInt16, strict=False),
    )
    # ICMP's type and code come as 256 * type + code, or as type.code.
    kind, code = pl.col("dst_port") // 256, pl.col("dst_port") % 256
    if frame["dst_port"].null_count() > frame["target_port"].null_count():
        before, after = (
            pl.col("target_port").str.extract(r"^(\d+)\.(\d+)$", at).cast(pl.UInt16, strict=False)
            for at in (1, 2)
        )
        kind, code = pl.coalesce(kind, before), pl.coalesce(code, after)
        frame = ledger.drop(
            frame, kind.is_null() & pl.col("target_port").is_not_null(), "unreadable dp"
        )
        frame = frame.with_columns(pl.coalesce("dst_port", pl.when(after == 0).then(before)))
    # A two-way row (nfdump -b) has one set of flags for both sides, and some exporters give none.
    one_way = pl.col("dst_packets") == 0
    return derive.with_icmp_ports(frame, kind, code).with_columns(
        src_flags=pl.when(one_way & (pl.col("flags") > 0)).then("flags"),
        dst_flags=pl.when(one_way).then(0),
    )


NFDUMP = Format(
    "nfdump",
    fields={
        "ts": (TIME, ["ts", "firstSeen"]),
        "end": (TIME, ["te", "lastSeen"]),
        "duration": (pl.Float64, ["td", "duration"]),
        "src_ip": (pl.String, ["sa", "srcAddr"]),
        "dst_ip": (pl.String, ["da", "dstAddr"]),
        "src_port": (pl.UInt16, ["sp", "srcPort"]),
        "target_port": (pl.String, ["dp", "dstPort"]),
        "proto": (pl.String, ["pr", "proto"]),
        "flags": (pl.String, ["flg", "flags"]),
        "src_packets": (pl.Int64, ["ipkt", "packets", "inPackets"]),
        "src_ip_bytes": (pl.Int64, ["ibyt", "bytes", "inBytes"]),
        "dst_packets": (pl.Int64, ["opkt", "outPackets"]),
        "dst_ip_bytes": (pl.Int64, ["obyt", "outBytes"]),
        "sensor": (pl.String, ["ra", "routerIP"]),
    },
    translate=_translate,
    recognises=lambda found, _: all(name in found for name in (*ESSENTIAL, "proto")),
    spares={"end": "duration"},
    joined=True,
    trailer=b"Summary",
)
