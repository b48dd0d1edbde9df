"""The study of Bamhdi, Abrar and Masoodi (2021): a swarm-weighted vote of five, on NSL-KDD."""

import logging
import os
from functools import partial
from pathlib import Path

import polars as pl

from flowjury.core.files import atomic_write
from flowjury.core.tally import Tally
from flowjury.flows.sources import Inputs
from flowjury.studies.repeats import Spread
from flowjury.studies.voting.data import load_data
from flowjury.studies.voting.page import findings_page
from flowjury.studies.voting.protocol import plan, run_trial

REPEATS = 5


def run(
    inputs: Inputs,
    out: str | os.PathLike[str],
    repeats: int | None = None,
    seed: int = 0,
    spread: Spread | None = None,
) -> pl.DataFrame:
    """Write results.csv and index.html into the folder `out`, and give the results.

    The repeats take the seeds from `seed` up. `spread` is like `map`, such as a cluster's.
    """
    folder, tally, log = Path(out), Tally(), logging.getLogger(__name__)
    with atomic_write(folder / "results.csv") as table, atomic_write(folder / "index.html") as page:
        data = load_data(inputs, tally)
        for line in tally.lines():
            log.info(line)
        trials, outcomes = plan(seed, repeats or REPEATS), []
        for outcome in (spread or map)(partial(run_trial, data), trials):
            outcomes.append(outcome)
            log.info("Fit %d of %d is done.", len(outcomes), len(trials))
        records = [record for outcome in outcomes for record in outcome.records]
        results = pl.DataFrame(records, infer_schema_length=None)
        results.write_csv(table, float_precision=6)
        page.write(findings_page(results, outcomes, tally.lines()).encode())
    return results
