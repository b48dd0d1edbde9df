"""Argus records as `ra` prints them with a separator, such as CTU-13's .binetflow files."""

import re
import socket

import polars as pl

from flowjury.core.schema import TIME
from flowjury.flows import derive
from flowjury.flows.checks import each_distinct, protocol_names
from flowjury.flows.format import ESSENTIAL, Format
from flowjury.flows.ledger import Ledger
from flowjury.packets.layout import ACK, FIN, SYN

_NOT_IP = ["man", "evt", "arp", "rarp", "llc", "lldp", "ipx/spx", "ipx/s*", "isis", "loop", "stp"]
_OPEN = SYN | ACK
# Without `-Z b`, ra prints a word in place of each side's flags. RST and CON settle nothing.
_WORDS = {"REQ": (SYN, 0), "S0": (SYN, 0), "ACC": (SYN, _OPEN)}
_WORDS |= dict.fromkeys(["FIN", "CLO"], (ACK | FIN, ACK | FIN))
_CTU_CLASSES = {"Botnet": "malicious", "Normal": "benign", "Background": None}


def _translate(frame: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    frame = ledger.drop(frame, pl.col("proto").is_in(_NOT_IP), "Argus record of no IP flow")
    frame = frame.with_columns(
        _ports(frame["src_port"], ledger),
        _ports(frame["dst_port"], ledger),
        protocol_names(frame["proto"]),
        *_flags(frame["status"]),
        label=each_distinct(frame["label"], _label),
        label_detail=each_distinct(frame["label"], _detail),
        sure=~pl.col("direction").str.contains("?", literal=True),
        dst_frame_bytes=pl.coalesce(
            "dst_frame_bytes", pl.col("frame_bytes") - pl.col("src_frame_bytes")
        ),
    )
    # CTU-13 has no packet counts by side, but a side with no bytes sent no packets.
    sent = pl.coalesce(
        "src_packets",
        pl.col("packets") - pl.col("dst_packets"),
        pl.when(pl.col("dst_frame_bytes") == 0).then("packets"),
        pl.when(pl.col("src_frame_bytes") == 0).then(0),
        pl.when(pl.col("packets") == 2, pl.col("dst_frame_bytes") > 0).then(1),
    )
    frame = frame.with_columns(
        src_packets=sent, dst_packets=pl.coalesce("dst_packets", pl.col("packets") - sent)
    )
    for side in ("src", "dst"):
        frames, packets = pl.col(f"{side}_frame_bytes"), pl.col(f"{side}_packets")
        frame = frame.with_columns(
            derive.without_ethernet(frames, packets).alias(f"{side}_ip_bytes"),
            # Unless Argus was told to count payload, it prints 0.
            pl.when(pl.col("src_bytes") + pl.col("dst_bytes") > 0).then(f"{side}_bytes"),
        )
    kind, code = pl.col("src_port") % 256, pl.col("src_port") // 256
    six = pl.col("src_ip").str.contains(":", literal=True)
    return derive.with_icmp_ports(frame, kind, pl.when(six).then("dst_port").otherwise(code))


def _ports(texts: pl.Series, ledger: Ledger) -> pl.Series:
    """Numbers, hexadecimal for ICMP, and names unless ra had `-n`."""
    ports = texts.cast(pl.UInt16, strict=False)
    if ports.null_count() == texts.null_count():
        return ports
    odd = (ports.is_null() & texts.is_not_null()).arg_true()
    named = each_distinct(texts.gather(odd), _port).cast(pl.UInt16, strict=False)
    if named.has_nulls():
        ledger.tally.note("Some Argus ports have names that are unknown here; run ra with -n.")
    return ports.scatter(odd, named)


def _port(name: str) -> str:
    try:
        return str(int(name, 16) if name.startswith("0x") else socket.getservbyname(name))
    except (OSError, ValueError):
        return name.removesuffix(".0")


def _flags(status: pl.Series) -> list[pl.Series]:
    both = each_distinct(status, _both_flags, pl.Int64)
    return [(both // 256).alias("src_flags"), (both % 256).alias("dst_flags")]


def _both_flags(status: str) -> int | None:
    """The originator's in the high byte."""
    src, parted, dst = status.partition("_")
    pair = (derive.flag_bits(src), derive.flag_bits(dst)) if parted else _WORDS.get(status)
    return pair[0] << 8 | pair[1] if pair else None


def _label(text: str) -> str | None:
    """CTU-13's labels, of which `To-Botnet` and `To-Normal` name only who was addressed."""
    if not text.startswith("flow="):
        return text
    found = re.match(r"flow=(?:From-)?(Botnet|Normal|Background)", text)
    return _CTU_CLASSES[found[1]] if found else None


def _detail(text: str) -> str | None:
    return text[5:] if text.startswith("flow=") else None


ARGUS = Format(
    "Argus",
    fields={
        "ts": (TIME, ["StartTime"]),
        "duration": (pl.Float64, ["Dur"]),
        "proto": (pl.String, ["Proto"]),
        "src_ip": (pl.String, ["SrcAddr"]),
        "src_port": (pl.String, ["Sport"]),
        "direction": (pl.String, ["Dir"]),
        "dst_ip": (pl.String, ["DstAddr"]),
        "dst_port": (pl.String, ["Dport"]),
        "status": (pl.String, ["State"]),
        "packets": (pl.Int64, ["TotPkts"]),
        "src_packets": (pl.Int64, ["SrcPkts"]),
        "dst_packets": (pl.Int64, ["DstPkts"]),
        "frame_bytes": (pl.Int64, ["TotBytes"]),
        "src_frame_bytes": (pl.Int64, ["SrcBytes"]),
        "dst_frame_bytes": (pl.Int64, ["DstBytes"]),
        "src_bytes": (pl.Int64, ["SAppBytes"]),
        "dst_bytes": (pl.Int64, ["DAppBytes"]),
        "label": (pl.String, ["Label"]),
    },
    translate=_translate,
    recognises=lambda found, _: all(name in found for name in (*ESSENTIAL, "proto")),
    joined=True,
)
