"""The plain numbers and IPv4 addresses of clean rows, in one pass that also checks their width.

Polars splits cells quickly, but converting them took most of the time of a whole `detect`. This
takes only digits with at most a decimal point, and gives up on anything else.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.core.addresses import IPV4_PREFIX
from flowjury.core.compiled import kernel
from flowjury.flows.lines import MAX_LINE_BYTES

WHOLE, DECIMAL, ADDRESS = 1, 2, 3
_NEWLINE, _DASH, _POINT, _ZERO = b"\n-.0"
_ONE = np.uint64(1)  # unsigned indices spare Numba's check for negative ones
_MAX_DIGITS = 18  # that cannot overflow
_EXACT = 1 << 53  # up to here, one division by a power of ten rounds as a full parser would
_POWERS = np.array([float(10**n) for n in range(_MAX_DIGITS + 1)])


def read_digits(
    data: bytes, count: int, separator: str, width: int, wanted: dict[str, tuple[int, int]]
) -> pl.DataFrame | None:
    """The columns in `wanted` (name -> place and kind), or None if any row is not clean.

    `-` and an empty cell are null. An address gives its low half, or 0 if it is not IPv4.
    """
    kinds, slots = np.zeros((2, width), np.int64)
    for slot, (place, kind) in enumerate(wanted.values()):
        kinds[place], slots[place] = kind, slot
    cells = np.empty((len(wanted), count), np.int64)
    text = np.frombuffer(data, np.uint8)
    if not _scan(text, ord(separator), kinds, slots, cells, cells.view(np.float64)):
        return None
    return pl.DataFrame(
        [_column(name, wanted[name][1], row) for name, row in zip(wanted, cells, strict=True)]
    )


def _column(name: str, kind: int, cells: NDArray[np.int64]) -> pl.Series:
    if kind == ADDRESS:
        return pl.Series(name, cells.view(np.uint64))
    column = pl.Series(name, cells.view(np.float64) if kind == DECIMAL else cells)
    return column.set(column < 0, None) if cells.min() < 0 else column


@kernel
def _is_digit(byte: int) -> bool:
    return (byte >= _ZERO) & (byte <= _ZERO + 9)


@kernel(error_model="numpy")
def _scan(
    text: NDArray[np.uint8],
    separator: int,
    kinds: NDArray[np.int64],
    slots: NDArray[np.int64],
    wholes: NDArray[np.int64],
    decimals: NDArray[np.float64],
) -> bool:
    """Null is -1. No loop passes a newline, and the text has one for each row."""
    at, last = np.uint64(0), len(kinds) - 1
    for row in range(wholes.shape[1]):
        line = at
        for place in range(last + 1):
            kind, start = kinds[place], at
            if WHOLE <= kind <= DECIMAL:
                value = places = 0
                while _is_digit(text[at]):
                    value, at = value * 10 + (text[at] & 15), at + _ONE
                if at == start:
                    value = -1
                    at += np.uint64(text[at] == _DASH)
                elif kind == DECIMAL and text[at] == _POINT:
                    at += _ONE
                    while _is_digit(text[at]):
                        value, places, at = value * 10 + (text[at] & 15), places + 1, at + _ONE
                if at - start > _MAX_DIGITS or (kind == DECIMAL and value > _EXACT):
                    return False
                if kind == WHOLE:
                    wholes[slots[place], row] = value
                else:
                    decimals[slots[place], row] = value / _POWERS[places]
            else:
                if kind == ADDRESS:
                    value = 0
                    for octet in range(4):
                        part, first = 0, at
                        while _is_digit(text[at]):
                            part, at = part * 10 + (text[at] & 15), at + _ONE
                        ended = text[at] == (_POINT if octet < 3 else separator)
                        if not (ended and 0 < at - first <= 3 and part < 256):
                            value = -1
                            break
                        value, at = value << 8 | part, at + np.uint64(octet < 3)
                    wholes[slots[place], row] = 0 if value < 0 else IPV4_PREFIX | value
                while text[at] != separator and text[at] != _NEWLINE:
                    at += _ONE
            if text[at] != (separator if place < last else _NEWLINE):
                return False
            at += _ONE
        if not len(kinds) < at - line <= MAX_LINE_BYTES:  # the shortest is a row of empty cells
            return False
    return True
