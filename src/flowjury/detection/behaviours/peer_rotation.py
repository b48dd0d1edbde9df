"""Works through a list of peers, most of them dead: fallback servers or a peer-to-peer botnet."""

from dataclasses import dataclass

import polars as pl

from flowjury.activity import ports
from flowjury.core.wording import duration
from flowjury.detection.behaviour import (
    LOW,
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
class PeerRotation(Behaviour):
    peers: float = 6  # failing, in as many networks; one service's addresses lie together
    attempts: float = 2  # at each: a call tries its candidates once
    seconds: float = 600  # between the first and last attempt at each
    single_peers: float = 200  # tried only once; a day of calls leaves some dozens
    web_peers: float = 12  # blocked adverts and trackers fail too
    web_attempts: float = 30  # at each, for fewer of them to count: nothing asks a tracker so often

    kind = "peer-rotation"
    techniques = ("T1008", "T1568")
    identity = ()
    rank = 4
    of_failures = True
    picture = "peers"
    habit = True
    needs = (12, 600, "flows")

    def find(self, view: View) -> pl.LazyFrame:
        recurring = (col("failed") >= self.attempts) & (col("span") >= self.seconds)
        # A peer-to-peer bot tries each of its hundreds of peers once, on that peer's own port.
        own_port = (col("odd_port") == 1) & (pl.len().over("host", "port") <= 3)
        sprayed = own_port & (own_port.sum().over("host") >= self.single_peers)
        failing = view.outbound.filter(
            ports.is_tcp | ports.is_udp,
            ~col("upkeep"),
            ~ports.among(ports.MAIL_TRANSFER),
            (col("peer_hi") == 0) | (col("odd_port") > 0),  # or a broken IPv6 route would count
            col("failed") * 2 > col("flows"),
            # Where other hosts get answers from that network, it is a service having a bad day.
            (col("net_users") <= 1) | (col("odd_port") == 1),
        ).filter(recurring | sprayed)
        found = gather(
            failing,
            [],
            peers=col("peer").n_unique(),
            nets=col("net").n_unique(),
            odd_nets=col("net")
            .filter((col("odd_port") > 0) | (col("failed") >= self.web_attempts))
            .n_unique(),
            failed=col("failed").sum(),
        )
        # Blocked trackers fail too, so failures on the web alone stay low unless they are dogged.
        dogged = col("odd_nets") >= self.peers
        points = pl.when(dogged).then(MEDIUM + 0.5 + growth(col("nets"), self.peers, 1.5))
        return found.filter(dogged | (col("nets") >= self.web_peers)).with_columns(
            points=points.otherwise(LOW + growth(col("nets"), self.web_peers / 3, 1.5))
        )

    def describe(self, found: Row) -> Account:
        peers = f"{found['peers']:,} peers that mostly do not answer"
        return f"kept trying {peers}, for {duration(found['span'])}", [
            Reason("networks with a failing peer", found["nets"], "", f"under {self.peers:g}"),
            share("attempts that failed", found["failed"], found["flows"], "under 10%"),
        ]
