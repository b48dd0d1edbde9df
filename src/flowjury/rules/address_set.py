"""A set of addresses and networks that is quick to ask, whatever its size."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.core.addresses import Halves, parse_addresses
from flowjury.core.compiled import kernel

_ENTRY = r"^(?<first>[^/-]*)(?:/(?<prefix>[0-9]{1,3})|-(?<last>.+))?$"
_LOW_BITS = np.array([(1 << bits) - 1 for bits in range(65)], np.uint64)
_INDEXED_FROM = 200  # ranges; a rule's few need no index
_MOST_INDEX_BITS = 20  # the largest index has an entry for each /20


class EntryError(ValueError):
    """The entry at `index` is no address, network or range."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause)
        self.index = index


@dataclass(frozen=True, eq=False)
class AddressSet:
    """Ranges that may overlap, as (firsts, lasts) for each IP version, each sorted by itself."""

    ipv4: tuple[NDArray[np.uint32], NDArray[np.uint32]]
    ipv6: tuple[NDArray[np.bytes_], NDArray[np.bytes_]]

    @classmethod
    def parse(cls, entries: pl.Series, *, strict: bool = True) -> "AddressSet":
        """Read addresses, CIDR networks and `first-last` ranges.

        With `strict`, 10.0.0.5/8 is refused: it may mean one host or sixteen million.
        """
        parts = entries.str.extract_groups(_ENTRY).struct.unnest()
        hi, lo, valid = parse_addresses(parts["first"])
        last_hi, last_lo, last_valid = parse_addresses(parts["last"].fill_null(parts["first"]))
        width = 32 + 96 * pl.col("first").str.contains(":", literal=True).cast(pl.Int32)
        spare = parts.select((width - pl.col("prefix").cast(pl.Int32)).fill_null(0)).to_series()
        spare_hi, spare_lo = (_LOW_BITS[(spare.to_numpy() - n).clip(0, 64)] for n in (64, 0))
        backwards = (last_hi < hi) | (last_hi == hi) & (last_lo < lo)
        faults = {
            "is not an address, a CIDR network or a first-last range": ~(valid & last_valid),
            "has a prefix longer than the address": spare.to_numpy() < 0,
            "mixes IPv4 and IPv6": _is_ipv4(hi, lo) != _is_ipv4(last_hi, last_lo),
            "ends before it starts": backwards,
            "has bits set after its prefix; give the network's first address, or no prefix": (
                strict & (hi & spare_hi | lo & spare_lo != 0)
            ),
        }
        for cause, rows in faults.items():
            if rows.any():
                index = int(rows.argmax())
                raise EntryError(index, f"{entries[index][:80]!r} {cause}")
        return cls._of((hi & ~spare_hi, lo & ~spare_lo), (last_hi | spare_hi, last_lo | spare_lo))

    @classmethod
    def _of(cls, firsts: tuple[Halves, Halves], lasts: tuple[Halves, Halves]) -> "AddressSet":
        four, ends = _is_ipv4(*firsts), (firsts, lasts)
        first4, last4 = (np.sort(lo[four].astype(np.uint32)) for _, lo in ends)
        first6, last6 = (np.sort(_sortable(hi[~four], lo[~four])) for hi, lo in ends)
        return cls((first4, last4), (first6, last6))

    def plus(self, hi: Halves, lo: Halves) -> "AddressSet":
        """This set and some single addresses."""
        four = _is_ipv4(hi, lo)
        more4, more6 = lo[four].astype(np.uint32), _sortable(hi[~four], lo[~four])
        first4, last4 = (np.sort(np.concatenate([ends, more4])) for ends in self.ipv4)
        first6, last6 = (np.sort(np.concatenate([ends, more6])) for ends in self.ipv6)
        return AddressSet((first4, last4), (first6, last6))

    def __len__(self) -> int:
        return len(self.ipv4[0]) + len(self.ipv6[0])

    def contains(self, hi: Halves, lo: Halves) -> NDArray[np.bool_]:
        four = _is_ipv4(hi, lo)
        if len(self.ipv4[0]) < _INDEXED_FROM:
            found = four & _covered(*self.ipv4, lo.astype(np.uint32))
        else:
            found = four & _covered_by_index(*self.ipv4, *self._index, lo.astype(np.uint32))
        if len(self.ipv6[0]):
            found[~four] = _covered(*self.ipv6, _sortable(hi[~four], lo[~four]))
        return found

    @cached_property
    def _index(self) -> tuple[NDArray[np.uint32], int]:
        """How many IPv4 ranges begin before each block of addresses, and a block's size in bits."""
        bits = min(len(self.ipv4[0]).bit_length() + 3, _MOST_INDEX_BITS)
        counts = np.bincount((self.ipv4[0] >> 32 - bits) + 1, minlength=(1 << bits) + 1)
        return counts.cumsum(dtype=np.uint32), 32 - bits


def _is_ipv4(hi: Halves, lo: Halves) -> NDArray[np.bool_]:
    return (hi == 0) & (lo >> 32 == 0xFFFF)


def _sortable(hi: Halves, lo: Halves) -> NDArray[np.bytes_]:
    """NumPy has no 128-bit integer, but big-endian bytes sort the same way."""
    return np.column_stack([hi, lo]).astype(">u8").view("S16").ravel()


def _covered(firsts: NDArray[Any], lasts: NDArray[Any], values: NDArray[Any]) -> NDArray[np.bool_]:
    """A value is in some range when more ranges have begun by it than have ended before it."""
    if len(firsts) == 0:
        return np.zeros(len(values), np.bool_)
    if len(firsts) == 1:
        return (firsts[0] <= values) & (values <= lasts[0])
    begun = np.searchsorted(firsts, values, side="right")
    return (begun > 0) & (lasts[begun - 1] >= values)


@kernel
def _covered_by_index(
    firsts: NDArray[np.uint32],
    lasts: NDArray[np.uint32],
    index: NDArray[np.uint32],
    block_bits: int,
    values: NDArray[np.uint32],
) -> NDArray[np.bool_]:
    """`_covered`, searching only among the ranges that begin in a value's own block."""
    found = np.zeros(len(values), np.bool_)
    for row, value in enumerate(values):
        block = value >> block_bits
        begun, beyond = np.int64(index[block]), np.int64(index[block + 1])
        while begun < beyond:
            middle = (begun + beyond) >> 1
            if firsts[middle] <= value:
                begun = middle + 1
            else:
                beyond = middle
        found[row] = begun > 0 and lasts[begun - 1] >= value
    return found
