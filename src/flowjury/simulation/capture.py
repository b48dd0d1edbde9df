"""Packets for flows: a pcap that the flow meter turns back into them."""

import gzip
import struct
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import polars as pl

from flowjury.core.addresses import parse_addresses
from flowjury.core.errors import FlowjuryError
from flowjury.core.files import atomic_write
from flowjury.core.machine import Bytes, Record, Records, be16, stage, step
from flowjury.core.schema import PROTOCOLS
from flowjury.core.strings import fixed_width
from flowjury.packets.history import LOWER, A, D, F, H, R, S, T
from flowjury.packets.layout import ACK, FIN, ICMP, ICMP6, RST, SECOND, SYN, TCP, UDP
from flowjury.packets.transports import COUNTERPARTS

_SEGMENT = 1400  # payload bytes in a full packet
_MAX_PAYLOAD = 65000
_ROUND_TRIP = 1000  # microseconds between the packets that open a flow
_PUSH = 8
_RECORD, _ETHERNET, _TCP_HEADER = 16, 14, 32  # TCP's has the timestamp option
_LONGEST_HEADERS = _RECORD + _ETHERNET + 40 + _TCP_HEADER
_PIECE_BYTES = 8 << 20

_FLOW = np.dtype([(name, "i8") for name in ("start", "duration", "proto")])
_END = np.dtype(
    [(name, "i8") for name in ("hi", "lo", "port", "bytes", "packets", "first_seq")]
    # While its packets are planned: those to come, and how far it has sent.
    + [(name, "i8") for name in ("spare", "carriers", "next", "hole")]
)
_PACKET = np.dtype([("time", "i8"), *((n, "i4") for n in ("end", "flags", "size", "seq", "ack"))])


def write_capture(
    flows: pl.DataFrame, path: str | Path, *, seed: int = 0, snaplen: int = 65535
) -> int:
    """Write TCP, UDP and ICMP flows as an Ethernet pcap, gzipped if its name ends in .gz.

    Each of the letters S, H, A, D, T, F and R in a flow's history becomes a packet, and the rest of
    its packets are spread over its duration. Payloads are zeros; `snaplen` cuts them short.

    Metering gives back the same flows, unless one has fewer packets than its history and payload
    need, pauses for longer than a timeout, or overlaps another between the same ports.

    Returns the number of packets.
    """
    table, ends, histories = _tables(flows, np.random.default_rng(seed))
    packets = np.zeros(int(ends["packets"].sum()), _PACKET)
    _plan(table, ends, histories, packets)
    packets = packets[np.argsort(packets["time"], kind="stable")]
    with atomic_write(path) as file:
        zipped = Path(path).suffix == ".gz"
        with gzip.GzipFile("", "wb", fileobj=file, mtime=0) if zipped else nullcontext(file) as out:
            out.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, snaplen, 1))
            for piece in _pieces(table, ends, packets, snaplen):
                out.write(piece)
    return len(packets)


