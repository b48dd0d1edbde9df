"""IP addresses as 128-bit numbers, in two 64-bit halves. IPv4 sits in ::ffff:0:0/96."""

from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Address, IPv6Network

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.core.compiled import frozen, kernel

Network = IPv4Network | IPv6Network
Halves = NDArray[np.uint64]

IPV4_PREFIX = 0xFFFF << 32
_LOW = (1 << 64) - 1
_DOT, _COLON = ord("."), ord(":")


def packed_text(texts: pl.Series) -> NDArray[np.uint8]:
    """The bytes of a text column for a kernel, each value followed by a zero byte."""
    joined = texts.fill_null("").str.join("\0").cast(pl.Binary).item() + b"\0"
    data = np.frombuffer(joined, np.uint8)
    if len(data) - np.count_nonzero(data) > max(len(texts), 1):
        return packed_text(texts.str.replace_all("\0", "?", literal=True))
    return data


def parse_addresses(texts: pl.Series) -> tuple[Halves, Halves, NDArray[np.bool_]]:
    """The high halves, the low halves, and which of the texts were addresses at all."""
    halves = np.zeros((2, len(texts)), np.uint64)
    valid = np.zeros(len(texts), np.bool_)
    _parse_all(packed_text(texts), halves, valid)
    return halves[0], halves[1], valid


def address_text(hi: int, lo: int) -> str:
    if hi == 0 and lo >> 32 == 0xFFFF:
        return f"{lo >> 24 & 255}.{lo >> 16 & 255}.{lo >> 8 & 255}.{lo & 255}"
    return str(IPv6Address(hi << 64 | lo))


def address_texts(frame: pl.DataFrame, end: str) -> pl.Series:
    """The addresses whose halves are in the columns `{end}_hi` and `{end}_lo`."""
    halves = frame.select(hi=f"{end}_hi", lo=f"{end}_lo")
    distinct = halves.unique()
    texts = pl.Series(end, [address_text(*pair) for pair in distinct.iter_rows()], pl.String)
    return halves.join(distinct.with_columns(texts), ["hi", "lo"], maintain_order="left")[end]


def in_networks(hi: Halves, lo: Halves, networks: Iterable[Network]) -> NDArray[np.bool_]:
    """Which addresses lie in any of a few networks."""
    patterns = []
    for network in networks:
        first = int(network.network_address) | (IPV4_PREFIX if network.version == 4 else 0)
        mask = -1 << (network.max_prefixlen - network.prefixlen)
        patterns.append((mask >> 64 & _LOW, first >> 64, mask & _LOW, first & _LOW))
    inside = np.zeros(len(hi), np.bool_)
    _match(frozen(hi), frozen(lo), np.array(patterns, np.uint64).reshape(-1, 4), inside)
    return inside


@kernel
def _match(hi: Halves, lo: Halves, patterns: Halves, inside: NDArray[np.bool_]) -> None:
    for index in range(len(patterns)):
        mask_hi, first_hi, mask_lo, first_lo = patterns[index]
        for row in range(len(inside)):
            inside[row] |= (hi[row] & mask_hi == first_hi) & (lo[row] & mask_lo == first_lo)


@kernel(inline="always")
def _dotted_quad(text: NDArray[np.uint8], start: int) -> tuple[int, int]:
    """The value of a.b.c.d up to the next zero byte, or -1, and where that byte is."""
    value = part = digits = dots = 0
    at, sound = start, True
    # Dots and digits come in no pattern that a branch could predict, so there is none here.
    while text[np.uint64(at)]:
        digit, dot = int(text[np.uint64(at)]) - 48, text[np.uint64(at)] == _DOT
        sound &= (dot & (digits > 0)) | ((digit >= 0) & (digit <= 9) & (digits < 3))
        value = value << 8 | part if dot else value
        part = 0 if dot else part * 10 + digit
        digits = 0 if dot else digits + 1
        sound &= part < 256
        dots += dot
        at += 1
    return (value << 8 | part if sound and dots == 3 and digits else -1), at


@kernel
def _hextets(text: NDArray[np.uint8], start: int, end: int, groups: NDArray[np.int64]) -> bool:
    """Fill `groups` with the eight 16-bit groups of an IPv6 address; false if it is not one."""
    count, gap, at = 0, -1, start
    if end - start >= 2 and text[at] == _COLON and text[at + 1] == _COLON:
        gap, at = 0, at + 2
    while at < end:
        first, value = at, 0
        while at < end and at - first < 4:
            char = int(text[at])
            if 48 <= char <= 57:
                value = value << 4 | (char - 48)
            elif 97 <= char | 32 <= 102:
                value = value << 4 | ((char | 32) - 87)
            else:
                break
            at += 1
        if at == first or count == 8:
            return False
        if at < end and text[at] == _DOT:
            quad, _ = _dotted_quad(text, first)
            if quad < 0 or count > 6:
                return False
            groups[count], groups[count + 1] = quad >> 16, quad & 0xFFFF
            count += 2
            break
        groups[count] = value
        count += 1
        if at < end:
            if text[at] != _COLON or at + 1 == end:
                return False
            at += 1
            if text[at] == _COLON and gap < 0:
                gap, at = count, at + 1
    if gap < 0 or count == 8:
        return gap < 0 and count == 8
    for index in range(7, gap - 1, -1):
        source = index - (8 - count)
        groups[index] = groups[source] if source >= gap else 0
    return True


@kernel
def _parse_all(text: NDArray[np.uint8], halves: Halves, valid: NDArray[np.bool_]) -> None:
    groups = np.zeros(8, np.int64)
    start = 0
    for row in range(len(valid)):
        quad, end = _dotted_quad(text, start)

        if quad >= 0:
            halves[1, row], valid[row] = IPV4_PREFIX | quad, True
        elif _hextets(text, start, end, groups):
            for half in range(2):
                value = 0
                for index in range(4):
                    value = value << 16 | groups[4 * half + index]
                halves[half, row] = value
            valid[row] = True
        start = end + 1
