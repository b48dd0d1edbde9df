"""Following a TCP connection to the state, history and end that Zeek gives it.

`me` is the end that sent the packet, and `peer` is the other.
"""

from flowjury.core.machine import LOW32, Record, hot_step, step
from flowjury.core.schema import STATE
from flowjury.packets import history
from flowjury.packets.layout import (
    ACK,
    ESTABLISHED,
    FIN,
    FINISHED,
    MIDSTREAM,
    RESET,
    RST,
    SILENT,
    SSH_BANNER,
    SYN,
    SYN_ACK_SENT,
    SYN_SENT,
    ZERO_WINDOW,
)
from flowjury.packets.streams import (
    Islands,
    add_data,
    is_clean,
    is_outstanding,
    pass_islands,
    payload_bytes,
    position,
)
from flowjury.packets.timeouts import ATTEMPT, INTERACTIVE_PORTS, LINGER, RECHECK

S0, S1, SF, REJ, S2, S3, RSTO, RSTR, RSTOS0, RSTRH, SH, SHR, OTH = range(len(STATE.categories))

_WILD = 1 << 20  # a SYN or RST this far from the stream does not belong to it


@hot_step
def starts_anew(orig: Record, resp: Record, packet: Record) -> bool:
    """Whether a SYN begins another connection between the same ports."""
    if packet.flags & ACK and orig.state != SILENT:
        return False
    if orig.closed or resp.closed:
        return True
    if packet.flags & ACK:
        return packet.seq != resp.first_seq
    overtaken = orig.state == SYN_ACK_SENT and resp.state == SILENT and packet.seq == resp.first_seq
    return packet.seq != orig.first_seq and not overtaken


@hot_step
def follow(
    flow: Record,
    me: Record,
    peer: Record,
    islands: tuple[Islands, Islands],
    packet: Record,
    side: int,
    now: int,
) -> None:
    """Apply one segment. `islands` are those of `me` and of `peer`."""
    flags = packet.flags
    span = (0 if flags & RST else packet.size) + (flags & FIN) + (flags & SYN) // SYN
    _number_stream(me, packet, span)
    start = position(me, packet.seq, me.sent)
    goes_on = not flags & (SYN | FIN | RST) and (packet.size > 0 or flags & ACK != 0)
    if flow.letters == 1 and flow.history[0] == history.H and goes_on:
        # The SYN-ACK that began this flow was no scan, since the conversation goes on.
        flow.origin ^= 1
        flow.history[0] = history.FLIP
        history.add(flow, history.H, True)
    responder = side != flow.origin
    history.add_segment(flow, me, packet, responder)
    stalled = packet.marks & ZERO_WINDOW and not flags & RST
    if stalled and peer.state != FINISHED and me.state != RESET:
        me.stalls = history.add_scaled(flow, me.stalls, history.W, responder)
    if not (me.closed and peer.closed):
        flow.last, flow.active = packet.time, now
    if flags & FIN:
        me.sent_fin, me.fin = True, start + span
    if packet.marks & SSH_BANNER:
        flow.interactive = True
    acked = _acknowledge(peer, packet) if flags & ACK else 0
    if _advance(me, packet, start + span):
        me.resent = history.add_scaled(flow, me.resent, history.T, responder)
    closes = _change_state(flow, me, peer, packet, responder, now)

    acked = min(acked, peer.fin - 1) if peer.sent_fin else acked
    if acked > peer.settled:
        peer.settled = acked
        if acked > peer.whole:
            gaps = pass_islands(peer, islands[1], acked)
            for _ in range(gaps if is_clean(me) and is_clean(peer) and not peer.untracked else 0):
                peer.gaps = history.add_scaled(flow, peer.gaps, history.G, not responder)
        _drain(flow, peer, me)
    if packet.size and not flags & RST and start >= 0:
        start += (flags & SYN) // SYN
        add_data(me, peer, islands[0], start, start + packet.size)
    _drain(flow, me, peer)
    if closes:
        _close(flow, me, peer)


@hot_step
def _number_stream(me: Record, packet: Record, span: int) -> None:
    """Take the stream's first sequence number from a first packet, or from a believable SYN."""
    if not packet.flags & SYN:
        if me.state == SILENT:
            me.first_seq, me.sent, me.acked = packet.seq - 1, 1, 0
        return
    if me.state == FINISHED or (me.state == RESET and me.before != SILENT):
        return
    if me.state not in (SYN_SENT, SYN_ACK_SENT) or packet.seq != me.first_seq:
        me.first_seq, me.sent, me.acked = packet.seq, span, 0


@hot_step
def _acknowledge(peer: Record, packet: Record) -> int:
    """Record how far the packet acknowledges the peer's stream, and give that position."""
    if peer.state == SILENT:
        peer.first_seq, peer.sent, peer.acked = packet.ack - 1, 0, 0
        return 1
    acked = position(peer, packet.ack, peer.acked)
    unset = packet.ack == 0 and acked - peer.acked > _WILD
    if acked > peer.acked and not packet.flags & RST and not unset:
        peer.acked = acked
    return acked


