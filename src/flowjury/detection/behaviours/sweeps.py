"""What the scans across addresses share: one service, many targets, few answers."""

from dataclasses import dataclass

import polars as pl

from flowjury.activity import ports
from flowjury.core.wording import counted, duration
from flowjury.detection.behaviour import (
    LOW,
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
from flowjury.detection.incident import Reason

SLOW_SECONDS = 20  # between targets, from which a scan is called slow

busy_port = col("upkeep") | ports.among(ports.WEB) & ~col("peer_home")
# An outage fails the many servers of busy ports, but does not make a host try new ports.
_failures = pl.when(busy_port).then("failed").otherwise(col("silent") + col("refused"))
# A stray packet counts when it is bare, as a FIN or ACK scan's is.
_bare = (col("stray") > 0) & (pl.sum_horizontal("sent", "received") == 0)
unanswered = (col("answered") == 0) & ((_failures > 0) | _bare)
_SHARING = ports.is_tcp & (col("port") == 7680)  # Windows asks all its neighbours for updates
_dead = (col("weight") * unanswered).sum()


@dataclass(frozen=True)
class Sweep(Behaviour):
    targets: float = 20  # unanswered addresses on one port; a client has a handful of servers
    # The web and name lookups fan out widely, and a blocklist or a lame server fails some of it.
    busy_port_targets: float = 100
    unanswered_share: float = 0.5  # of the addresses tried on that port

    identity = ("peer_home",)
    rank = 5
    of_failures = True
    picture = "peers"
    habit = True
    needs = (20, 0, "flows")

    def sweeps(self, channels: pl.LazyFrame, pace: pl.Expr) -> pl.LazyFrame:
        """One finding per host and side, of the ports whose seconds per target meet `pace`."""
        service = ("host", "peer_home", "proto", "port")
        # Nobody sweeps the web's IPv6 addresses; failing at them all is a broken IPv6 route.
        hit = channels.filter(unanswered, ~(busy_port & (col("peer_hi") != 0)), ~_SHARING)
        dead = hit.group_by(service).agg(
            dead=col("weight").sum(),
            listed=pl.len(),
            tries=col("flows").sum(),
            busy=busy_port.first(),
            pace=(col("first").max() - col("first").min()) / 1e6 / col("weight").sum(),
        )
        # Web traffic that works may dwarf a scan of the same port, but not by this much.
        enough = (col("dead") >= self.unanswered_share * col("tried")) | (
            col("dead") >= 5 * self.busy_port_targets
        ) & (col("dead") >= 0.2 * col("tried")) & ~ports.among(ports.DNS)
        least = pl.when("busy").then(self.busy_port_targets).otherwise(self.targets)
        # A folded row may stand for other ports, not other addresses, so some must be listed.
        wide = (col("dead") >= least) & (col("listed") >= min(self.targets, 20))
        # At home, a few ports on a few machines each add up.
        part = col("peer_home") & ~col("busy") & (col("listed") >= 5)
        block = (
            part
            & (part.sum().over("host") >= 3)
            & ((col("dead") * part).sum().over("host") >= 2.5 * self.targets)
        )
        dead = dead.filter(wide | block).filter(pace)
        swept = (
            narrowed(channels, dead, service)
            .with_columns(tried=col("weight").sum().over(service))
            .filter(enough, unanswered | ~busy_port)
        )
        found = gather(
            swept,
            ["peer_home"],
            targets=pl.max_horizontal(col("tried").max(), col("peer").n_unique()),
            answered=col("answered").sum(),
            browsing=(
                col("busy") & (col("pace") >= SLOW_SECONDS) & (col("tries") > 1.5 * col("dead"))
            ).all(),
            dead=_dead,
            tried=pl.max_horizontal(col("weight").sum(), col("tried").max()),
            ports=col("port").n_unique(),
            estimated=col("folded").any(),
            repeats=(col("tries") / col("dead")).min(),
        )
        # A monitor asks the same dead addresses all day; a scan asks once or twice and moves on.
        # A browser that is cut off from the web comes back to its sites, too.
        polling = (col("repeats") >= 20) & (col("answered") > 0) | col("browsing")
        return found.with_columns(
            points=pl.when(polling).then(LOW).otherwise(MEDIUM + growth(col("dead"), 30, 2.5))
        )

    def account(self, found: Row, verb: str, service: str) -> Account:
        where = "internal" if found["peer_home"] else "outside"
        targets = "about " * found["estimated"] + counted(found["targets"], f"{where} address")
        return f"{verb} {targets}{service} in {duration(found['span'])}", [
            Reason(
                "addresses and ports that were silent or closed"
                if found["ports"] > 1
                else "targets that were silent or closed",
                found["dead"],
                "",
                f"under {self.targets:g}",
            ),
            share("share of those tried", found["dead"], found["tried"], "under 10%"),
        ]


def on_ports(found: Row) -> str:
    return f" on {found['service']}" if found["ports"] == 1 else f" on {found['ports']:,} ports"
