"""Large inputs: the public captures, copied with their hosts and times shifted."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import DATA
from flowjury.core.schema import FLOW, TIME
from flowjury.core.tally import Tally
from flowjury.flows.reading import read_batches
from flowjury.flows.writers import FLOW_WRITERS, write_frames

DAY = 86_400_000_000
START = 1_772_409_600_000_000
_COUNTS = ("src_bytes", "dst_bytes", "src_ip_bytes", "dst_ip_bytes", "src_packets", "dst_packets")


def captures() -> list[pl.DataFrame]:
    """Each capture from time zero. `home` numbers its own addresses from 1."""
    rows = pl.read_csv(DATA / "captures" / "hosts.csv").iter_rows(named=True)
    frames = []
    for row in rows:
        flows = pl.concat(read_batches(DATA / "captures" / row["capture"], tally=Tally()))
        marked = flows.filter("dst_local")["dst_ip"].to_list()
        flows = flows.select(FLOW.names())
        ends = pl.concat([flows["src_ip"], flows["dst_ip"]]).unique().sort()
        at_home = ends.str.contains(r"^(10\.|192\.168\.|172\.16\.)") | ends.is_in(
            [row["host"], *marked]
        )
        numbers = {ip: number for number, ip in enumerate(ends.filter(at_home), 1)}
        frames.append(
            flows.with_columns(
                pl.col("ts").to_physical() - pl.col("ts").to_physical().min(),
                src_home=pl.col("src_ip").replace_strict(numbers, default=None),
                dst_home=pl.col("dst_ip").replace_strict(numbers, default=None),
            )
        )
    return frames


def copied(count: int, seed: int, jitter: bool = False) -> Iterator[pl.DataFrame]:
    """`count` flows. Every copy of a capture has hosts of its own, and starts at another time."""
    random, originals, taken = np.random.default_rng(seed), captures(), 0
    while count > 0:
        copies = []
        for flows in originals:
            hosts = max(flows["src_home"].max() or 0, flows["dst_home"].max() or 0)
            copies.append(_shifted(flows, taken, START + int(random.integers(DAY))))
            taken += hosts
        flows = pl.concat(copies).sort("ts").head(count)
        count -= len(flows)
        if jitter:
            flows = flows.with_columns(
                *[(pl.col(n) * random.uniform(1, 2, len(flows))).cast(pl.Int64) for n in _COUNTS],
                pl.col("duration") * random.uniform(0.5, 2, len(flows)),
            )
        yield flows


def _shifted(flows: pl.DataFrame, taken: int, start: int) -> pl.DataFrame:
    def moved(end: str) -> pl.Expr:
        number = pl.col(f"{end}_home") + taken
        address = pl.format("10.{}.{}.{}", number // 64000, number // 250 % 256, number % 250 + 1)
        return pl.coalesce(address, f"{end}_ip").alias(f"{end}_ip")

    ts = (pl.col("ts") + start).cast(TIME)
    return flows.with_columns(ts, moved("src"), moved("dst")).drop("src_home", "dst_home")


def written(path: Path, frames: Iterator[pl.DataFrame] | list[pl.DataFrame]) -> Path:
    if not path.exists():
        write_frames(frames, path, FLOW_WRITERS)
    return path
