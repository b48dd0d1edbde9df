"""The flow meter: push in the bytes of captures, and take out flows as they end."""

import numpy as np
import polars as pl

from flowjury.core.machine import Records
from flowjury.core.tally import Tally
from flowjury.packets.causes import ORPHAN, PHRASES, SKIPS, UNKNOWN_LINK
from flowjury.packets.decoding import Decoder
from flowjury.packets.layout import SECOND
from flowjury.packets.records import CaptureFile
from flowjury.packets.rows import Rows, batch_of, rows_of
from flowjury.packets.table import MAX_FLOWS, FlowTable, Numbers


class FlowMeter:
    """Turns pcap and pcapng files into the flows that Zeek would log.

    Call `begin`, `feed` and `end` for each file, in order of time, and `finish` after the last.
    Flows and fragments continue from one file to the next. Every frame that is returned is in
    `core.schema.BATCH`, and may be empty. How the bytes are cut changes only the order of rows;
    pieces of 8 MB or more are the fastest.

    Packets that join no flow are counted in `tally.skipped`. Rows and files are the caller's to
    count.
    """

    def __init__(self, tally: Tally, *, max_flows: int = MAX_FLOWS) -> None:
        self._tally, self._max_flows = tally, max_flows
        self._decoder, self._table = Decoder(), FlowTable(max_flows)
        self._file = CaptureFile("capture", tally)
        self._skips = np.zeros(max(PHRASES) + 1, SKIPS)
        self._ended: list[Rows] = []
        self._idle = 0
        self._evicted = 0

    def begin(self, name: str) -> None:
        """Start a file. `name` is what messages call it."""
        self._file = CaptureFile(name, self._tally)

    def feed(self, data: bytes, least: int = 0) -> pl.DataFrame:
        """Take the next bytes of the file, cut anywhere, and give the flows that have ended.

        While they are fewer than `least`, they wait for a later call.
        """
        table = self._table
        for piece, frames in self._file.blocks(data):
            packets = self._decoder.decode(piece, frames, self._skips)
            if len(packets):
                self._idle = 0
            while len(packets := packets[table.add(packets, self._skips) :]):
                self._take(table.ended())
                self._evicted += len(numbers := table.make_room())
                self._take(numbers)
            self._report_skips(frames)
        self._take(table.ended(self._idle))
        return self._batch(least)

    def end(self) -> None:
        """Close the file, and count a packet that its end cuts short."""
        self._file.end()

    def advance(self, seconds: float) -> pl.DataFrame:
        """Say that `seconds` more have passed with no packet, and give the flows that timed out."""
        self._idle += round(seconds * SECOND)
        self._take(self._table.ended(self._idle))
        return self._batch()

    def finish(self) -> pl.DataFrame:
        """End every flow."""
        if orphans := self._decoder.abandon_fragments():
            self._tally.skip(PHRASES[ORPHAN], f"the end of {self._file.name}", orphans)
        if self._evicted:
            self._tally.note(
                f"Ended {self._evicted:,} flows early, because the table of {self._max_flows:,} "
                "live flows was full; their later packets count as new flows."
            )
            self._evicted = 0
        self._take(self._table.everything())
        return self._batch()

    def _take(self, numbers: Numbers) -> None:
        if len(numbers):
            self._ended.append(rows_of(self._table.flows, self._table.ends, numbers))
            self._table.remove(numbers)

    def _batch(self, least: int = 0) -> pl.DataFrame:
        if sum(rows.values.shape[1] for rows in self._ended) < least:
            return batch_of([])
        ended, self._ended = self._ended, []
        return batch_of(ended)

    def _report_skips(self, frames: Records) -> None:
        for cause in np.flatnonzero(self._skips["count"]).tolist():
            count, first = self._skips[cause].item()
            place = f"{self._file.name}, packet {self._file.packets + first + 1:,}"
            if cause == UNKNOWN_LINK:
                place += f", link type {frames['link'][first]}"
            self._tally.skip(PHRASES[cause], place, count)
            self._skips[cause] = 0
