"""Where to look for a log, for its rotated copies and for the logs that name addresses."""

import os
import re
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from flowjury.flows.names import NAME_FORMATS, log_kind

_DAY_FOLDER = re.compile(r"\d{4}-\d\d-\d\d")  # of Zeek's archive
_ROTATION_FOLDER = "log-queue"  # where Zeek's supervisor leaves logs for its archiver
_TICK_NANOSECONDS = 50_000_000  # two changes this close may leave a folder with one time

Found = dict[Path, os.stat_result]


def family_of(path: Path) -> str:
    """What a log shares with its rotations: conn.log, conn.log.1, conn.09:00:00-10:00:00.log.gz."""
    return re.split(r"[\d.]", path.name)[0].rstrip("_-")


class Places:
    def __init__(self, path: Path) -> None:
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
        """The files that may matter, but for days of the archive that ended before `since`."""
        self._stamps = {}
        seen: set[Path] = set()
        found = dict(self._walk(self._folder, since, seen))
        if (home := self._folder.absolute()).name == "current":
            for path, status in self._entries(home.parent):
                if _DAY_FOLDER.fullmatch(path.name) and status.st_mtime >= since:
                    found |= self._walk(path, since, seen)
        return found

    def _walk(
        self, folder: Path, since: float, seen: set[Path]
    ) -> Iterator[tuple[Path, os.stat_result]]:
        if (real := folder.resolve()) in seen:
            return
        seen.add(real)
        for path, status in self._entries(folder):
            if stat.S_ISREG(status.st_mode):
                if self._whole or self._related.fullmatch(path.name):
                    yield path, status
            elif stat.S_ISDIR(status.st_mode):
                over = _DAY_FOLDER.fullmatch(path.name) and status.st_mtime < since
                if (self._whole and not over) or path.name == _ROTATION_FOLDER:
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
