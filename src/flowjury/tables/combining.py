"""Building the combined IoT-23 table from the captures' own logs."""

from dataclasses import replace

import polars as pl

from flowjury.core.errors import InputError
from flowjury.core.schema import STATE
from flowjury.core.tally import Tally
from flowjury.flows.sources import Inputs, list_sources
from flowjury.tables import iot23
from flowjury.tables.pieces import Piece
from flowjury.tables.reading import assemble, read_sources
from flowjury.tables.table import Table

# The paper skips 10 lines and takes 100,000 rows. The public table, whose row count is the paper's,
# is a row shorter at each end, and these values rebuild it.
SKIPPED_LINES = 11
ROWS_PER_LOG = 99_999

_ONE_HOT = {"proto": ["icmp", "tcp", "udp"], "conn_state": sorted(STATE.categories)}
_JOINED = "tunnel_parents   label   detailed-label"


def read_as_combined(inputs: Inputs, tally: Tally) -> Table:
    """A table as it is, or labelled Zeek logs as the paper combined them.

    It took a stretch from the start of each log, and kept the eight counts, the protocol and the
    state. Of a folder, only the files with `conn` in their names are read, if there are any.
    """
    sources = list_sources(inputs, tally)
    found = [source for source in sources if source.path and not source.named]
    logs = [source for source in found if source.path and "conn" in source.path.name]
    if logs:
        sources = [source for source in sources if source.named or source in logs]
    pieces = read_sources(sources, tally, log_lines=SKIPPED_LINES + ROWS_PER_LOG)
    if "id.orig_h" in pieces[0].columns:
        pieces = [_stretch(piece) for piece in pieces]
        tally.note(
            f"As in the paper, a log gave up to {ROWS_PER_LOG:,} rows after line {SKIPPED_LINES}."
        )
    return assemble(pieces, tally)


def _stretch(piece: Piece) -> Piece:
    columns = dict(piece.columns)
    if _JOINED in columns:
        columns["label"] = columns[_JOINED].str.extract(r"^\S+\s+(\S+)")
    if missing := [name for name in (*iot23.COUNTS, *_ONE_HOT, "label") if name not in columns]:
        raise InputError(piece.name, f"no labelled conn.log: it lacks {', '.join(missing)}")
    kept = {name: columns[name] for name in (*iot23.COUNTS, "label")}
    for name, values in _ONE_HOT.items():
        text = columns[name].cast(pl.String)
        kept |= {f"{name}_{value}": text.eq_missing(value) for value in values}
    taken = piece.numbers.is_between(SKIPPED_LINES + 1, SKIPPED_LINES + ROWS_PER_LOG)
    kept = {name: column.filter(taken) for name, column in kept.items()}
    return replace(piece, columns=kept, numbers=piece.numbers.filter(taken))
