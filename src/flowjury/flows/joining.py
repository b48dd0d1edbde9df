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
from flowjury.flows.derive import EPHEMERAL, TCP, UDP
from flowjury.flows.sensors import BACKWARD, FORWARD, compare_sensors
from flowjury.packets.layout import ACK, SYN

_SECOND = 1_000_000
TCP_IDLE, OTHER_IDLE = 300 * _SECOND, 60 * _SECOND  # Zeek's: a longer gap starts a new flow
# An exporter may keep a record for half an hour, so its flow waits that long for it.
WAIT = TCP_IDLE + 1800 * _SECOND
MAX_WAITING = 200_000  # flows; past this the quietest are handed on as they are

_AMOUNTS = ("packets", "ip_bytes", "bytes")
_SIDE = (*_AMOUNTS, "flags", "first", "last")  # the numbers that the kernel merges, in its order
_FLAGS, _LAST = _SIDE.index("flags"), _SIDE.index("last")
_UNKNOWN, _LARGEST = -1, np.iinfo(np.int64).max
# Above TCP's own flags: this side sent a SYN without ACK, which its later ACKs would hide.
_OPENED = 1 << 8
_START = pl.min_horizontal("src_first", "dst_first")
_END = pl.max_horizontal("src_last", "dst_last")
_NUMBERS = [f"{side}_{name}" for side in ("src", "dst") for name in _SIDE]
_ENDS = [f"{side}_{name}" for side in ("src", "dst") for name in ("ip", "port", "hi", "lo")]
_KEPT = [*_ENDS, "proto", "label", "label_detail"]
RECORD = pl.Schema(
    {
        **{name: BATCH[name] for name in _KEPT},
        **dict.fromkeys(_NUMBERS, pl.Int64()),
        "timed": pl.Boolean(),  # the source gave a duration
        "sure": pl.Boolean(),  # the source knew which side began
        "sensor": pl.String(),  # the interface or router that logged it: see `sensors`
    }
)


class Joiner:
    """Takes checked records in about the order of their export, and gives whole flows."""

    def __init__(self, state: dict[str, list[Any]] | None = None) -> None:
        self._records = _with_openers(pl.DataFrame(state, schema=RECORD))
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
        # A median, so that one wild time ends no flow.
        now = self._records.tail(min(len(frame), 99)).select(_END.median()).item()
        oldest = self._records.head(1).select(_END).item()
        # Each merge goes over the waiting flows again, so it must be worth that.
        if self.waiting < 2 * MAX_WAITING and (self.waiting < 2 * self._old or now < oldest + WAIT):
            return BATCH.to_frame()
        flows = self._merge()
        ends = flows["until"].to_numpy()
        waits = ends > now - WAIT
        if waits.sum() > MAX_WAITING:
            waits[np.argpartition(ends, -MAX_WAITING)[:-MAX_WAITING]] = False
        self._records = flows.select(*RECORD).filter(waits)
        self._old = self.waiting
        return self._hand_on(flows.filter(~waits))

    def finish(self) -> pl.DataFrame:
        flows, self._records, self._old = self._merge(), RECORD.to_frame(), 0
        return self._hand_on(flows)

    def _merge(self) -> pl.DataFrame:
        flows = _merged(self._records)
        self.joined += self.waiting - len(flows)
        return _compared(flows)

    def _hand_on(self, flows: pl.DataFrame) -> pl.DataFrame:
        kept = flows.filter(~pl.col("copy"))
        if kept["half"].any():
            kept = _merged(kept.with_columns(pl.when(~pl.col("half")).then("sensor")))
        self.joined += len(flows) - len(kept)
        return _flows(kept)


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
    return _with_openers(frame.with_columns(absent).select(*RECORD).cast(RECORD))


def _with_openers(records: pl.DataFrame) -> pl.DataFrame:
    flags = pl.col(derive.FLAGS)
    return records.with_columns(flags | (flags & (SYN | ACK) == SYN).cast(pl.Int64) * _OPENED)


