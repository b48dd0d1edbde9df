"""What only the whole network can tell: who else uses a peer, who serves, when the link was down.

Every count is of hosts at home or of their channels, so surveys of different hosts add up.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.activity import cell as c
from flowjury.activity.channels import Channels
from flowjury.core.threads import on_all_cores

col = pl.col

SLOT = 120 * c.SECOND  # outages are looked for in steps of this length
OUTAGE_CHANNELS = 4  # working channels that must fail together; fewer is one dead service
OUTAGE_SHARE = 0.7  # of the working channels that tried in the slot

originated = ~col("inbound") & col("unicast")
outbound = originated & ~col("peer_home")
# Enough even intervals that chance is an unlikely cause.
on_a_timer = (col("beats") >= 8) & (col("steadiness") >= 0.85)


@dataclass(frozen=True)
class Survey:
    peers: pl.DataFrame  # peer, users, timers (users on a timer), known_since, a_user
    nets: pl.DataFrame  # net, net_users
    ports: pl.DataFrame  # proto, port, port_users: outside, and answered
    servers: pl.DataFrame  # host, port, clients: at home, and answering
    slots: pl.DataFrame  # slot, up, down: working channels that got an answer, and that did not
    hosts: int  # that got an answer from outside

    @classmethod
    def of(cls, channels: Channels) -> "Survey":
        frame = channels.frame.lazy()
        hosts, answered = col("host").n_unique(), col("answered") > 0
        reached = frame.filter("host_home", outbound, answered)
        served = frame.filter(answered, col("inbound") | col("peer_home")).select(
            "port",
            host=pl.when("inbound").then("host").otherwise("peer"),
            client=pl.when("inbound").then("peer").otherwise("host"),
            by="host",
        )
        queries = [
            frame.filter("host_home", originated)
            .group_by("peer")
            .agg(
                users=hosts,
                timers=(outbound & answered & on_a_timer & ~col("upkeep")).sum(),
                known_since=col("first").min(),
                a_user=col("host").min(),
            ),
            reached.group_by("net").agg(net_users=hosts),
            reached.group_by("proto", "port").agg(port_users=hosts),
            served.group_by("host", "port").agg(clients=pl.len()),
            reached.select(hosts),
        ]
        jobs: list[Callable[[], Any]] = [partial(_slots, channels)]
        jobs += [partial(query.collect, engine="in-memory") for query in queries]
        slots, peers, nets, ports, servers, count = on_all_cores(lambda job: job(), jobs)
        return cls(peers, nets, ports, servers, slots, count.item())

    @classmethod
    def merged(cls, parts: Sequence["Survey"]) -> "Survey":
        def added(name: str, *keys: str) -> pl.DataFrame:
            frame = pl.concat([getattr(part, name) for part in parts])
            totals = [
                col(column).min() if column in ("known_since", "a_user") else col(column).sum()
                for column in frame.columns[len(keys) :]
            ]
            return frame.group_by(keys).agg(totals)

        return cls(
            added("peers", "peer"),
            added("nets", "net"),
            added("ports", "proto", "port"),
            added("servers", "host", "port"),
            added("slots", "slot"),
            sum(part.hosts for part in parts),
        )

    def outages(self) -> NDArray[np.int64]:
        """The slots in which what usually works failed together, with their neighbours."""
        share = col("down") / (col("up") + col("down"))
        down = self.slots.filter(col("down") >= OUTAGE_CHANNELS, share >= OUTAGE_SHARE)["slot"]
        return np.unique(down.to_numpy()[:, None] + np.arange(-2, 3))


def _slots(channels: Channels) -> pl.DataFrame:
    """Count, by slot, the cells of working channels that start or end in it."""
    working = outbound & (col("answered") * 2 >= col("flows"))
    rows = np.flatnonzero(channels.frame.select(working).to_series().to_numpy()[channels.numbers])
    failed, first, last = _timing(channels.cells, rows)
    again = last != first
    events = {"slot": np.append(first, last[again]), "failed": np.append(failed, failed[again])}
    counts = pl.DataFrame(events).group_by("slot")
    return counts.agg(up=(~col("failed")).sum(), down=col("failed").sum())


def excused_failures(channels: Channels, outages: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each channel, its failures that an outage explains."""
    if not len(outages):
        return np.zeros(len(channels.frame), np.int64)
    failing = outbound & (col("silent") + col("refused") > 0)
    rows = np.flatnonzero(channels.frame.select(failing).to_series().to_numpy()[channels.numbers])
    failed, first, last = _timing(channels.cells, rows)
    rows = rows[failed & np.isin(first, outages) & np.isin(last, outages)]
    flows = channels.cells["flows"][rows]
    return np.bincount(channels.numbers[rows], flows, len(channels.frame)).astype(np.int64)


def _timing(cells: c.Cells, rows: NDArray[np.intp]) -> tuple[NDArray[np.int64], ...]:
    """Whether each of these cells failed, and the slots of its first and last flow."""
    ending, top = cells["flags"][rows] & c.OUTCOME, cells["hour"][rows].astype(np.int64) * c.HOUR
    failed = (ending == c.SILENT) | (ending == c.REFUSED)
    return failed, (top + cells["first"][rows]) // SLOT, (top + cells["last"][rows]) // SLOT
