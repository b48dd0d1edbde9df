"""Reading any inputs as batches of flows."""

from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import closing
from typing import IO

import polars as pl

from flowjury.core.errors import InputError
from flowjury.core.tally import Tally
from flowjury.flows.ahead import ahead
from flowjury.flows.chunker import Chunk, Chunker
from flowjury.flows.errors import DamagedError, NoFlowsError, NotFlowsError, TableError
from flowjury.flows.opening import BLOCK_BYTES, as_utf8, peek, read_blocks
from flowjury.flows.parser import Parser
from flowjury.flows.sources import Inputs, Source, list_sources

Batches = Generator[pl.DataFrame, None, None]
FRAME_ROWS = 1 << 18  # of a batch cut from a frame or a Parquet file
_PARQUET = b"PAR1"
_NAMES_SHOWN = 3


def read_batches(
    inputs: Inputs, *, tally: Tally, timezone: str = "UTC", columns: Collection[str] | None = None
) -> Batches:
    """Checked frames in `core.schema.BATCH`, or those `columns` of it, in input order.

    `inputs` is a path, "-", a Polars or pandas frame, or a sequence of them. Rows that cannot be
    used are counted in `tally`. Inputs with no flow at all are an error.
    """
    run = _Run(tally, timezone, columns)
    sources = list_sources(inputs, tally)
    sizes = [source.size for source in sources if source.size is not None]
    if len(sizes) == len(sources):
        tally.bytes_total = tally.bytes_read + sum(sizes)
    return ahead(_some(run.read_all(sources), run, sources))


def read_stream(
    stream: IO[bytes],
    name: str,
    *,
    tally: Tally,
    timezone: str = "UTC",
    columns: Collection[str] | None = None,
) -> Batches:
    """The batches of one open input of any format. It may hold no rows."""
    run = _Run(tally, timezone, columns)
    yield from run.read(stream, Source(name))
    yield from run.finish()


def holds_flows(inputs: Inputs) -> bool:
    """False if the inputs are tables without addresses or times, going by their first lines.

    Pipes are not looked at, and count as flows. So does what is neither, so that reading it says why.
    """
    tables = False
    for source in list_sources(inputs, Tally()):
        try:
            if source.frame is not None:
                next(Parser(Tally()).parse_frame(source.frame.clear(), source.name), None)
            elif source.size is not None:
                _look_at(source)
        except InputError as error:
            tables |= isinstance(error, TableError)
        else:
            return True
    return not tables


def _look_at(source: Source) -> None:
    head = source.head()
    if head.startswith(_PARQUET):
        with source.open() as stream:
            frame = next(_parquet_frames(stream, source, rows=0))
        next(Parser(Tally()).parse_frame(frame, source.name), None)
    else:
        chunker = Chunker(source.name, Tally())
        chunker.feed(b"".join(as_utf8([head])))
        chunker.finish()


class _Run:
    """One pass over some sources. Rows of small files wait here to be parsed together."""

    def __init__(self, tally: Tally, timezone: str, columns: Collection[str] | None) -> None:
        self.tally = tally
        self.parser = Parser(tally, timezone, columns)
        self.passed_over: list[InputError] = []
        self._waiting: list[Chunk] = []
        self._waiting_bytes = 0

    def read_all(self, sources: list[Source]) -> Batches:
        for source in sources:
            if source.frame is not None:
                yield from self._frames(_slices(source.frame), source.name, None)
                continue
            try:
                with source.open() as stream:
                    yield from self.read(stream, source)
            except (NotFlowsError, DamagedError) as error:
                if source.named and not isinstance(error, NoFlowsError | DamagedError):
                    raise
                self.passed_over.append(error)
        yield from self.finish()

    def read(self, stream: IO[bytes], source: Source) -> Batches:
        head, blocks = peek(read_blocks(stream, source.name, self.tally))
        if head.startswith(_PARQUET):
            yield from self._frames(_parquet_frames(stream, source, blocks), source.name, "Parquet")
            self.tally.bytes_read += max((source.size or 0) - len(head), 0)
        else:
            yield from self._text(blocks, source, live=not stream.seekable())

    def finish(self) -> Batches:
        yield from self._flush()
        yield from self.parser.finish()

    def _text(self, blocks: Iterator[bytes], source: Source, live: bool) -> Batches:
        chunker = Chunker(source.name, self.tally)
        self.parser.clock.day_first = None
        cut = False
        try:
            for block in as_utf8(blocks):
                self._wait(chunker.feed(block))
                if not (source.named or chunker.recognised) and chunker.line:
                    raise chunker.refusal()
                if live or self._waiting_bytes >= BLOCK_BYTES // 2:
                    yield from self._flush()
        except DamagedError as error:
            if not chunker.recognised:
                raise
            self.tally.note(f"{error}; the {chunker.line:,} lines before that were read.")
            cut = True
        self._wait(chunker.finish(cut))

    def _wait(self, chunks: list[Chunk]) -> None:
        self._waiting += chunks
        self._waiting_bytes += sum(len(chunk.data) for chunk in chunks)

    def _flush(self) -> Batches:
        chunks, self._waiting, self._waiting_bytes = self._waiting, [], 0
        yield from self.parser.parse(chunks)

    def _frames(self, frames: Iterable[pl.DataFrame], name: str, title: str | None) -> Batches:
        yield from self._flush()
        start = 0
        for frame in frames:
            yield from self.parser.parse_frame(frame, name, start)
            start += len(frame)
        if title:
            self.tally.formats[title] += 1


def _slices(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    return (frame.slice(at, FRAME_ROWS) for at in range(0, max(len(frame), 1), FRAME_ROWS))


def _parquet_frames(
    stream: IO[bytes], source: Source, blocks: Iterable[bytes] = (), rows: int | None = None
) -> Iterator[pl.DataFrame]:
    try:
        if source.path and source.size and stream.seek(0) == 0 and stream.read(4) == _PARQUET:
            table = pl.scan_parquet(source.path.absolute(), glob=False)
        else:
            table = pl.scan_parquet(b"".join(blocks or source.blocks()))
        count = table.select(pl.len()).collect().item() if rows is None else rows
        for at in range(0, max(count, 1), FRAME_ROWS):
            yield table.slice(at, min(count - at, FRAME_ROWS)).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(source.name, "the Parquet file is damaged or cut short") from error


def _some(batches: Batches, run: _Run, sources: list[Source]) -> Batches:
    """Say what was passed over, and refuse to end without a flow: that would look like peace."""
    empty = True
    with closing(batches):
        for batch in batches:
            empty = False
            yield batch
    errors = run.passed_over
    others = [error for error in errors if isinstance(error, NoFlowsError)]
    faults = [error for error in errors if error not in others]
    if empty and len(errors) == len(sources):
        raise (faults or others)[0]
    if empty:
        name = sources[0].name if len(sources) == 1 else f"the {len(sources):,} inputs"
        why = " ".join(run.tally.lines()[1:])
        raise InputError(name, f"no flows could be read. {why}" if why else "no rows")
    for error in faults[:_NAMES_SHOWN]:
        run.tally.note(f"Passed over {error}.")
    if rest := faults[_NAMES_SHOWN:] + others:
        names = ", ".join(str(error.path) for error in rest[:_NAMES_SHOWN])
        more = f" and {len(rest) - _NAMES_SHOWN:,} more" * (len(rest) > _NAMES_SHOWN)
        run.tally.note(f"Passed over what holds no flows: {names}{more}.")
