"""Many ports tried on one address, to learn what it runs."""

from dataclasses import dataclass

import polars as pl

from flowjury.activity import ports
from flowjury.core.wording import duration
from flowjury.detection.behaviour import (
    MEDIUM,
    Account,
    Behaviour,
    Row,
    col,
    gather,
    growth,
    narrowed,
    share,
)
from flowjury.detection.behaviours.sweeps import unanswered
from flowjury.detection.incident import Reason
from flowjury.detection.view import View


@dataclass(frozen=True)
class VerticalScan(Behaviour):
    closed_ports: float = 15  # a client that falls back through ports tries a handful
    udp_closed_ports: float = 50  # calls and games try many to get through a NAT
    unanswered_share: float = 0.6  # passive FTP uses many ports too, but they answer

    kind = "vertical-scan"
    techniques = ("T1046",)
    identity = ("peer_home",)
    rank = 6
    of_failures = True
    picture = "ports"
    needs = (15, 0, "flows")

    def find(self, view: View) -> pl.LazyFrame:
        target = ("host", "peer", "proto")
        channels = view.originated.filter(
            ports.is_tcp | ports.is_udp, ports.is_tcp | ~col("upkeep")
        )
        # Going by listed channels: a folded row may stand for other addresses, not other ports.
        least = pl.when(ports.is_udp).then(self.udp_closed_ports).otherwise(self.closed_ports)
        closed = (
            channels.filter(unanswered)
            .group_by(target)
            .agg(closed=col("weight").sum(), listed=pl.len())
        )
        scanned = (
            narrowed(channels, closed.filter(col("listed") >= least), target)
            .with_columns(tried=col("weight").sum().over(target))
            .filter(col("closed") >= self.unanswered_share * col("tried"))
        )
        found = gather(
            scanned,
            ["peer_home"],
            targets=col("peer").n_unique(),
            ports=col("tried").max().clip(0, 65536),
            closed=(col("weight") * unanswered).sum(),
            tried=col("weight").sum(),
            estimated=col("folded").any(),
        )
        return found.with_columns(points=MEDIUM + growth(col("closed"), 20, 2.5))

    def describe(self, found: Row) -> Account:
        target = found["peer_text"] if found["targets"] == 1 else f"{found['targets']:,} addresses"
        about = "up to " if found["targets"] > 1 else "about " * found["estimated"]
        return (
            f"scanned {about}{found['ports']:,} ports of {target} in {duration(found['span'])}",
            [
                Reason("closed ports tried", found["closed"], "", f"under {self.closed_ports:g}"),
                share("share of those tried", found["closed"], found["tried"], "under 10%"),
            ],
        )
