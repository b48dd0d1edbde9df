"""Giving each field its type, whether it came as text, from JSON or in the user's frame."""

import math
from functools import lru_cache

import polars as pl

from flowjury.core.schema import TIME
from flowjury.flows.format import Format, Kind
from flowjury.flows.ledger import ROW, Ledger
from flowjury.flows.times import Clock

# What Zeek, spreadsheets, R, pandas and databases write for no value.
UNSET = ["", "-", "(empty)", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None"]
_TRUE, _FALSE = ["t", "true", "1", "1.0", "yes"], ["f", "false", "0", "0.0", "no"]
_GROUPED = r"^\d{1,3}([,' \u{a0}\u{202f}]\d{3})+(\.\d+)?$"
_DECIMAL_COMMA = r"^\d{1,3}(\.\d{3})*,\d+$|^\d+,\d+([eE][-+]?\d+)?$"


def typed_fields(
    frame: pl.DataFrame, format: Format, kinds: dict[str, Kind], clock: Clock, ledger: Ledger
) -> pl.DataFrame:
    """Every field of the format in its type, without the rows where one cannot be read."""
    columns, unreadable = frame.to_dict(), {}
    for name, kind in kinds.items():
        if (given := columns.get(name)) is None or given.dtype == kind:
            continue
        if given.dtype.is_nested() or given.dtype in (pl.Object, pl.Binary):
            given = pl.Series(name, [None if v is None else str(v) for v in given], pl.String)
        elif isinstance(given.dtype, pl.Categorical | pl.Enum | pl.Null):
            given = given.cast(pl.String)
        if kind == TIME:
            columns[name] = typed = clock.read(given, frame, format, ledger)
        else:
            columns[name] = typed = convert_cells(given, kind)
        if typed.null_count() > given.null_count():
            unset = given.cast(pl.String).str.strip_chars().is_in(UNSET)
            unreadable[format.fields[name][1][0]] = frame[ROW].filter(typed.is_null() & ~unset)
    for name, (kind, _) in format.fields.items():
        if name not in columns:
            columns[name] = nulls(kind, len(frame))
    frame = pl.DataFrame(columns)
    for name, rows in unreadable.items():
        frame = ledger.drop(frame, pl.col(ROW).is_in(rows.implode()), f"unreadable {name}")
    return frame


def nulls(kind: Kind, count: int) -> pl.Series:
    return _no_values(kind, count.bit_length())[:count]


@lru_cache(maxsize=256)
def _no_values(kind: Kind, bits: int) -> pl.Series:
    """Slices of one column serve every batch, which may lack a dozen fields."""
    return pl.repeat(None, 1 << bits, dtype=kind, eager=True)


def convert_cells(given: pl.Series, kind: Kind) -> pl.Series:
    """A column in another type, null where a cell cannot be read as that."""
    if given.null_count() == len(given):
        return nulls(kind, len(given))
    if given.dtype == pl.Duration and kind == pl.Float64:
        return given.dt.total_nanoseconds() / 1e9
    if kind == pl.Boolean:
        return _truth(given.cast(pl.String))
    if not kind.is_numeric():
        text = given.cast(pl.String)
        typed = text.cast(kind, strict=False)
        if typed.null_count() > text.null_count():
            typed = text.str.strip_chars().str.to_uppercase().cast(kind, strict=False)
        return typed
    if given.dtype == pl.String:
        exact = given.cast(kind, strict=False)
        if exact.null_count() == given.null_count():
            return exact
        return exact.fill_null(convert_cells(_spelled_number(given, kind), kind))
    if given.dtype.is_float() and kind.is_integer():
        given = given.set(given != given.floor(), None)
    return given.cast(kind, strict=False)


def finite(values: pl.Series) -> pl.Series:
    """Floats with NaN and the infinities missing. One sum shows whether there are any."""
    if math.isfinite(values.sum()):
        return values
    return values.set(~values.is_finite().fill_null(True), None)


def _truth(text: pl.Series) -> pl.Series:
    true = text == "T"
    if (true | (text == "F")).all():
        return true
    words = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
    return text.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Boolean)


def _spelled_number(text: pl.Series, kind: Kind) -> pl.Series:
    """Numbers as spreadsheets show them: 1,234 as a count, and 0,5 as seconds."""
    cell = pl.first().str.strip_chars()
    grouped, comma = cell.str.contains(_GROUPED), cell.str.contains(_DECIMAL_COMMA)
    if kind.is_float():
        # 1,234 could be either, and goes the way of the column's other cells, or is unreadable.
        commas, points = (comma & ~grouped).any(), (cell.str.contains(r"\.\d") & ~comma).any()
        grouped, comma = grouped & (~comma | (points & ~commas)), comma & (~grouped | commas)
    number = (
        pl.when(grouped)
        .then(cell.str.replace_all(r"[^\d.]", ""))
        .when(comma)
        .then(cell.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True))
        .otherwise(cell)
    )
    return text.to_frame().select(number.cast(pl.Float64, strict=False)).to_series()
