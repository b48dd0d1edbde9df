"""Zeek's history: a letter for each kind of event, in lower case for the responder."""

from flowjury.core.machine import Record, hot_step, step
from flowjury.packets.layout import ACK, FIN, MAX_HISTORY, RST, SYN

A, C, D, F, G, H, I, Q, R, S, T, W = b"ACDFGHIQRSTW"  # noqa: E741
FLIP, LOWER = ord("^"), 32

# The bits of `flow.seen`, for the originator. The responder's are eight places higher.
_SYNS, _FINS, _RSTS, _FIN_RSTS, _MIXED, DATA, _ACKS = (1 << bit for bit in range(7))


@hot_step
def add(flow: Record, letter: int, responder: bool) -> None:
    if flow.letters < MAX_HISTORY:
        flow.history[flow.letters] = letter + (LOWER if responder else 0)
        flow.letters += 1


@hot_step
def add_once(flow: Record, kind: int, letter: int, responder: bool) -> None:
    bit = kind << (8 if responder else 0)
    if not flow.seen & bit:
        flow.seen |= bit
        add(flow, letter, responder)


@step
def add_scaled(flow: Record, before: int, letter: int, responder: bool) -> int:
    """Count an event that is written the 1st, 10th, 100th time and so on. Gives the new count."""
    count, power = before + 1, 1
    while power < count:
        power *= 10
    if power == count:
        add(flow, letter, responder)
    return min(count, 2 * 10**9)


@hot_step
def add_segment(flow: Record, me: Record, packet: Record, responder: bool) -> None:
    """Write a TCP segment's letter. A SYN, FIN or RST at a new position is written again."""
    control, moved = packet.flags & (SYN | FIN | RST), False
    before = me.last_syn, me.last_fin, me.last_rst
    position = packet.seq - me.first_seq
    if control == 0:
        if packet.size == 0 and not packet.flags & ACK:
            return
        kind, letter = (DATA, D) if packet.size else (_ACKS, A)
    elif control == SYN:
        me.last_syn = position
        kind, letter, moved = _SYNS, (H if packet.flags & ACK else S), me.last_syn != before[0]
    elif control == FIN:
        me.last_fin = position + packet.size
        kind, letter, moved = _FINS, F, me.last_fin != before[1]
    elif control == RST:
        me.last_rst = position
        kind, letter, moved = _RSTS, R, me.last_rst != before[2]
    else:
        kind, letter = (_FIN_RSTS, I) if control & FIN and control & RST else (_MIXED, Q)
    if moved:
        flow.seen &= ~(kind << (8 if responder else 0))
    add_once(flow, kind, letter, responder)


@step
def is_withdrawn_syn(flow: Record) -> bool:
    """Whether the originator began with a SYN, and reset it before it went any further."""
    first = 1 if flow.history[0] == FLIP else 0
    if flow.history[first] != S:
        return False
    for at in range(first, flow.letters):
        if flow.history[at] in (R, H, A, F, G, I, Q):
            return flow.history[at] == R
    return False
