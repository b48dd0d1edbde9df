"""The incident: what the detector tells its user."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

Severity = Literal["low", "medium", "high"]
Direction = Literal["outbound", "inbound", "internal"]
SEVERITIES: tuple[Severity, ...] = ("low", "medium", "high")


@dataclass(frozen=True)
class Reason:
    """One measurement behind an incident, beside what is usual."""

    what: str  # "attempts that got no answer"
    value: float
    unit: str  # "", "%", "s", "bytes", ...
    usual: str  # "under 10%"


@dataclass(frozen=True)
class Peer:
    ip: str
    port: int | None  # the responder's
    proto: str
    flows: int
    name: str | None = None  # from DNS or TLS logs: text from traffic


@dataclass(frozen=True)
class Sample:
    """A flow to look up in the original log."""

    ts: datetime
    uid: str | None
    src_ip: str
    src_port: int | None
    dst_ip: str
    dst_port: int | None
    proto: str
    community_id: str | None


@dataclass(frozen=True)
class Picture:
    """A small series that shows the behaviour, for a report to draw."""

    title: str
    style: Literal["bars", "points"]
    x_label: str
    y_label: str
    x: Sequence[float]
    y: Sequence[float]


@dataclass(frozen=True)
class Incident:
    id: str  # from kind, host and channel, so stable between runs
    kind: str  # "beacon", "horizontal-scan", ...
    severity: Severity
    host: str
    direction: Direction
    first_seen: datetime  # UTC
    last_seen: datetime
    flows: int
    score: float  # 0 to 1; orders incidents, and is not a probability
    summary: str  # one plain sentence
    reasons: list[Reason]
    peers: list[Peer]  # the busiest few
    samples: list[Sample]
    techniques: list[str]  # ATT&CK ids
    votes: dict[str, float] = field(default_factory=dict)  # juror -> its vote for "attack"
    filter: str = ""  # a Wireshark display filter for the incident's traffic
    search: str = ""  # a shell command that finds its rows in a text log
    mute: str = ""  # the allow rule that would hide it, as TOML
    timeline: list[tuple[int, int]] = field(default_factory=list)  # (epoch seconds, flows) by hour
    picture: Picture | None = None

    def at_least(self, severity: Severity) -> bool:
        return SEVERITIES.index(self.severity) >= SEVERITIES.index(severity)

    def to_dict(self) -> dict[str, Any]:
        """The incident as plain JSON values, with times in ISO 8601."""
        return vars(self) | {
            "first_seen": _iso(self.first_seen),
            "last_seen": _iso(self.last_seen),
            "reasons": [dict(vars(reason)) for reason in self.reasons],
            "peers": [dict(vars(peer)) for peer in self.peers],
            "samples": [vars(sample) | {"ts": _iso(sample.ts)} for sample in self.samples],
            "picture": self.picture and dict(vars(self.picture)),
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Incident":
        parsed: dict[str, Any] = {
            "first_seen": datetime.fromisoformat(data["first_seen"]),
            "last_seen": datetime.fromisoformat(data["last_seen"]),
            "reasons": [Reason(**reason) for reason in data["reasons"]],
            "peers": [Peer(**peer) for peer in data["peers"]],
            "samples": [
                Sample(**sample | {"ts": datetime.fromisoformat(sample["ts"])})
                for sample in data["samples"]
            ],
            "timeline": [tuple(hour) for hour in data["timeline"]],
            "picture": data["picture"] and Picture(**data["picture"]),
        }
        return cls(**data | parsed)


def worst_first(incidents: Iterable[Incident]) -> list[Incident]:
    """The one order in which incidents are shown. Every tie is broken."""
    return sorted(
        incidents, key=lambda one: (-SEVERITIES.index(one.severity), -one.score, -one.flows, one.id)
    )


def _iso(time: datetime) -> str:
    return time.isoformat(timespec="microseconds").replace("+00:00", "Z")
