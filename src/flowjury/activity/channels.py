"""The activity table as behaviours read it: one row per channel, summed over its hours."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.activity import cell as c
from flowjury.activity.caps import folded_channels
from flowjury.activity.grouping import Indices, group_numbers, group_rows
from flowjury.activity.intake import UNKNOWN_NUMBER
from flowjury.activity.ports import ECHO_AND_QUERIES, is_icmp, is_udp, is_upkeep, oddness
from flowjury.activity.rhythm import intervals, measure, sort
from flowjury.activity.table import Activity
from flowjury.core.addresses import in_networks
from flowjury.core.home import GROUPS
from flowjury.core.machine import AHEAD, prefetch, stage
from flowjury.core.schema import PROTOCOLS, UNKNOWN_PROTOCOL
from flowjury.core.threads import in_slices

_SIDES = c.INBOUND | c.HOST_HOME | c.PEER_HOME | c.NO_PORT  # the flags that name a channel
_SLICE = 8192  # channels summed at a time, so that they go into columns straight from the cache
_BUSY_HOUR = 8  # flows, from which one hour's spread of sizes means something
_FEWEST_STARTS = 4  # that can show a rhythm

_CHANNEL = np.dtype(
    [
        *[(name, "u8") for name in ("host", "host_hi", "host_lo", "peer", "peer_hi", "peer_lo")],
        ("first", "i8"),  # earliest and latest start, in microseconds
        ("last", "i8"),
        ("flows", "i8"),
        *[(name, "i8") for name in ("sent", "received", "packets_out", "packets_in")],
        *[(name, "i8") for name in ("answered", "silent", "refused", "stray", "marked")],
        ("hours", "u4"),  # in which a flow started
        ("peak", "u4"),  # most flows in one cell
        ("source_port", "i4"),  # the lowest among the samples
        ("beats", "u4"),  # intervals measured; see `rhythm.measure` for the next three
        *[(name, "f4") for name in ("period", "steadiness", "jitter")],
        ("rate", "f4"),  # flows a second in that busiest cell
        ("seconds", "f4"),  # the flows' durations, added up
        ("longest", "f4"),
        ("size_spread", "f4"),  # standard deviation of log2(bytes sent per answered flow)
        ("typical_reply", "f4"),  # geometric mean of the bytes received per answered flow
        ("port", "u2"),
        ("known", "u2"),
        ("service", "u2"),
        ("proto", "u1"),
        ("flags", "u1"),
    ],
    align=True,
)
_NEEDS = {
    "sent": c.SENT,
    "size_spread": c.SENT,
    "received": c.RECEIVED,
    "typical_reply": c.RECEIVED,
    "packets_out": c.PACKETS_OUT,
    "packets_in": c.PACKETS_IN,
    "seconds": c.DURATION,
    "longest": c.DURATION,
}


_PROTOCOL_NAMES = {number: name for name, number in PROTOCOLS.items()} | {
    UNKNOWN_NUMBER: UNKNOWN_PROTOCOL
}
protocol_name = pl.col("proto").replace_strict(
    _PROTOCOL_NAMES, default=pl.col("proto").cast(pl.String), return_dtype=pl.String
)
direction = (
    pl.when("inbound")
    .then(pl.lit("inbound"))
    .when("peer_home")
    .then(pl.lit("internal"))
    .otherwise(pl.lit("outbound"))
)


@dataclass(frozen=True)
class Channels:
    """`frame` has a row per channel, numbered by `id`, with null for what no flow recorded.

    `host` and `peer` are address keys. `sent` and `packets_out` are the originator's, who is the
    peer where `inbound`. A `folded` row stands for `weight` channels that were past the caps, and
    carries the peer and port of one of their flows; every other row has a weight of 1.
    `net` is the peer's /24 or /48. `unicast` leaves out group addresses, ICMP's own reports and
    the outer flows of tunnels, and a host's talk with itself.
    """

    frame: pl.DataFrame
    cells: c.Cells
    numbers: Indices  # each cell's channel
    _folded: c.Cells
    _rows: Indices
    _bounds: Indices
    _arrays: dict[str, NDArray[Any]] = field(default_factory=dict)

    def values(self, name: str, ids: Indices) -> NDArray[Any]:
        if name not in self._arrays:
            self._arrays[name] = self.frame[name].to_numpy()
        return self._arrays[name].take(ids)

    def hours_of(self, ids: Indices) -> pl.DataFrame:
        """A row per cell of these channels: `place` in `ids`, `hour` and `flows`."""
        return self._fields(ids, ("hour", "flows"))

    def samples_of(self, ids: Indices) -> list[tuple[int, int | None, str | None]]:
        """A flow from the first hour of each channel: its start, its other port and its uid."""
        cells = self._fields(ids, ("hour", "sample_at", "sample_port", "sample_uid", "flags"))
        earliest = cells.sort("place", "hour", "sample_at", "flags").unique(
            "place", keep="first", maintain_order=True
        )
        uids = earliest["sample_uid"].to_numpy().astype("<u8").view("S24").ravel().tolist()
        return [
            (hour * c.HOUR + at, port if port >= 0 else None, uid.decode(errors="replace") or None)
            for (hour, at, port), uid in zip(earliest[:, 1:4].iter_rows(), uids, strict=True)
        ]

    def _fields(self, ids: Indices, names: tuple[str, ...]) -> pl.DataFrame:
        listed = len(self._bounds) - 1
        own, past = np.flatnonzero(ids < listed), np.flatnonzero(ids >= listed)
        starts = self._bounds[ids[own]]
        sizes = self._bounds[ids[own] + 1] - starts
        rows = self._rows[
            np.repeat(starts - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())
        ]
        return pl.DataFrame(
            {"place": np.append(np.repeat(own, sizes), past)}
            | {
                name: np.concatenate(
                    [self.cells[name][rows], self._folded[name][ids[past] - listed]]
                )
                for name in names
            }
        )

    def intervals_of(self, channel: int) -> Indices:
        """The seconds between a channel's check-ins, in order of time."""
        rows = self._rows[self._bounds[channel] : self._bounds[channel + 1]]
        times, gaps = np.empty((2, len(rows) * c.STARTS), np.int64)
        return gaps[: intervals(self.cells, rows, times, gaps)]


