"""Joining the records of one conversation: its two directions, and its periodic reports.

Left apart, replies would look like a server scanning its clients, and a long connection that is
reported every minute like a beacon.
"""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.core.compiled import kernel
from flowjury.core.schema import BATCH, TIME
from flowjury.flows import derive
from flowjury.flows.checks import as_batch
from flowjury.flows.derive import ACK, EPHEMERAL, SYN, TCP, UDP

_SECOND = 1_000_000
TCP_IDLE, OTHER_IDLE = 300 * _SECOND, 60 * _SECOND  # Zeek's: a longer gap starts a new flow
# An exporter may keep a record for half an hour, so its flow waits that long for it.
WAIT = TCP_IDLE + 1800 * _SECOND
MAX_WAITING = 200_000  # flows; past this the quietest are handed on as they are

_AMOUNTS = ("packets", "ip_bytes", "bytes")
_SIDE = (*_AMOUNTS, "flags", "first", "last")  # the numbers that the kernel merges, in its order
_FLAGS, _LAST = _SIDE.index("flags"), _SIDE.index("last")
_UNKNOWN = -1
_NUMBERS = [f"{side}_{name}" for side in ("src", "dst") for name in _SIDE]
_ENDS = [f"{side}_{name}" for side in ("src", "dst") for name in ("ip", "port", "hi", "lo")]
_KEPT = [*_ENDS, "proto", "label", "label_detail"]
RECORD = pl.Schema(
    {
        **{name: BATCH[name] for name in _KEPT},
        **dict.fromkeys(_NUMBERS, pl.Int64()),
        "timed": pl.Boolean(),  # the source gave a duration
        "sure": pl.Boolean(),  # the source knew which side began
        "sensor": pl.String(),  # records of two sensors are never joined
    }
)


