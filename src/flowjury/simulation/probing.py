"""Attacks that look for a way in: scans, password guessing, and spread between hosts."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from flowjury.simulation.addressing import Ints
from flowjury.simulation.exchanges import Calls
from flowjury.simulation.plot import Plot

_SOUGHT = (21, 22, 23, 80, 443, 445, 1433, 2323, 3306, 3389, 5555, 5900, 6379, 7547, 8080)
# One failed login to each service: bytes sent, bytes received, and turns taken.
_LOGINS = {
    21: (45, 130, 3),
    22: (1500, 2300, 8),
    23: (70, 190, 7),
    445: (750, 900, 3),
    1433: (480, 420, 3),
    3306: (160, 170, 2),
    3389: (1300, 1700, 5),
    5900: (30, 62, 3),
}


def _targets(plot: Plot, host: int, count: int) -> Ints:
    """Scattered outside addresses, or the host's own subnet and those after it, in order."""
    if plot.choice("inside", [False, False, count <= 60_000]):
        block = (host & ~0xFFFF) + (np.arange(count + 1) + (host & 0xFF00) + 1) % 65536
        return block[block != host][:count]
    return plot.scene.site.internet.strangers(plot.rng, count)


def _probes(
    plot: Plot, calls: Calls, alive: np.ndarray, opened: np.ndarray
) -> Iterator[pl.DataFrame]:
    """Raw SYNs, or the system's own connect(), which resends and completes the handshake."""
    raw = plot.choice("half_open", [True, False])
    yield calls.where(opened).knock("ShR" if raw else "ShAR")
    yield calls.where(alive & ~opened).refused()
    yield calls.where(~alive & ~opened).ignored(1 if raw else 3)


def _alive(plot: Plot, targets: Ints) -> np.ndarray:
    scene = plot.scene
    outside = targets >> 24 != 10
    replying = outside & scene.chance(plot.scale("answering", 0.01, 0.3), targets)
    return replying | np.isin(targets, scene.site.addresses)


def _sweep(plot: Plot, count: int, slowest: float, fastest: float) -> Iterator[pl.DataFrame]:
    host = plot.host()
    targets, port = _targets(plot, host, count), plot.choice("port", [*_SOUGHT, plot.odd_port()])
    calls = Calls(plot.scene, host, plot.paced(len(targets), slowest, fastest), targets, port)
    alive = _alive(plot, targets)
    if plot.choice("proto", ["tcp"] * 7 + ["udp"]) == "udp":
        yield calls.one_way(plot.rng.integers(20, 120))
    else:
        yield from _probes(plot, calls, alive, alive & plot.scene.chance(0.2, targets))


def horizontal_scan(plot: Plot) -> Iterator[pl.DataFrame]:
    """One port on many addresses."""
    return _sweep(plot, plot.count("targets", 200, 20_000), 1, 1000)


def slow_scan(plot: Plot) -> Iterator[pl.DataFrame]:
    """The same, at one probe every 15 seconds to 5 minutes, to stay under limits on rate."""
    return _sweep(
        plot, plot.count("targets", 100, min(1000, plot.scene.seconds / 16)), 1 / 300, 1 / 15
    )


def vertical_scan(plot: Plot) -> Iterator[pl.DataFrame]:
    """Many ports on one address, which refuses or drops what is not open."""
    host, count = plot.host(), plot.count("ports", 100, 65_535)
    others = np.setdiff1d(plot.scene.site.addresses, host)
    inside = plot.choice("inside", [False, len(others) > 0])
    target = plot.rng.choice(others) if inside else plot.peer()
    ports = 1 + plot.rng.permutation(min(max(2 * count, 1024), 65_535))[:count]
    calls = Calls(plot.scene, host, plot.paced(len(ports), 2, 2000), target, ports)
    alive = np.full(len(ports), not plot.choice("filtered", [False, True]))
    yield from _probes(plot, calls, alive, np.isin(ports, plot.rng.choice(_SOUGHT, 4)))


def icmp_scan(plot: Plot) -> Iterator[pl.DataFrame]:
    """A ping sweep."""
    host = plot.host()
    targets = _targets(plot, host, plot.count("targets", 200, 10_000))
    calls = Calls(plot.scene, host, plot.paced(len(targets), 1, 500), targets, 0)
    yield calls.ping(
        _alive(plot, targets), plot.choice("tries", [1, 2]), plot.choice("size", [0, 32, 56])
    )


def _guesses(plot: Plot, src: int, dst: int) -> Iterator[pl.DataFrame]:
    port = plot.choice("port", [22, 22, 3389, *_LOGINS])
    up, down, turns = _LOGINS.get(port, _LOGINS[22])
    each = plot.choice("guesses_per_connection", [1, 1, 3, 6])
    calls = Calls(
        plot.scene, src, plot.paced(plot.count("attempts", 50, 5000), 0.02, 10), dst, port
    )
    throttled = plot.scene.chance(plot.uniform("refused", 0, 0.2), calls.when)
    yield calls.where(throttled).refused()
    calls = calls.where(~throttled)
    sent = up + each * plot.rng.integers(8, 24, len(calls.when))  # passwords differ in length
    yield calls.tcp(sent, down + each * 30, calls.sized(1.5 * each, 0.3), turns + each)


def brute_force(plot: Plot) -> Iterator[pl.DataFrame]:
    """A host guesses passwords on one server, at home or outside."""
    host = plot.host()
    servers = np.setdiff1d(plot.scene.site.having("files", "controller", "web", "backup"), host)
    inside = plot.choice("inside", [False, len(servers) > 0]) and len(servers)
    return _guesses(plot, host, plot.rng.choice(servers) if inside else plot.peer())


def inbound_brute_force(plot: Plot) -> Iterator[pl.DataFrame]:
    """A stranger guesses passwords on an open port at home."""
    return _guesses(plot, plot.peer(), plot.host(("web", "mail")))


def lateral_spread(plot: Plot) -> Iterator[pl.DataFrame]:
    """A desktop tries an administration port on its neighbours, and copies itself to some."""
    scene, host = plot.scene, plot.host(("desktop",))
    port = plot.choice("port", [445, 445, 3389, 5985, 22, 135])
    neighbours = plot.rng.permutation(np.setdiff1d(scene.site.addresses, host))
    targets = neighbours[: plot.count("targets", 10, 200)]
    calls = Calls(scene, host, plot.paced(len(targets), 1 / 120, 2), targets, port)
    opened = scene.chance(plot.uniform("open", 0.3, 0.95), targets)
    closed = ~opened & scene.chance(0.5, targets)
    yield calls.where(closed).refused()
    yield calls.where(~opened & ~closed).ignored()
    calls = calls.where(opened)
    copied = scene.chance(0.4, calls.when) * plot.scale("payload", 5e4, 5e6)
    yield calls.tcp(
        calls.sized(3000, 0.2) + copied, calls.sized(2500, 0.2), calls.sized(4, 0.8), 12
    )
