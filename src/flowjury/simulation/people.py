"""What people do at their desktops and phones."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from flowjury.simulation.exchanges import Calls
from flowjury.simulation.site import HOUR, PEOPLE, Scene, fan_out

_SITES = 30_000
_NETWORKS = 8  # content delivery networks


def browsing(scene: Scene) -> Iterator[pl.DataFrame]:
    """Pages come in bursts, and each pulls from its own site, from CDNs and from trackers."""
    rng, internet = scene.rng, scene.site.internet
    edges = np.concatenate([internet.service(f"CDN {n}", 60) for n in range(_NETWORKS)])
    edges = scene.lasting.permutation(edges)
    who, when = scene.while_working(scene.site.having(*PEOPLE), 2.2)
    sites = scene.popular(_SITES, who)
    personal = scene.chance(0.3, who)  # everyone has a few sites that nobody else visits
    sites = np.where(personal, (who * 131 + scene.popular(12, who) * 977) % _SITES, sites)
    visit, place = fan_out(rng.geometric(0.35, len(who)))
    read = when[visit] + place * scene.around(40, 0.9, visit)
    page, part = fan_out(np.ceil(scene.around(6, 1.0, visit)).clip(max=150).astype(np.int64))
    own = (part == 0) | scene.chance(0.15, page)
    third_party = np.where(
        scene.chance(0.7, page),
        edges[scene.popular(len(edges), page)],
        internet.sites(scene.popular(3000, page)),
    )
    peers = np.where(own, internet.sites(sites[visit][page]), third_party)
    ports = rng.choice([443, 80, 8443], len(page), p=[0.92, 0.078, 0.002])
    times = read[page] + (part > 0) * scene.around(0.8, 0.9, page)
    calls = Calls(scene, who[visit][page], times, peers, ports)
    dead = peers % 89 == 0  # filtered trackers, and sites that are down
    quic = ~dead & (ports == 443) & (peers % 4 == 0)
    spare = ~dead & ~quic & scene.chance(0.04, page)  # opened ahead of need, and never used
    yield calls.where(dead).ignored()
    yield calls.where(spare).knock()
    web = calls.where(quic)
    yield web.udp(1200 + web.sized(3500, 0.9), 3000 + web.sized(1e4, 1.8), web.sized(0.8, 2))
    web = calls.where(~dead & ~quic & ~spare)
    held = web.sized(1.5, 2.2).clip(max=900)
    yield web.tcp(500 + web.sized(900, 1), 800 + web.sized(8000, 1.8), held, 3 + held / 45)


def open_tabs(scene: Scene) -> Iterator[pl.DataFrame]:
    """A page left open refreshes itself on a timer for a while."""
    who, when = scene.while_working(scene.site.having("desktop"), 0.03)
    period = scene.rng.choice([30, 60, 120, 300], len(who))
    tab, tick = fan_out((scene.around(1800, 0.8, who) / period).astype(np.int64))
    peers = scene.site.internet.sites(scene.popular(300, who))
    times = when[tab] + tick * period[tab] + scene.around(0.2, 1, tab)
    calls = Calls(scene, who[tab], times, peers[tab], 443)
    yield calls.tcp(calls.sized(1400, 0.1), calls.sized(9000, 0.6), calls.sized(0.5, 0.5), 3)


def streaming(scene: Scene) -> Iterator[pl.DataFrame]:
    caches = scene.site.internet.service("video", 24)
    who, when = scene.while_working(scene.site.having(*PEOPLE), 0.08)
    calls = Calls(scene, who, when, scene.rng.choice(caches, len(who)), 443)
    seconds = calls.sized(400, 1).clip(max=2 * HOUR)
    down = seconds * calls.sized(2e5, 0.8)
    yield calls.udp(down / 60, down, seconds)


def video_calls(scene: Scene) -> Iterator[pl.DataFrame]:
    """Checks of paths that mostly fail, signalling, then a long stream each way."""
    rng, internet = scene.rng, scene.site.internet
    relays = internet.service("meetings", 40)
    who, when = scene.while_working(scene.site.having("desktop"), 0.12)
    media = Calls(scene, who, when + 2, rng.choice(relays, len(who)), 3478 + who % 4)
    seconds = media.sized(1700, 0.6).clip(max=3 * HOUR)
    rates = media.sized(7e4, 0.9).clip(max=4e5), media.sized(1.3e5, 0.7).clip(max=5e5)
    yield media.udp(seconds * rates[0], seconds * rates[1], seconds, 800)
    yield Calls(scene, who, when, relays[0], 443).tcp(
        seconds * 60, seconds * 200, seconds, seconds / 8
    )
    call, _ = fan_out(rng.integers(0, 7, len(who)))
    others = rng.choice(internet.strangers(rng, 2000), len(call))
    checks = Calls(scene, who[call], when[call] + 1, others, rng.integers(49152, 65536, len(call)))
    yield checks.one_way(100, rng.integers(3, 12, len(call)), checks.sized(4, 0.4))


def cloud_storage(scene: Scene) -> Iterator[pl.DataFrame]:
    """Saved files and photos go to the firm's storage; a few are large."""
    storage = scene.site.internet.service("storage", 6)
    who, when = scene.while_working(scene.some(scene.site.having(*PEOPLE), 0.7), 0.8)
    calls = Calls(scene, who, when, scene.rng.choice(storage, len(who)), 443)
    up = 2000 + calls.sized(1.5e5, 2.2).clip(max=8e8)
    yield calls.tcp(up, 5000 + up / 500, up / calls.sized(3e6, 0.5), 4)


