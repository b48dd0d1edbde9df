"""From a batch of flows to cells of one flow each: whose flow it is, and how it ended."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.activity import cell as c
from flowjury.core.addresses import packed_text
from flowjury.core.compiled import frozen, kernel
from flowjury.core.home import Home
from flowjury.core.schema import BATCH, PROTOCOLS, STATE

COLUMNS = frozenset(BATCH) - {
    "history",
    "label",
    "label_detail",
    "missed_bytes",
}  # what a reader must give

ICMP, TCP, UDP = PROTOCOLS["icmp"], PROTOCOLS["tcp"], PROTOCOLS["udp"]
UNKNOWN_NUMBER = 255  # reserved by IANA

_BLOCK = 4096  # cells made at a time, so that they are still in cache when they are added
_LARGEST = 1 << 40  # a count beyond this in one flow is damage, and must not overflow a sum
_BARE = 84  # the largest ordinary SYN, over IPv6
_LONGEST_MS = (1 << 32) - 1

_STATES = STATE.categories.to_list()
_REJ, _RSTR, _S0, _SH, _RSTOS0, _SHR, _RSTRH, _OTH = map(
    _STATES.index, ("REJ", "RSTR", "S0", "SH", "RSTOS0", "SHR", "RSTRH", "OTH")
)
_COUNTS = ("src_bytes", "dst_bytes", "src_packets", "dst_packets", "src_ip_bytes", "dst_ip_bytes")


def single_cells(
    batch: pl.DataFrame,
    home: Home,
    marked: NDArray[np.bool_] | None = None,
    listed: NDArray[np.bool_] | None = None,
) -> Iterator[c.Cells]:
    """One cell per flow, in blocks that share one buffer."""
    numbers = batch.select(
        pl.col("ts").to_physical(),
        pl.col("src_port", "dst_port", *_COUNTS).cast(pl.Int64),
        (pl.col("duration") * 1000).round().cast(pl.Int64, strict=False),
        pl.col("state").to_physical().cast(pl.Int64),
        proto=_protocol_numbers(batch["proto"]),
        service=_service_codes(batch["service"]),
    ).fill_null(-1)
    columns = tuple(frozen(column.to_numpy()) for column in numbers)
    ends = tuple(frozen(batch[n].to_numpy()) for n in ("src_hi", "src_lo", "dst_hi", "dst_lo"))
    nothing = np.zeros(len(batch), np.bool_)
    marks = (home.holds(batch, "src"), home.holds(batch, "dst"), marked, listed)
    facts = tuple(frozen(nothing if mark is None else mark) for mark in marks)
    uids, at = packed_text(batch["uid"]), 0
    block = np.empty(min(_BLOCK, len(batch)), c.CELL)
    for start in range(0, len(batch), _BLOCK):
        cells = block[: len(batch) - start]
        cells.view(np.uint8).fill(0)
        at = _fill(cells, start, columns, ends, facts, uids, at)
        yield cells


def _protocol_numbers(names: pl.Series) -> pl.Series:
    codes = names.cast(pl.Enum(list(PROTOCOLS)), strict=False).to_physical()
    numbers = pl.Series(list(PROTOCOLS.values())).gather(codes)
    if numbers.has_nulls():
        numbers = numbers.fill_null(names.cast(pl.UInt8, strict=False)).fill_null(UNKNOWN_NUMBER)
    return numbers.cast(pl.Int64)


def _service_codes(names: pl.Series) -> pl.Series:
    return names.cast(pl.Enum(c.SERVICES), strict=False).to_physical().cast(pl.Int64) + 1


@kernel
def outcome(proto: int, state: int, packets_in: int, received: int) -> int:
    """How a flow ended, from whatever its source recorded. Negative values are unknown."""
    if state == _REJ:
        return c.REFUSED
    if state in (_S0, _RSTOS0):
        return c.SILENT
    if state in (_SH, _SHR, _RSTRH):
        return c.STRAY
    if packets_in > 0 or received > 0 or (state >= 0 and state != _OTH):
        return c.ANSWERED
    if packets_in < 0:
        return c.UNKNOWN
    return c.STRAY if proto == TCP and state == _OTH else c.SILENT


@kernel
def payload(logged: int, ip_bytes: int, packets: int, proto: int) -> int:
    """Payload bytes, held to what the packets could carry, or estimated from them; else -1."""
    if logged >= 0:
        return min(logged, ip_bytes if ip_bytes >= 0 else logged, _LARGEST)
    if packets == 0:
        return 0
    if ip_bytes < 0 or packets < 0:
        return -1
    headers = 52 if proto == TCP else 28
    return min(max(ip_bytes - headers * min(packets, _LARGEST), 0), _LARGEST)


@kernel
def _fill(
    cells: c.Cells, start: int, columns: Any, ends: Any, facts: Any, uids: Any, at: int
) -> int:
    """Write the flows from row `start` into blank cells; return where the next uid begins."""
    ts, src_port, dst_port, src_bytes, dst_bytes, src_packets, dst_packets = columns[:7]
    src_ip_bytes, dst_ip_bytes, duration, state, protocols, service = columns[7:]
    src_hi, src_lo, dst_hi, dst_lo = ends
    src_home, dst_home, marked, listed = facts
    for index in range(len(cells)):
        cell, row = cells[index], start + index
        proto, out, back = protocols[row], src_packets[row], dst_packets[row]
        ending = outcome(proto, state[row], back, dst_bytes[row])
        if state[row] == _RSTR and out == 1 and src_bytes[row] <= 0:
            ending = c.REFUSED  # one packet makes no handshake: a FIN or Xmas probe, reset
        one_way = ending == c.SILENT and back <= 0
        if proto == TCP and one_way and out > 2 and src_ip_bytes[row] > _BARE * out:
            ending = c.STRAY  # data follows only an answer: the sensor sees one direction
        flags = ending | c.LISTED * listed[row]
        if dst_home[row] and not src_home[row]:
            cell.host_hi, cell.host_lo = dst_hi[row], dst_lo[row]
            cell.peer_hi, cell.peer_lo = src_hi[row], src_lo[row]
            flags |= c.INBOUND | c.HOST_HOME
        else:
            cell.host_hi, cell.host_lo = src_hi[row], src_lo[row]
            cell.peer_hi, cell.peer_lo = dst_hi[row], dst_lo[row]
            flags |= c.HOST_HOME * src_home[row] | c.PEER_HOME * dst_home[row]
        port, other = dst_port[row], src_port[row]
        if proto == ICMP:
            port, other = other, port
        cell.port, cell.sample_port, cell.proto = max(port, 0), other, proto
        cell.flags = flags | c.NO_PORT * (port < 0)
        cell.hour, moment = divmod(ts[row], c.HOUR)
        cell.first = cell.last = cell.sample_at = moment
        cell.starts[0] = moment // c.SECOND + 1
        cell.flows, cell.marked, cell.service = 1, marked[row], max(service[row], 0)

        sent = payload(src_bytes[row], src_ip_bytes[row], out, proto)
        received = payload(dst_bytes[row], dst_ip_bytes[row], back, proto)
        if proto == TCP and (ending == c.SILENT or ending == c.REFUSED) and src_bytes[row] < 0:
            sent = 0  # a SYN's options are no payload
        lasted = duration[row]
        if lasted < 0 and out >= 0 and back >= 0 and out + back <= 2:
            lasted = 0  # Zeek leaves the duration of a lone packet unset
        cell.sent, cell.received = max(sent, 0), max(received, 0)
        cell.packets_out = min(max(out, 0), _LARGEST)
        cell.packets_in = min(max(back, 0), _LARGEST)
        cell.duration = cell.longest = min(max(lasted, 0), _LONGEST_MS)
        cell.known = (
            c.SENT * (sent >= 0)
            | c.RECEIVED * (received >= 0)
            | c.PACKETS_OUT * (out >= 0)
            | c.PACKETS_IN * (back >= 0)
            | c.DURATION * (lasted >= 0)
        )
        size = int(np.log2(sent + 1) * c.SIZE_STEPS) if sent > 0 else 0
        cell.size_sum, cell.size_squares = size, size * size
        cell.reply_sum = int(np.log2(received + 1) * c.SIZE_STEPS) if received > 0 else 0

        length = 0
        while uids[at + length]:
            length += 1
        for place in range(length if length <= 24 else 0):
            cell.sample_uid[place >> 3] |= np.uint64(uids[at + place]) << np.uint64(place % 8 * 8)
        at += length + 1
    return at
