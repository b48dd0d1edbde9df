"""Labelled examples from any input, for any unit: what training and evaluation both start from."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import polars as pl

from flowjury.core.errors import FlowjuryError, InputError
from flowjury.core.schema import BATCH, FLOW, NORMAL_LABELS
from flowjury.core.tally import Tally
from flowjury.features.channels import CHANNEL_FEATURES, channel_examples
from flowjury.features.encoder import Feature, refuse_missing
from flowjury.features.flows import flow_inputs
from flowjury.flows.errors import NoFlowsError, TableError
from flowjury.flows.format import plain_name
from flowjury.flows.reading import holds_flows, read_batches
from flowjury.flows.sources import Inputs, each_input, list_sources
from flowjury.rules.file import load_rules
from flowjury.rules.rules import LABEL_COLUMNS, Rules
from flowjury.scoring.model import Unit
from flowjury.tables.reading import read_table
from flowjury.tables.table import Table

Tap = Callable[[int, pl.DataFrame], None]

_DETAIL_NAMES = ("labeldetail", "detailedlabel")
_NO_LABELS = {
    "table": "no row has a label; name the column of classes with --label",
    "flow": "no flow has a label; add a `label` column, or give label rules with --rules",
}


@dataclass(frozen=True)
class Examples:
    """Labelled rows, in input order. Each series has one value a row."""

    unit: Unit
    frame: pl.DataFrame  # flows for the unit "flow", otherwise features: what a Model judges
    labels: pl.Series
    details: pl.Series | None = None  # attack types
    groups: pl.Series | None = None  # which input a row came from, where there are several
    times: pl.Series | None = None
    normal: str | None = None  # None for the usual names


def load_examples(
    inputs: Inputs,
    *,
    tally: Tally,
    unit: Unit | None = None,
    label: str | None = None,
    normal: str | None = None,
    rules: Rules | str | os.PathLike[str] | None = None,
    home: str | Iterable[str] = (),
    timezone: str = "UTC",
    features: Sequence[Feature] = (),
    tap: Tap | None = None,
) -> Examples:
    """Read the labelled rows of paths, "-" or frames, and note how many had no label.

    Without a `unit`, inputs with addresses and times are flows and others are a table. Each input
    is one capture. For flows, `label` may be `label_detail`, which makes the attack types the
    classes. A table must have the `features` of the model that is to judge it, if any. `tap`
    is shown each labelled batch of flows as it passes, with the number of its capture.
    """
    inputs = each_input(inputs)
    if unit not in (None, "flow", "channel", "table"):
        raise FlowjuryError(f"the unit is flow, channel or table, not {unit!r}")
    if unit != "table" and label is not None:
        inputs, label = _with_own_labels(inputs, label)
    by_detail = label is not None and plain_name(label) in _DETAIL_NAMES
    own_column = not (label is None or by_detail or plain_name(label) == "label")
    if unit == "table" or (unit is None and (own_column or not holds_flows(inputs))):
        if rules is not None:
            raise FlowjuryError("label rules need flows, with addresses and times, not a table")
        examples = _table_examples(
            inputs, tally, label, normal, features, unit is None and own_column
        )
    elif own_column:
        raise FlowjuryError(f"a flow's labels are `label` and `label_detail`, not {label!r}")
    else:
        ruled = rules if isinstance(rules, Rules | None) else load_rules(rules)
        home = (home,) if isinstance(home, str) else tuple(home)
        examples = _traffic_examples(
            inputs, tally, unit or "flow", by_detail, normal, ruled, home, timezone, tap
        )
    return _only_labelled(examples, tally)


def table_with(
    inputs: Inputs,
    features: Sequence[Feature],
    *,
    tally: Tally,
    label: str | None = None,
    normal: str | None = None,
) -> Table:
    """A table with a model's features, each of the kind that the model learned it as.

    Flows that are no such table are refused by what they lack.
    """
    names = [feature.name for feature in features]
    categories = [feature.name for feature in features if feature.categories]
    try:
        table = read_table(
            inputs, tally=tally, label=label, normal=normal, keep=names, categories=categories
        )
    except InputError:
        if features and _are_flow_files(inputs):
            refuse_missing(names, FLOW)
        raise
    refuse_missing(names, table.features.columns)
    return table


def _are_flow_files(inputs: Inputs) -> bool:
    files = [source.path for source in list_sources(inputs, Tally()) if source.size]
    if not files:
        return False
    try:
        with closing(read_batches(files, tally=Tally(), columns=["ts"])) as batches:
            return next(batches, None) is not None
    except InputError:
        return False


def _with_own_labels(inputs: list[Inputs], label: str) -> tuple[list[Inputs], str | None]:
    """In frames of flows, any column can be the label."""
    if not all(label in getattr(each, "columns", ()) for each in inputs) or not holds_flows(inputs):
        return inputs, label
    if plain_name(label) in _DETAIL_NAMES:
        return inputs, label
    frames = (source.frame for source in list_sources(inputs, Tally()))
    return [f.with_columns(label=f[label].cast(pl.String)) for f in frames if f is not None], None


def _table_examples(
    inputs: Inputs,
    tally: Tally,
    label: str | None,
    normal: str | None,
    features: Sequence[Feature],
    might_be_flows: bool,
) -> Examples:
    table = table_with(inputs, features, tally=tally, label=label, normal=normal)
    if might_be_flows and _are_flow_files(inputs):
        tally.note(
            f"Read as a table, because of --label {label}. For a model that `detect` can use, "
            "call that column `label`."
        )
    by_reason: dict[str, list[str]] = {}
    for name, reason in table.left_out.items():
        by_reason.setdefault(reason, []).append(name)
    for reason, names in by_reason.items():
        tally.note(f"Left out {', '.join(names)}: {reason}.")
    if table.labels is None:
        raise FlowjuryError(_NO_LABELS["table"])
    return Examples("table", table.features, table.labels, table.details, normal=table.normal)


def _traffic_examples(
    inputs: list[Inputs],
    tally: Tally,
    unit: Unit,
    by_detail: bool,
    normal: str | None,
    rules: Rules | None,
    home: tuple[str, ...],
    timezone: str,
    tap: Tap | None,
) -> Examples:
    flow_columns = ["ts", *flow_inputs(), "label", "label_detail"]
    wanted = {*flow_columns, *(LABEL_COLUMNS if rules else ())} if unit == "flow" else set(BATCH)
    read = partial(read_batches, tally=tally, timezone=timezone, columns=wanted)
    frames: list[pl.DataFrame] = []
    empty = []

    def labelled(capture: Inputs) -> Iterator[pl.DataFrame]:
        with closing(read(capture)) as batches:
            for batch in batches:
                batch = rules.label(batch, tally) if rules else batch
                if by_detail:
                    batch = batch.with_columns(label=_class_by_detail(normal))
                if tap:
                    tap(len(frames), batch)
                yield batch

    for capture in _captures(inputs, tally):
        try:
            if unit == "flow":
                frames.append(pl.concat(batch.select(flow_columns) for batch in labelled(capture)))
            else:
                frames.append(channel_examples(labelled(capture), home=home, normal=normal))
        except NoFlowsError as error:
            empty.append(error)
            tally.note(f"Passed over {error}.")
        except TableError as error:
            cause = f"a table without addresses or times has no {unit}s; give --unit table"
            raise InputError(error.path, cause) from error
    if not frames:
        raise empty[0]
    rows = pl.concat(frame.with_columns(group=number) for number, frame in enumerate(frames))
    groups = rows["group"] if len(frames) > 1 else None
    if unit == "flow":
        flows = rows.select(flow_columns)
        return Examples(
            unit, flows, rows["label"], rows["label_detail"], groups, rows["ts"], normal
        )
    features = rows.select(CHANNEL_FEATURES)
    return Examples(unit, features, rows["label"], None, groups, rows["first_seen"], normal)


def _class_by_detail(normal: str | None) -> pl.Expr:
    names = [*NORMAL_LABELS, *([normal.lower()] if normal else [])]
    attack = ~pl.col("label").str.to_lowercase().is_in(names)
    return pl.when(attack).then(pl.coalesce("label_detail", "label")).otherwise("label")


def _captures(inputs: list[Inputs], tally: Tally) -> Iterator[Inputs]:
    """Each input, without the files that repeat an earlier one."""
    unread = Counter(source.name for source in list_sources(inputs, tally))
    for given in inputs:
        sources = list_sources(given, Tally())
        new = [source for source in sources if unread[source.name] > 0]
        unread.subtract(source.name for source in new)
        if new:
            yield given if len(new) == len(sources) else [source.path for source in new]


def _only_labelled(examples: Examples, tally: Tally) -> Examples:
    known = examples.labels.is_not_null()
    if not known.any():
        raise FlowjuryError(_NO_LABELS["table" if examples.unit == "table" else "flow"])
    if known.all():
        return examples
    what = "rows" if examples.unit == "table" else f"{examples.unit}s"
    tally.note(f"Left out {examples.labels.null_count():,} {what} with no label.")
    columns = (examples.details, examples.groups, examples.times)
    details, groups, times = (None if each is None else each.filter(known) for each in columns)
    frame, labels = examples.frame.filter(known), examples.labels.filter(known)
    return Examples(examples.unit, frame, labels, details, groups, times, examples.normal)
