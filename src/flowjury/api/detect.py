"""flowjury.detect"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, overload

import polars as pl

from flowjury.core.errors import FlowjuryError, needing_extra
from flowjury.core.home import Home
from flowjury.core.schema import TIME
from flowjury.core.tally import Tally
from flowjury.detection.baseline import Baseline, load_baseline
from flowjury.detection.detector import Detector
from flowjury.detection.incident import SEVERITIES, Incident, Severity
from flowjury.detection.settings import KINDS, Settings
from flowjury.flows.names import read_names
from flowjury.flows.reading import read_batches
from flowjury.flows.sources import Inputs, each_input
from flowjury.rules.file import load_rules
from flowjury.rules.rules import Rules
from flowjury.scoring.model import Model
from flowjury.scoring.model_file import load_model

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Detection(Sequence[Incident]):
    """The incidents, worst first, with an account of what was read and judged."""

    incidents: list[Incident]
    tally: Tally

    @overload
    def __getitem__(self, index: int) -> Incident: ...
    @overload
    def __getitem__(self, index: slice) -> list[Incident]: ...
    def __getitem__(self, index: Any) -> Any:
        return self.incidents[index]

    def __len__(self) -> int:
        return len(self.incidents)

    def __iter__(self) -> Iterator[Incident]:
        return iter(self.incidents)

    @property
    def notes(self) -> list[str]:
        return self.tally.lines()

    def to_frame(self) -> pl.DataFrame:
        """One row per incident, without its lists."""
        schema: dict[str, Any] = dict.fromkeys(("id", "kind", "severity", "host"), pl.String)
        schema |= {"direction": pl.String, "first_seen": TIME, "last_seen": TIME}
        schema |= {"flows": pl.Int64, "score": pl.Float64, "summary": pl.String}
        return pl.DataFrame({name: [getattr(i, name) for i in self] for name in schema}, schema)


def detect(
    inputs: Inputs,
    *,
    home: str | Iterable[str] = (),
    model: Model | PathLike | None = None,
    baseline: Baseline | PathLike | None = None,
    rules: Rules | PathLike | None = None,
    min_severity: Severity = "low",
    since: datetime | str | None = None,
    until: datetime | str | None = None,
    timezone: str = "UTC",
    workers: int | None = None,
    scheduler: str | None = None,
    tally: Tally | None = None,
) -> Detection:
    """Find the incidents in flow logs, packet captures, or Polars or pandas frames of flows.

    The options are those of `flowjury detect`. `since` is included and `until` is not; without a
    zone of their own they are in UTC, as incidents are.
    """
    if min_severity not in SEVERITIES:
        raise FlowjuryError(f"min_severity is one of {', '.join(SEVERITIES)}")
    inputs, tally = each_input(inputs), tally or Tally()
    settings = load_settings(home=home, model=model, baseline=baseline, rules=rules)
    settings = replace(settings, since=_moment("since", since), until=_moment("until", until))
    if settings.since and settings.until and settings.until <= settings.since:
        raise FlowjuryError("until must be later than since")
    settings = replace(settings, names=read_names(inputs, tally))
    if workers is not None or scheduler is not None:
        with needing_extra("cluster"):
            from flowjury.cluster.detect import judge_on_cluster
        judgement = judge_on_cluster(inputs, settings, tally, timezone, workers, scheduler)
    else:
        judgement = read_into(Detector(settings), inputs, tally, timezone).judge()
    if not judgement.coverage.flows and (since or until):
        raise FlowjuryError(f"none of the {tally.rows:,} flows starts in the period asked for")
    for note in judgement.notes(settings):
        tally.note(note)
    return Detection([i for i in judgement.incidents if i.at_least(min_severity)], tally)


def load_settings(
    *,
    home: str | Iterable[str] = (),
    model: Model | PathLike | None = None,
    baseline: Baseline | PathLike | None = None,
    rules: Rules | PathLike | None = None,
) -> Settings:
    """Open whatever was given as a path. A baseline brings the home that it was learned with."""
    if isinstance(baseline, str | os.PathLike):
        baseline = load_baseline(baseline)
    networks = Home.parse(home)
    return Settings(
        home=networks if networks.networks or baseline is None else baseline.home,
        model=load_model(model) if isinstance(model, str | os.PathLike) else model,
        baseline=baseline,
        rules=load_rules(rules, KINDS)
        if isinstance(rules, str | os.PathLike)
        else rules or Rules(),
    )


def read_into(detector: Detector, inputs: Inputs, tally: Tally, timezone: str) -> Detector:
    detector.add_all(read_batches(inputs, tally=tally, timezone=timezone, columns=detector.columns))
    return detector


def _moment(name: str, given: datetime | str | None) -> datetime | None:
    if given is None:
        return None
    try:
        moment = given if isinstance(given, datetime) else datetime.fromisoformat(given)
    except ValueError as error:
        raise FlowjuryError(f"{name} takes a time such as 2024-04-19T08:00, not {given}") from error
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
