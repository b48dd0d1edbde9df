"""The rules, once read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from flowjury.core.addresses import Halves
from flowjury.core.tally import Tally
from flowjury.rules.address_set import AddressSet
from flowjury.rules.matching import Mask, Match

# What `Rules.label` reads from a batch.
LABEL_COLUMNS = ("ts", "src_hi", "src_lo", "dst_hi", "dst_lo", "dst_port", "proto")


@dataclass(frozen=True)
class Allow:
    """Traffic that raises no incident. It expires at `match.until`, in the flows' own time."""

    line: int
    reason: str
    match: Match
    kinds: frozenset[str] = frozenset()  # empty for every kind

    def matches(self, frame: pl.DataFrame, kind: str) -> Mask:
        """Which rows of evidence for `kind` this rule hides. `Match.rows` lists the columns."""
        if self.kinds and kind not in self.kinds:
            return np.zeros(frame.height, np.bool_)
        return self.match.rows(frame)


@dataclass(frozen=True)
class Bad:
    """Addresses that no host should talk to."""

    line: int
    reason: str
    addresses: AddressSet


@dataclass(frozen=True)
class Label:
    line: int
    label: str
    detail: str | None
    match: Match | None  # None for the default, which takes the flows that have no other label


@dataclass(frozen=True)
class Rules:
    allow: tuple[Allow, ...] = ()
    bad: tuple[Bad, ...] = ()
    labels: tuple[Label, ...] = ()
    thresholds: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # by kind and name
    files: tuple[Path, ...] = ()  # the rules file, then the list files that it names

    def bad_reasons(self, hi: Halves, lo: Halves) -> pl.Series:
        """For each address, the reason of the first rule that calls it bad, or null."""
        reasons = pl.Series("reason", dtype=pl.String).clear(len(hi))
        for rule in reversed(self.bad):
            if len(rows := np.flatnonzero(rule.addresses.contains(hi, lo))):
                reasons.scatter(rows, rule.reason)
        return reasons

    def label(self, batch: pl.DataFrame, tally: Tally) -> pl.DataFrame:
        """Label each flow by the first rule that matches, else as it was, else by the default.

        A rule's host may be either end of a flow, and its peer is then the other.
        """
        if not self.labels:
            return batch
        ways = _seen_from(batch, "src", "dst"), _seen_from(batch, "dst", "src")
        absent = [name for name in ("label", "label_detail") if name not in batch.columns]
        batch = batch.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)
        labelled = batch["label"].is_not_null().to_numpy()
        nobody = len(self.labels)
        winner = np.full(batch.height, nobody, np.uint32)
        for index, rule in sorted(enumerate(self.labels), key=lambda item: item[1].match is None):
            if rule.match is None:
                rows = ~labelled
            else:
                rows = rule.match.rows(ways[0]) | rule.match.rows(ways[1])
            winner[rows & (winner == nobody)] = index
        ruled = winner != nobody
        if (ruled & labelled).any():
            tally.note("Label rules replaced labels that some flows already had.")
        texts: dict[str, list[str | None]] = {
            "label": [rule.label for rule in self.labels],
            "label_detail": [rule.detail for rule in self.labels],
        }
        return batch.with_columns(
            pl.Series(name, [*values, None], pl.String)
            .gather(winner)
            .zip_with(pl.Series(ruled), batch[name].cast(pl.String))
            for name, values in texts.items()
        )


def _seen_from(batch: pl.DataFrame, host: str, peer: str) -> pl.DataFrame:
    return batch.select(
        "proto",
        host_hi=f"{host}_hi",
        host_lo=f"{host}_lo",
        peer_hi=f"{peer}_hi",
        peer_lo=f"{peer}_lo",
        port="dst_port",
        last="ts",
    )
