"""Known-bad lists: reading one, then looking addresses up in it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.harness import Row, time_call
from flowjury.core.addresses import Halves, parse_addresses
from flowjury.rules.file import load_rules
from flowjury.simulation.addressing import address_texts

SIZES = ((1_000, 10_000), (100_000, 1_000_000), (1_000_000, 5_000_000))  # listed, looked up


def ours(rules: Path, hi: Halves, lo: Halves) -> int:
    return load_rules(rules).bad_reasons(hi, lo).count()


def with_pandas(feed: Path, texts: pd.Series) -> int:
    return int(texts.isin(pd.read_csv(feed, header=None, comment="#")[0]).sum())


def with_polars(feed: Path, texts: pl.Series) -> int:
    listed = pl.read_csv(feed, has_header=False, comment_prefix="#").to_series()
    return int(texts.is_in(listed.implode()).sum())


def run(scratch: Path) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    rules, feed = scratch / "rules.toml", scratch / "feed.txt"
    rules.write_text('[[bad]]\nfile = "feed.txt"\n')
    for listed, asked in SIZES:
        bad, texts = (
            address_texts(pl.Series(rng.integers(1 << 32, size=n))) for n in (listed, asked)
        )
        bad.to_frame().write_csv(feed, include_header=False)
        mine = partial(ours, rules, *parse_addresses(texts)[:2])
        peers = {
            "pandas isin": partial(with_pandas, feed, texts.to_pandas()),
            "Polars is_in": partial(with_polars, feed, texts),
        }
        if {call() for call in peers.values()} != {mine()}:
            raise RuntimeError("the peers found other addresses")
        yield Row(
            "Known-bad list",
            "Python",
            f"{listed:,} listed, {asked:,} looked up",
            time_call(mine),
            {name: time_call(call) for name, call in peers.items()},
            "The peers compare text, so they check nothing and match no networks.",
        )
