"""A watcher's memory, as pieces that add up: each save appends only what is new.

A segment belongs to an hour of activity, or to the names that were learned for addresses.
"""

import sys
from collections.abc import Collection, Iterator
from typing import NamedTuple

from flowjury.core.errors import InputError
from flowjury.store.database import Schema, Store

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# An hour is written anew, as one segment, when it has doubled since it last was, so the bytes
# written stay in proportion to the flows. Many small segments are slow to load, so it is also
# written anew when it has the most, and when that many saves have added nothing to it.
FEWEST_SEGMENTS, MOST_SEGMENTS = 16, 1000

SEGMENTS = Schema(
    "segments",
    (
        (
            """CREATE TABLE segments (
                number INTEGER PRIMARY KEY,
                hour INTEGER,           -- since 1970; null for names
                size INTEGER NOT NULL,  -- of the data
                data BLOB NOT NULL      -- Zstandard: Activity.to_bytes(), or Arrow IPC for names
            )""",
            "CREATE INDEX segments_by_hour ON segments (hour, size)",
        ),
    ),
)


class Segment(NamedTuple):
    hour: int | None
    data: bytes  # compressed

    @classmethod
    def of(cls, hour: int | None, plain: bytes) -> "Segment":
        options = zstd.CompressionParameter
        return cls(
            hour,
            zstd.compress(plain, options={options.compression_level: 1, options.checksum_flag: 1}),
        )


def add_segment(store: Store, segment: Segment, *, replacing: int = 0) -> None:
    """The segment takes the place of its hour's oldest `replacing`, which it must sum up."""
    with store.transaction(SEGMENTS) as db:
        db.execute(
            "DELETE FROM segments WHERE number IN"
            " (SELECT number FROM segments WHERE hour IS ? ORDER BY number LIMIT ?)",
            [segment.hour, replacing],
        )
        db.execute(
            "INSERT INTO segments VALUES (NULL, ?, ?, ?)",
            [segment.hour, len(segment.data), segment.data],
        )


def read_segments(store: Store) -> Iterator[tuple[int | None, bytes]]:
    """Each segment's hour and plain bytes."""
    with store.snapshot(SEGMENTS) as db:
        for hour, data in db.execute("SELECT hour, data FROM segments ORDER BY number"):
            try:
                yield hour, zstd.decompress(data)
            except zstd.ZstdError as error:
                cause = "the watcher's state is damaged; restore a copy, or start a new store"
                raise InputError(store.path, cause) from error


def scattered_hours(store: Store) -> dict[int | None, int]:
    """The hours that are worth writing anew, with the number of their segments."""
    with store.snapshot(SEGMENTS) as db:
        rows = db.execute(
            """SELECT hour, count(*) FROM segments GROUP BY hour HAVING count(*) >= :fewest AND (
                sum(size) > 2 * max(size)
                OR count(*) >= :most
                OR max(number) + :most <= (SELECT max(number) FROM segments)
            )""",
            {"fewest": FEWEST_SEGMENTS, "most": MOST_SEGMENTS},
        )
        return dict(rows)


def drop_segments(store: Store, hours: Collection[int]) -> None:
    with store.transaction(SEGMENTS) as db:
        db.executemany("DELETE FROM segments WHERE hour = ?", [[hour] for hour in hours])
