"""Packets and capture files built from their specifications, sharing no code with the meter."""

import struct
from ipaddress import ip_address

import polars as pl

from flowjury.core.tally import Tally
from flowjury.packets.meter import FlowMeter

CLIENT, SERVER = "10.0.0.1", "192.0.2.7"
CLIENT6, SERVER6 = "2001:db8::1", "2001:db8:5::7"
START = 1_700_000_000
MACS = bytes.fromhex("020000000002020000000001")


def checksum(data):
    data += b"\0" * (len(data) % 2)
    total = sum(struct.unpack(f"!{len(data) // 2}H", data))
    while total >> 16:
        total = (total & 0xFFFF) + (total >> 16)
    return ~total & 0xFFFF


def ip(proto, payload, src=CLIENT, dst=SERVER, *, identity=0, fragment=0, options=b""):
    ends = ip_address(src).packed + ip_address(dst).packed
    if len(ends) == 32:
        return struct.pack("!IHBB", 6 << 28, len(payload), proto, 64) + ends + payload
    size = 20 + len(options)
    fields = (0x40 | size // 4, 0, size + len(payload), identity, fragment, 64, proto, 0)
    return struct.pack("!BBHHHBBH", *fields) + ends + options + payload


def pseudo_header(proto, size, src, dst):
    return ip_address(src).packed + ip_address(dst).packed + struct.pack("!HH", proto, size)


def udp_datagram(payload, sport=40000, dport=9999):
    return struct.pack("!HHHH", sport, dport, 8 + len(payload), 0) + payload


def udp(payload=b"hello", sport=40000, dport=9999, src=CLIENT, dst=SERVER):
    return ip(17, udp_datagram(payload, sport, dport), src, dst)


def icmp(kind, code=0, src=CLIENT, dst=SERVER):
    return ip(58 if ":" in src else 1, bytes([kind, code]) + bytes(6 + 20), src, dst)


def tcp(flags, seq, ack, payload, ports, src=CLIENT, dst=SERVER, *, window=1000, summed="right"):
    bits = sum(1 << "FSRPA".index(flag) for flag in flags)
    header = struct.pack("!HHIIBBH", *ports, seq % 2**32, ack % 2**32, 0x50, bits, window)
    pseudo = pseudo_header(6, 20 + len(payload), src, dst)
    right = checksum(pseudo + header + payload)
    stated = {"right": right, "wrong": right ^ 0x0F0F, "offloaded": ~checksum(pseudo) & 0xFFFF}
    return ip(6, header + struct.pack("!HH", stated[summed], 0) + payload, src, dst)


def talk(script, ports=(40000, 9999), first=(1000, 2**32 - 50)):
    """Timed IP packets for steps such as "> S", "< PA 100", "+6" (seconds) or "< PA 100 lost".

    ">" is the client. Words after the flags: a payload size, `at=N` and `ack=N` (positions in the
    streams), `lost`, `zero` (window), and `wrong` or `offloaded` (checksum).
    """
    time, sent, packets = 0.0, [0, 0], []
    for step in script.split(","):
        arrow, *words = step.split()
        if arrow[0] == "+":
            time += float(arrow)
            continue
        side, flags = int(arrow == "<"), words[0].strip("-")
        size = next((int(word) for word in words if word.isdigit()), 0)
        given = {word.split("=")[0]: int(word.split("=")[1]) for word in words if "=" in word}
        at = given.get("at", 0 if "S" in flags else max(sent[side], 1))
        ack = first[1 - side] + given.get("ack", max(sent[1 - side], 1))
        sent[side] = max(sent[side], at + size + ("S" in flags) + ("F" in flags))
        order = -1 if side else 1
        packet = tcp(
            flags,
            first[side] + at,
            ack if "A" in flags else 0,
            bytes(size),
            ports[::order],
            *(CLIENT, SERVER)[::order],
            window=0 if "zero" in words else 1000,
            summed=next((word for word in words if word in ("wrong", "offloaded")), "right"),
        )
        if "lost" not in words:
            packets.append((time, packet))
        time += 0.001
    return packets


def ethernet(packet, kind=None):
    return MACS + (kind or (0x0800 if packet[0] >> 4 == 4 else 0x86DD)).to_bytes(2) + packet


def fragments(proto, payload, size, src=CLIENT, dst=SERVER, identity=7):
    for at in range(0, len(payload), size):
        part, more = payload[at : at + size], at + size < len(payload)
        if ":" in src:
            yield ip(44, struct.pack("!BxHI", proto, at | more, identity) + part, src, dst)
        else:
            yield ip(proto, part, src, dst, identity=identity, fragment=at // 8 | more << 13)


def timed(frames):
    """Frames are bytes, a millisecond apart, or pairs of seconds and bytes."""
    for index, frame in enumerate(frames):
        seconds, data = frame if isinstance(frame, tuple) else (index / 1000, frame)
        yield START * 10**6 + round(seconds * 10**6), data


def pcap(frames, link=101, *, order="<", nano=False, modified=False, snaplen=1 << 18):
    magic = 0xA1B23C4D if nano else 0xA1B2CD34 if modified else 0xA1B2C3D4
    parts = [struct.pack(order + "IHHiIII", magic, 2, 4, 0, 0, snaplen, link)]
    for time, data in timed(frames):
        fields = (
            time // 10**6,
            time % 10**6 * (1000 if nano else 1),
            len(data[:snaplen]),
            len(data),
        )
        parts += [struct.pack(order + "IIII", *fields), bytes(8 * modified), data[:snaplen]]
    return b"".join(parts)


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    size = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + size + body + size


def section(order="<"):
    return block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), order)


