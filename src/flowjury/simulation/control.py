"""Malware talking to whoever controls it."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from flowjury.simulation.addressing import Ints
from flowjury.simulation.exchanges import Calls
from flowjury.simulation.plot import Plot
from flowjury.simulation.site import HOUR

_FEWEST_CALLS = 24  # a drawn period is short enough for the run to hold this many


def _port(plot: Plot) -> int:
    return plot.choice("port", [443, 443, 80, 8080, plot.odd_port(), plot.odd_port()])


def _check_ins(plot: Plot, hosts: Ints, shortest: float) -> Iterator[pl.DataFrame]:
    scene, peer, port = plot.scene, plot.peer(), _port(plot)
    period = plot.scale("period", shortest, min(HOUR, scene.seconds / _FEWEST_CALLS))
    jitter = plot.uniform("jitter", 0, 0.5)
    start, seconds = plot.lasting(_FEWEST_CALLS * period)
    proto = plot.choice("proto", ["tcp"] * 7 + ["tcp" if port in (80, 8080) else "udp"])
    handshake = port == 443
    up = plot.scale("sent", 60 + 500 * handshake, 2500)
    down = plot.scale("received", 20 + 1200 * handshake, 6000)
    padding, tasks = plot.choice("padding", [0, 0.02, 0.2]), plot.uniform("tasks", 0, 0.05)
    spare = max(seconds - _FEWEST_CALLS * period, 0)
    for place, host in enumerate(hosts):
        late = plot.rng.uniform(0, spare / 2 + period) if place else 0  # hosts fall one by one
        calls = Calls(
            scene, host, plot.sleeps(start + late, seconds - late, period, jitter), peer, port
        )
        tasked = scene.chance(tasks, calls.when)
        sent = calls.sized(up, padding) + np.roll(tasked, 1) * calls.sized(8000, 1.5)
        received = calls.sized(down, padding) + tasked * calls.sized(3000, 1.5)
        yield (
            calls.tcp(sent, received, turns=1 + 2 * handshake)
            if proto == "tcp"
            else calls.udp(sent, received)
        )


def beacon(plot: Plot) -> Iterator[pl.DataFrame]:
    """An implant wakes, asks its server for work, and sleeps. Now and then there is some."""
    return _check_ins(plot, plot.hosts(1), 5)


def outbreak(plot: Plot) -> Iterator[pl.DataFrame]:
    """The same implant on many hosts, so that its server looks popular."""
    desktops = len(plot.scene.site.having("desktop"))
    count = plot.count("hosts", 5, max(2, min(100, desktops / 2)))
    return _check_ins(plot, plot.hosts(count, ("desktop",)), 30)


def persistent_retry(plot: Plot) -> Iterator[pl.DataFrame]:
    """A bot whose server is gone keeps calling it."""
    host, peer, port = plot.host(), plot.peer(), _port(plot)
    period = plot.scale("period", 2, min(600, plot.scene.seconds / 60))
    times = plot.sleeps(*plot.lasting(60 * period), period, plot.uniform("jitter", 0, 0.3))
    calls = Calls(plot.scene, host, times, peer, port)
    refused, tries = plot.choice("refused", [False, False, True]), plot.choice("tries", [1, 3])
    yield calls.refused() if refused else calls.ignored(tries)


def peer_rotation(plot: Plot) -> Iterator[pl.DataFrame]:
    """A bot goes round a list of servers or fellow bots, nearly all of them gone."""
    scene, rng, host = plot.scene, plot.rng, plot.host()
    peers = scene.site.internet.strangers(rng, plot.count("peers", 8, 300))
    ports = np.full(len(peers), _port(plot))
    if plot.choice("own_ports", [False, True]):
        ports = rng.integers(1025, 65536, len(peers))
    alive = scene.chance(plot.uniform("answering", 0, 0.15), peers)
    period = plot.scale("period", 1, min(120, scene.seconds / (5 * len(peers))))
    times = plot.sleeps(*plot.lasting(5 * len(peers) * period), period, 0.3)
    turn = np.arange(len(times)) % len(peers)
    calls = Calls(scene, host, times, peers[turn], ports[turn])
    answered, failed = calls.where(alive[turn]), calls.where(~alive[turn])
    up, down = answered.sized(200, 0.3), answered.sized(500, 0.6)
    if plot.choice("proto", ["tcp", "tcp", "udp"]) == "udp":
        yield from (answered.udp(up, down), failed.one_way(rng.integers(20, 300)))
    else:
        closed = failed.dst % 5 == 0
        yield from (
            answered.tcp(up, down),
            failed.where(closed).refused(),
            failed.where(~closed).ignored(),
        )


def interactive_channel(plot: Plot) -> Iterator[pl.DataFrame]:
    """A reverse shell: short commands come in, and their output goes out, for a long time."""
    host, peer, port = plot.host(), plot.peer(), _port(plot)
    seconds = plot.scale("seconds", HOUR / 2, min(12 * HOUR, 0.95 * plot.scene.seconds))
    pieces = plot.choice("connections", [1, 1, 2, 3])
    times = plot.begin(seconds) + np.arange(pieces) * seconds / pieces
    calls, each = Calls(plot.scene, host, times, peer, port), 0.98 * seconds / pieces
    commands = calls.sized(each / plot.scale("pause", 2, 40), 0.2) + 1
    up, down = plot.scale("output", 80, 2000), plot.scale("command", 15, 120)
    yield calls.tcp(commands * up, commands * down, each, commands)


def dns_volume(plot: Plot) -> Iterator[pl.DataFrame]:
    """Data carried in long DNS names, or a search through thousands of generated ones."""
    scene, host = plot.scene, plot.host()
    tunnel = plot.choice("tunnel", [True, True, False])
    direct = plot.choice("direct", [False, False, tunnel]) or host == scene.site.resolver
    times = plot.paced(plot.count("queries", 2000, 50_000), 0.3, 50)
    calls = Calls(scene, host, times, plot.peer() if direct else scene.site.resolver, 53)
    question = calls.sized(plot.uniform("question", *((90, 240) if tunnel else (32, 50))), 0.08)
    answer = question + (calls.sized(plot.scale("answer", 20, 600), 0.3) if tunnel else 75)
    yield calls.udp(question.clip(max=270), answer, calls.sized(0.08, 0.5))
