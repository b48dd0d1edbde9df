"""Reading any inputs as batches of flows."""

from collections import deque
from collections.abc import Collection, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cached_property
from typing import IO, TYPE_CHECKING

import polars as pl

from flowjury.core.errors import InputError
from flowjury.core.tally import Tally
from flowjury.flows.ahead import ahead
from flowjury.flows.chunker import Chunk, Chunker
from flowjury.flows.errors import DamagedError, NoFlowsError, NotFlowsError, TableError
from flowjury.flows.frames import PARQUET, parquet_frames, slices
from flowjury.flows.opening import BLOCK_BYTES, as_utf8, peek, read_blocks
from flowjury.flows.parser import Parser, Prepared, by_layout, format_of
from flowjury.flows.sources import Inputs, Source, list_sources, repeats_conn
from flowjury.packets.containers import is_capture

if TYPE_CHECKING:
    from flowjury.flows.captures import Captures

Batches = Generator[pl.DataFrame, None, None]
_NAMES_SHOWN = 3

_PARSES = 2  # at once: one keeps the cores busy while the other is in a step that uses one core


def read_batches(
    inputs: Inputs, *, tally: Tally, timezone: str = "UTC", columns: Collection[str] | None = None
) -> Batches:
    """Checked frames in `core.schema.BATCH`, or those `columns` of it, none of them empty.

    `inputs` is a path, "-", a Polars or pandas frame, or a sequence of them. Rows come in input
    order, and then the flows of any captures. Rows that cannot be used are counted in `tally`.
    Inputs with no flow at all are an error.
    """
    run = Run(tally, timezone, columns)
    sources = list_sources(inputs, tally)
    sizes = [source.size for source in sources if source.size is not None]
    if len(sizes) == len(sources):
        tally.bytes_total = tally.bytes_read + sum(sizes)
    return ahead(_some(run.read_all(sources), run, sources))


def holds_flows(inputs: Inputs) -> bool:
    """False if the inputs are tables without addresses or times, going by their first lines.

    Pipes are not looked at, and count as flows. So does what is neither: reading it says why.
    """
    tables = False
    for source in list_sources(inputs, Tally(), copies=True):
        try:
            _look_at(source)
        except InputError as error:
            tables |= isinstance(error, TableError)
        else:
            return True
    return not tables


def _look_at(source: Source) -> None:
    """Raise what reading the source's start would."""
    if source.frame is not None:
        format_of(source.frame, source.name)
    elif source.size is None or is_capture(head := source.head()):
        return
    elif head.startswith(PARQUET):
        with source.open() as stream:
            format_of(next(parquet_frames(stream, source, rows=0)), source.name)
    else:
        chunker = Chunker(source.name, Tally())
        chunker.feed(b"".join(as_utf8([head])))
        chunker.finish()


