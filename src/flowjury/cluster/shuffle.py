"""Merging the workers' activity tables into shards that each hold all of some hosts' activity."""

from collections.abc import Sequence
from itertools import count
from math import ceil, gcd
from operator import getitem

from distributed import Future

from flowjury.activity.table import Activity
from flowjury.cluster.connection import Cluster
from flowjury.cluster.pieces import packed
from flowjury.cluster.reading import Held

# Below the least, judging a shard apart saves less than it costs. The most bounds a task's memory.
MIN_SHARD_BYTES = 1 << 26
MAX_SHARD_BYTES = 1 << 28
# A table is cut about this many ways at most. More shards take more rounds, so that the number of
# tasks grows with the data, and not with its square.
MAX_WAYS = 32


def by_host(cluster: Cluster, tables: Sequence[Held]) -> list[Future]:
    """Tables as bytes, with no host in two of them."""
    share = sum(table.size for table in tables) / cluster.threads
    limit = min(max(ceil(share), MIN_SHARD_BYTES), MAX_SHARD_BYTES)
    return _shards(cluster, tables, limit, 1)


def _shards(cluster: Cluster, tables: Sequence[Held], limit: int, earlier: int) -> list[Future]:
    """`earlier` is the product of the ways that these tables were cut in earlier rounds."""
    needed = ceil(sum(table.size for table in tables) / limit)
    if needed <= 1:
        futures = [table.future for table in tables]
        return futures if len(futures) == 1 else [cluster.submit(_merge, futures)]
    # A shard is a remainder of the host's hash, and remainders by coprime numbers are independent.
    ways = next(ways for ways in count(min(needed, MAX_WAYS)) if gcd(ways, earlier) == 1)
    # A few tables are cut where they lie. Many are first brought together, which moves them.
    room = limit if len(tables) > MAX_WAYS else 0
    parts: list[list[Held]] = [[] for _ in range(ways)]
    for run in packed(tables, [table.size for table in tables], room):
        split = cluster.submit(_split, [table.future for table in run], ways)
        size = sum(table.size for table in run) / ways
        for way, part in enumerate(parts):
            part.append(Held(cluster.submit(getitem, split, way), size))
    return [shard for part in parts for shard in _shards(cluster, part, limit, earlier * ways)]


def _merged(tables: Sequence[bytes]) -> Activity:
    activity = Activity.from_bytes(tables[0])
    for table in tables[1:]:
        activity.merge(Activity.from_bytes(table))
    return activity


def _merge(tables: Sequence[bytes]) -> bytes:
    return _merged(tables).to_bytes()


def _split(tables: Sequence[bytes], ways: int) -> list[bytes]:
    return [shard.to_bytes() for shard in _merged(tables).shards(ways)]
