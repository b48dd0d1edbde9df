"""A flood inside one flow: the ports stay the same, so the log has a single row for it."""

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
    share,
)
from flowjury.detection.incident import Reason
from flowjury.detection.view import View

packet_rate = col("packets_out") / pl.max_horizontal(col("seconds"), 1)


@dataclass(frozen=True)
class PacketFlood(Behaviour):
    packets: float = 10_000
    rate: float = 500  # packets a second; a call or a log shipper sends fewer
    internal_rate: float = 3000  # cameras stream one way inside a network
    reply_share: float = 0.01  # streams that somebody wants are acknowledged more than this

    kind = "packet-flood"
    techniques = ("T1498.001",)
    identity = ("peer",)
    rank = 7
    needs = (1, 0, "packets_out")

    def floods(self, channels: pl.LazyFrame) -> pl.LazyFrame:
        unwanted = ports.is_icmp | (col("packets_in") <= self.reply_share * col("packets_out"))
        # TCP that carries data one way is an upload whose other direction the sensor misses.
        upload = ports.is_tcp & (col("sent") > 200 * col("packets_out")) & (col("failed") == 0)
        return channels.filter(
            col("packets_out") >= self.packets,
            col("packets_out") >= 50 * col("flows"),
            packet_rate >= pl.when("peer_home").then(self.internal_rate).otherwise(self.rate),
            unwanted,
            ~upload.fill_null(False),
            ports.is_tcp | ports.is_udp | ports.is_icmp,  # a tunnel's two ways may be logged apart
        )

    def find(self, view: View) -> pl.LazyFrame:
        found = gather(
            self.floods(view.frame.lazy().filter("unicast", ~col("reply") | ~col("inbound"))),
            ["peer", "inbound"],
            packets=col("packets_out").sum(),
            replies=col("packets_in").sum(),
            rate=packet_rate.max(),
        )
        points = MEDIUM + ~col("inbound") + growth(col("packets"), self.packets, 2)
        return found.with_columns(points=points)

    def describe(self, found: Row) -> Account:
        verb = "was flooded by" if found["inbound"] else "flooded"
        target = f"{found['peer_text']} on {found['service']}"
        return f"{verb} {target} with {found['packets']:,} packets", [
            Reason("packets a second", found["rate"], "", f"under {self.rate:g}"),
            share("packets in reply", found["replies"] or 0, found["packets"], "over 10%"),
        ]
