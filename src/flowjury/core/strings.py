"""A column of short texts as a matrix that a kernel can read.

Polars lends its strings through Arrow's C interface, in the "string view" layout. A view is 16
bytes: the length, and then either the text itself, if that is 12 bytes at most, or its first four
bytes, the number of a buffer, and its offset there.
"""

from functools import cache
from typing import Any

import nanoarrow
import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.core.machine import LOW32, hot_step, peek8, peek64, stage

Words = NDArray[np.uint64]

_INLINE = 12
_FACTOR, _SHIFT = 0x2545F4914F6CDD1D, 56  # a hash is the top byte of a product
_VALIDITY, _VIEWS, _FIRST_BUFFER = range(3)


def fixed_width(texts: pl.Series, words: int) -> tuple[Words, NDArray[np.int32]]:
    """Each text in a row of so many 8-byte words, padded with zero bytes, and its length.

    A null, or a text that does not fit, is all zeros and has a length of -1.
    """
    matrix, lengths = np.empty((len(texts), words), np.uint64), np.empty(len(texts), np.int32)
    start, starts = 0, tuple(range(0, 8 * words, 8))  # a tuple, so that the loop over it unrolls
    for chunk in nanoarrow.c_array_stream(texts):
        if chunk.schema.format != "vu":
            raise TypeError(f"{texts.name} holds {texts.dtype}, not text")
        rows = slice(start, start := start + chunk.length)
        _copy(np.array(chunk.buffers, np.int64), chunk.offset, starts, matrix[rows], lengths[rows])
    return matrix, lengths


def text_codes(texts: pl.Series, names: tuple[str, ...]) -> NDArray[np.int8]:
    """Where each text is among a few names of up to eight bytes, or -1."""
    matrix, lengths = fixed_width(texts, 1)
    codes = np.empty(len(texts), np.int8)
    _look_up(matrix.ravel(), lengths, *_dictionary(names), codes)
    return codes


@cache
def _dictionary(names: tuple[str, ...]) -> tuple[NDArray[Any], int]:
    """A hash table of the names, and a multiplier that gives each a slot of its own."""
    words, factor = np.array(names, "S8").view(np.int64), _FACTOR
    while len(set(slots := words * factor >> _SHIFT & 255)) < len(names):
        factor = (factor + 2 * _FACTOR) % (1 << 63)
    table = np.full(256, -1, [("word", "i8"), ("length", "i4"), ("code", "i4")])
    table[slots] = list(zip(words, map(len, names), range(len(names)), strict=True))
    return table, factor


@stage
def _copy(
    buffers: NDArray[np.int64],
    offset: int,
    starts: tuple[int, ...],
    matrix: Words,
    lengths: NDArray[np.int32],
) -> None:
    """Long and short texts come in no pattern, so every choice here is one that needs no branch."""
    words, validity, views = len(starts), buffers[_VALIDITY], buffers[_VIEWS]
    for row in range(len(lengths)):
        at = offset + row
        view = views + 16 * at
        present = peek8(validity + (at >> 3)) >> (at & 7) & 1 if validity else 1
        size, place = peek64(view) & LOW32, peek64(view + 8)
        size |= -np.int64((size > 8 * words) | (present == 0))
        apart = -np.int64(size > _INLINE)
        buffer = buffers[np.uint64(_FIRST_BUFFER + (place & LOW32 & apart))]
        text = (buffer + (place >> 32)) & apart | (view + 4) & ~apart
        lengths[row] = size
        for word in range(words):
            matrix[row, word] = _word(text, size, 8 * word)


@hot_step
def _word(text: int, size: int, start: int) -> np.uint64:
    """The text's eight bytes from `start`. It reads nothing outside the text or its view."""
    last, left = max(min(start, size - 8), 0), max(min(size - start, 8), 0)
    bits = np.uint64(peek64(text + last)) >> np.uint64(8 * (start - last) & 63)
    return bits & np.uint64((1 << 4 * left << 4 * left) - 1)


@stage
def _look_up(
    words: Words, lengths: NDArray[np.int32], table: Any, factor: int, codes: NDArray[np.int8]
) -> None:
    for row in range(len(codes)):
        word = np.int64(words[row])
        entry = table[word * factor >> _SHIFT & 255]
        codes[row] = entry.code | -np.int8((entry.word != word) | (entry.length != lengths[row]))
