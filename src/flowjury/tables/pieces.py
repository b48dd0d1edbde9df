"""From one input to runs of rows whose columns are numbers or text."""

import re
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass

import polars as pl

from flowjury.core.errors import InputError
from flowjury.core.tally import Tally
from flowjury.flows.cells import UNSET
from flowjury.flows.delimited import read_with_care
from flowjury.flows.diagnosis import binary_error
from flowjury.flows.errors import DamagedError
from flowjury.flows.format import plain_name
from flowjury.flows.frames import PARQUET, parquet_frames
from flowjury.flows.layout import MAX_COLUMNS, Layout
from flowjury.flows.ledger import ROW, Ledger
from flowjury.flows.lines import LONG_LINE, MAX_LINE_BYTES, Lines, count_lines, decode
from flowjury.flows.opening import as_utf8, peek
from flowjury.flows.quoting import arff_as_csv, rows_on_one_line
from flowjury.flows.sources import Source
from flowjury.tables.header import Header, find_header, tidy_names
from flowjury.tables.numbers import decimal_mark, respelled
from flowjury.tables.roles import is_named_apart

MAX_TEXT_BYTES = 1 << 33  # of one file, unpacked; a table is held in memory
MISSING = [*UNSET, "?"]

_HEAD_BYTES = 1 << 16  # read as text first, to see which columns hold numbers
_HEAD_LINES = 2 * MAX_COLUMNS  # ARFF gives each column a line
_PIECE_BYTES = 1 << 24


@dataclass(frozen=True)
class Piece:
    name: str  # of the input
    form: str  # CSV, ARFF, Zeek, Parquet or frame
    columns: dict[str, pl.Series]
    numbers: pl.Series  # each row's line in the file, or row in the frame, from 1

    def place(self, row: int) -> str:
        unit = "row" if self.form in ("Parquet", "frame") else "line"
        return f"{self.name}, {unit} {self.numbers[row]}"


def read_pieces(
    source: Source, tally: Tally, log_lines: int | None = None, categories: Collection[str] = ()
) -> list[Piece]:
    """At least one piece, perhaps of no rows.

    A Zeek log is read only to about `log_lines`. The columns in `categories` stay text.
    """
    if source.frame is not None:
        return [_from_frame(source.frame, source.name, "frame")]
    with closing(source.blocks(tally)) as stored:
        head, blocks = peek(stored)
        if head.startswith(PARQUET):
            with source.open() as stream:
                frame = pl.concat(parquet_frames(stream, source, blocks))
            return [_from_frame(frame, source.name, "Parquet")]
        data = _text(as_utf8(blocks), source.name, tally, log_lines)
    return list(_from_text(data, source.name, tally, {plain_name(c) for c in categories}))


def _text(blocks: Iterator[bytes], name: str, tally: Tally, log_lines: int | None) -> bytes:
    """Whole lines, the last with its newline."""
    data, lines = bytearray(), 0
    try:
        for block in blocks:
            if not data and b"\0" in block[:512].split(b"\n")[0]:
                raise binary_error(name, block)
            data += block
            lines += count_lines(block)
            if len(data) - data.rfind(b"\n") > MAX_LINE_BYTES:
                raise InputError(name, LONG_LINE, lines + 1)
            if len(data) > MAX_TEXT_BYTES:
                raise InputError(name, f"over {MAX_TEXT_BYTES >> 30} GiB of text; give a sample")
            if log_lines and lines >= log_lines and b"id.orig_h" in data[:_HEAD_BYTES]:
                break
        else:
            data += b"" if data.endswith(b"\n") else b"\n"
    except DamagedError as error:
        if lines < 2:
            raise
        tally.note(f"{error}; the {lines:,} lines before that were read.")
    del data[data.rfind(b"\n") + 1 :]
    return bytes(data)


def _from_frame(frame: pl.DataFrame, name: str, form: str) -> Piece:
    if frame.width > MAX_COLUMNS:
        raise InputError(name, f"more than {MAX_COLUMNS:,} columns")
    names = tidy_names(frame.columns)
    columns = {key: column.alias(key) for key, column in zip(names, frame, strict=True)}
    for key, column in columns.items():
        if isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum):
            columns[key] = _trimmed(column.cast(pl.String))
    return Piece(name, form, columns, pl.int_range(1, 1 + len(frame), eager=True))


