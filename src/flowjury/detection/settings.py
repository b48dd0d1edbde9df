"""What a detector is told besides its flows."""

from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import cache
from pathlib import Path

import polars as pl

from flowjury.core.home import Home
from flowjury.detection.baseline import Baseline
from flowjury.detection.behaviour import Behaviour
from flowjury.detection.behaviours import BEHAVIOURS
from flowjury.detection.departure import Departure
from flowjury.detection.flagged import Flagged
from flowjury.detection.known_bad import KnownBad
from flowjury.rules.rules import Rules
from flowjury.scoring.model import Model
from flowjury.scoring.model_file import load_model

BUNDLED_JURY = Path(__file__).with_name("jury.fjm")

_EVERY: tuple[type[Behaviour], ...] = (*BEHAVIOURS, KnownBad, Flagged, Departure)
# Every kind of incident, with the thresholds that a rules file may set for it.
KINDS = {
    behaviour.kind: [each.name for each in fields(behaviour) if each.type is float]
    for behaviour in _EVERY
}


@cache
def bundled_jury() -> Model:
    return load_model(BUNDLED_JURY)


@dataclass(frozen=True, eq=False)
class Settings:
    home: Home = field(default_factory=Home)
    rules: Rules = field(default_factory=Rules)
    model: Model | None = None  # the user's own
    baseline: Baseline | None = None
    jury: Model | None = field(default_factory=bundled_jury)
    names: pl.DataFrame | None = None  # ip, name
    since: datetime | None = None  # included
    until: datetime | None = None  # not included
    behaviours: tuple[type[Behaviour], ...] = BEHAVIOURS

    def evidence(self) -> list[Behaviour]:
        """Everything that can raise an incident, with the user's thresholds."""
        tuned = self.rules.thresholds
        evidence = [behaviour(**tuned.get(behaviour.kind, {})) for behaviour in self.behaviours]
        if self.rules.bad:
            evidence.append(KnownBad(self.rules))
        if self.model:
            evidence.append(Flagged(self.model))
        if self.baseline:
            evidence.append(Departure(self.baseline, **tuned.get(Departure.kind, {})))
        return evidence
