"""The channels as behaviours see them: with the network's context and what is ordinary marked."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from flowjury.activity import ports
from flowjury.activity.channels import Channels
from flowjury.detection.survey import Survey, excused_failures, originated, outbound

col = pl.col

CROWD = 25  # hosts, at which it fully counts that none of the others uses a peer
POPULAR = 3  # hosts, from which a peer or port starts to look like a shared service
LONE_TIMERS = 0.02  # per host: above this, a timer that no other host shares is ordinary here


@dataclass(frozen=True)
class View:
    """`frame` is `Channels.frame` with these columns added:

    failed   attempts that were ignored or refused, outside outages
    span     seconds from the first start to the last
    reply    a server's packets, logged as if they opened a flow
    watched  seconds for which the host is in the log
    users, net_users, port_users   hosts that use the peer, its /24 and its outside port
    rare     0 to 1: no other host uses the peer, few use its /24, and there are others who could
    popular  0 to 1 as several hosts use the peer, and up to 1.5 for a crowd
    outside_flows   all that the host opened to the outside, upkeep aside
    unknown_for   seconds that the host was on the network before anybody used the peer
    """

    frame: pl.DataFrame
    survey: Survey

    @classmethod
    def of(cls, channels: Channels, survey: Survey) -> "View":
        excused = pl.Series(excused_failures(channels, survey.outages()))
        opened = ports.is_tcp & (col("silent") + col("refused") > 0)
        from_service = (col("source_port") < 1024) | col("source_port").is_in(ports.UPKEEP)
        # Replies go to clients' ports. One fixed port, or a whole TCP conversation, is a service.
        to_clients = (col("port") >= 32768) | (col("port") >= 1024) & ~(
            ports.is_tcp & (col("answered") > 0) | col("fixed")
        )
        reply = from_service & to_clients & ~opened & ~ports.is_icmp
        # By its third channel, so that one row with a wild time does not make every peer new.
        hosts = (
            channels.frame.lazy()
            .group_by("host")
            .agg(
                arrived=col("first").bottom_k(3).max(),
                left=col("last").max(),
                outside_flows=(col("flows") * (outbound & ~col("upkeep"))).sum(),
            )
        )
        arrived = col("arrived")
        neighbours = (col("net_users") - 1.0) / max(survey.hosts, 1)
        crowd = min(math.log(max(survey.hosts, 1), CROWD), 1)
        frame = (
            channels.frame.lazy()
            .with_columns(
                failed=col("silent") + col("refused") - excused, fixed=_fixed_ports(channels.frame)
            )
            .join(hosts, "host", "left", maintain_order="left")
            .join(survey.peers.lazy(), "peer", "left", maintain_order="left")
            .join(survey.nets.lazy(), "net", "left", maintain_order="left")
            .join(survey.ports.lazy(), ["proto", "port"], "left", maintain_order="left")
            .with_columns(col("users", "net_users", "port_users", "timers").fill_null(0))
            .with_columns(
                span=(col("last") - col("first")) / 1e6,
                reply=reply.fill_null(False),
                watched=(col("left") - arrived) / 1e6,
                rare=(col("users") == 1) * (1.05 - 6 * neighbours).clip(0.3, 1) * crowd,
                popular=((col("users") - 1.0) / POPULAR).clip(0, 1)
                + (col("users") / CROWD).log10().clip(0, 0.5),
                unknown_for=(col("known_since") - arrived).fill_null(0) / 1e6,
            )
            .drop("known_since", "a_user", "arrived", "left", "fixed")
            .with_columns(col("span", "watched", "unknown_for").cast(pl.Float32))
            .collect(engine="in-memory")
        )
        return cls(frame, survey)

    @property
    def originated(self) -> pl.LazyFrame:
        """Conversations that the host opened with one other machine."""
        return self.frame.lazy().filter(originated, ~col("reply"))

    @property
    def outbound(self) -> pl.LazyFrame:
        return self.originated.filter(~col("peer_home"))

    @property
    def internal(self) -> pl.LazyFrame:
        return self.originated.filter("peer_home")

    @property
    def inbound(self) -> pl.LazyFrame:
        return self.frame.lazy().filter("inbound")

    @cached_property
    def timer_rarity(self) -> float:
        """1 where a timer of one host's own is remarkable, falling where many hosts have one."""
        timers = self.survey.peers.filter(col("users") == 1, col("timers") > 0)
        # One bot's hundreds of timers say nothing of the other hosts.
        lone = int(timers.group_by("a_user").len()["len"].clip(0, 3).sum())
        return min(max(LONE_TIMERS * self.survey.hosts, 10) / max(lone, 1), 1)

    def with_clients(self, findings: pl.LazyFrame, on: Iterable[int] | None) -> pl.LazyFrame:
        """Add `clients`: how many machines the host serves on these ports, or on its busiest."""
        servers = self.survey.servers.lazy()
        if on is not None:
            servers = servers.filter(col("port").is_in(list(on)))
        clients = servers.group_by("host").agg(col("clients").max())
        return findings.join(clients, "host", "left").with_columns(col("clients").fill_null(0))


def _fixed_ports(channels: pl.DataFrame) -> pl.Series:
    """Which channels are on a port below the clients' range that their host has ten peers on."""
    middling = channels.select("id", "host", "port").filter(col("port").is_between(1024, 32767))
    fixed = np.zeros(len(channels), np.bool_)
    fixed[middling.filter(pl.len().over("host", "port") >= 10)["id"].to_numpy()] = True
    return pl.Series(fixed)
