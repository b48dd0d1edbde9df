"""Standard input, a named pipe or a capture file: text or packets, read once to the end."""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

import polars as pl

from flowjury.core.errors import InputError
from flowjury.core.tally import Tally
from flowjury.flows.errors import DamagedError
from flowjury.flows.opening import as_utf8, peek
from flowjury.flows.parser import TextReader
from flowjury.flows.sources import Source
from flowjury.live.feed import Arrival
from flowjury.live.files import BLOCK_BYTES
from flowjury.live.repeats import Trail, mark_repeat
from flowjury.packets.containers import is_capture
from flowjury.store.database import Store
from flowjury.store.watching import read_state, save_state

if TYPE_CHECKING:
    from flowjury.packets.meter import FlowMeter

MOST_BYTES_AHEAD = 1 << 25  # past these, the writer of the pipe waits
IDLE_SECONDS = 1.0  # between steps of the meter's clock while no packet comes

Item = tuple[bytes, bool] | BaseException | None  # a block and whether it is a repeat; the end


class Pipe:
    def __init__(
        self, source: Source, store: Store, tally: Tally, text_reader: Callable[[Tally], TextReader]
    ) -> None:
        self._source, self._tally = source, tally
        self._account = Tally()  # of the latest block, which counts unless it is a repeat
        self._text = text_reader(self._account)
        self._meter: FlowMeter | None = None
        self._capture = False
        state = read_state(store).get("stream", {"trail": {}, "flushed": False})
        self._earlier, self._earlier_flushed = Trail(**state["trail"]), state["flushed"]
        self._trail, self._flushed, self._news = Trail(), False, False
        self._last_packet = time.monotonic()
        self._items: queue.SimpleQueue[Item] = queue.SimpleQueue()
        self._put = self._taken = 0  # bytes; each is changed by one thread only
        self._closed = False
        threading.Thread(target=self._pump, daemon=True).start()

    def read(self) -> Arrival:
        flows: list[pl.DataFrame] = []
        enough = self._taken + BLOCK_BYTES
        while self._taken < enough and not self._items.empty():
            if not isinstance(item := self._items.get(), tuple):
                return self._end(flows, item)
            try:
                flows += self._take(*item)
            except InputError as error:
                return self._end(flows, error)
        return Arrival(flows + self._counted(self._idle()), more=self._taken >= enough)

    def stop(self) -> Arrival:
        self._closed, flows = True, []
        while not self._items.empty() and isinstance(item := self._items.get(), tuple):
            flows += self._take(*item)
        return Arrival(flows + self._flush())

    def backlog(self) -> int:
        return self._put - self._taken

    def save(self, store: Store) -> None:
        if self._news:
            save_state(store, {"stream": {"trail": asdict(self._trail), "flushed": self._flushed}})

    def close(self) -> None:
        self._closed = True

    def _pump(self) -> None:
        try:
            for item in mark_repeat(self._blocks(), self._earlier):
                self._put += len(item[0])
                self._items.put(item)
                while self.backlog() > MOST_BYTES_AHEAD and not self._closed:
                    time.sleep(0.01)
                if self._closed:
                    return
            self._items.put(None)
        except BaseException as error:  # noqa: BLE001 - raised again in the watcher's thread
            self._items.put(error)

    def _end(self, flows: list[pl.DataFrame], fault: BaseException | None) -> Arrival:
        if isinstance(fault, DamagedError) and self._trail.length:
            self._tally.note(f"{fault}; the rows before that were read.")
            return Arrival(flows + self._flush(), ended=True)
        if self._meter and not fault:
            self._meter.end()
        last_line = list if fault else self._text.finish
        return Arrival(flows + self._flush(last_line), ended=True, fault=fault)

    def _blocks(self) -> Iterator[bytes]:
        head, blocks = peek(self._source.blocks())
        self._capture = is_capture(head)
        yield from filter(None, blocks if self._capture else as_utf8(blocks))

    def _take(self, block: bytes, repeat: bool) -> list[pl.DataFrame]:
        """A repeat is read too, and its flows dropped: that brings back the flows still open."""
        self._trail.extend(block)
        self._taken += len(block)
        if self._capture and not self._meter:
            from flowjury.packets.meter import FlowMeter  # a run on logs is spared the meter

            self._meter = FlowMeter(self._account)
            self._meter.begin(self._source.name)
            self._account.formats["capture"] += 1
        flows = [self._meter.feed(block)] if self._meter else self._text.feed(block)
        self._news, self._last_packet = not repeat, time.monotonic()
        if repeat and self._trail == self._earlier:
            self._tally.note(f"Passed over what the store already has from {self._source.name}.")
            self._flushed = self._earlier_flushed
            if self._flushed:
                self._flush()
            self._counted([])
            self._news = not self._flushed
        self._flushed &= repeat
        return [] if repeat else self._counted(flows)

    def _idle(self) -> list[pl.DataFrame]:
        waited = time.monotonic() - self._last_packet
        if not (self._meter and self._news and waited >= IDLE_SECONDS):
            return []
        self._last_packet += waited
        return [self._meter.advance(waited)]

    def _flush(self, last_line: Callable[[], list[pl.DataFrame]] = list) -> list[pl.DataFrame]:
        flows = (
            [self._meter.finish()] if self._meter else [*last_line(), *self._text.parser.finish()]
        )
        self._flushed = True
        return self._counted(flows)

    def _counted(self, flows: list[pl.DataFrame]) -> list[pl.DataFrame]:
        account = self._account
        if self._meter:
            account.rows = sum(map(len, flows))
        if self._news:
            self._tally.merge(account)
        account.rows = 0
        account.formats.clear()
        account.skipped.clear()
        return [batch for batch in flows if len(batch) and self._news]
