"""When a flow ends, by Zeek's defaults. Times here are the meter's clock.

`flow.timer` is, in TCP, the end of a SYN's wait for an answer, then the first look at a
half-closed flow, then the time of removal. In DNS it is the next look for silence.
"""

from flowjury.core.machine import Record, hot_step
from flowjury.packets.layout import RESET, SECOND, SILENT, SYN_ACK_SENT, SYN_SENT, TCP

ATTEMPT = 5 * SECOND  # an unanswered SYN
LINGER = 5 * SECOND  # a closed connection waits for stray packets
RECHECK = 6 * SECOND  # between looks at a connection that one side has closed
TCP_IDLE = 300 * SECOND
INTERACTIVE_IDLE = 3600 * SECOND
INTERACTIVE_PORTS = (21, 22, 23, 513)
OTHER_IDLE = 60 * SECOND
DNS_RECHECK = 10 * SECOND
DNS_IDLE = 9 * SECOND


@hot_step
def deadline(flow: Record, orig: Record, resp: Record) -> int:
    """The time by which the flow has surely ended, if no other packet comes."""
    if flow.proto != TCP:
        return flow.active + (DNS_IDLE + DNS_RECHECK if flow.timer else OTHER_IDLE)
    if flow.closing:
        return flow.timer
    if resp.state == SILENT and flow.timer and orig.state in (SYN_SENT, SYN_ACK_SENT):
        return flow.timer
    if (orig.closed or resp.closed) and (orig.state == RESET or resp.state == RESET):
        quiet = flow.active + LINGER + 1
        return min(_next_look(flow.born + LINGER, quiet), _next_look(flow.timer, quiet))
    return flow.active + (INTERACTIVE_IDLE if flow.interactive else TCP_IDLE)


@hot_step
def _next_look(first: int, since: int) -> int:
    return first + max(since - first + RECHECK - 1, 0) // RECHECK * RECHECK


@hot_step
def dns_has_ended(flow: Record, previous: int, now: int) -> bool:
    """Take the looks at a DNS flow that fell due before this packet.

    Zeek's timers run only when a packet comes, so one that fell due since the `previous` packet
    of the capture runs `now`.
    """
    while flow.timer <= now:
        look = now if flow.timer > previous else flow.timer
        if look - flow.active >= DNS_IDLE:
            return True
        flow.timer = look + DNS_RECHECK
    return False
