"""The live flows, and the kernel that adds packets to them.

Flow `n` is `flows[n]`, with its two hosts in `ends[2 * n]` and `ends[2 * n + 1]`. A flow has ended
once its deadline has passed, whether or not a sweep has come to collect it, so the flows do not
depend on when sweeps run.
"""

import secrets

import numpy as np
from numpy.typing import NDArray

from flowjury.core.machine import (
    LOW32,
    Record,
    Records,
    clear,
    hot_step,
    mix,
    prefetch,
    stage,
    step,
)
from flowjury.packets import history, tcp
from flowjury.packets.causes import CORRUPT, skip
from flowjury.packets.layout import END, FLOW, ONE_WAY, SECOND, SUM_RIGHT, SUM_WRONG, SYN, TCP, UDP
from flowjury.packets.roles import DNS_PORTS, comes_from_server, is_reply
from flowjury.packets.streams import MAX_ISLANDS
from flowjury.packets.timeouts import DNS_RECHECK, INTERACTIVE_IDLE, deadline, dns_has_ended

MAX_FLOWS = 1 << 20  # live at one time; past that, those nearest their end are ended early
MAX_DISORDER = 60 * SECOND  # a longer step back in time is the start of another recording

Numbers = NDArray[np.int64]

_FIRST_SIZE = 1 << 16
_FREE = np.iinfo(np.int64).max  # the deadline of a place that holds no flow
_REPLACED = 0  # the deadline of a flow whose ports have a newer one
_AHEAD = 8  # packets between asking for a piece of memory and needing it

# `clock` moves with the capture's `latest` time, but never backwards. `free` counts vacancies.
_STATUS = np.dtype([("clock", "i8"), ("latest", "i8"), ("free", "i8"), ("seed", "i8")])


