"""Cutting the inputs into pieces that give the same flows apart as they do together."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import Any, Literal, TypeVar

from flowjury.core.errors import InputError
from flowjury.core.tally import Tally
from flowjury.flows.chunker import Chunker
from flowjury.flows.formats import FORMATS
from flowjury.flows.opening import HEAD_BYTES, as_utf8, is_plain, peek, read_blocks
from flowjury.flows.ranges import shared_state
from flowjury.flows.sources import Source, repeats_conn
from flowjury.packets.containers import is_capture

T = TypeVar("T")

# Of plain text. A smaller piece is not worth a task, and a larger one's table may not fit a worker.
MIN_PIECE_BYTES = 1 << 24
MAX_PIECE_BYTES = 1 << 28
_PACKING = 5  # plain bytes for a compressed one, roughly
_OPENING_BYTES = 1 << 18  # what could be read in the time that it takes to open a file


@dataclass(frozen=True)
class Look:
    """What the start of a file shows. The rows of a joined format each hold part of a flow."""

    kind: Literal["apart", "joined", "capture"]
    weight: int = 0  # the work of reading it, in plain bytes
    state: dict[str, Any] | None = None  # what byte ranges need, if it can be read in them


@dataclass(frozen=True)
class Piece:
    """Whole sources, or the lines of one that start within a range of its bytes."""

    sources: Sequence[Source]
    span: tuple[int, int] | None = None
    state: dict[str, Any] | None = None


def look_at(sources: Sequence[Source], cut_above: int) -> list[Look]:
    return [_look_at(source, cut_above) for source in sources]


def _look_at(source: Source, cut_above: int) -> Look:
    if not source.named and repeats_conn(source.name):
        return Look("apart")  # whole, so that reading passes it over
    size = source.size or 0
    with source.open() as stream:
        weight = _OPENING_BYTES + size * (1 if is_plain(stream.read(HEAD_BYTES)) else _PACKING)
        stream.seek(0)
        chunker = Chunker(source.name, Tally())
        try:
            head, _ = peek(read_blocks(stream, source.name, Tally()))
            if is_capture(head):
                return Look("capture")
            chunks = chunker.feed(b"".join(as_utf8([head])))
        except InputError:  # Parquet, or a fault that reading will report
            return Look("apart", weight)
        if any(FORMATS[chunk.layout.format].joined for chunk in chunks):
            return Look("joined")
        return Look(
            "apart", weight, shared_state(stream, source.name) if size > cut_above else None
        )


def cut(sources: Sequence[Source], looks: Sequence[Look], threads: int) -> list[list[Piece]]:
    """In input order: the ranges of each big plain file, and a piece for each run of others."""
    total = sum(look.weight for look in looks)
    rounds = max(ceil(total / threads / MAX_PIECE_BYTES), 1)
    limit = max(ceil(total / threads / rounds), MIN_PIECE_BYTES)
    groups = []
    for run in packed(zip(sources, looks, strict=True), [look.weight for look in looks], limit):
        source, look = run[0]
        if look.state and look.weight > limit and source.size:
            count = ceil(look.weight / limit)
            cuts = [source.size * index // count for index in range(count + 1)]
            groups.append([Piece([source], span, look.state) for span in pairwise(cuts)])
        else:
            groups.append([Piece([source for source, _ in run])])
    return groups


def packed(items: Iterable[T], weights: Iterable[float], limit: float) -> Iterator[list[T]]:
    """Runs of items that weigh at most `limit` together. A heavier item is a run by itself."""
    run: list[T] = []
    total = 0.0
    for item, weight in zip(items, weights, strict=True):
        if run and total + weight > limit:
            yield run
            run, total = [], 0
        run.append(item)
        total += weight
    if run:
        yield run
