"""Ordinary traffic: every habit, the name lookups that they cause, and a link outage."""

from collections.abc import Callable, Iterable

import numpy as np
import polars as pl

from flowjury.simulation import machines, people, servers
from flowjury.simulation.addressing import at_home, outside
from flowjury.simulation.exchanges import DRAFT, Calls
from flowjury.simulation.site import Scene

HABITS: dict[str, Callable[[Scene], Iterable[pl.DataFrame]]] = {
    "browsing": people.browsing,
    "open-tabs": people.open_tabs,
    "streaming": people.streaming,
    "video-calls": people.video_calls,
    "cloud-storage": people.cloud_storage,
    "mail-clients": people.mail_clients,
    "office-work": people.office_work,
    "administration": people.administration,
    "time-keeping": machines.time_keeping,
    "leases": machines.leases,
    "discovery": machines.discovery,
    "update-checks": machines.update_checks,
    "agents": machines.agents,
    "push-channels": machines.push_channels,
    "vendor-clouds": machines.vendor_clouds,
    "dead-addresses": machines.dead_addresses,
    "recursion": servers.recursion,
    "mail-exchange": servers.mail_exchange,
    "web-visitors": servers.web_visitors,
    "internet-noise": servers.internet_noise,
    "monitoring": servers.monitoring,
    "backups": servers.backups,
}

_CACHE_MISSES = 0.45  # the share of outbound connections that follow a lookup


def lookups(scene: Scene, flows: pl.DataFrame) -> pl.DataFrame:
    """The DNS queries ahead of `flows`. A third of the devices ignore the site's resolver."""
    site = scene.site
    named = flows.select("src", "when", "dst", "dst_port").filter(
        outside(pl.col("dst")), pl.col("dst_port").is_in([25, 80, 443, 5223, 5228, 8883])
    )
    named = named.filter(scene.rng.random(named.height) < _CACHE_MISSES)
    who, when, peer = (named[column].to_numpy() for column in ("src", "when", "dst"))
    stubborn = np.isin(who, site.having("iot")[1::3])
    resolvers = np.where(stubborn, site.internet.service("public DNS")[0], site.resolver)
    calls = Calls(scene, who, when - scene.around(0.03, 0.6, who), resolvers, 53)
    question = 30 + peer % 29
    return calls.udp(question, question + 16 + peer % 7 * 31, calls.sized(0.004, 1.3))


def cut_link(scene: Scene, flows: pl.DataFrame, seconds: float) -> pl.DataFrame:
    """For `seconds`, nothing comes in, and what goes out is unanswered and tried again."""
    start = scene.rng.uniform(0, max(scene.seconds - seconds, 0))
    during = pl.col("when").is_between(start, start + seconds)
    crossing = outside(pl.col("src")) | outside(pl.col("dst"))
    lost = flows.filter(during, crossing, at_home(pl.col("src")))
    parts = [flows.filter(~(during & crossing))]
    for delay in (0, 8, 25):
        tried = lost.filter(pl.col("when") + delay <= start + seconds)
        calls = Calls(scene, *(tried[c].to_numpy() for c in ("src", "when", "dst", "dst_port")))
        tcp = (tried["proto"] == "tcp").to_numpy()
        first_datagram = (tried["src_bytes"] // tried["src_packets"]).to_numpy()[~tcp]
        for failed in (calls.where(tcp).ignored(), calls.where(~tcp).one_way(first_datagram)):
            cause = pl.lit("outage", flows.schema["cause"])
            parts.append(failed.with_columns(pl.col("when") + delay, cause=cause))
    return pl.concat(parts)


def joined(drafts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([DRAFT.to_frame(), *drafts])
