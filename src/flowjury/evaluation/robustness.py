"""Recall when an attacker disguises the traffic in the cheap ways: padding, waiting, going slowly.

Only raw counts and times are changed, together with those that follow from them, and the model's
features are derived again. The attacker does not know the model, so this bounds no real adversary.
"""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.evaluation.audit import fingerprints
from flowjury.evaluation.results import Evasion
from flowjury.features.channels import CHANNEL_FEATURES, channel_examples
from flowjury.scoring.model import Model
from flowjury.tables import nslkdd

MAX_ROWS = 200_000  # attack flows or rows that are changed; more are sampled

# Delays stay under a sensor's shortest idle timeout, a minute, past which a flow would be two.
CHANGES = (
    ("none", 0),
    *(("padded", size) for size in (10, 100, 1000)),
    *(("delayed", seconds) for seconds in (1, 10, 50)),
    *(("slowed", factor) for factor in (2, 5, 10)),
)

_MTU = 1500
_TCP_HEADERS = 64  # bytes; a packet that is no larger carries next to nothing
_TCP_BARE_PACKETS = 3  # the originator's SYN, ACK and FIN
_ZEEK_NAMES = {
    "src_bytes": "orig_bytes",
    "src_packets": "orig_pkts",
    "src_ip_bytes": "orig_ip_bytes",
    "dst_bytes": "resp_bytes",
    "dst_packets": "resp_pkts",
    "dst_ip_bytes": "resp_ip_bytes",
}
_NSLKDD_WINDOWS = ("count", "srv_count")  # connections in the last two seconds
_UNAFFECTED = r"missed_bytes|dst_port|id[._]resp_p|(proto|conn_state|state|service)_\w+"
_PAIR = ("src_ip", "dst_ip")

Counts = NDArray[np.int64]  # for each of CHANGES: rows, changed rows, rows caught


def unknown_columns(model: Model, frame: pl.DataFrame) -> list[str]:
    """The numbers in a model's table that a change of the traffic might move in unknown ways."""
    if model.unit != "table" or set(nslkdd.FEATURES) <= set(frame.columns):
        return []
    known = {"duration", *_ZEEK_NAMES, *_ZEEK_NAMES.values()}
    numbers = (name for name in model.inputs if frame[name].dtype.is_numeric())
    return [name for name in numbers if name not in known and not re.fullmatch(_UNAFFECTED, name)]


def try_rows(model: Model, attacks: pl.DataFrame) -> Counts:
    """For a model of flows or of a table's rows."""
    attacks = attacks.sample(MAX_ROWS, seed=0) if len(attacks) > MAX_ROWS else attacks
    return _try(model, attacks, lambda rows: rows)


def try_channels(model: Model, captures: Sequence[pl.DataFrame], home: Iterable[str]) -> Counts:
    """For a model of channels, from each capture's attack flows. Sampling keeps channels whole."""
    every = -(-sum(map(len, captures)) // MAX_ROWS)

    def channels(flows: pl.DataFrame) -> pl.DataFrame:
        found = channel_examples([flows.drop("label")], home=home)
        return found.sort("host", "peer", "port", "proto", "direction").select(CHANNEL_FEATURES)

    pair = pl.struct(_PAIR).rank("dense")
    counts = np.zeros((len(CHANGES), 3), np.int64)
    for flows in filter(len, captures):
        counts += _try(model, flows.filter((pair - 1) % every == 0), channels)
    return counts


def evasions(counts: Counts) -> list[Evasion]:
    return [
        Evasion(change, amount, rows, changed, caught / rows)
        for (change, amount), (rows, changed, caught) in zip(CHANGES, counts.tolist(), strict=True)
        if rows
    ]


def disguise(rows: pl.DataFrame, change: str, amount: int) -> pl.DataFrame:
    """Flows, or a table of them, after a change. Columns keep their names, types and gaps."""
    if change == "none":
        return rows
    new = {"padded": _padded, "delayed": _delayed, "slowed": _slowed}[change](rows, amount)
    named = {_name(rows, name): value for name, value in new.items()}
    # A count too large for its type once changed stays as it was.
    return rows.with_columns(
        pl.coalesce(value.cast(rows.schema[name], strict=False), name).alias(name)
        for name, value in named.items()
        if name
    )


def _try(
    model: Model, attacks: pl.DataFrame, prepare: Callable[[pl.DataFrame], pl.DataFrame]
) -> Counts:
    counts, before = [], None
    for change, amount in CHANGES:
        rows = prepare(disguise(attacks, change, amount))
        prints = fingerprints(rows.drop("ts", strict=False))
        before = prints if before is None else before
        counts.append([len(rows), (prints != before).sum(), model.attacks(rows).sum()])
    return np.array(counts, np.int64)


def _padded(rows: pl.DataFrame, size: int) -> dict[str, pl.Expr]:
    """The originator adds to each packet that can carry data, up to a full packet."""
    payload, whole = _number(rows, "src_bytes"), _number(rows, "src_ip_bytes")
    packets = _number(rows, "src_packets").fill_null(1)
    has_data = pl.coalesce(payload > 0, whole > _TCP_HEADERS * packets, False)
    in_tcp = (packets - _TCP_BARE_PACKETS).clip(1) * has_data
    carriers = pl.when(_is_tcp(rows)).then(in_tcp).otherwise(packets)
    room = (_MTU * _number(rows, "src_packets") - pl.coalesce(whole, payload)).clip(0)
    added = pl.min_horizontal(size * carriers, room)
    return {"src_bytes": payload + added, "src_ip_bytes": whole + added}


def _delayed(rows: pl.DataFrame, seconds: int) -> dict[str, pl.Expr]:
    """A flow starts up to that much later, at random, and waits that long between two packets."""
    duration = _number(rows, "duration")
    packets = _number(rows, "src_packets") + _number(rows, "dst_packets")
    can_wait = (duration > 0) | pl.coalesce(packets > 1, _number(rows, "dst_bytes") > 0, False)
    new = {"duration": duration + seconds * can_wait}
    if {"ts", *_PAIR} <= set(rows.columns):
        late = np.random.default_rng(0).integers(0, seconds * 1_000_000, len(rows))
        new["ts"] = pl.col("ts") + pl.Series(late, dtype=pl.Duration("us"))
    return new


def _slowed(rows: pl.DataFrame, factor: int) -> dict[str, pl.Expr]:
    """Every gap is that many times longer, within flows and between them."""
    new = {"duration": _number(rows, "duration") * factor}
    if {"ts", *_PAIR} <= set(rows.columns):
        start = pl.col("ts").min().over(_PAIR)
        new["ts"] = start + (pl.col("ts") - start) * factor
    if set(nslkdd.FEATURES) <= set(rows.columns):
        new |= {name: (_number(rows, name) / factor).ceil() for name in _NSLKDD_WINDOWS}
    return new


def _name(rows: pl.DataFrame, field: str) -> str | None:
    return next((name for name in (field, _ZEEK_NAMES.get(field)) if name in rows.columns), None)


def _number(rows: pl.DataFrame, field: str) -> pl.Expr:
    name = _name(rows, field)
    return (pl.col(name) if name else pl.lit(None)).cast(pl.Float64, strict=False)


def _is_tcp(rows: pl.DataFrame) -> pl.Expr:
    """True where the table does not say, so that nothing empty is padded."""
    if "proto_tcp" in rows.columns:
        return _number(rows, "proto_tcp") > 0
    for name in ("proto", "protocol_type"):
        if name in rows.columns:
            return pl.col(name).cast(pl.String).str.to_lowercase().is_in(["tcp", "6", "6.0"])
    return pl.lit(True)