class FlowTable:
    def __init__(self, max_flows: int = MAX_FLOWS) -> None:
        self._max_flows = max_flows
        # A secret seed, so that no traffic can be made to collide. It does not show in the flows.
        self._status = np.array([(1, 0, 0, secrets.randbits(63))], _STATUS)
        self.flows, self.ends = np.zeros(0, FLOW), np.zeros(0, END)
        self._islands = np.zeros((0, MAX_ISLANDS + 1, 2), np.int64)
        self._deadlines = self._vacancies = self._slots = np.zeros(0, np.int64)
        self._resize(min(_FIRST_SIZE, max_flows))

    def add(self, packets: Records, skips: Records) -> int:
        """Add packets until one finds no room for its flow. Gives the number added."""
        return _add(
            packets,
            self._status,
            self._slots,
            self._vacancies,
            self._deadlines,
            self.flows,
            self.ends,
            self._islands,
            skips,
        )

    def ended(self, idle: int = 0) -> Numbers:
        """The flows that have ended, given that no packet came in `idle` more microseconds."""
        return np.flatnonzero(
            self._deadlines <= min(int(self._status["clock"][0]) + idle, _FREE - 1)
        )

    def everything(self) -> Numbers:
        return np.flatnonzero(self._deadlines != _FREE)

    def remove(self, numbers: Numbers) -> None:
        _remove(numbers, self._status, self._slots, self._vacancies, self._deadlines, self.flows)

    def make_room(self) -> Numbers:
        """Grow if still crowded after a sweep. At the limit, gives the flows to end early."""
        size, free = len(self.flows), int(self._status["free"][0])
        if free < size // 2 and size < self._max_flows:
            self._resize(min(2 * size, self._max_flows))
        elif free <= size // 16:
            return np.sort(np.argpartition(self._deadlines, size // 16)[: size // 16 + 1])
        return np.zeros(0, np.int64)

    def _resize(self, size: int) -> None:
        old = len(self.flows)
        holed = np.flatnonzero(self.ends["islands"])
        islands = np.empty((2 * size, *self._islands.shape[1:]), np.int64)
        islands[holed] = self._islands[holed]  # the rest is seldom touched, and so costs nothing
        self._islands = islands
        self.flows, self.ends = _extended(self.flows, size), _extended(self.ends, 2 * size)
        self._deadlines = np.concatenate([self._deadlines, np.full(size - old, _FREE)])
        free = np.flatnonzero(self._deadlines == _FREE)[::-1]
        self._vacancies, self._status["free"] = _extended(free.copy(), size), len(free)
        entries = self._slots[self._slots != 0]
        self._slots = np.zeros(1 << (4 * size - 1).bit_length(), np.int64)
        _rehash(entries, self._slots)


def _extended(array: Records, size: int) -> Records:
    longer = np.zeros(size, array.dtype)
    longer.view(np.uint8)[: array.nbytes] = array.view(np.uint8)
    return longer


# A slot is 0, or a flow's hash above its number plus one. Collisions take the next free slot.


@stage
def _rehash(entries: Numbers, slots: Numbers) -> None:
    for entry in entries:
        slot = entry >> 32 & len(slots) - 1
        while slots[slot]:
            slot = slot + 1 & len(slots) - 1
        slots[slot] = entry


@stage
def _remove(
    numbers: Numbers,
    status: Records,
    slots: Numbers,
    vacancies: Numbers,
    deadlines: Numbers,
    flows: Records,
) -> None:
    mask = len(slots) - 1
    table: Record = status[0]
    for index in range(len(numbers) - 1, -1, -1):
        number = numbers[index]
        prefetch(slots, flows[numbers[max(index - _AHEAD, 0)]].hash & mask)
        if deadlines[number] != _REPLACED:
            hole = flows[number].hash & mask
            while slots[hole] & LOW32 != number + 1:
                hole = hole + 1 & mask
            slot = hole + 1 & mask
            while slots[slot]:  # pull back the entries that had to pass the hole
                if (slot - (slots[slot] >> 32)) & mask >= (slot - hole) & mask:
                    slots[hole], hole = slots[slot], slot
                slot = slot + 1 & mask
            slots[hole] = 0
        deadlines[number], vacancies[table.free] = _FREE, number
        table.free += 1


@stage
def _add(
    packets: Records,
    status: Records,
    slots: Numbers,
    vacancies: Numbers,
    deadlines: Numbers,
    flows: Records,
    ends: Records,
    islands: Numbers,
    skips: Records,
) -> int:
    table: Record = status[0]
    mask, last = len(slots) - 1, len(packets) - 1
    for index in range(len(packets)):
        _hash(packets[index], table.seed)
    for index in range(len(packets)):
        prefetch(slots, packets[min(index + 2 * _AHEAD, last)].hash & mask)
        likely = (slots[packets[min(index + _AHEAD, last)].hash & mask] & LOW32) - 1
        if likely < 0:
            likely = vacancies[max(table.free - _AHEAD, 0)]
        prefetch(flows, likely)
        prefetch(ends, 2 * likely)
        prefetch(ends, 2 * likely + 1)
        prefetch(deadlines, likely)
        if table.free == 0:
            return index

        packet: Record = packets[index]
        previous, now = table.clock, _tick(table, packet.time)
        slot, number, side = _find(slots, flows, ends, packet)
        if number >= 0 and (
            deadlines[number] <= now
            or _gives_way(
                flows[number], ends[2 * number], ends[2 * number + 1], packet, previous, now
            )
        ):
            deadlines[number], number = _REPLACED, -1
        fresh = number < 0
        if fresh:
            table.free -= 1
            number, side = vacancies[table.free], 0
            slots[slot] = packet.hash << 32 | number + 1
            _begin(flows[number], ends[2 * number], ends[2 * number + 1], packet, now)

        flow: Record = flows[number]
        mine, other = 2 * number + side, 2 * number + 1 - side
        me: Record = ends[mine]
        if packet.marks & SUM_WRONG and me.sums_right:
            me.corrupt = history.add_scaled(flow, me.corrupt, history.C, side != flow.origin)
            skip(skips, CORRUPT, packet.frame, 1)
            continue
        me.sums_right |= packet.marks & SUM_RIGHT != 0
        me.packets += 1
        me.ip_bytes += packet.ip_bytes
        if packet.proto == TCP:
            tcp.follow(flow, me, ends[other], (islands[mine], islands[other]), packet, side, now)
        else:
            _follow_datagram(flow, me, ends[other], packet, side, now, fresh)
        orig = 2 * number + flow.origin
        deadlines[number] = deadline(flow, ends[orig], ends[orig ^ 1])
    return len(packets)


@hot_step
def _hash(packet: Record, seed: int) -> None:
    """Both directions of a flow get the same hash."""
    src = mix(mix(mix(packet.src_hi ^ seed) ^ packet.src_lo) ^ packet.src_port)
    dst = mix(mix(mix(packet.dst_hi ^ seed) ^ packet.dst_lo) ^ packet.dst_port)
    packet.hash = mix((src >> 1) + (dst >> 1) ^ packet.proto) & 0x7FFFFFFF


@hot_step
def _tick(table: Record, time: int) -> int:
    """Move the clock to a packet's time. A jump either way is long enough to end every flow."""
    elapsed = time - table.latest
    if elapsed > 0 or elapsed < -MAX_DISORDER:
        table.clock += min(elapsed, INTERACTIVE_IDLE) if elapsed > 0 else INTERACTIVE_IDLE
        table.latest = time
    return table.clock


@hot_step
def _find(slots: Numbers, flows: Records, ends: Records, packet: Record) -> tuple[int, int, int]:
    """The packet's slot, its flow's number (-1 if there is none) and which end sent it."""
    slot = packet.hash & len(slots) - 1
    while slots[slot]:
        number = (slots[slot] & LOW32) - 1
        if slots[slot] >> 32 == packet.hash and flows[number].proto == packet.proto:
            for side in range(1 if packet.marks & ONE_WAY else 2):
                if _joins(ends[2 * number + side], ends[2 * number + 1 - side], packet):
                    return slot, number, side
        slot = slot + 1 & len(slots) - 1
    return slot, -1, 0


@hot_step
def _joins(src: Record, dst: Record, packet: Record) -> bool:
    ports = (src.port ^ packet.src_port) | (dst.port ^ packet.dst_port)
    lows = (src.lo ^ packet.src_lo) | (dst.lo ^ packet.dst_lo)
    return ports | lows | (src.hi ^ packet.src_hi) | (dst.hi ^ packet.dst_hi) == 0


@hot_step
def _gives_way(
    flow: Record, first: Record, second: Record, packet: Record, previous: int, now: int
) -> bool:
    """Whether the packet starts a new flow, though this one's deadline has not passed."""
    if packet.proto != TCP:
        return flow.timer != 0 and dns_has_ended(flow, previous, now)
    if not packet.flags & SYN:
        return False
    orig, resp = (second, first) if flow.origin else (first, second)
    return tcp.starts_anew(orig, resp, packet)


@step
def _begin(flow: Record, me: Record, peer: Record, packet: Record, now: int) -> None:
    clear(flow)
    clear(me)
    clear(peer)
    flow.start, flow.last, flow.born, flow.active = packet.time, packet.time, now, now
    flow.hash, flow.proto = packet.hash, packet.proto
    me.hi, me.lo, me.port = packet.src_hi, packet.src_lo, packet.src_port
    peer.hi, peer.lo, peer.port = packet.dst_hi, packet.dst_lo, packet.dst_port
    me.whole = me.settled = peer.whole = peer.settled = 1
    if comes_from_server(packet):
        flow.origin = 1
        history.add(flow, history.FLIP, False)
    if packet.proto == UDP and (me.port if flow.origin else peer.port) in DNS_PORTS:
        flow.timer = now + DNS_RECHECK


@hot_step
def _follow_datagram(
    flow: Record, me: Record, peer: Record, packet: Record, side: int, now: int, first: bool
) -> None:
    flow.last, flow.active = packet.time, now
    me.sent += packet.size
    if packet.proto != UDP:
        return
    flow.tunnel = flow.tunnel or packet.tunnel
    history.add_once(flow, history.DATA, history.D, side != flow.origin)
    if first and flow.origin == 0 and is_reply(packet):
        # Zeek swaps the hosts here, but leaves this packet in the originator's counts.
        me.hi, me.lo, me.port, peer.hi, peer.lo, peer.port = (
            peer.hi,
            peer.lo,
            peer.port,
            me.hi,
            me.lo,
            me.port,
        )
        me.sums_right = False
        history.add(flow, history.FLIP, False)
