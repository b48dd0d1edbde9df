"""Knowing a stream that starts over, as `tail -F -n +1` does after a restart."""

import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from flowjury.live.files import BLOCK_BYTES


@dataclass
class Trail:
    """Checksums of a stream's first 1, 2, 4, ... bytes and of all of them."""

    length: int = 0
    checksum: int = 0
    marks: list[int] = field(default_factory=list)

    def extend(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            part = rest[: (1 << len(self.marks)) - self.length]
            self.length += len(part)
            self.checksum, rest = zlib.crc32(part, self.checksum), rest[len(part) :]
            if self.length == 1 << len(self.marks):
                self.marks.append(self.checksum)

    def leads_to(self, other: "Trail") -> bool:
        return self.marks == other.marks[: len(self.marks)]


def mark_repeat(blocks: Iterator[bytes], earlier: Trail) -> Iterator[tuple[bytes, bool]]:
    """The same bytes, each block with whether it is part of a repeat of the whole `earlier`.

    Blocks wait in a temporary file only for as long as they match, so a new stream loses nothing.
    """
    trail = Trail()
    with tempfile.TemporaryFile() as held:
        while trail.length < earlier.length and trail.leads_to(earlier):
            if (block := next(blocks, None)) is None:
                break
            trail.extend(block[: earlier.length - trail.length])
            held.write(block)
        held.seek(0)
        left = earlier.length if trail == earlier else 0
        while left:
            left -= len(block := held.read(min(left, BLOCK_BYTES)))
            yield block, True
        while block := held.read(BLOCK_BYTES):
            yield block, False
    for block in blocks:
        yield block, False
