"""Numbers as spreadsheets spell them."""

from collections.abc import Iterable

import polars as pl

from flowjury.flows.cells import convert_cells

AMBIGUOUS = r"^[-+]?\d{1,3},\d{3}$"


def decimal_mark(columns: Iterable[pl.Series]) -> str | None:
    """The comma or the point, if some text cells show which marks decimals and none disagree."""
    cells = pl.concat(columns).drop_nulls()

    def shown(mark: str) -> bool:
        # A mark before exactly three digits shows nothing, unless it follows a lone zero.
        return cells.str.contains(rf"^-?(0[{mark}]\d+|\d+[{mark}](\d\d?|\d{{4,}}))$").any()

    marks = [mark for mark in ",." if shown(mark)]
    return marks[0] if len(marks) == 1 else None


def respelled(text: pl.Series, mark: str) -> pl.Series:
    """Numbers with this decimal mark, rewritten with a point and no groups. Words stay."""
    group = "[,' \u00a0\u202f]" if mark == "." else "[.' \u00a0\u202f]"
    if not text.str.contains(rf"\d(,|{group})\d").any():
        return text
    number = rf"^[-+]?(\d{{1,3}}({group}\d{{3}})+|\d+)([{mark}]\d+)?([eE][-+]?\d+)?$"
    plain = text.str.replace_all(group, "").str.replace(",", ".", literal=True)
    return plain.zip_with(text.str.contains(number).fill_null(False), text)


def as_numbers(text: pl.Series) -> pl.Series:
    """Float64, null where unreadable. UNSW-NB15 has some ports in hexadecimal."""
    if not (plain := text.cast(pl.Float64, strict=False)).has_nulls():
        return plain
    text = text.str.normalize("NFKC").str.replace(r"^\u2212(.*)$|^\((.*)\)$|^(.+)-$", "-$1$2$3")
    sizes = convert_cells(text.str.strip_prefix("-"), pl.Float64)
    hexadecimal = text.str.extract(r"^0x([0-9a-fA-F]{1,8})$").str.to_integer(base=16)
    return (sizes * (1 - 2 * text.str.starts_with("-").cast(pl.Float64))).fill_null(hexadecimal)
