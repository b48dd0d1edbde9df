"""Bounding the detail kept for one host, so that a scan or a spoofed flood cannot fill memory.

A crowd is the cells of one host and hour with the same protocol, direction and outcome, and ports
in the same one of 64 lanes. Past its cap, a crowd keeps the cells whose peer and port hash lowest,
and the rest fold into one cell. A cell that is kept at the end was never folded on the way, so the
result does not depend on when folding ran. The highest hash kept also tells how many there were.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowjury.activity import cell as c
from flowjury.activity.grouping import Indices, group_numbers
from flowjury.core.machine import AHEAD, Record, hot_step, prefetch, signed, stage
from flowjury.core.threads import in_slices

CONVERSATIONS = 65_536  # answered, or with a listed peer: a proxy's busiest hour fits
FAILURES = 1024  # four whole /24 networks are counted exactly
VISITORS = 4096  # answered, from outside
PROBES = 32  # unanswered, from outside, in a single lane: the Internet's background noise
LANES = 64  # so that a scan of one port does not crowd out a dead server on another


_SLICE = 1 << 16  # cells for a core at a time
_RANK_BITS = 36  # of a 64-bit sort key; the crowd's number takes the rest


def fold(cells: c.Cells, folded: c.Cells) -> tuple[NDArray[np.bool_], c.Cells]:
    """Which cells stay, and the folded cells with the others added."""
    rows, numbers, ranks, caps, count = _crowds(cells, folded)
    own = numbers[: len(rows)]
    over = np.flatnonzero(np.bincount(own, minlength=count)[own] > caps)
    keys = own[over] << _RANK_BITS | ranks[over]
    ordered = np.sort(keys)
    crowds = np.flatnonzero(np.bincount(own[over], minlength=count))
    last = np.zeros(count, np.int64)
    last[own[over]] = caps[over] - 1
    last[crowds] = ordered[np.searchsorted(ordered, crowds << _RANK_BITS) + last[crowds]]
    leaving = over[keys > last[own[over]]]

    places = np.full(count, -1)
    totals = np.empty(len(folded) + len(crowds), c.CELL)
    used = _gather(folded, np.arange(len(folded)), numbers[len(rows) :], places, totals, 0)
    used = _gather(cells, rows[leaving], own[leaving], places, totals, used)
    stays = np.ones(len(cells), np.bool_)
    stays[rows[leaving]] = False
    return stays, totals[:used]


def folded_channels(cells: c.Cells, folded: c.Cells, hours: Indices) -> Indices:
    """Estimate how many channels each folded cell stands for.

    `hours` counts the cells of each cell's channel. Targets that return every hour are then
    counted once, not once an hour.
    """
    if not len(folded):
        return np.zeros(0, np.int64)
    rows, numbers, ranks, _, count = _crowds(cells, folded)
    own, theirs = numbers[: len(rows)], numbers[len(rows) :]
    highest = np.ones(count, np.int64)
    np.maximum.at(highest, own, ranks)
    kept = np.maximum(np.bincount(own, minlength=count)[theirs], 1)
    novelty = np.bincount(own, (1 << 20) // hours[rows], count)[theirs] / (1 << 20) / kept
    others = (kept - 1) * (1 << _RANK_BITS) / highest[theirs] - kept
    return np.clip(others * novelty, 1, folded["flows"]).astype(np.int64)


def _crowds(cells: c.Cells, folded: c.Cells) -> tuple[Indices, Indices, Indices, Any, int]:
    """The rows of `cells` that may be in a full crowd, their crowds, ranks and caps, and a count.

    The crowds of `folded` follow theirs. Most crowds are small, which a count by hash shows.
    """
    buckets, caps = np.empty((2, len(cells)), np.int32)
    mask = (1 << (len(cells) // 16).bit_length()) - 1
    in_slices(lambda cut: _bucket(cells[cut], mask, buckets[cut], caps[cut]), len(cells), _SLICE)
    full = np.empty((2, len(folded)), np.int32)
    _bucket(folded, mask, *full)
    sizes = np.zeros(mask + 1, np.int32)
    sizes[full[0]] = CONVERSATIONS
    rows = np.empty(len(cells), np.int64)
    rows = rows[: _overfull(buckets, caps, sizes, rows)]
    size = len(rows) + len(folded)
    hashes, ranks = np.empty(size, np.uint64), np.empty(size, np.int64)
    _describe(cells, rows, hashes, ranks)
    _describe(folded, np.arange(len(folded)), hashes[len(rows) :], ranks[len(rows) :])
    numbers, count = group_numbers(hashes)
    return rows, numbers, ranks[: len(rows)], caps[rows], count


@hot_step
def _crowd(cell: Record) -> tuple[int, int]:
    """A hash that names the cell's crowd, and that crowd's cap."""
    answered, inbound = cell.flags & c.OUTCOME <= c.ANSWERED, cell.flags & c.INBOUND != 0
    cap, lane = CONVERSATIONS if answered else FAILURES, cell.port % LANES
    if inbound and not answered:
        cap, lane = PROBES, 0
    elif cell.flags & c.LISTED:
        cap = CONVERSATIONS
    elif inbound:
        cap = VISITORS
    tag = np.int64(cell.hour) << 32 | lane << 16 | np.int64(cell.proto) << 8 | cell.flags
    host = c.mix(c.address_key(cell.host_hi, cell.host_lo), np.uint64(0))
    return signed(c.mix(host, np.uint64(tag))), cap


@stage
def _bucket(cells: c.Cells, mask: int, buckets: Any, caps: Any) -> None:
    for row in range(len(cells)):
        code, caps[row] = _crowd(cells[row])
        buckets[row] = code & mask


@stage
def _overfull(buckets: Any, caps: Any, sizes: Any, rows: Indices) -> int:
    """Add the cells to their buckets' sizes; list and count those whose bucket passes their cap."""
    for bucket in buckets:
        sizes[bucket] += 1
    count = 0
    for row in range(len(buckets)):
        rows[count] = row
        count += sizes[buckets[row]] > caps[row]
    return count


@stage
def _describe(cells: c.Cells, rows: Indices, hashes: Any, ranks: Indices) -> None:
    for place, row in enumerate(rows):
        prefetch(cells, rows[min(place + AHEAD, len(rows) - 1)])
        hashes[place] = _crowd(cells[row])[0]
        ranks[place] = c.target_hash(cells[row]) >> np.uint64(64 - _RANK_BITS)


@stage
def _gather(
    cells: c.Cells, rows: Indices, crowds: Indices, places: Indices, totals: c.Cells, used: int
) -> int:
    for index, row in enumerate(rows):
        prefetch(cells, rows[min(index + AHEAD, len(rows) - 1)])
        if places[crowds[index]] < 0:
            places[crowds[index]], totals[used] = used, cells[row]
            used += 1
        else:
            c.absorb(totals[places[crowds[index]]], cells[row])
    return used
