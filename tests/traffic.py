"""Small hand-made traffic for the tests of detection."""

from datetime import UTC, datetime

import numpy as np
import polars as pl

import flowjury
from flowjury.core.schema import FLOW, TIME
from flowjury.core.tally import Tally
from flowjury.flows.reading import read_batches

START = datetime(2026, 3, 2, 8, tzinfo=UTC)
HOST, PEER = "10.0.0.5", "203.0.113.9"

ANSWERED = {"state": "SF", "duration": 0.2, "src_bytes": 300, "dst_bytes": 900}
ANSWERED |= {"src_packets": 6, "dst_packets": 5, "src_ip_bytes": 620, "dst_ip_bytes": 1168}
IGNORED = {"state": "S0", "duration": None, "src_bytes": None, "dst_bytes": None}
IGNORED |= {"src_packets": 1, "dst_packets": 0, "src_ip_bytes": 60, "dst_ip_bytes": 0}


def flows(seconds, src=HOST, dst=PEER, port=443, ending=ANSWERED, **columns):
    """Flows that start at these seconds. Any other argument is one value, or one per flow."""
    seconds = np.asarray(seconds, float)
    count = np.arange(len(seconds))
    given = {
        "ts": pl.Series(((seconds + START.timestamp()) * 1e6).astype(int)).cast(TIME),
        "uid": [f"C{second:.3f}" for second in seconds],
        "src_ip": src,
        "src_port": 32768 + count % 28000,
        "dst_ip": dst,
        "dst_port": port,
        "proto": "tcp",
    }
    given |= ending | columns
    frame = pl.DataFrame({name: given.get(name) for name in FLOW})
    return frame.cast(dict(FLOW))


def every(period, hours, start=0):
    return np.arange(start, start + hours * 3600, period)


def addresses(prefix, count, step=1):
    """Addresses under a prefix of two octets, such as "198.18"."""
    return [f"{prefix}.{n >> 8 & 255}.{n & 255}" for n in range(1, count * step + 1, step)]


def browsing(host=HOST, hours=8, count=600, seed=0):
    """Irregular visits to sites that every host shares."""
    random = np.random.default_rng(seed)
    sites = random.choice(addresses("198.19", 60, 256), count)
    sizes = random.integers(300, 30_000, count)
    seconds = np.append(0, random.uniform(0, hours * 3600, count - 1))
    return flows(seconds, host, sites, src_bytes=sizes, src_ip_bytes=sizes + 320)


def office(hosts=30, hours=8):
    return pl.concat(browsing(f"10.0.0.{n}", hours, 200, n) for n in range(1, hosts + 1))


def batch(frame):
    return pl.concat(read_batches(frame, tally=Tally()))


def detect(*frames, **options):
    return flowjury.detect(pl.concat(frames), **options)


def serious(*frames, **options):
    return list(detect(*frames, min_severity="medium", **options))
