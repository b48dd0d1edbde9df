"""The Internet's knocking on closed doors, folded into one line so that it hides nothing."""

from dataclasses import dataclass

import polars as pl

from flowjury.core.wording import counted
from flowjury.detection.behaviour import (
    LOW,
    Account,
    Behaviour,
    Row,
    col,
    gather,
)
from flowjury.detection.behaviours.sweeps import unanswered
from flowjury.detection.incident import Reason
from flowjury.detection.view import View


@dataclass(frozen=True)
class InboundProbes(Behaviour):
    flows: float = 20  # fewer are stragglers of the host's own conversations

    kind = "inbound-probes"
    techniques = ("T1595",)
    identity = ()
    rank = 0
    picture = "ports"
    needs = (20, 0, "flows")

    def find(self, view: View) -> pl.LazyFrame:
        probes = view.inbound.filter("unicast", ~col("reply"), unanswered)
        found = gather(probes, [], sources=col("peer").n_unique(), estimated=col("folded").any())
        return found.filter(col("flows") >= self.flows).with_columns(points=pl.lit(LOW))

    def describe(self, found: Row) -> Account:
        sources = "at least " * (found["estimated"] and found["sources"] > 1) + counted(
            found["sources"], "outside address"
        )
        return f"was probed {found['flows']:,} times by {sources}, and answered none of it", [
            Reason("unanswered probes", found["flows"], "", "thousands a day on a public address"),
        ]
