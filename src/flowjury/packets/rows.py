"""Ended flows as a batch, with the fields that Zeek's conn.log would give them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.core.machine import AHEAD, LOW32, Bytes, Record, Records, mix, prefetch, stage, step
from flowjury.core.schema import BATCH, PROTOCOLS, STATE, TIME
from flowjury.packets import tcp, tunnels
from flowjury.packets.layout import ICMP6, MAX_HISTORY, SECOND, TCP, UDP
from flowjury.packets.streams import payload_bytes

_NUMBERS = ("ts", "duration", "proto", "service", "state")
_PER_END = ("hi", "lo", "port", "bytes", "packets", "ip_bytes")
_COLUMNS = (*_NUMBERS, *(f"{end}_{name}" for end in ("src", "dst") for name in _PER_END))
_FIRST_END, _END_COLUMNS = len(_NUMBERS), len(_PER_END)

# Polars takes text from a kernel fastest as CSV.
_TEXTS = pl.Schema(dict.fromkeys(("uid", "src_ip", "dst_ip", "history"), pl.String()))
_UID_LETTERS = 11
_LONGEST_LINE = 1 + _UID_LETTERS + 2 * 39 + MAX_HISTORY + len(_TEXTS)
_DIGITS = np.frombuffer(b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", np.uint8)
_COMMA, _NEWLINE, _DOT, _COLON, _ZERO, _C = b",\n.:0C"

_NAMED = {number: name for name, number in PROTOCOLS.items()} | {ICMP6: "icmp"}
_PROTOCOL_NAMES = pl.Series([_NAMED.get(number, str(number)) for number in range(256)])
_SERVICES = pl.Series(tunnels.NAMES, dtype=pl.String)
_STATES = STATE.categories.cast(STATE)
_EMPTY = BATCH.to_frame()
_NULLS = {name: pl.Series([None], dtype=kind) for name, kind in BATCH.items()}


class Rows(NamedTuple):
    """Flows copied out of the table. That is quick; making a frame of a few is not."""

    values: NDArray[np.int64]  # (_COLUMNS, flows)
    text: Bytes  # a line of _TEXTS for each


def rows_of(flows: Records, ends: Records, numbers: NDArray[np.int64]) -> Rows:
    """The flows with these numbers."""
    values = np.empty((len(_COLUMNS), len(numbers)), np.int64)
    text = np.empty(len(numbers) * _LONGEST_LINE, np.uint8)
    return Rows(values, text[: _write_rows(flows, ends, numbers, values, text)].copy())


def batch_of(parts: Sequence[Rows]) -> pl.DataFrame:
    """Their flows, in `core.schema.BATCH`."""
    if not (lines := b"".join(part.text.data for part in parts)):
        return _EMPTY.clone()
    texts = pl.read_csv(lines, has_header=False, schema=_TEXTS, quote_char=None)
    values, count = np.concatenate([part.values for part in parts], axis=1), len(texts)
    found = dict(zip(_COLUMNS, values, strict=True))
    # Zeek leaves the duration and both payloads unset when a flow took no time.
    instant = np.flatnonzero(found["duration"] <= 0)
    columns = texts.rechunk().to_dict() | {
        "ts": pl.Series(found["ts"]).cast(TIME),
        "duration": pl.Series(found["duration"] / SECOND).scatter(instant, None),
        "proto": _PROTOCOL_NAMES.gather(found["proto"]),
        "service": _SERVICES.gather(found["service"]),
        "state": _STATES.gather(found["state"]),
    }
    for end in ("src_", "dst_"):
        columns[end + "port"] = pl.Series(found[end + "port"].astype(np.uint16))
        columns[end + "bytes"] = pl.Series(found[end + "bytes"]).scatter(instant, None)
        columns |= {end + n: pl.Series(found[end + n].view(np.uint64)) for n in ("hi", "lo")}
        columns |= {end + n: pl.Series(found[end + n]) for n in ("packets", "ip_bytes")}
    return pl.DataFrame(
        {
            name: columns[name] if name in columns else null.new_from_index(0, count)
            for name, null in _NULLS.items()
        }
    )


@stage
def _write_rows(
    flows: Records,
    ends: Records,
    numbers: NDArray[np.int64],
    values: NDArray[np.int64],
    text: Bytes,
) -> int:
    at = 0
    for row in range(len(numbers)):
        soon = numbers[min(row + AHEAD, len(numbers) - 1)]
        prefetch(flows, soon)
        prefetch(ends, 2 * soon)
        prefetch(ends, 2 * soon + 1)
        flow: Record = flows[numbers[row]]
        first = 2 * numbers[row] + flow.origin
        orig, resp = ends[first], ends[first ^ 1]
        values[0, row], values[1, row] = flow.start, flow.last - flow.start
        values[2, row], values[3, row] = flow.proto, flow.tunnel
        values[4, row] = _state(flow, orig, resp)
        at = _write_uid(text, at, flow, orig, resp)
        for side in range(2):
            end: Record = ends[first ^ side]
            column = _FIRST_END + side * _END_COLUMNS
            values[column, row], values[column + 1, row] = end.hi, end.lo
            values[column + 2, row] = end.port
            values[column + 3, row] = (
                payload_bytes(end, ends[first ^ side ^ 1]) if flow.proto == TCP else end.sent
            )
            values[column + 4, row], values[column + 5, row] = end.packets, end.ip_bytes
            text[at] = _COMMA
            if end.hi == 0 and end.lo >> 32 == 0xFFFF:
                at = _write_ipv4(text, at + 1, end.lo)
            else:
                at = _write_ipv6(text, at + 1, end.hi, end.lo)
        text[at] = _COMMA
        for letter in range(flow.letters):
            text[at + 1 + letter] = flow.history[letter]
        at += flow.letters + 2
        text[at - 1] = _NEWLINE
    return at


@step
def _state(flow: Record, orig: Record, resp: Record) -> int:
    if flow.proto == TCP:
        return tcp.connection_state(flow, orig, resp)
    if flow.proto == UDP:
        return tcp.SHR if not orig.packets else tcp.SF if resp.packets else tcp.S0
    return tcp.OTH


@step
def _write_uid(text: Bytes, at: int, flow: Record, orig: Record, resp: Record) -> int:
    """A name that depends on the flow alone, so that every run gives it the same one."""
    ports = orig.port << 32 | resp.port << 16 | flow.proto
    value = mix(flow.start)
    for part in (orig.hi, orig.lo, resp.hi, resp.lo, ports, orig.first_seq & LOW32):
        value = mix(value ^ part)
    value = mix(value) & 0x7FFFFFFFFFFFFFFF
    text[at] = _C
    for letter in range(1, _UID_LETTERS + 1):
        text[at + letter], value = _DIGITS[value % 62], value // 62
    return at + 1 + _UID_LETTERS


@step
def _write_ipv4(text: Bytes, at: int, value: int) -> int:
    """Writes a dot after the address too, which the next separator covers."""
    for index in range(4):
        part = value >> (24 - 8 * index) & 255
        text[at] = _ZERO + part // 100
        at += part >= 100
        text[at] = _ZERO + part // 10 % 10
        at += part >= 10
        text[at], text[at + 1] = _ZERO + part % 10, _DOT
        at += 2
    return at - 1


@step
def _hextet(hi: int, lo: int, index: int) -> int:
    return (hi if index < 4 else lo) >> (48 - 16 * (index & 3)) & 0xFFFF


@step
def _write_ipv6(text: Bytes, at: int, hi: int, lo: int) -> int:
    """RFC 5952's form: the first longest run of two or more zero groups is left out."""
    gap, longest, run = 8, 1, 0
    for index in range(8):
        run = 0 if _hextet(hi, lo, index) else run + 1
        if run > longest:
            gap, longest = index + 1 - run, run
    for index in range(8):
        if index == gap:
            text[at] = text[at + 1] = _COLON
            at += 2
        elif index < gap or index >= gap + longest:
            if index and index != gap + longest:
                text[at] = _COLON
                at += 1
            group = _hextet(hi, lo, index)
            for shift in (12, 8, 4, 0):
                if group >> shift or shift == 0:
                    text[at] = _DIGITS[group >> shift & 15]
                    at += 1
    return at
