"""Rows of separated cells to a frame."""

import re

import numpy as np
import polars as pl

from flowjury.core.schema import TIME
from flowjury.core.tally import Tally
from flowjury.flows.cells import UNSET
from flowjury.flows.format import Format, Kind
from flowjury.flows.layout import Layout
from flowjury.flows.ledger import ROW, Ledger
from flowjury.flows.lines import MAX_LINE_BYTES, Lines, joined
from flowjury.flows.quoting import rows_on_one_line
from flowjury.flows.separators import plain_numbers

_PACKED = re.compile(rb"\x1f\x8b|x[\x01^\x9c\xda]|\(\xb5")
_FEW = 50  # one line in so many
_WRONG_WIDTH = "row with more or fewer cells than the header"


def parse_delimited(
    data: bytes, count: int, layout: Layout, format: Format, kinds: dict[str, Kind], ledger: Ledger
) -> pl.DataFrame:
    """ROW and those of the fields that the header has: typed if all is well, else as text."""
    assert layout.separator
    places = {name: at for name, at in format.locate(layout.columns).items() if name in kinds}
    if _quoted(data, layout):
        data = rows_on_one_line(data, len(layout.columns))
    lines = Lines.measure(data, count, layout.separator)
    odd = (lines.marks != len(layout.columns) - 1) | (lines.lengths > MAX_LINE_BYTES)
    frame = None
    if not odd.any():
        frame = _read_quickly(lines, layout, places, kinds)
    elif odd.sum() <= count // _FEW:
        # A few cut or blank lines need not slow the rest.
        rows, trial = np.flatnonzero(odd), Tally()
        aside = Ledger(trial, lambda row: ledger.place(int(rows[row])))
        if read_with_care(lines.only(odd), layout, places, aside).is_empty():
            frame = _read_quickly(lines.only(~odd), layout, places, kinds)
        if frame is not None:
            ledger.tally.merge(trial)
            frame = frame.with_columns(pl.Series(ROW, np.flatnonzero(~odd), pl.UInt32))
    if frame is not None:
        return frame
    cells = read_with_care(lines, layout, places, ledger)
    return plain_numbers(cells, kinds, layout.separator, ledger)


def _read_quickly(
    lines: Lines, layout: Layout, places: dict[str, int], kinds: dict[str, Kind]
) -> pl.DataFrame | None:
    """One typed parse of lines that have the right width, or None if any needs more care."""
    # Polars takes text that starts like compressed data for that. Semicolons mean a spreadsheet.
    if _PACKED.match(data := lines.data) or layout.separator == ";":
        return None
    first = data[: lines.lengths[0]].rstrip(b"\r\n").split((layout.separator or ",").encode())
    types = {name: _quick_type(kinds[name], first[at]) for name, at in places.items()}
    try:
        frame = _read(data, layout, places, types)
    except pl.exceptions.PolarsError:
        return None
    if len(frame) != len(lines.lengths) or all(frame.null_count().row(0)):  # perhaps blank rows
        return None
    padded = [name for name, at in places.items() if first[at] != first[at].strip()]
    if untidy := list(places) if _quoted(data, layout) else padded:
        frame = frame.with_columns(_texts(frame, untidy))
    return frame.with_row_index(ROW)


def _quoted(data: bytes, layout: Layout) -> bool:
    return not layout.zeek and b'"' in data


def _texts(frame: pl.DataFrame, names: list[str]) -> pl.Expr:
    """Those of the columns that are text, without padding, and null where they say so."""
    texts = pl.col([name for name in names if frame[name].dtype == pl.String]).str.strip_chars()
    return pl.when(~texts.is_in(UNSET)).then(texts)


def _quick_type(kind: Kind, sample: bytes) -> Kind:
    """The type that Polars can parse straight to, going by the first row."""
    sample = sample.strip(b'"')
    if kind == TIME:
        return pl.Float64 if sample.replace(b".", b"", 1).isdigit() else pl.String
    if kind.is_integer() and b"." in sample:
        return pl.Float64
    return pl.String if kind == pl.Boolean or sample.endswith(b" ") else kind


def _read(
    data: bytes, layout: Layout, places: dict[str, int], types: dict[str, Kind]
) -> pl.DataFrame:
    named = {at: name for name, at in places.items()}
    names = [named.get(at, str(at)) for at in range(len(layout.columns))]
    rows = pl.scan_csv(
        data,
        has_header=False,
        schema={name: types.get(name, pl.String) for name in names},
        separator=layout.separator or ",",
        quote_char='"' if _quoted(data, layout) else None,
        null_values=layout.unset,
        truncate_ragged_lines=True,
    )
    return rows.select(pl.col(list(places))).collect(engine="in-memory")


def read_with_care(
    lines: Lines, layout: Layout, places: dict[str, int], ledger: Ledger
) -> pl.DataFrame:
    """ROW and text cells, line by line: a stray quote or missing cell harms no other row."""
    separator, width = layout.separator or ",", len(layout.columns)
    frame, text = lines.texts(ledger), pl.col("text")
    if separator == " ":
        frame = frame.with_columns(text.str.strip_chars().str.replace_all(" +", " "))
    mark, bare = f"[{separator}]", text
    if _quoted(lines.data, layout):
        quoted = '"(?:[^"]|"")*"'
        whole = f'^(?:(?:{quoted}|[^"{separator}]*)(?:{mark}|$))*$'
        unpadded = text.str.replace_all(f'({mark}) +"', '${1}"')
        frame = frame.with_columns(pl.when(text.str.contains(whole)).then(text).otherwise(unpadded))
        frame = ledger.drop(frame, ~text.str.contains(whole), "row with a stray quote")
        bare = text.str.replace_all(quoted, "_")
    frame = frame.with_columns(marks=bare.str.count_matches(separator, literal=True).cast(pl.Int64))
    if (frame["marks"] != width - 1).any():
        # Spreadsheets add separators after the last cell.
        spare = text.str.extract(f"([{separator}\\s]*)$").str.count_matches(separator, literal=True)
        named = max(at for at, name in enumerate(layout.columns) if name.strip())
        wrong = (pl.col("marks") < named) | (pl.col("marks") - spare >= width)
        frame = ledger.drop(frame, wrong, _WRONG_WIDTH)
    # A first row of blanks gives Polars the width, and keeps it from sniffing for compression.
    data = b"-" + separator.encode() * (width - 1) + b"\n" + joined(frame["text"])
    cells = _read(data, layout, places, {}).slice(1, len(frame))
    return cells.with_columns(_texts(cells, cells.columns), frame[ROW])
