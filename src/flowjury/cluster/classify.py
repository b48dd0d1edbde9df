"""`classify` on a cluster: a result for each batch of flows, in input order."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import TypeVar

import polars as pl

from flowjury.cluster.connection import Cluster
from flowjury.cluster.reading import Held, SharedReading
from flowjury.core.tally import Tally
from flowjury.flows.sources import Inputs

Result = TypeVar("Result")


def map_flows(
    cluster: Cluster,
    function: Callable[[pl.DataFrame], Result],
    inputs: Inputs,
    *,
    tally: Tally,
    timezone: str = "UTC",
    columns: Collection[str] | None = None,
) -> Iterator[Result]:
    """Like `map(function, read_batches(...))`, though the batches may be cut elsewhere."""
    reading = SharedReading(cluster, partial(_each, function), tally, timezone, columns)
    futures = (
        part.future if isinstance(part, Held) else reading.digest(part)
        for part in reading.read(inputs, streaming=True)
    )
    return chain.from_iterable(cluster.results(futures))


def _each(
    function: Callable[[pl.DataFrame], Result], batches: Iterable[pl.DataFrame]
) -> list[Result]:
    return list(map(function, batches))
