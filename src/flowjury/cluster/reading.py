"""Having workers read the inputs, with the account and the errors that one process would give.

Some inputs can only be read in order: captures, whose flows go on from file to file; formats whose
rows are joined into flows; and dates whose order of day and month an earlier row settled. Captures
are one piece, and so is everything from the first file of the other two kinds onward.
"""

import logging
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import takewhile
from math import ceil
from operator import call, getitem
from typing import Any, NamedTuple

import polars as pl
from dask.sizeof import sizeof
from distributed import Future

from flowjury.cluster import pieces
from flowjury.cluster.connection import Cluster
from flowjury.cluster.pieces import Look, Piece
from flowjury.core.errors import FlowjuryError, InputError
from flowjury.core.tally import Tally
from flowjury.flows.ahead import ahead
from flowjury.flows.ranges import BadCutError, RangeReader
from flowjury.flows.reading import Batches, Run, close_account
from flowjury.flows.sources import Inputs, Source, list_sources

Digest = Callable[[Iterable[pl.DataFrame]], Any]

_LOOKS_PER_TASK = 1000
_MAX_UNCUT_BYTES = 1 << 30  # of plain text, in a piece whose every row leaves something behind


class Held(NamedTuple):
    """A value that stays on the workers, and its size in bytes."""

    future: Future
    size: float


@dataclass
class _Account:
    tally: Tally = field(default_factory=Tally)
    passed_over: list[InputError] = field(default_factory=list)
    error: FlowjuryError | None = None
    lines: int = 0  # of a byte range
    carries: bool = False  # it leaves behind something that bears on later rows
    size: int = 0  # of its digest


class _Task(NamedTuple):
    account: Future
    digest: Future


class SharedReading:
    """One pass over the inputs. `digest` turns a piece's batches into what is kept of them."""

    def __init__(
        self,
        cluster: Cluster,
        digest: Digest,
        tally: Tally,
        timezone: str,
        columns: Collection[str] | None,
    ) -> None:
        self._cluster, self._digest, self._tally = cluster, cluster.send(digest), tally
        self._how = timezone, None if columns is None else frozenset(columns)
        self._run = Run(tally, timezone, columns)

    def digest(self, batch: pl.DataFrame) -> Future:
        """Have a worker digest a batch that was read here."""
        return self._cluster.submit(call, self._digest, [batch], spread=True)

    def read(self, inputs: Inputs, *, streaming: bool = False) -> Iterator[Held | pl.DataFrame]:
        """In input order, the digest of each piece, and the batches that were read here.

        Pipes and frames are read here. `streaming` is for a digest that grows with its rows: then
        what cannot be cut into pieces of a bounded size is read here too.
        """
        tally, rows = self._tally, self._tally.rows
        sources = [_anchored(source) for source in list_sources(inputs, tally)]
        if all(source.size is not None for source in sources):
            tally.bytes_total = tally.bytes_read + sum(source.size or 0 for source in sources)
        looks = self._look(sources)
        captures = [source for source, look in looks.items() if look.kind == "capture"]
        others = [source for source, look in looks.items() if look.kind != "capture"]
        apart = list(takewhile(lambda source: _stands_apart(looks[source], streaming), others))
        free, here = len(apart), streaming or any(map(_is_here, others))

        def start(sources: list[Source]) -> list[_Task]:
            return [self._start(Piece(sources))] if sources and not here else []

        joined, metered = start(others[free:]), start(captures)  # the longest tasks go first
        groups = pieces.cut(apart, [looks[source] for source in apart], self._cluster.threads)
        done = yield from self._read_apart(groups)
        if done < free:
            logging.getLogger(__name__).info(
                f"From {others[done].name} on, rows depend on earlier ones and are read in order."
            )
            joined = start(others[done:])
        if here:
            rest = {*others[done:], *captures}
            yield from ahead(self._run.read_all([each for each in sources if each in rest]))
        for task in joined + metered:
            yield self._enter(task, self._cluster.result(task.account))
        close_account(tally, sources, self._run.passed_over, tally.rows == rows)

    def _look(self, sources: list[Source]) -> dict[Source, Look]:
        """What only this process can read might be anything, and so counts as joined."""
        cluster, files = self._cluster, [source for source in sources if not _is_here(source)]
        step = min(max(ceil(len(files) / cluster.threads), 1), _LOOKS_PER_TASK)
        tasks = [
            cluster.submit(_look_at, files[at : at + step], pieces.MIN_PIECE_BYTES, spread=True)
            for at in range(0, len(files), step)
        ]
        found = (look for task in tasks for look in cluster.result(task))
        return {source: Look("joined") if _is_here(source) else next(found) for source in sources}

    def _read_apart(self, groups: list[list[Piece]]) -> Generator[Held, None, int]:
        """Gives the number of sources that turned out to be readable so."""
        started = deque([self._start(piece) for piece in group] for group in groups)
        done = 0
        for group in groups:
            tasks = started.popleft()
            accounts = self._accounts(tasks)
            if isinstance(accounts[-1].error, BadCutError):
                tasks = [self._start(Piece(group[0].sources))]
                accounts = self._accounts(tasks)
            if any(account.carries for account in accounts):
                break
            lines = 0
            for task, account in zip(tasks, accounts, strict=False):
                yield self._enter(task, _renumbered(account, lines))
                lines += account.lines
            done += len(group[0].sources)
        return done

    def _start(self, piece: Piece) -> _Task:
        both = self._cluster.submit(_read, piece, self._digest, *self._how, spread=True)
        return _Task(*(self._cluster.submit(getitem, both, part) for part in range(2)))

    def _accounts(self, tasks: Sequence[_Task]) -> list[_Account]:
        """As far as the first error. Progress shows them before they are entered."""
        accounts: list[_Account] = []
        for task in tasks:
            accounts.append(self._cluster.result(task.account))
            self._tally.bytes_read += accounts[-1].tally.bytes_read
            if accounts[-1].error:
                break
        self._tally.bytes_read -= sum(account.tally.bytes_read for account in accounts)
        return accounts

    def _enter(self, task: _Task, account: _Account) -> Held:
        if account.error:
            raise account.error
        self._tally.merge(account.tally)
        self._tally.bytes_read += account.tally.bytes_read
        self._run.passed_over += account.passed_over
        return Held(task.digest, account.size)


