"""CICFlowMeter's CSV, with the long names of 2017 or the short ones of 2018."""

import polars as pl

from flowjury.core.schema import TIME
from flowjury.flows import derive
from flowjury.flows.checks import protocol_names
from flowjury.flows.format import ESSENTIAL, Format
from flowjury.flows.ledger import Ledger


def _translate(frame: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    start = pl.col("ts").dt
    if frame.select(
        (start.year().is_in([2017, 2018]) & start.hour().is_between(1, 7)).any()
    ).item():
        ledger.tally.note(
            "CIC's data sets of 2017 and 2018 write afternoon hours without PM; "
            "times were read as written."
        )
    # It gives everything but TCP and UDP the protocol 0. Forks that name ICMP still give ports 0.
    proto = frame["proto"].set(frame["proto"].is_in(["0", "0.0"]), None)
    has_ports = derive.TCP | derive.UDP | (pl.col("src_port") > 0) | (pl.col("dst_port") > 0)
    frame = frame.with_columns(protocol_names(proto)).with_columns(
        pl.when(has_ports).then(pl.col("src_port", "dst_port")),
        duration=pl.when(pl.col("microseconds") >= 0).then(pl.col("microseconds") / 1e6),
        src_ip_bytes=_ip_bytes("src"),
        dst_ip_bytes=_ip_bytes("dst"),
    )
    # Its flag columns are no help: in the public sets they count one packet, under wrong names.
    # It starts a new flow after a FIN, so many rows begin with the server's packet.
    return derive.completed(derive.turned(frame, derive.from_service_port()))


def _ip_bytes(side: str) -> pl.Expr:
    """Null where the sum of the transport headers has overflowed, as it does in the 2017 set."""
    packets = pl.col(f"{side}_packets")
    # For UDP, that set and IPv6 flows have the header length of some earlier TCP packet.
    headers = pl.when(derive.UDP).then(8 * packets).otherwise(f"{side}_headers")
    total = pl.col(f"{side}_bytes") + headers + packets * derive.IP_HEADER
    return pl.when(headers.is_between(8 * packets, 60 * packets)).then(total)


CICFLOWMETER = Format(
    "CICFlowMeter",
    fields={
        "ts": (TIME, ["Timestamp"]),
        "uid": (pl.String, ["Flow ID"]),
        "src_ip": (pl.String, ["Source IP", "Src IP"]),
        "src_port": (pl.UInt16, ["Source Port", "Src Port"]),
        "dst_ip": (pl.String, ["Destination IP", "Dst IP"]),
        "dst_port": (pl.UInt16, ["Destination Port", "Dst Port"]),
        "proto": (pl.String, ["Protocol"]),
        "microseconds": (pl.Float64, ["Flow Duration"]),
        "src_packets": (pl.Int64, ["Total Fwd Packets", "Tot Fwd Pkts", "Total Fwd Packet"]),
        "dst_packets": (pl.Int64, ["Total Backward Packets", "Tot Bwd Pkts", "Total Bwd packets"]),
        "src_bytes": (
            pl.Int64,
            ["Total Length of Fwd Packets", "TotLen Fwd Pkts", "Total Length of Fwd Packet"],
        ),
        "dst_bytes": (
            pl.Int64,
            ["Total Length of Bwd Packets", "TotLen Bwd Pkts", "Total Length of Bwd Packet"],
        ),
        "src_headers": (pl.Int64, ["Fwd Header Length", "Fwd Header Len"]),
        "dst_headers": (pl.Int64, ["Bwd Header Length", "Bwd Header Len"]),
        "label": (pl.String, ["Label"]),
    },
    translate=_translate,
    recognises=lambda found, _: all(name in found for name in (*ESSENTIAL, "microseconds")),
    day_first=True,
)