def mail_clients(scene: Scene) -> Iterator[pl.DataFrame]:
    """Each check of the mailbox is a short login."""
    site = scene.site
    server = [*site.having("mail"), *site.internet.service("hosted mail")][0]
    users = scene.some(site.having(*PEOPLE), 0.5)
    periods = scene.lasting.choice([300, 600, 900], len(users))
    calls = Calls(scene, *scene.on_timer(users, periods), server, 993)
    yield calls.tcp(calls.sized(1100, 0.1), 4500 + calls.sized(600, 2), calls.sized(1, 0.5), 8)
    calls = Calls(scene, *scene.while_working(users, 0.7), server, 587)
    yield calls.tcp(1500 + calls.sized(9000, 1.8), calls.sized(5200, 0.05), calls.sized(1, 0.5), 8)


def office_work(scene: Scene) -> Iterator[pl.DataFrame]:
    """File shares, the domain controller and the printer."""
    site, desktops = scene.site, scene.site.having("desktop")
    for server in site.having("files"):
        calls = Calls(scene, *scene.while_working(desktops, 1.5), server, 445)
        up, down = 3000 + calls.sized(2e4, 2), 2000 + calls.sized(9e4, 2.2)
        yield calls.tcp(up, down, calls.sized(40, 1.6).clip(max=4 * HOUR), calls.sized(30, 1))
    for server in site.having("controller"):
        who, when = scene.on_timer(desktops, 5400, 0.17)  # the policy refresh
        for step, port in enumerate((88, 88, 135, 49667, 389, 389, 445)):
            calls = Calls(scene, who, when + step / 20, server, port)
            yield calls.tcp(calls.sized(1800, 0.4), calls.sized(2400, 0.6), turns=3)
        yield Calls(scene, who, when - 0.1, server, 389).udp(210, 180)
    for printer in site.having("iot")[:1]:
        calls = Calls(scene, *scene.while_working(desktops, 0.08), printer, 631)
        yield calls.tcp(calls.sized(4e5, 1.3), calls.sized(900, 0.3), calls.sized(6, 0.6))


def administration(scene: Scene) -> Iterator[pl.DataFrame]:
    """A few people log in to the servers, and push code to a public forge."""
    site, desktops = scene.site, scene.site.having("desktop")
    admins, coders = scene.some(desktops, 0.03), scene.some(desktops, 0.15)
    forge, servers = (
        site.internet.service("forge", 2),
        site.having("web", "mail", "files", "backup"),
    )
    calls = Calls(scene, *scene.while_working(coders, 0.8), forge[0], 22)
    yield calls.tcp(
        3000 + calls.sized(900, 2), 3500 + calls.sized(3000, 2), calls.sized(1.5, 0.5), 9
    )
    if len(servers):
        who, when = scene.while_working(admins, 0.4)
        calls = Calls(scene, who, when, scene.rng.choice(servers, len(who)), 22)
        seconds = calls.sized(600, 1.3).clip(max=6 * HOUR)
        keys = 10 + seconds * calls.sized(0.5, 0.7)
        yield calls.tcp(2500 + 36 * keys, 3000 + keys * calls.sized(180, 0.8), seconds, keys)
