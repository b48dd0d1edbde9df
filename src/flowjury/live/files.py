"""One file that holds a log, or may come to."""

import os
from collections.abc import Iterator
from contextlib import suppress
from io import FileIO
from pathlib import Path

from flowjury.core.errors import InputError
from flowjury.core.tally import Tally
from flowjury.flows.errors import DamagedError
from flowjury.flows.layout import Layout
from flowjury.flows.opening import HEAD_BYTES, as_utf8, is_plain, read_blocks
from flowjury.live.logs import Log, Opening, opening_of

BLOCK_BYTES = 1 << 23  # read in one turn, so that a backlog never holds up the other work long

Identity = tuple[int, int]


def identity_of(status: os.stat_result) -> Identity:
    return status.st_dev, status.st_ino


class File:
    def __init__(self, path: Path, status: os.stat_result) -> None:
        self.path, self.status = path, status
        self.opening: Opening | None = None
        self.fault: InputError | None = None  # why it is no log
        self.damage: DamagedError | None = None  # an archive that is being written looks so too
        self.examined = False  # since it last changed
        self.unread = False  # it may have bytes that its log has not had
        self.packed = False
        self._stream: FileIO | None = None
        self._blocks: Iterator[bytes] | None = None
        self._unpacked = 0

    @property
    def is_open(self) -> bool:
        return self._stream is not None

    def see(self, status: os.stat_result | None = None, path: Path | None = None) -> None:
        """Take note of any change: to the open file, or as a scan of its folder found it."""
        status = os.fstat(self._stream.fileno()) if self._stream else status or self.status
        if _version(status) != _version(self.status) or path not in (None, self.path):
            self.status, self.path, self.unread = status, path or self.path, bool(self.opening)
            if self.packed or self.fault or not self.opening:
                self.examined = False

    def examine(self, earlier: Layout | None, kind: str) -> None:
        """Find out which log this is."""
        self.opening = self.fault = self.damage = self._blocks = None
        try:
            if not (stream := self._open()):
                return
            self.status = os.fstat(stream.fileno())
            self.packed = not is_plain(os.pread(stream.fileno(), HEAD_BYTES, 0))
            with suppress(DamagedError):
                self.opening = opening_of(self._text(stream), str(self.path), kind, earlier)
        except InputError as error:
            self.fault = error
        self.examined, self.unread = True, bool(self.opening)

    def read(self, log: Log) -> bytes:
        """The next of the bytes that `log` has not had. There may be more while `unread`."""
        try:
            if stream := self._open():
                return (self._read_packed if self.packed else self._read_plain)(stream, log)
        except DamagedError as error:
            self.damage = error
        except InputError as error:
            self.fault = error
        self.unread = False
        self.close()
        return b""

    def keep_open(self) -> None:
        """An open file can be read to its end, wherever it is moved."""
        with suppress(InputError):
            self._open()

    def close(self) -> None:
        if self._stream:
            self._stream.close()
        self._stream = self._blocks = None

    def _read_plain(self, stream: FileIO, log: Log) -> bytes:
        assert self.opening
        size = os.fstat(stream.fileno()).st_size
        data = os.pread(stream.fileno(), min(max(size - log.fed, 0), BLOCK_BYTES), log.fed)
        # Checked after reading: if the first row is still there, the data was that log's.
        if (
            os.pread(stream.fileno(), len(self.opening.row), self.opening.row_at)
            != self.opening.row
        ):
            self.opening, self.examined, self.unread = None, False, False
            return b""
        self.unread = len(data) == BLOCK_BYTES
        log.caught_up |= not self.unread
        return data

    def _read_packed(self, stream: FileIO, log: Log) -> bytes:
        if self._blocks is None and log.packed_size != self.status.st_size:
            self._blocks, self._unpacked = self._text(stream), 0
        if (block := next(self._blocks, None) if self._blocks else None) is None:
            log.changed |= log.packed_size != self.status.st_size
            log.packed_size, self.unread = self.status.st_size, False
            self.close()
            return b""
        self._unpacked += len(block)
        return block[max(len(block) - (self._unpacked - log.fed), 0) :]

    def _text(self, stream: FileIO) -> Iterator[bytes]:
        stream.seek(0)
        yield from as_utf8(read_blocks(stream, str(self.path), Tally()))

    def _open(self) -> FileIO | None:
        """None if the path now leads elsewhere. A later scan finds where the file went."""
        if not self._stream:
            try:
                stream = FileIO(self.path)
            except FileNotFoundError:
                return None
            except OSError as error:
                raise InputError(self.path, f"cannot read it: {error.strerror}") from error
            if identity_of(os.fstat(stream.fileno())) == identity_of(self.status):
                self._stream = stream
            else:
                stream.close()
        return self._stream


def _version(status: os.stat_result) -> tuple[int, int, int]:
    # The change time also moves on chmod, after which an unreadable file is worth another try.
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
