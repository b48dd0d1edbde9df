"""Which addresses are the user's own."""

from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import ip_network

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.core.addresses import Network, in_networks
from flowjury.core.errors import FlowjuryError

_PRIVATE_V4 = "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 169.254.0.0/16 127.0.0.0/8"
PRIVATE = tuple(map(ip_network, [*_PRIVATE_V4.split(), "fc00::/7", "fe80::/10", "::1/128"]))
# Not one machine: multicast, broadcast, and the blank address of a host that has none yet.
GROUPS = tuple(
    map(ip_network, ("224.0.0.0/4", "255.255.255.255/32", "0.0.0.0/32", "ff00::/8", "::/128"))
)


@dataclass(frozen=True)
class Home:
    """The networks that the user named or, with none, the private ones and what a log marks."""

    networks: tuple[Network, ...] = ()

    @classmethod
    def parse(cls, texts: str | Iterable[str]) -> "Home":
        listed = ",".join([texts] if isinstance(texts, str) else texts).replace(",", " ").split()
        try:
            return cls(tuple(ip_network(text, strict=False) for text in listed))
        except ValueError as error:
            raise FlowjuryError(f"home takes networks such as 192.0.2.0/24: {error}") from error

    def holds(self, batch: pl.DataFrame, end: str) -> NDArray[np.bool_]:
        """For each flow, whether its `end` ("src" or "dst") is at home."""
        hi, lo = batch[f"{end}_hi"].to_numpy(), batch[f"{end}_lo"].to_numpy()
        inside, marks = in_networks(hi, lo, self.networks or PRIVATE), batch[f"{end}_local"]
        if self.networks or not marks.any():
            return inside
        return inside | marks.fill_null(False).to_numpy()
