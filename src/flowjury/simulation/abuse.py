"""Attacks of volume: floods, spam and theft of data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from flowjury.simulation.exchanges import Calls
from flowjury.simulation.plot import Plot


def _barrage(
    plot: Plot, sources: Any, target: int, count: int, spoofed: bool
) -> Iterator[pl.DataFrame]:
    style = plot.choice("style", ["syn", "udp", "syn" if spoofed else "http"])
    port = plot.choice("port", [80, 443] if style == "http" else [80, 443, 53, plot.odd_port()])
    calls = Calls(plot.scene, sources, plot.paced(count, 100, 10_000), target, port)
    if style == "udp":
        yield calls.one_way(plot.rng.integers(32, 1400))
    elif style == "syn":
        yield calls.ignored(1)
    else:
        served = plot.scene.chance(np.linspace(1, 0.4, count), calls.when)  # the server tires
        yield calls.where(served).tcp(plot.rng.integers(150, 700), plot.rng.integers(300, 9000))
        yield calls.where(~served).ignored()


def flood(plot: Plot) -> Iterator[pl.DataFrame]:
    """A host sends one target a new flow with every packet or request."""
    return _barrage(plot, plot.host(), plot.peer(), plot.count("flows", 5000, 100_000), False)


def inbound_flood(plot: Plot) -> Iterator[pl.DataFrame]:
    """A few strangers flood a host, or one does under a new forged address each time."""
    host, count = plot.host(("web", "mail")), plot.count("flows", 5000, 60_000)
    spoofed = plot.choice("spoofed", [False, True])
    distinct = plot.count("sources", *((count, count) if spoofed else (1, 200)))
    sources = np.resize(plot.scene.site.internet.strangers(plot.rng, distinct), count)
    return _barrage(plot, sources, host, count, spoofed)


def packet_flood(plot: Plot) -> Iterator[pl.DataFrame]:
    """A flood from fixed ports, which a sensor logs as one flow of very many packets."""
    host, peer = plot.host(), plot.peer()
    seconds = plot.scale("seconds", 30, min(900, 0.9 * plot.scene.seconds))
    packets = round(seconds * plot.scale("rate", 2000, 100_000))
    port = plot.choice("port", [80, 443, 53, plot.odd_port()])
    calls = Calls(plot.scene, host, np.array([plot.begin(seconds)]), peer, port)
    proto, size = plot.choice("proto", ["udp", "udp", "tcp", "icmp"]), plot.count("size", 16, 1400)
    if proto == "udp":
        flow = calls.one_way(size, packets)
    else:
        flow = calls.ping(False, packets, size) if proto == "icmp" else calls.ignored(1)
    yield flow.with_columns(duration=float(seconds), src_packets=pl.lit(packets, pl.Int64))


def spam(plot: Plot) -> Iterator[pl.DataFrame]:
    """A host that is no mail server delivers straight to many exchangers. Many turn it away."""
    scene, host = plot.scene, plot.host()
    count = plot.count("messages", 200, 10_000)
    exchangers = scene.site.internet.strangers(
        plot.rng, plot.count("exchangers", 30, min(count, 2000))
    )
    peers = exchangers[scene.popular(len(exchangers), np.arange(count))]
    calls = Calls(
        scene, host, plot.paced(count, 0.05, 10), peers, plot.choice("port", [25] * 5 + [587])
    )
    blocked = peers % 100 < 100 * plot.uniform("blocked", 0.05, 0.7)
    listed = ~blocked & (peers % 3 == 0)
    yield calls.where(blocked).ignored()
    yield calls.where(listed).tcp(60, 240, 0.5)
    calls = calls.where(~blocked & ~listed)
    size = plot.scale("size", 1000, 60_000)
    yield calls.tcp(calls.sized(size, 0.1), calls.sized(450, 0.2), calls.sized(2, 0.6), 6)


def bulk_upload(plot: Plot) -> Iterator[pl.DataFrame]:
    """Stolen data leaves for one server, whole or in equal pieces."""
    host, peer = plot.host(("desktop",)), plot.peer()
    port = plot.choice("port", [443, 443, 22, 80, plot.odd_port()])
    total, pieces = plot.scale("bytes", 1e8, 2e10), plot.count("connections", 1, 300)
    seconds = min(total / plot.scale("speed", 2e5, 3e7), 0.9 * plot.scene.seconds)
    times = plot.begin(seconds) + np.arange(pieces) * seconds / pieces
    calls = Calls(plot.scene, host, times, peer, port)
    yield calls.tcp(
        total / pieces, calls.sized(4000 + total / pieces / 5000, 0.1), 0.95 * seconds / pieces
    )
