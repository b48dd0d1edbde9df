"""The one engine behind `detect`, `watch` and the cluster: add, merge, judge."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.activity.channels import Channels, channels_of
from flowjury.activity.intake import COLUMNS, Columns, columns_of
from flowjury.activity.table import Activity
from flowjury.core.addresses import parse_addresses
from flowjury.core.wording import counted
from flowjury.detection.behaviour import LOW, MEDIUM
from flowjury.detection.coverage import Coverage
from flowjury.detection.findings import apply_allow_rules, find_all
from flowjury.detection.incident import Incident, worst_first
from flowjury.detection.ranking import Case, Finding, rank
from flowjury.detection.settings import Settings
from flowjury.detection.survey import Survey
from flowjury.detection.telling import incidents_of
from flowjury.detection.view import View
from flowjury.features.channels import channel_features
from flowjury.features.encoder import refuse_missing
from flowjury.features.iot23 import IOT23_FEATURES, iot23_features, iot23_inputs
from flowjury.flows.ahead import ahead


@dataclass(frozen=True)
class Judgement:
    """The verdict on some hosts. Judgements of different hosts add up."""

    incidents: list[Incident]  # worst first
    coverage: Coverage
    suppressed: int  # incidents that allow rules hid
    hits: Counter[int]  # findings that each allow rule touched, by its line

    def __add__(self, other: "Judgement") -> "Judgement":
        return Judgement(
            worst_first(self.incidents + other.incidents),
            self.coverage + other.coverage,
            self.suppressed + other.suppressed,
            self.hits + other.hits,
        )

    def notes(self, settings: Settings) -> list[str]:
        notes = self.coverage.notes(settings.evidence(), bool(settings.home.networks))
        if settings.rules.allow:
            used = [rule for rule in settings.rules.allow if self.hits[rule.line]]
            idle = len(settings.rules.allow) - len(used)
            notes.append(
                f"Allow rules hid {counted(self.suppressed, 'incident')}"
                + (", which is all there were" if self.suppressed and not self.incidents else "")
                + (f"; {counted(idle, 'rule')} had no hit." if idle else ".")
            )
            notes += [
                f"Rule at line {rule.line} ({rule.reason}): {counted(self.hits[rule.line], 'hit')}."
                for rule in used
            ]
        return notes


class Detector:
    """Takes batches of flows in any order, and judges what it holds whenever asked."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self.activity = Activity()

    @property
    def columns(self) -> frozenset[str]:
        """The columns that batches must have."""
        model = self.settings.model
        if model is None or model.unit == "channel":
            return COLUMNS
        needed = model.inputs if model.unit == "flow" else iot23_inputs(model.inputs)
        if needed is None:
            refuse_missing(model.inputs, IOT23_FEATURES)
        return COLUMNS.union(needed or ())

    def add(self, batch: pl.DataFrame) -> None:
        self.activity.add(self._prepared(batch))

    def add_all(self, batches: Iterable[pl.DataFrame]) -> None:
        """`add` each, while another thread prepares the next."""
        for flows in ahead(self._prepared(batch) for batch in batches):
            self.activity.add(flows)

    def judge(self) -> Judgement:
        channels = channels_of(self.activity)
        return judge(channels, Survey.of(channels), self.settings)

    def _prepared(self, batch: pl.DataFrame) -> Columns:
        settings = self.settings
        if settings.since:
            batch = batch.filter(pl.col("ts") >= settings.since)
        if settings.until:
            batch = batch.filter(pl.col("ts") < settings.until)
        return columns_of(batch, settings.home, self._marked(batch), self._listed(batch))

    def _marked(self, batch: pl.DataFrame) -> NDArray[np.bool_] | None:
        model = self.settings.model
        if model is None or model.unit == "channel":
            return None
        return model.attacks(batch if model.unit == "flow" else iot23_features(batch, model.inputs))

    def _listed(self, batch: pl.DataFrame) -> NDArray[np.bool_] | None:
        if not self.settings.rules.bad:
            return None
        ends = [(batch[f"{e}_hi"].to_numpy(), batch[f"{e}_lo"].to_numpy()) for e in ("src", "dst")]
        source, target = (self.settings.rules.bad_reasons(*end).is_not_null() for end in ends)
        return (source | target).to_numpy()


def judge(channels: Channels, survey: Survey, settings: Settings) -> Judgement:
    """Judge the hosts in `channels`, which may be a shard of the network that `survey` covers."""
    view = view_of(channels, survey, settings)
    found = find_all(settings.evidence(), view, view.frame)
    standing, hidden, hits = apply_allow_rules(found, view, settings.rules.allow)
    incidents = incidents_of(cases_of(standing, view, settings), channels, view.frame)
    suppressed = len(cases_of(hidden, view, settings))
    return Judgement(worst_first(incidents), Coverage.of(channels), suppressed, hits)


def view_of(channels: Channels, survey: Survey, settings: Settings) -> View:
    frame = View.of(channels, survey).frame
    if settings.names is None or settings.names.is_empty():
        return View(frame.with_columns(name=pl.lit(None, pl.String)), survey)
    hi, lo, valid = parse_addresses(settings.names["ip"])
    names = settings.names.select("name", peer_hi=hi, peer_lo=lo).filter(valid)
    names = names.group_by("peer_hi", "peer_lo").agg(pl.col("name").min())
    return View(frame.join(names, ["peer_hi", "peer_lo"], "left", maintain_order="left"), survey)


def cases_of(findings: list[Finding], view: View, settings: Settings) -> list[Case]:
    """Weigh findings by the jury, the baseline and the user's home, and rank them by host."""
    if not findings:
        return []
    busiest = view.frame[np.array([finding.ids[0] for finding in findings])]
    if settings.jury:
        verdicts = settings.jury.judge(channel_features(busiest))
        votes = pl.DataFrame({name: vote.round(3) for name, vote in verdicts.votes.items()})
        for finding, vote, attack in zip(findings, votes.to_dicts(), verdicts.attack, strict=True):
            finding.votes, finding.convicted = vote, bool(attack) and not finding.inbound
    if settings.baseline:
        known = settings.baseline.knows(view.frame)
        for finding in findings:
            finding.familiar = finding.behaviour.habit and known[finding.ids].mean() >= 0.9
    for finding, at_home in zip(findings, busiest["host_home"], strict=True):
        if settings.home.networks and not at_home:
            finding.ceiling = (LOW + MEDIUM) / 2  # somebody else's machine
    return rank(findings)
