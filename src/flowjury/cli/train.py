"""flowjury train"""

from dataclasses import asdict
from typing import Annotated, Literal

from cyclopts import Parameter

from flowjury.cli.labelling import AS_USUAL, Labelling
from flowjury.cli.options import Inputs, Output
from flowjury.cli.terminal import progress, say
from flowjury.core.tally import Tally

_NEIGHBOURS = Parameter(group="For pca-knn and kpca-knn")


def train(
    inputs: Inputs,
    /,
    *,
    output: Output,
    method: str = "jury",
    unit: Literal["flow", "channel", "table"] | None = None,
    false_alarms: float | None = None,
    seed: int = 0,
    labelling: Labelling = AS_USUAL,
    tune: Annotated[bool, _NEIGHBOURS] = False,
    scaler: Annotated[str | None, _NEIGHBOURS] = None,
    kernel: Annotated[str | None, _NEIGHBOURS] = None,
    components: Annotated[int | None, _NEIGHBOURS] = None,
    neighbours: Annotated[int | None, _NEIGHBOURS, Parameter(alias=["-k", "--neighbors"])] = None,
    distance: Annotated[str | None, _NEIGHBOURS] = None,
) -> None:
    """Learn a model from labelled flows or a table.

    ```
    flowjury train conn.log.labeled -o site.fjm
    flowjury train monday/ tuesday/ --rules labels.toml --unit channel -o site.fjm
    flowjury train KDDTrain+.txt --false-alarms 0.05 -o kdd.fjm
    flowjury train table.csv --label class --method kpca-knn --tune -o table.fjm
    ```

    Parameters
    ----------
    inputs
        Logs, captures, tables or folders, or - for standard input. Each counts as one capture,
        and validation holds whole captures out.
    output
        The model file to write (.fjm).
    method
        jury, voting, pca-knn or kpca-knn.
    unit
        What the model judges. By default that is flows, or the rows of an input that has no
        addresses or times. A channel is all flows between a host and one peer, port and protocol.
    false_alarms
        The share of normal rows to spend on catching more attacks, such as 0.05. Without it, the
        jury takes the threshold that validates best with at most 0.01.
    seed
        The same rows and seed give the same model.
    tune
        Choose by validation whichever of the settings below are not given.
    scaler
        standard, minmax or robust.
    kernel
        rbf, poly or sigmoid.
    components
        How many to project onto.
    neighbours
        How many vote.
    distance
        euclidean, manhattan, minkowski, chebyshev, cosine, hamming, jaccard or correlation.
    """
    from flowjury.api.train import train
    from flowjury.cli.inspect import validation_line

    tally = Tally()
    with progress("Training", tally):
        model = train(
            inputs,
            output,
            method=method,
            unit=unit,
            false_alarms=false_alarms,
            seed=seed,
            tune=tune,
            scaler=scaler,
            kernel=kernel,
            components=components,
            neighbours=neighbours,
            distance=distance,
            tally=tally,
            **asdict(labelling),
        )
    sizes = zip(model.training.rows, model.classes, strict=True)
    learned = ", ".join(f"{rows:,} {name}" for rows, name in sizes)
    jurors = ", ".join(juror.name for juror in model.vote.jurors)
    say([*tally.lines(), f"Learned from {learned}.", validation_line(model)])
    say(f"Wrote {output}: a {model.unit} model of {jurors}.")
