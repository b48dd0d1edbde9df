"""The activity table: add batches, merge tables, let old hours go."""

import struct
from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.activity import cell as c
from flowjury.activity.caps import fold
from flowjury.activity.grouping import empty_slots
from flowjury.activity.intake import single_cells
from flowjury.core.compiled import kernel
from flowjury.core.errors import FlowjuryError
from flowjury.core.home import Home

VERSION = 1
_HEADER = struct.Struct("<4sIQQ")  # magic, version, cells, folded cells
_MAGIC = b"FJAC"
_BLOCK = 4096  # cells inserted at a time, so that their slots stay in cache between two passes
_FOLD_AFTER = 1 << 19  # new cells, at the least, between two rounds of folding


class Activity:
    """Cells in a hash table, and each host's folded totals. See `cell` and `caps`."""

    def __init__(self, *, capped: bool = True) -> None:
        self._capped = capped
        self._cells: c.Cells = np.empty(0, c.CELL)
        self._folded: c.Cells = np.empty(0, c.CELL)
        self._slots = empty_slots(0)
        self._count = 0
        self._indexed = 0  # cells that `_slots` knows; the rest are entered on the next insert
        self._settled = 0  # cells after the last round of folding

    def __len__(self) -> int:
        return self._count + len(self._folded)

    def add(
        self,
        batch: pl.DataFrame,
        home: Home,
        marked: NDArray[np.bool_] | None = None,
        listed: NDArray[np.bool_] | None = None,
    ) -> None:
        """Add flows. `marked` ones were flagged by a model; `listed` ones have a known-bad end."""
        for cells in single_cells(batch, home, marked, listed):
            self._insert(cells)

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
        for start in range(0, len(cells), _BLOCK):
            self._insert(cells[start : start + _BLOCK])

    def _insert(self, cells: c.Cells) -> None:
        needed = self._count + len(cells)
        if needed > len(self._cells):
            # Pages count as memory only once written, so room to spare costs nothing.
            grown = np.empty(needed * (32 if needed < _FOLD_AFTER // 2 else 4), c.CELL)
            grown[: self._count].view(np.uint8)[:] = self._cells[: self._count].view(np.uint8)
            self._cells = grown
        if 2 * needed > len(self._slots) or self._indexed != self._count:
            self._slots = empty_slots(2 * needed)
            for start in range(0, self._count, _BLOCK):
                old = self._cells[start : min(start + _BLOCK, self._count)]
                _upsert(self._cells, start, self._slots, old, np.empty(len(old), np.int64))
        places = np.empty(len(cells), np.int64)
        self._indexed = self._count = _upsert(self._cells, self._count, self._slots, cells, places)
        if self._count - self._settled > max(_FOLD_AFTER, self._settled):
            self.settled()

    def _keep(self, stays: NDArray[np.bool_]) -> None:
        self._settled = self._count = _compact(self._cells, stays)
        if self._count != len(stays):
            self._indexed, self._slots = -1, empty_slots(0)


@kernel
def _upsert(table: c.Cells, count: int, slots: Any, cells: c.Cells, places: Any) -> int:
    """Add each cell to its twin in `table`, or append it. Returns the new count."""
    mask = len(slots) - 1
    # A first pass with no branch on what it reads lets the processor fetch many slots at once.
    for row in range(len(cells)):
        new = cells[row]
        tag = np.int64(new.hour) << 16 | np.int64(new.proto) << 8 | new.flags
        code = c.mix(c.mix(c.target_hash(new), new.host_lo ^ new.host_hi), np.uint64(tag))
        slot = np.int64(code) & mask
        places[row] = slot | (slots[slot] == -2)
    for row in range(len(cells)):
        new, slot = cells[row], places[row]
        while slots[slot] >= 0:
            old = table[slots[slot]]
            if (
                old.peer_lo == new.peer_lo
                and old.host_lo == new.host_lo
                and old.hour == new.hour
                and old.port == new.port
                and old.flags == new.flags
                and old.proto == new.proto
                and old.peer_hi == new.peer_hi
                and old.host_hi == new.host_hi
            ):
                c.absorb(old, new)
                break
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            slots[slot], table[count] = count, new
            count += 1
    return count


@kernel
def _compact(table: c.Cells, stays: NDArray[np.bool_]) -> int:
    count = 0
    for row in range(len(stays)):
        if stays[row]:
            if count != row:
                table[count] = table[row]
            count += 1
    return count
