"""Cutting text into whole lines, each run of them with its layout and its place in the file."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from flowjury.core.errors import InputError
from flowjury.core.tally import Tally
from flowjury.flows.diagnosis import binary_error, diagnose
from flowjury.flows.format import Format
from flowjury.flows.layout import FLOW_FORMATS, Formats, Layout, recognise
from flowjury.flows.lines import LONG_LINE, MAX_LINE_BYTES, count_lines, decode
from flowjury.flows.quoting import open_row

MAX_LINES_ABOVE_HEADER = 1000
_SAMPLE_LINES = 50  # kept to explain a refusal
_STATE_VERSION = 1
_SAVED = ("offset", "line", "_unset", "_overlong", "_foreign", "recognised")
_ZEEK_JSON = re.compile(rb'\{"(_path|ts)":.*\}')


@dataclass(frozen=True)
class Chunk:
    name: str
    layout: Layout
    data: bytes | memoryview  # whole lines
    line: int  # the number of the first, from 1
    count: int
    offset: int


class Chunker:
    """Takes any cut of a text's bytes. Headers and comments stay here; rows go on, in chunks.

    `offset` and `line` count what has been dealt with. A half line waits for its other half, and
    so does a row that has a line break inside quotes.
    """

    def __init__(
        self,
        name: str,
        tally: Tally,
        state: dict[str, Any] | None = None,
        formats: Formats = FLOW_FORMATS,
    ) -> None:
        self.name, self.tally, self.formats = name, tally, formats
        self.offset = self.line = 0
        self.layout: Layout | None = None
        self._unset = "-"
        self._overlong = False  # within a line that is being dropped
        self._foreign = False  # within another of Zeek's logs
        self.recognised = False  # a flow format has been seen
        self._pending = b""
        self._sample: list[bytes] = []
        self._above: list[int] = []  # the lines above the first header that were no comment
        if state:
            self._restore(state)

    @property
    def state(self) -> dict[str, Any]:
        """JSON from which a new chunker goes on, given the bytes from `state["offset"]`."""
        saved = {name.lstrip("_"): getattr(self, name) for name in _SAVED}
        return {**saved, "version": _STATE_VERSION, "layout": self.layout and asdict(self.layout)}

    def _restore(self, state: dict[str, Any]) -> None:
        if state["version"] > _STATE_VERSION:
            raise InputError(self.name, "its read position was saved by a later flowjury")
        for name in _SAVED:
            setattr(self, name, state[name.lstrip("_")])
        if layout := state["layout"]:
            self.layout = Layout(**{**layout, "columns": tuple(layout["columns"])})

    def feed(self, data: bytes) -> list[Chunk]:
        if not (self.offset or self._pending) and b"\0" in data[:512].lstrip(b"\0").split(b"\n")[0]:
            raise binary_error(self.name, data)
        chunks: list[Chunk] = []
        if self._pending and self._may_quote:
            data, self._pending = self._pending + data, b""
        start = 0
        if (self._pending or self._overlong) and (start := data.find(b"\n") + 1):
            line, self._pending = self._pending + data[:start], b""
            if self._overlong:
                self._overlong = False
                self._pass(len(line), 1)
            else:
                chunks += self._cut(line, 0, len(line))
        before = self.offset
        chunks += self._cut(data, start, max(data.rfind(b"\n") + 1, start), more=True)
        self._pending += data[start + self.offset - before :]
        if self._overlong or len(self._pending) > MAX_LINE_BYTES:
            self._drop_overlong()
        return chunks

    def finish(self, cut: bool = False) -> list[Chunk]:
        """The last line, which needs no newline unless the input is known to be `cut`."""
        chunks = []
        if cut and self._pending and self.layout:
            self.tally.skip("row cut short", self._place())
        elif self._pending:
            end = self.offset + len(self._pending)
            last, self._pending = self._pending.removesuffix(b"\n") + b"\n", b""
            chunks = list(self._cut(last, 0, len(last)))
            self.offset = end
        if not (self.recognised or cut):
            raise self.refusal()
        return chunks

    def refusal(self) -> InputError:
        """Why what has been fed is not flows."""
        if b"\0" in b"".join(self._sample) + self._pending:
            return binary_error(self.name, b"")
        return diagnose(self.name, self._sample or [self._pending])

    @property
    def _may_quote(self) -> bool:
        return bool(self.layout and self.layout.separator and not self.layout.zeek)

    def _drop_overlong(self) -> None:
        if not self.recognised:
            if b"\0" in self._pending or self._pending.lstrip().startswith(b"["):
                raise self.refusal()
            raise InputError(self.name, LONG_LINE, self.line + 1)
        if not self._overlong:
            self.tally.skip(LONG_LINE, self._place())
        self._pass(len(self._pending), self._pending.count(b"\n"))
        self._pending, self._overlong = b"", True

    def _cut(self, data: bytes, at: int, stop: int, more: bool = False) -> Iterator[Chunk]:
        """Rows pass in bulk. Only lines that might be a header or comment are looked at.

        If `more` may come, a last row whose quotes are still open is left.
        """
        upcoming: dict[bytes, int] = {}
        while at < stop:
            look = at
            if self.layout or self._foreign:
                look = self._next_mark(data, at, stop, upcoming)
                if look == stop and more and self.layout and self._may_quote:
                    look = stop = open_row(data, at, stop, self.layout)
                yield from self._rows(data, at, look)
                if look == stop:
                    return
            at = data.index(b"\n", look) + 1
            if self._is_row(data[look:at]):
                mark = len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8, look)
                self._pass(mark, 0)
                yield from self._rows(data, look + mark, at)
            else:
                self._pass(at - look, 1)

    def _next_mark(self, data: bytes, at: int, stop: int, upcoming: dict[bytes, int]) -> int:
        """Where the next line starts that has one of the layout's marks."""
        marks = self._marks()
        for mark, leads in marks.items():
            if upcoming.get(mark, -1) < at:
                # Rows seldom have every letter of a name, and one letter is quick to rule out.
                possible = all(data.find(byte, at, stop) >= 0 for byte in mark)
                found = data.find(mark, at, stop) if possible else -1
                # A search for one byte is many times quicker than for that byte after a newline.
                if leads and found > at and data[found - 1] not in b"\n\xbf":
                    found = data.find(b"\n" + mark, found, stop) + 1 or -1
                upcoming[mark] = stop if found < 0 else max(data.rfind(b"\n", at, found) + 1, at)
        return min(upcoming[mark] for mark in marks)

    def _marks(self) -> dict[bytes, bool]:
        """Bytes that a header or comment has, and whether they must lead the line."""
        marks, layout = {b"#": True}, self.layout
        if layout and layout.separator:
            marks[b"{"] = True
            format = self._format(layout)
            if format.trailer:
                marks[format.trailer] = False
            places = format.locate(layout.columns)
            if not layout.zeek and "src_ip" in places:
                marks[layout.columns[places["src_ip"]].encode()] = False
        elif not layout:
            marks[b'"conn_state"'] = False
        return marks

    def _rows(self, data: bytes, start: int, stop: int) -> Iterator[Chunk]:
        if start == stop:
            return
        rows = data if stop - start == len(data) else memoryview(data)[start:stop]
        count = count_lines(rows)
        if self.layout:
            yield Chunk(self.name, self.layout, rows, self.line + 1, count, self.offset)
        elif self.recognised:
            self.tally.skip("row of a log that holds no flows", self._place(), count)
        self._pass(len(rows), count)

    def _is_row(self, line: bytes) -> bool:
        """Take in what a line says about the lines after it."""
        text = line.removeprefix(codecs.BOM_UTF8).strip()
        if not self.recognised and len(self._sample) < _SAMPLE_LINES:
            self._sample.append(line[:MAX_LINE_BYTES])
        if text.startswith(b"#unset_field"):
            self._unset = decode(text[13:])
        elif len(line) <= MAX_LINE_BYTES and (found := recognise(line, self.formats)):
            self._begin(found[0])
            return found[1]
        elif text.startswith(b"#fields") or (not self.recognised and _ZEEK_JSON.fullmatch(text)):
            self.layout, self._foreign = None, True
        elif self._is_comment(text):
            pass
        elif self.layout and text.startswith(self._format(self.layout).trailer or ()):
            self.layout = None
        elif self.layout or self._foreign:
            return True
        elif not self.recognised:
            self._above.append(self.line + 1)
        elif b"." in text or b":" in text:  # a summary has only names and whole numbers
            self.tally.skip("row after a summary, with no header", self._place())
        if not (self.recognised or self._foreign) and self.line >= MAX_LINES_ABOVE_HEADER:
            raise self.refusal()
        return False

    def _is_comment(self, text: bytes) -> bool:
        layout = self.layout
        if layout and layout.separator:  # a row may start with a spreadsheet's #N/A
            width = text.count(layout.separator.encode()) + 1
            return text.startswith(b"#") and width != len(layout.columns)
        return text.startswith(b"#") or not text.strip(b',;|\t"')

    def _format(self, layout: Layout) -> Format:
        return next(each for each in self.formats if each.name == layout.format)

    def _begin(self, layout: Layout) -> None:
        self.layout = replace(layout, unset=self._unset) if layout.zeek else layout
        self._foreign = False
        if not self.recognised:
            self.recognised = True
            self.tally.formats[layout.title] += 1
        if self._above:
            place = f"{self.name}, line {self._above[0]}"
            self.tally.skip("line above the header or first record", place, len(self._above))
            self._above = []

    def _pass(self, size: int, lines: int) -> None:
        self.offset += size
        self.line += lines

    def _place(self) -> str:
        return f"{self.name}, line {self.line + 1}"
