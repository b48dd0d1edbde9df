"""Reading the rules again when their files change."""

import logging
import time
from pathlib import Path

from flowjury.core.errors import FlowjuryError
from flowjury.detection.settings import KINDS
from flowjury.rules.file import load_rules
from flowjury.rules.rules import Rules

logger = logging.getLogger(__name__)

CHECK_SECONDS = 0.5  # a change must also stand this long, or an editor may be halfway through it
RETRY_SECONDS = 5.0  # for refused rules: the fault may be in a list that the old ones do not name

Stamps = list[tuple[int, int, int] | None]


class RulesWatch:
    def __init__(self, rules: Rules) -> None:
        self._files = rules.files
        self._loaded = self._seen = _stamps(self._files)
        self._next_check = self._next_retry = 0.0
        self.fault: str | None = None  # why the files as they stand were refused

    def changed(self) -> Rules | None:
        """New rules, if there are any and they are good."""
        if (now := time.monotonic()) < self._next_check:
            return None
        self._next_check = now + CHECK_SECONDS
        before, self._seen = self._seen, _stamps(self._files)
        retry = self.fault and now >= self._next_retry
        if self._seen != before or (self._seen == self._loaded and not retry):
            return None
        self._loaded, self._next_retry = self._seen, now + RETRY_SECONDS
        try:
            rules = load_rules(self._files[0], KINDS)
        except FlowjuryError as error:
            if self.fault != str(error):
                logger.warning("Keeping the old rules, because of %s", error)
            self.fault = str(error)
            return None
        logger.info("Read the rules in %s again.", rules.files[0])
        if rules.files != self._files:
            self._loaded = self._seen = [self._seen[0], *_stamps(rules.files[1:])]
        self._files, self.fault = rules.files, None
        return rules


def _stamps(files: tuple[Path, ...]) -> Stamps:
    stamps: Stamps = []
    for file in files:
        try:
            status = file.stat()
            stamps.append((status.st_ino, status.st_size, status.st_ctime_ns))
        except OSError:
            stamps.append(None)
    return stamps