def channels_of(activity: Activity) -> Channels:
    cells, folded = activity.settled()
    hashes = np.empty(len(cells), np.uint64)
    in_slices(lambda cut: _channel_hashes(cells[cut], hashes[cut]), len(cells), 8 * _SLICE)
    numbers, count = group_numbers(hashes)
    rows, bounds = group_rows(numbers, count)
    sizes = np.diff(bounds)
    columns = {name: np.empty(count + len(folded), _CHANNEL[name]) for name in _CHANNEL.names or ()}

    def sum_up(cells: c.Cells, rows: Indices, bounds: Indices, place: int) -> None:
        records = np.zeros(len(bounds) - 1, _CHANNEL)
        scratch = np.empty((2, c.STARTS * int(np.diff(bounds).max(initial=1))), np.int64)
        _sum_up(cells, rows, bounds, records, *scratch)
        for name, column in columns.items():
            column[place : place + len(records)] = records[name]

    in_slices(
        lambda cut: sum_up(cells, rows, bounds[cut.start : cut.stop + 1], cut.start), count, _SLICE
    )
    sum_up(folded, np.arange(len(folded)), np.arange(len(folded) + 1), count)
    weights = np.concatenate([np.ones(count, int), folded_channels(cells, folded, sizes[numbers])])

    def flagged(bit: int, column: str = "flags") -> pl.Expr:
        return pl.col(column) & bit != 0

    known = int(np.bitwise_and.reduce(columns["known"]))  # of every channel
    frame = (
        pl.DataFrame(columns | {"weight": weights})
        .with_row_index("id")
        .with_columns(
            *[pl.when(flagged(bit, "known")).then(n) for n, bit in _NEEDS.items() if bit & ~known],
            pl.when(pl.col("beats") > 0).then(pl.col("period", "steadiness", "jitter")),
            pl.when(pl.col("source_port") >= 0).then("source_port"),
            pl.when(~flagged(c.NO_PORT)).then("port"),
            inbound=flagged(c.INBOUND),
            host_home=flagged(c.HOST_HOME),
            peer_home=flagged(c.PEER_HOME),
            folded=pl.col("id") >= count,
            net=pl.when(pl.col("peer_hi") == 0)
            .then(pl.col("peer_lo") // (1 << 8))
            .otherwise(pl.col("peer_hi") // (1 << 16) + (1 << 48)),
        )
        .drop("flags", "known")
    )
    frame = frame.with_columns(unicast=_unicast(frame), odd_port=oddness, upkeep=is_upkeep)
    return Channels(frame, cells, numbers, folded, rows, bounds)


def _unicast(frame: pl.DataFrame) -> pl.Expr:
    grouped = np.zeros(len(frame), np.bool_)
    for end in ("host", "peer"):
        grouped |= in_networks(frame[f"{end}_hi"].to_numpy(), frame[f"{end}_lo"].to_numpy(), GROUPS)
    broadcast = (
        is_udp & pl.col("peer_home") & (pl.col("peer_hi") == 0) & (pl.col("peer") % 256 == 255)
    )
    report = is_icmp & ~pl.col("port").is_in(ECHO_AND_QUERIES).fill_null(True)
    wrapper = pl.col("service").is_in([c.SERVICES.index(name) + 1 for name in c.TUNNELS])
    return ~(
        pl.lit(pl.Series(grouped))
        | broadcast
        | report
        | wrapper
        | (pl.col("host") == pl.col("peer"))
    )


@stage
def _channel_hashes(cells: c.Cells, hashes: Any) -> None:
    for row in range(len(cells)):
        cell = cells[row]
        ends = c.mix(c.target_hash(cell), c.address_key(cell.host_hi, cell.host_lo))
        hashes[row] = c.mix(ends, np.uint64(np.int64(cell.proto) << 8 | cell.flags & _SIDES))


@stage
def _deviation(total: int, squares: int, count: int) -> float:
    return np.sqrt(max(squares / count - (total / count) ** 2, 0.0))


@stage
def _sum_up(cells: c.Cells, rows: Any, bounds: Any, records: Any, times: Any, gaps: Any) -> None:
    for channel in range(len(bounds) - 1):
        own = rows[bounds[channel] : bounds[channel + 1]]
        out, cell = records[channel], cells[own[0]]
        out.host_hi, out.host_lo = cell.host_hi, cell.host_lo
        out.peer_hi, out.peer_lo = cell.peer_hi, cell.peer_lo
        out.host = c.address_key(cell.host_hi, cell.host_lo)
        out.peer = c.address_key(cell.peer_hi, cell.peer_lo)
        out.port, out.proto, out.flags = cell.port, cell.proto, cell.flags & _SIDES
        out.first, out.last, out.source_port = 1 << 62, -1 << 62, cell.sample_port
        duration = longest = spoke = size_sum = size_squares = reply_sum = busy = hourly_spread = 0
        for index in range(len(own)):
            prefetch(cells, rows[min(bounds[channel] + index + AHEAD, len(rows) - 1)])
            cell = cells[own[index]]
            times[index], ending = cell.hour, cell.flags & c.OUTCOME
            out.first = min(out.first, cell.hour * c.HOUR + cell.first)
            out.last = max(out.last, cell.hour * c.HOUR + cell.last)
            out.flows += cell.flows
            out.answered += cell.flows * (ending == c.ANSWERED)
            out.silent += cell.flows * (ending == c.SILENT)
            out.refused += cell.flows * (ending == c.REFUSED)
            out.stray += cell.flows * (ending == c.STRAY)
            out.marked += cell.marked
            out.sent += cell.sent
            out.received += cell.received
            out.packets_out += cell.packets_out
            out.packets_in += cell.packets_in
            out.known |= cell.known
            out.service = max(out.service, cell.service)
            out.source_port = min(out.source_port, cell.sample_port)
            rate = np.float32(cell.flows / max((cell.last - cell.first) / c.SECOND, 1.0))
            if cell.flows > out.peak or (cell.flows == out.peak and rate > out.rate):
                out.peak, out.rate = cell.flows, rate
            duration += cell.duration
            longest = max(longest, int(cell.longest))
            if ending <= c.ANSWERED:
                spoke += cell.flows
                size_sum += cell.size_sum
                size_squares += cell.size_squares
                reply_sum += cell.reply_sum
                if cell.flows >= _BUSY_HOUR:
                    busy += cell.flows
                    hourly_spread += cell.flows * int(
                        _deviation(cell.size_sum, cell.size_squares, np.int64(cell.flows))
                    )
        out.seconds, out.longest = duration / 1000, longest / 1000
        spoke = max(spoke, 1)
        spread = _deviation(size_sum, size_squares, spoke)
        if 2 * busy > spoke:  # hour by hour, so that one upload does not hide a day of sameness
            spread = min(spread, hourly_spread / busy)
        out.size_spread = spread / c.SIZE_STEPS
        out.typical_reply = 2.0 ** (reply_sum / spoke / c.SIZE_STEPS) - 1 if reply_sum else 0
        sort(times, len(own))
        for index in range(len(own)):
            out.hours += index == 0 or times[index] != times[index - 1]
        if out.flows >= _FEWEST_STARTS:
            count = intervals(cells, own, times, gaps)
            if count:
                out.beats, out.period, out.steadiness, out.jitter = measure(gaps, count, times)
