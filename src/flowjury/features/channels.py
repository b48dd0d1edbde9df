"""What a model sees of one channel: its shape and rhythm, and never who or when."""

from collections.abc import Iterable

import polars as pl

from flowjury.activity import ports
from flowjury.activity.channels import channels_of, direction, protocol_name
from flowjury.activity.intake import columns_of
from flowjury.activity.table import Activity
from flowjury.core.addresses import address_texts
from flowjury.core.home import Home
from flowjury.core.schema import NORMAL_LABELS, TIME

_flows = pl.col("flows")
_judged = pl.sum_horizontal("answered", "silent", "refused", "stray")


def _ratio(above: pl.Expr | str, below: pl.Expr) -> pl.Expr:
    return pl.when(below > 0).then(pl.coalesce(above) / below)


_FEATURES = {
    "flow_count": _flows,
    "active_hours": pl.col("hours"),
    "span": (pl.col("last") - pl.col("first")) / 1e6,
    "peak_flows": pl.col("peak"),
    **{f"{name}_share": _ratio(name, _judged) for name in ("answered", "silent", "refused")},
    "sent_per_flow": pl.col("sent") / _flows,
    "received_per_flow": pl.col("received") / _flows,
    "sent_share": _ratio("sent", pl.col("sent") + pl.col("received")),
    "packets_out_per_flow": pl.col("packets_out") / _flows,
    "packets_in_per_flow": pl.col("packets_in") / _flows,
    "sent_per_packet": _ratio("sent", pl.col("packets_out")),
    "received_per_packet": _ratio("received", pl.col("packets_in")),
    "seconds_per_flow": pl.col("seconds") / _flows,
    **{name: pl.col(name) for name in ("longest", "size_spread", "period", "steadiness", "jitter")},
    **{name: pl.col(name) for name in ("odd_port", "inbound", "peer_home")},
    "tcp": ports.is_tcp,
    "udp": ports.is_udp,
    "upkeep_port": pl.col("upkeep"),
    "login_port": ports.among(ports.LOGIN),
}
CHANNEL_FEATURES = tuple(_FEATURES)
CHANNEL_ID = ("host", "peer", "port", "proto", "direction", "first_seen", "last_seen", "flows")
_KEY = ("host", "peer", "port", "proto", "inbound", "host_home", "peer_home")


def channel_features(channels: pl.DataFrame) -> pl.DataFrame:
    """The features of rows of `activity.channels.Channels.frame`."""
    return channels.select(**{name: value.cast(pl.Float64) for name, value in _FEATURES.items()})


def channel_examples(
    batches: Iterable[pl.DataFrame], *, home: str | Iterable[str] = (), normal: str | None = None
) -> pl.DataFrame:
    """Every channel, in order of its first flow: CHANNEL_ID, CHANNEL_FEATURES and `label`.

    A channel takes the label of most of its labelled flows, and an attack's on a tie. `normal`
    is the label that is no attack, if it has an unusual name.
    """
    networks, whole = Home.parse(home), Activity(capped=False)
    labelled: dict[str, Activity] = {}
    for batch in batches:
        whole.add(columns_of(batch, networks))
        if "label" in batch.columns:
            parts = batch.drop_nulls("label").partition_by("label", as_dict=True)
            for (label,), flows in parts.items():
                labelled.setdefault(label, Activity(capped=False)).add(columns_of(flows, networks))
    channels = channels_of(whole).frame.sort("first", *_KEY)
    counts = [
        channels_of(activity).frame.select(*_KEY, "flows", label=pl.lit(label))
        for label, activity in labelled.items()
    ]
    blank = channels.clear().select(*_KEY, "flows", label=pl.lit(None, pl.String))
    normals = NORMAL_LABELS | {normal.lower()} if normal else NORMAL_LABELS
    is_normal = pl.col("label").str.to_lowercase().is_in(normals)
    winners = (
        pl.concat([blank, *counts]).sort(-_flows, is_normal, "label").unique(_KEY, keep="first")
    )
    labels = channels.join(winners, _KEY, "left", nulls_equal=True, maintain_order="left")["label"]
    identity = channels.select(
        address_texts(channels, "host"),
        address_texts(channels, "peer"),
        "port",
        proto=protocol_name,
        direction=direction,
        first_seen=pl.col("first").cast(TIME),
        last_seen=pl.col("last").cast(TIME),
        flows=_flows,
    )
    return identity.hstack(channel_features(channels)).with_columns(labels)
