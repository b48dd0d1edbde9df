"""Inputs that are already tables, in pieces: the user's frames and Parquet files."""

from collections.abc import Iterable, Iterator
from typing import IO

import polars as pl

from flowjury.core.errors import InputError
from flowjury.flows.sources import Source

FRAME_ROWS = 1 << 18
PARQUET = b"PAR1"


def slices(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """At least one piece, so that an empty frame still shows its columns."""
    return (frame.slice(at, FRAME_ROWS) for at in range(0, max(len(frame), 1), FRAME_ROWS))


def parquet_frames(
    stream: IO[bytes], source: Source, blocks: Iterable[bytes] = (), rows: int | None = None
) -> Iterator[pl.DataFrame]:
    """The first `rows`, or all. Only a piped or compressed file is held in memory whole."""
    try:
        if source.path and source.size and stream.seek(0) == 0 and stream.read(4) == PARQUET:
            table = pl.scan_parquet(source.path.absolute(), glob=False, hive_partitioning=False)
        else:
            if source.path and source.size:
                blocks = source.blocks()
            table = pl.scan_parquet(b"".join(blocks))
        count = table.select(pl.len()).collect().item() if rows is None else rows
        for at in range(0, max(count, 1), FRAME_ROWS):
            yield table.slice(at, min(count - at, FRAME_ROWS)).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(source.name, "the Parquet file is damaged or cut short") from error
