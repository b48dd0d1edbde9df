"""A flood from outside, from one source or from a crowd of forged ones."""

from dataclasses import dataclass

import polars as pl

from flowjury.activity import ports
from flowjury.activity.cell import HOUR, SECOND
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

_WAVE = 600 * SECOND  # sources that start within the same step of this length count together
_KEPT = ["host", "id", "flows", "first", "last", "weight", pl.col("rate").cast(pl.Float64)]


@dataclass(frozen=True)
class InboundFlood(Behaviour):
    flows: float = 3000  # the Internet's background noise is about this in an hour
    rate: float = 10  # a second, to one port, and ten times what the port has on average
    surge: float = 3  # times the host's usual hour of unanswered probes

    kind = "inbound-flood"
    techniques = ("T1498", "T1499")
    identity = ()
    rank = 8
    needs = (3000, 0, "flows")

    def find(self, view: View) -> pl.LazyFrame:
        inbound = view.inbound.with_columns(hour=col("first") // HOUR, wave=col("first") // _WAVE)
        waves = inbound.filter(~col("folded")).group_by("host", "wave").agg(col("peak").sum())
        crowded = inbound.join(waves.filter(col("peak") >= self.flows / 2), "host", "semi")
        swamped = inbound.join(inbound.filter("folded", col("flows") >= self.flows), "host", "semi")
        floods = pl.concat([self._listed(crowded), self._folded(swamped)])
        floods = floods.sort("rate").unique("id", keep="last")
        found = gather(floods, [], rate=col("rate").max(), sources=col("weight").sum())
        return found.with_columns(points=MEDIUM + growth(col("flows"), 3 * self.flows, 2))

    def _listed(self, inbound: pl.LazyFrame) -> pl.LazyFrame:
        """Sources few enough to be listed, that set in together."""
        service = ("host", "proto", "port")
        wave = (*service, "wave")
        watched = (col("last").max() - col("first").min()).over("host") / 1e6
        total = col("peak").sum().over(wave)
        rate = total / ((col("peak") ** 2.0 / col("rate")).sum().over(wave) / total)
        spread = (col("first").max() - col("first").min()).over(wave) / 1e6
        # Once a log is too short to show a usual load, only a rate that few servers see will do.
        usual = col("flows").sum().over(service) / pl.max_horizontal(watched, 1)
        least = pl.min_horizontal(pl.max_horizontal(self.rate, 10 * usual), 20 * self.rate)
        return (
            inbound.filter(~col("folded"))
            .with_columns(least=least)
            .filter(total >= self.flows / 2)
            .with_columns(rate=pl.min_horizontal(rate, total / pl.max_horizontal(spread / 2, 1)))
            .filter(col("rate") >= col("least"), col("peak").sum().over(service) >= self.flows)
            .select(_KEPT)
        )

    def _folded(self, inbound: pl.LazyFrame) -> pl.LazyFrame:
        """More sources than are listed, none of which says anything: a forged one cannot."""
        crowd = ("host", "proto", "hour")
        empty = inbound.filter((col("answered") == 0) | (col("sent") == 0) | ports.is_udp)
        hourly = col("flows").filter("folded")
        usual = pl.when(hourly.len() >= 4).then(hourly.median()).otherwise(0).over("host", "proto")
        # A scan is spread over ports, and asks each once.
        one_port = pl.len().over(*crowd, "port") * 2 > pl.len().over(crowd)
        repeated = (col("flows") >= 5 * col("weight")) | (col("flows") > 2 * 65536)
        # The sources that are listed are a fair sample, and show how long it took.
        middle = col("first").quantile(0.75) - col("first").quantile(0.25)
        seconds = (2 * middle / 1e6 + col("span").median()).over(*crowd, "port").clip(1, 3600)
        # A public time or name server answers a steady crowd all day.
        served = ports.is_udp & (col("answered") > 0) & (col("rate") < self.rate)
        flood = ~served & (
            col("folded")
            & (col("flows") >= self.flows)
            & (one_port | repeated)
            & (
                (col("flows") >= self.surge * usual)
                | (col("rate") >= self.rate) & (col("answered") == 0)
            )
        )
        return (
            empty.with_columns(flood=flood, rate=col("flows").max().over(*crowd, "port") / seconds)
            .filter(col("flood").any().over(*crowd, "port"))
            .select(_KEPT)
        )

    def describe(self, found: Row) -> Account:
        flood = f"{found['flows']:,} connections from {found['peer_text']}"
        if found["sources"] > 1:
            sources = f"about {found['sources']:,} sources, such as {found['peer_text']},"
            flood = f"at least {found['flows']:,} connections from {sources}"
        return f"was flooded with {flood} on {found['service']}", [
            Reason("connections a second", found["rate"], "", f"under {self.rate:g}"),
        ]
