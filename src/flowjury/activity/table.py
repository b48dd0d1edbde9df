"""The activity table: add batches, merge tables, let old hours go."""

import struct
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowjury.activity import cell as c
from flowjury.activity.caps import fold
from flowjury.activity.grouping import empty_slots
from flowjury.activity.intake import Columns, fill
from flowjury.core.errors import FlowjuryError
from flowjury.core.machine import Record, hot_step, mix, prefetch, signed, stage, step

VERSION = 1
_HEADER = struct.Struct("<4sIQQ")  # magic, version, cells, folded cells
_MAGIC = b"FJAC"
_BLOCK = 64  # cells whose places are fetched from memory together, before any of them is added
_ROUND = 1 << 17  # cells for which room is made at a time
_FOLD_AFTER = 1 << 20  # new cells, at the least, between two rounds of folding


class Activity:
    """Cells in a hash table, and each host's folded totals. See `cell` and `caps`."""

    def __init__(self, *, capped: bool = True) -> None:
        self._capped = capped
        self._cells: c.Cells = np.empty(0, c.CELL)
        self._folded: c.Cells = np.empty(0, c.CELL)
        self._slots = empty_slots(0)
        self._places = np.empty(_BLOCK, np.int64)  # scratch
        self._count = 0
        self._indexed = 0  # cells that `_slots` knows; the rest are entered on the next insert
        self._settled = 0  # cells after the last round of folding

    def __len__(self) -> int:
        return self._count + len(self._folded)

    def add(self, flows: Columns) -> None:
        block = np.empty(_BLOCK, c.CELL)
        for start in range(0, len(flows.ts), _ROUND):
            stop = min(start + _ROUND, len(flows.ts))
            self._make_room(stop - start)
            table = self._cells, self._count, self._slots, self._places
            self._grown_to(_add_flows(*table, block, flows, start, stop))

    def merge(self, other: "Activity") -> None:
        self._include(other._cells[: other._count], other._folded)

    def settled(self) -> tuple[c.Cells, c.Cells]:
        """The cells within the caps, and the folded cells. Valid until the table next changes."""
        if self._capped and self._settled != self._count:
            stays, self._folded = fold(self._cells[: self._count], self._folded)
            self._keep(stays)
        return self._cells[: self._count], self._folded

    def hours(self) -> dict[int, int]:
        """Flows by hour since 1970, in order."""
        parts = self._cells[: self._count], self._folded
        hours, flows = (np.concatenate([p[name] for p in parts]) for name in ("hour", "flows"))
        distinct, numbers = np.unique(hours, return_inverse=True)
        return dict(zip(distinct.tolist(), map(int, np.bincount(numbers, flows)), strict=True))

    def drop_hours(self, hours: Collection[int]) -> None:
        cells, folded = self.settled()
        self._keep(~np.isin(cells["hour"], list(hours)))
        self._folded = folded[~np.isin(folded["hour"], list(hours))]

    def shards(self, count: int) -> list["Activity"]:
        """Split by host. The same host falls in the same shard of any table."""

        parts = self.settled()
        places = [
            ((part["host_hi"] ^ part["host_lo"]) * np.uint64(0x9E3779B97F4A7C15) >> 32) % count
            for part in parts
        ]
        return [
            Activity.of(parts[0][places[0] == n], parts[1][places[1] == n]) for n in range(count)
        ]

    def to_bytes(self) -> bytes:
        cells, folded = self.settled()
        header = _HEADER.pack(_MAGIC, VERSION, len(cells), len(folded))
        return b"".join([header, cells.view(np.uint8).data, folded.view(np.uint8).data])

    @classmethod
    def from_bytes(cls, data: bytes) -> "Activity":
        magic, version, count, folded = _HEADER.unpack_from(data[: _HEADER.size].ljust(24))
        if magic == _MAGIC and version > VERSION:
            raise FlowjuryError("the stored activity is from a later version of flowjury")
        if magic != _MAGIC or len(data) != _HEADER.size + (count + folded) * c.CELL.itemsize:
            raise FlowjuryError("the stored activity is damaged")
        cells = np.frombuffer(data, np.uint8, offset=_HEADER.size).copy().view(c.CELL)
        return cls.of(cells[:count], cells[count:])

    @classmethod
    def of(cls, cells: c.Cells, folded: c.Cells) -> "Activity":
        """A table of any part of what `settled` gave."""
        activity = cls()
        activity._include(cells, folded)
        return activity

    def _include(self, cells: c.Cells, folded: c.Cells) -> None:
        if len(folded):
            _, self._folded = fold(cells[:0], np.concatenate([self._folded, folded], dtype=c.CELL))
        for start in range(0, len(cells), _ROUND):
            self._make_room(len(part := cells[start : start + _ROUND]))
            self._grown_to(_add_cells(self._cells, self._count, self._slots, self._places, part))

    def _make_room(self, more: int) -> None:
        needed = self._count + more
        if needed > len(self._cells):
            # Pages count as memory only once written, so room to spare costs nothing.
            grown = np.empty(needed * (32 if needed < _FOLD_AFTER // 4 else 4), c.CELL)
            grown[: self._count].view(np.uint8)[:] = self._cells[: self._count].view(np.uint8)
            self._cells = grown
        if 2 * needed > len(self._slots) or self._indexed != self._count:
            self._slots = empty_slots(2 * needed)
            _index(self._cells[: self._count], self._slots, self._places)

    def _grown_to(self, count: int) -> None:
        self._indexed = self._count = count
        if self._count - self._settled > max(_FOLD_AFTER, self._settled):
            self.settled()

    def _keep(self, stays: NDArray[np.bool_]) -> None:
        self._settled = self._count = _compact(self._cells, stays)
        if self._count != len(stays):
            self._indexed, self._slots = -1, empty_slots(0)


@stage
def _add_flows(
    table: c.Cells,
    count: int,
    slots: Any,
    places: Any,
    block: c.Cells,
    flows: Columns,
    start: int,
    stop: int,
) -> int:
    for first in range(start, stop, _BLOCK):
        cells = block[: stop - first]
        for index in range(len(cells)):
            fill(cells[index], flows, first + index)
        count = _upsert(table, count, slots, places, cells)
    return count


@stage
def _add_cells(table: c.Cells, count: int, slots: Any, places: Any, cells: c.Cells) -> int:
    for first in range(0, len(cells), _BLOCK):
        count = _upsert(table, count, slots, places, cells[first : first + _BLOCK])
    return count


@stage
def _index(table: c.Cells, slots: Any, places: Any) -> None:
    """Enter distinct cells in empty slots."""
    for first in range(0, len(table), _BLOCK):
        cells = table[first : first + _BLOCK]
        _locate(cells, slots, places)
        for index in range(len(cells)):
            slot = places[index]
            while slots[slot] >= 0:
                slot = (slot + 1) & (len(slots) - 1)
            slots[slot] = first + index


@hot_step
def _locate(cells: c.Cells, slots: Any, places: Any) -> None:
    """The first slot to try for each cell."""
    for index in range(len(cells)):
        cell = cells[index]
        code = mix(signed(cell.hour) << 32 | signed(cell.port << 16 | cell.proto << 8 | cell.flags))
        for half in (cell.host_hi, cell.host_lo, cell.peer_hi, cell.peer_lo):
            code = mix(code ^ signed(half))
        places[index] = code & (len(slots) - 1)
        prefetch(slots, places[index])


@step
def _upsert(table: c.Cells, count: int, slots: Any, places: Any, cells: c.Cells) -> int:
    """Add each cell of a block to its twin in `table`, or append it. Returns the new count."""
    _locate(cells, slots, places)
    for index in range(len(cells)):
        prefetch(table, max(slots[places[index]], 0))
    for index in range(len(cells)):
        new, slot = cells[index], places[index]
        while slots[slot] >= 0 and not _twins(table[slots[slot]], new):
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] >= 0:
            c.absorb(table[slots[slot]], new)
        else:
            slots[slot], table[count] = count, new
            count += 1
    return count


@hot_step
def _twins(one: Record, other: Record) -> bool:
    return (
        one.peer_lo == other.peer_lo
        and one.host_lo == other.host_lo
        and one.hour == other.hour
        and one.port == other.port
        and one.flags == other.flags
        and one.proto == other.proto
        and one.peer_hi == other.peer_hi
        and one.host_hi == other.host_hi
    )


@stage
def _compact(table: c.Cells, stays: NDArray[np.bool_]) -> int:
    """Fill the gaps from the end, which moves the fewest cells."""
    count = len(stays)
    for row in range(len(stays) - 1, -1, -1):
        if not stays[row]:
            count -= 1
            table[row] = table[count]
    return count
