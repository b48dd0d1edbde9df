"""Reading one big plain file in byte ranges, so that several workers can share it."""

from collections.abc import Collection, Generator
from typing import IO, Any

import polars as pl

from flowjury.core.errors import InputError
from flowjury.core.tally import Tally
from flowjury.flows.chunker import Chunker
from flowjury.flows.formats import FORMATS
from flowjury.flows.frames import PARQUET
from flowjury.flows.opening import BLOCK_BYTES, HEAD_BYTES, is_plain
from flowjury.flows.parser import TextReader
from flowjury.flows.sources import Source
from flowjury.packets.containers import is_capture


class BadCutError(InputError):
    """The next range would be misread. Discard them all and read the file whole."""


def shared_state(stream: IO[bytes], name: str) -> dict[str, Any] | None:
    """What every range needs from the file's start, or None if it must be read whole."""
    stream.seek(0)
    head = stream.read(HEAD_BYTES)
    if not is_plain(head) or is_capture(head) or head.startswith(PARQUET):
        return None
    chunker = Chunker(name, Tally())
    try:
        layouts = {chunk.layout for chunk in chunker.feed(head)}
    except InputError:
        return None
    if layouts != {chunker.layout} or FORMATS[layouts.pop().format].joined:
        return None
    if chunker.tally.skipped:  # the first range would take lines above the header for rows
        return None
    return {**TextReader(name, Tally()).state, **chunker.state, "offset": 0, "line": 0}


class RangeReader(TextReader):
    """Reads the lines that begin at or after the first byte of `span` and before its second.

    Any ranges that tile the file give each row once, and their tallies add up to the file's.
    Lines are numbered from the range's start, and `chunker.line` ends as their count.
    """

    def __init__(
        self,
        source: Source,
        state: dict[str, Any],
        span: tuple[int, int],
        tally: Tally,
        timezone: str = "UTC",
        columns: Collection[str] | None = None,
    ) -> None:
        super().__init__(source.name, tally, timezone=timezone, columns=columns, state=state)
        self._source, self._span, self._tally = source, span, tally
        self._expected = self.chunker.layout

    def read(self) -> Generator[pl.DataFrame, None, None]:
        with self._source.open() as stream:
            start, stop = (_line_start(stream, at) for at in self._span)
            if self._expected and start == 0 < stop:
                self._tally.formats[self._expected.title] += 1
            stream.seek(start)
            left = stop - start
            while left > 0 and (block := stream.read(min(left, BLOCK_BYTES))):
                left -= len(block)
                self._tally.bytes_read += len(block)
                yield from self.feed(block)
            if self.chunker.offset < stop - start and stream.read(1):
                raise BadCutError(self._source.name, "a quoted cell runs on into the next range")
        yield from self.finish()
        if self.chunker.layout != self._expected:
            raise BadCutError(self._source.name, "its columns change on the way")


def _line_start(stream: IO[bytes], at: int) -> int:
    """The first place at or after this byte where a line begins, or else the file's end."""
    if at:
        stream.seek(at := at - 1)
        while block := stream.read(HEAD_BYTES):
            if end := block.find(b"\n") + 1:
                return at + end
            at += len(block)
    return at
