"""One run of the generator. docs/simulation.md says what it holds."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import polars as pl

from flowjury.core.errors import FlowjuryError
from flowjury.simulation.addressing import address_texts, at_home
from flowjury.simulation.attacks import ATTACKS
from flowjury.simulation.ordinary import HABITS, cut_link, joined, lookups
from flowjury.simulation.plot import Plot
from flowjury.simulation.sensor import logged, observed
from flowjury.simulation.site import DAY, HOUR, Scene, Site, stream

MAX_HOSTS = 50_000
MAX_HOST_HOURS = 250_000  # some twenty million flows, all held in memory
START = datetime(2026, 3, 3, 9, tzinfo=UTC)  # everyone has just arrived

_CAUSE = pl.Enum([*HABITS, "lookups", "outage", *ATTACKS])


@dataclass(frozen=True, eq=False)
class Attack:
    """The truth about one attack on, or by, one host. An outbreak has one for each host."""

    kind: str
    host: str  # the end that is at home; the originator if both are
    peers: pl.Series  # the other ends, each once
    start: datetime
    end: datetime
    parameters: Mapping[str, Any]  # as drawn or fixed


@dataclass(frozen=True, eq=False)
class Traffic:
    flows: pl.DataFrame  # core.schema.FLOW by start time; benign, or malicious with the kind
    attacks: list[Attack]
    hosts: pl.DataFrame  # ip, role
    causes: pl.Series  # for each flow, the habit or the kind of attack behind it


def simulate(
    seed: int,
    *,
    hosts: int = 20,
    hours: float = 8,
    attacks: Iterable[str | tuple[str, Mapping[str, Any]]] = (),
    start: datetime = START,
    ipv6: float = 0,
    outage: float | None = None,
    routable: bool = False,
) -> Traffic:
    """Make the flows of an office network.

    Parameters
    ----------
    seed
        With `hosts`, decides the network: who runs what, and where services live.
    attacks
        Kinds from `ATTACKS`, each alone or paired with the parameters to fix. They leave the
        ordinary traffic as it would be without them.
    start
        Another start gives another day of the same network. The office keeps UTC.
    ipv6
        The share of clients that reach the outside over IPv6.
    outage
        Seconds for which the link is down. By default, up to 2% of the run.
    routable
        Take outside addresses from the whole Internet, as attacks with over 65,024 of them must.
    """
    if not (1 <= hosts <= MAX_HOSTS and 0 < hosts * hours <= MAX_HOST_HOURS):
        raise FlowjuryError(
            f"simulate 1 to {MAX_HOSTS:,} hosts, for up to {MAX_HOST_HOURS:,} host-hours in all"
        )
    start = start.astimezone(UTC) if start.tzinfo else start.replace(tzinfo=UTC)
    site = Site(seed, hosts, ipv6, routable)

    def scene(name: str) -> Scene:
        streams = stream(seed, name, start), stream(seed, name)
        return Scene(site, hours * HOUR, start.timestamp() % DAY, *streams)

    ordinary = pl.concat(
        _caused(joined(habit(scene(name))), name) for name, habit in HABITS.items()
    )
    ordinary = pl.concat([ordinary, _caused(lookups(scene("lookups"), ordinary), "lookups")])
    link, sensor = scene("outage"), scene("sensor")
    if outage is None:
        outage = link.rng.uniform(0.003, 0.02) * link.seconds
    parts = [observed(sensor, cut_link(link, ordinary, outage))]
    active = ordinary["src"].unique().to_numpy()
    del ordinary
    taken: set[int] = set()
    truth: list[Attack] = []
    for place, attack in enumerate(attacks):
        kind, fixed = (attack, {}) if isinstance(attack, str) else attack
        plot = Plot(scene(f"{kind} {place}"), fixed, active, taken)
        parts.append(observed(sensor, _caused(_played(kind, plot, fixed), kind)))
        if parts[-1].is_empty():
            raise FlowjuryError(f"this {kind} has no flow within the run: {plot.parameters}")
        truth += _truth(kind, parts[-1], start, plot)
    drafts = pl.concat(parts).sort("when", maintain_order=True)
    del parts
    malicious = pl.col("cause").is_in(list(ATTACKS))
    drafts = drafts.with_columns(
        label=pl.when(malicious).then(pl.lit("malicious")).otherwise(pl.lit("benign")),
        label_detail=pl.when(malicious).then("cause"),
    )
    roles = pl.DataFrame({"ip": address_texts(pl.Series(site.addresses)), "role": site.roles})
    return Traffic(logged(sensor, drafts, start), truth, roles, drafts["cause"])


def _caused(drafts: pl.DataFrame, cause: str) -> pl.DataFrame:
    return drafts.with_columns(cause=pl.lit(cause, _CAUSE))


def _played(kind: str, plot: Plot, fixed: Mapping[str, Any]) -> pl.DataFrame:
    if kind not in ATTACKS:
        raise FlowjuryError(f"unknown attack {kind!r}; known: {', '.join(ATTACKS)}")
    drafts = joined(ATTACKS[kind](plot))
    if unused := sorted(fixed.keys() - plot.parameters.keys()):
        known = ", ".join(plot.parameters)
        raise FlowjuryError(f"this {kind} has no parameter {unused[0]!r}; it has: {known}")
    return drafts


def _truth(kind: str, drafts: pl.DataFrame, start: datetime, plot: Plot) -> Iterator[Attack]:
    outbound = at_home(pl.col("src"))
    ends = drafts.select(
        "when",
        end=(pl.col("when") + pl.col("duration")).clip(upper_bound=plot.scene.seconds),
        host=pl.when(outbound).then("src").otherwise("dst"),
        peer=pl.when(outbound).then("dst").otherwise("src"),
    )
    for own in ends.partition_by("host"):
        first, last = own.select(pl.col("when").min(), pl.col("end").max()).row(0)
        yield Attack(
            kind,
            address_texts(own["host"].head(1)).item(),
            address_texts(own["peer"].unique().sort()),
            start + timedelta(microseconds=int(first * 1e6)),
            start + timedelta(seconds=last),
            plot.parameters,
        )
