"""Packet captures, through one flow meter so that flows continue from file to file."""

from collections.abc import Collection, Iterable, Iterator

import polars as pl

from flowjury.core.errors import InputError
from flowjury.core.tally import Tally
from flowjury.flows.checks import as_batch
from flowjury.flows.errors import DamagedError
from flowjury.flows.sources import Source
from flowjury.packets.meter import FlowMeter

_PROBE_FLOWS = 4096  # more than the head of a file has packets
_ENOUGH_ROWS = 1 << 15


class Captures:
    def __init__(self, tally: Tally, columns: Collection[str]) -> None:
        self._tally, self._columns = tally, columns
        self._meter = FlowMeter(tally)

    def read(self, blocks: Iterable[bytes], name: str, live: bool) -> Iterator[pl.DataFrame]:
        """A capture that turns out damaged keeps the packets before the damage."""
        self._meter.begin(name)
        self._tally.formats["capture"] += 1
        try:
            for block in blocks:
                yield from self._batches(self._meter.feed(block, 0 if live else _ENOUGH_ROWS))
            self._meter.end()
        except DamagedError as error:
            self._tally.note(f"{error}; the packets before that were read.")

    def finish(self) -> Iterator[pl.DataFrame]:
        yield from self._batches(self._meter.finish())

    def _batches(self, flows: pl.DataFrame) -> Iterator[pl.DataFrame]:
        self._tally.rows += len(flows)
        if len(flows):
            yield as_batch(flows, self._columns)


def in_time_order(sources: list[Source]) -> list[Source]:
    """By first packet, since the names of a ring buffer's files wrap around."""
    return sorted(sources, key=_start) if len(sources) > 1 else sources


def _start(source: Source) -> float:
    meter = FlowMeter(Tally(), max_flows=_PROBE_FLOWS)
    try:
        flows = pl.concat([meter.feed(source.head()), meter.finish()])
    except InputError:  # reading it will say what is wrong
        return float("inf")
    return flows.select(pl.col("ts").dt.epoch().min().fill_null(float("inf"))).item()