def _from_text(data: bytes, name: str, tally: Tally, categories: set[str]) -> Iterator[Piece]:
    head = _first_lines(rows_on_one_line(_head(data)))
    header = find_header(name, [decode(line).strip("\r\ufeff") for line in head])
    if header.form == "CSV":
        data = rows_on_one_line(data, len(header.names))
        above = [n for n in range(header.start - 1) if re.search(rb"\w", head[n])]
        if above:
            tally.skip("line above the header", f"{name}, line {above[0] + 1}", len(above))
    names, line = tidy_names(header.names), header.start
    at, size = sum(len(text) + 1 for text in _first_lines(_head(data))[:line]), _HEAD_BYTES
    schema: dict[str, pl.DataType] | None = None
    mark = None
    while at < len(data) or schema is None:
        end = data.find(b"\n", at + size) + 1 or len(data)
        text = _as_csv(data[at:end] or b"\n", header.form)
        lines = Lines.measure(text, count_lines(text), header.separator)
        frame = _quickly(lines, header, schema) if schema and mark != "," else None
        if frame is None:
            frame = _carefully(lines, header, name, line, tally)
        columns = {key: frame[str(place)] for place, key in enumerate(names)}
        texts = {key: cells for key, cells in columns.items() if cells.dtype == pl.String}
        if not schema:
            mark = decimal_mark(texts.values())
        if mark:
            columns |= {k: respelled(v, mark) for k, v in texts.items() if not is_named_apart(k)}
        yield Piece(name, header.form, columns, frame[ROW].cast(pl.Int64) + line + 1)
        schema = schema or {
            str(at): _kind(key, columns[key], categories) for at, key in enumerate(names)
        }
        at, size, line = end, _PIECE_BYTES, line + len(lines.lengths)


def _head(data: bytes) -> bytes:
    return data[: data.rfind(b"\n", 0, 2 * MAX_LINE_BYTES) + 1]


def _first_lines(data: bytes) -> list[bytes]:
    return data.split(b"\n", _HEAD_LINES)[:-1]


def _as_csv(text: bytes, form: str) -> bytes:
    """Comments become blank lines, so that the rows keep their line numbers."""
    mark = {"ARFF": b"%", "Zeek": b"#"}.get(form)
    if mark and mark in text:
        text = re.sub(rb"(?m)^" + mark + rb".*", b"", text)
    return arff_as_csv(text) if form == "ARFF" else text


def _kind(name: str, sample: pl.Series, categories: set[str]) -> pl.DataType:
    if is_named_apart(name) or plain_name(name) in categories:
        return pl.String()
    numbers = sample.cast(pl.Float64, strict=False).count()
    return pl.Float64() if 0 < numbers == sample.count() else pl.String()


def _quickly(lines: Lines, header: Header, schema: dict[str, pl.DataType]) -> pl.DataFrame | None:
    """Straight to numbers, or None unless every line is a whole row of the expected kinds."""
    if not (lines.clean() and (lines.marks == len(schema) - 1).all() and lines.data.isascii()):
        return None
    if pl.Float64() not in schema.values() or 2 * len(schema) > lines.lengths.min():
        return None  # a repeated header or an empty row could pass unseen
    try:
        frame = pl.read_csv(
            b"\n" + lines.data,  # so that no row's start is taken for a compressed file's
            skip_lines=1,
            has_header=False,
            schema=schema,
            separator=header.separator,
            quote_char=None if header.form == "Zeek" else '"',
            null_values=["-", "?"],
        )
    except pl.exceptions.PolarsError:
        return None
    if len(frame) != len(lines.lengths):
        return None
    texts = [_trimmed(column) for column in frame if column.dtype == pl.String]
    return frame.with_columns(texts).with_row_index(ROW)


def _carefully(lines: Lines, header: Header, name: str, line: int, tally: Tally) -> pl.DataFrame:
    ledger = Ledger(tally, lambda row: f"{name}, line {line + row + 1}")
    layout = Layout(header.form, header.separator, tuple(header.names), header.form == "Zeek")
    places = {str(at): at for at in range(len(header.names))}
    frame = read_with_care(lines, layout, places, ledger)
    frame = frame.with_columns(pl.col(pl.String).replace("?", None))
    named = {str(at): each.strip() for at, each in enumerate(header.names) if each.strip()}
    if any(each.isdigit() for each in named.values()):
        return frame
    frame = frame.filter(~pl.all_horizontal(pl.col(at).eq_missing(named[at]) for at in named))
    moved = frame.filter(pl.all_horizontal(pl.col(list(named)).is_in(list(named.values()))))
    if len(moved) and header.form == "CSV":
        cause = "the header comes again in another order; give the two tables as two files"
        raise InputError(name, cause, line + moved[ROW][0] + 1)
    return frame


def _trimmed(text: pl.Series) -> pl.Series:
    cell = pl.first().str.strip_chars()
    return text.to_frame().select(pl.when(~cell.is_in(MISSING)).then(cell)).to_series()
