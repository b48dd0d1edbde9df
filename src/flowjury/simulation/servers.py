"""Servers at their jobs, each of which looks like some attack when a desktop does it."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from flowjury.simulation.exchanges import Calls
from flowjury.simulation.site import SERVERS, Scene, fan_out

_PROBED_PORTS = (23, 22, 445, 3389, 8080, 1433, 5555, 3306, 5900, 8443, 21, 6379, 2323, 81)


def recursion(scene: Scene) -> Iterator[pl.DataFrame]:
    """The resolver asks thousands of name servers, and some never answer."""
    site = scene.site
    per_hour = 25 * len(site.addresses) ** 0.8  # a larger cache is hit more often
    who, when = scene.at_random(site.having("resolver"), per_hour)
    peers = site.internet.sites(20_000 + scene.popular(5000, who))
    calls, lame = Calls(scene, who, when, peers, 53), peers % 31 == 0
    yield calls.where(lame).one_way(52)
    calls = calls.where(~lame)
    yield calls.udp(calls.sized(50, 0.15), calls.sized(260, 0.6).clip(60, 1200))


def mail_exchange(scene: Scene) -> Iterator[pl.DataFrame]:
    """Mail in and out, retries to exchangers that are down, and the daily newsletter."""
    site, server = scene.site, scene.site.having("mail")
    per_hour = 0.3 * len(site.addresses)
    who, when = scene.at_random(server, 2 * per_hour)
    calls = Calls(scene, site.internet.sites(10_000 + scene.popular(3000, who)), when, who, 25)
    yield calls.tcp(900 + calls.sized(2e4, 1.5), calls.sized(4200, 0.2), calls.sized(1.5, 0.7), 7)
    who, when = scene.at_random(server, per_hour)
    sender, sent = scene.daily(server, 10)
    letter, place = fan_out(np.full(len(sender), len(site.addresses)))
    who, when = np.append(who, sender[letter]), np.append(when, sent[letter] + place / 2)
    peers = site.internet.sites(10_000 + scene.popular(3000, who))
    calls, down = Calls(scene, who, when, peers, 25), peers % 23 == 0
    yield calls.where(down).ignored()
    calls = calls.where(~down)
    yield calls.tcp(900 + calls.sized(2e4, 1.5), calls.sized(4200, 0.2), calls.sized(1.5, 0.7), 7)


def web_visitors(scene: Scene) -> Iterator[pl.DataFrame]:
    """Visitors, a crawler, and an outside service that checks that the site is up."""
    site, server = scene.site, scene.site.having("web")
    watcher, crawler = site.internet.service("uptime"), site.internet.service("crawler", 8)
    who, when = scene.at_random(server, 4 + 0.4 * len(site.addresses))
    visitors = scene.rng.choice(site.internet.strangers(scene.rng, 20_000), len(who))
    visitors = np.where(scene.chance(0.1, who), scene.rng.choice(crawler, len(who)), visitors)
    visit, _ = fan_out(scene.rng.geometric(0.25, len(who)))
    times = when[visit] + scene.around(3, 1.5, visit)
    calls = Calls(
        scene, visitors[visit], times, who[visit], np.where(scene.chance(0.1, visit), 80, 443)
    )
    yield calls.tcp(
        500 + calls.sized(800, 0.7), 800 + calls.sized(3e4, 1.5), calls.sized(4, 1.3), 4
    )
    who, when = scene.on_timer(server, 300)
    yield Calls(scene, watcher[0], when, who, 443).tcp(720, 6100)


def internet_noise(scene: Scene) -> Iterator[pl.DataFrame]:
    """The probes that reach every public address all day."""
    rng = scene.rng
    who, when = scene.at_random(scene.site.having("web", "mail"), 60)
    sources = scene.site.internet.strangers(rng, 5000)[scene.popular(5000, who)]
    favourites = np.array(_PROBED_PORTS)[scene.popular(len(_PROBED_PORTS), who)]
    ports = np.where(scene.chance(0.6, who), favourites, rng.integers(1, 65536, len(who)))
    sort = rng.choice(5, len(who), p=[0.74, 0.1, 0.06, 0.04, 0.06])
    calls = Calls(scene, sources, when, who, ports)
    yield calls.where(sort == 0).ignored(1)
    yield calls.where(sort == 1).refused()
    yield calls.where(sort == 2).one_way(60)
    yield calls.where(sort == 3).ping(True)
    yield Calls(scene, sources, when, who, 443).where(sort == 4).knock("ShR")


def monitoring(scene: Scene) -> Iterator[pl.DataFrame]:
    """A poller pings, queries and knocks on the same machines all day. Some are switched off."""
    site = scene.site
    servers = site.having(*(role for role in SERVERS if role != "monitor"))
    watched = np.concatenate([servers, site.having("iot")[:150]])
    off = np.setdiff1d(scene.some(watched, 0.05), servers)
    who, when = scene.on_timer(site.having("monitor"), 300, 0.001)
    sweep, place = fan_out(np.full(len(who), len(watched)))
    calls = Calls(scene, who[sweep], when[sweep] + place * 0.2, watched[place], 161)
    up = ~np.isin(calls.dst, off)
    yield calls.ping(up)
    yield calls.where(up).udp(92, 240)
    yield calls.where(~up).one_way(46, 3, 2)
    for port in (22, 443):
        yield (
            Calls(scene, calls.src, calls.when + 1, calls.dst, port)
            .where(place < len(servers))
            .knock()
        )


def backups(scene: Scene) -> Iterator[pl.DataFrame]:
    """At night the servers copy their data to the backup server, which sends it off site."""
    site = scene.site
    vault = site.internet.service("off-site backup")[0]
    for server in site.having("backup"):
        sources = site.having("files", "web", "controller", "mail")
        for hosts, hour, target, port in (
            (sources, 1, server, 873),
            (site.having("backup"), 3, vault, 443),
        ):
            calls = Calls(scene, *scene.daily(hosts, hour), target, port)
            up = calls.sized(2e9, 0.6)
            yield calls.tcp(up, up / 3000, up / calls.sized(8e6, 0.3), 50)