def _stands_apart(look: Look, streaming: bool) -> bool:
    too_big = streaming and not look.state and look.weight > _MAX_UNCUT_BYTES
    return look.kind == "apart" and not too_big


def _anchored(source: Source) -> Source:
    """A worker has another working directory."""
    return replace(source, path=source.path.absolute()) if source.path else source


def _is_here(source: Source) -> bool:
    """A frame, a pipe, or a file that is named by one of this process's descriptors."""
    by_descriptor = str(source.path).startswith(("/dev/fd/", "/dev/stdin", "/proc/self/"))
    return source.size is None or source.frame is not None or by_descriptor


def _renumbered(account: _Account, lines: int) -> _Account:
    """Number a range's lines from the start of its file."""

    def moved(place: str) -> str:
        name, _, line = place.rpartition(", line ")
        return f"{name}, line {int(line) + lines}" if name and line.isdecimal() else place

    first_seen, error = account.tally.first_seen, account.error
    first_seen.update({cause: moved(place) for cause, place in first_seen.items()})
    if isinstance(error, InputError):
        line = error.line and error.line + lines
        account.error = type(error)(moved(str(error.path)), error.cause, line)
    return account


def _look_at(sources: Sequence[Source], cut_above: int) -> list[Look]:
    for source in sources:
        if source.path and not source.path.exists():
            raise InputError(
                source.name, f"a worker cannot see it; share it as {source.path}, or give a URL"
            )
    return pieces.look_at(sources, cut_above)


def _read(
    piece: Piece, digest: Digest, timezone: str, columns: Collection[str] | None
) -> tuple[_Account, Any]:
    """An error is handed back, so that the first in input order is the one that is raised."""
    account = _Account()
    try:
        with closing(ahead(_batches(piece, account, timezone, columns))) as batches:
            kept = digest(batches)
    except FlowjuryError as error:
        account.error, kept = error, None
    account.size = sizeof(kept)
    return account, kept


def _batches(
    piece: Piece, account: _Account, timezone: str, columns: Collection[str] | None
) -> Batches:
    tally = account.tally
    if piece.span and piece.state:
        reader = RangeReader(piece.sources[0], piece.state, piece.span, tally, timezone, columns)
        parser, batches = reader.parser, reader.read()
    else:
        run = Run(tally, timezone, columns)
        account.passed_over = run.passed_over
        parser, batches = run.parser, run.read_all(list(piece.sources))
    yield from batches
    account.lines = reader.chunker.line if piece.span else 0
    account.carries = bool(parser.clock.day_first or parser.joiner.joined)
