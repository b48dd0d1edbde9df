"""Learning a model from labelled flows or a table."""

import os
from collections.abc import Iterable
from contextlib import nullcontext

from flowjury.api.calls import accounting, refuse_overwriting, refuse_replacing_data
from flowjury.api.examples import load_examples
from flowjury.core.files import atomic_write
from flowjury.core.tally import Tally
from flowjury.flows.sources import Inputs, each_input
from flowjury.learning.training import checked_recipe, fit_model
from flowjury.rules.rules import Rules
from flowjury.scoring.model import Model, Unit
from flowjury.scoring.model_file import model_bytes


def train(
    inputs: Inputs,
    output: str | os.PathLike[str] | None = None,
    *,
    method: str = "jury",
    unit: Unit | None = None,
    label: str | None = None,
    normal: str | None = None,
    false_alarms: float | None = None,
    rules: Rules | str | os.PathLike[str] | None = None,
    home: str | Iterable[str] = (),
    timezone: str = "UTC",
    seed: int = 0,
    tune: bool = False,
    scaler: str | None = None,
    kernel: str | None = None,
    components: int | None = None,
    neighbours: int | None = None,
    distance: str | None = None,
    tally: Tally | None = None,
) -> Model:
    """Learn a model, and write it to `output` if that is given.

    `inputs` is a log, capture, table or folder, "-", a Polars or pandas frame, or a list of them.
    The other parameters are the options of `flowjury train`. `tally` gets the account of what was
    read; without one, skipped rows and other remarks are logged as a warning.
    """
    options = {
        "tune": tune,
        "scaler": scaler,
        "kernel": kernel,
        "components": components,
        "neighbours": neighbours,
        "distance": distance,
    }
    checked_recipe(method, options, false_alarms, seed)
    inputs = each_input(inputs)
    if output is not None:
        refuse_overwriting(output, [*inputs, rules])
        refuse_replacing_data(output, "model")
    with atomic_write(output) if output is not None else nullcontext() as file:
        with accounting(tally) as account:
            examples = load_examples(
                inputs,
                tally=account,
                unit=unit,
                label=label,
                normal=normal,
                rules=rules,
                home=home,
                timezone=timezone,
            )
        model = fit_model(
            examples.frame,
            examples.labels,
            unit=examples.unit,
            method=method,
            normal=examples.normal,
            groups=examples.groups,
            times=examples.times,
            details=examples.details,
            false_alarms=false_alarms,
            seed=seed,
            options=options,
        )
        if file:
            file.write(model_bytes(model))
    return model
