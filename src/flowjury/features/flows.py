"""What a model sees of one flow: its shape, and never who or when.

Addresses, times and port numbers would let a model memorise one network or one malware. Of a
port it sees only the standard kind of service, or else the range.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl

from flowjury.core.schema import FLOW

_RANGES = {"system": range(1024), "registered": range(1024, 49152), "dynamic": range(49152, 65536)}
_SERVICES = {
    "web": (80, 443, 8080, 8443),
    "names": (53, 137, 853, 5353, 5355),
    "mail": (25, 110, 143, 465, 587, 993, 995),
    "login": (22, 23, 3389, 5900),
    "files": (20, 21, 69, 139, 445, 2049),
    "upkeep": (67, 68, 123, 138, 161, 162, 514, 546, 547, 1900),
}

# Fields that some sources lack, in the sets in which they go missing, each with the share of
# training flows that it is hidden from.
_OPTIONAL = {
    ("service",): 0.25,  # packet captures, NetFlow, Argus
    ("history",): 0.25,  # all but Zeek and packet captures
    ("state",): 0.1,
    ("src_bytes", "dst_bytes"): 0.1,  # sources that count whole packets
    ("src_ip_bytes", "dst_ip_bytes"): 0.05,
    ("src_packets", "dst_packets", "src_ip_bytes", "dst_ip_bytes"): 0.02,  # trimmed Zeek logs
}
_MASKED_SHARE = 0.35  # of flows lose anything; among them, the sets above go independently


def _port_kind(column: str, kinds: dict[str, Iterable[int]]) -> pl.Expr:
    codes = np.zeros(65536, np.uint32)
    for code, ports in enumerate(kinds.values()):
        codes[slice(ports.start, ports.stop) if isinstance(ports, range) else list(ports)] = code
    table = pl.Series(list(kinds), dtype=pl.Enum(list(kinds))).gather(pl.Series(codes))
    # ICMP's "ports" are its type and code.
    return pl.lit(table).gather(pl.when(pl.col("proto") != "icmp").then(pl.col(column)))


def _ratio(above: pl.Expr, below: pl.Expr) -> pl.Expr:
    return pl.when(below > 0).then(above / below)


def _total(name: str) -> pl.Expr:
    return pl.col(f"src_{name}").cast(pl.Float64) + pl.col(f"dst_{name}")


_AS_THEY_ARE = (
    *("duration", "src_bytes", "dst_bytes", "src_packets", "dst_packets"),
    *("src_ip_bytes", "dst_ip_bytes", "proto", "service", "state", "history"),
)
FLOW_FEATURES: dict[str, pl.Expr] = {
    **{name: pl.col(name) for name in _AS_THEY_ARE},
    "src_packet_size": _ratio(pl.col("src_ip_bytes"), pl.col("src_packets")),
    "dst_packet_size": _ratio(pl.col("dst_ip_bytes"), pl.col("dst_packets")),
    "sent_share": _ratio(pl.col("src_ip_bytes"), _total("ip_bytes")),
    "packet_gap": _ratio(pl.col("duration"), _total("packets") - 1),
    "dst_port_kind": _port_kind("dst_port", {**_RANGES, **_SERVICES}),
    "src_port_range": _port_kind("src_port", {**_RANGES}),
}


def flow_inputs(features: Iterable[str] = FLOW_FEATURES) -> tuple[str, ...]:
    """The fields of a flow that these features are made from."""
    used = {root for name in features for root in FLOW_FEATURES[name].meta.root_names()}
    return tuple(name for name in FLOW if name in used)


def flow_features(flows: pl.DataFrame, features: Iterable[str] = FLOW_FEATURES) -> pl.DataFrame:
    return flows.select(**{name: FLOW_FEATURES[name] for name in features})


def mask_optional(flows: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Hide optional fields of random flows, so that one model serves every source."""
    random = np.random.default_rng(seed)
    touched = random.random(len(flows)) < _MASKED_SHARE
    for names, share in _OPTIONAL.items():
        kept = pl.Series(~touched | (random.random(len(flows)) >= share / _MASKED_SHARE))
        flows = flows.with_columns(pl.when(kept).then(pl.col(name)).alias(name) for name in names)
    return flows
