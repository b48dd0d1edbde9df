"""Deciding whether a column holds numbers or categories, over all its pieces."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from flowjury.core.errors import InputError
from flowjury.flows.cells import finite
from flowjury.tables.numbers import AMBIGUOUS, as_numbers

_STRAY_SHARE = 0.05  # up to this share of words among numbers are faults, not categories
_FEW_CODES = 32  # whole numbers of up to this many values may be categories, beside named ones


class Typed(NamedTuple):
    values: pl.Series  # Float64 or String
    unreadable: pl.Series | None = None  # marks the words in a column of numbers


def as_text(parts: list[pl.Series]) -> pl.Series:
    """Whole numbers lose their `.0`, so that a label reads the same however it was stored."""
    return pl.concat(map(_text, parts))


def _text(part: pl.Series) -> pl.Series:
    if part.dtype.is_float():
        return part.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return part.dt.to_string() if part.dtype == pl.Duration else part.cast(pl.String)


def as_feature(
    name: str, parts: list[pl.Series], place: Callable[[int], str], *, needed: bool = True
) -> Typed:
    """Numbers if the cells are, bar a few. `place` says where a row of the whole column is.

    In a column that is not `needed`, words among mostly numbers are no fault: they are missing.
    """
    if (plain := _plain_numbers(parts)) is not None:
        return Typed(finite(plain))
    texts = [part for part in parts if part.dtype == pl.String]
    spelled = pl.concat([pl.Series(dtype=pl.String), *texts]).drop_nulls().unique()
    lower = spelled.str.to_lowercase()
    is_flag = lower.is_in(["true", "false"]).all()  # as a frame's Boolean column is saved
    numbers = (lower == "true").cast(pl.Float64) if is_flag else as_numbers(spelled)
    has_words, is_text = numbers.has_nulls(), len(texts) == len(parts)
    if has_words and is_text and not numbers.count() and not spelled.str.contains(AMBIGUOUS).any():
        return Typed(pl.concat(parts))

    def as_floats(part: pl.Series) -> pl.Series:
        cast = part.cast(pl.Float64, strict=False)
        if cast.null_count() == part.null_count():
            return cast
        return part.replace_strict(spelled, numbers, default=None, return_dtype=pl.Float64)

    values = pl.concat(map(as_floats, parts))
    if not has_words:
        return Typed(finite(values))
    unreadable = pl.concat(part.is_not_null() for part in parts) & values.is_null()
    text, strays = as_text(parts), int(unreadable.sum())
    if not needed:
        return Typed(finite(values) if strays < values.count() else text)
    if (unclear := unreadable & text.str.contains(AMBIGUOUS)).any():
        row = unclear.arg_true()[0]
        raise InputError(
            place(row),
            f"{name} is {text[row]!r}, where the comma could mark thousands or decimals; "
            "save the numbers with a decimal point and no thousands separator",
        )
    if strays < values.count() and strays <= max(1, _STRAY_SHARE * text.count()):
        return Typed(finite(values), unreadable)
    if strays < values.count() and (values.n_unique() > _FEW_CODES or (values % 1 > 0).any()):
        row = unreadable.arg_true()[0]
        cause = f"{name} holds numbers, but {strays:,} cells such as {text[row][:40]!r} are none"
        raise InputError(place(row), cause)
    return Typed(text)


def _plain_numbers(parts: list[pl.Series]) -> pl.Series | None:
    """The column, if every cell is a number as it stands."""
    try:
        return pl.concat([part.cast(pl.Float64) for part in parts])
    except pl.exceptions.InvalidOperationError:
        return None
