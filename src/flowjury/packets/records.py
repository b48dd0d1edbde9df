"""Finding the frames in a pcap or pcapng stream that arrives in pieces of any size."""

import struct
from collections.abc import Iterator

import numpy as np

from flowjury.core.errors import InputError
from flowjury.core.machine import (
    Bytes,
    Record,
    Records,
    be16,
    be32,
    hot_step,
    le16,
    le32,
    prefetch,
    stage,
)
from flowjury.core.tally import Tally
from flowjury.packets.containers import PCAP_KINDS, PCAPNG, PCAPNG_ORDERS
from flowjury.packets.layout import FRAME, SECOND

MAX_PACKET = 1 << 20  # four times libpcap's largest snap length
MAX_BLOCK = 16 << 20  # a pcapng block of any kind; libpcap has the same limit
MAX_INTERFACES = 4096  # in one pcapng section
BLOCK_FRAMES = 4096  # few enough for the later stages to find their bytes in the cache

_INTERFACE = np.dtype([("link", "i8"), ("ticks", "i8"), ("offset", "i8"), ("snap", "i8")])
_SECTION, _DESCRIPTION, _OLD_PACKET, _SIMPLE_PACKET, _PACKET = 0x0A0D0D0A, 1, 2, 3, 6
_RESOLUTION, _OFFSET = 9, 14  # options of an interface
_LAST_SECOND = (1 << 32) - 1  # in 2106, where pcap's clock ends

# Why a walk stopped. A positive number is the size of a record that is not all there.
_FULL, _HEADER, _DAMAGED = 0, -1, -2


class _DamageError(Exception):
    """The records cannot be followed beyond this point."""


class CaptureFile:
    """The state of one file: its byte order, its interfaces and the start of a cut record."""

    def __init__(self, name: str, tally: Tally) -> None:
        self.name, self._tally = name, tally
        self.packets = 0  # before the block that was last yielded
        self._offset = 0
        self._rest, self._wanted = bytearray(), 0
        self._order, self._record_header = "", 0  # no header size in pcapng
        self._interfaces = np.zeros(0, _INTERFACE)
        self._frames = np.zeros(BLOCK_FRAMES, FRAME)
        self._time = 0
        self._damaged = False

    def blocks(self, data: bytes) -> Iterator[tuple[Bytes, Records]]:
        """The frames that these bytes complete, in blocks, each with the bytes it points into."""
        piece = memoryview(data).toreadonly()
        try:
            while piece and not self._damaged:
                if not self._rest:
                    yield from self._walk(piece)
                    return
                # Only the record on the cut is copied.
                missing = self._wanted - len(self._rest)
                self._rest += piece[:missing]
                piece = piece[missing:]
                if len(self._rest) == self._wanted:
                    yield from self._walk(memoryview(bytes(self._rest)))
        except _DamageError as damage:
            self._damaged = True
            place = f"byte {self._offset:,}: {damage}"
            if not self.packets:
                raise InputError(self.name, f"this capture is damaged at {place}") from None
            self._tally.skip(
                "damaged capture record, and the rest of its file", f"{self.name}, {place}"
            )

    def end(self) -> None:
        if self._damaged:
            return
        if not self._order:
            raise InputError(self.name, "this capture ends inside its file header")
        if self._rest:
            place = f"{self.name}, packet {self.packets + 1:,}"
            self._tally.skip("packet cut short by the end of its capture", place)

    def _walk(self, piece: memoryview) -> Iterator[tuple[Bytes, Records]]:
        data, at, stop = np.frombuffer(piece, np.uint8), 0, _FULL if self._order else _HEADER
        while stop <= 0:
            start = at
            if stop == _DAMAGED:
                raise _DamageError("a record has an impossible length or interface")
            if stop == _HEADER:
                size = self._read_header(piece[at:])
                at, stop = (at + size, _FULL) if at + size <= len(data) else (at, size)
            else:
                walk, detail = (
                    (_walk_pcap, self._record_header)
                    if self._record_header
                    else (_walk_pcapng, self._time)
                )
                at, count, stop = walk(
                    data, at, self._order == ">", self._interfaces, detail, self._frames
                )
                if count:
                    self._time = int(self._frames["time"][count - 1])
                    yield data, self._frames[:count]
                    self.packets += count
            self._offset += at - start
        self._rest, self._wanted = bytearray(piece[at:]), stop

    def _read_header(self, piece: memoryview) -> int:
        """The size of the header that starts here. It takes effect if it is all there."""
        if len(piece) < 12:
            return 12
        for order in "<>":
            if kind := PCAP_KINDS.get(struct.unpack_from(order + "I", piece)[0]):
                if len(piece) >= 24:
                    snap, link = struct.unpack_from(order + "II", piece, 16)
                    self._order, self._record_header = order, kind[1]
                    self._interfaces = np.array([(link & 0xFFFF, kind[0], 0, snap)], _INTERFACE)
                return 24
        section = piece[:4] == PCAPNG
        order = PCAPNG_ORDERS.get(bytes(piece[8:12]), "") if section else self._order
        if not order:
            raise _DamageError("this is no pcap or pcapng header")
        (size,) = struct.unpack_from(order + "I", piece, 4)
        if not 20 <= size <= MAX_BLOCK or size % 4:
            raise _DamageError("a block has an impossible length")
        if len(piece) >= size and section:
            self._order, self._record_header, self._interfaces = order, 0, self._interfaces[:0]
        elif len(piece) >= size:
            self._add_interface(piece[8 : size - 4])
        return size

    def _add_interface(self, body: memoryview) -> None:
        if len(self._interfaces) == MAX_INTERFACES:
            raise _DamageError(f"a section has more than {MAX_INTERFACES:,} interfaces")
        link, _, snap = struct.unpack_from(self._order + "HHI", body)
        ticks, offset, at = SECOND, 0, 8
        while at + 4 <= len(body):
            code, size = struct.unpack_from(self._order + "HH", body, at)
            value = body[at + 4 : at + 4 + size]
            if code == 0:
                break
            if code == _RESOLUTION and len(value) == 1:
                ticks = 2 ** (value[0] & 127) if value[0] & 128 else 10 ** value[0]
            elif code == _OFFSET and len(value) == 8:
                (offset,) = struct.unpack(self._order + "q", value)
            at += 4 + (size + 3 & ~3)
        if ticks > 10**12 or abs(offset) > _LAST_SECOND:
            raise _DamageError("an interface has an impossible clock")
        added = np.array([(link, ticks, offset, snap)], _INTERFACE)
        self._interfaces = np.concatenate([self._interfaces, added])


