"""Keeps calling a peer that does not answer, as a bot does when its server is gone."""

from dataclasses import dataclass

import polars as pl

from flowjury.activity import ports
from flowjury.core.wording import duration
from flowjury.detection.behaviour import (
    Account,
    Behaviour,
    Row,
    circumstances,
    col,
    each,
    growth,
    odd_port,
    preoccupied,
    share,
)
from flowjury.detection.view import View


@dataclass(frozen=True)
class PersistentRetry(Behaviour):
    failures: float = 8  # a person or a browser gives up sooner
    failed_share: float = 0.4  # a server that is merely flaky answers more often
    seconds: float = 60  # one impatient burst is not persistence

    kind = "persistent-retry"
    techniques = ("T1071", "T1008")
    rank = 3
    of_failures = True
    picture = "intervals"
    habit = True
    needs = (8, 60, "flows")

    def find(self, view: View) -> pl.LazyFrame:
        # One-way UDP is how logs and metrics travel, so silence means little on a known port.
        expects_answer = ports.is_tcp | ports.is_udp & (col("odd_port") == 1) & ~col("peer_home")
        retries = view.originated.filter(
            col("failed") >= self.failures,
            col("failed") >= self.failed_share * col("flows"),
            col("span") >= self.seconds,
            expects_answer,
            ~col("upkeep"),
        )
        outside = ~col("peer_home")
        new = (col("unknown_for") > pl.max_horizontal(3 * col("period"), 300)) & (
            col("failed") >= 5 * self.failures
        )
        return each(retries).with_columns(
            points=1.75
            + 1.5 * odd_port * outside
            + 0.75 * growth(col("failed"), 50, 1)
            + outside * (0.3 * preoccupied + col("rare") * (0.15 + 1.2 * new))
            - col("popular") * (1 - 0.8 * col("odd_port") * outside)
            - 0.5 * (col("peer_home") | ports.is_udp)
        )

    def describe(self, found: Row) -> Account:
        target = f"{found['peer_text']} on {found['service']}"
        ending = "was never answered"
        if found["answered"]:
            ending = f"failed {found['failed'] / found['flows']:.0%} of the time"
        elif found["refused"] > found["silent"]:
            ending = "was refused"
        tries = f"{found['flows']:,} times in {duration(found['span'])}"
        return f"tried {target} {tries}, and {ending}", [
            share("attempts that failed", found["failed"], found["flows"], "under 10%"),
            *circumstances(found),
        ]
