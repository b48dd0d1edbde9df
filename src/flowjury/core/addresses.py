"""IP addresses as 128-bit numbers, in two 64-bit halves. IPv4 sits in ::ffff:0:0/96."""

from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Address, IPv6Network

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.core.compiled import frozen, kernel
from flowjury.core.machine import LOW32, Bytes, hot_step, le64, mix, signed, stage, step
from flowjury.core.strings import Words, fixed_width

Network = IPv4Network | IPv6Network
Halves = NDArray[np.uint64]

IPV4_PREFIX = 0xFFFF << 32
_LOW = (1 << 64) - 1
_DOT, _COLON = ord("."), ord(":")
_IPV4_WORDS, _IPV6_WORDS = 2, 6  # room for the longest spellings, of 15 and 45 bytes
_REMEMBERED = 4096


def parse_addresses(texts: pl.Series) -> tuple[Halves, Halves, NDArray[np.bool_]]:
    """The high halves, the low halves, and which of the texts were addresses at all."""
    hi, lo = np.zeros(len(texts), np.uint64), np.empty(len(texts), np.uint64)
    valid = np.empty(len(texts), np.bool_)
    words, lengths = fixed_width(texts, _IPV4_WORDS)
    _parse_ipv4(words.ravel(), lengths, lo, valid)
    if not valid.all():
        rest = np.flatnonzero(~valid)
        words, lengths = fixed_width(texts.filter(pl.Series(~valid)), _IPV6_WORDS)
        scratch = np.zeros(8, np.int64), np.zeros(_REMEMBERED, np.int64)
        _parse_ipv6(words.view(np.uint8).ravel(), words, lengths, rest, hi, lo, valid, *scratch)
    return hi, lo, valid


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


@hot_step
def _dotted_quad(front: np.uint64, back: np.uint64, length: int) -> int:
    """The value of a.b.c.d, or -1, from its first and second eight bytes.

    It has no branch and no look-up, so that the compiler can do several addresses at once.
    """
    value, sound = 0, True
    for octet in range(4):
        digits = np.int64(front) & LOW32 ^ 0x30303030
        other = (digits + 0x767676 | digits) & 0x808080  # a bit for each byte that is no digit
        count = (other & 0x80 == 0) + np.int64(other & 0x8080 == 0) + (other == 0)
        closed = digits >> 8 * count & 255 == _DOT ^ 0x30 if octet < 3 else length == count
        digits <<= 8 * (3 - count)
        part = (digits & 255) * 100 + (digits >> 8 & 255) * 10 + (digits >> 16 & 255)
        sound &= (count > 0) & (part < 256) & closed
        value, length, used = value << 8 | part, length - count - 1, np.uint64(8 * count + 8)
        front, back = front >> used | back << np.uint64(64) - used, back >> used
    return value if sound else -1


@stage
def _parse_ipv4(
    words: Words, lengths: NDArray[np.int32], lo: Halves, valid: NDArray[np.bool_]
) -> None:
    for row in range(len(lengths)):
        at = np.uint64(_IPV4_WORDS * row)
        quad = _dotted_quad(words[at], words[at + np.uint64(1)], signed(lengths[row]))
        lo[row], valid[row] = IPV4_PREFIX | quad if quad >= 0 else 0, quad >= 0


@step
def _hextets(text: Bytes, start: int, end: int, groups: NDArray[np.int64]) -> bool:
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
            if count > 6:
                return False
            front, back = np.uint64(le64(text, first)), np.uint64(le64(text, first + 8))
            quad = _dotted_quad(front, back, end - first)
            if quad < 0:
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


@stage
def _parse_ipv6(
    text: Bytes,
    words: Words,
    lengths: NDArray[np.int32],
    rows: NDArray[np.int64],
    hi: Halves,
    lo: Halves,
    valid: NDArray[np.bool_],
    groups: NDArray[np.int64],
    latest: NDArray[np.int64],
) -> None:
    """`text` is the bytes of `words`. Addresses recur, so `latest` keeps a text for each hash."""
    for place, row in enumerate(rows):
        code = 0
        for word in range(_IPV6_WORDS):
            code = mix(code ^ signed(words[place, word]))
        twin, latest[code % _REMEMBERED] = latest[code % _REMEMBERED], place
        same = (twin < place) & (lengths[twin] == lengths[place])
        for word in range(_IPV6_WORDS):
            same &= words[twin, word] == words[place, word]
        start = 8 * _IPV6_WORDS * place
        if same:
            hi[row], lo[row], valid[row] = hi[rows[twin]], lo[rows[twin]], valid[rows[twin]]
        elif _hextets(text, start, start + lengths[place], groups):
            hi[row] = groups[0] << 48 | groups[1] << 32 | groups[2] << 16 | groups[3]
            lo[row] = groups[4] << 48 | groups[5] << 32 | groups[6] << 16 | groups[7]
            valid[row] = True
