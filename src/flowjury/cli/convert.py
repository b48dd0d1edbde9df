"""flowjury convert"""

from flowjury.cli.options import Inputs, Output
from flowjury.cli.terminal import progress, say
from flowjury.core.tally import Tally


def convert(
    inputs: Inputs,
    /,
    *,
    output: Output,
    timezone: str = "UTC",
) -> None:
    """Write flows as CSV, JSONL, Parquet or a Zeek log.

    ```
    flowjury convert capture.pcap -o flows.csv
    flowjury convert /opt/zeek/logs/2024-04-19 -o day.parquet
    nfdump -r nfcapd.202404191200 -o csv | flowjury convert - -o conn.log.gz
    ```

    Parameters
    ----------
    inputs
        Logs, captures or folders of them, or - for standard input.
    output
        The file to write: .csv, .jsonl, .parquet, or .log for Zeek's TSV. Add .gz, .zst, .xz or
        .bz2 to compress text.
    timezone
        The zone of times that carry none, such as Europe/Prague.
    """
    from flowjury.api import flows

    tally = Tally()
    with progress("Converting", tally):
        flows.convert(inputs, output, timezone=timezone, tally=tally)
    say([*tally.lines(), f"Wrote {output}."])
