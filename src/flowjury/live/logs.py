"""A log is known by its first row, so it stays one log when it is renamed, copied or packed."""

import hashlib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl

from flowjury.core.tally import Tally
from flowjury.flows.chunker import Chunk, Chunker
from flowjury.flows.layout import FLOW_FORMATS, Layout
from flowjury.flows.names import NAME_FORMATS, pairs_of
from flowjury.flows.parser import Parser, TextReader

FLOWS = "flows"  # the kind of a flow log; the other kinds are those of NAME_FORMATS
_SAMPLE_BYTES = 1 << 16
_MOST_SAMPLED = 1 << 21  # past the longest line that a reader takes
_TIME_OR_ADDRESS = re.compile(rb"\d{4}|\d[.:]\d")  # every row has one


@dataclass(frozen=True)
class Opening:
    """How a log begins."""

    kind: str
    row: bytes  # the first
    row_at: int
    hole: int  # zeros before the text, where a writer went on at its old offset after truncation
    layout: Layout
    headless: bool  # the layout is that of the log which this one goes on from
    start: float  # when its first flows began, to read logs in order; names come before all flows

    @property
    def key(self) -> str:
        return hashlib.sha256(self.kind.encode() + self.row).hexdigest()[:32]


def opening_of(
    blocks: Iterable[bytes], name: str, kind: str, earlier: Layout | None
) -> Opening | None:
    """None if there is no row yet. Raises InputError if this is no log of that kind.

    Truncation leaves a log without its header, so rows that fit the `earlier` layout take it.
    """
    chunker = Chunker(
        name, Tally(), formats=FLOW_FORMATS if kind == FLOWS else (NAME_FORMATS[kind],)
    )
    hole, text, fed, headless = 0, b"", 0, False
    for block in blocks:
        if not text:
            hole += len(block) - len(block := block.lstrip(b"\0"))
        text += block[:_MOST_SAMPLED]
        if not fed and earlier and _fits(text[:_SAMPLE_BYTES], earlier):
            chunker.layout, chunker.recognised, headless = earlier, True, True
        while fed < len(text):
            piece = text[fed : fed + _SAMPLE_BYTES]
            fed += len(piece)
            for chunk in chunker.feed(piece):
                if first := _first_row(chunk, headless):
                    row, row_at = first[0], hole + chunk.offset + first.start()
                    start = _start(chunk) if kind == FLOWS else float("-inf")
                    return Opening(kind, row, row_at, hole, chunk.layout, headless, start)
            if not chunker.recognised and any(
                line.strip() and not line.startswith(b"#") for line in piece.split(b"\n")[:-1]
            ):
                raise chunker.refusal()
        if fed >= _MOST_SAMPLED:
            break
    return None


def _first_row(chunk: Chunk, headless: bool) -> re.Match[bytes] | None:
    """Not a blank line, a remark or the tail of a row, with which two logs may begin alike."""
    layout = chunk.layout
    for line in re.finditer(rb"[^\n]+", bytes(chunk.data)):
        tail = headless and _width(line[0], layout) < len(layout.columns)
        if _TIME_OR_ADDRESS.search(line[0]) and not tail:
            return line
    return None


def _width(line: bytes, layout: Layout) -> int:
    return line.count(layout.separator.encode()) + 1 if layout.separator else len(layout.columns)


def _fits(text: bytes, layout: Layout) -> bool:
    """The first line may be the second half of one."""
    lines = text.split(b"\n", 2)[:-1]
    return (
        layout.separator is not None
        and not text.startswith(b"#")
        and any(_width(line, layout) == len(layout.columns) for line in lines)
    )


def _start(chunk: Chunk) -> float:
    parser = Parser(Tally(), columns=("ts",))
    batches = [*parser.parse([chunk]), *parser.finish()]
    return pl.concat(batches).select(pl.col("ts").dt.epoch("s").median()).item() if batches else 0


class NameReader:
    """What TextReader is for flows, for dns.log and ssl.log. Its frames are `names.PAIRS`."""

    def __init__(self, name: str, kind: str, state: dict[str, Any] | None) -> None:
        self._kind = kind
        self.chunker = Chunker(name, Tally(), state, (NAME_FORMATS[kind],))

    @property
    def state(self) -> dict[str, Any]:
        return self.chunker.state

    def feed(self, data: bytes) -> list[pl.DataFrame]:
        return self._pairs(self.chunker.feed(data))

    def finish(self) -> list[pl.DataFrame]:
        return self._pairs(self.chunker.finish())

    def _pairs(self, chunks: list[Chunk]) -> list[pl.DataFrame]:
        return [pairs_of([chunk], self._kind, self.chunker.tally) for chunk in chunks]


class Log:
    """How far a log has been read, from whichever files held it."""

    def __init__(
        self,
        name: str,
        opening: Opening,
        position: dict[str, Any] | None,
        text_reader: Callable[[str, dict[str, Any] | None], TextReader],
    ) -> None:
        self.opening, self.name = opening, name
        state = position["reader"] if position else None
        self._reader: TextReader | NameReader = (
            text_reader(name, state)
            if opening.kind == FLOWS
            else NameReader(name, opening.kind, state)
        )
        chunker = self._reader.chunker
        if not position:
            chunker.offset = opening.hole
            if opening.headless:
                chunker.layout, chunker.recognised = opening.layout, True
        if chunker.recognised:
            chunker.tally.formats[opening.layout.title] += 1
        self.fed = chunker.offset  # includes a half line, which the position does not
        self.packed_size = position["packed_size"] if position else None  # of a copy read whole
        self.caught_up = False  # with a plain file, at some time in this run
        self.changed = True  # since it was saved

    @property
    def position(self) -> dict[str, Any]:
        packed_size = None if self.half_line else self.packed_size
        return {"reader": self._reader.state, "packed_size": packed_size}

    @property
    def half_line(self) -> bool:
        return self.fed > self._reader.chunker.offset

    def feed(self, data: bytes) -> list[pl.DataFrame]:
        self.fed += len(data)
        self.changed = True
        return self._reader.feed(data)

    def flush(self) -> list[pl.DataFrame]:
        """The flows that wait for more of their rows, in the formats that split them."""
        flows = list(self._reader.parser.finish()) if isinstance(self._reader, TextReader) else []
        self.changed |= bool(flows)
        return flows

    def finish(self) -> list[pl.DataFrame]:
        """No more will be written, so a last line needs no newline."""
        self.changed = True
        return self._reader.finish()
