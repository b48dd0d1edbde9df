"""Knowing a capture by its first bytes."""

PCAPNG = b"\x0a\x0d\x0d\x0a"

# Magic number -> the ticks in a second, and the size of the header before each packet.
PCAP_KINDS = {
    0xA1B2C3D4: (10**6, 16),
    0xA1B23C4D: (10**9, 16),
    0xA1B2CD34: (10**6, 24),  # the "modified" pcap of some routers
}
PCAPNG_ORDERS = {b"\x1a\x2b\x3c\x4d": ">", b"\x4d\x3c\x2b\x1a": "<"}


def is_capture(head: bytes) -> bool:
    """Whether a file that starts with these bytes is a pcap or a pcapng."""
    magic = head[:4]
    return magic == PCAPNG or any(int.from_bytes(magic, o) in PCAP_KINDS for o in ("big", "little"))
