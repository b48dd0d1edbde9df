"""From chunks of text, or a frame in a source's own columns, to checked batches."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, groupby
from typing import Any

import polars as pl

from flowjury.core.errors import FlowjuryError
from flowjury.core.schema import BATCH
from flowjury.core.tally import Tally
from flowjury.flows.cells import UNSET, typed_fields
from flowjury.flows.checks import as_batch, checked
from flowjury.flows.chunker import Chunk, Chunker
from flowjury.flows.delimited import parse_delimited
from flowjury.flows.diagnosis import table_error
from flowjury.flows.format import Format
from flowjury.flows.formats import FORMATS
from flowjury.flows.joining import Joiner
from flowjury.flows.json_lines import parse_json
from flowjury.flows.layout import choose
from flowjury.flows.ledger import ROW, Ledger
from flowjury.flows.times import Clock

Prepared = tuple[pl.DataFrame, Format, Tally]


def by_layout(chunks: Sequence[Chunk]) -> Iterator[list[Chunk]]:
    return (list(run) for _, run in groupby(chunks, lambda chunk: chunk.layout))


def parse_fields(
    chunks: Sequence[Chunk], format: Format, columns: Collection[str], tally: Tally
) -> tuple[pl.DataFrame, Ledger]:
    """Parse chunks of one layout in one go, though they come from many files."""
    starts = [0, *accumulate(chunk.count for chunk in chunks)]

    def place(row: int) -> str:
        at = bisect_right(starts, row) - 1
        return f"{chunks[at].name}, line {chunks[at].line + row - starts[at]}"

    ledger, layout = Ledger(tally, place), chunks[0].layout
    parse = parse_delimited if layout.separator else parse_json
    data = b"".join(chunk.data for chunk in chunks)
    return parse(data, starts[-1], layout, format, format.kinds(columns), ledger), ledger


def format_of(frame: pl.DataFrame, name: str) -> Format:
    if not (format := choose(frame.columns)):
        raise table_error(name, frame.columns)
    return format


class Parser:
    """Gives no empty batch. Call `finish` for the flows that still wait for more of their rows."""

    def __init__(
        self, tally: Tally, timezone: str = "UTC", columns: Collection[str] | None = None
    ) -> None:
        self.tally, self.clock = tally, Clock(timezone)
        self.columns = tuple(BATCH if columns is None else columns)
        self.joiner = Joiner()
        if unknown := set(self.columns) - set(BATCH):
            raise FlowjuryError(f"flows have no column {min(unknown)!r}")

    def parse(self, chunks: Sequence[Chunk]) -> Iterator[pl.DataFrame]:
        for run in by_layout(chunks):
            yield from self.deliver(self.prepare(run))

    def prepare(self, chunks: Sequence[Chunk]) -> Prepared:
        """The work on chunks of one layout that any thread may do, in any order."""
        layout = chunks[0].layout
        format = FORMATS[layout.format]
        frame, ledger = parse_fields(chunks, format, self.columns, Tally())
        if format.own_rows is not None and not layout.separator:
            frame = ledger.drop(frame, ~format.own_rows, "record that is not a flow")
        return self._checked(frame, format, ledger)

    def deliver(self, prepared: Prepared) -> Iterator[pl.DataFrame]:
        """The rest of the work, which must be done in input order."""
        frame, format, tally = prepared
        tally.rows = len(frame)
        self.tally.merge(tally)
        if format.joined and len(frame):
            frame = self.joiner.add(frame)
        if len(frame):
            yield as_batch(frame, self.columns)

    def parse_frame(self, frame: pl.DataFrame, name: str, start: int = 0) -> Iterator[pl.DataFrame]:
        """`start` is the number of the input's rows that came before this frame."""
        format = format_of(frame, name)
        kinds = format.kinds(self.columns)
        places = format.locate(frame.columns)
        fields = pl.DataFrame(
            [frame.to_series(at).alias(field) for field, at in places.items() if field in kinds]
        )
        if format.name != "flowjury":
            texts = pl.col(pl.String, pl.Categorical).cast(pl.String)
            fields = fields.with_columns(pl.when(~texts.is_in(UNSET)).then(texts))
        ledger = Ledger(Tally(), lambda row: f"{name}, row {start + row + 1}")
        yield from self.deliver(self._checked(fields.with_row_index(ROW), format, ledger))

    def finish(self) -> Iterator[pl.DataFrame]:
        if self.joiner.waiting:
            yield as_batch(self.joiner.finish(), self.columns)
        if self.joiner.joined:
            self.tally.note("Rows that hold one direction or one period of a flow were joined.")

    def _checked(self, frame: pl.DataFrame, format: Format, ledger: Ledger) -> Prepared:
        if len(frame):
            frame = typed_fields(frame, format, format.kinds(self.columns), self.clock, ledger)
            frame = checked(
                format.translate(frame, ledger), ledger, BATCH if format.joined else self.columns
            )
        return frame, format, ledger.tally


class TextReader:
    """One text log, push style: for following a file, and going on where a run stopped."""

    def __init__(
        self,
        name: str,
        tally: Tally,
        *,
        timezone: str = "UTC",
        columns: Collection[str] | None = None,
        state: dict[str, Any] | None = None,
    ) -> None:
        self.chunker = Chunker(name, tally, state)
        self.parser = Parser(tally, timezone, columns)
        if state:
            self.parser.clock.day_first = dict(state["day_first"])
            self.parser.joiner = Joiner(state["waiting"])

    @property
    def offset(self) -> int:
        """The bytes before this have been dealt with. A half line has not."""
        return self.chunker.offset

    @property
    def state(self) -> dict[str, Any]:
        """JSON from which a new reader goes on, given the bytes from `state["offset"]`."""
        return {
            **self.chunker.state,
            "day_first": dict(self.parser.clock.day_first),
            "waiting": self.parser.joiner.state,  # None but for the formats that are joined
        }

    def feed(self, data: bytes) -> list[pl.DataFrame]:
        """Take any cut of the bytes, and give the flows of the lines that are now whole."""
        return list(self.parser.parse(self.chunker.feed(data)))

    def finish(self) -> list[pl.DataFrame]:
        """The log has ended. Raises `NotFlowsError` if it never showed a flow format."""
        return [*self.parser.parse(self.chunker.finish()), *self.parser.finish()]
