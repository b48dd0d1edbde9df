"""flowjury reproduce"""

from typing import Literal

from flowjury.cli.options import Inputs, Output
from flowjury.cli.terminal import say


def reproduce(
    study: Literal["kpca-knn", "voting"],
    inputs: Inputs,
    /,
    *,
    output: Output,
    repeats: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> None:
    """Run the study of one of the two papers, and write its results, figures and verdicts.

    ```
    flowjury reproduce kpca-knn iot23_combined.zip -o kpca-study
    flowjury reproduce voting KDDTrain+.txt KDDTest+.txt -o voting-study
    ```

    Parameters
    ----------
    study
        kpca-knn is kernel PCA with nearest neighbours; voting is the swarm-weighted vote.
    inputs
        For kpca-knn, the combined IoT-23 table, its original logs, or any labelled table. For
        voting, NSL-KDD's training and test files.
    output
        The folder for results.csv, the figures and index.html.
    repeats
        How often to repeat the protocol. By default, as often as the paper did.
    seed
        The same seed gives the same results.
    workers
        Share the work among this many local Dask workers.
    scheduler
        Share the work on the Dask cluster at this address.
    """
    from flowjury.api.reproduce import reproduce as run

    run(study, inputs, output, repeats=repeats, seed=seed, workers=workers, scheduler=scheduler)
    say(f"The findings are in {output / 'index.html'}.")
