"""`detect` on a cluster: read pieces into tables, merge them by host, survey, and judge."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any

import polars as pl
from distributed import Future

from flowjury.activity.channels import channels_of
from flowjury.activity.table import Activity
from flowjury.cluster.connection import Cluster, open_cluster
from flowjury.cluster.reading import Held, SharedReading
from flowjury.cluster.shuffle import by_host
from flowjury.core.tally import Tally
from flowjury.detection.detector import Detector, Judgement, judge
from flowjury.detection.settings import Settings
from flowjury.detection.survey import Survey
from flowjury.flows.sources import Inputs

_FAN_IN = 16  # surveys or judgements that one task adds up


def judge_on_cluster(
    inputs: Inputs,
    settings: Settings,
    tally: Tally,
    timezone: str,
    workers: int | None,
    scheduler: str | None,
) -> Judgement:
    """What one `Detector` would make of the inputs."""
    with open_cluster(workers, scheduler) as cluster:
        shards = by_host(cluster, _tables(cluster, inputs, settings, tally, timezone))
        survey = None
        if len(shards) > 1:
            surveys = [cluster.submit(_survey, shard) for shard in shards]
            survey = _combined(cluster, Survey.merged, surveys)
        sent = cluster.send(settings)
        judgements = [cluster.submit(_judge, shard, survey, sent) for shard in shards]
        return cluster.result(_combined(cluster, _add_up, judgements))


def _tables(
    cluster: Cluster, inputs: Inputs, settings: Settings, tally: Tally, timezone: str
) -> list[Held]:
    own, tables = Detector(settings), []
    adding = partial(_table, replace(settings, names=None, baseline=None, jury=None))
    for part in SharedReading(cluster, adding, tally, timezone, own.columns).read(inputs):
        if isinstance(part, Held):
            tables.append(part)
        else:
            own.add(part)
    if len(own.activity) or not tables:
        table = own.activity.to_bytes()
        tables.append(Held(cluster.send(table), len(table)))
    return tables


def _combined(cluster: Cluster, combine: Callable[[Any], Any], parts: list[Future]) -> Future:
    while len(parts) > 1:
        starts = range(0, len(parts), _FAN_IN)
        parts = [cluster.submit(combine, parts[at : at + _FAN_IN]) for at in starts]
    return parts[0]


def _table(settings: Settings, batches: Iterable[pl.DataFrame]) -> bytes:
    detector = Detector(settings)
    for batch in batches:
        detector.add(batch)
    return detector.activity.to_bytes()


def _survey(table: bytes) -> Survey:
    return Survey.of(channels_of(Activity.from_bytes(table)))


def _judge(table: bytes, survey: Survey | None, settings: Settings) -> Judgement:
    """Without a survey, the table is the whole network."""
    channels = channels_of(Activity.from_bytes(table))
    return judge(channels, survey or Survey.of(channels), settings)


def _add_up(judgements: Sequence[Judgement]) -> Judgement:
    return reduce(add, judgements)
