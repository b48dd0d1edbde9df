"""Options that several commands share."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from flowjury.detection.incident import Severity

Inputs = Annotated[list[str], Parameter(name="INPUT", allow_leading_hyphen=True)]
Output = Annotated[Path, Parameter(name=["--output", "-o"])]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Judging:
    """How flows are judged and incidents shown.

    Parameters
    ----------
    home
        A network of yours, such as 192.0.2.0/24; repeat for more. Replaces the default: the
        private ranges and whatever the log marks as local.
    model
        A model of your own, from `flowjury train`.
    baseline
        What is usual for each host, from `flowjury baseline`.
    rules
        A TOML file of allow rules, known-bad addresses and thresholds.
    format
        How to print incidents.
    min_severity
        Leave out what is below this. By default the table sums up low incidents in one line, and
        the other formats print everything.
    explain
        Add to the table the jurors' votes, ATT&CK ids, a filter that finds the flows, and the
        rule that would mute each incident.
    timezone
        The zone of input times that carry none, such as Europe/Prague.
    """

    home: Annotated[list[str], Parameter(show_default=False)] = field(default_factory=list)
    model: Path | None = None
    baseline: Path | None = None
    rules: Path | None = None
    format: Literal["table", "jsonl", "csv", "eve", "ecs"] = "table"
    min_severity: Severity | None = None
    explain: bool = False
    timezone: str = "UTC"
