"""From drafts to the rows that a sensor such as Zeek would log."""

from datetime import datetime

import numpy as np
import polars as pl

from flowjury.core.schema import FLOW, STATE
from flowjury.simulation.addressing import IPV6, address_texts, outside
from flowjury.simulation.site import Scene

_TCP_SERVICES = {
    **dict.fromkeys((443, 993, 3389, 5223, 5228, 8443, 8883), "ssl"),
    **dict.fromkeys((80, 631, 5985, 8080), "http"),
    **dict.fromkeys((25, 587), "smtp"),
    21: "ftp",
    22: "ssh",
    88: "krb_tcp",
    135: "dce_rpc",
    445: "smb",
    3306: "mysql",
}
_UDP_SERVICES = {
    **dict.fromkeys((53, 137, 5353, 5355), "dns"),
    67: "dhcp",
    123: "ntp",
    161: "snmp",
    443: "quic",
}
_ALPHABET = np.frombuffer(
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz", np.uint8
)
_UID_LETTERS = 11  # with its "C", a uid fits inside a Polars string view


def observed(scene: Scene, drafts: pl.DataFrame) -> pl.DataFrame:
    """The drafts that start within the run, with dual-stack hosts going outside over IPv6."""
    src, dst = pl.col("src"), pl.col("dst")
    twins = pl.Series(scene.site.dual_stack).implode()
    six = (src.is_in(twins) & outside(dst) | dst.is_in(twins) & outside(src)).cast(pl.Int64)
    within = pl.col("when").is_between(0, scene.seconds, closed="left")
    return drafts.filter(within).with_columns(src + six * IPV6, dst + six * IPV6)


def logged(scene: Scene, drafts: pl.DataFrame, start: datetime) -> pl.DataFrame:
    """The flows, in the drafts' order. The drafts also have `label` and `label_detail`."""
    tcp, udp, icmp = (pl.col("proto") == proto for proto in ("tcp", "udp", "icmp"))
    six, port = pl.col("src") >= IPV6, pl.col("dst_port")
    header = pl.when(six).then(40).otherwise(20) + pl.when(tcp).then(32).otherwise(8)
    # Zeek gives a lone packet neither a duration nor a count of payload bytes.
    several = pl.col("src_packets") + pl.col("dst_packets") > 1
    service = (
        pl.when(tcp & (pl.col("src_bytes") > 0))
        .then(port.replace_strict(_TCP_SERVICES, default=None))
        .when(udp)
        .then(port.replace_strict(_UDP_SERVICES, default=None))
    )
    flows = _cut_at(scene.seconds, drafts).with_columns(
        pl.when(several).then(pl.col("src_bytes", "dst_bytes")),
        pl.when(several).then(pl.col("duration").round(6)),
        pl.when(icmp & six).then(128).otherwise("src_port").alias("src_port"),
        pl.when(icmp & six).then(129).otherwise(port).alias("dst_port"),
        ts=pl.lit(start) + pl.duration(microseconds=(pl.col("when") * 1e6).cast(pl.Int64)),
        uid=_uids(scene.rng, drafts.height),
        src_ip=address_texts(drafts["src"]),
        dst_ip=address_texts(drafts["dst"]),
        service=service,
        src_ip_bytes=pl.col("src_bytes") + header * pl.col("src_packets"),
        dst_ip_bytes=pl.col("dst_bytes") + header * pl.col("dst_packets"),
    )
    return flows.select(pl.col(name).cast(dtype) for name, dtype in FLOW.items())


def _cut_at(end: float, drafts: pl.DataFrame) -> pl.DataFrame:
    """A flow that is still open when the sensor stops is logged as far as it got."""
    left = end - pl.col("when")
    cut = pl.col("duration") > left
    counts = pl.col("src_bytes", "dst_bytes", "src_packets", "dst_packets")
    still_open = cut & pl.col("history").cast(pl.String).str.starts_with("ShAD")
    return drafts.with_columns(
        pl.when(cut)
        .then((counts * left / pl.col("duration")).ceil().cast(pl.Int64))
        .otherwise(counts),
        duration=pl.min_horizontal("duration", left),
        state=pl.when(still_open).then(pl.lit("S1", STATE)).otherwise("state"),
        history=pl.when(still_open)
        .then(pl.lit("ShADad"))
        .otherwise(pl.col("history").cast(pl.String)),
    )


def _uids(rng: np.random.Generator, count: int) -> pl.Series:
    letters = _ALPHABET[
        rng.integers(len(_ALPHABET), size=(count, 1 + _UID_LETTERS), dtype=np.uint8)
    ]
    letters[:, 0] = ord("C")
    return pl.Series(letters.view(f"S{1 + _UID_LETTERS}").ravel(), dtype=pl.Binary).cast(pl.String)
