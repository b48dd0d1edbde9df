"""The cell: the flows of one channel that started in one hour and ended the same way.

A channel is one host, one peer, the responder's port, a protocol and a direction. Every field of
a cell is an integer sum, an extreme, or a choice made by hash, so `absorb` is commutative and
associative. That is why row order, batch size and sharding cannot change an incident.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowjury.core.machine import hot_step

Cells = NDArray[Any]

SECOND = 1_000_000  # times are in microseconds
HOUR = 3600 * SECOND
STARTS = 24  # start times kept per cell: enough intervals to tell a timer from chance

# How a flow ended, in the low bits of `flags`.
UNKNOWN, ANSWERED, SILENT, REFUSED, STRAY = range(5)  # stray: one-way TCP that opens with no SYN
OUTCOME = 7
INBOUND = 8  # the host is the responder
HOST_HOME = 16
PEER_HOME = 32
NO_PORT = 64
LISTED = 128  # the peer was on a known-bad list, and is not to be lost in a crowd

# Bits of `known`: which sums any flow gave a value for.
SENT, RECEIVED, PACKETS_OUT, PACKETS_IN, DURATION = 1, 2, 4, 8, 16

# Services that change what a behaviour makes of a channel, by code from 1. Append only.
SERVICES: tuple[str, ...] = (
    "http",
    "ssl",
    "quic",
    "ntp",
    "dns",
    "smtp",
    "irc",
    "ftp",
    "rdp",
    "ssh",
)
TUNNELS = ("vxlan", "geneve", "gtpv1", "teredo", "ayiya")  # their inner flows are logged as well
SERVICES += TUNNELS

UID_WORDS = 3
SIZE_STEPS = 32  # per doubling, when a flow's size is put on a logarithmic scale

# Stores hold cells in this layout: a change needs a new version in `activity.table`.
CELL = np.dtype(
    [
        ("host_hi", "<u8"),
        ("host_lo", "<u8"),
        ("peer_hi", "<u8"),
        ("peer_lo", "<u8"),
        ("hour", "<i4"),  # since 1970
        ("port", "<u2"),  # for ICMP, the type
        ("proto", "u1"),
        ("flags", "u1"),
        ("flows", "<u4"),
        ("marked", "<u4"),  # flows that the user's model flagged
        ("first", "<u4"),  # earliest and latest start, from the top of the hour
        ("last", "<u4"),
        ("longest", "<u4"),  # milliseconds
        ("sample_at", "<u4"),  # one flow, drawn by lot: its start, other port and uid
        ("sample_port", "<i4"),  # -1 where unknown
        ("known", "<u2"),
        ("service", "<u2"),
        ("sample_uid", "<u8", (UID_WORDS,)),  # 24 bytes; blank where there is none, or a longer one
        ("sent", "<i8"),  # payload from the originator
        ("received", "<i8"),
        ("packets_out", "<i8"),
        ("packets_in", "<i8"),
        ("duration", "<i8"),  # milliseconds
        ("size_sum", "<i8"),  # of each flow's `sent`, in SIZE_STEPS
        ("size_squares", "<i8"),
        ("reply_sum", "<i8"),  # of each flow's `received`, likewise
        ("starts", "<u2", (STARTS,)),  # the latest distinct seconds, from 1, falling; then zeros
    ],
    align=True,
)


@hot_step
def mix(state: np.uint64, value: Any) -> np.uint64:
    """Fold a value into a hash (SplitMix64's finaliser). Stored samples depend on it."""
    state = (state ^ np.uint64(value)) + np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@hot_step
def address_key(hi: np.uint64, lo: np.uint64) -> np.uint64:
    """An address in 64 bits, to group and join by. IPv4 addresses keep their value."""
    return mix(mix(hi, np.uint64(0)), lo) if hi else lo


@hot_step
def target_hash(cell: Any) -> np.uint64:
    return mix(mix(address_key(cell.peer_hi, cell.peer_lo), np.uint64(0)), np.uint64(cell.port))


@hot_step
def lot(cell: Any) -> np.uint64:
    """The ticket of a cell's sample. The lowest wins, so each flow has the same chance."""
    return mix(target_hash(cell), np.uint64(np.int64(cell.sample_at) << 20 | cell.sample_port + 1))


@hot_step
def absorb(cell: Any, other: Any) -> None:
    """Add `other` to `cell`. The peer and port follow the sample, for cells that were folded."""
    cell.flows += other.flows
    cell.marked += other.marked
    cell.first = min(cell.first, other.first)
    cell.last = max(cell.last, other.last)
    cell.longest = max(cell.longest, other.longest)
    cell.known |= other.known
    cell.service = max(cell.service, other.service)
    cell.sent += other.sent
    cell.received += other.received
    cell.packets_out += other.packets_out
    cell.packets_in += other.packets_in
    cell.duration += other.duration
    cell.size_sum += other.size_sum
    cell.size_squares += other.size_squares
    cell.reply_sum += other.reply_sum

    ours, theirs = lot(cell), lot(other)
    for word in range(UID_WORDS):  # twin rows differ in their uid alone
        if ours == theirs:
            ours, theirs = cell.sample_uid[word], other.sample_uid[word]
    if theirs < ours:
        cell.peer_hi, cell.peer_lo, cell.port = other.peer_hi, other.peer_lo, other.port
        cell.sample_at, cell.sample_port = other.sample_at, other.sample_port
        for word in range(UID_WORDS):
            cell.sample_uid[word] = other.sample_uid[word]

    place = 0
    for index in range(STARTS):
        second = other.starts[index]
        if second == 0:
            break
        while place < STARTS and cell.starts[place] > second:
            place += 1
        if place < STARTS and cell.starts[place] != second:
            for later in range(STARTS - 1, place, -1):
                cell.starts[later] = cell.starts[later - 1]
            cell.starts[place] = second
