"""From what the user named to a list of things to read, each once."""

import hashlib
import os
import re
import stat
import sys
from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, Any

import polars as pl

from flowjury.core.errors import FlowjuryError, InputError, needing_extra
from flowjury.core.tally import Tally
from flowjury.flows.errors import DamagedError
from flowjury.flows.opening import read_blocks

Inputs = Any  # a path, "-", a Polars or pandas frame, or a sequence of those
_PACKED_SUFFIX = re.compile(r"\.(gz|bz2|xz|zst|zip)$")
_TAIL_BYTES = 4096


@dataclass(frozen=True, eq=False)
class Source:
    name: str  # as shown to the user
    path: Path | None = None  # None for standard input and frames
    size: int | None = None  # None for a pipe
    frame: pl.DataFrame | None = None
    named: bool = True  # false for a file found in a folder, which need not hold flows

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        # Unbuffered: a thread that waits on a buffered pipe holds a lock that exit needs.
        if self.path is None:
            yield getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
        else:
            try:
                stream = self.path.open("rb", buffering=0)
            except OSError as error:
                raise InputError(self.name, f"cannot read it: {error.strerror}") from error
            with stream:
                yield stream

    def blocks(self, tally: Tally | None = None) -> Generator[bytes, None, None]:
        """The unpacked bytes."""
        with self.open() as stream:
            yield from read_blocks(stream, self.name, tally or Tally())

    def head(self) -> bytes:
        """The first unpacked bytes of a file."""
        with closing(self.blocks()) as blocks:
            return next(filter(None, blocks), b"")


def each_input(inputs: Inputs) -> list[Any]:
    single = isinstance(inputs, str | bytes | os.PathLike | pl.LazyFrame) or hasattr(
        inputs, "shape"
    )
    return list(inputs) if isinstance(inputs, Iterable) and not single else [inputs]


def list_sources(inputs: Inputs, tally: Tally, *, copies: bool = False) -> list[Source]:
    """Expand folders, in the order of their files' names, and drop repeats unless `copies`."""
    sources = [source for each in each_input(inputs) for source in _expand(each)]
    if not sources:
        raise FlowjuryError("no input was given")
    repeats = set() if copies else _repeats(sources)
    if repeats:
        first = next(source for source in sources if source in repeats)
        more = f" and {len(repeats) - 1:,} more" if len(repeats) > 1 else ""
        tally.note(f"Read only once, though given twice or copied: {first.name}{more}.")
    return [source for source in sources if source not in repeats]


def is_url(given: Any) -> bool:
    return isinstance(given, str) and bool(re.match(r"[a-z][a-z0-9+]+://", given))


def local_path(given: str | os.PathLike[str]) -> Path:
    """With `~` expanded. `Path.expanduser` would raise on a file called ~draft.log."""
    return Path(os.path.expanduser(given))  # noqa: PTH111


def repeats_conn(name: str) -> bool:
    """Some Zeek packages log the open connections again and again, beside conn.log."""
    return PurePath(name).name.startswith(("open_conn", "conn_long"))


def name_order(name: str) -> str:
    """A key that puts file 9 before file 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def _expand(given: Any) -> list[Source]:
    if isinstance(given, Source):
        return [given]
    if is_url(given):
        with needing_extra("cluster"):
            from flowjury.flows.remote import remote_sources
        return remote_sources(given)
    if not isinstance(given, str | os.PathLike):
        return [Source("the frame", size=0, frame=_as_polars(given))]
    if given == "":
        raise FlowjuryError("an input's name is empty")
    if str(given) == "-":
        return [Source("standard input")]
    path = local_path(given)
    try:
        status = path.stat()
        if not stat.S_ISDIR(status.st_mode):
            size = status.st_size if stat.S_ISREG(status.st_mode) else None
            return [Source(str(path), path, size)]
        found = list(_walk(path, set()))
    except OSError as error:
        if isinstance(given, str) and given.startswith("-"):
            raise FlowjuryError(f"there is no option {given}, nor a file of that name") from error
        raise InputError(error.filename or path, f"cannot read it: {error.strerror}") from error
    if not found:
        raise InputError(path, "the folder is empty")
    return found


def _as_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    if not (hasattr(frame, "reset_index") and hasattr(frame, "columns")):
        raise FlowjuryError(f"expected a path or a data frame, not {type(frame).__name__}")
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()  # zat keeps the time in the index
    if frame.columns.has_duplicates:
        raise FlowjuryError("the frame has two columns of the same name")
    mixed = {name: "string" for name, kind in frame.dtypes.items() if str(kind) == "object"}
    with needing_extra("pandas"):
        return pl.from_pandas(frame.astype(mixed))


def _walk(folder: Path, seen: set[Path]) -> Iterator[Source]:
    """Links are followed, since Zeek's `current` is one."""
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if not entry.name.startswith(".")]
    for entry in sorted(entries, key=lambda each: name_order(each.name)):
        if entry.is_dir():
            yield from _walk(Path(entry), seen)
        elif entry.is_file():
            yield Source(entry.path, Path(entry), entry.stat().st_size, named=False)


def _repeats(sources: list[Source]) -> set[Source]:
    """Sources whose content an earlier one has. Only look-alikes are read to find out."""
    pipes = [source for source in sources if source.size is None]
    files = [source for source in sources if source.size]
    groups = _alike([pipes], lambda source: source.path)
    same_size = _alike(_alike([files], lambda source: source.size), _tail)
    groups += _alike(same_size, _digest)
    repeats = {source for group in groups for source in group[1:]}
    files = [source for source in files if source not in repeats]
    same_name = _alike([files], lambda source: _PACKED_SUFFIX.sub("", source.name))
    return repeats | {source for group in _alike(same_name, _digest) for source in group[1:]}


def _alike(groups: list[list[Source]], key: Callable[[Source], Hashable]) -> list[list[Source]]:
    finer: defaultdict[Hashable, list[Source]] = defaultdict(list)
    for index, group in enumerate(groups):
        for source in group if len(group) > 1 else ():
            finer[index, key(source)].append(source)
    return [group for group in finer.values() if len(group) > 1]


def _tail(source: Source) -> int:
    with source.open() as stream:
        stream.seek(max((source.size or 0) - _TAIL_BYTES, 0))
        return hash(stream.read(_TAIL_BYTES))


def _digest(source: Source) -> Hashable:
    digest = hashlib.sha256()
    try:
        for block in source.blocks():
            digest.update(block)
    except DamagedError:  # what came before the damage is what will be read
        pass
    except InputError:  # reading it will say what is wrong
        return source
    return digest.digest()
