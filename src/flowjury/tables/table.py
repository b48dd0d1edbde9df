"""A table, sorted into what a model may learn from and what it may not."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Table:
    """Every frame and series has one row for each usable input row, in input order."""

    features: pl.DataFrame  # Float64 or String columns; null where missing or not finite
    labels: pl.Series | None  # class names; null for an unlabelled row, None if all are
    details: pl.Series | None  # a finer name than the class, such as NSL-KDD's attack name
    normal: str | None  # the normal class as `labels` spells it; None if no row has it
    left_out: dict[str, str]  # column -> why it is no feature
    identity: pl.DataFrame  # the left-out columns that tell rows apart; it may have none
