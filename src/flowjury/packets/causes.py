"""Why a packet joins no flow. A decoding step returns a cause, negated, in place of an offset."""

import numpy as np

from flowjury.core.machine import Record, Records, step

UNKNOWN_LINK, NOT_IP, CUT_HEADER, BAD_IP, BAD_TRANSPORT, TOO_DEEP, ORPHAN, CORRUPT = range(1, 9)

PHRASES = {
    UNKNOWN_LINK: "packet of an unsupported link type",
    NOT_IP: "packet that carries no readable IP traffic, such as ARP",
    CUT_HEADER: "packet that ends inside its headers",
    BAD_IP: "packet with an impossible IP header",
    BAD_TRANSPORT: "packet with an impossible TCP, UDP or ICMP header",
    TOO_DEEP: "packet inside too many tunnels",
    ORPHAN: "fragment of a packet that never became whole",
    CORRUPT: "packet with a wrong checksum",
}

# One row per cause. `first` is a place in the current block of frames.
SKIPS = np.dtype([("count", "i8"), ("first", "i8")])


@step
def skip(skips: Records, cause: int, frame: int, count: int) -> None:
    row: Record = skips[cause]
    if row.count == 0:
        row.first = frame
    row.count += count
