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
from flowjury.core.compiled import kernel

CONVERSATIONS = 65_536  # answered, or with a listed peer: a proxy's busiest hour fits
FAILURES = 1024  # four whole /24 networks are counted exactly
VISITORS = 4096  # answered, from outside
PROBES = 32  # unanswered, from outside, in a single lane: the Internet's background noise
LANES = 64  # so that a scan of one port does not crowd out a dead server on another

_RANK_BITS = 36  # of a 64-bit sort key; the crowd's number takes the rest


def fold(cells: c.Cells, folded: c.Cells) -> tuple[NDArray[np.bool_], c.Cells]:
    """Which cells stay, and the folded cells with the others added."""
    numbers, ranks, caps, count = _crowds(cells, folded)
    own = numbers[: len(cells)]
    stays = np.bincount(own, minlength=count)[own] <= caps
    over = np.flatnonzero(~stays)
    keys = own[over] << _RANK_BITS | ranks[over]
    ordered = np.sort(keys)
    crowds = np.flatnonzero(np.bincount(own[over], minlength=count))
    last = np.zeros(count, np.int64)
    last[own[over]] = caps[over] - 1
    last[crowds] = ordered[np.searchsorted(ordered, crowds << _RANK_BITS) + last[crowds]]
    stays[over] = keys <= last[own[over]]

    places = np.full(count, -1)
    totals = np.empty(len(folded) + len(crowds), c.CELL)
    used = _gather(folded, np.arange(len(folded)), numbers[len(cells) :], places, totals, 0)
    used = _gather(cells, np.flatnonzero(~stays), own, places, totals, used)
    return stays, totals[:used]


def folded_channels(cells: c.Cells, folded: c.Cells, hours: Indices) -> Indices:
    """Estimate how many channels each folded cell stands for.

    `hours` counts the cells of each cell's channel. Targets that return every hour are then
    counted once, not once an hour.
    """
    if not len(folded):
        return np.zeros(0, np.int64)
    numbers, ranks, _, count = _crowds(cells, folded)
    own, theirs = numbers[: len(cells)], numbers[len(cells) :]
    highest = np.ones(count, np.int64)
    np.maximum.at(highest, own, ranks)
    kept = np.maximum(np.bincount(own, minlength=count)[theirs], 1)
    novelty = np.bincount(own, (1 << 20) // hours, count)[theirs] / (1 << 20) / kept
    others = (kept - 1) * (1 << _RANK_BITS) / highest[theirs] - kept
    return np.clip(others * novelty, 1, folded["flows"]).astype(np.int64)


def _crowds(cells: c.Cells, folded: c.Cells) -> tuple[Indices, Indices, Indices, int]:
    size = len(cells) + len(folded)
    hashes, ranks, caps = np.empty(size, np.uint64), np.empty(size, int), np.empty(size, int)
    own = len(cells)
    _describe(cells, hashes, ranks, caps)
    _describe(folded, hashes[own:], ranks[own:], caps[own:])
    numbers, count = group_numbers(hashes)
    return numbers, ranks[:own], caps[:own], count


@kernel
def _describe(cells: c.Cells, hashes: Any, ranks: Indices, caps: Indices) -> None:
    for row in range(len(cells)):
        cell = cells[row]
        answered, lane = cell.flags & c.OUTCOME <= c.ANSWERED, cell.port % LANES
        if cell.flags & c.INBOUND and not answered:
            caps[row], lane = PROBES, 0
        elif cell.flags & c.LISTED:
            caps[row] = CONVERSATIONS
        elif cell.flags & c.INBOUND:
            caps[row] = VISITORS
        else:
            caps[row] = CONVERSATIONS if answered else FAILURES
        tag = np.int64(cell.hour) << 32 | lane << 16 | np.int64(cell.proto) << 8 | cell.flags
        host = c.mix(c.address_key(cell.host_hi, cell.host_lo), np.uint64(0))
        hashes[row] = c.mix(host, np.uint64(tag))
        ranks[row] = c.target_hash(cell) >> np.uint64(64 - _RANK_BITS)


@kernel
def _gather(
    cells: c.Cells, rows: Indices, crowds: Indices, places: Indices, totals: c.Cells, used: int
) -> int:
    for row in rows:
        if places[crowds[row]] < 0:
            places[crowds[row]], totals[used] = used, cells[row]
            used += 1
        else:
            c.absorb(totals[places[crowds[row]]], cells[row])
    return used
