"""Measuring a model, or a method, against labelled rows."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from flowjury.api.calls import accounting, refuse_overwriting, refuse_replacing_data
from flowjury.api.examples import Examples, load_examples
from flowjury.core.errors import FlowjuryError
from flowjury.core.files import atomic_write
from flowjury.core.tally import Tally
from flowjury.evaluation import trials
from flowjury.evaluation.audit import feature_table
from flowjury.evaluation.labels import AnswerKey, model_key, normal_names, own_key
from flowjury.evaluation.measure import Exam
from flowjury.evaluation.results import Evaluation
from flowjury.flows.sources import Inputs, each_input
from flowjury.metrics.splits import Codes
from flowjury.rules.rules import Rules
from flowjury.scoring.model import Model, Unit
from flowjury.scoring.model_file import load_model

PathLike = str | os.PathLike[str]
Loader = Callable[..., Examples]

FOLDS = 5


def evaluate(
    inputs: Inputs,
    model: Model | PathLike | None = None,
    *,
    training: Inputs | None = None,
    cross_validate: str | None = None,
    folds: int | None = None,
    method: str | None = None,
    unit: Unit | None = None,
    false_alarms: float | None = None,
    seed: int | None = None,
    label: str | None = None,
    normal: str | None = None,
    rules: Rules | PathLike | None = None,
    home: str | Iterable[str] = (),
    timezone: str = "UTC",
    report: PathLike | None = None,
    tally: Tally | None = None,
) -> Evaluation:
    """Test a `model`, or else `cross_validate` a method by "capture", "time" or at "random".

    `inputs` and `training` are logs, captures, tables or folders, "-", Polars or pandas frames, or
    lists of them. The other parameters are the options of `flowjury evaluate`. `tally` gets the
    account of what was read; without one, skipped rows and remarks are logged as a warning.
    """
    fitting = {"folds": folds, "method": method, "unit": unit, "false-alarms": false_alarms}
    _check_usage(model, training, cross_validate, fitting | {"seed": seed})
    inputs, home = each_input(inputs), (home,) if isinstance(home, str) else tuple(home)
    training = None if training is None else each_input(training)
    if report is not None:
        refuse_overwriting(report, [*inputs, *(training or ()), model, rules])
        refuse_replacing_data(report, "report")
    load = partial(load_examples, label=label, rules=rules, home=home, timezone=timezone)
    with (
        atomic_write(report) if report is not None else nullcontext() as page,
        accounting(tally) as account,
    ):
        if model is None:
            found = _cross_validate(
                partial(load, unit=unit, normal=normal),
                inputs,
                account,
                split=str(cross_validate),
                folds=FOLDS if folds is None else folds,
                method=method or "jury",
                false_alarms=false_alarms,
                seed=seed or 0,
            )
        else:
            model = model if isinstance(model, Model) else load_model(model)
            found = _try_model(model, load, inputs, training, normal, home, account)
        if page:
            from flowjury.outputs.evaluation_page import evaluation_page

            page.write(evaluation_page(found, account.lines()).encode())
    return found


def _check_usage(
    model: object, training: object, split: str | None, fitting: dict[str, object]
) -> None:
    if (model is None) == (split is None):
        raise FlowjuryError(
            "give either --model FILE, to test that model, or --cross-validate "
            f"{'|'.join(trials.SPLITS)}, to train and test on parts of the input"
        )
    if model is not None:
        if given := [name for name, value in fitting.items() if value is not None]:
            raise FlowjuryError(f"--{given[0]} goes with --cross-validate, not with --model")
    elif training is not None:
        raise FlowjuryError("--training goes with --model; cross-validation knows its own rows")
    elif split not in trials.SPLITS:
        raise FlowjuryError(f"cross-validation is by {', '.join(trials.SPLITS)}, not {split!r}")


def _try_model(
    model: Model,
    load: Loader,
    inputs: Inputs,
    training: Inputs | None,
    normal: str | None,
    home: tuple[str, ...],
    tally: Tally,
) -> Evaluation:
    is_table = model.unit == "table"
    # A table's reader insists that some row is normal if told the name; a test needs none.
    named = None if is_table else normal or model.normal
    load = partial(load, unit=model.unit, normal=named, features=model.encoder.features)
    normals, attack_flows = list(normal_names(model, normal)), defaultdict(list)

    def keep_attacks(capture: int, flows: pl.DataFrame) -> None:
        attack_flows[capture].append(
            flows.filter(~pl.col("label").str.to_lowercase().is_in(normals))
        )

    examples = load(inputs, tally=tally, tap=keep_attacks if model.unit == "channel" else None)
    if is_table and normal is None and examples.normal not in model.classes[1:]:
        normal = examples.normal
    exam = _exam(examples, model_key(model, examples.labels, examples.details, normal))
    trained_on = None
    if training is not None:
        account = Tally()
        trained_on = feature_table(model.unit, load(training, tally=account).frame)
        tally.note(f"For the audit, from the training input: {' '.join(account.lines())}")
    captures = [pl.concat(batches) for batches in attack_flows.values()]
    return trials.try_model(model, exam, trained_on, captures, home)


def _cross_validate(
    load: Loader,
    inputs: list[Inputs],
    tally: Tally,
    *,
    split: str,
    folds: int,
    method: str,
    false_alarms: float | None,
    seed: int,
) -> Evaluation:
    from flowjury.learning.training import checked_recipe, fit_model

    checked_recipe(method, {}, false_alarms, seed)
    if not 2 <= folds <= trials.MAX_FOLDS:
        raise FlowjuryError(f"--folds must be from 2 to {trials.MAX_FOLDS}, not {folds}")
    examples = load(inputs, tally=tally)
    if split == "capture" and examples.unit == "table" and len(inputs) > 1:
        examples = replace(examples, groups=_origins(load, inputs, len(examples.labels)))

    def fit(rows: Codes) -> Model:
        about = (examples.groups, examples.times, examples.details)
        groups, times, details = (None if column is None else column[rows] for column in about)
        return fit_model(
            examples.frame[rows],
            examples.labels[rows],
            unit=examples.unit,
            method=method,
            normal=examples.normal,
            groups=groups,
            times=times,
            details=details,
            false_alarms=false_alarms,
            seed=seed,
        )

    exam = _exam(examples, own_key(examples.labels, examples.details, examples.normal))
    return trials.cross_validate(fit, exam, split, folds, seed)


def _origins(load: Loader, inputs: list[Inputs], n_rows: int) -> pl.Series:
    """Tables are read as one, so that their columns agree. Reading each alone finds the seams."""
    if not any(isinstance(each, str) and each == "-" for each in inputs):
        alone = partial(load, unit="table", normal=None)
        sizes = [len(alone(each, tally=Tally()).labels) for each in inputs]
        if sum(sizes) == n_rows:
            return pl.Series(np.repeat(np.arange(len(sizes)), sizes))
    raise FlowjuryError("to split tables by capture, give each once, and none on standard input")


def _exam(examples: Examples, key: AnswerKey) -> Exam:
    features = feature_table(examples.unit, examples.frame)
    return Exam(examples.unit, examples.frame, features, key, examples.groups, examples.times)
