"""The table of attacks. To add one, write a function that yields its flows, and list it here."""

from collections.abc import Callable, Iterable

import polars as pl

from flowjury.simulation import abuse, control, probing
from flowjury.simulation.plot import Plot

ATTACKS: dict[str, Callable[[Plot], Iterable[pl.DataFrame]]] = {
    "horizontal-scan": probing.horizontal_scan,
    "vertical-scan": probing.vertical_scan,
    "icmp-scan": probing.icmp_scan,
    "slow-scan": probing.slow_scan,
    "flood": abuse.flood,
    "packet-flood": abuse.packet_flood,
    "inbound-flood": abuse.inbound_flood,
    "beacon": control.beacon,
    "persistent-retry": control.persistent_retry,
    "peer-rotation": control.peer_rotation,
    "brute-force": probing.brute_force,
    "inbound-brute-force": probing.inbound_brute_force,
    "spam": abuse.spam,
    "bulk-upload": abuse.bulk_upload,
    "interactive-channel": control.interactive_channel,
    "dns-volume": control.dns_volume,
    "lateral-spread": probing.lateral_spread,
    "outbreak": control.outbreak,
}
