"""What `convert` writes, and any table or frame with the same column names."""

import polars as pl

from flowjury.core.schema import BATCH, FLOW
from flowjury.flows.format import Format
from flowjury.flows.ledger import Ledger

# After the flow's columns. Without them a network of public addresses would have no home.
MARKS = ("src_local", "dst_local")
_FREE_TEXT = ("uid", "service", "history", "label", "label_detail")


def _translate(frame: pl.DataFrame, _: Ledger) -> pl.DataFrame:
    # The CSV writer puts an apostrophe before text that a spreadsheet would run.
    return frame.with_columns(
        pl.col(name).str.replace(r"^'([=+\-@\t\r])", "$1")
        for name in _FREE_TEXT
        if frame[name].str.starts_with("'").any()
    )


OWN = Format(
    "flowjury",
    fields={name: (BATCH[name], [name]) for name in (*FLOW, *MARKS)},
    translate=_translate,
    needs=(),
)
