"""One direction of a TCP connection: how much it carried, and what the capture missed of it.

No payload is kept. Beyond the first hole, only the bounds of a few islands of data are.
"""

import numpy as np
from numpy.typing import NDArray

from flowjury.core.machine import Record, hot_step, step
from flowjury.packets.layout import ESTABLISHED, FINISHED, RESET, SILENT, SYN_SENT

MAX_ISLANDS = 4  # past that two are joined, which may hide a gap but never invents one
_UNACKED_BYTES = 16384  # with this much sent and none acknowledged, the capture is one-sided

Islands = NDArray[np.int64]  # shape (MAX_ISLANDS + 1, 2): starts and ends, in order


@hot_step
def position(end: Record, number: int, near: int) -> int:
    """Where a 32-bit sequence number lies in the stream: the reading nearest to `near`."""
    return near + int(np.int32(number - end.first_seq - near))


@hot_step
def payload_bytes(end: Record, peer: Record) -> int:
    if end.before == SYN_SENT and end.state == RESET and peer.state == SILENT and end.acked > 1:
        return 0  # the peer acknowledged an older connection
    return max(max(end.sent, end.acked) - (2 if end.sent_fin else 1), 0)


@hot_step
def is_clean(end: Record) -> bool:
    """Whether a handshake vouches for this end's sequence numbers."""
    return end.state == ESTABLISHED or (end.state == FINISHED and end.before == ESTABLISHED)


@hot_step
def is_outstanding(end: Record, peer: Record) -> bool:
    """Whether data is missing from this end's stream, or it has yet to acknowledge the peer's."""
    if end.untracked or end.sent < end.whole:
        return False
    return end.sent > end.whole + 1 or (end.state != RESET and peer.top > peer.settled)


@step
def add_data(end: Record, peer: Record, islands: Islands, start: int, stop: int) -> None:
    if end.untracked or stop <= end.settled:
        return
    end.top = max(end.top, stop)
    if start <= end.whole:
        end.whole = max(end.whole, stop)
        if end.islands:
            pass_islands(end, islands, end.whole)
    else:
        _add_island(end, islands, start, stop)
    if end.acked <= 1:
        if payload_bytes(end, peer) > _UNACKED_BYTES:
            end.settled = end.whole
        if end.top - end.whole > _UNACKED_BYTES:
            end.untracked, end.top = True, 0


@step
def pass_islands(end: Record, islands: Islands, until: int) -> int:
    """Give up on whatever is missing before `until`. Gives the number of gaps."""
    gaps = passed = 0
    while passed < end.islands and islands[passed, 0] <= max(until, end.whole):
        gaps += 1 if islands[passed, 0] > end.whole else 0
        end.whole = max(end.whole, islands[passed, 1])
        passed += 1
    end.islands -= passed
    for index in range(end.islands):
        islands[index, 0], islands[index, 1] = (
            islands[index + passed, 0],
            islands[index + passed, 1],
        )
    if until > end.whole:
        end.whole, gaps = until, gaps + 1
    return gaps


@step
def _add_island(end: Record, islands: Islands, start: int, stop: int) -> None:
    index = count = end.islands
    while index and islands[index - 1, 0] > start:
        islands[index, 0], islands[index, 1] = islands[index - 1, 0], islands[index - 1, 1]
        index -= 1
    islands[index, 0], islands[index, 1] = start, stop
    last = 0
    for index in range(1, count + 1):
        if islands[index, 0] > islands[last, 1] and last + 1 < MAX_ISLANDS:
            last += 1
            islands[last, 0], islands[last, 1] = islands[index, 0], islands[index, 1]
        else:
            islands[last, 1] = max(islands[last, 1], islands[index, 1])
    end.islands = last + 1
