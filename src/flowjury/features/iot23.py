"""Flows in the columns of the combined IoT-23 table, so that its models can judge real traffic."""

from collections.abc import Collection

import polars as pl

from flowjury.core.schema import STATE

_SIDES = {"orig": "src", "resp": "dst"}
_COUNTS = {"bytes": "bytes", "pkts": "packets", "ip_bytes": "ip_bytes"}

IOT23_FEATURES: dict[str, pl.Expr] = {
    "duration": pl.col("duration"),
    "missed_bytes": pl.col("missed_bytes"),
    **{
        f"{side}_{count}": pl.col(f"{our_side}_{our_count}")
        for side, our_side in _SIDES.items()
        for count, our_count in _COUNTS.items()
    },
    **{f"proto_{name}": pl.col("proto") == name for name in ("icmp", "tcp", "udp")},
    **{f"conn_state_{name}": pl.col("state") == name for name in STATE.categories},
}


def iot23_inputs(features: Collection[str]) -> set[str] | None:
    """The fields of a flow that these features are made from; None if they are another table's."""
    if not IOT23_FEATURES.keys() >= set(features):
        return None
    return {root for name in features for root in IOT23_FEATURES[name].meta.root_names()}


def iot23_features(flows: pl.DataFrame, features: Collection[str]) -> pl.DataFrame:
    """The table has 0 where Zeek left a count unset, so its models expect the same."""
    columns = {name: IOT23_FEATURES[name].cast(pl.Float64).fill_null(0) for name in features}
    return flows.select(**columns)
