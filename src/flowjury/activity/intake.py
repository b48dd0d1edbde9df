"""From a batch of flows to cells of one flow each: whose flow it is, and how it ended."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.activity import cell as c
from flowjury.core.compiled import frozen
from flowjury.core.home import Home
from flowjury.core.machine import Record, clear, hot_step
from flowjury.core.schema import BATCH, PROTOCOLS, STATE
from flowjury.core.strings import Words, fixed_width, text_codes

# What a reader must give. Addresses are read as numbers.
COLUMNS = frozenset(BATCH) - {
    "src_ip",
    "dst_ip",
    "history",
    "label",
    "label_detail",
    "missed_bytes",
}

ICMP, TCP, UDP = PROTOCOLS["icmp"], PROTOCOLS["tcp"], PROTOCOLS["udp"]
UNKNOWN_NUMBER = 255  # reserved by IANA

_LARGEST = 1 << 40  # a count beyond this in one flow is damage, and must not overflow a sum
_BARE = 84  # the largest ordinary SYN, over IPv6
_LONGEST_MS = (1 << 32) - 1
_SMALL_SIZES = (np.log2(np.arange(1, 1 << 14)) * c.SIZE_STEPS).astype(np.int16)

_STATES = STATE.categories.to_list()
_REJ, _RSTR, _S0, _SH, _RSTOS0, _SHR, _RSTRH, _OTH = map(
    _STATES.index, ("REJ", "RSTR", "S0", "SH", "RSTOS0", "SHR", "RSTRH", "OTH")
)
_COUNTS = ("src_bytes", "dst_bytes", "src_packets", "dst_packets", "src_ip_bytes", "dst_ip_bytes")


Counts = NDArray[np.int64]
Marks = NDArray[np.bool_]


class Columns(NamedTuple):
    """A batch as kernels read it. What is unknown is -1, or NaN for the duration."""

    ts: Counts
    src_port: NDArray[np.int32]
    dst_port: NDArray[np.int32]
    src_bytes: Counts
    dst_bytes: Counts
    src_packets: Counts
    dst_packets: Counts
    src_ip_bytes: Counts
    dst_ip_bytes: Counts
    state: NDArray[np.int8]
    duration: NDArray[np.float64]
    src_hi: Words
    src_lo: Words
    dst_hi: Words
    dst_lo: Words
    proto: NDArray[np.uint8]
    service: NDArray[np.int8]  # its place in `cell.SERVICES`
    uid: Words
    src_home: Marks
    dst_home: Marks
    marked: Marks
    listed: Marks


def columns_of(
    batch: pl.DataFrame, home: Home, marked: Marks | None = None, listed: Marks | None = None
) -> Columns:
    """`marked` flows were flagged by a model; `listed` ones have a known-bad end."""
    nothing = np.zeros(len(batch), np.bool_)
    arrays = {
        **{name: _filled(batch[name], np.int64) for name in ("ts", *_COUNTS)},
        **{name: _filled(batch[name], np.int32) for name in ("src_port", "dst_port")},
        **{name: batch[name].to_numpy() for name in ("src_hi", "src_lo", "dst_hi", "dst_lo")},
        "state": _filled(batch["state"], np.int8),
        "duration": batch["duration"].to_numpy(),
        "proto": _protocol_numbers(batch["proto"]),
        "service": text_codes(batch["service"], c.SERVICES),
        "uid": fixed_width(batch["uid"], c.UID_WORDS)[0],
        "src_home": home.holds(batch, "src"),
        "dst_home": home.holds(batch, "dst"),
        "marked": nothing if marked is None else marked,
        "listed": nothing if listed is None else listed,
    }
    return Columns(**{name: frozen(array) for name, array in arrays.items()})


def _filled(column: pl.Series, kind: type[np.signedinteger]) -> NDArray[Any]:
    numbers = column if column.dtype.is_integer() else column.to_physical()
    if numbers.has_nulls():
        numbers = numbers.cast(pl.Int64).fill_null(-1)
    return numbers.to_numpy().astype(kind, copy=False)


def _protocol_numbers(names: pl.Series) -> NDArray[np.uint8]:
    codes = text_codes(names, tuple(PROTOCOLS))
    numbers = np.array(list(PROTOCOLS.values()), np.uint8).take(codes)
    if len(others := np.flatnonzero(codes < 0)):
        numbers[others] = names[others].cast(pl.UInt8, strict=False).fill_null(UNKNOWN_NUMBER)
    return numbers


@hot_step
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


@hot_step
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


@hot_step
def fill(cell: Record, flows: Columns, row: int) -> None:
    """Make `cell` the cell of that one flow."""
    clear(cell)
    ending = _ending(flows, row)
    _name(cell, flows, row, ending)
    cell.hour, moment = divmod(flows.ts[row], c.HOUR)
    cell.first = cell.last = cell.sample_at = moment
    cell.starts[0] = moment // c.SECOND + 1
    cell.flows, cell.marked, cell.service = 1, flows.marked[row], flows.service[row] + 1
    for word in range(c.UID_WORDS):
        cell.sample_uid[word] = flows.uid[row, word]
    _count(cell, flows, row, ending)


@hot_step
def _ending(flows: Columns, row: int) -> int:
    proto, state = flows.proto[row], flows.state[row]
    out, back = flows.src_packets[row], flows.dst_packets[row]
    if state == _RSTR and out == 1 and flows.src_bytes[row] <= 0:
        return c.REFUSED  # one packet makes no handshake: a FIN or Xmas probe, reset
    ending = outcome(proto, state, back, flows.dst_bytes[row])
    one_way = ending == c.SILENT and back <= 0
    if proto == TCP and one_way and out > 2 and flows.src_ip_bytes[row] > _BARE * out:
        return c.STRAY  # data follows only an answer: the sensor sees one direction
    return ending


@hot_step
def _name(cell: Record, flows: Columns, row: int, ending: int) -> None:
    """Say whose flow it is, and on which channel."""
    src_home, dst_home = flows.src_home[row], flows.dst_home[row]
    flags = ending | c.LISTED * flows.listed[row]
    if dst_home and not src_home:
        cell.host_hi, cell.host_lo = flows.dst_hi[row], flows.dst_lo[row]
        cell.peer_hi, cell.peer_lo = flows.src_hi[row], flows.src_lo[row]
        flags |= c.INBOUND | c.HOST_HOME
    else:
        cell.host_hi, cell.host_lo = flows.src_hi[row], flows.src_lo[row]
        cell.peer_hi, cell.peer_lo = flows.dst_hi[row], flows.dst_lo[row]
        flags |= c.HOST_HOME * src_home | c.PEER_HOME * dst_home
    port, other = flows.dst_port[row], flows.src_port[row]
    if flows.proto[row] == ICMP:
        port, other = other, port
    cell.port, cell.sample_port, cell.proto = max(port, 0), other, flows.proto[row]
    cell.flags = flags | c.NO_PORT * (port < 0)


@hot_step
def _count(cell: Record, flows: Columns, row: int, ending: int) -> None:
    """Its bytes, packets and duration."""
    proto, out, back = flows.proto[row], flows.src_packets[row], flows.dst_packets[row]
    sent = payload(flows.src_bytes[row], flows.src_ip_bytes[row], out, proto)
    received = payload(flows.dst_bytes[row], flows.dst_ip_bytes[row], back, proto)
    if proto == TCP and (ending == c.SILENT or ending == c.REFUSED) and flows.src_bytes[row] < 0:
        sent = 0  # a SYN's options are no payload
    lasted = -1
    if flows.duration[row] >= 0:
        lasted = int(min(np.rint(flows.duration[row] * 1000), _LONGEST_MS))
    elif out >= 0 and back >= 0 and out + back <= 2:
        lasted = 0  # Zeek leaves the duration of a lone packet unset
    cell.sent, cell.received = max(sent, 0), max(received, 0)
    cell.packets_out = min(max(out, 0), _LARGEST)
    cell.packets_in = min(max(back, 0), _LARGEST)
    cell.duration = cell.longest = max(lasted, 0)
    cell.known = (
        c.SENT * (sent >= 0)
        | c.RECEIVED * (received >= 0)
        | c.PACKETS_OUT * (out >= 0)
        | c.PACKETS_IN * (back >= 0)
        | c.DURATION * (lasted >= 0)
    )
    size = _size(sent)
    cell.size_sum, cell.size_squares, cell.reply_sum = size, size * size, _size(received)


@hot_step
def _size(count: int) -> int:
    if count < len(_SMALL_SIZES):
        return int(_SMALL_SIZES[max(count, 0)])
    return int(np.log2(count + 1) * c.SIZE_STEPS)
