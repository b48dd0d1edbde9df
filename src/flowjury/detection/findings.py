"""Running the behaviours over a view, and applying the user's allow rules to what they find."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from flowjury.activity.channels import protocol_name
from flowjury.core.schema import TIME
from flowjury.core.threads import on_all_cores
from flowjury.detection.behaviour import SUPPORT, Behaviour, col
from flowjury.detection.ranking import Finding
from flowjury.detection.view import View
from flowjury.rules.rules import Allow

MOST_PER_KIND = 25  # findings kept for one host; a botnet's hundredth peer tells nothing new

# Among equally busy channels every tie is broken, so that no order of rows shows through.
_TIES = ("first", "peer", "port", "proto", "folded", "inbound", "peer_home", "sent")


# Owner, most flows and `first` as one number: Polars is slow to compare beyond a sort's first key.
_LEADING = (col("owner").cast(pl.Int128) * (1 << 44) - col("flows")) * (1 << 56) + col("first")

# Sharing a filter between the branches of a query would copy every column that any of them reads.
_APART = pl.QueryOptFlags(comm_subplan_elim=False)


def find_all(
    behaviours: Sequence[Behaviour],
    view: View,
    channels: pl.DataFrame,
    most: int | None = MOST_PER_KIND,
) -> list[Finding]:
    """`view` may hold only some of `channels`, whose row numbers are the channels' ids."""

    def find(behaviour: Behaviour) -> list[Finding]:
        query = behaviour.find(view).filter(col("points") >= SUPPORT)
        found = query.collect(engine="in-memory", optimizations=_APART)
        return _findings(behaviour, found, channels, most) if len(found) else []

    return list(chain.from_iterable(on_all_cores(find, behaviours)))


def _findings(
    behaviour: Behaviour, found: pl.DataFrame, channels: pl.DataFrame, most: int | None
) -> list[Finding]:
    found = (
        found.with_columns(col("points").cast(pl.Float64).round(3))
        .sort(-col("points"), -col("flows"), *behaviour.identity)
        .filter(pl.int_range(pl.len()).over("host") < (most or len(found)))
    )
    lengths = found["ids"].list.len().to_numpy()
    members = channels.select("id", "flows", *_TIES)[found["ids"].explode()]
    owners = np.repeat(np.arange(len(found)), lengths)
    ordered = members.with_columns(owner=owners).sort(_LEADING, *_TIES[1:])
    ids, inbound = ordered["id"].to_numpy().astype(np.int64), ordered["inbound"].to_numpy()
    alike = ordered.group_by("owner", maintain_order=True).agg(
        col(name).min().eq_missing(col(name).max()) for name in ("peer", "port")
    )
    starts = (lengths.cumsum() - lengths).tolist()
    return [
        Finding(
            behaviour,
            row,
            key=tuple(row[name] for name in behaviour.identity),
            ids=ids[start : start + length],
            points=row["points"],
            inbound=bool(inbound[start]),
            one_peer=one_peer,
            one_port=one_port,
        )
        for row, start, length, (_, one_peer, one_port) in zip(
            found.drop("ids").to_dicts(), starts, lengths.tolist(), alike.rows(), strict=True
        )
    ]


def apply_allow_rules(
    findings: list[Finding], view: View, rules: Sequence[Allow], most: int | None = MOST_PER_KIND
) -> tuple[list[Finding], list[Finding], Counter[int]]:
    """The findings that stand, those that the rules hide, and the hits by a rule's line.

    A behaviour is asked again without the allowed channels, so that a rule for part of a scan
    leaves the rest of it to be judged on its own.
    """
    standing: list[Finding] = []
    hidden: list[Finding] = []
    hits: Counter[int] = Counter()
    if not rules:
        return findings, hidden, hits
    subject = view.frame.select(
        *("host_hi", "host_lo", "peer_hi", "peer_lo", "port", "name"),
        proto=protocol_name,
        last=col("last").cast(TIME),
    )
    hosts = view.frame["host"]
    for kind in dict.fromkeys(finding.behaviour.kind for finding in findings):
        own = [finding for finding in findings if finding.behaviour.kind == kind]
        suspects = np.flatnonzero(hosts.is_in([f.row["host"] for f in own]).to_numpy())
        rows, lines = subject[suspects], np.zeros(len(subject), np.int64)
        for rule in reversed(rules):
            lines[suspects[rule.matches(rows, kind)]] = rule.line
        touched = [finding for finding in own if lines[finding.ids].any()]
        for finding in touched:
            hits.update(set(lines[finding.ids].tolist()) - {0})
        if touched:
            remainder = view.frame[suspects[lines[suspects] == 0]]
            own = find_all([own[0].behaviour], replace(view, frame=remainder), view.frame, most)
            left = {(finding.row["host"], finding.key) for finding in own}
            hidden += [f for f in touched if (f.row["host"], f.key) not in left]
        standing += own
    return standing, hidden, hits
