"""Reading and converting flows."""

import os
from contextlib import closing
from pathlib import Path

import polars as pl

from flowjury.api.calls import accounting, refuse_overwriting
from flowjury.core.addresses import in_networks
from flowjury.core.home import PRIVATE
from flowjury.core.schema import BATCH, FLOW
from flowjury.core.tally import Tally
from flowjury.flows.formats.own import MARKS
from flowjury.flows.reading import read_batches
from flowjury.flows.sources import Inputs, each_input, list_sources
from flowjury.flows.writers import FLOW_WRITERS, extensions, write_frames


def read_flows(
    inputs: Inputs, *, timezone: str = "UTC", tally: Tally | None = None
) -> pl.DataFrame:
    """All the flows of the inputs, as one Polars frame.

    `src_local` and `dst_local` follow the flow's columns if a public address is marked as local.

    Parameters
    ----------
    inputs
        A log, capture or folder, "-", a Polars or pandas frame, or a list of them.
    timezone
        The zone of times that carry none.
    tally
        Gets the account of what was read and skipped. Without one, skipped rows and other
        remarks are logged as a warning.
    """
    with accounting(tally) as account:
        columns = [name for name in BATCH if name != "missed_bytes"]
        batches = list(read_batches(inputs, tally=account, timezone=timezone, columns=columns))
    needed = any(_marks_public_address(batch, end) for batch in batches for end in ("src", "dst"))
    kept = [*FLOW, *(MARKS if needed else ())]
    return pl.concat(pl.DataFrame([batch[name] for name in kept]) for batch in batches)


def _marks_public_address(flows: pl.DataFrame, end: str) -> bool:
    if not (marks := flows[f"{end}_local"]).any():
        return False
    hi, lo = (flows[f"{end}_{half}"].to_numpy() for half in ("hi", "lo"))
    return (marks & pl.Series(~in_networks(hi, lo, PRIVATE))).any()


def convert(
    inputs: Inputs,
    output: str | os.PathLike[str],
    *,
    timezone: str = "UTC",
    tally: Tally | None = None,
) -> Tally:
    """Write the flows of the inputs to one file, a batch at a time, and give the account.

    The extension names the format: `.csv`, `.jsonl`, `.parquet`, or `.log` for Zeek's TSV.
    """
    inputs, tally, target = each_input(inputs), tally or Tally(), Path(output)
    # A folder among the inputs would give an earlier run's output as well.
    paths = [each for each in inputs if isinstance(each, str | os.PathLike)]
    found = list_sources(paths, Tally(), copies=True) if paths and target.is_file() else []
    refuse_overwriting(output, [source.path for source in found])
    columns = [*FLOW, *MARKS]
    if extensions(output)[0] == ".log":
        columns.append("missed_bytes")
    with closing(read_batches(inputs, tally=tally, timezone=timezone, columns=columns)) as batches:
        write_frames(batches, output, FLOW_WRITERS)
    return tally
