"""Where to look for a log, for its rotated copies and for the logs that name addresses."""

import os
import re
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from flowjury.flows.names import NAME_FORMATS, log_kind
from flowjury.flows.sources import repeats_conn
from flowjury.live.files import identity_of

_DAY_FOLDER = re.compile(r"\d{4}-\d\d-\d\d")  # of Zeek's archive
_ROTATION_FOLDER = "log-queue"  # where Zeek's supervisor leaves logs for its archiver
_TICK_NANOSECONDS = 50_000_000  # two changes this close may leave a folder with one time

Found = dict[Path, os.stat_result]


def family_of(path: Path) -> str:
    """What a log shares with its rotations: conn.log, conn.log.1, conn.09:00:00-10:00:00.log.gz."""
    return re.split(r"[\d.]", path.name)[0].rstrip("_-")


class Places:
    def __init__(self, path: Path, store: Path) -> None:
        # To open and close one of the store's files would drop SQLite's locks on it.
        real = store.resolve()
        self._own = [Path(f"{real}{end}") for end in ("", "-wal", "-shm", "-watch")]
        self.left_out = False  # by the last scan, for its age
        self._path, self._whole = path, path.is_dir()
        self._folder = path if self._whole else path.parent
        self._stamps: dict[Path, int | None] = {}
        stems = [path.stem]
        if log_kind(path) == "conn":
            stems += [path.stem.replace("conn", kind) for kind in NAME_FORMATS]
        self._related = re.compile(
            f"({'|'.join(map(re.escape, stems))})({re.escape(path.suffix)})?"
            r"([._-]+\d.*|\.old)?(\.(gz|bz2|xz|zst))?"
        )

    def changed(self) -> bool:
        """Whether a file may have come or gone since the last scan."""
        return any(_stamp(folder) != stamp for folder, stamp in self._stamps.items())

    def scan(self, since: float) -> Found:
        """The files that may matter, but for those last written before `since`."""
        self._stamps, self.left_out = {}, False
        seen: set[Path] = set()
        found = dict(self._walk(self._folder, since, seen))
        if (home := self._folder.absolute()).name == "current":
            for path, status in self._entries(home.parent):
                if _DAY_FOLDER.fullmatch(path.name) and self._is_recent(status, since):
                    found |= self._walk(path, since, seen)
        own = {identity_of(path.stat()) for path in self._own if path.exists()}
        return {path: status for path, status in found.items() if identity_of(status) not in own}

    def _is_wanted(self, path: Path) -> bool:
        if self._whole:
            return not repeats_conn(path.name)
        return bool(self._related.fullmatch(path.name))

    def _is_recent(self, status: os.stat_result, since: float) -> bool:
        self.left_out |= status.st_mtime < since
        return status.st_mtime >= since

    def _walk(
        self, folder: Path, since: float, seen: set[Path]
    ) -> Iterator[tuple[Path, os.stat_result]]:
        if (real := folder.resolve()) in seen:
            return
        seen.add(real)
        for path, status in self._entries(folder):
            if stat.S_ISREG(status.st_mode):
                if path == self._path or (self._is_wanted(path) and self._is_recent(status, since)):
                    yield path, status
            elif (
                stat.S_ISDIR(status.st_mode)
                and (self._whole or path.name == _ROTATION_FOLDER)
                and (not _DAY_FOLDER.fullmatch(path.name) or self._is_recent(status, since))
            ):
                yield from self._walk(path, since, seen)

    def _entries(self, folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
        stamp = _stamp(folder)
        recent = stamp is not None and 0 <= time.time_ns() - stamp < _TICK_NANOSECONDS
        self._stamps[folder] = -1 if recent else stamp
        try:
            paths = sorted(folder.iterdir())
        except PermissionError:
            if folder == self._folder:
                raise
            return
        except (FileNotFoundError, NotADirectoryError):  # `current` goes when Zeek stops
            return
        for path in paths:
            if path == self._path or not path.name.startswith("."):
                try:
                    yield path, path.stat()
                except OSError:  # rotated away just now, or a dead link
                    continue


def _stamp(folder: Path) -> int | None:
    try:
        return folder.stat().st_mtime_ns
    except OSError:
        return None
