"""flowjury evaluate"""

from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from flowjury.cli.labelling import AS_USUAL, Labelling
from flowjury.cli.terminal import progress, say
from flowjury.core.errors import FlowjuryError
from flowjury.core.tally import Tally

_FOLDS = Parameter(group="For cross-validation")


def evaluate(
    inputs: Annotated[list[str] | None, Parameter(name="INPUT", allow_leading_hyphen=True)] = None,
    /,
    *,
    model: Path | None = None,
    training: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None,
    hosts: Path | None = None,
    json: bool = False,
    report: Path | None = None,
    cross_validate: Annotated[Literal["capture", "time", "random"] | None, _FOLDS] = None,
    folds: Annotated[int | None, _FOLDS] = None,
    method: Annotated[str | None, _FOLDS] = None,
    unit: Annotated[Literal["flow", "channel", "table"] | None, _FOLDS] = None,
    false_alarms: Annotated[float | None, _FOLDS] = None,
    seed: Annotated[int | None, _FOLDS] = None,
    labelling: Labelling = AS_USUAL,
) -> None:
    """Measure a model, a method or the whole detector against labels.

    ```
    flowjury evaluate friday.log --model site.fjm --report friday.html
    flowjury evaluate KDDTest+.txt --model kdd.fjm --training KDDTrain+.txt --json
    flowjury evaluate monday/ tuesday/ wednesday/ --cross-validate capture
    flowjury evaluate --hosts hosts.csv
    ```

    Parameters
    ----------
    inputs
        Labelled logs, captures, tables or folders, or - for standard input. Each is one capture.
    model
        The model to test, from `flowjury train`.
    training
        What the model was trained on, to find the test rows that it has met. Repeat for more.
    hosts
        Score the whole detector instead, on the captures and hosts that this CSV file lists.
    json
        Print the results as one JSON object.
    report
        Also write one self-contained HTML page, with the curves.
    cross_validate
        Train on all parts of the input but one and test on that one, in turn, cutting it so.
    folds
        How many parts; 5 by default.
    method
        jury (the default), voting, pca-knn or kpca-knn.
    unit
        What the models judge, as in train.
    false_alarms
        The share of normal rows that each model spends on catching more attacks.
    seed
        The same rows and seed give the same folds and models.
    """
    tally = Tally()
    if hosts is not None:
        fitting = (cross_validate, folds, method, unit, false_alarms, seed)
        others = (inputs, model, training, report, *fitting)
        if labelling != AS_USUAL or any(each is not None for each in others):
            raise FlowjuryError("--hosts takes no INPUT and no other option but --json")
        from flowjury.api.hosts import evaluate_hosts
        from flowjury.outputs.hosts import hosts_text

        with progress("Detecting", tally):
            scores = evaluate_hosts(hosts, tally=tally)
        print(dumps(scores.to_dict()) if json else hosts_text(scores), flush=True)
    elif not inputs:
        raise FlowjuryError("give a labelled INPUT to evaluate on, or --hosts FILE")
    else:
        from flowjury.api.evaluate import evaluate
        from flowjury.outputs.evaluation import evaluation_text

        with progress("Evaluating", tally):
            found = evaluate(
                inputs,
                model,
                training=training,
                cross_validate=cross_validate,
                folds=folds,
                method=method,
                unit=unit,
                false_alarms=false_alarms,
                seed=seed,
                report=report,
                tally=tally,
                **asdict(labelling),
            )
        print(dumps(found.to_dict()) if json else evaluation_text(found), flush=True)
    say(tally.lines())
