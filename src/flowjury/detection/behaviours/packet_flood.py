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


@dataclass(frozen=True)
class PacketFlood(Behaviour):
    packets: float = 10_000
    rate: float = 500  # packets a second; a call or a log shipper sends fewer
    internal_rate: float = 3000  # cameras stream one way inside a network
    reply_share: float = 0.01  # streams that somebody wants are acknowledged more than this

    kind = "packet-flood"
    techniques = ("T1498.001",)
    identity = ("target", "inbound")
    rank = 7
    needs = (1, 0, "packets_out")

    def find(self, view: View) -> pl.LazyFrame:
        unwanted = ports.is_icmp | (col("packets_in") <= self.reply_share * col("packets_out"))
        # Data one way over TCP or from the web is a transfer that the sensor sees half of.
        transfer = ports.is_tcp & (col("sent") > 200 * col("packets_out")) & (col("failed") == 0)
        transfer |= col("reply") & (ports.is_tcp | (col("source_port") == 443))
        streams = view.frame.lazy().filter(
            "unicast",
            col("packets_out") >= 50 * col("flows"),
            unwanted,
            ~transfer.fill_null(False),
            ports.is_tcp | ports.is_udp | ports.is_icmp,  # a tunnel's two ways may be logged apart
            ~(ports.is_udp & ports.among(ports.ONE_WAY) & (col("peer_home") | col("inbound"))),
        )
        # Over all ports of a target, and over all the sources of a reflected flood.
        elapsed = (col("last").max() - col("first").min()) / 1e6 + col("longest").max()
        found = gather(
            streams.with_columns(target=pl.when(~col("inbound")).then("peer")),
            ["target", "inbound"],
            packets=col("packets_out").sum(),
            replies=col("packets_in").sum(),
            peers=col("peer").n_unique() + (col("weight") - 1).sum(),
            estimated=col("folded").any(),
            internal=col("peer_home").any(),
            rate=col("packets_out").sum()
            / pl.min_horizontal(elapsed, col("seconds").sum()).clip(1),
            timed=col("seconds").is_not_null().any(),
        )
        least = pl.when("internal").then(self.internal_rate).otherwise(self.rate)
        return found.filter(
            "timed", col("packets") >= self.packets, col("rate") >= least
        ).with_columns(points=MEDIUM + ~col("inbound") + growth(col("packets"), self.packets, 2))

    def describe(self, found: Row) -> Account:
        verb = "was flooded by" if found["inbound"] else "flooded"
        peers = (
            found["peer_text"]
            if found["peers"] == 1
            else "about " * found["estimated"] + f"{found['peers']:,} addresses"
        )
        return f"{verb} {peers} on {found['service']} with {found['packets']:,} packets", [
            Reason("packets a second", found["rate"], "", f"under {self.rate:g}"),
            share("packets in reply", found["replies"] or 0, found["packets"], "over 10%"),
        ]
