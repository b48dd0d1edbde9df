"""What a host has never done before, going by the user's baseline."""

from dataclasses import dataclass

import polars as pl

from flowjury.activity import ports
from flowjury.core.wording import number, size
from flowjury.detection.baseline import SERVICE, Baseline, hourly_sent
from flowjury.detection.behaviour import (
    LOW,
    Account,
    Behaviour,
    Row,
    col,
    each,
    growth,
    odd_port,
)
from flowjury.detection.incident import Reason
from flowjury.detection.view import View

# The channels that say something about a host: its own, and visits that it answered at length.
characteristic = (
    col("unicast")
    & ~col("folded")
    & (~col("inbound") | (col("answered") > 0) & (col("received") > 0))
).fill_null(False)


@dataclass(frozen=True)
class Departure(Behaviour):
    baseline: Baseline
    volume_factor: float = 20  # times the most that the host sent to anyone in an hour
    volume_bytes: float = 10e6  # in all; twenty times a trickle is still a trickle

    kind = "departure"
    techniques = ()
    identity = ("peer", "port", "proto", "inbound")

    def find(self, view: View) -> pl.LazyFrame:
        channels = self._compared(view.frame.lazy().filter(characteristic, ~col("reply")))
        surge = (hourly_sent > self.volume_factor * col("most_sent")) & (
            col("sent") >= pl.max_horizontal(self.volume_bytes, 3 * col("received"))
        )
        # Time and name servers come from pools; a server's visitors are new all the time.
        new = col("new_peer") & ~col("upkeep") & (~col("inbound") | col("new_port"))
        # A desktop meets new peers all day, so there it takes a new port as well.
        striking = col("new_port") | (col("settled") >= 0.3)
        candidates = (
            channels.with_columns(surge=surge.fill_null(False) & ~col("inbound"))
            .filter(col("surge") | new & striking)
            .collect()
        )
        distances = self.baseline.distances(candidates)
        novel = col("distance") > self.baseline.usual_distance
        lasting = (ports.is_tcp & (col("longest") >= 300)).fill_null(False)
        kept_up = pl.max_horizontal(growth(col("flows"), 1, 1.4), 0.75 * lasting)
        strange = (
            0.5
            + 1.25 * col("settled")
            + col("new_port") * (1.0 + 0.5 * odd_port * ~col("peer_home"))
            + novel * (0.25 + 0.5 * col("settled"))
            + kept_up
            - 1.5 * (col("others_use") & (col("odd_port") < 1))
            - 1.0 * col("inbound")
        )
        heavy = LOW + 1.5 * col("settled") + growth(col("sent"), self.volume_bytes, 1.25)
        return each(candidates.lazy().with_columns(distance=distances)).with_columns(
            points=pl.max_horizontal(strange * new, heavy * col("surge")), hourly=hourly_sent
        )

    def _compared(self, channels: pl.LazyFrame) -> pl.LazyFrame:
        """The channels of known hosts, with what the baseline has on each."""
        habits = self.baseline.habits.lazy()
        hosts = habits.group_by("host").agg(
            col("settled").first(),
            most_sent=col("hourly_sent").filter(~col("inbound")).max(),
            known_peers=col("peer").n_unique(),
        )
        channels = channels.join(hosts, "host")
        for name, key in {
            "known_port": SERVICE,
            "known_peer": (*SERVICE, "peer"),
            "known_net": (*SERVICE, "net"),
            "others_use": ("peer", "port", "proto"),
        }.items():
            known = habits.select(key).unique().with_columns(pl.lit(True).alias(name))
            channels = channels.join(known, key, "left", nulls_equal=True)
            channels = channels.with_columns(col(name).is_not_null())
        # A service outside moves among the addresses of its network; a neighbour at home does not.
        familiar = pl.when("peer_home").then("known_peer").otherwise("known_net")
        return channels.with_columns(new_port=~col("known_port"), new_peer=~familiar)

    def describe(self, found: Row) -> Account:
        target = f"{found['peer_text']} on {found['service']}"
        if found["surge"]:
            usual = f"at most {size(found['most_sent'])}"
            reason = Reason("sent in an hour", found["hourly"], "bytes", usual)
            return f"sent {size(found['sent'])} to {target}, far more than it ever has", [reason]
        verb = "served" if found["inbound"] else "contacted"
        what = "a peer and a port" if found["new_port"] else "a peer"
        usual = f"under {number(self.baseline.usual_distance)}"
        return f"{verb} {target}, {what} that it never used before", [
            Reason("distance from its nearest habit", found["distance"], "", usual),
            Reason("peers in its baseline", found["known_peers"], "", ""),
        ]
