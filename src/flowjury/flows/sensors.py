"""Counting once a conversation that several sensors logged, such as two interfaces of a VPC.

Sensors cut their records at different moments, so single records cannot be matched. Each sensor's
records are first joined into flows, and then the flows of one sensor stand for the conversation.
"""

import polars as pl

FORWARD, BACKWARD = 1, 2  # the bits of `ways`
_BOTH = FORWARD | BACKWARD


def compare_sensors(flows: pl.DataFrame) -> pl.DataFrame:
    """Say which flows to keep, at the cost of a sort of those whose endpoints repeat.

    Parameters
    ----------
    flows
        `key` (of the endpoints, the same both ways), `sensor`, `first` and `last` (times), `idle`
        (the gap that ends a conversation), `packets`, and `ways` (the directions that were seen).

    Returns
    -------
    For each flow, in order: `until`, when any sensor last saw its conversation; `copy`, true if
    another sensor's flows stand for it; and `half`, true if another's hold its other direction.
    """
    key, ways = pl.col("key"), pl.col("ways")
    flows = flows.with_row_index("row")
    silent_from = pl.col("last").cum_max().over(key).shift() + pl.col("idle")
    begins = key.ne_missing(key.shift()) | (pl.col("first") > silent_from)
    shared = (
        flows.filter(key.is_duplicated())
        .sort(key, "first")
        .with_columns(conversation=begins.cum_sum())
        .filter(pl.col("sensor").n_unique().over("conversation") > 1)
    )
    # The sensor that saw most of both directions or, if none saw both, the best for each.
    chosen = (
        shared.group_by("conversation", "sensor")
        .agg(ways.bitwise_or(), pl.col("packets").sum())
        .sort("packets", "sensor", descending=[True, False])
        .unique(["conversation", "ways"], keep="first")
        .filter(ways.eq(_BOTH) | (ways.max().over("conversation") < _BOTH))
        .select("conversation", "sensor", half=pl.len().over("conversation") > 1)
    )
    verdicts = shared.join(chosen, ["conversation", "sensor"], "left", nulls_equal=True).select(
        "row",
        "half",
        until=pl.col("last").max().over("conversation"),
        copy=pl.col("half").is_null(),
    )
    return flows.join(verdicts, "row", "left", maintain_order="left").select(
        pl.coalesce("until", "last"), pl.col("copy", "half").fill_null(False)
    )