class Joiner:
    """Takes checked records in about the order of their export, and gives whole flows."""

    def __init__(self, state: dict[str, list[Any]] | None = None) -> None:
        self._records = pl.DataFrame(state, schema=RECORD)
        self._old = 0  # how many of the records were there after the last merge
        self.joined = 0  # records that went into an earlier one's flow

    @property
    def waiting(self) -> int:
        return len(self._records)

    @property
    def state(self) -> dict[str, list[Any]] | None:
        return self._records.to_dict(as_series=False) if self.waiting else None

    def add(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The flows that no later record can belong to."""
        self._records = pl.concat([self._records, _records(frame)], rechunk=False)
        last = pl.max_horizontal("src_last", "dst_last")
        # A median, so that one wild time ends no flow.
        now = self._records.tail(min(len(frame), 99)).select(last.median()).item()
        oldest = self._records.head(1).select(last).item()
        # Each merge goes over the waiting flows again, so it must be worth that.
        if self.waiting < 2 * MAX_WAITING and (self.waiting < 2 * self._old or now < oldest + WAIT):
            return BATCH.to_frame()
        flows = self._merge()
        ends = flows.select(last).to_series().to_numpy()
        waits = ends > now - WAIT
        if waits.sum() > MAX_WAITING:
            waits[np.argpartition(ends, -MAX_WAITING)[:-MAX_WAITING]] = False
        self._records = flows.filter(waits)
        self._old = self.waiting
        return _flows(flows.filter(~waits))

    def finish(self) -> pl.DataFrame:
        flows, self._records, self._old = self._merge(), RECORD.to_frame(), 0
        return _flows(flows)

    def _merge(self) -> pl.DataFrame:
        flows = _merged(self._records)
        self.joined += self.waiting - len(flows)
        return flows


def _records(frame: pl.DataFrame) -> pl.DataFrame:
    start = pl.col("ts").dt.epoch("us")
    end = start + (pl.col("duration").fill_null(0).clip(0, 1e9) * _SECOND).round().cast(pl.Int64)
    replied = (pl.col("dst_packets") != 0).fill_null(True)
    frame = frame.with_columns(
        src_first=start,
        src_last=end,
        dst_first=pl.when(replied).then(start),
        dst_last=pl.when(replied).then(end),
        timed=pl.col("duration").is_not_null(),
    )
    absent = [pl.lit(None).alias(name) for name in RECORD if name not in frame]
    return frame.with_columns(absent).select(*RECORD).cast(RECORD)


def _merged(records: pl.DataFrame) -> pl.DataFrame:
    """One record for each conversation, facing the way of its first record, in input order."""
    src, dst = (
        pl.col(f"{side}_lo").hash(1) ^ pl.col(f"{side}_hi").hash(2) ^ pl.col(f"{side}_port").hash(3)
        for side in ("src", "dst")
    )
    shared = [name for name in ("proto", "sensor", "label") if records[name].count()]
    ends = records.select(*shared, src=src, dst=dst)
    either_way = pl.col("src").hash() + pl.col("dst").hash()
    derived = ends.select(
        key=sum((pl.col(name).hash(seed) for seed, name in enumerate(shared, 1)), either_way),
        sender="src",
        idle=pl.when(TCP).then(TCP_IDLE).otherwise(OTHER_IDLE).cast(pl.Int64),
    )
    starts = records["src_first"].fill_null(records["dst_first"]).to_numpy(writable=True)
    numbers = records.select(pl.col(_NUMBERS).fill_null(_UNKNOWN)).to_numpy(writable=True).T
    keys, senders, idle = (column.to_numpy(writable=True) for column in derived)
    heads = np.zeros(len(records), np.bool_)
    sides = np.ascontiguousarray(numbers).reshape(2, len(_SIDE), -1)
    slots = np.full(2 << len(records).bit_length(), -1, np.int32)
    _merge(np.argsort(starts, kind="stable"), keys, senders, starts, idle, sides, slots, heads)
    merged = pl.DataFrame(dict(zip(_NUMBERS, sides.reshape(len(_NUMBERS), -1), strict=True)))
    flows = records.drop(_NUMBERS).hstack(merged).filter(heads)
    known = pl.when(pl.col(_NUMBERS) != _UNKNOWN).then(pl.col(_NUMBERS))
    return flows.with_columns(known).select(*RECORD)


@kernel
def _merge(
    order: NDArray[np.intp],
    keys: NDArray[np.uint64],
    senders: NDArray[np.uint64],
    starts: NDArray[np.int64],
    idle: NDArray[np.int64],
    sides: NDArray[np.int64],
    slots: NDArray[np.int32],
    heads: NDArray[np.bool_],
) -> None:
    """Add each record's numbers to those of its conversation's first, and mark the first ones.

    `sides` is (2, numbers, records). `slots` is a hash table of each key's latest conversation.
    """
    mask = len(slots) - 1
    for row in order:
        slot = np.int64(keys[row] >> np.uint64(1)) & mask
        while slots[slot] >= 0 and keys[slots[slot]] != keys[row]:
            slot = (slot + 1) & mask
        head, turn = slots[slot], 0
        joins = head >= 0
        if joins:
            turn = 0 if senders[row] == senders[head] else 1
            joins = starts[row] <= max(sides[0, _LAST, head], sides[1, _LAST, head]) + idle[row]
            for side in range(2):
                # A SYN from a side that has spoken before opens another connection.
                flags = sides[side, _FLAGS, row]
                if flags > 0 and flags & SYN and sides[side ^ turn, _LAST, head] != _UNKNOWN:
                    joins = False
        if not joins:
            slots[slot], heads[row] = row, True
            continue
        for side in range(2):
            if sides[side, _LAST, row] == _UNKNOWN:
                continue
            silent = sides[side ^ turn, _LAST, head] == _UNKNOWN
            for at in range(_LAST + 1):
                old, new = sides[side ^ turn, at, head], sides[side, at, row]
                if silent:
                    old = new
                elif old == _UNKNOWN or new == _UNKNOWN:
                    old = _UNKNOWN
                elif at < _FLAGS:
                    old += new
                elif at == _FLAGS:
                    old |= new
                elif at == _LAST:
                    old = max(old, new)
                sides[side ^ turn, at, head] = old


def _flows(records: pl.DataFrame) -> pl.DataFrame:
    first = pl.min_horizontal("src_first", "dst_first")
    span = pl.max_horizontal("src_last", "dst_last") - first
    timed = records.with_columns(
        ts=first.cast(TIME), duration=pl.when("timed").then(span / _SECOND)
    )
    return as_batch(derive.completed(derive.turned(timed, _responder_first())), BATCH)


def _responder_first() -> pl.Expr:
    """Whether `dst` began the conversation, by the first of these signs that says either way."""
    src, dst = (pl.col(name) for name in derive.FLAGS)
    opens = [flags & (SYN | ACK) == SYN for flags in (src, dst)]
    handshake = (src & dst & SYN > 0).fill_null(False)
    replied = pl.col("dst_last").is_not_null()
    src_port, dst_port = pl.col("src_port"), pl.col("dst_port")
    lead = pl.col("src_first") - pl.col("dst_first")
    signs: list[tuple[pl.Expr, pl.Expr | bool]] = [
        (TCP & ~replied & (src & ACK > 0) & derive.from_service_port(), True),
        (pl.col("sure"), False),
        (TCP & opens[0], False),
        (TCP & opens[1], True),
        (handshake & (lead != 0), lead > 0),
        (derive.from_service_port(), True),
        (derive.from_service_port("dst", "src") | ~replied | derive.is_icmp_request(), False),
        (derive.ICMP & (src_port != dst_port), True),
        (~TCP & (lead != 0), lead > 0),
        ((src_port < EPHEMERAL) != (dst_port < EPHEMERAL), src_port < dst_port),
        (TCP | UDP, src_port < dst_port),
    ]
    return pl.coalesce(pl.when(sign).then(verdict) for sign, verdict in signs)
