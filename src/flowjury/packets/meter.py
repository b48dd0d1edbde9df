"""The flow meter: push in the bytes of captures, and take out flows as they end."""

import numpy as np
import polars as pl

from flowjury.core.machine import Records
from flowjury.core.tally import Tally
from flowjury.packets.causes import ORPHAN, PHRASES, SKIPS, UNKNOWN_LINK
from flowjury.packets.decoding import Decoder
from flowjury.packets.layout import SECOND
from flowjury.packets.records import CaptureFile
from flowjury.packets.rows import batch_of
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
        self._idle = 0
        self._evicted = 0

    def begin(self, name: str) -> None:
        """Start a file. `name` is what messages call it."""
        self._file = CaptureFile(name, self._tally)

    def feed(self, data: bytes) -> pl.DataFrame:
        """Take the next bytes of the file, cut anywhere, and give the flows that have ended."""
        table, batches = self._table, []
        for piece, frames in self._file.blocks(data):
            packets = self._decoder.decode(piece, frames, self._skips)
            if len(packets):
                self._idle = 0
            while len(packets := packets[table.add(packets, self._skips) :]):
                batches.append(self._take(table.ended()))
                batches.append(self._evict(table.make_room()))
            self._report_skips(frames)
        batches.append(self._take(table.ended(self._idle)))
        filled = [batch for batch in batches if batch.height]
        return pl.concat(filled, rechunk=False) if filled else batches[0]

    def end(self) -> None:
        """Close the file, and count a packet that its end cuts short."""
        self._file.end()

    def advance(self, seconds: float) -> pl.DataFrame:
        """Say that `seconds` more have passed with no packet, and give the flows that timed out."""
        self._idle += round(seconds * SECOND)
        return self._take(self._table.ended(self._idle))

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
        return self._take(self._table.everything())

    def _take(self, numbers: Numbers) -> pl.DataFrame:
        batch = batch_of(self._table.flows, self._table.ends, numbers)
        self._table.remove(numbers)
        return batch

    def _evict(self, numbers: Numbers) -> pl.DataFrame:
        self._evicted += len(numbers)
        return self._take(numbers)

    def _report_skips(self, frames: Records) -> None:
        for cause in np.flatnonzero(self._skips["count"]).tolist():
            count, first = self._skips[cause].item()
            place = f"{self._file.name}, packet {self._file.packets + first + 1:,}"
            if cause == UNKNOWN_LINK:
                place += f", link type {frames['link'][first]}"
            self._tally.skip(PHRASES[cause], place, count)
            self._skips[cause] = 0