def _keys(records: pl.DataFrame, alike: tuple[str, ...]) -> pl.DataFrame:
    """`key` hashes the two ends, in either order, and the columns that must be `alike`."""
    src, dst = (
        pl.col(f"{side}_lo").hash(1) ^ pl.col(f"{side}_hi").hash(2) ^ pl.col(f"{side}_port").hash(3)
        for side in ("src", "dst")
    )
    shared = [name for name in alike if records[name].count()]
    ends = records.select(*shared, src=src, dst=dst)
    either_way = pl.col("src").hash() + pl.col("dst").hash()
    return ends.select(
        key=sum((pl.col(name).hash(seed) for seed, name in enumerate(shared, 1)), either_way),
        sender="src",
        receiver="dst",
        idle=pl.when(TCP).then(TCP_IDLE).otherwise(OTHER_IDLE).cast(pl.Int64),
    )


def _compared(flows: pl.DataFrame) -> pl.DataFrame:
    """Add the columns of `compare_sensors`."""
    if flows.select(pl.col("sensor").eq_missing(pl.col("sensor").first()).all()).item():
        return flows.with_columns(until=_END, copy=False, half=False)
    one_way = pl.when(pl.col("sender") < pl.col("receiver")).then(FORWARD).otherwise(BACKWARD)
    seen = flows.hstack(_keys(flows, ("proto", "label"))).select(
        "key",
        "sensor",
        "idle",
        first=_START,
        last=_END,
        packets=pl.sum_horizontal("src_packets", "dst_packets"),
        ways=pl.when(pl.col("dst_last").is_null()).then(one_way).otherwise(FORWARD | BACKWARD),
    )
    return flows.hstack(compare_sensors(seen))


def _merged(records: pl.DataFrame) -> pl.DataFrame:
    """One record for each conversation and sensor, facing as its first did, in input order."""
    derived = _keys(records, ("proto", "sensor", "label")).drop("receiver")
    starts = records["src_first"].fill_null(records["dst_first"]).to_numpy(writable=True)
    numbers = np.full((len(_NUMBERS), len(records)), _UNKNOWN)
    for name, row in zip(_NUMBERS, numbers, strict=True):
        if records[name].count():
            row[:] = records[name].fill_null(_UNKNOWN).to_numpy()
    keys, senders, idle = (column.to_numpy(writable=True) for column in derived)
    heads = np.zeros(len(records), np.bool_)
    sides = numbers.reshape(2, len(_SIDE), -1)
    slots = np.full(2 << len(records).bit_length(), -1, np.int32)
    _merge(np.argsort(starts, kind="stable"), keys, senders, starts, idle, sides, slots, heads)
    merged = pl.DataFrame(dict(zip(_NUMBERS, numbers, strict=True)))
    flows = records.drop(_NUMBERS).hstack(merged).filter(heads)
    gappy = pl.col([name for name in _NUMBERS if flows[name].min() == _UNKNOWN])
    return flows.with_columns(pl.when(gappy != _UNKNOWN).then(gappy)).select(*RECORD)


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
                    old = min(old, _LARGEST - new) + new
                elif at == _FLAGS:
                    old |= new
                elif at == _LAST:
                    old = max(old, new)
                sides[side ^ turn, at, head] = old


def _flows(records: pl.DataFrame) -> pl.DataFrame:
    timed = records.with_columns(
        ts=_START.cast(TIME), duration=pl.when("timed").then((_END - _START) / _SECOND)
    )
    flows = derive.turned(timed, _responder_first()).with_columns(pl.col(derive.FLAGS) % _OPENED)
    return as_batch(derive.completed(flows), BATCH)


def _responder_first() -> pl.Expr:
    """Whether `dst` began the conversation, by the first of these signs that says either way."""
    src, dst = (pl.col(name) for name in derive.FLAGS)
    opens = [flags & _OPENED > 0 for flags in (src, dst)]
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