def interface(link=101, order="<", resolution=6, offset=0):
    options = struct.pack(order + "HH5s3xHHB3xHHq", 2, 5, b"span0", 9, 1, resolution, 14, 8, offset)
    return block(1, struct.pack(order + "HHI", link, 0, 0) + options + bytes(4), order)


def packet_block(ticks, data, number=0, order="<", old=False):
    head = struct.pack(order + "HH", number, 0) if old else struct.pack(order + "I", number)
    fields = struct.pack(order + "IIII", *divmod(ticks, 2**32), len(data), len(data))
    return block(2 if old else 6, head + fields + data, order)


def pcapng(frames, link=101, *, order="<", resolution=6, offset=0, old=False):
    per_second = 2 ** (resolution - 128) if resolution > 127 else 10**resolution
    parts = [section(order), interface(link, order, resolution, offset), block(4, bytes(4), order)]
    for time, data in timed(frames):
        ticks = -(-(time - offset * 10**6) * per_second // 10**6)
        parts.append(packet_block(ticks, data, 0, order, old))
    return b"".join([*parts, block(5, bytes(12), order)])


def metered(*files, piece=1 << 30, max_flows=1024):
    """The flows of these captures by start time, and the tally."""
    meter, batches = FlowMeter(tally := Tally(), max_flows=max_flows), []
    for number, data in enumerate(files):
        meter.begin(f"{number}.pcap")
        batches += [meter.feed(data[at : at + piece]) for at in range(0, len(data), piece)]
        meter.end()
    return pl.concat([*batches, meter.finish()]).sort("ts", "uid"), tally


def gre(kind, payload, flags=0):
    words = bin(flags & 0xB080).count("1")
    return ip(47, struct.pack("!HH", flags, kind) + bytes(4 * words) + payload, *ROUTERS)


def over_udp(port, payload):
    return udp(payload, 50000, port, *ROUTERS)


ROUTERS = ("172.16.0.1", "172.16.0.2")
X = bytes.fromhex
SNAP = X("aaaa03000000")


def typed(packet):
    return ethernet(packet)[12:]


def ppp(packet):
    return (X("0021") if packet[0] >> 4 == 4 else X("0057")) + packet


def wifi(packet):
    return X("8801") + bytes(22) + X("0000") + SNAP + typed(packet)


# Name -> the link type, and how it wraps an IP packet.
LINKS = {
    "ethernet": (1, ethernet),
    "padded ethernet": (1, lambda p: ethernet(p) + bytes(30)),
    "vlan": (1, lambda p: ethernet(X("0005") + typed(p), 0x8100)),
    "qinq": (1, lambda p: ethernet(X("0005 8100 0006") + typed(p), 0x88A8)),
    "vn-tag": (1, lambda p: ethernet(bytes(4) + typed(p), 0x8926)),
    "backbone bridge": (1, lambda p: ethernet(bytes(4) + ethernet(p), 0x88E7)),
    "fabricpath": (1, lambda p: ethernet(X("0060") + ethernet(p), 0x8903)),
    "snap": (1, lambda p: ethernet(SNAP + typed(p), 200)),
    "mpls": (1, lambda p: ethernet(X("00010040 00020140") + p, 0x8847)),
    "pseudowire": (1, lambda p: ethernet(X("00020140 00000000") + ethernet(p), 0x8847)),
    "pppoe": (1, lambda p: ethernet(X("1100 0001 0000") + ppp(p), 0x8864)),
    "ppp": (9, ppp),
    "compressed ppp": (9, lambda p: ppp(p)[1:]),
    "serial ppp": (50, lambda p: X("ff03") + ppp(p)),
    "mpls over ppp": (50, lambda p: X("ff03 0281 00020140") + p),
    "cisco hdlc": (104, lambda p: X("0f00") + typed(p)),
    "cooked": (113, lambda p: bytes(14) + typed(p)),
    "cooked 2": (276, lambda p: typed(p)[:2] + bytes(18) + p),
    "raw": (101, bytes),
    "openbsd raw": (14, bytes),
    "loopback": (0, lambda p: (X("02000000") if p[0] >> 4 == 4 else X("1e000000")) + p),
    "openbsd loopback": (108, lambda p: (X("00000002") if p[0] >> 4 == 4 else X("00000018")) + p),
    "fddi": (10, lambda p: X("50") + MACS + SNAP + typed(p)),
    "wifi": (105, wifi),
    "radiotap": (127, lambda p: X("0000 0c00") + bytes(8) + wifi(p)),
    "ppi": (192, lambda p: X("0000 0800 01000000") + ethernet(p)),
    "nflog": (239, lambda p: X("02000000 0500 0a00 00000000 ffff 0900") + p),
}

# Name -> the service of the outer flow if there is one, and how it wraps an IPv6 packet.
TUNNELS = {
    "ip in ip": (None, lambda p: ip(41 if p[0] >> 4 == 6 else 4, p, *ROUTERS)),
    "gre": (None, lambda p: gre(0x86DD, p)),
    "gre with every option": (None, lambda p: gre(0x86DD, p, 0xB000)),
    "gre bridge": (None, lambda p: gre(0x6558, ethernet(p), 0x2000)),
    "pptp": (None, lambda p: gre(0x880B, X("ff03") + ppp(p), 0x3081)),
    "aruba": (None, lambda p: gre(0x8200, wifi(p))),
    "erspan 1": (None, lambda p: gre(0x88BE, ethernet(p))),
    "erspan 2": (None, lambda p: gre(0x88BE, X("10") + bytes(7) + ethernet(p), 0x1000)),
    "erspan 3": (None, lambda p: gre(0x22EB, X("20") + bytes(11) + ethernet(p), 0x1000)),
    "erspan 3 extended": (None, lambda p: gre(0x22EB, bytes(11) + b"\1" + bytes(8) + ethernet(p))),
    "vxlan": ("vxlan", lambda p: over_udp(4789, X("08000000 00000100") + ethernet(p))),
    "geneve": ("geneve", lambda p: over_udp(6081, X("0200 6558") + bytes(12) + ethernet(p))),
    "gtp": ("gtpv1", lambda p: over_udp(2152, X("30ff") + bytes(6) + p)),
    "gtp 5g": ("gtpv1", lambda p: over_udp(2152, X("34ff") + bytes(9) + X("85 01000000") + p)),
    "teredo": ("teredo", lambda p: over_udp(3544, X("0001") + bytes(11) + bytes(8) + p)),
    "ayiya": ("ayiya", lambda p: over_udp(5072, X("41521129") + bytes(40) + p)),
}
