"""What a behaviour is, and the few verbs that all of them use.

Evidence is counted in points. A behaviour gives a base for its pattern and adds or takes points for
each circumstance; `ranking` turns the total into a severity.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import polars as pl

from flowjury.detection.incident import Reason
from flowjury.detection.view import View

col = pl.col

SUPPORT, LOW, MEDIUM, HIGH = 1.0, 1.5, 3.0, 5.0  # below LOW, a finding only supports others

Row = dict[str, Any]
Account = tuple[str, list[Reason]]


@dataclass(frozen=True)
class Behaviour(ABC):
    """Subclasses declare their thresholds as fields, which a rules file can set by name."""

    kind: ClassVar[str]
    techniques: ClassVar[tuple[str, ...]]  # ATT&CK
    # What tells one incident of this kind from another on the same host.
    identity: ClassVar[tuple[str, ...]] = ("peer", "port", "proto")
    # Where findings share channels, the one with the highest rank tells the story.
    rank: ClassVar[int] = 1
    # Whether a baseline that knows the channels excuses it. Knowing a peer does not excuse a flood.
    habit: ClassVar[bool] = False
    # Whether it goes by failures. Two such kinds on the same channels are one piece of evidence.
    of_failures: ClassVar[bool] = False
    # Whether most hosts show it, infected or not. Then no other incident lifts it out of low.
    everyday: ClassVar[bool] = False
    picture: ClassVar[Literal["intervals", "peers", "ports"] | None] = None
    # The least that a log must hold for this check to say anything: flows, seconds, a column.
    needs: ClassVar[tuple[int, int, str]] = (1, 0, "flows")

    @abstractmethod
    def find(self, view: View) -> pl.LazyFrame:
        """One row per finding: what `gather` gives, `points`, and what `describe` needs."""

    @abstractmethod
    def describe(self, found: Row) -> Account:
        """What the host did, to follow its address in a sentence, and the numbers behind it.

        `found` also has `peer_text` and `service`, such as "443/tcp", for its busiest channel.
        """


def gather(channels: pl.LazyFrame, by: Sequence[str], /, **measures: pl.Expr) -> pl.LazyFrame:
    """A finding for each host and value of `by`, made of those channels."""
    return channels.group_by("host", *by).agg(
        col("flows").sum(),
        ids=col("id"),
        span=(col("last").max() - col("first").min()) / 1e6,
        **measures,
    )


def narrowed(channels: pl.LazyFrame, suspects: pl.LazyFrame, on: Sequence[str]) -> pl.LazyFrame:
    """The channels that match a row of `suspects`, with its columns. Other hosts cost little."""
    found = suspects.collect(engine="in-memory")
    theirs = channels.filter(col("host").is_in(found["host"].unique().implode()))
    return theirs.join(found.lazy(), on, nulls_equal=True)


def each(channels: pl.LazyFrame) -> pl.LazyFrame:
    """A finding for each channel."""
    return channels.filter(~col("folded")).with_columns(ids=pl.concat_list("id"))


def growth(value: pl.Expr, start: float, most: float) -> pl.Expr:
    """A point for each tenfold by which `value` exceeds `start`, up to `most`."""
    return (value / max(start, 1e-9)).log10().clip(0, most)


def share(what: str, part: float, whole: float, usual: str) -> Reason:
    return Reason(what, round(100 * part / max(whole, 1), 1), "%", usual)


# A port that no common service uses, unless many hosts here use it with other peers.
odd_port = col("odd_port") * (
    1 - 0.5 * ((col("port_users") - 1.0 * col("users") - 1) / 8).clip(0, 1)
)


# Most of what the host does outside. A desktop has other business; a compromised device may not.
preoccupied = col("flows") * 2 > col("outside_flows")


def circumstances(found: Row) -> list[Reason]:
    """The reasons behind `odd_port`, `rare` and `popular`, for a finding on one channel."""
    reasons = []
    if found["odd_port"] == 1 and not found["peer_home"]:
        reasons.append(Reason(f"common services that use port {found['port']}", 0, "", ""))
    if found["rare"] >= 0.5 or found["popular"]:
        reasons.append(
            Reason("hosts that use this peer", found["users"], "", "many, for a service")
        )
    return reasons
