"""Giving every row a model's verdict."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from flowjury.api.calls import accounting
from flowjury.api.examples import table_with
from flowjury.api.sharing import shared
from flowjury.core.errors import InputError
from flowjury.core.tally import Tally
from flowjury.features.channels import CHANNEL_ID, channel_examples
from flowjury.flows.errors import TableError
from flowjury.flows.frames import slices
from flowjury.flows.reading import read_batches
from flowjury.flows.sources import Inputs, each_input
from flowjury.scoring.explain import reasons
from flowjury.scoring.model import Model
from flowjury.scoring.model_file import load_model

if TYPE_CHECKING:
    from flowjury.cluster.connection import Cluster

FLOW_ID = ("ts", "uid", "src_ip", "src_port", "dst_ip", "dst_port", "proto")
_DIGITS = 6  # of a score

Rows = Iterator[tuple[pl.DataFrame, pl.DataFrame]]  # what names the rows, and what is judged
Classified = tuple[pl.DataFrame, set[str]]  # and those of the model's inputs that had a value


def classify(
    inputs: Inputs,
    model: Model | str | os.PathLike[str],
    *,
    explain: bool = False,
    home: Iterable[str] = (),
    timezone: str = "UTC",
    workers: int | None = None,
    scheduler: str | None = None,
    tally: Tally | None = None,
) -> pl.DataFrame:
    """One row for each input row, in input order (for a channel model, one for each channel).

    The columns are those that identify the row, then `prediction`, `attack` and `score`. With
    `explain`, each juror's vote against normal and the weightiest features follow. `tally` gets
    the account of what was read; without one, skipped rows and remarks are logged as a warning.
    """
    with accounting(tally) as account:
        return pl.concat(
            classify_batches(
                inputs,
                model,
                tally=account,
                explain=explain,
                home=home,
                timezone=timezone,
                workers=workers,
                scheduler=scheduler,
            )
        )


def classify_batches(
    inputs: Inputs,
    model: Model | str | os.PathLike[str],
    *,
    tally: Tally,
    explain: bool = False,
    home: Iterable[str] = (),
    timezone: str = "UTC",
    workers: int | None = None,
    scheduler: str | None = None,
) -> Generator[pl.DataFrame, None, None]:
    """The rows of `classify`, a batch at a time. A flow model holds no more than that in memory."""
    model = model if isinstance(model, Model) else load_model(model)
    inputs = each_input(inputs)
    never_given = set(model.inputs)
    try:
        with shared(workers, scheduler) as cluster:
            for frame, given in _classified(inputs, model, explain, cluster, tally, home, timezone):
                never_given -= given
                yield frame
    except TableError as error:
        raise InputError(
            error.path,
            f"this is a table without addresses or times, and the model judges {model.unit}s "
            f"(by {', '.join(model.inputs)})",
        ) from error
    if never_given and model.unit != "channel":
        names = ", ".join(name for name in model.inputs if name in never_given)
        tally.note(f"No row has a value for {names}; the model took that as missing.")


def _classified(
    inputs: Inputs,
    model: Model,
    explain: bool,
    cluster: "Cluster | None",
    tally: Tally,
    home: Iterable[str],
    timezone: str,
) -> Iterator[Classified]:
    if cluster and model.unit == "flow":
        from flowjury.cluster.classify import map_flows

        step, columns = partial(_classify_flows, model, explain), {*FLOW_ID, *model.inputs}
        return map_flows(cluster, step, inputs, tally=tally, timezone=timezone, columns=columns)
    rows = _rows(inputs, model, tally, home, timezone)
    classify_rows = partial(_classify_rows, model, explain)
    return cluster.map(classify_rows, rows) if cluster else map(classify_rows, rows)


def _classify_flows(model: Model, explain: bool, batch: pl.DataFrame) -> Classified:
    return _classify_rows(model, explain, (batch.select(FLOW_ID), batch))


def _classify_rows(
    model: Model, explain: bool, pair: tuple[pl.DataFrame, pl.DataFrame]
) -> Classified:
    identity, rows = pair
    verdicts = _verdicts(model, rows, explain)
    frame = pl.DataFrame([*(c for c in identity if c.name not in verdicts), *verdicts])
    return frame, {name for name in model.inputs if rows[name].count()}


def _rows(inputs: Inputs, model: Model, tally: Tally, home: Iterable[str], timezone: str) -> Rows:
    if model.unit == "table":
        table = table_with(inputs, model.encoder.features, tally=tally)
        done = 0
        for rows in slices(table.features):
            yield table.identity.slice(done, len(rows)), rows
            done += len(rows)
        return
    columns = {*FLOW_ID, *model.inputs} if model.unit == "flow" else None
    with closing(read_batches(inputs, tally=tally, timezone=timezone, columns=columns)) as batches:
        if model.unit == "flow":
            yield from ((batch.select(FLOW_ID), batch) for batch in batches)
        else:
            channels = channel_examples(batches, home=home)
            yield from ((rows.select(CHANNEL_ID), rows) for rows in slices(channels))


def _verdicts(model: Model, rows: pl.DataFrame, explain: bool) -> pl.DataFrame:
    verdicts = model.judge(rows)
    score = verdicts.score.round(_DIGITS)
    columns: dict[str, object] = {
        "prediction": verdicts.prediction,
        "attack": verdicts.attack,
        "score": score,
    }
    if explain:
        for name, vote in verdicts.votes.items():
            juror = name.lower().replace(" ", "_").replace("-", "_")
            columns[f"vote_{juror}"] = vote.round(_DIGITS)
        columns["reasons"] = reasons(model, rows)
    return pl.DataFrame(columns)
