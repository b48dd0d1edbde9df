"""Rewriting quoted cells so that each row is one line of plain CSV."""

import csv
import re
from itertools import pairwise

import numpy as np

from flowjury.flows.layout import Layout, split_header
from flowjury.flows.lines import MAX_LINE_BYTES, Lines, count_lines, decode

_BREAK = re.compile(rb"(?:\r?\n)+")
_ARFF_QUOTED = re.compile(rb"""(['"])((?:\\.|(?!\1)[^\\\n])*)\1""")
_ARFF_ESCAPE = re.compile(rb"""\\(['"\\%])""")


def rows_on_one_line(data: bytes, width: int | None = None) -> bytes:
    """CSV of whole lines, with each line break inside a quoted cell turned into a space.

    Blank lines follow a joined row, so that all later lines keep their numbers. Give the table's
    `width` where it is known: it tells such a cell from two stray quotes with rows between them.
    """
    if b'"' not in data:
        return data
    lines = Lines.measure(data, count_lines(data), '"')
    ends, unbalanced = lines.lengths.cumsum(), np.flatnonzero(lines.marks % 2)
    parts, done = [], 0
    for first, last in pairwise(unbalanced):
        start, end = ends[first] - lines.lengths[first], ends[last]
        if start >= done and end - start <= MAX_LINE_BYTES and _is_one_row(data[start:end], width):
            row = _BREAK.sub(b" ", data[start : end - 1])
            parts += [data[done:start], row, b"\n" * int(last - first + 1)]
            done = end
    return b"".join([*parts, data[done:]]) if parts else data


def open_row(data: bytes, start: int, stop: int, layout: Layout) -> int:
    """Where a row begins that has a quoted cell still open at `stop`; `stop` if there is none.

    A quote that whole rows follow is a stray one, and holds nothing up.
    """
    if data.find(b'"', start, stop) < 0 or data.count(b'"', start, stop) % 2 == 0:
        return stop
    separator, end = (layout.separator or ",").encode(), stop
    while end > max(start, stop - MAX_LINE_BYTES):
        begin = max(data.rfind(b"\n", start, end - 1) + 1, start)
        parts = data[begin:end].split(b'"')
        if len(parts) % 2 == 0:
            return begin
        if b"".join(parts[::2]).count(separator) == len(layout.columns) - 1:
            break
        end = begin
    return stop


def _is_one_row(data: bytes, width: int | None) -> bool:
    lines = decode(data).lstrip("\ufeff").split("\n")[:-1]
    # Only what lies outside the quotes can show the separator.
    separator, _ = split_header("_".join("".join(lines).split('"')[::2]))
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    if len(rows) > 1 or width is None:
        return len(rows) == 1
    whole_rows = sum(line.count(separator) == width - 1 for line in lines)
    return not any(rows[0][width:]) and 2 * whole_rows <= len(lines)


def arff_as_csv(data: bytes) -> bytes:
    """ARFF quotes with either mark, and escapes with a backslash."""
    if b"\\" not in data and b'"' not in data:
        return data.replace(b"'", b'"')

    def quoted(cell: re.Match[bytes]) -> bytes:
        return b'"' + _ARFF_ESCAPE.sub(rb"\1", cell[2]).replace(b'"', b'""') + b'"'

    return _ARFF_QUOTED.sub(quoted, data)
