"""The study of Elkhadir and Achkari Begdouri (2025): PCA or kernel PCA, then nearest neighbours."""

import logging
import os
from pathlib import Path

import polars as pl

from flowjury.core.files import atomic_write
from flowjury.core.tally import Tally
from flowjury.flows.sources import Inputs
from flowjury.outputs.charts import save_chart
from flowjury.studies.kpca_knn.data import load_data
from flowjury.studies.kpca_knn.figures import FIGURES, draw_figure
from flowjury.studies.kpca_knn.page import findings_page
from flowjury.studies.kpca_knn.protocol import run_protocol
from flowjury.studies.repeats import Spread

REPEATS = 20


def run(
    inputs: Inputs,
    out: str | os.PathLike[str],
    repeats: int | None = None,
    seed: int = 0,
    spread: Spread | None = None,
) -> pl.DataFrame:
    """Write results.csv, figures 2 to 12 and index.html into the folder `out`; give the results."""
    folder, tally = Path(out), Tally()
    with atomic_write(folder / "results.csv") as table, atomic_write(folder / "index.html") as page:
        data = load_data(inputs, tally)
        for line in tally.lines():
            logging.getLogger(__name__).info(line)
        results = run_protocol(data, repeats or REPEATS, seed, spread)
        results.write_csv(table, float_precision=6)
        charts = {number: draw_figure(number, results, data) for number in FIGURES}
        page.write(findings_page(results, data, charts, seed, tally.lines()).encode())
        for number, chart in charts.items():
            save_chart(chart, folder / f"figure-{number:02}.svg")
    return results
