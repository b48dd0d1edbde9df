"""Rows of separated cells to a frame."""

import polars as pl

from flowjury.core.schema import TIME
from flowjury.flows.cells import UNSET
from flowjury.flows.format import Format, Kind
from flowjury.flows.layout import Layout
from flowjury.flows.ledger import ROW, Ledger
from flowjury.flows.lines import Lines, joined

_WRONG_WIDTH = "row with more or fewer cells than the header"


def parse_delimited(
    data: bytes, count: int, layout: Layout, format: Format, kinds: dict[str, Kind], ledger: Ledger
) -> pl.DataFrame:
    """ROW and those of the fields that the header has: typed if all is well, else as text."""
    assert layout.separator
    places = {name: at for name, at in format.locate(layout.columns).items() if name in kinds}
    lines = Lines.measure(data, count, layout.separator)
    first = data[: lines.lengths[0]].rstrip(b"\r\n").split(layout.separator.encode())
    regular = lines.clean() and (lines.marks == len(layout.columns) - 1).all()
    # Polars would take text that starts like compressed data for that.
    if regular and first[0][:4].isascii() and first[0][:2].decode().isprintable():
        types = {name: _quick_type(kinds[name], first[at]) for name, at in places.items()}
        try:
            frame = _read(data, layout, places, types)
        except (pl.exceptions.PolarsError, OSError):
            pass
        else:
            if len(frame) == count and not frame["src_ip"].has_nulls():
                padded = [name for name, at in places.items() if first[at] != first[at].strip()]
                if padded:
                    frame = frame.with_columns(pl.col(pl.String).str.strip_chars())
                return frame.with_row_index(ROW)
    return read_with_care(lines, layout, places, ledger)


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
    schema: dict[str, Kind] = {str(at): pl.String for at in range(len(layout.columns))}
    schema |= {str(places[name]): kind for name, kind in types.items()}
    rows = pl.scan_csv(
        data,
        has_header=False,
        schema=schema,
        separator=layout.separator or ",",
        quote_char=None if layout.zeek or b'"' not in data else '"',
        null_values=layout.unset,
        truncate_ragged_lines=True,
    )
    return rows.select(**{name: pl.col(str(at)) for name, at in places.items()}).collect()


def read_with_care(
    lines: Lines, layout: Layout, places: dict[str, int], ledger: Ledger
) -> pl.DataFrame:
    """Split line by line, so that one row's stray quote or missing cell harms no other."""
    separator, width = layout.separator or ",", len(layout.columns)
    frame, text = lines.texts(ledger), pl.col("text")
    if separator == " ":
        frame = frame.with_columns(text.str.strip_chars().str.replace_all(" +", " "))
    quoted = not layout.zeek and b'"' in lines.data
    if quoted:
        cell = f'(?:^|{pl.escape_regex(separator)}) *"(?:[^"]|"")*"'
        text = text.str.replace_all(f' *({pl.escape_regex(separator)}) *"', '${1}"')
        frame = frame.with_columns(text)
        bare = (separator + pl.col("text")).str.replace_all(cell, separator)
        whole = f'^(?:(?:"(?:[^"]|"")*"|[^"{separator}]*)(?:[{separator}]|$))*$'
        frame = ledger.drop(frame, ~pl.col("text").str.contains(whole), "row with a stray quote")
        marks = bare.str.count_matches(separator, literal=True) - 1
    else:
        marks = text.str.count_matches(separator, literal=True)
    # Spreadsheets add separators after the last cell, and drop them.
    spare = (
        pl.col("text")
        .str.extract(f"([{separator}\\s]*)$")
        .str.count_matches(separator, literal=True)
    )
    frame = frame.with_columns(marks=marks.cast(pl.Int64))
    if (frame["marks"] != width - 1).any():
        named = max(at for at, name in enumerate(layout.columns) if name.strip())
        wrong = (pl.col("marks") < named) | (pl.col("marks") - spare >= width)
        frame = ledger.drop(frame, wrong, _WRONG_WIDTH)
    # A first row of blanks gives Polars the width, and keeps it from sniffing for compression.
    data = b"-" + separator.encode() * (width - 1) + b"\n" + joined(frame["text"])
    cells = _read(data, layout, places, {}).slice(1, len(frame))
    trimmed = cells.with_columns(pl.all().str.strip_chars().replace(UNSET, None))
    return trimmed.with_columns(frame[ROW])
