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
_FLAGS, _FIRST, _LAST = 3, 4, 5
_UNKNOWN = -1
_NUMBERS = [f"{side}_{name}" for side in ("src", "dst") for name in _SIDE]
_KEPT = [name for name in BATCH if name not in (*_NUMBERS, "ts", "duration", "state")]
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
        self._waiting = pl.DataFrame(state, schema=RECORD)
        self.joined = 0  # records that went into an earlier one's flow

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    @property
    def state(self) -> dict[str, list[Any]] | None:
        return self._waiting.to_dict(as_series=False) if self.waiting else None

    def add(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The flows that no later record can belong to."""
        records = pl.concat([self._waiting, _records(frame)])
        flows = _merged(records)
        self.joined += len(records) - len(flows)
        last = pl.max_horizontal("src_last", "dst_last")
        # A median, so that one wild time ends no flow.
        now = records.tail(min(len(frame), 99)).select(last.median()).item()
        ends = flows.select(last).to_series()
        waits = ends > now - WAIT
        if waits.sum() > MAX_WAITING:
            waits &= ends.rank("ordinal") > len(ends) - MAX_WAITING
        self._waiting = flows.filter(waits)
        return _flows(flows.filter(~waits))

    def finish(self) -> pl.DataFrame:
        flows, self._waiting = self._waiting, self._waiting.clear()
        return _flows(flows)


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
    shared = [pl.col(name).hash(at) for at, name in enumerate(("proto", "sensor", "label"), 4)]
    keys = records.select(
        key=src.hash() + dst.hash() + shared[0] + shared[1] + shared[2],
        src=src,
        start=pl.min_horizontal("src_first", "dst_first"),
        idle=pl.when(TCP).then(TCP_IDLE).otherwise(OTHER_IDLE).cast(pl.Int64),
    )
    order = keys.select(pl.arg_sort_by("key", "start", maintain_order=True)).to_series()
    numbers = records.select(pl.col(_NUMBERS).fill_null(_UNKNOWN)).to_numpy(
        order="c", writable=True
    )
    heads = np.zeros(len(records), np.bool_)
    columns = [each.to_numpy(writable=True) for each in (order, *keys)]
    _merge(*columns, numbers.reshape(-1, 2, len(_SIDE)), heads)
    merged = pl.DataFrame(numbers[heads], schema=_NUMBERS, orient="row")
    known = merged.select(pl.when(pl.all() != _UNKNOWN).then(pl.all()))
    return records.drop(_NUMBERS).filter(heads).with_columns(known).select(*RECORD)


@kernel
def _merge(
    order: NDArray[np.uint32],
    keys: NDArray[np.uint64],
    senders: NDArray[np.uint64],
    starts: NDArray[np.int64],
    idle: NDArray[np.int64],
    numbers: NDArray[np.int64],
    heads: NDArray[np.bool_],
) -> None:
    """Add each record's numbers to those of its conversation's first, and mark the first ones."""
    head = -1
    for row in order:
        turn = 0 if head < 0 or senders[row] == senders[head] else 1
        joins = head >= 0 and keys[row] == keys[head]
        if joins:
            last = max(numbers[head, 0, _LAST], numbers[head, 1, _LAST])
            joins = starts[row] <= last + idle[row]
            for side in range(2):
                old, new = numbers[head, side ^ turn, _FLAGS], numbers[row, side, _FLAGS]
                # A SYN from a side that has spoken before opens another connection.
                if new > 0 and new & SYN and old != 0 and numbers[head, side ^ turn, _LAST] >= 0:
                    joins = False
        if not joins:
            head, heads[row] = row, True
            continue
        for side in range(2):
            into, more = numbers[head, side ^ turn], numbers[row, side]
            if more[_LAST] == _UNKNOWN:
                continue
            silent = into[_LAST] == _UNKNOWN
            for at in range(_LAST + 1):
                if silent:
                    into[at] = more[at]
                elif into[at] == _UNKNOWN or more[at] == _UNKNOWN:
                    into[at] = _UNKNOWN
                elif at < _FLAGS:
                    into[at] += more[at]
                elif at == _FLAGS:
                    into[at] |= more[at]
                elif at == _LAST:
                    into[at] = max(into[at], more[at])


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
    outlasts = pl.col("dst_last") - pl.col("src_last")
    signs = [
        (pl.col("sure"), False),
        (TCP & opens[0], False),
        (TCP & opens[1], True),
        (handshake & (lead != 0), lead > 0),
        (derive.from_service_port(), True),
        (derive.from_service_port("dst", "src") | ~replied | derive.is_icmp_request(), False),
        (derive.ICMP & (src_port != dst_port), True),
        (~TCP & (lead != 0), lead > 0),
        ((src_port < EPHEMERAL) != (dst_port < EPHEMERAL), src_port < dst_port),
        (handshake & (outlasts != 0), outlasts > 0),  # the client sends the first and last packets
        (TCP | UDP, src_port < dst_port),
    ]
    return pl.coalesce(pl.when(sign).then(verdict) for sign, verdict in signs)