@hot_step
def _advance(me: Record, packet: Record, stop: int) -> bool:
    """Move the end of the stream to `stop`. True if the packet only repeats data."""
    if packet.flags & (SYN | RST) and abs(stop - me.sent) > _WILD:
        return False
    if packet.flags & FIN and me.sent == 1:
        me.sent += (stop - 1) & LOW32  # a capture of SYNs and FINs alone can span over 2 GB
    elif me.state != RESET:
        if stop <= me.sent:
            return packet.size > 0
        me.sent = stop
    return False


@hot_step
def _enter(end: Record, state: int) -> None:
    if end.state != state:
        end.before, end.state = end.state, state


@hot_step
def _change_state(
    flow: Record, me: Record, peer: Record, packet: Record, responder: bool, now: int
) -> bool:
    """True if the packet closes this end."""
    flags, state = packet.flags, me.state
    if state == RESET or (state == FINISHED and (peer.state == FINISHED or not flags & RST)):
        return False
    if state == FINISHED:
        _enter(me, RESET)
        return not me.closed
    if state == SILENT and flags & SYN:
        _open(flow, me, peer, flags & ACK != 0, responder, now)
    elif state == SILENT and not flags & (FIN | RST):
        if flags & ACK and peer.state == ESTABLISHED:
            _enter(me, ESTABLISHED)  # the capture missed only the SYN
        elif packet.size or not responder or peer.state != SYN_SENT:
            _enter(me, MIDSTREAM)
    elif state == MIDSTREAM and flags & (SYN | ACK) == SYN and peer.state == SILENT:
        _enter(me, SYN_SENT)
    talking = state in (MIDSTREAM, ESTABLISHED)
    if flags & FIN and not (talking and flags & RST):
        _enter(me, FINISHED)
        if talking and peer.state == RESET and peer.before == FINISHED:
            _enter(peer, FINISHED)  # its RST only hurried an orderly close
    if flags & RST:
        _enter(me, RESET)
    return flags & (FIN | RST) != 0


@hot_step
def _open(flow: Record, me: Record, peer: Record, acks: bool, responder: bool, now: int) -> None:
    """An end's first packet is a SYN."""
    if not responder:
        _enter(me, SYN_ACK_SENT if acks else SYN_SENT)
        if not flow.closing:
            flow.timer = now + ATTEMPT
        return
    overtaken = peer.state == SYN_ACK_SENT and not acks  # the SYN-ACK was captured before its SYN
    if overtaken:
        flow.origin ^= 1
        history.add(flow, history.FLIP, False)
    if peer.state != MIDSTREAM and (peer.port if overtaken else me.port) in INTERACTIVE_PORTS:
        flow.interactive = True
    if overtaken or peer.state == SYN_SENT:
        _enter(peer, ESTABLISHED)
    _enter(me, ESTABLISHED)


@hot_step
def _drain(flow: Record, end: Record, peer: Record) -> None:
    """Complete a close that was put off, once nothing is outstanding."""
    if end.drained or not (end.sent_fin or end.state == RESET) or is_outstanding(end, peer):
        return
    end.drained = True
    if flow.deferred:
        _close(flow, end, peer)


@step
def _close(flow: Record, end: Record, peer: Record) -> None:
    flow.deferred = is_outstanding(end, peer)
    if flow.deferred or end.closed:
        return
    end.closed = True
    flow.closing = end.state == RESET or peer.closed or peer.state == SILENT
    flow.timer = flow.active + (LINGER if flow.closing else RECHECK)


@step
def connection_state(flow: Record, orig: Record, resp: Record) -> int:
    """The place of Zeek's conn_state in core.schema.STATE."""
    orig_unopened = orig.state in (SILENT, MIDSTREAM)
    resp_unopened = resp.state in (SILENT, MIDSTREAM)
    if resp.state == RESET:
        empty = payload_bytes(orig, resp) == 0 and payload_bytes(resp, orig) == 0
        if orig.state in (SYN_SENT, SYN_ACK_SENT) or (orig.state == RESET and empty):
            return REJ
        return RSTRH if orig_unopened else RSTR
    if orig.state == RESET:
        if resp_unopened:
            return RSTOS0 if history.is_withdrawn_syn(flow) else OTH
        return RSTO
    if orig.state == FINISHED:
        return SF if resp.state == FINISHED else SH if resp_unopened else S2
    if resp.state == FINISHED:
        return SHR if orig_unopened else S3
    if orig.state == SYN_SENT and resp.state == SILENT:
        return S0
    return S1 if orig.state == ESTABLISHED and resp.state == ESTABLISHED else OTH