class Run:
    """One pass over some sources. Rows of small files wait here to be parsed together."""

    def __init__(self, tally: Tally, timezone: str, columns: Collection[str] | None) -> None:
        self.tally = tally
        self.parser = Parser(tally, timezone, columns)
        self.passed_over: list[InputError] = []
        self._capture_files: list[Source] = []  # read last, in the order of their packets
        self._waiting: list[Chunk] = []
        self._waiting_bytes = 0
        self._pool = ThreadPoolExecutor(_PARSES)  # its threads end when it is dropped
        self._parsing: deque[Future[Prepared]] = deque()

    def read_all(self, sources: list[Source]) -> Batches:
        for source in sources:
            if source.frame is not None:
                yield from self._frames(slices(source.frame), source.name)
            elif not source.named and repeats_conn(source.name):
                self.passed_over.append(NoFlowsError(source.name, "it only repeats conn.log"))
            else:
                with self._lenient(source), source.open() as stream:
                    yield from self.read(stream, source)
        yield from self.finish()

    def read(self, stream: IO[bytes], source: Source) -> Batches:
        before, live = self.tally.bytes_read, not stream.seekable()
        head, blocks = peek(read_blocks(stream, source.name, self.tally))
        if is_capture(head) and source.size:
            self._capture_files.append(source)
            self.tally.bytes_read = before
        elif is_capture(head):
            yield from self._captures.read(blocks, source.name, live)
        elif head.startswith(PARQUET):
            yield from self._frames(parquet_frames(stream, source, blocks), source.name)
            self.tally.formats["Parquet"] += 1
            self.tally.bytes_read = max(self.tally.bytes_read, before + (source.size or 0))
        else:
            yield from self._text(blocks, source, live)

    def finish(self) -> Batches:
        yield from self._flush()
        yield from self.parser.finish()
        if self._capture_files:
            from flowjury.flows.captures import in_time_order

            for source in in_time_order(self._capture_files):
                with self._lenient(source), closing(ahead(source.blocks(self.tally))) as blocks:
                    yield from self._captures.read(blocks, source.name, live=False)
        if "_captures" in vars(self):
            yield from self._captures.finish()

    @cached_property
    def _captures(self) -> "Captures":
        from flowjury.flows.captures import Captures  # a run on logs is spared the meter

        return Captures(self.tally, self.parser.columns)

    @contextmanager
    def _lenient(self, source: Source) -> Iterator[None]:
        """A folder holds other things too, and one broken file must not cost the rest."""
        try:
            yield
        except InputError as error:
            harmless = NoFlowsError | DamagedError if source.named else NotFlowsError | DamagedError
            if not (isinstance(error, harmless) or source in self._capture_files):
                raise
            self.passed_over.append(error)

    def _text(self, blocks: Iterator[bytes], source: Source, live: bool) -> Batches:
        chunker, cut = Chunker(source.name, self.tally), False
        try:
            for block in as_utf8(blocks):
                self._wait(chunker.feed(block))
                if chunker.line and not (source.named or chunker.recognised):
                    raise chunker.refusal()
                if live or self._waiting_bytes >= BLOCK_BYTES // 2:
                    yield from self._flush(0 if live else _PARSES - 1)
        except DamagedError as error:
            if not chunker.recognised:
                raise
            self.tally.note(f"{error}; the {chunker.line:,} lines before that were read.")
            cut = True
        self._wait(chunker.finish(cut))

    def _wait(self, chunks: list[Chunk]) -> None:
        self._waiting += chunks
        self._waiting_bytes += sum(len(chunk.data) for chunk in chunks)

    def _flush(self, leave: int = 0) -> Batches:
        """Start parsing what waits, and hand on all but the last `leave` parses."""
        chunks, self._waiting, self._waiting_bytes = self._waiting, [], 0
        for run in by_layout(chunks):
            self._parsing.append(self._pool.submit(self.parser.prepare, run))
        while len(self._parsing) > leave:
            yield from self.parser.deliver(self._parsing.popleft().result())

    def _frames(self, frames: Iterable[pl.DataFrame], name: str) -> Batches:
        yield from self._flush()
        start = 0
        for frame in frames:
            yield from self.parser.parse_frame(frame, name, start)
            start += len(frame)


def _some(batches: Batches, run: Run, sources: list[Source]) -> Batches:
    empty = True
    with closing(batches):
        for batch in batches:
            empty = False
            yield batch
    close_account(run.tally, sources, run.passed_over, empty)


def close_account(
    tally: Tally, sources: list[Source], errors: list[InputError], empty: bool
) -> None:
    """Say what was passed over, and refuse to end without a flow: that would look like peace."""
    others: list[InputError] = [error for error in errors if isinstance(error, NoFlowsError)]
    faults = [error for error in errors if not isinstance(error, NoFlowsError)]
    if empty and len(errors) == len(sources):
        raise (faults or others)[0]
    for error in faults[:_NAMES_SHOWN]:
        tally.note(f"Passed over {error}.")
    if rest := faults[_NAMES_SHOWN:] + others:
        names = ", ".join(str(error.path) for error in rest[:_NAMES_SHOWN])
        more = f" and {len(rest) - _NAMES_SHOWN:,} more" * (len(rest) > _NAMES_SHOWN)
        tally.note(f"Passed over what holds no flows: {names}{more}.")
    if empty:
        name = sources[0].name if len(sources) == 1 else f"the {len(sources):,} inputs"
        why = " ".join(tally.lines()[1:])
        raise InputError(name, f"no flows could be read. {why}" if why else "there are no rows")
