"""Scoring the whole detector by host, leaving one capture out of everything that is fitted."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl
from scipy.special import gammaincinv

from flowjury.core.errors import FlowjuryError
from flowjury.detection.behaviours import BEHAVIOURS
from flowjury.detection.detector import Detector
from flowjury.detection.incident import Incident
from flowjury.detection.settings import Settings
from flowjury.evaluation.hosts_models import channel_lesson, fit_jury, fit_paper, flow_lesson
from flowjury.evaluation.hosts_truth import Capture
from flowjury.metrics.intervals import Estimate, Sampling

WHOLE = "whole detector"
PAPERS = {"paper A alone (kpca-knn)": "kpca-knn", "paper B alone (voting)": "voting"}
CAVEAT = (
    "Models are fitted without the capture that they judge. The behaviours' thresholds were chosen "
    "in sight of the public captures, so those are a development set, not a test set."
)


@dataclass(frozen=True)
class Outcome:
    """One capture under one kind of evidence. Only medium and high incidents count."""

    capture: str
    infected: bool
    severity: str | None  # the worst on the watched host
    names_peer: bool  # a truly malicious one
    incidents: int  # on the watched host
    false_incidents: int  # in a clean capture, on any host
    inbound_incidents: int  # in a clean capture; not false, as public addresses are attacked
    host_days: float
    seconds_to_detect: float | None = None  # from the first malicious flow's start


@dataclass(frozen=True)
class Summary:
    evidence: str
    infected: int
    found: int
    named: int
    named_share: Estimate | None
    false_incidents: int
    false_per_host_day: Estimate | None
    captures: list[Outcome]


@dataclass(frozen=True)
class HostScores:
    summaries: list[Summary]  # the whole detector first
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def score_hosts(captures: Sequence[Capture]) -> HostScores:
    outcomes: dict[str, list[Outcome]] = {}
    notes = [CAVEAT]
    lessons = {capture: (channel_lesson(capture), flow_lesson(capture)) for capture in captures}
    for capture in captures:
        others = [lesson for other, lesson in lessons.items() if other is not capture]
        for evidence, settings in _trials(capture, others, notes):
            outcome = _outcome(capture, _serious(capture.flows, settings))
            if evidence == WHOLE and outcome.names_peer:
                outcome = replace(outcome, seconds_to_detect=_delay(capture, settings))
            outcomes.setdefault(evidence, []).append(outcome)
    return HostScores([_summary(*item) for item in outcomes.items()], notes)


def _trials(
    capture: Capture, others: list[tuple[pl.DataFrame, pl.DataFrame]], notes: list[str]
) -> Iterator[tuple[str, Settings]]:
    plain = Settings(home=capture.home, jury=None)
    jury, papers = None, {}
    try:
        if not others:
            raise FlowjuryError("there is no other capture")
        jury = fit_jury([channels for channels, _ in others])
        papers = {name: fit_paper([f for _, f in others], way) for name, way in PAPERS.items()}
    except FlowjuryError as error:
        notes.append(f"No model could be fitted without {capture.name}: {error}.")
    yield WHOLE, replace(plain, jury=jury)
    yield "behaviours alone", plain
    for evidence, model in ({"channel jury alone": jury} | papers).items():
        if model:
            yield evidence, replace(plain, model=model, behaviours=())
    for behaviour in BEHAVIOURS:
        yield f"{behaviour.kind} alone", replace(plain, behaviours=(behaviour,))


def _serious(flows: pl.DataFrame, settings: Settings) -> list[Incident]:
    detector = Detector(settings)
    detector.add(flows)
    return [incident for incident in detector.judge().incidents if incident.at_least("medium")]


def _names_peer(capture: Capture, incidents: list[Incident]) -> bool:
    own = (incident for incident in incidents if incident.host == capture.host)
    return any(peer.ip in capture.peers for incident in own for peer in incident.peers)


def _outcome(capture: Capture, incidents: list[Incident]) -> Outcome:
    own = [incident for incident in incidents if incident.host == capture.host]
    unwanted = [] if capture.infected else incidents
    inbound = sum(incident.direction == "inbound" for incident in unwanted)
    return Outcome(
        capture.name,
        capture.infected,
        severity=own[0].severity if own else None,
        names_peer=_names_peer(capture, incidents),
        incidents=len(own),
        false_incidents=len(unwanted) - inbound,
        inbound_incidents=inbound,
        host_days=_host_days(capture),
    )


def _host_days(capture: Capture) -> float:
    """Each machine at home counts from its first flow to its last, under its IPv4 address."""
    flows = capture.flows.filter(pl.Series(capture.home.holds(capture.flows, "src")))
    flows = flows.filter((pl.col("src_hi") == 0) | (pl.col("src_ip") == capture.host))
    spans = flows.group_by("src_ip").agg(span=pl.col("ts").max() - pl.col("ts").min())
    return round(float(spans["span"].dt.total_seconds().sum()) / 86400, 3)


def _delay(capture: Capture, settings: Settings) -> float:
    """The first time, on a ladder with steps of 41%, by which enough flows had ended."""
    start = capture.flows.filter(capture.attack).select(pl.col("ts").min()).item()
    ended = pl.col("ts") + pl.duration(seconds=pl.col("duration").fill_null(0))
    whole = (capture.flows.select(ended.max()).item() - start).total_seconds()
    seconds = 4.0
    while seconds < whole:
        so_far = capture.flows.filter(ended <= start + timedelta(seconds=seconds))
        if _names_peer(capture, _serious(so_far, settings)):
            break
        seconds *= 2**0.5
    return round(min(seconds, whole), 1)


def _summary(evidence: str, outcomes: list[Outcome]) -> Summary:
    infected = [outcome for outcome in outcomes if outcome.infected]
    named = np.array([outcome.names_peer for outcome in infected], np.bool_)
    false = sum(outcome.false_incidents for outcome in outcomes)
    days = sum(outcome.host_days for outcome in outcomes if not outcome.infected)
    return Summary(
        evidence,
        infected=len(infected),
        found=sum(outcome.severity is not None for outcome in infected),
        named=int(named.sum()),
        named_share=Sampling(np.ones(len(named), np.intp)).share(named),
        false_incidents=false,
        false_per_host_day=poisson_rate(false, days) if days else None,
        captures=outcomes,
    )


def poisson_rate(count: int, exposure: float) -> Estimate:
    """Events per unit of exposure, with Garwood's exact 95% interval."""
    low = gammaincinv(count, 0.025) if count else 0.0
    high = gammaincinv(count + 1, 0.975)
    return Estimate(count / exposure, float(low / exposure), float(high / exposure))
