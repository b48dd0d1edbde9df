"""flowjury classify"""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from flowjury.cli.options import Inputs, Output
from flowjury.cli.terminal import progress, say
from flowjury.core.tally import Tally


def classify(
    inputs: Inputs,
    /,
    *,
    model: Path,
    output: Output,
    explain: bool = False,
    home: list[str] | None = None,
    timezone: str = "UTC",
    workers: int | None = None,
    scheduler: str | None = None,
) -> None:
    """Give every row a model's verdict.

    ```
    flowjury classify conn.log --model site.fjm -o verdicts.parquet
    flowjury classify KDDTest+.txt --model kdd.fjm --explain -o verdicts.csv
    ```

    Parameters
    ----------
    inputs
        Logs, captures, tables or folders, or - for standard input.
    model
        A file that `flowjury train` wrote.
    output
        The file to write: .csv, .jsonl or .parquet, with one row for each input row (or channel).
    explain
        Add each juror's vote and the features that weighed most.
    home
        A network of your own, for a channel model. Repeat for more.
    timezone
        The zone of times that carry none, such as Europe/Prague.
    workers
        Share the work among this many local Dask workers.
    scheduler
        Share the work on the Dask cluster at this address.
    """
    from flowjury.api.calls import refuse_overwriting
    from flowjury.api.classify import classify_batches
    from flowjury.flows.writers import write_frames

    refuse_overwriting(output, [*inputs, model])
    tally, attacks = Tally(), 0
    batches = classify_batches(
        inputs,
        model,
        tally=tally,
        explain=explain,
        home=home or (),
        timezone=timezone,
        workers=workers,
        scheduler=scheduler,
    )

    def counted() -> Iterator[Any]:
        nonlocal attacks
        for batch in batches:
            attacks += int(batch["attack"].sum())
            yield batch

    with progress("Classifying", tally), closing(batches):
        rows = write_frames(counted(), output)
    say([*tally.lines(), f"Wrote {output}: {attacks:,} of {rows:,} judged to be attacks."])