def _tables(flows: pl.DataFrame, rng: np.random.Generator) -> tuple[Records, Records, Bytes]:
    tcp, proto = pl.col("proto") == "tcp", pl.col("proto")
    # The letters of a datagram flow only say who speaks, and who does first.
    spoken = pl.when(pl.col("dst_packets") > 0).then(pl.lit("Dd")).otherwise(pl.lit("D"))
    flows = flows.with_columns(
        history=pl.when(tcp).then("history").otherwise(spoken).str.replace_all("(?i)[^shadtfr]", "")
    )
    usable = proto.is_in(["tcp", "udp", "icmp"]) & (pl.col("history") != "")
    if not flows.select(usable.fill_null(False).all()).item():
        raise FlowjuryError("only UDP, ICMP, and TCP flows with a history can become packets")
    table, ends = np.zeros(len(flows), _FLOW), np.zeros((len(flows), 2), _END)
    table["start"] = flows["ts"].dt.epoch("us")
    table["duration"] = (flows["duration"].fill_null(0) * SECOND).round()
    table["proto"] = flows["proto"].replace_strict(PROTOCOLS, return_dtype=pl.Int64)
    ends["first_seq"] = rng.integers(1 << 32, size=ends.shape)
    for end, name, letters in ((ends[:, 0], "src", "[A-Z]"), (ends[:, 1], "dst", "[a-z]")):
        hi, lo, _ = parse_addresses(flows[f"{name}_ip"])
        end["hi"], end["lo"], end["port"] = hi, lo, flows[f"{name}_port"]
        count, own = pl.col(f"{name}_packets"), pl.col("history").str.count_matches(letters)
        header = pl.when(pl.col("src_ip").str.contains(":")).then(40).otherwise(20)
        header += pl.when(tcp).then(_TCP_HEADER).otherwise(8)
        size = pl.coalesce(f"{name}_bytes", pl.col(f"{name}_ip_bytes") - header * count, 0).clip(0)
        count = pl.max_horizontal(count, own + size // _MAX_PAYLOAD) * (own > 0)
        end["bytes"], end["packets"] = flows.select(size=size, count=count).get_columns()
    longest = flows.select(pl.col("history").str.len_bytes().max()).item() or 0
    return table, ends.ravel(), fixed_width(flows["history"], longest // 8 + 1)[0].view(np.uint8)


@stage
def _plan(flows: Records, ends: Records, histories: Bytes, packets: Records) -> None:
    """Give each flow its packets: the opening letters, the spare packets, the closing letters."""
    count = 0
    for number in range(len(flows)):
        flow: Record = flows[number]
        last = 0
        while histories[number, last]:
            last += 1
        history = histories[number, :last]
        opening = len(history)
        for at in range(len(history) - 1, 0, -1):
            if history[at] & ~LOWER in (F, R):
                opening = at
        for side in range(2):
            _prepare(ends[2 * number + side], flow, history, side)
        src, dst = ends[2 * number], ends[2 * number + 1]
        spare, src_share = src.spare + dst.spare, src.spare
        steps = max(min(opening + spare, len(history) + spare - 1), 1)
        for index in range(len(history) + spare):
            time = flow.duration * min(index, steps) // steps
            if opening <= index < opening + spare:
                turn = index - opening
                side = 0 if (turn + 1) * src_share // spare > turn * src_share // spare else 1
                letter = _spare_letter(ends[2 * number + side], history, side)
            else:
                letter = history[index if index < opening else index - spare]
                side, letter = (1 if letter & LOWER else 0), letter & ~LOWER
                if index < min(opening, steps):
                    time = min(time, index * _ROUND_TRIP)
            packet: Record = packets[count]
            packet.time, packet.end = flow.start + time, 2 * number + side
            _send(packet, ends[packet.end], ends[packet.end ^ 1], letter)
            count += 1


@step
def _has(history: Bytes, letter: int, side: int) -> int:
    count = 0
    for found in history:
        count += found == letter + side * LOWER
    return count


@step
def _prepare(end: Record, flow: Record, history: Bytes, side: int) -> None:
    end.spare = end.packets
    for letter in (S, H, A, D, T, F, R):
        end.spare -= _has(history, letter, side)
    # A T becomes the late arrival of a first byte, so that no byte is sent twice.
    end.hole = 1 if end.bytes > 1 and _has(history, T, side) else 0
    end.bytes -= end.hole
    end.next = 1 + end.hole
    end.carriers = 1 + end.spare if _has(history, D, side) else 0
    if flow.proto == TCP:
        full = 1 + end.bytes // _SEGMENT
        end.carriers = min(end.carriers, full if _has(history, A, side) else end.bytes)


@step
def _spare_letter(end: Record, history: Bytes, side: int) -> int:
    if end.carriers > 0:
        return D
    for letter in (A, S, H):
        if _has(history, letter, side):
            return letter
    return A


@step
def _send(packet: Record, me: Record, peer: Record, letter: int) -> None:
    position, packet.flags = me.next, ACK
    if letter in (S, H):
        position, packet.flags = 0, (SYN if letter == S else SYN | ACK)
    elif letter == D:
        packet.size, packet.flags = -(-me.bytes // max(me.carriers, 1)), ACK | _PUSH
        me.bytes, me.carriers = me.bytes - packet.size, me.carriers - 1
        me.next += packet.size
    elif letter == T:
        position, packet.size, me.hole = 1, 1, 0
    elif letter == F:
        packet.flags, me.next = FIN | ACK, me.next + 1
    elif letter == R:
        packet.flags = RST | ACK
    packet.seq = me.first_seq + position
    packet.ack = 0 if letter == S else peer.first_seq + (1 if peer.hole else peer.next)


def _pieces(flows: Records, ends: Records, packets: Records, snaplen: int) -> Iterator[bytes]:
    while len(packets):
        out = np.zeros(_PIECE_BYTES + _LONGEST_HEADERS + _MAX_PAYLOAD, np.uint8)
        done, size = _write(flows, ends, packets, snaplen, out)
        yield out[:size].tobytes()
        packets = packets[done:]


@step
def _put(out: Bytes, at: int, size: int, value: int) -> None:
    for index in range(size):
        out[at + index] = value >> 8 * (size - 1 - index)


@step
def _checksum(out: Bytes, start: int, stop: int, total: int) -> int:
    for at in range(start, stop, 2):
        total += be16(out, at)
    return 0xFFFF - total % 0xFFFF


@stage
def _write(
    flows: Records, ends: Records, packets: Records, snaplen: int, out: Bytes
) -> tuple[int, int]:
    """Write packets into zeroed memory until it is full. Gives their number and their bytes."""
    at = done = 0
    while done < len(packets) and at < _PIECE_BYTES:
        packet: Record = packets[done]
        me, peer, proto = ends[packet.end], ends[packet.end ^ 1], flows[packet.end >> 1].proto
        six = me.hi != 0 or me.lo >> 32 != 0xFFFF
        proto = ICMP6 if six and proto == ICMP else proto
        ip = at + _RECORD + _ETHERNET
        inner = ip + (40 if six else 20)
        header = _TCP_HEADER if proto == TCP else 8
        size = header + packet.size
        _put(out, ip - 14, 6, 2 << 40 | peer.lo & 0xFFFFFFFF)
        _put(out, ip - 8, 8, 2 << 56 | (me.lo & 0xFFFFFFFF) << 16 | (0x86DD if six else 0x0800))
        if six:
            _put(out, ip, 8, 6 << 60 | size << 16 | proto << 8 | 64)
            for index, half in enumerate((me.hi, me.lo, peer.hi, peer.lo)):
                _put(out, ip + 8 + 8 * index, 8, half)
        else:
            _put(out, ip, 8, 0x45 << 56 | (20 + size) << 32 | (done & 0xFFFF) << 16 | 0x4000)
            _put(out, ip + 8, 2, 64 << 8 | proto)
            _put(out, ip + 12, 8, me.lo << 32 | peer.lo & 0xFFFFFFFF)
            _put(out, ip + 10, 2, _checksum(out, ip, inner, 0))
        if proto == TCP:
            _put(out, inner, 8, me.port << 48 | peer.port << 32 | packet.seq & 0xFFFFFFFF)
            _put(out, inner + 8, 8, packet.ack << 32 | 0x80 << 24 | packet.flags << 16 | 0xFAF0)
            _put(out, inner + 20, 4, 0x0101080A)
        elif proto == UDP:
            _put(out, inner, 6, me.port << 32 | peer.port << 16 | size)
        else:
            one_way = COUNTERPARTS[1 if six else 0, me.port & 255] < 0
            _put(out, inner, 2, me.port << 8 | (peer.port if one_way else 0))
        start = inner if proto == ICMP else ip + (8 if six else 12)
        total = _checksum(out, start, inner + header, 0 if proto == ICMP else proto + size)
        _put(out, inner + (16 if proto == TCP else 6 if proto == UDP else 2), 2, total)
        wire = inner + size - at - _RECORD
        captured = min(wire, snaplen)
        fields = (packet.time // SECOND, packet.time % SECOND, captured, wire)
        for index in range(_RECORD):
            out[at + index] = fields[index >> 2] >> 8 * (index & 3)
        at, done = at + _RECORD + captured, done + 1
        for cut in range(at, inner + header):
            out[cut] = 0
    return done, at
