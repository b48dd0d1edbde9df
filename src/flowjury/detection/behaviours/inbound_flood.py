"""A flood from outside, from one source or from a crowd of forged ones."""

from dataclasses import dataclass

import polars as pl

from flowjury.activity import ports
from flowjury.detection.behaviour import (
    MEDIUM,
    Account,
    Behaviour,
    Row,
    col,
    gather,
    growth,
)
from flowjury.detection.incident import Reason
from flowjury.detection.view import View


@dataclass(frozen=True)
class InboundFlood(Behaviour):
    flows: float = 3000  # within one hour; the Internet's background noise is about this in all
    rate: float = 10  # a second
    answered_rate: float = 30  # from one source, whose requests are served

    kind = "inbound-flood"
    techniques = ("T1498", "T1499")
    identity = ()
    rank = 8
    needs = (3000, 0, "flows")

    def find(self, view: View) -> pl.LazyFrame:
        # A forged source cannot finish a handshake, so even an open port hears no payload from it.
        empty = (col("answered") * 2 < col("flows")) | (ports.is_tcp & (col("sent") == 0))
        burst = (col("rate") >= self.answered_rate) & (col("hours") <= 3) & ~col("folded")
        floods = view.inbound.filter(
            col("peak") >= self.flows, (empty & (col("rate") >= self.rate)) | burst
        )
        found = gather(floods, [], rate=col("rate").max(), channels=col("weight").sum())
        return found.with_columns(points=MEDIUM + growth(col("flows"), 3 * self.flows, 2))

    def describe(self, found: Row) -> Account:
        source = found["peer_text"]
        if found["channels"] > 1:
            source = f"about {found['channels']:,} sources or ports, such as {source}"
        return (
            f"was flooded with {found['flows']:,} connections from {source} on {found['service']}",
            [
                Reason("connections a second", found["rate"], "", "under 1"),
            ],
        )
