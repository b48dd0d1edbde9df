"""A torrent of connections at one target."""

from dataclasses import dataclass

import polars as pl

from flowjury.detection.behaviour import (
    MEDIUM,
    Account,
    Behaviour,
    Row,
    col,
    gather,
    growth,
    share,
)
from flowjury.detection.incident import Reason
from flowjury.detection.view import View


@dataclass(frozen=True)
class Flood(Behaviour):
    flows: float = 400  # within one hour; three times as many where they are answered
    rate: float = 10  # a second; a program that retries waits for its timeout
    answered_rate: float = 20  # a busy client gets answers, so it takes more to stand out

    kind = "flood"
    techniques = ("T1498.001", "T1499")
    identity = ("peer",)
    rank = 7
    needs = (400, 0, "flows")

    def find(self, view: View) -> pl.LazyFrame:
        answered = col("answered") * 2 > col("flows")
        # A service under steady load is busy every hour, and is used by others or lies at home.
        routine = answered & (
            col("upkeep")
            | ((col("hours") > 3) | (col("span") >= 0.85 * col("watched")) & (col("span") >= 300))
            & (col("peer_home") | (col("users") > 1))
        )
        fast = col("rate") >= pl.when(answered).then(self.answered_rate).otherwise(self.rate)
        fast |= ~answered & (col("peak") >= 12 * self.flows) & ~col("upkeep")
        floods = view.originated.filter(
            col("peak") >= self.flows * (1 + 2 * answered), fast, ~routine, ~col("folded")
        )
        found = gather(floods, ["peer"], rate=col("rate").max(), answered=col("answered").sum())
        ignored = col("answered") * 2 <= col("flows")
        return found.with_columns(
            points=MEDIUM + ignored + growth(col("flows"), 2.5 * self.flows, 2)
        )

    def describe(self, found: Row) -> Account:
        target = f"{found['peer_text']} on {found['service']}"
        return f"flooded {target} with {found['flows']:,} connections", [
            Reason("connections a second", found["rate"], "", "under 1"),
            share("answered", found["answered"], found["flows"], "over 90%"),
        ]
