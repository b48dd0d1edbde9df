"""Setting rows aside, each counted and the first of each kind located."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from flowjury.core.tally import Tally

ROW = "row"  # the column that says which line or row of the input a record came from


@dataclass(frozen=True)
class Ledger:
    tally: Tally
    place: Callable[[int], str]  # a value of ROW -> "file, line N"

    def drop(self, frame: pl.DataFrame, bad: pl.Expr | pl.Series, cause: str) -> pl.DataFrame:
        """The frame without its bad rows, which are counted as skipped."""
        if isinstance(bad, pl.Expr):
            bad = frame.with_columns(_bad=bad)["_bad"]
        if not bad.any():
            return frame
        bad = bad.fill_null(False)
        rows = frame[ROW].filter(bad)
        self.tally.skip(cause, self.place(rows[0]), len(rows))
        return frame.filter(~bad)