@hot_step
def _word(data: Bytes, at: int, big: bool) -> int:
    return be32(data, at) if big else le32(data, at)


@hot_step
def _look_ahead(data: Bytes, at: int) -> None:
    """Each record's place depends on the one before, so unaided a walk waits on every read."""
    for ahead in range(2048, 2048 + 256, 64):
        prefetch(data, at + ahead)


@hot_step
def _starts_file(data: Bytes, at: int) -> bool:
    """Whether another capture follows here, as after `cat`. Needs 12 bytes."""
    version = be32(data, at + 4)
    if version == 0x02000400:
        return le32(data, at) in (0xA1B2C3D4, 0xA1B23C4D, 0xA1B2CD34)
    if version == 0x00020004:
        return be32(data, at) in (0xA1B2C3D4, 0xA1B23C4D, 0xA1B2CD34)
    return le32(data, at) == _SECTION and be32(data, at + 8) in (0x1A2B3C4D, 0x4D3C2B1A)


@stage
def _walk_pcap(
    data: Bytes, at: int, big: bool, interfaces: Records, header: int, frames: Records
) -> tuple[int, int, int]:
    """Fill `frames`. Gives the next offset, the number of frames, and why it stopped."""
    interface: Record = interfaces[0]
    for count in range(len(frames)):
        if at + header > len(data):
            return at, count, header
        _look_ahead(data, at)
        if _starts_file(data, at):
            return at, count, _HEADER
        captured = _word(data, at + 8, big)
        if captured > MAX_PACKET:
            return at, count, _DAMAGED
        if at + header + captured > len(data):
            return at, count, header + captured
        fraction = _word(data, at + 4, big)
        frame: Record = frames[count]
        frame.time = _word(data, at, big) * SECOND + (
            fraction if interface.ticks == SECOND else fraction // 1000
        )
        frame.at, frame.captured, frame.link = at + header, captured, interface.link
        frame.wire = min(_word(data, at + 12, big), MAX_PACKET)
        at += header + captured
    return at, len(frames), _FULL


@stage
def _walk_pcapng(
    data: Bytes, at: int, big: bool, interfaces: Records, time: int, frames: Records
) -> tuple[int, int, int]:
    """As `_walk_pcap`. A simple packet block has no time, and takes that of the packet before."""
    count = 0
    while count < len(frames):
        if at + 12 > len(data):
            return at, count, 12
        _look_ahead(data, at)
        kind, size = _word(data, at, big), _word(data, at + 4, big)
        if kind == _DESCRIPTION or _starts_file(data, at):
            return at, count, _HEADER
        if size < 12 or size > MAX_BLOCK or size & 3:
            return at, count, _DAMAGED
        if at + size > len(data):
            return at, count, size
        if _word(data, at + size - 4, big) != size:
            return at, count, _DAMAGED
        if kind in (_PACKET, _OLD_PACKET, _SIMPLE_PACKET):
            header, number = (12 if kind == _SIMPLE_PACKET else 28), 0
            if size < header + 4:
                return at, count, _DAMAGED
            if kind == _PACKET:
                number = _word(data, at + 8, big)
            elif kind == _OLD_PACKET:
                number = be16(data, at + 8) if big else le16(data, at + 8)
            if number >= len(interfaces):
                return at, count, _DAMAGED
            interface: Record = interfaces[number]
            wire = _word(data, at + header - 4, big)
            if kind == _SIMPLE_PACKET:
                captured = min(wire, interface.snap) if interface.snap else wire
            else:
                captured = _word(data, at + 20, big)
                ticks = _word(data, at + 12, big) << 32 | _word(data, at + 16, big)
                seconds = min(ticks // interface.ticks, _LAST_SECOND) + interface.offset
                fraction = ticks % interface.ticks * SECOND // interface.ticks
                time = min(max(seconds, 0), _LAST_SECOND) * SECOND + fraction
            if captured > min(size - header - 4, MAX_PACKET):
                return at, count, _DAMAGED
            frame: Record = frames[count]
            frame.time, frame.at, frame.link = time, at + header, interface.link
            frame.captured, frame.wire = captured, min(wire, MAX_PACKET)
            count += 1
        at += size
    return at, count, _FULL
