"""Asks DNS far more than a client needs: a tunnel, or a search through generated names."""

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
class DnsVolume(Behaviour):
    queries: float = 3000  # an hour, to one server; hard browsing makes about a thousand
    idle_queries: float = 600  # an hour, where they far outnumber the connections that follow
    long_queries: float = 500  # in all, where they are long enough to carry data
    query_bytes: float = 90  # on average; ordinary names make about 40
    clients: float = 3  # a host that answers this many machines is a resolver
    servers: float = 20  # and so is one that asks this many

    kind = "dns-volume"
    techniques = ("T1071.004", "T1568.002")
    identity = ()
    rank = 8
    needs = (1, 0, "packets_out")

    def find(self, view: View) -> pl.LazyFrame:
        queries = pl.max_horizontal("packets_out", "flows")
        hours = pl.max_horizontal(col("hours"), col("longest") / 3600)
        hourly = pl.max_horizontal(queries / hours, "peak")
        long = (queries >= self.long_queries) & (col("sent") >= self.query_bytes * queries)
        # In an outage every client repeats itself, so unanswered queries do not count.
        dns = view.originated.filter(
            ports.is_udp, col("port") == 53, col("answered") * 2 > col("flows")
        )
        idle = (col("peak") >= self.idle_queries) & (
            col("answered") > 2.5 * self.idle_queries + col("outside_flows")
        )
        heavy = dns.with_columns(asked=pl.len().over("host")).filter(
            long | ((hourly >= self.queries) | idle) & (col("asked") < self.servers)
        )
        found = gather(
            heavy,
            [],
            queries=queries.sum(),
            hourly=hourly.max(),
            long=long.any(),
            sent=col("sent").sum(),
        )
        forwards = (col("clients") >= self.clients) & ~col("long")
        return (
            view.with_clients(found, [53])
            .filter(~forwards)
            .with_columns(points=MEDIUM + col("long") + growth(col("hourly"), self.queries, 1.5))
        )

    def describe(self, found: Row) -> Account:
        reasons = [Reason("queries an hour", found["hourly"], "", "under 1,000")]
        if found["long"]:
            reasons.append(
                Reason("size of a query", found["sent"] / found["queries"], "bytes", "40")
            )
        queries = f"{found['queries']:,} {'long ' * found['long']}DNS queries"
        return f"sent {queries} to {found['peer_text']}", reasons
