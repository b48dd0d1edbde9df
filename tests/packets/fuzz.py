"""Seeded fuzzing of the meter: `python -m tests.packets.fuzz FILES FRAMES [SEED]`.

Run it with NUMBA_BOUNDSCHECK=1 and a NUMBA_CACHE_DIR of its own, since Numba's cache does not tell
checked code from unchecked. Each frame is decoded as a slice, so a read past its end is caught.
"""

import random
import sys
from contextlib import suppress
from itertools import product

import numba
import numpy as np
import polars as pl
import pytest

from flowjury.core.addresses import parse_addresses
from flowjury.core.errors import InputError
from flowjury.core.machine import be32
from flowjury.core.schema import BATCH
from flowjury.core.tally import Tally
from flowjury.packets.causes import PHRASES, SKIPS
from flowjury.packets.decoding import Decoder
from flowjury.packets.records import CaptureFile
from tests.packets import craft
from tests.packets.craft import CLIENT6, LINKS, SERVER6, TUNNELS

EDGES = (0, 1, 4, 6, 8, 17, 41, 43, 44, 47, 51, 60, 0x45, 0x4F, 0x60, 0x7F, 0x80, 0xF0, 0xFF)
FRAMES_A_FILE = 5000


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 4, 8))):
        at, kind = rng.randrange(len(data) + 1), rng.random()
        if kind < 0.4:
            data[at : at + 1] = bytes([rng.choice(EDGES)])
        elif kind < 0.75:
            data[at : at + 1] = rng.randbytes(1)
        elif kind < 0.85:
            data[at : at + 4] = rng.choice((b"\0\0\0\0", b"\xff\xff\xff\xff", b"\x7f\xff\xff\xff"))
        elif kind < 0.92:
            data[at : at + rng.randrange(8)] = rng.randbytes(rng.randrange(8))
        else:
            del data[at:]
    return bytes(data)


def seed_packets():
    six = craft.udp(bytes(12), 53, 53, CLIENT6, SERVER6)
    chain = bytes([43, 0, *bytes(6), 60, 2, 0, 1, *bytes(20), 51, 2, 1, 2, 0, 0, 201, 16])
    chain += bytes(16) + bytes([17, 1, *bytes(10)]) + six[40:]
    holes = ",".join(f"< A 5 at={at}" for at in range(100, 0, -12))
    script = f"> S, < SA, > A, > PA 9, {holes}, > A ack=60, > FA, < FA, > R, < SA, > A"
    plain = [packet for _, packet in craft.talk(script)]
    plain += [six, craft.icmp(8), craft.icmp(3), craft.ip(0, chain, CLIENT6, SERVER6)]
    tunnelled = [wrap(six) for _, wrap in TUNNELS.values()]
    split = [*craft.fragments(17, TUNNELS["vxlan"][1](six)[20:], 48)]
    split += craft.fragments(0, chain, 40, CLIENT6, SERVER6)
    return plain + tunnelled + split + [TUNNELS["gre"][1](packet) for packet in tunnelled]


def fuzz_files(count, rng):
    """Damage whole files, and feed each in two pieces. Gives the number refused."""
    frames = seed_packets()[:2]
    seeds = [craft.pcap(frames, modified=True), craft.pcap(frames, nano=True) * 2]
    for order in "<>":
        seeds += [craft.pcap(frames, order=order), craft.pcapng(frames, order=order, old=True)]
        simple = craft.block(
            3, (40).to_bytes(4, "little" if order == "<" else "big") + frames[0], order
        )
        seeds += [craft.pcapng(frames, order=order, resolution=148) + simple + seeds[-2]]
    decoder, skips, refused = Decoder(), np.zeros(max(PHRASES) + 1, SKIPS), 0
    for _ in range(count):
        data, file = mutated(rng.choice(seeds), rng), CaptureFile("fuzz", Tally())
        cut = rng.randrange(len(data) + 1)
        refused += 1
        with suppress(InputError):
            for part in (data[:cut], data[cut:]):
                for piece, found in file.blocks(part):
                    assert (found["at"] + found["captured"]).max() <= len(piece)
                    decoder.decode(piece, found, skips)
            file.end()
            refused -= 1
    return refused


def fuzz_frames(count, rng):
    """Damage frames inside sound files, and meter them. Gives the number of flows."""
    links = list(LINKS.values())
    seeds = [(n, link[1](p)) for (n, link), p in product(enumerate(links), seed_packets())]
    head = craft.section() + b"".join(craft.interface(link) for link, _ in links)
    flows = 0
    for done in range(0, count, FRAMES_A_FILE):
        parts, time = [head], craft.START * 10**6
        for number, frame in rng.choices(seeds, k=min(FRAMES_A_FILE, count - done)):
            time += rng.choice((-(10**8), 10**7, 10**9)) if rng.random() < 0.003 else 1000
            parts.append(craft.packet_block(time, mutated(frame, rng), number))
        batch, tally = craft.metered(b"".join(parts), max_flows=rng.choice((64, 4096)))
        assert batch.schema == BATCH
        assert set(tally.skipped) <= set(PHRASES.values())
        assert batch.select(pl.all_horizontal(pl.col(pl.Int64) >= 0).all()).item()
        hi, lo, _ = parse_addresses(batch["dst_ip"])
        assert (hi == batch["dst_hi"].to_numpy()).all() and (lo == batch["dst_lo"].to_numpy()).all()
        flows += len(batch)
    return flows


if __name__ == "__main__":
    with pytest.raises(IndexError):  # or the checks are off, and the run would prove nothing
        numba.njit(lambda data: be32(data[:5], 2))(np.zeros(16, np.uint8))
    files, frames, seed = map(int, [*sys.argv[1:], 0][:3])
    print(f"{files} files, {fuzz_files(files, random.Random(seed))} refused")
    print(f"{frames} frames, {fuzz_frames(frames, random.Random(seed))} flows")
