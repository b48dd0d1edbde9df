"""Zeek's conn.log, as TSV or JSON, and the labelled copies that Stratosphere publishes."""

from collections.abc import Collection

import polars as pl

from flowjury.core.schema import BATCH
from flowjury.flows.format import ESSENTIAL, Format
from flowjury.flows.ledger import Ledger

NAMES = {
    "ts": "ts",
    "uid": "uid",
    "src_ip": "id.orig_h",
    "src_port": "id.orig_p",
    "dst_ip": "id.resp_h",
    "dst_port": "id.resp_p",
    "proto": "proto",
    "service": "service",
    "duration": "duration",
    "src_bytes": "orig_bytes",
    "dst_bytes": "resp_bytes",
    "state": "conn_state",
    "src_local": "local_orig",
    "dst_local": "local_resp",
    "missed_bytes": "missed_bytes",
    "history": "history",
    "src_packets": "orig_pkts",
    "src_ip_bytes": "orig_ip_bytes",
    "dst_packets": "resp_pkts",
    "dst_ip_bytes": "resp_ip_bytes",
    "label": "label",
    "label_detail": "detailed-label",
}
# Zeek's other logs share the time and the endpoints with conn.log, but none of these.
CONN_ONLY = ("state", "history", "src_bytes", "src_packets", "src_ip_bytes")


def _recognises(found: Collection[str], others: int) -> bool:
    if not all(name in found for name in ESSENTIAL):
        return False
    return any(name in found for name in CONN_ONLY) or (not others and "proto" in found)


def _translate(frame: pl.DataFrame, _: Ledger) -> pl.DataFrame:
    named = frame["proto"]
    if frame["ip_proto"].count() and (named.has_nulls() or (named == "unknown_transport").any()):
        proto = pl.col("proto")
        unnamed = proto.is_null() | (proto == "unknown_transport")
        frame = frame.with_columns(
            proto=pl.when(unnamed).then(pl.col("ip_proto").cast(pl.String)).otherwise(proto)
        )
    if frame["joined_labels"].count():
        parts = pl.col("joined_labels").str.splitn("   ", 3).struct
        frame = frame.with_columns(label=parts[1], label_detail=parts[2])
    elif frame["label"].count() and frame["label"].str.contains("   ", literal=True).any():
        # Kaggle's copy has "Malicious   C&C" and "Torii" for "Malicious" and "C&C-Torii".
        parts = pl.col("label").str.splitn("   ", 2).struct
        detail = pl.concat_str(parts[1], "label_detail", separator="-", ignore_nulls=True)
        frame = frame.with_columns(label=parts[0], label_detail=detail)
    return frame


ZEEK = Format(
    "Zeek",
    fields={
        **{column: (BATCH[column], [name]) for column, name in NAMES.items()},
        "label_detail": (pl.String, ["detailed-label", "detailedlabel", "detailed_label"]),
        "ip_proto": (pl.UInt8, ["ip_proto"]),
        # IoT-23 has three spaces for the last two tabs, so three columns arrive as one.
        "joined_labels": (pl.String, ["tunnel_parents   label   detailed-label"]),
    },
    translate=_translate,
    recognises=_recognises,
    from_1970=True,
    needs=("state", "src_packets"),
    own_rows=pl.col("state").is_not_null() | pl.col("src_packets").is_not_null(),
    serves=dict.fromkeys(["joined_labels", "label"], ("label", "label_detail")),
)
