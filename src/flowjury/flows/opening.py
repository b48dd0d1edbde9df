"""From a binary stream to blocks of its plain bytes."""

import bz2
import codecs
import io
import lzma
import os
import select
import sys
import time
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import IO, Any

from isal import igzip_lib

from flowjury.core.errors import InputError
from flowjury.core.tally import Tally
from flowjury.flows.errors import DamagedError, NotFlowsError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

HEAD_BYTES = 1 << 16  # the first block is small, so that a look at a file's start is cheap
BLOCK_BYTES = 1 << 24
PIPE_SECONDS = 0.1  # how long what a pipe has brought may wait for more
# Logs shrink 5 to 30 times. The allowance lets small files of repeated rows through.
MAX_EXPANSION = 1000
EXPANSION_ALLOWANCE = 1 << 28

# Decompressors, not files: a file object drops what it has unpacked when the data breaks off, and
# those of bzip2 and xz take a damaged later member for the end.
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"\x1f\x8b": lambda: igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP),
    b"BZh": bz2.BZ2Decompressor,
    b"\xfd7zXZ\0": lambda: lzma.LZMADecompressor(memlimit=1 << 28),
    b"\x28\xb5\x2f\xfd": zstd.ZstdDecompressor,
}
_USUAL_LINE = 4096  # bytes, at most
_ZIP = b"PK\x03\x04"
_MAGIC_BYTES = 12  # enough to know any compression or capture by
_DAMAGE: Any = (
    OSError,
    EOFError,
    igzip_lib.IsalError,
    lzma.LZMAError,
    zstd.ZstdError,
    zlib.error,
    zipfile.BadZipFile,
    RuntimeError,
)
_UTF16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def read_blocks(stream: IO[bytes], name: str, tally: Tally) -> Iterator[bytes]:
    """The stream's bytes, unpacked if they are gzip, bzip2, xz, Zstandard or a zip of one file.

    A slow pipe gives what has arrived. Raises `DamagedError` after the last good byte.
    """
    head, stored = peek(_stored(stream, tally))
    if head.startswith(_ZIP):
        return _unzipped(stream, name, tally)
    for magic, decompressor in _DECOMPRESSORS.items():
        if head.startswith(magic):
            return _unpacked(stored, decompressor, name)
    return stored


def is_plain(head: bytes) -> bool:
    """Whether the readers get a file that starts so byte for byte, so that offsets hold."""
    return not head.startswith((*_DECOMPRESSORS, _ZIP, *_UTF16)) and not _bare_returns(head)


def peek(blocks: Iterable[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The first bytes, and all the blocks again."""
    blocks, head = iter(blocks), b""
    for block in blocks:
        head += block
        if len(head) >= _MAGIC_BYTES:
            break
    return head, chain([head], blocks)


def as_utf8(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Text as the chunker wants it, from PowerShell's UTF-16 or a Mac spreadsheet's line ends."""
    head, blocks = peek(blocks)
    if head.startswith(_UTF16):
        head, blocks = peek(
            text.encode() for text in codecs.iterdecode(blocks, "utf-16", "replace")
        )
    if _bare_returns(head):
        return (block.replace(b"\r", b"\n") for block in blocks)
    return blocks


def _bare_returns(head: bytes) -> bool:
    return b"\n" not in head and b"\r" in head[:-1]


def _stored(stream: IO[bytes], tally: Tally) -> Iterator[bytes]:

    read: Callable[[int], bytes] = stream.read
    if os.name == "posix" and isinstance(stream, io.FileIO):
        read = partial(_whole_lines if stream.seekable() else _arrived, stream)
    size = HEAD_BYTES
    while block := read(size):
        tally.bytes_read += len(block)
        yield block
        size = BLOCK_BYTES


def _whole_lines(file: IO[bytes], size: int) -> bytes:
    """About `size` bytes. Where they end with a line, nobody has to copy them to mend it."""
    beyond = os.pread(file.fileno(), _USUAL_LINE, file.tell() + size)
    return file.read(size + beyond.find(b"\n") + 1)


def _arrived(pipe: IO[bytes], size: int) -> bytes:
    select.select([pipe], [], [])
    deadline, parts = time.monotonic() + PIPE_SECONDS, []
    while size > 0 and (part := pipe.read(HEAD_BYTES)):
        parts.append(part)
        size -= len(part)
        wait = deadline - time.monotonic()
        if wait <= 0 or not select.select([pipe], [], [], wait)[0]:
            break
    return b"".join(parts)


def _unpacked(stored: Iterator[bytes], start: Callable[[], Any], name: str) -> Iterator[bytes]:
    member: Any = None
    size, taken, given = HEAD_BYTES, 0, 0
    for block in stored:
        taken += len(block)
        parts, ready = [], 0
        try:
            # In slices, because what follows a member is copied, and a file may have many members.
            for at in range(0, len(block), HEAD_BYTES):
                data = block[at : at + HEAD_BYTES]
                while member or (data := data.lstrip(b"\0")):
                    member = member or start()
                    parts.append(part := member.decompress(data, size))
                    ready, given, data = ready + len(part), given + len(part), b""
                    _check_expansion(name, taken, given)
                    if ready >= size:
                        yield b"".join(parts)
                        parts, ready, size = [], 0, BLOCK_BYTES
                    if member.eof:
                        member, data = None, member.unused_data
                    elif member.needs_input and not part:
                        break
        except _DAMAGE as error:
            yield b"".join(parts)
            raise DamagedError(name, "the compressed data is damaged") from error
        yield b"".join(parts)
    if member:
        raise DamagedError(name, "the compressed data is cut short")


def _unzipped(stream: IO[bytes], name: str, tally: Tally) -> Iterator[bytes]:
    if not stream.seekable():
        raise NotFlowsError(name, "a zip archive cannot be read from a pipe; give its path")
    try:
        with zipfile.ZipFile(stream) as archive:
            if "[Content_Types].xml" in archive.namelist():
                raise NotFlowsError(name, "this is an Office document; save it as CSV")
            files = [
                info
                for info in archive.infolist()
                if not info.is_dir() and not info.filename.startswith("__MACOSX/")
            ]
            if len(files) != 1:
                raise NotFlowsError(name, f"this zip archive holds {len(files)} files; unpack it")
            _check_expansion(name, files[0].compress_size, files[0].file_size)
            with archive.open(files[0]) as member:
                yield from _stored(member, Tally())
            tally.bytes_read += max(files[0].compress_size - HEAD_BYTES, 0)
    except _DAMAGE as error:
        raise DamagedError(name, f"cannot unpack this zip archive: {error}") from error


def _check_expansion(name: str, stored: int, unpacked: int) -> None:
    if unpacked > max(EXPANSION_ALLOWANCE, MAX_EXPANSION * stored):
        raise InputError(
            name,
            f"unpacks to over {MAX_EXPANSION:,} times its size; if it is a log, unpack it first",
        )
