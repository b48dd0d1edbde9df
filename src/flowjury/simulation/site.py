"""The network's hosts, and the chance and clockwork that drive them."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowjury.simulation.addressing import HOME, Floats, Internet, Ints

HOUR, DAY = 3600, 86400
SERVERS = ("resolver", "files", "web", "controller", "mail", "monitor", "backup")
PEOPLE = ("desktop", "phone")
CLIENTS = (*PEOPLE, "iot")
_PER_SUBNET = 200


def stream(seed: int, *names: object) -> np.random.Generator:
    """Random numbers of one's own, so that a change in one habit or attack moves no other."""
    return np.random.default_rng([seed, *(zlib.crc32(str(name).encode()) for name in names)])


class Site:
    """Hosts in order of address: servers in 10.0.0.0/24, then a /16 for each sort of client."""

    def __init__(self, seed: int, hosts: int, ipv6: float, routable: bool) -> None:
        rng = stream(seed, "site")
        servers = SERVERS[: hosts // 3]
        clients = hosts - len(servers)
        phones = things = (clients + 1) // 4
        counts = dict(zip(CLIENTS, (clients - phones - things, phones, things), strict=True))
        self.roles = np.concatenate(
            [np.array(servers, str), np.repeat(CLIENTS, [*counts.values()])]
        )
        ranges = [HOME + 10 + np.arange(len(servers))]
        for second_octet, count in enumerate(counts.values(), start=1):
            subnet, last = np.divmod(np.arange(count), _PER_SUBNET)
            ranges.append(HOME + (second_octet << 16) + (subnet << 8) + 20 + last)
        self.addresses: Ints = np.concatenate(ranges)
        self.arrives = rng.uniform(7, 9, hosts) * HOUR
        self.leaves = self.arrives + rng.uniform(7.5, 10, hosts) * HOUR
        left_on = (self.roles == "desktop") & (rng.random(hosts) < 0.4)
        self.always_on = left_on | ~np.isin(self.roles, PEOPLE)
        self.appetite = rng.lognormal(-0.25, 0.7, hosts)  # a few users do most of the browsing
        self.dual_stack = self.addresses[np.isin(self.roles, CLIENTS) & (rng.random(hosts) < ipv6)]
        self.internet = Internet(rng, routable)
        self.resolver = int([*self.having("resolver"), *self.internet.service("public DNS")][0])

    def having(self, *roles: str) -> Ints:
        return self.addresses[np.isin(self.roles, roles)]

    def index(self, hosts: Ints) -> Ints:
        return np.searchsorted(self.addresses, hosts)


def gateway(hosts: Ints) -> Ints:
    return hosts & ~255 | 1


@dataclass(frozen=True)
class Scene:
    """What one habit or attack works with. Times are seconds from the start of the run."""

    site: Site
    seconds: float
    time_of_day: float  # at the start
    rng: np.random.Generator  # differs from day to day
    lasting: np.random.Generator  # the same on every day: who runs what, and how it is set up

    def some(self, hosts: Ints, share: float) -> Ints:
        """The same few hosts on every day."""
        return hosts[self.lasting.random(len(hosts)) < share]

    def around(self, median: Any, spread: float, like: NDArray[Any]) -> Floats:
        """Log-normal values, as sizes and durations are: one for each of `like`."""
        return median * self.rng.lognormal(0, spread, len(like))

    def chance(self, share: float | Floats, like: NDArray[Any]) -> NDArray[np.bool_]:
        return self.rng.random(len(like)) < share

    def popular(self, count: int, like: NDArray[Any]) -> Ints:
        """Ranks below `count` by Zipf's law: a few favourites and a long tail."""
        return ((count + 1.0) ** self.rng.random(len(like))).astype(np.int64) - 1

    def at_work(self, hosts: Ints, times: Floats) -> NDArray[np.bool_]:
        index, clock = self.site.index(hosts), (times + self.time_of_day) % DAY
        return (self.site.arrives[index] <= clock) & (clock < self.site.leaves[index])

    def at_random(self, hosts: Ints, per_hour: float | Floats) -> tuple[Ints, Floats]:
        """Events at any hour, as (host, time)."""
        who = np.repeat(hosts, self.rng.poisson(per_hour * self.seconds / HOUR, len(hosts)))
        return who, self.rng.uniform(0, self.seconds, len(who))

    def while_working(self, hosts: Ints, per_hour: float) -> tuple[Ints, Floats]:
        """Things that people do, as (host, time)."""
        who, when = self.at_random(hosts, per_hour * self.site.appetite[self.site.index(hosts)])
        present = self.at_work(who, when)
        return who[present], when[present]

    def on_timer(self, hosts: Ints, period: Any, jitter: float = 0.01) -> tuple[Ints, Floats]:
        """Things that programs do while their machine is on, as (host, time)."""
        periods = np.broadcast_to(period, len(hosts))
        owner, tick = fan_out(np.ceil(self.seconds / periods).astype(np.int64))
        phase = self.rng.random(len(hosts))[owner]
        when = (tick + phase + self.rng.uniform(-jitter, jitter, len(tick))) * periods[owner]
        who = hosts[owner]
        on = self.site.always_on[self.site.index(who)] | self.at_work(who, when)
        return who[on], when[on]

    def daily(self, hosts: Ints, hour: float) -> tuple[Ints, Floats]:
        """A job that starts within half an hour after `hour`, as (host, time)."""
        times = np.arange((hour * HOUR - self.time_of_day) % DAY, self.seconds, DAY)
        who = np.repeat(hosts, len(times))
        return who, np.tile(times, len(hosts)) + self.rng.uniform(0, HOUR / 2, len(who))


def fan_out(counts: Ints) -> tuple[Ints, Ints]:
    """For `counts[i]` children of each i: every child's parent, and its place among siblings."""
    parent = np.repeat(np.arange(len(counts)), counts)
    return parent, np.arange(len(parent)) - (np.cumsum(counts) - counts)[parent]
