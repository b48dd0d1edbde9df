"""What machines do by themselves. Most of it runs on timers, and so resembles a beacon."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from flowjury.simulation.addressing import Ints, ip
from flowjury.simulation.exchanges import Calls
from flowjury.simulation.site import CLIENTS, HOUR, PEOPLE, Scene, gateway

_MAX_VENDORS = 24


def time_keeping(scene: Scene) -> Iterator[pl.DataFrame]:
    """Most machines ask one server. Devices ask four members of a pool, some of them dead."""
    site = scene.site
    pool = site.internet.sites(scene.lasting.integers(5000, 30_000, 60))
    others = np.setdiff1d(site.addresses, site.having("iot"))
    yield Calls(scene, *scene.on_timer(others, 1024), site.internet.service("time")[0], 123).udp(
        48, 48
    )
    who, when = scene.on_timer(site.having("iot"), 1024)
    for member in range(4):
        chosen = (who * 7 + member * 13) % len(pool)
        calls = Calls(scene, who, when + 2 * member, pool[chosen], 123, 123)
        lost = (chosen % 15 == 0) | scene.chance(0.02, who)
        yield calls.where(~lost).udp(48, 48)
        yield calls.where(lost).one_way(48)


def leases(scene: Scene) -> Iterator[pl.DataFrame]:
    who, when = scene.on_timer(scene.site.having(*CLIENTS), 2 * HOUR, 0.001)
    calls, waking = Calls(scene, who, when, gateway(who), 67, 68), scene.chance(0.15, who)
    yield calls.where(~waking).udp(300, 300)
    yield Calls(scene, who, when, ip(255, 255, 255, 255), 67, 68).where(waking).one_way(300, 2, 3)


def discovery(scene: Scene) -> Iterator[pl.DataFrame]:
    """mDNS, SSDP, LLMNR and NetBIOS: calls to a group, which a sensor never sees answered."""
    site = scene.site
    mdns = Calls(scene, *scene.at_random(site.having("iot"), 3), ip(224, 0, 0, 251), 5353, 5353)
    yield mdns.one_way(mdns.sized(200, 0.6), 3, mdns.sized(7, 0.8))
    ssdp = Calls(
        scene,
        *scene.on_timer(scene.some(site.having(*CLIENTS), 0.3), 600),
        ip(239, 255, 255, 250),
        1900,
    )
    yield ssdp.one_way(175, 4, ssdp.sized(3, 0.01))
    who, when = scene.while_working(site.having("desktop"), 1.5)
    yield Calls(scene, who, when, ip(224, 0, 0, 252), 5355).one_way(24, 2, 0.42)
    yield Calls(scene, who, when, who | 255, 137, 137).one_way(50, 3, 1.56)
    who, when = scene.on_timer(site.having("files", "controller"), 720)
    yield Calls(scene, who, when, who | 255, 138, 138).one_way(201)


def update_checks(scene: Scene) -> Iterator[pl.DataFrame]:
    """Software that nearly everyone runs, down to programs that only one or two do."""
    site = scene.site
    for program, share in enumerate((0.95, 0.8, 0.5, 0.3, 0.15, 0.08, 0.04, 0.02, 0.01, 0.005)):
        servers = site.internet.service(f"updates {program}", int(scene.lasting.integers(1, 5)))
        period = scene.lasting.choice([900, 1800, HOUR, 4 * HOUR, 6 * HOUR])
        port, jitter = scene.lasting.choice([443, 443, 80]), scene.lasting.choice([0.002, 0.1])
        up, down = scene.lasting.uniform(300, 2500), scene.lasting.uniform(400, 7000)
        who, when = scene.on_timer(scene.some(site.having(*PEOPLE), share), period, jitter)
        calls = Calls(scene, who, when, scene.rng.choice(servers, len(who)), port)
        download = scene.chance(0.02, who) * calls.sized(3e7, 1.2)
        yield calls.tcp(calls.sized(up, 0.02), calls.sized(down, 0.02) + download)


def agents(scene: Scene) -> Iterator[pl.DataFrame]:
    """The security agent on every desktop, and the check for a captive portal."""
    site = scene.site
    console, portal = site.internet.service("agent", 3), site.internet.service("portal check")
    who, when = scene.on_timer(site.having("desktop", "files", "controller"), 600, 0.05)
    calls = Calls(scene, who, when, console[who % 3], 443)
    yield calls.tcp(1800 + calls.sized(700, 1.2), calls.sized(4600, 0.03), calls.sized(0.6, 0.3), 4)
    users = scene.some(site.having(*PEOPLE), 0.3)
    yield Calls(scene, *scene.on_timer(users, 300), portal[0], 80).tcp(87, 148, turns=1)


def push_channels(scene: Scene) -> Iterator[pl.DataFrame]:
    """Connections held open with keep-alives, and opened again when they drop."""
    site = scene.site
    channels = {
        "android push": (site.having("phone")[::2], 5228, 280),
        "apple push": (site.having("phone")[1::2], 5223, 600),
        "desktop push": (site.having("desktop"), 443, 60),
        "chat": (scene.some(site.having(*PEOPLE), 0.6), 443, 30),
    }
    for name, (hosts, port, keep_alive) in channels.items():
        yield _held_open(scene, hosts, site.internet.service(name, 20), port, keep_alive)


def _held_open(
    scene: Scene, hosts: Ints, servers: Ints, port: int, keep_alive: float
) -> pl.DataFrame:
    lives = scene.lasting.choice([900, HOUR, 3 * HOUR, 8 * HOUR], len(hosts))
    who, when = scene.on_timer(hosts, lives, 0.03)
    calls = Calls(scene, who, when, scene.rng.choice(servers, len(who)), port)
    seconds = lives[np.searchsorted(hosts, who)] * scene.rng.uniform(0.85, 0.94, len(who))
    beats = 4 + seconds / keep_alive
    return calls.tcp(1200 + 35 * beats, 4000 + beats * calls.sized(70, 0.8), seconds, beats)


def vendor_clouds(scene: Scene) -> Iterator[pl.DataFrame]:
    """Each make of device reports to its maker in its own way. Some makes have one device."""
    things, lasting = scene.site.having("iot"), scene.lasting
    vendors = min(_MAX_VENDORS, int(np.sqrt(2 * len(things))))
    makes = ((vendors + 1.0) ** lasting.random(len(things))).astype(np.int64) - 1
    for make in range(vendors):
        servers = scene.site.internet.service(f"vendor {make}", int(lasting.integers(1, 4)))
        devices, style = things[makes == make], lasting.choice(["poll", "poll", "broker", "camera"])
        period, port = (
            lasting.choice([60, 120, 300, 600, 900, 1800]),
            lasting.choice([443, 443, 80]),
        )
        up, down = lasting.uniform(250, 2200), lasting.uniform(200, 5500)
        if style == "broker":
            yield _held_open(scene, devices, servers, 8883, 60)
            continue
        who, when = scene.on_timer(devices, period)
        calls = Calls(
            scene, who, when, servers[(who + when // (4 * HOUR)).astype(int) % len(servers)], port
        )
        yield calls.tcp(calls.sized(up, 0.03), calls.sized(down, 0.01))
        if style == "camera":
            clips = Calls(scene, *scene.at_random(devices, 1), servers[0], 443)
            yield clips.tcp(clips.sized(2e6, 0.7), clips.sized(5000, 0.1), clips.sized(20, 0.4))
    who, when = scene.on_timer(scene.some(things, 0.25), 300)
    yield Calls(scene, who, when, gateway(who), 0).ping(True)


def dead_addresses(scene: Scene) -> Iterator[pl.DataFrame]:
    """Programs that keep trying a printer that was removed, or a service that closed down."""
    site, lasting = scene.site, scene.lasting
    clients = site.having("desktop", "iot")
    stuck = np.sort(lasting.choice(clients, round(len(clients) / 150 + 0.4), replace=False))
    closed = site.internet.sites(lasting.integers(10_000, 30_000, len(stuck)))
    inside = lasting.random(len(stuck)) < 0.5
    peers = np.where(inside, stuck & ~255 | 250, closed)
    ports = np.where(
        inside,
        lasting.choice([9100, 445, 631], len(stuck)),
        lasting.choice([443, 80, 8883], len(stuck)),
    )
    who, when = scene.on_timer(stuck, lasting.choice([30, 60, 120, 300], len(stuck)))
    owner = np.searchsorted(stuck, who)
    yield Calls(scene, who, when, peers[owner], ports[owner]).ignored()
