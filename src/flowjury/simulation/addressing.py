"""Addresses while traffic is made: IPv4 numbers, with one more bit for "its IPv6 twin"."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.core.errors import FlowjuryError

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

IPV6 = 1 << 32
HOME = 10 << 24

_SERVICE_BLOCKS = 96  # /24s kept for named services; web sites share the rest
# First octets whose whole /8 is public unicast.
_PUBLIC = np.setdiff1d(np.arange(1, 224), [10, 100, 127, 169, 172, 192, 198, 203])


def ip(a: int, b: int, c: int, d: int) -> int:
    return a << 24 | b << 16 | c << 8 | d


def at_home(address: pl.Expr) -> pl.Expr:
    return address // (1 << 24) % 256 == 10


def outside(address: pl.Expr) -> pl.Expr:
    """A unicast address beyond the site's link."""
    return ~at_home(address) & (address // (1 << 24) % 256 < 224)


def address_texts(addresses: pl.Series) -> pl.Series:
    distinct = addresses.unique().sort().rename("code")
    code = pl.col("code")
    four = pl.format("{}.{}.{}.{}", *(code // (1 << shift) % 256 for shift in (24, 16, 8, 0)))
    # Each /24 has a /64 of its own. Groups count from 1, since a zero would be written shorter.
    hexes = pl.lit(pl.Series([f"{number + 1:x}" for number in range(4096)]))
    groups = (code // 256 % 4096, code // (1 << 20) % 4096, code % 256)
    prefix = pl.when(at_home(code)).then(pl.lit("fd00:10")).otherwise(pl.lit("2001:db8"))
    six = pl.format("{}:{}:{}::{}", prefix, *map(hexes.gather, groups))
    text = pl.when(code < IPV6).then(four).otherwise(six) if (distinct >= IPV6).any() else four
    texts = distinct.to_frame().select(text).to_series()
    return texts.gather(distinct.search_sorted(addresses)).rename(addresses.name)


class Internet:
    """Who lives where outside.

    Unless `routable`, every address is in 198.18.0.0/15, which is set aside for benchmarks and so
    names no real party: services in its lower half and strangers in its upper half.
    """

    def __init__(self, rng: np.random.Generator, routable: bool) -> None:
        self.routable = routable
        if routable:
            self._blocks = _public(rng.choice(len(_PUBLIC) << 16, 8192, replace=False) << 8)
        else:
            self._blocks = ip(198, 18, 0, 0) + (rng.permutation(256) << 8)
        self._named: dict[str, int] = {}

    def service(self, name: str, count: int = 1) -> Ints:
        """The addresses of one service, in a /24 of its own."""
        index = self._named.setdefault(name, len(self._named))
        return self._blocks[:_SERVICE_BLOCKS][index] + 1 + (index * 37 + np.arange(count)) % 254

    def sites(self, ranks: Ints) -> Ints:
        """The address of each web site, name server or mail exchanger, by its number."""
        blocks = self._blocks[_SERVICE_BLOCKS:]
        return (
            blocks[ranks % len(blocks)]
            + 1
            + (ranks // len(blocks) * 101 + ranks % len(blocks)) % 254
        )

    def strangers(self, rng: np.random.Generator, count: int) -> Ints:
        """Distinct addresses, scattered."""
        blocks = len(_PUBLIC) << 16 if self.routable else 256
        if count > blocks * 254:
            raise FlowjuryError(f"{count:,} outside addresses need routable=True")
        block, last = np.divmod(rng.choice(blocks * 254, count, replace=False), 254)
        offsets = block << 8 | last + 1
        return _public(offsets) if self.routable else ip(198, 19, 0, 0) + offsets


def _public(offsets: Ints) -> Ints:
    return _PUBLIC[offsets >> 24] << 24 | offsets & 0xFFFFFF
