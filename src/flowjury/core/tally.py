"""The account of a run's input, so that empty output is never mistaken for a clean network."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Tally:
    """What was read, what was skipped and why."""

    formats: Counter[str] = field(default_factory=Counter)  # format name -> files
    rows: int = 0  # rows used
    skipped: Counter[str] = field(default_factory=Counter)  # cause -> rows or packets
    first_seen: dict[str, str] = field(default_factory=dict)  # cause -> "file, line N"
    notes: list[str] = field(default_factory=list)
    bytes_read: int = 0  # as stored, for progress
    bytes_total: int | None = None  # None for a pipe

    def skip(self, cause: str, place: str, count: int = 1) -> None:
        """Count unusable input. `cause` is a fixed phrase; text from the input goes in `place`."""
        self.skipped[cause] += count
        self.first_seen.setdefault(cause, place)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def merge(self, other: "Tally") -> None:
        self.formats.update(other.formats)
        self.rows += other.rows
        for cause, count in other.skipped.items():
            self.skip(cause, other.first_seen[cause], count)
        for text in other.notes:
            self.note(text)

    def lines(self) -> list[str]:
        """The account in words, for the end of a run."""
        files = ", ".join(f"{n:,} {name} file{'s' * (n != 1)}" for name, n in self.formats.items())
        read = f"Read {self.rows:,} row{'s' * (self.rows != 1)}" + (
            f" from {files}" if files else ""
        )
        skips = [
            f"Skipped {count:,}: {cause} (first at {self.first_seen[cause]})."
            for cause, count in self.skipped.most_common()
        ]
        return [read + ("." if skips else "; none skipped."), *skips, *self.notes]
