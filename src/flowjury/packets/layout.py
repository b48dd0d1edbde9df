"""The records that pass between the stages. Times are in microseconds.

Fields are signed, because Numba turns a mix of signed and unsigned 64-bit numbers into floats.
"""

import numpy as np

SECOND = 10**6
ICMP, TCP, UDP, ICMP6 = 1, 6, 17, 58
FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16

# Where a captured frame lies in the bytes of its file.
FRAME = np.dtype([("time", "i8"), ("at", "i8"), ("captured", "i4"), ("wire", "i4"), ("link", "i8")])

# What a flow needs to know of one IP packet. Addresses are as in core.addresses.
PACKET = np.dtype(
    [
        ("time", "i8"),
        ("src_hi", "i8"),
        ("src_lo", "i8"),
        ("dst_hi", "i8"),
        ("dst_lo", "i8"),
        ("src_port", "i4"),
        ("dst_port", "i4"),
        ("ip_bytes", "i4"),
        ("size", "i4"),  # of the payload
        ("seq", "i4"),
        ("ack", "i4"),
        ("hash", "i4"),
        ("frame", "i4"),  # its place in the block of frames
        ("marks", "i2"),
        ("proto", "i2"),
        ("flags", "i2"),  # TCP's
        ("tunnel", "i2"),  # the tunnel that this UDP packet carries: see tunnels.NAMES
    ]
)

# A packet's marks.
ONE_WAY = 1  # an ICMP message that has no reply
ZERO_WINDOW = 2
SUM_RIGHT = 4
SUM_WRONG = 8
SSH_BANNER = 16
DNS_REPLY = 32  # were the payload DNS, it would be a reply
NTP_REPLY = 64

MAX_HISTORY = 48  # letters; an ordinary flow has under twenty

FLOW = np.dtype(
    [
        ("start", "i8"),  # by the capture's timestamps
        ("last", "i8"),
        ("born", "i8"),  # by the meter's clock, which never runs backwards
        ("active", "i8"),
        ("timer", "i8"),  # a moment set by one event: see timeouts
        ("hash", "i4"),
        ("seen", "i2"),  # the kinds of packet that the history has
        ("proto", "i2"),
        ("origin", "i1"),  # which of the flow's two ends is the originator
        ("tunnel", "i1"),
        ("letters", "i1"),
        ("interactive", "?"),
        ("deferred", "?"),  # a close waits for data that is still missing or unacknowledged
        ("closing", "?"),  # the timer is the time of removal
        ("history", "u1", (MAX_HISTORY,)),
    ],
    align=True,
)

# One of a flow's two hosts. Positions in a TCP stream count from its SYN, which is 0.
END = np.dtype(
    [
        ("hi", "i8"),
        ("lo", "i8"),
        ("packets", "i8"),
        ("ip_bytes", "i8"),
        ("sent", "i8"),  # the end of what it sent; outside TCP, the sum of its payloads
        ("acked", "i8"),  # the end of what its peer acknowledged
        ("whole", "i8"),  # up to here each byte was seen, or given up as a gap
        ("top", "i8"),  # the end of the data that was seen
        ("settled", "i8"),  # up to here no byte waits for an acknowledgement
        ("fin", "i8"),  # the position after its FIN
        ("port", "i4"),
        ("first_seq", "i4"),
        ("last_syn", "i4"),
        ("last_fin", "i4"),
        ("last_rst", "i4"),
        ("corrupt", "i4"),
        ("gaps", "i4"),
        ("resent", "i4"),
        ("stalls", "i4"),
        ("state", "i1"),
        ("before", "i1"),  # the state before this one
        ("islands", "i1"),  # the number of runs of data beyond `whole`
        ("sent_fin", "?"),
        ("drained", "?"),  # it has ended its stream, and nothing is outstanding
        ("closed", "?"),
        ("untracked", "?"),  # too much is missing to look for gaps
        ("sums_right", "?"),  # it has sent a right checksum, so a wrong one means damage
    ],
    align=True,
)

# The states of a TCP end.
SILENT, SYN_SENT, SYN_ACK_SENT, MIDSTREAM, ESTABLISHED, FINISHED, RESET = range(7)
