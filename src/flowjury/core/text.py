"""Keeping text from traffic or users inert where it is shown."""

import polars as pl


def printable(text: str) -> str:
    """Spell out control and direction characters, which a terminal would obey."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def for_spreadsheet(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before each text cell or column name that would run as a formula."""
    formula = r"^([=+\-@\t\r])"
    names = pl.Series(frame.columns, dtype=pl.String).str.replace(formula, "'$1")
    safe = frame.with_columns(pl.col(pl.String).str.replace(formula, "'$1"))
    return safe.rename(dict(zip(frame.columns, names, strict=True)))
